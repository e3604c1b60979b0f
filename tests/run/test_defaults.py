"""What `stepscope run` records of a long run by default, and what its flight recorder keeps."""

import gzip
import json
import signal
import sys
from pathlib import Path

import pytest

from command import data, rows, stepscope
from jobs import hung_job
from programs import BUILD, ROOT, marked_lines
from trace_rules import checked_trace, slice_names

JOB = Path(__file__).with_name("long_job.py")
LINES = marked_lines(JOB, "line")


def profile(*arguments, **options):
    return stepscope("run", "--", sys.executable, JOB, *arguments, **options).stdout


def incident_of(step):
    (found,) = [each for each in data("analyze", "profile")["incidents"] if each["step"] == step]
    return found


def test_the_first_100_steps_are_recorded_and_all_are_timed():
    output = profile(3000, "slow")
    table = data("table", "profile")
    recorded = table["recorded_steps"]
    assert (table["steps"], 100 <= recorded < 300) == (3000, True)
    assert rows("profile")["aten::addmm"]["count"] == 4 * recorded
    assert f"Recorded steps: {recorded} of 3000: the first 100" in output
    (rank,) = data("analyze", "profile")["ranks"]
    assert rank["mean_step_us"]["total"] == pytest.approx(rank["step_times"]["mean"])
    phases_us = sum(phase["time_us"] for phase in rank["mean_phases"])
    assert phases_us == pytest.approx(rank["step_times"]["mean"], rel=0.01)
    assert not list(Path("profile").glob("*.flight"))

    slow = incident_of(300)
    assert (slow["kind"], slow["location"]["line"]) == ("slow_step", LINES["slow"])
    assert "aten::cumsum" in slice_names(checked_trace(Path("profile", slow["file"])))
    assert f"{JOB.name}:{LINES['slow']}" in stepscope("analyze", "profile").stdout
    assert "Slow steps saved as incidents" in output


def test_later_steps_stand_for_those_that_were_not_recorded():
    profile(2100)
    (path,) = Path("profile").glob("*.summary.json")
    summary = json.loads(path.read_text())
    assert summary["evidence"]["early_phases"]["steps"] == 99
    del summary["timed_calls"]
    # The first 100 steps are all forward, and the later ones all optimizer.
    summary["evidence"]["first_step_phases"]["time_ns"] = {"forward": 10**6}
    summary["evidence"]["early_phases"]["time_ns"] = {"forward": 99 * 10**6}
    for later, standing_for in [(500, 2000), (3, 30)]:
        times = {"forward": 100 * 10**6, "optimizer": later * 10**6}
        summary["phases"] = {"steps": 100 + later, "time_ns": times}
        Path("w.summary.json").write_text(json.dumps(summary))
        (rank,) = data("analyze", "w.summary.json")["ranks"]
        means = {phase["name"]: phase["time_us"] for phase in rank["mean_phases"]}
        assert means["optimizer"] / means["forward"] == pytest.approx(standing_for / 99, rel=1e-3)


def test_phases_follow_a_program_that_changes_after_the_first_100_steps():
    output = stepscope(
        "run", "--budget", "0.001%", "--", sys.executable, JOB, 400, "changes"
    ).stdout
    (rank,) = data("analyze", "profile")["ranks"]
    means = {phase["name"]: phase["time_us"] for phase in rank["mean_phases"]}
    assert rank["step_count"] < 110
    assert means["optimizer"] >= 3000 * 280 / 400
    assert sum(means.values()) == pytest.approx(rank["step_times"]["mean"], rel=0.01)
    assert "In a step: optimizer" in output


def test_compiling_in_the_first_step_is_not_spread_over_the_other_phases():
    profile(150)
    (path,) = Path("profile").glob("*.summary.json")
    summary = json.loads(path.read_text())
    summary["recorded_steps"] = 100
    means = []
    for compiling_ns in (0, 15 * 10**9):
        summary["step_times"]["total_ns"] += compiling_ns
        summary["wall_time"]["compiling_in_steps_ns"] = compiling_ns
        Path("w.summary.json").write_text(json.dumps(summary))
        (rank,) = data("analyze", "w.summary.json")["ranks"]
        means.append({phase["name"]: phase["time_us"] for phase in rank["mean_phases"]})
    assert means[1] == pytest.approx({**means[0], "compilation": 10**5}, abs=0.01)


def test_a_slow_step_names_its_line_in_cpp():
    source = JOB.with_name("faulty_trainer.cpp")
    stepscope("run", "--", BUILD / "tests" / "run" / "faulty_trainer", "slow-step")
    assert incident_of(150)["location"]["line"] == marked_lines(source, "fault")["slow-step"]


def test_validation_is_sampled_and_only_part_of_it_is_recorded():
    profile(4000, "validates")
    analysis = data("analyze", "profile")
    assert analysis["ranks"][0]["validation"]["count"] == 20
    assert any("only a part of validation" in warning for warning in analysis["warnings"])
    assert "aten::argmax" not in rows("profile")
    assert 0 < rows("profile", "--include-validation")["aten::argmax"]["count"] < 20 * 2000 / 2
    sampled = {row["location"]["line"]: row for row in data("lines", "profile")["rows"]}
    assert sampled[LINES["validation"]]["phase"] == "validation"


def test_a_killed_run_is_recovered_with_its_true_step_and_its_phases():
    assert "1. died" in profile(1000, "dies", status=-signal.SIGKILL)
    recovered = stepscope("recover", "profile", "--steps", 20, "-o", "saved").stdout
    assert "The process died in step 300: it was killed by signal 9 (SIGKILL)." in recovered
    (path,) = Path("saved/incidents").iterdir()
    names = slice_names(checked_trace(path))
    assert {"ProfilerStep#281", "ProfilerStep#300"} <= set(names)
    assert (names.count("backward"), names.count("optimizer")) == (20, 19)


def test_the_programs_own_flight_recorder_takes_over():
    assert "Recorded steps: 20 of 20" in profile(20, "own-recorder")
    assert len(list(Path("own/incidents").iterdir())) == 1
    assert not list(Path().glob("*/*.flight"))


def test_stored_flight_files_and_status_files_open():
    stored = ROOT / "tests" / "formats"
    Path("w.flight").write_bytes(gzip.decompress((stored / "v1" / "w.flight.gz").read_bytes()))
    assert " died " in stepscope("recover", "w.flight").stdout
    hung_job("hung")
    expected = "Rank 1 never entered all_reduce, collective #17, which rank 0 entered in step 15."
    assert stepscope("recover", "hung").stdout.startswith(f"hang: {expected}")
    # However it was saved again.
    for path in Path("hung").glob("*.status"):
        path.write_text(json.dumps(json.loads(path.read_text()), indent=2), encoding="utf-16")
    assert data("analyze", "hung")["findings"][0]["message"].startswith(expected)
    path.write_text("notes")
    assert "it is no status file" in stepscope("recover", "hung").stderr
