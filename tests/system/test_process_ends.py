"""Runs that exit, die, fork or cannot write, each in its own process."""

import json
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from programs import BUILD, run
from trace_rules import checked_trace, slice_names

SCENARIOS = BUILD / "tests" / "scenarios"
each_engine = pytest.mark.parametrize("engine", ["native", "kineto"])


def adds_in_traces(folder):
    paths = sorted((folder / "traces").iterdir(), key=lambda path: int(path.name.split(".")[1]))
    return [slice_names(checked_trace(path)).count("aten::add") for path in paths]


def summary(folder):
    return json.loads((folder / "w.summary.json").read_text())


def adds_in_table(result):
    rows = json.loads(result.stdout)["rows"]
    return sum(row["count"] for row in rows if row["key"] == "aten::add")


@each_engine
def test_exit_in_a_step_closes_ranges_and_saves_the_steps(engine, tmp_path):
    run(SCENARIOS, "exit", engine, tmp_path, status=7)
    assert adds_in_traces(tmp_path) == [1, 1, 1, 1]
    assert summary(tmp_path)["recorded_steps"] == 4
    assert summary(tmp_path)["losses"]["cut_ranges"] == 1
    assert summary(tmp_path)["state"] == "interrupted"


def test_exit_from_a_signal_that_interrupts_the_profiler_does_not_hang(tmp_path):
    result = run(BUILD / "tests" / "interrupted", tmp_path, status=7)
    assert "exit() interrupted the profiler" in result.stderr
    assert adds_in_traces(tmp_path) == [1, 1]


@each_engine
@pytest.mark.parametrize("scenario", ["leaked", "static"])
def test_main_returns_while_recording(scenario, engine, tmp_path):
    run(SCENARIOS, scenario, engine, tmp_path)
    assert adds_in_traces(tmp_path) == [1, 1, 1]
    assert summary(tmp_path)["recorded_steps"] == 3
    assert summary(tmp_path)["state"] == "finished"


@pytest.mark.parametrize("fatal", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV])
@pytest.mark.parametrize("traces_first", [1, 2, 37])
def test_a_killed_run_leaves_only_whole_files(fatal, traces_first, tmp_path):
    with subprocess.Popen([SCENARIOS, "endless", "native", tmp_path], cwd=tmp_path) as child:
        try:
            while child.poll() is None and len(list(tmp_path.glob("traces/*"))) < traces_first:
                time.sleep(0.001)
        finally:
            child.send_signal(fatal)
    assert child.returncode == -fatal
    adds = adds_in_traces(tmp_path)
    assert len(adds) >= traces_first
    assert set(adds) == {500}
    assert summary(tmp_path)["recorded_steps"] >= 1


def test_a_trace_that_cannot_be_written_is_reported_and_holds_up_no_other(tmp_path):
    result = run(SCENARIOS, "full", "native", tmp_path)
    assert f"finish() threw: stepscope: cannot write {tmp_path}/traces/w.2." in result.stderr
    assert adds_in_table(result) == 1005
    assert adds_in_traces(tmp_path) == [1, 1, 1, 1]
    assert summary(tmp_path)["losses"]["unwritten_traces"] == 1
    assert {path.name for path in tmp_path.iterdir()} == {"traces", "w.summary.json"}


def test_a_read_only_folder_is_reported_and_training_goes_on():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o555)
        result = run(SCENARIOS, "unprivileged", "native", folder)
    assert f"cannot write {folder}/traces: Permission denied" in result.stderr
    assert "finish() threw" in result.stderr
    assert adds_in_table(result) == 3


@each_engine
@pytest.mark.parametrize(("scenario", "steps"), [("fork-workers", 40), ("fork-and-carry-on", 4)])
def test_forked_children_neither_hang_nor_write(scenario, steps, engine, tmp_path):
    result = run(SCENARIOS, scenario, engine, tmp_path)
    assert adds_in_table(result) == steps
    assert adds_in_traces(tmp_path) == [1] * steps
    assert {path.name for path in tmp_path.iterdir()} == {"traces", "w.summary.json"}
    assert summary(tmp_path)["recorded_steps"] == steps


def test_a_forked_child_can_run_a_profiler_of_its_own(tmp_path):
    assert adds_in_table(run(SCENARIOS, "profile-in-child", "native", tmp_path)) == 10
    assert adds_in_traces(tmp_path) == [1, 1, 1]


def test_the_loops_destructor_prints_a_hooks_exception(tmp_path):
    assert "a hook threw: unheard" in run(SCENARIOS, "unheard", "native", tmp_path).stderr
    assert adds_in_traces(tmp_path) == [0]
