"""Finds and runs the programs of the build under test."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STEPSCOPE_BUILD", ROOT / "build" / "release")).resolve()


def run(*command, status=0, timeout=900, **options):
    """Runs a command to its end, and checks its exit status unless `status` is None."""
    result = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, timeout=timeout, **options
    )
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return result


def marked_lines(path, mark):
    """The numbers of the lines that end in a comment such as "# mark: name", by name."""
    lines = enumerate(Path(path).read_text(encoding="utf-8").splitlines(), 1)
    return {text.split()[-1]: number for number, text in lines if f" {mark}: " in text}


def run_with_viewers(script, *arguments):
    """Runs a script in the other tools' venv, and returns the JSON on its last line."""
    python = os.environ.get("STEPSCOPE_VIEWERS_PYTHON")
    if not python:
        pytest.skip("STEPSCOPE_VIEWERS_PYTHON is not set; ./dev test installs these tools")
    return json.loads(run(python, script, *arguments).stdout.splitlines()[-1])
