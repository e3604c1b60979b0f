"""With no option that names it, a GPU is recorded if the program uses it, and else left alone."""

import importlib.util

import pytest

import stepscope
from device_work import kernels_of
from gpu_scripts import UNDER_RUN, checked_traces, result_of
from helpers import counts

STEPS = 20
HOOK, RUN = ("hook", ()), ("none", UNDER_RUN)
hook_and_run = pytest.mark.parametrize(("profiler", "launcher"), [HOOK, RUN], ids=["hook", "run"])


def check_kernels_from(first_step, device):
    profile = stepscope.load("profile")
    assert counts(profile)["aten::tanh"] == STEPS
    # The collector may attach only once the first step on the GPU has begun.
    on_device = STEPS - first_step if device == "cuda" else STEPS
    assert kernels_of("tanh", profile, device) in (on_device - 1, on_device), profile.warnings()
    assert profile.losses().dropped_device_records == 0
    checked_traces()


@hook_and_run
@pytest.mark.parametrize("first_step", [0, 10])
def test_kernels_are_recorded_once_the_program_uses_the_gpu(device, profiler, launcher, first_step):
    result_of("training_job", device, profiler, STEPS, "--moves-at", first_step, launcher=launcher)
    check_kernels_from(first_step, device)


@pytest.mark.skipif(not importlib.util.find_spec("lightning"), reason="Lightning is not installed")
def test_an_adapter_records_kernels(device):
    result_of("training_job", device, "lightning", STEPS)
    check_kernels_from(0, device)


@hook_and_run
def test_a_program_on_the_cpu_has_no_cuda_initialised_and_can_fork(device, profiler, launcher):
    def state(profiler, launcher=()):
        return result_of("host_only", device, profiler, launcher=launcher)

    untouched = {"initialised": False, "child_status": 0, "has_context": False}
    assert state(profiler, launcher) == untouched, f"with no profiler: {state('none')}"
    assert counts(stepscope.load("profile"))["aten::linear"] >= 5


@hook_and_run
def test_a_program_that_starts_torchs_profiler_gets_its_own_kernels(device, profiler, launcher):
    arguments = (device, profiler, STEPS, "--torch-profiles", 10, 15)
    assert result_of("training_job", *arguments, launcher=launcher)["torchs_kernels"] == 5
    profile = stepscope.load("profile")
    assert counts(profile)["aten::tanh"] == STEPS
    kernels = kernels_of("tanh", profile, device)
    dropped = profile.losses().dropped_device_records
    assert kernels + dropped >= 9, "the kernels from before torch's profiler are kept or counted"
    assert kernels >= STEPS - 1 or profile.warnings(), "a warning says that the rest are missing"
