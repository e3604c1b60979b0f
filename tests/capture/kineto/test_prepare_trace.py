"""`prepare_trace`, which is a warm-up for a profile that is driven by hand."""

import pytest
import torch

import stepscope

# With no such device, the warm-up runs as it would with one, and has nothing to trace.
DEVICE = ["cpu", "privateuse1"]


def test_a_warm_up_runs_until_start_trace_and_is_in_no_result():
    profiler = stepscope.profiler.profile(activities=DEVICE)
    profiler.prepare_trace()
    profiler.prepare_trace()
    torch.ones(2).mul(2)
    with pytest.raises(Exception, match="already running"):
        stepscope.Profiler().start()

    profiler.start_trace()
    torch.ones(2).add(2)
    profiler.stop_trace()
    names = {row.key for row in profiler.key_averages()}
    assert "aten::add" in names
    assert "aten::mul" not in names


def test_a_warm_up_ends_with_its_profile():
    profiler = stepscope.profiler.profile(activities=DEVICE)
    profiler.prepare_trace()
    del profiler
    with stepscope.Profiler() as other:
        assert other.running()
