"""Runs the programs in scripts/, each in a new process, since CUPTI takes only one client."""

import json
import os
import sys
from pathlib import Path

from programs import run
from trace_rules import checked_trace

UNDER_RUN = ("stepscope", "run", "-o", "profile", "--")


def result_of(script, *arguments, launcher=()):
    """The JSON that the script prints after "result: ". Its other output is shown on a failure."""
    path = Path(__file__).with_name("scripts") / f"{script}.py"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    ended = run(*launcher, sys.executable, path, *arguments, env=environment, timeout=120)
    print(ended.stderr, file=sys.stderr)
    (line,) = [line for line in ended.stdout.splitlines() if line.startswith("result: ")]
    return json.loads(line.removeprefix("result: "))


def checked_traces():
    """The traces in ./profile, which must keep the rules for traces."""
    traces = [checked_trace(path) for path in sorted(Path("profile/traces").iterdir())]
    assert traces
    return traces
