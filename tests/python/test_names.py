"""Names that are not UTF-8, or would steer a terminal, stay text."""

import json
import os
import re
from pathlib import Path

import pytest
import torch

import stepscope
from command import PROGRAM
from helpers import Journal, add, counts
from programs import run

BAD, REPAIRED = os.fsdecode(b"caf\xe9") + "\ud800", "caf\ufffd\ufffd"


def model_with_layer(name):
    model = torch.nn.Sequential()
    model.add_module(name, torch.nn.Linear(2, 2))
    return model


def test_lone_surrogates_are_replaced_in_every_name():
    model = model_with_layer(BAD)
    with stepscope.Loop() as loop:
        journal = loop.add(Journal())
        loop.add(stepscope.LambdaHook(BAD, on_step_end=lambda context: context.log(BAD, 3)))
        loop.add(stepscope.NanGuardHook(BAD))
        stopper = loop.add(
            stepscope.EarlyStoppingHook(stepscope.MetricGoal(BAD, source="training"))
        )
        recorder = loop.add(stepscope.FlightRecorderHook())
        profiler = loop.add(stepscope.ProfilingHook(log_metrics=False))
        profiler.watch(model, BAD)
        for _ in loop.epoch(range(1)):
            with loop.phase(BAD), stepscope.Scope(BAD):
                model(torch.ones(2))
            driver = stepscope.LoopDriver(loop)
            driver.begin_phase(BAD)
            driver.end_phase(BAD)
            profiler.add_metadata(BAD, "value")
            loop.log(BAD, 1)
            assert loop.context().metric(BAD) == 1
            assert REPAIRED in recorder.save(BAD).reason
    assert (journal.metrics, stopper.best()) == ([{REPAIRED: 2}], 1)
    assert REPAIRED in journal.times[0].phases.keys() & journal.times[0].hooks.keys()
    assert counts(profiler)[REPAIRED] == 1
    assert profiler.layers()[f"{BAD}.{BAD}"].type == "Linear"


@pytest.mark.parametrize(
    "command",
    [
        "table --format csv --group-by-layer --group-by-phase",
        "table --format markdown --group-by-layer --group-by-phase",
        "table --format json --group-by-layer --group-by-phase",
        "table --group-by-layer --group-by-phase",
        "stacks",
        "analyze",
    ],
)
def test_control_characters_never_reach_a_terminal(command):
    name = "\x1b[2J\r\x00\x9bname"
    model = model_with_layer(name)
    with stepscope.Loop() as loop:
        loop.add(stepscope.ProfilingHook(output_dir="out")).watch(model)
        for _ in loop.epoch(range(2)):
            with loop.phase(name), stepscope.Scope(name):
                model(torch.ones(2))
                add()
    output = run("sh", "-c", f'"$0" {command} out > output', PROGRAM)
    text = Path("output").read_bytes().decode() + output.stderr
    assert "name" in text
    assert re.findall("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text) == []
    if "json" in command:
        assert name in {row["phase"] for row in json.loads(text)["rows"]}
