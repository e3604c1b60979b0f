"""Findings on real runs. Each fault outweighs the rest of its step on a machine of any speed.

tests/analysis has every rule's limits, on made-up times, and `./dev bench findings` sets the
estimated savings against real gains.
"""

import contextlib
import json
import re
import time
from pathlib import Path

import pytest
import torch

import stepscope
from helpers import write_script
from programs import run

STEPS = 24
WEIGHT = torch.ones(64, 64, requires_grad=True)


def train(inputs=None):
    outputs = (WEIGHT if inputs is None else inputs) @ WEIGHT
    outputs.mean().backward()
    return outputs


class Pace:
    """Sleeps for longer than all else has taken since its last sleep."""

    def __init__(self):
        self.woke = time.monotonic()

    def sleep(self):
        time.sleep(0.002 + time.monotonic() - self.woke)
        self.woke = time.monotonic()


def data_loader(loop, faulty):
    pace = Pace()
    for _ in loop.epoch(pace.sleep() for _ in range(STEPS)) if faulty else ():
        train()
    each_step(loop, train, 0 if faulty else STEPS)


def slow_hook(loop, faulty):
    pace = Pace()
    if faulty:
        loop.add(stepscope.LambdaHook(on_step_end=lambda _: pace.sleep()))
    each_step(loop, train)


def copies(loop, faulty):
    table = torch.ones(4096, 1024, dtype=torch.float64)
    each_step(loop, table.float if faulty else train)


def memory_growth(loop, faulty):
    history = []
    each_step(loop, lambda: history.append(train() if faulty else train().mean().item()))


def grad_in_validation(loop, faulty):
    def work():
        train()
        with loop.validation(), contextlib.nullcontext() if faulty else torch.no_grad():
            (WEIGHT @ WEIGHT).tanh().sum()

    each_step(loop, work)


def each_step(loop, work, steps=STEPS):
    for _ in range(steps):
        with loop.step():
            work()


def ids(source):
    return [finding.id for finding in stepscope.analyze(source).findings]


def profile_of(scenario, faulty, **options):
    with stepscope.Loop() as loop:
        hook = loop.add(stepscope.ProfilingHook(profile_memory=True, **options))
        scenario(loop, faulty)
    return hook.profile()


@pytest.mark.parametrize(
    "scenario", [data_loader, slow_hook, copies, memory_growth, grad_in_validation]
)
def test_a_fault_is_found_live_and_in_every_file_and_only_if_it_is_there(scenario):
    fault = scenario.__name__.replace("_", "-")
    assert fault in ids(profile_of(scenario, True, output_dir="run"))
    for files in ("run", "run/traces", *Path("run").glob("*.summary.json")):
        assert fault in ids(files)
    assert fault not in ids(profile_of(scenario, False))


def test_a_saving_too_small_to_measure_is_not_shown():
    def slow_steps(loop, faulty):
        loop.add(stepscope.LambdaHook(on_step_begin=lambda _: time.sleep(0.01)))
        grad_in_validation(loop, faulty)

    findings = stepscope.analyze(profile_of(slow_steps, True)).findings
    (finding,) = [each for each in findings if each.id == "grad-in-validation"]
    assert finding.estimated_saving_us is None


def test_one_stall_in_your_own_code_is_not_saved_in_every_step():
    def stall_once(loop, _):
        for step in range(STEPS):
            with loop.step():
                train()
                end = time.thread_time() + (0.6 if step == 9 else 0)
                while time.thread_time() < end:
                    pass

    findings = stepscope.analyze(profile_of(stall_once, True)).findings
    assert all((each.estimated_saving_us or 0) < 0.6e6 / STEPS / 2 for each in findings)


def test_run_ends_with_its_findings():
    script = write_script(
        """
        import time, torch
        weight = torch.ones(1, requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=0.1)
        woke = time.monotonic()

        def collate(_):
            global woke
            time.sleep(0.002 + time.monotonic() - woke)
            woke = time.monotonic()

        for _ in torch.utils.data.DataLoader(range(20), collate_fn=collate):
            weight.sum().backward()
            optimizer.step()
        """
    )
    output = run("stepscope", "run", "--", *script).stdout
    assert re.search(r"\nFindings\n(.*\n)*\d\. data-loader: saves about", output)
    findings = json.loads(run("stepscope", "analyze", "profile", "--format", "json").stdout)[
        "findings"
    ]
    (message,) = [each["message"] for each in findings if each["id"] == "data-loader"]
    assert message in " ".join(output.split())
