"""The programs under programs/, and how to run one under `stepscope run`.

Each program times itself, and prints the truth about its run as one JSON object:

    steps, step_us                    the count, and the mean without validation and checkpoints
    phases_us                         each phase's mean for a step
    setup_us                          from main, or from after `import torch`, to the first step
    validation_passes, validation_us  the count and the total
    checkpoints, checkpoint_us        the count and the total
    operators, validation_operators   the calls of a few operators in steps, and in validation
    p50_us, p99_us, slowest_us        a server's latencies

A program leaves out the keys that do not apply to it.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from command import data, rows, stepscope
from programs import BUILD

EXECUTABLE = BUILD / "tests" / "run" / "ordinary_programs"
SOURCES = Path(__file__).resolve().with_name("programs")


@dataclass(frozen=True)
class Program:
    start: tuple  # The command, up to its size.
    test_size: int  # For a run of about 2 s.
    benchmark_size: int  # For about 10 s.
    arguments: tuple = ()  # After the size.
    run_options: tuple = ()

    @property
    def language(self):
        return "Python" if self.start[0] == sys.executable else "C++"

    def command(self, size):
        return [*self.start, size, *self.arguments]


PROGRAMS = {
    "mnist": Program((EXECUTABLE, "mnist"), 12, 75),
    "mnist-workers": Program((EXECUTABLE, "mnist"), 15, 110, arguments=(2,)),
    "gan": Program((EXECUTABLE, "gan"), 120, 950),
    "self-play": Program((EXECUTABLE, "self_play"), 150, 900),
    "server": Program((EXECUTABLE, "server"), 150, 1400, run_options=("--request", "request")),
    "fine-tune": Program((sys.executable, SOURCES / "fine_tune.py"), 3, 20),
    "lightning": Program((sys.executable, SOURCES / "lightning_job.py"), 5, 25),
}


@dataclass(frozen=True)
class Result:
    truth: dict
    ending: str  # What `run` printed after the program's last line.
    folder: Path

    def analysis(self):
        return data("analyze", self.folder)

    def rows(self, *options):
        return rows(self.folder, *options)


def split_at_truth(output):
    """The last line that is a JSON object, parsed, and the text after it."""
    lines = output.splitlines()
    for number, line in reversed(list(enumerate(lines, 1))):
        if line.startswith("{"):
            try:
                return json.loads(line), "\n".join(lines[number:])
            except json.JSONDecodeError:
                continue
    raise ValueError(f"the program printed no JSON object:\n{output}")


def profile(program, size, scratch):
    """Runs a program in the empty folder `scratch`, where it leaves its checkpoints."""
    folder = Path(scratch).resolve() / "profile"
    options = ["-o", folder, *program.run_options]
    output = stepscope("run", *options, "--", *program.command(size), cwd=scratch).stdout
    return Result(*split_at_truth(output), folder)
