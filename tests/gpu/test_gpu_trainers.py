"""C++ trainers: one with a ProfilingHook that watches its model, and one under `stepscope run`."""

import shutil

import pytest

import stepscope
from device_work import work_counts, work_time
from gpu_scripts import UNDER_RUN, checked_traces
from helpers import row_of
from programs import BUILD, run

PROGRAMS = BUILD / "tests" / "gpu"
STEPS = 60  # More than one of the kineto engine's windows.
LAYERS = ["net.first", "net.second", "net.last"]


def hooked_profile(device, engine):
    shutil.rmtree("profile", ignore_errors=True)
    run(PROGRAMS / "hooked_trainer", device, STEPS, engine, timeout=120)
    return stepscope.load("profile")


@pytest.mark.quick
@pytest.mark.parametrize("engine", ["default", "native", "kineto"])
def test_each_layer_has_the_work_of_its_forward_and_backward_passes(device, engine):
    profile = hooked_profile(device, engine)
    rows = {(row.key, row.layer): row for row in profile.key_averages(group_by_layer=True)}
    for layer in LAYERS:
        forward, backward = rows["aten::addmm", layer], rows["aten::mm", layer]
        # The first layer's inputs need no gradient.
        assert (forward.count, backward.count) == (STEPS, STEPS * (1 if layer == LAYERS[0] else 2))
        assert work_time(forward, device) > 0
        assert work_time(backward, device) > 0
    assert profile.losses().dropped_device_records == 0
    assert [each for each in profile.warnings() if "other threads" not in each] == []
    checked_traces()


def test_every_route_has_the_same_kernels_in_every_step(device):
    kineto = work_counts(hooked_profile(device, "kineto"), device)
    assert kineto
    assert all(count % STEPS == 0 for count in kineto.values()), kineto
    for engine in ("native", "default"):
        assert work_counts(hooked_profile(device, engine), device) == kineto, engine


@pytest.mark.quick
def test_run_records_the_kernels_of_an_unmodified_trainer(device):
    run(*UNDER_RUN, PROGRAMS / "unmodified_trainer", device, STEPS, timeout=120)
    profile = stepscope.load("profile")
    assert profile.recorded_steps() == STEPS
    assert row_of(profile, "aten::addmm").count == len(LAYERS) * STEPS
    events = stepscope.load("profile/traces").events()
    products = [event for event in events if event.name == "aten::addmm"]
    # The collector may attach only once the first step has begun.
    assert len(products) == len(LAYERS) * STEPS
    assert all(work_time(event, device) > 0 for event in products[len(LAYERS) :])
    assert profile.losses().dropped_device_records == 0
    checked_traces()
