"""The flight recorder and `stepscope recover`, on processes that stall, die or hang."""

import json
import os
import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from command import data, refusal, rows, stepscope
from jobs import ALWAYS_ON, running, wait_until
from programs import run
from trace_rules import checked_trace, slice_names


def only_incident(folder):
    (path,) = (folder / "incidents").iterdir()
    return path, checked_trace(path)["stepscopeIncident"]


def running_names(incident):
    return [[each["name"] for each in thread["ranges"]] for thread in incident["running"]]


def test_a_stall_in_one_op_of_one_step_in_500_is_saved_and_named(tmp_path):
    message = run(ALWAYS_ON, "stall", tmp_path).stderr
    path, incident = only_incident(tmp_path)
    assert (path.name, incident["kind"]) == ("w.321.pt.trace.json", "slow_step")
    assert incident["reason"].startswith("Step 321 took ")
    assert 'The extra time went to test::kernel [[7]] in the phase "forward"' in incident["reason"]
    assert message == f"stepscope: {incident['reason']} See {path}\n"
    assert rows(path)["aten::add"]["count"] == 11 * 50
    assert [each.name for each in tmp_path.iterdir()] == ["incidents"]
    assert "name its file under incidents/" in refusal("table", tmp_path)


def test_by_default_later_steps_have_phases_and_samples_and_no_operators(tmp_path):
    run(ALWAYS_ON, "default-stall", tmp_path)
    path, incident = only_incident(tmp_path)
    assert 'The extra time went to the phase "forward": 1.0 s' in incident["reason"]
    assert incident["location"]
    assert len(incident["samples"]) > 5
    names = slice_names(checked_trace(path))
    assert (names.count("forward"), names.count("aten::add")) == (11, 0)
    assert "have no operators" in stepscope("table", path).stdout
    (listed,) = data("analyze", tmp_path)["incidents"]
    assert (listed["step"], listed["location"]) == (321, incident["location"])


def test_a_stopped_process_has_been_in_its_operator_for_all_that_time(tmp_path):
    with running(ALWAYS_ON, "hang", tmp_path, until="hanging") as child:
        child.send_signal(signal.SIGSTOP)
        time.sleep(0.6)
        stepscope("recover", tmp_path)
    running_now = only_incident(tmp_path)[1]["running"]
    assert all(thread["ranges"][-1]["time_us"] >= 600_000 for thread in running_now)


def test_a_steady_run_saves_nothing(tmp_path):
    assert run(ALWAYS_ON, "steady", tmp_path).stderr == ""
    assert list(tmp_path.iterdir()) == []
    assert "the run ended cleanly" in refusal("recover", tmp_path)


@pytest.mark.parametrize(
    ("end", "fatal"), [("segfault", signal.SIGSEGV), ("abort", signal.SIGABRT)]
)
def test_a_crash_is_recovered_with_the_op_that_was_running(end, fatal, tmp_path):
    run(ALWAYS_ON, end, tmp_path, status=-fatal)
    assert "stepscope recover" in refusal("table", tmp_path)
    assert "stepscope recover" in refusal("table", tmp_path / "w.flight")
    stepscope("recover", tmp_path)
    output = stepscope("recover", tmp_path / "w.flight", "--steps", 30).stdout
    assert "died in step 42." in output
    assert "had been in test::kernel [[7]]" in output
    path, incident = only_incident(tmp_path)
    assert running_names(incident) == [["ProfilerStep#42", "forward", "test::kernel"]]
    assert rows(path)["aten::add"]["count"] == 30 * 50


def test_a_hung_process_is_read_where_it_stands(tmp_path):
    with running(ALWAYS_ON, "hang", tmp_path, until="hanging") as child:
        output = stepscope("recover", tmp_path, "-o", tmp_path / "elsewhere").stdout
        assert child.poll() is None
    assert f"Process {child.pid} " in output
    assert "was still running, in step 12." in output
    assert sorted(running_names(only_incident(tmp_path / "elsewhere")[1])) == [
        ["ProfilerStep#12", "forward", "test::kernel"],
        ["test::lock"],
    ]


def kill_and_recover(folder, delay):
    with running(ALWAYS_ON, "writing", folder):
        time.sleep(delay)
    for path in folder.rglob("[!.]*.json"):
        json.loads(path.read_text())
    assert all(path.name.endswith(".pt.trace.json") for path in folder.glob("*/[!.]*"))
    result = stepscope("recover", folder, "-o", folder / "recovered")
    assert result.stderr == ""
    names = slice_names(checked_trace(only_incident(folder / "recovered")[0]))
    assert sum(name.startswith("ProfilerStep#") for name in names) == 11
    assert 10 * 50 <= names.count("aten::add") <= 11 * 50
    (folder / "w.flight").unlink()


