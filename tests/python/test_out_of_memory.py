"""Real failed allocations under a `FlightRecorderHook`."""

import numpy
import pytest
import torch
from torch import nn

import stepscope

TOO_MUCH = 1 << 60


def ask_torch():
    torch.empty(TOO_MUCH, dtype=torch.uint8)


def ask_numpy():
    numpy.empty(TOO_MUCH, "uint8")


def ask_python():
    bytearray(TOO_MUCH)


def incident_of(fail, *hooks):
    model = nn.Linear(512, 512, bias=False)  # 1 MB.
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    loop = stepscope.Loop()
    recorder = loop.add(stepscope.FlightRecorderHook("run"))
    for hook in hooks:
        loop.add(hook).watch(model, "net")
    leaked = []

    def train():
        for step in range(4):
            with loop.step():
                outputs = model(torch.ones(1024, 512))
                if step == 3:
                    fail()
                outputs.sum().backward()
                optimizer.step()
                leaked.append(torch.ones(1 << 20, 7))

    with pytest.raises((RuntimeError, MemoryError)), loop:
        train()
    (incident,) = recorder.incidents()
    return incident


def test_the_incident_has_the_request_the_line_and_what_was_alive():
    hook = stepscope.ProfilingHook(profile_memory=True, output_dir="run")
    incident = incident_of(ask_torch, hook)
    assert (incident.kind, incident.step) == ("out_of_memory", 3)
    assert incident.location.line == ask_torch.__code__.co_firstlineno + 1
    for part in (
        f"in step 3, when {__file__}:{incident.location.line}, in ask_torch, asked for",
        f"{TOO_MUCH >> 30}.00 GB",
        "Tensors held 91.00 MB: parameters 1.00 MB, gradients 1.00 MB, optimizer state 1.00 MB, "
        "activations 2.00 MB, other 86.00 MB",
        "The largest: 86.00 MB (other, aten::ones)",
    ):
        assert part in incident.reason
    (saved,) = stepscope.analyze("run").incidents
    assert (saved.kind, saved.reason) == (incident.kind, incident.reason)


@pytest.mark.parametrize(
    ("fail", "amount"),
    [
        (ask_torch, f"{TOO_MUCH >> 30}.00 GB"),
        (ask_numpy, "1.00 EiB"),
        (ask_python, "an amount that the error does not give"),
    ],
)
def test_without_a_profiler_pythons_tensors_are_listed(fail, amount):
    incident = incident_of(fail)
    assert (incident.kind, incident.location.function) == ("out_of_memory", fail.__name__)
    assert f"asked for {amount}." in incident.reason
    assert "84.00 MB (other, 3 of float32 [1048576, 7])" in incident.reason
    assert "may be missing" in incident.reason


def test_a_devices_error_is_known_by_its_message():
    def fail():
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB. GPU 0 has")

    reason = incident_of(fail).reason
    assert reason.startswith("The device ran out of memory in step 3")
    assert "asked for 20.00 MiB." in reason
    assert "GPU 0 has" in reason
    assert "1048576" not in reason  # Those tensors are the host's.


def test_an_error_that_only_speaks_of_memory_is_an_exception():
    def fail():
        raise RuntimeError("the replay buffer is out of memory slots")

    assert incident_of(fail).kind == "exception"
