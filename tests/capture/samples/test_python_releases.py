"""The reader of Python's frames, in each release of CPython."""

import os
import re
from pathlib import Path

import pytest

from command import data, stepscope
from programs import BUILD, marked_lines, run

JOB = Path(__file__).with_name("frames_job.py")
PROBE = BUILD / "tests" / "capture" / "samples" / "libpython_probe.so"
LINES = marked_lines(JOB, "line")


def profile_with(release):
    python = Path(os.environ.get("STEPSCOPE_PYTHONS", "/nowhere")) / release / "bin" / "python"
    if not python.exists():
        pytest.skip(f"Python {release} is absent; ./dev test installs it with conda")
    run(python, "-I", JOB, PROBE)


@pytest.mark.parametrize("release", ["3.10", "3.11", "3.12", "3.13", "3.14"])
def test_samples_and_call_sites_have_the_right_lines(release):
    profile_with(release)
    lines = data("lines", "profile")
    assert lines["warnings"] == []
    assert lines["unrooted"] <= lines["samples"] / 50
    rows = {row["location"]["line"]: row for row in lines["rows"] if row["location"]["line"]}
    assert rows[LINES["spin"]]["location"] == {
        "file": str(JOB),
        "line": LINES["spin"],
        "function": "spin",
    }
    assert rows[LINES["spin"]]["running_us"] > 300_000
    for wait in ("sleep", "main-sleep"):
        assert rows[LINES[wait]]["waiting_us"] > rows[LINES[wait]]["running_us"]

    stacks = stepscope("stacks", "profile").stdout
    path = rf"\({LINES['caller']}\):_<module>;[^;]*\({LINES['resumed']}\):_größe_测试;[^;]*_spin\b"
    assert re.search(path, stacks)
    made = re.findall(r"made_(\d+)\.py\((\d+)\):_made_(\d+);[^;]*_spin\b", stacks)
    assert len(set(made)) > 5
    assert all(file == name and int(line) == int(file) + 3 for file, line, name in made)

    table = data("table", "profile", "--group-by-line")["rows"]
    sites = {row["key"]: row["location"] for row in table}
    assert len(sites) == len(table)
    for name in ("generator", "coroutine", "constructor"):
        assert sites[name]["line"] == LINES[name]
    for index in range(40):
        name = f"made_{index:02}"
        assert sites[name] == {"file": f"{name}.py", "line": index + 2, "function": name}


def test_another_release_is_said_to_be_unreadable():
    profile_with("3.9")
    lines = data("lines", "profile")
    assert lines["samples"] > 0
    assert any("no Python frames" in text and "3.9" in text for text in lines["warnings"])
