"""What only a machine with an NVIDIA GPU can show."""

import time

import pytest
import torch

import stepscope
from helpers import rows_of
from test_against_torch import MODELS, profiled, training

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("name", MODELS)
def test_host_rows_equal_torchs(name, engine):
    train = training(name, "cuda")
    theirs = rows_of(profiled(torch.profiler, train))
    assert rows_of(profiled(stepscope, train, engine=engine)) == theirs


@pytest.mark.parametrize("name", MODELS)
def test_device_figures_of_torchs_trace_are_its_own(name):
    train = training(name, "cuda")
    with torch.profiler.profile(profile_memory=True) as profiler:
        train(None)
        torch.cuda.synchronize()
    profiler.export_chrome_trace("trace.json")

    def figures(source):
        return {
            (row.key, str(row.device_type), figure): getattr(row, figure)
            for row in source.key_averages()
            for figure in ("count", "self_device_time_total", "self_device_memory_usage")
        }

    theirs = figures(profiler)
    assert any("CUDA" in device for _, device, _ in theirs)
    assert figures(stepscope.load("trace.json")) == pytest.approx(theirs, abs=0.01)


def test_the_monitor_reads_the_real_driver():
    held = torch.ones(2**28, device="cuda")
    with stepscope.Loop() as loop:
        monitor = loop.add(stepscope.SystemMonitorHook(interval=0.1))
        end = time.monotonic() + 2
        while time.monotonic() < end:
            with loop.step():
                held.add_(1).sum().item()
    peaks = monitor.peaks()
    assert peaks["gpu0_percent"] > 0
    assert held.nbytes < peaks["gpu0_memory_bytes"] <= torch.cuda.mem_get_info()[1]
    assert 10 < peaks["gpu0_watts"] < 2000
    assert 0 < peaks["gpu0_celsius"] < 120
