"""The kernels of CUDA graphs, which run with no launch of their own."""

import pytest

import stepscope
from device_work import kernels_of
from gpu_scripts import checked_traces, result_of

RECORDED_STEPS = [3, 4, 8, 9, 13, 14, 18, 19]


@pytest.mark.parametrize(
    "capture_step", [-1, 8, 5], ids=["before-profiling", "in-a-recorded-step", "between-them"]
)
def test_every_replay_in_a_recorded_step_has_its_kernels(device, engine, capture_step):
    assert result_of("graphs", device, engine, capture_step)["right"]
    profile = stepscope.load("profile")
    replays = sum(step >= capture_step for step in RECORDED_STEPS)
    kernels = {name: kernels_of(name, profile, device) for name in ("sin", "cos", "tanh")}
    assert kernels == {"sin": replays, "cos": replays, "tanh": len(RECORDED_STEPS)}
    # A launch that is captured runs nothing, and that is no loss.
    assert profile.losses().dropped_device_records == 0
    checked_traces()
