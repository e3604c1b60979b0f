"""Memory under `stepscope run` with no options, in programs that know nothing of it."""

import json
import os
import sys
import textwrap
from pathlib import Path

import pytest

from command import data, stepscope
from programs import BUILD, ROOT, marked_lines

TRAINING = """
import torch
model = torch.nn.Linear(512, 512, bias=False)
optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
def train(steps):
    for _ in range(steps):
        model(torch.ones(1, 512)).sum().backward()
        optimizer.step()
def fail():
    torch.empty(1 << 60, dtype=torch.uint8)
"""
FAILING_LINE = 10


def profiled(*command, status=0):
    environment = {**os.environ, "COLUMNS": "1000"}
    environment["PYTHONPATH"] = os.pathsep.join(
        [str(ROOT / "tests" / "python"), environment.get("PYTHONPATH", "")]
    )
    result = stepscope("run", "--", *command, env=environment, status=status)
    return " ".join((result.stdout + result.stderr).split())


def python(script):
    Path("train.py").write_text(script)
    return sys.executable, "train.py"


def memory_incident():
    incidents = data("analyze", "profile")["incidents"]
    (incident,) = [each for each in incidents if each["kind"] == "out_of_memory"]
    return incident


def test_a_trainers_memory_is_told_by_kind():
    script = """
        import json, tiny_gpt2
        tiny_gpt2.make_trainer(tiny_gpt2.make_model()).train()
        json.dump(tiny_gpt2.EXPECTED, open("expected.json", "w"))
    """
    ending = profiled(*python(textwrap.dedent(script)))
    (memory,) = data("analyze", "profile")["ranks"][0]["memory"]
    points = memory["over_step"]["points"]
    expected = json.loads(Path("expected.json").read_text())
    assert {kind: max(point[kind] for point in points) for kind in expected} == expected
    assert memory["by_layer"][0]["layer"] == "GPT2LMHeadModel.transformer/wte+lm_head"
    assert memory["by_line"][0]["location"]["file"].endswith(("train.py", "tiny_gpt2.py"))
    assert "Host memory peaked at" in ending
    assert "its first 4 steps" in ending
    assert "Mem" not in stepscope("table", "profile").stdout


def test_an_error_long_after_the_first_steps_says_what_was_alive():
    script = TRAINING + "train(300)\nleaked = [torch.ones(1 << 20) for _ in range(5)]\nfail()"
    ending = profiled(*python(script), status=1)
    incident = memory_incident()
    assert incident["location"]["line"] == FAILING_LINE
    for part in (
        "The host ran out of memory in step 300",
        "parameters 1.00 MB, gradients 1.00 MB, optimizer state 1.00 MB, other 20.00 MB",
        "The largest: 20.00 MB (other, 5 of float32 [1048576])",
    ):
        assert part in incident["reason"]
    assert incident["reason"].count("ran out of memory") == 1
    assert incident["reason"] in ending
    assert "ran out of memory" in stepscope("analyze", "profile").stdout


def test_an_error_that_the_program_catches_is_an_incident_too():
    profiled(*python(TRAINING + "train(2)\ntry: fail()\nexcept RuntimeError: train(3)"))
    incident = memory_incident()
    assert incident["location"]["line"] == FAILING_LINE
    assert "Tensors held 3.00 MB: parameters 1.00 MB, gradients 1.00 MB" in incident["reason"]
    assert "The program caught the error." in incident["reason"]


def test_an_error_before_any_step_is_saved():
    ending = profiled(*python(TRAINING + "fail()"), status=1)
    assert "before the first step had ended" in memory_incident()["reason"]
    assert "ran out of memory" in ending


@pytest.mark.parametrize(
    ("fault", "amount"), [("huge-tensor", f"{1 << 30}.00 GB"), ("huge-vector", "an amount")]
)
def test_a_cpp_program_that_dies_of_it_has_its_line_and_its_first_steps(fault, amount):
    ending = profiled(BUILD / "tests" / "run" / "greedy_trainer", fault, status=-6)
    weights = 4 * 256 * 256
    (memory,) = data("analyze", "profile")["ranks"][0]["memory"]
    at_peak = [memory["at_peak"][kind] for kind in ("parameters", "gradients", "optimizer_state")]
    assert at_peak == [weights, weights, 2 * weights]
    incident = memory_incident()
    lines = marked_lines(Path(__file__).with_name("greedy_trainer.cpp"), "fault")
    assert incident["location"]["line"] == lines[fault]
    assert f"asked for {amount}" in incident["reason"]
    assert "What was alive then is not known" in incident["reason"]
    assert "optimizer state 512.00 KB" in incident["reason"]
    assert incident["reason"].count("ran out of memory") == 1
    assert "ran out of memory" in ending
