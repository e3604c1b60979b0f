"""On a file system without locks, a live job is still told from a dead one."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from command import data
from helpers import built_library, write_script

JOB = """
    import sys, torch, stepscope

    with stepscope.Loop() as loop:
        loop.add(stepscope.FlightRecorderHook(output_dir="run"))
        profiling = loop.add(stepscope.ProfilingHook(output_dir="run"))
        for _ in range(3):
            with loop.step():
                torch.ones(1)
        profiling.trace_files()
        print("ready", flush=True)
        sys.stdin.read()
    """
WRITER_AT = 480


def seen(environment):
    """The run's state by its summary, and whether its flight ring shows a death."""
    analysis = data("analyze", "run", env=environment)
    return analysis["run"]["state"], "died" in [each["id"] for each in analysis["findings"]]


def move_to_another_machine(age):
    for path in (*Path("run").glob(".*.live"), *Path("run").glob("*.flight")):
        with path.open("r+b") as file:
            file.seek(WRITER_AT)
            file.write(b"far away")
        os.utime(path, (time.time() - age,) * 2)


@pytest.mark.parametrize("writer_has_locks", [False, True])
def test_a_job_runs_until_it_is_killed(writer_has_locks):
    usual = dict(os.environ)
    lockless = {**usual, "LD_PRELOAD": built_library("no_locks")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        write_script(JOB), env=usual if writer_has_locks else lockless, **pipes
    ) as job:
        assert job.stdout.readline() == b"ready\n"
        assert seen(lockless) == seen(usual) == ("running", False)
        job.send_signal(signal.SIGKILL)
        os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)  # It stays a zombie for now.
        assert seen(lockless) == ("died", True)
    assert seen(lockless) == seen(usual) == ("died", True)
    move_to_another_machine(age=20)
    assert seen(lockless) == ("running", False)
    move_to_another_machine(age=90)
    assert seen(lockless) == ("died", True)
