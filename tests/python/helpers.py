import os
import sys
import textwrap
from pathlib import Path

import torch

import stepscope
from programs import run

ONES = torch.ones(4)


def add(times=1):
    for _ in range(times):
        ONES + ONES


def counts(source, **grouping):
    return {row.key: row.count for row in source.key_averages(**grouping)}


def mean_phases(source):
    (rank,) = stepscope.analyze(source).ranks
    return {phase.name: phase.time_us for phase in rank.mean_phases if phase.time_us > 0}


def row_of(source, key, **grouping):
    (row,) = [row for row in source.key_averages(**grouping) if row.key == key]
    return row


def rows_of(profiler):
    rows = profiler.key_averages(group_by_input_shape=True)
    return sorted((row.key, row.input_shapes, row.count) for row in rows)


def steps_of(files):
    return [int(path.name.split(".")[-4]) for path in files]


def checkpoint_names(folder="checkpoints"):
    return sorted(path.name for path in Path(folder).iterdir() if path.name != ".stepscope")


def write_script(source):
    Path("script.py").write_text(textwrap.dedent(source))
    return [sys.executable, "script.py"]


def run_script(source, **options):
    return run(*write_script(source), timeout=180, **options)


def built_library(name):
    """Compiles the C file of this name that lies beside the tests."""
    library = Path(f"{name}.so").absolute()
    source = Path(__file__).with_name(f"{name}.c")
    run(os.environ.get("CC", "cc"), "-shared", "-fPIC", "-o", library, source)
    return str(library)


class Journal(stepscope.Hook):
    """Writes down each callback, and what the context said at the ends."""

    def __init__(self, label="", calls=None):
        self.label = label
        self.calls = [] if calls is None else calls
        self.steps, self.epochs, self.metrics, self.times = [], [], [], []
        self.passes, self.exceptions = [], []

    def note(self, name, context):
        self.calls.append(self.label + name)
        if name == "step_end":
            self.steps.append(context.step())
            self.epochs.append(context.epoch())
            self.metrics.append(context.metrics())
            self.times.append(context.step_times())
        elif name == "validation":
            self.passes.append(context.metrics())
        elif name == "exception":
            self.exceptions.append(context.exception())

    def is_balanced(self):
        pairs = [(f"{part}_begin", f"{part}_end") for part in ("run", "epoch", "fetch", "step")]
        pairs += [("phase_begin", "phase_end"), ("validation_begin", "validation")]
        return self.calls[-1] == "run_end" and all(
            self.calls.count(begin) == self.calls.count(end) for begin, end in pairs
        )


def noting(name):
    return lambda self, context: self.note(name.removeprefix("on_"), context)


for name in vars(stepscope.Hook):
    if name.startswith("on_") and not name.startswith(("on_hook", "on_step_timed")):
        setattr(Journal, name, noting(name))


class StopAt(stepscope.Hook):
    def __init__(self, step):
        self.step = step

    def on_step_end(self, context):
        if context.step() == self.step:
            context.request_stop()
