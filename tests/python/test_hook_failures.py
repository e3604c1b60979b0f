"""A hook that throws leaves no step open in the profiler or the flight recorder."""

import pytest

import stepscope
from helpers import Journal, add, counts

CALLBACKS = [
    name
    for name in vars(stepscope.Hook)
    if name.startswith("on_") and not name.startswith(("on_run", "on_exception", "on_hook"))
]


def events_in_last_step(path):
    events = stepscope.load(path).events()
    step = [event for event in events if event.name.startswith("ProfilerStep")][-1]
    return sum(event.name == "aten::add" and event.start >= step.start for event in events)


@pytest.mark.parametrize("encloses", [False, True])
@pytest.mark.parametrize("callback", CALLBACKS)
def test_what_runs_after_the_exception_is_in_no_step(callback, encloses):
    errors = [KeyError()]

    def throw_once(self, context):
        if errors:
            raise errors.pop()

    def train():
        for _ in loop.epoch(range(1)):
            loop.phase("forward").end()
            loop.validation().end()
            add()

    members = {callback: throw_once, "encloses_other_hooks": lambda self: encloses}
    with stepscope.Loop() as loop:
        loop.add(type("Broken", (stepscope.Hook,), members)())
        journal = loop.add(Journal())
        recorder = loop.add(stepscope.FlightRecorderHook(min_extra_time=3600))
        profiler = loop.add(stepscope.ProfilingHook())
        with pytest.raises(KeyError):
            train()
        before = counts(profiler).get("aten::add", 0)
        add(10)
        train()
        assert events_in_last_step(recorder.save().path) == 1
    assert counts(profiler)["aten::add"] == before + 1
    assert counts(profiler)["ProfilerStep*"] == len(journal.steps)