def test_100_kills_at_random_moments_leave_whole_files_and_a_ring(tmp_path):
    chance = random.Random(0)
    folders = [tmp_path / str(number) for number in range(100)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(kill_and_recover, folders, [chance.uniform(0, 0.05) for _ in folders]))


@pytest.mark.parametrize("scenario", ["forks", "fork-and-carry-on"])
def test_forked_children_leave_the_ring_alone(scenario, tmp_path):
    run(ALWAYS_ON, scenario, tmp_path, status=-signal.SIGABRT)
    stepscope("recover", tmp_path)
    path, incident = only_incident(tmp_path)
    assert incident["step"] == (8 if scenario == "forks" else 2)
    assert rows(path)["aten::add"]["count"] == 50 * (incident["step"] + 1)
    assert "aten::mul" not in rows(path)


def test_a_full_disk_is_reported_and_training_goes_on(tmp_path):
    result = run(ALWAYS_ON, "full", tmp_path, status=2)
    assert "File too large; training goes on" in result.stderr
    assert result.stdout == "training\n"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "harm",
    [
        lambda ring: ring.write_bytes(b""),
        lambda ring: os.truncate(ring, 5_000_000),
        lambda ring: ring.write_bytes(random.Random(0).randbytes(ring.stat().st_size)),
        lambda ring: ring.unlink(),
        lambda ring: shutil.rmtree(ring.parent),
    ],
    ids=["emptied", "cut", "overwritten", "deleted", "folder deleted"],
)
def test_training_and_recording_go_on_when_the_flight_file_is_harmed(harm):
    ring = Path("run/w.flight")

    def has_new_steps():
        assert child.poll() is None
        result = stepscope("recover", ring, "-o", "recovered", status=None)
        return "Wrote 11 steps" in result.stdout and not result.stderr

    with running(ALWAYS_ON, "signals-blocked", "run") as child:
        harm(ring)
        wait_until(has_new_steps)
        Path("nan").touch()
        (incident,) = wait_until(lambda: list(Path("run").glob("incidents/w.*")))
        assert rows(incident)["aten::add"]["count"] == 11 * 50
        Path("run/stop").touch()
        assert child.wait() == 0
    assert not ring.exists()


def test_a_bus_error_of_the_programs_own_is_still_its_own(tmp_path):
    run(ALWAYS_ON, "bus-error", tmp_path / "default", status=-signal.SIGBUS)
    run(ALWAYS_ON, "own-handler", tmp_path / "handled", status=7)


def test_an_incident_waits_until_it_can_be_written():
    with running(ALWAYS_ON, "signals-blocked", "run") as child:
        Path("run/incidents").touch()
        Path("nan").touch()
        wait_until(lambda: not Path("nan").exists())
        time.sleep(0.3)
        Path("run/incidents").unlink()
        wait_until(lambda: list(Path("run").glob("incidents/w.*")))
        Path("run/stop").touch()
        assert child.wait() == 0
    assert only_incident(Path("run"))[1]["kind"] == "non_finite_metric"


def test_recover_takes_the_latest_run(tmp_path):
    run(ALWAYS_ON, "abort", tmp_path, status=-signal.SIGABRT)
    run(ALWAYS_ON, "forks", tmp_path, status=-signal.SIGABRT)
    latest = stepscope("recover", tmp_path).stdout
    assert latest.startswith("This is run 2 of 2 in the folder, the latest")
    assert ("in step 8." in latest, "in step 42." in latest) == (True, False)
    assert "in step 42." in stepscope("recover", tmp_path, "--run", 1).stdout
    assert stepscope("recover", tmp_path, "--run", "all").stdout.count("died in step") == 2
    run(ALWAYS_ON, "throw", tmp_path, status=2)
    assert "run 3 of 3" in refusal("recover", tmp_path)


def test_one_damaged_file_does_not_stop_the_others(tmp_path):
    run(ALWAYS_ON, "abort", tmp_path, status=-signal.SIGABRT)
    whole = (tmp_path / "w.flight").read_bytes()
    (tmp_path / "a.flight").write_bytes(whole[:40])
    (tmp_path / "b.flight").write_bytes(whole[:5_000_000])
    (tmp_path / "c.flight").write_text("notes")
    result = stepscope("recover", tmp_path, status=2)
    assert "a.flight: it is cut off inside its header" in result.stderr
    assert "the flight file is cut off" in result.stderr
    assert "c.flight: it is no flight file" in result.stderr
    assert {path.name[0] for path in (tmp_path / "incidents").iterdir()} == {"b", "w"}
