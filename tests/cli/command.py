"""Runs the stepscope program of the build under test."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from programs import BUILD, ROOT, run

PROGRAM = BUILD / "bin" / "stepscope"
TRACES = Path(os.environ.get("STEPSCOPE_TRACES", ROOT.parent / "shared" / "traces"))
needs_traces = pytest.mark.skipif(
    not (TRACES / "expected.json").exists(), reason="the published traces are absent"
)


def stepscope(*arguments, **options):
    environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    return run(PROGRAM, *arguments, **{"timeout": 120, "env": environment, **options})


def data(*arguments, **options):
    return json.loads(stepscope(*arguments, "--format", "json", **options).stdout)


def rows(path, *options):
    return {row["key"]: row for row in data("table", path, *options)["rows"]}


def refusal(*arguments):
    result = stepscope(*arguments, status=2)
    assert result.stdout == ""
    return result.stderr


def zstd(content, *options):
    """Through zstd's own command."""
    if shutil.which("zstd") is None:
        pytest.skip("the zstd command is not installed")
    command = ["zstd", "--stdout", *options]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout
