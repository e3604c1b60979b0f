"""The overhead budget and the flight recorder, from Python."""

import io
import pickle
import re
import signal
import time

import pytest
import torch

import stepscope
from command import stepscope as command
from helpers import add, counts, run_script


def recorder(**options):
    return stepscope.FlightRecorderHook(**{"min_extra_time": 0.6, **options})


def test_a_budget_keeps_all_its_recorded_steps():
    with stepscope.profile(overhead_budget=0.2) as profiler:
        for _ in range(300):
            add(20)
            profiler.step()
    profile = profiler.profile()
    assert 1 <= profile.recorded_steps() < 300
    assert counts(profiler)["aten::add"] == 20 * profile.recorded_steps()
    history = profile.step_history()
    assert history.steps == sum(span.steps for span in history.spans) == 300
    assert profile.measured_overhead() > 0
    with pytest.raises(RuntimeError, match="needs a schedule"):
        _ = profiler.current_action


def test_a_slow_hook_is_named():
    console = io.StringIO()
    hook = recorder(console=console)
    with stepscope.Loop() as loop:
        loop.add(hook)
        loop.add(
            stepscope.LambdaHook("Saver", on_step_end=lambda c: time.sleep(int(c.step() == 30)))
        )
        for _ in loop.epoch(range(40)):
            add()
    (incident,) = hook.incidents()
    assert (incident.kind, incident.step) == ("slow_step", 30)
    assert "went to the hook Saver" in incident.reason
    assert incident.reason in console.getvalue()
    assert counts(stepscope.load(incident.path))["aten::add"] == 11


def test_an_exception_is_saved_with_its_message():
    hook = recorder()

    def train():
        with stepscope.Loop() as loop:
            loop.add(hook)
            with loop.step():
                torch.ones(2, 3) @ torch.ones(2, 3)

    with pytest.raises(RuntimeError):
        train()
    (incident,) = hook.incidents()
    assert re.search("in step 0: RuntimeError: (mm: )?mat1 and mat2", incident.reason)
    assert "aten::matmul [[2, 3], [2, 3]]" in incident.reason


def test_a_copy_has_the_options():
    hook = pickle.loads(pickle.dumps(recorder(output_dir="out", worker_name="w", rank=2)))
    with stepscope.Loop() as loop:
        loop.add(hook)
        with loop.step():
            add()
        incident = hook.save("a look")
    assert incident.path.parts[-3:] == ("out", "incidents", "w.0.pt.trace.json")
    assert stepscope.load(incident.path).rank() == 2


def test_bad_options_are_refused():
    with pytest.raises(ValueError, match="steps_before"):
        recorder(steps_before=-1)
    with pytest.raises(TypeError, match="ring_bytes='big'"):
        recorder(ring_bytes="big")


@pytest.mark.parametrize("fatal", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV])
def test_a_killed_script_with_loader_workers_is_recovered(fatal):
    script = f"""
        import os, signal, torch, stepscope
        loop = stepscope.Loop()
        loop.add(stepscope.FlightRecorderHook(min_extra_time=60))
        for epoch in range(2):
            for batch in loop.epoch(torch.utils.data.DataLoader(torch.ones(4, 2), num_workers=1)):
                batch + batch
        with loop.step(), stepscope.Scope("last words"):
            os.kill(os.getpid(), {fatal.value})
    """
    run_script(script, status=-fatal)
    output = command("recover", "profile").stdout
    assert "died in step 8" in output
    assert 'in the range "last words"' in output
    found = counts(stepscope.load(output.split()[-1]))
    assert found["aten::add"] == 8
    assert "aten::stack" not in found


@pytest.mark.parametrize(
    ("operators", "profiled", "expected"),
    [
        ("auto", (), range(95, 100)),
        ("auto", (103, 104), [*range(95, 100), 103, 104]),
        ("always", (), range(95, 106)),
    ],
)
def test_the_ring_has_the_operators_of_the_first_steps_and_of_recorded_ones(
    operators, profiled, expected
):
    actions = stepscope.ProfilerAction
    with stepscope.Loop() as loop:
        recorder = loop.add(stepscope.FlightRecorderHook(operators=operators, min_extra_time=60))
        loop.add(
            stepscope.ProfilingHook(
                schedule=lambda step: actions.RECORD if step in profiled else actions.NONE
            )
        )
        for step in loop.epoch(range(106)):
            torch.ones(step).neg()
        saved = stepscope.load(recorder.save().path)
    sizes = [event.input_shapes[0][0] for event in saved.events() if event.name == "aten::neg"]
    assert sizes == list(expected)


def test_a_bad_value_of_operators_is_refused():
    with pytest.raises(ValueError, match='operators is "all"; use "auto" or "always"'):
        stepscope.FlightRecorderHook(operators="all")
