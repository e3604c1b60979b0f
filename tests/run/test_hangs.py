"""Hangs and deaths of real gloo ranks and C++ threads, in programs that know nothing of stepscope.

A stall takes seconds to show, so all the jobs are started at once, and each test waits for its own.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from command import PROGRAM, data, refusal, stepscope
from jobs import wait_until
from programs import BUILD, marked_lines

JOB = Path(__file__).with_name("hanging_job.py")
TRAINER = BUILD / "tests" / "run" / "faulty_trainer"
LINES = marked_lines(JOB, "line")
CPP_LINES = marked_lines(JOB.with_name("faulty_trainer.cpp"), "fault")
RUN = [PROGRAM, "run", "--"]
SERVER = """import time, torch
for number in range(20):
    with torch.profiler.record_function("ask"):
        torch.ones(8).sum()
        time.sleep(600 if number == 15 else 0)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def commands():
    faults = "skips other loader holds-gil killed stopped raises leaves set-up pauses healthy"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    return {
        **{fault: [*RUN, sys.executable, JOB, fault, 2] for fault in faults.split()},
        "compiles": [*RUN, sys.executable, JOB, "compiles", 2],
        "request": [PROGRAM, "run", "--request", "ask", "--", sys.executable, "-c", SERVER],
        "subgroup": [*RUN, sys.executable, JOB, "subgroup", 4],
        "spins": [*RUN, *torchrun, "--master-port", free_port(), JOB, "spins", 0],
        "store": [sys.executable, JOB, "loader", 2, "rank"],
        "deadlock": [*RUN, TRAINER, "deadlock"],
        "server": [*RUN, sys.executable, "-c", "import torch; torch.ones(1); input()"],
    }


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    started = {}
    for name, command in commands().items():
        folder = tmp_path_factory.mktemp(name)
        with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
            child = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        started[name] = SimpleNamespace(child=child, folder=folder, profile=folder / "profile")
    yield started
    for job in started.values():
        end(job)
        job.child.stdin.close()


def end(job):
    if job.child.poll() is None:
        job.child.terminate()  # torchrun's ranks have sessions of their own, so it must end them.
        with contextlib.suppress(subprocess.TimeoutExpired):
            job.child.wait(20)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(job.child.pid, signal.SIGKILL)
    job.child.wait()


def top(folder):
    return stepscope("top", folder, "--once", status=None).stdout


def wait_for_stalls(folder, count):
    wait_until(lambda: f", {count} stalled" in top(folder), seconds=180, pause=0.5)


def verdict(folder):
    first = data("analyze", folder)["findings"][0]
    return SimpleNamespace(**first, line=first["location"] and first["location"]["line"])


def at(name):
    return f"{JOB.name}:{LINES[name]}"


def test_a_rank_that_spins_under_torchrun(jobs):
    job = jobs["spins"]
    wait_for_stalls(job.profile, 2)
    found = verdict(job.profile)
    assert (found.id, found.ranks, found.line) == ("hang", [1], LINES["spins"])
    assert "Rank 1, the training thread (" in stepscope("recover", job.profile).stdout
    assert "0 of 2 workers running" in top(job.profile)  # The launcher is no worker.
    assert all(
        rank["wall_time"]["stalls_us"] > 4e6 for rank in data("analyze", job.profile)["ranks"]
    )
    end(job)
    assert "1. hang" in (job.folder / "out").read_text()


def test_a_rank_that_skips_a_collective(jobs):
    job = jobs["skips"]
    wait_for_stalls(job.profile, 2)
    rows = [line.split() for line in top(job.profile).splitlines() if "  stalled  " in line]
    assert [row[1:4] for row in rows] == [["0", "stalled", "19"], ["1", "stalled", "20"]]
    found = verdict(job.profile)
    assert (found.id, found.ranks, found.line) == ("hang", [1], LINES["wait"])
    assert found.message.startswith("Rank 1 never entered all_reduce, collective #21")
    assert "which rank 0 entered in step 15 and rank 1 in step 16" in found.message
    recovered = stepscope("recover", job.profile).stdout
    assert recovered.startswith("hang: Rank 1 never entered")
    assert f"> {JOB}:{LINES['all_reduce']}, in train" in recovered
    assert "no_sync" not in stepscope("analyze", job.profile).stdout
    wait_until(lambda: "hang: Rank 1 never entered" in (job.folder / "err").read_text())
    assert job.child.poll() is None
    end(job)
    assert "1. hang" in (job.folder / "out").read_text()
    assert verdict(job.profile).id == "hang"


@pytest.mark.parametrize(
    ("fault", "line", "waiting", "sentence"),
    [
        ("other", "other", "all_reduce", "rank 1 entered broadcast in step 15, where rank 0 ent"),
        ("loader", "loader", "all_reduce", "Rank 1 never entered all_reduce, collective #17"),
        ("holds-gil", "holds-gil", "all_reduce", "Rank 1 never entered all_reduce"),
        ("set-up", "set-up", "first", "which rank 0 entered before the first step"),
    ],
)
def test_the_verdict_names_the_rank_the_collective_and_both_lines(
    jobs, fault, line, waiting, sentence
):
    wait_for_stalls(jobs[fault].profile, 2)
    found = verdict(jobs[fault].profile)
    assert (found.id, found.ranks, found.line) == ("hang", [1], LINES[line])
    assert sentence in found.message
    assert at(waiting) in found.message


