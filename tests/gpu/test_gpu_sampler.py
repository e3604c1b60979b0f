"""The sampler's signals must not disturb the driver, and its stacks must get through the driver."""

from pathlib import Path

import pytest

import stepscope
from device_work import kernels_of
from gpu_scripts import result_of
from programs import marked_lines

SCRIPT = Path(__file__).with_name("scripts") / "sampled.py"


@pytest.mark.parametrize("profiler", ["default", "kineto"])
def test_the_driver_works_under_the_sampler_and_a_wait_has_its_line(device, profiler):
    result = result_of("sampled", device, profiler)
    assert result["wrong"] == 0
    profile = stepscope.load("profile")
    # By default, the step in which CUDA starts may have no kernels.
    assert kernels_of("tanh", profile, device) in (result["steps"] - 1, result["steps"])
    lines = profile.lines()
    wait = (str(SCRIPT), marked_lines(SCRIPT, "line")["wait"])
    sampled = sum(row.time_us for row in lines if (row.location.file, row.location.line) == wait)
    assert sampled > 0, lines.table()
    assert lines.unrooted <= 0.05 * lines.samples, lines.table()
    if device == "cuda":
        assert sampled == pytest.approx(result["waited_us"], rel=0.25), lines.table()
