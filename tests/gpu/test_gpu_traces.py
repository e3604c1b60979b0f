"""Our traces of a GPU keep the rules for traces, and hold the same work as the live profile."""

import pytest

import stepscope
from device_work import work_counts
from gpu_scripts import checked_traces, result_of

STEPS = 4
CLOCK_TOLERANCE_US = 100


@pytest.mark.parametrize("profiler", [pytest.param("native", marks=pytest.mark.quick), "kineto"])
def test_a_trace_has_its_steps_kernels_on_their_streams_and_on_our_clock(device, profiler):
    live = result_of("two_streams", device, profiler, STEPS)["counts"]
    assert work_counts(stepscope.load("profile/traces"), device) == live
    traces = checked_traces()
    assert len(traces) >= STEPS
    for trace in traces[:STEPS]:
        slices = [event for event in trace["traceEvents"] if event["ph"] == "X"]
        (step,) = [
            event
            for event in slices
            if event["cat"] == "user_annotation" and event["name"].startswith("ProfilerStep")
        ]
        work = [e for e in slices if e["cat"] == ("kernel" if device == "cuda" else "cpu_op")]
        assert len({event["tid"] for event in work}) == (2 if device == "cuda" else 1)
        # Each step waits for the device, so its kernels lie inside it.
        assert min(event["ts"] for event in work) >= step["ts"] - CLOCK_TOLERANCE_US
        last_end = max(event["ts"] + event["dur"] for event in work)
        assert last_end <= step["ts"] + step["dur"] + CLOCK_TOLERANCE_US