def test_a_rank_that_only_waits_for_another_group_is_not_blamed(jobs):
    folder = jobs["subgroup"].profile
    wait_for_stalls(folder, 4)
    found = verdict(folder)
    assert found.ranks == [3]
    assert "(ranks 2-3)" in found.message
    recovered = stepscope("recover", folder).stdout
    assert "Ranks 0-1, 3, the training thread" in recovered
    assert recovered.count(f"> {JOB}:{LINES['barrier']}") == 1


def test_a_stopped_rank(jobs):
    wait_for_stalls(jobs["stopped"].profile, 2)
    found = verdict(jobs["stopped"].profile)
    assert (found.id, found.ranks) == ("hang", [1])
    assert "none of its threads has run" in found.message


def test_ranks_that_share_no_folder_meet_in_the_store(jobs):
    folder = jobs["store"].folder / "rank0"
    wait_for_stalls(folder, 2)
    found = verdict(folder)
    assert (found.id, found.ranks, found.line) == ("hang", [1], LINES["loader"])
    assert at("loader") in stepscope("recover", folder).stdout


@pytest.mark.parametrize(
    ("fault", "sentence"),
    [
        ("killed", "Rank 1 died first, in step 15: it was killed by signal 9 (SIGKILL)."),
        ("raises", 'Rank 1 died first, in step 15: it failed with "ValueError: a bad batch".'),
        ("leaves", "Rank 1 ended first, after step 19: it finished. Rank 1 never entered all_red"),
    ],
)
def test_a_rank_that_ends_first(jobs, fault, sentence):
    job = jobs[fault]
    assert job.child.wait(180) != 0
    found = verdict(job.profile)
    assert (found.id, found.ranks) == ("died", [1])
    assert found.message.startswith(sentence)
    assert (found.line == LINES["raises"]) == (fault == "raises")
    assert "1. died" in (job.folder / "out").read_text()
    assert stepscope("recover", job.profile).stdout.startswith("died: " + sentence)


def test_two_cpp_threads_in_deadlock(jobs):
    folder = jobs["deadlock"].profile
    wait_for_stalls(folder, 1)
    found = verdict(folder)
    assert (found.id, found.line) == ("hang", CPP_LINES["second-lock"])
    recovered = stepscope("recover", folder).stdout
    for side in ("first-lock", "second-lock"):
        assert f"faulty_trainer.cpp:{CPP_LINES[side]}" in found.message
        assert f"faulty_trainer.cpp:{CPP_LINES[side]}" in recovered.partition("thread (")[2]
    hangs = wait_until(
        lambda: [each for each in data("analyze", folder)["incidents"] if each["kind"] == "hang"]
    )
    saved = json.loads((folder / hangs[0]["file"]).read_text())["stepscopeIncident"]
    assert len(saved["stacks"]) >= 2


def test_a_stall_that_ends_is_a_slow_step(jobs):
    job = jobs["pauses"]
    wait_for_stalls(job.profile, 2)
    (job.folder / "go").touch()
    assert job.child.wait(120) == 0
    analysis = data("analyze", job.profile)
    assert not {"hang", "died"} & {finding["id"] for finding in analysis["findings"]}
    incidents = {each["rank"]: each for each in analysis["incidents"] if each["step"] == 15}
    assert {each["kind"] for each in analysis["incidents"]} == {"slow_step"}
    assert incidents[1]["location"]["line"] == LINES["wait"]
    assert incidents[0]["location"]["line"] == LINES["all_reduce"]
    assert "the run ended cleanly" in refusal("recover", job.profile)


def test_one_ranks_long_validation_and_checkpoint_are_no_hang(jobs):
    job = jobs["healthy"]
    assert job.child.wait(240) == 0
    assert "stalled" not in (job.folder / "err").read_text()
    analysis = data("analyze", job.profile)
    assert not {"hang", "died"} & {finding["id"] for finding in analysis["findings"]}
    assert analysis["ranks"][0]["validation"]["time_us"] > 8e6
    assert analysis["ranks"][1]["checkpoints"]["time_us"] > 6e6
    left = [path.name for path in job.profile.iterdir() if path.is_file()]
    assert all(name.endswith(".summary.json") for name in left)


def test_one_ranks_long_compilation_is_no_hang(jobs):
    assert jobs["compiles"].child.wait(240) == 0
    assert "stalled" not in (jobs["compiles"].folder / "err").read_text()


def test_a_request_that_never_ends(jobs):
    wait_for_stalls(jobs["request"].profile, 1)
    found = verdict(jobs["request"].profile)
    assert (found.id, found.line) == ("hang", 5)
    assert found.message.startswith("Step 15 has not ended")


def test_a_program_that_waits_for_input_has_not_stalled_and_tells_where_it_is(jobs):
    job = jobs["server"]
    assert jobs["healthy"].child.wait(240) == 0  # That has taken longer than any limit.
    assert (job.folder / "err").read_text() == ""
    recovered = stepscope("recover", job.profile).stdout
    assert "was still running, before its first step" in recovered
    assert "The training thread (python" in recovered
    assert "last sampled" not in recovered
