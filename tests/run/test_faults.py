"""Faults outside operators, planted in programs that know nothing of stepscope."""

import sys
from pathlib import Path

import pytest

from command import data, refusal, stepscope
from programs import BUILD, marked_lines, run

JOB = Path(__file__).with_name("faulty_job.py")
TRAINER = BUILD / "tests" / "run" / "faulty_trainer"
COMMANDS = {"python": [sys.executable, JOB], "cpp": [TRAINER]}
SOURCES = {"python": JOB, "cpp": JOB.with_name("faulty_trainer.cpp")}


def place_of(language, fault):
    return SOURCES[language].name, marked_lines(SOURCES[language], "fault")[fault]


def place(location):
    return Path(location["file"]).name, location["line"]


def findings():
    return {finding["id"]: finding for finding in data("analyze", "profile")["findings"]}


@pytest.mark.parametrize(
    ("language", "arguments", "rule"),
    [
        ("cpp", "self-play", "slow-code"),
        ("cpp", "transform", "data-loader"),
        ("python", "metric", "slow-code"),
        ("python", "transform", "data-loader"),
        ("python", "transform spawn", "data-loader"),
        ("python", "gc", "gc"),
    ],
)
def test_a_finding_names_the_faults_line(language, arguments, rule):
    fault, *_ = arguments = arguments.split()
    output = stepscope("run", "--", *COMMANDS[language], *arguments).stdout
    name, line = place_of(language, fault)
    assert place(findings()[rule]["location"]) == (name, line)
    assert findings()[rule]["ranks"] == [0]
    (row,) = [
        row for row in data("lines", "profile")["rows"] if place(row["location"]) == (name, line)
    ]
    assert row["phase"] == ("data" if fault == "transform" else "")
    assert f"{name}:{line}" in output.partition("Findings")[2]
    assert f"{name}:{line}" in stepscope("top", "profile", "--once").stdout
    assert set(findings()) & {"slow-code", "gc"} <= {rule}


@pytest.mark.parametrize("language", COMMANDS)
@pytest.mark.parametrize("fault", ["mul", "clone"])
def test_a_slow_call_is_named_by_samples_and_by_its_call_site(language, fault):
    stepscope("run", "--with-stack", "--", *COMMANDS[language], fault)
    lines = data("lines", "profile")["rows"]
    sampled = next(row for row in lines if row["callee"] == f"aten::{fault}")
    assert place(sampled["location"]) == place_of(language, fault)
    table = data("table", "profile", "--group-by-line", "--sort-by", "cpu_time_total")["rows"]
    calls = [row for row in table if row["key"] == f"aten::{fault}" and row["location"]]
    assert place(calls[0]["location"]) == place_of(language, fault)
    if fault == "mul":
        assert len({row["location"]["line"] for row in calls}) >= 6


@pytest.mark.parametrize("language", COMMANDS)
def test_a_healthy_run_has_no_finding_about_its_code(language):
    stepscope("run", "--", *COMMANDS[language], "none")
    assert not set(findings()) & {"slow-code", "gc", "data-loader"}
    lines = data("lines", "profile")
    assert lines["unrooted"] <= lines["samples"] / 50


def test_without_debug_information_it_names_the_function_and_the_flag():
    run("objcopy", "--strip-debug", TRAINER, "trainer")
    stepscope("run", "--", "./trainer", "self-play")
    Path("trainer").unlink()
    lines = data("lines", "profile")
    assert {row["location"]["line"] for row in lines["rows"]} == {0}
    assert findings()["slow-code"]["location"]["function"] == "play_games"
    assert "-g" in lines["notes"][0]


def test_lines_come_from_a_separate_debug_file_too():
    run("objcopy", "--only-keep-debug", TRAINER, "trainer.debug")
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=trainer.debug", TRAINER, "trainer")
    stepscope("run", "--", "./trainer", "self-play")
    assert place(findings()["slow-code"]["location"]) == place_of("cpp", "self-play")


def test_a_diff_names_the_function_that_got_slower_and_not_those_that_moved():
    Path("moved").mkdir()
    Path("moved", JOB.name).write_text("\n" * 50 + JOB.read_text())
    stepscope("run", "-o", "before", "--", sys.executable, JOB, "none")
    stepscope("run", "-o", "after", "--", sys.executable, Path("moved", JOB.name), "metric")
    changes = data("diff", "before", "after")["comparisons"][0]["functions"]
    slower = {row["function"] for row in changes if row["significant"]}
    assert slower & {"accuracy", "<genexpr>"}
    assert [row["function"] for row in changes].count("main") == 1
    assert "Your function" in stepscope("diff", "before", "after").stdout


def test_samples_and_source_can_be_switched_off():
    stepscope("run", "--no-source", "--", TRAINER, "self-play")
    (summary,) = Path("profile").glob("*.summary.json")
    assert "fault: self-play" not in summary.read_text()
    stepscope("run", "-o", "none", "--sample-rate", "0", "--", TRAINER)
    assert "sample_rate" in data("lines", "none")["warnings"][-1]
    assert "--sample-rate is -1" in refusal("run", "--sample-rate", "-1", "--", "true")
