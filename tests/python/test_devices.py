"""What can be shown of devices and NVTX with no GPU."""

import os

import pytest
import torch

import stepscope
from helpers import add, counts, run_script
from programs import BUILD

NVTX_LISTENER = BUILD / "tests" / "capture" / "cupti" / "libnvtx_listener.so"


@pytest.mark.skipif(torch.accelerator.is_available(), reason="there is a device")
@pytest.mark.parametrize(
    ("engine", "device"), [("automatic", "CUDA"), ("kineto", "XPU"), ("native", "CUDA")]
)
def test_a_missing_device_is_said_and_the_cpu_is_profiled(engine, device, capfd):
    with stepscope.Profiler(activities=[device], engine=engine) as profiler:
        add(2)
    assert counts(profiler)["aten::add"] == 2
    message = f"{device} is not recorded, because "
    assert capfd.readouterr().err.count(message) == 1
    assert any(message in warning for warning in profiler.profile().warnings())


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_fake_tensors_do_not_make_a_missing_gpu_appear():
    result = run_script("""
        import stepscope, torch
        from torch._subclasses import FakeTensorMode

        with FakeTensorMode():
            torch.ones(2) + 1
        with stepscope.Profiler(activities=["cuda"]) as profiler:
            torch.ones(2) + 1
        assert "aten::add" in [row.key for row in profiler.key_averages()]
    """)
    assert "CUDA is not recorded, because " in result.stderr


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_the_flight_recorder_goes_on_with_no_device(capfd):
    with stepscope.Loop() as loop:
        flight = loop.add(stepscope.FlightRecorderHook("run", activities=["cuda"]))
        with loop.step():
            add()
        assert counts(stepscope.load(flight.save().path))["aten::add"] == 1
    assert "CUDA is not recorded, because " in capfd.readouterr().err


@pytest.mark.skipif(not NVTX_LISTENER.exists(), reason="the build found no CUDA Toolkit")
def test_nvtx_has_every_step_and_phase_and_the_layers_of_recorded_steps():
    lines = run_script(
        """
        import stepscope, torch
        model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
        schedule = stepscope.schedule(wait=1, warmup=0, active=1)
        with stepscope.Loop() as loop:
            loop.add(stepscope.ProfilingHook(nvtx=True, schedule=schedule)).watch(model, "net")
            for _ in range(2):
                with loop.step(), loop.phase("forward"):
                    model(torch.ones(1, 2))
        """,
        env={**os.environ, "NVTX_INJECTION64_PATH": str(NVTX_LISTENER)},
    ).stdout.splitlines()

    def step(number, *layers):
        name = f"ProfilerStep#{number}"
        return [f"start {name}", "start forward", *layers, "end forward", f"end {name}"]

    assert lines == step(0) + step(1, "push net.0", "pop ", "push net.1", "pop ")
