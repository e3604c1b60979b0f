"""`stepscope top` and `stepscope capture`, on a job that is running."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest

from command import PROGRAM, refusal, rows, stepscope
from jobs import ALWAYS_ON, running
from trace_rules import checked_trace, slice_names

each_job = pytest.mark.parametrize("job", ["paced-budget", "paced-recorder"])


def frame_with_operators(folder):
    for _ in range(600):
        if "aten::add" in (frame := stepscope("top", folder).stdout):
            break
        time.sleep(0.05)
    return frame


@contextlib.contextmanager
def top_on_a_terminal(folder):
    master, slave = pty.openpty()
    command = [PROGRAM, "top", folder, "--interval", "0.05"]
    with (
        os.fdopen(master, "r+b", buffering=0) as terminal,
        subprocess.Popen(command, stdin=slave, stdout=slave, env={"TERM": "xterm"}) as top,
    ):
        os.close(slave)
        try:
            yield top, terminal
        finally:
            top.kill()


def read_until(terminal, wanted):
    seen = b""
    while not re.search(wanted, seen, re.DOTALL):
        seen += terminal.read(4096)
    return seen


@each_job
def test_top_shows_step_time_phases_and_operators(job, tmp_path):
    with running(ALWAYS_ON, job, tmp_path):
        frame = frame_with_operators(tmp_path)
    assert "1 of 1 worker running" in frame
    assert re.search(r"^w +0 +running +\d+ +[\d.]+ms", frame, re.MULTILINE)
    assert re.search(r"^forward +[\d.]+ms +[\d.]+%", frame, re.MULTILINE)
    # A ring's last step is open, and may not have reached the kernel.
    assert re.search(r"^test::kernel +[\d.]+ms +[\d.]+% +(1.00|0.91)", frame, re.MULTILINE)
    assert re.search(r"^w +0 +died ", stepscope("top", tmp_path).stdout, re.MULTILINE)


def test_a_run_that_is_killed_still_has_its_table(tmp_path):
    with running(ALWAYS_ON, "paced-budget", tmp_path):
        frame_with_operators(tmp_path)
    assert rows(tmp_path)["aten::add"]["count"] == 50 * rows(tmp_path)["test::kernel"]["count"]


@each_job
def test_top_waits_for_a_job_and_ends_with_it(job, tmp_path):
    with top_on_a_terminal(tmp_path) as (top, terminal):
        read_until(terminal, b"Waiting for a run")
        with running(ALWAYS_ON, job, tmp_path):
            read_until(terminal, b"test::kernel")
            (tmp_path / "stop").touch()
            read_until(terminal, rb"\x1b\[\?1049l.*w +0 +ended")
        assert top.wait() == 0


@pytest.mark.parametrize("way", ["q", "interrupt"])
def test_top_gives_the_terminal_back(way, tmp_path):
    with top_on_a_terminal(tmp_path) as (top, terminal):
        read_until(terminal, b"Press q")
        terminal.write(b"q") if way == "q" else top.send_signal(signal.SIGINT)
        read_until(terminal, rb"\x1b\[\?25h\x1b\[\?1049l")
        assert top.wait() == (0 if way == "q" else -signal.SIGINT)
        assert termios.tcgetattr(terminal)[3] & termios.ECHO


@each_job
def test_capture_gives_consecutive_steps_each_time_it_is_asked(job, tmp_path):
    with running(ALWAYS_ON, job, tmp_path) as child:
        for wanted in (7, 1):
            paths = stepscope("capture", tmp_path, "--steps", wanted).stdout.splitlines()
            names = [name for path in paths for name in slice_names(checked_trace(Path(path)))]
            steps = sorted(int(name[13:]) for name in names if name.startswith("ProfilerStep#"))
            assert steps == list(range(steps[0], steps[0] + wanted))
            assert names.count("aten::add") == 50 * wanted
        assert child.poll() is None
    assert "no job is running" in refusal("capture", tmp_path)


def test_capture_gives_up_on_a_job_that_does_not_answer(tmp_path):
    with running(ALWAYS_ON, "paced-budget", tmp_path) as child:
        child.send_signal(signal.SIGSTOP)
        assert "within --timeout" in refusal("capture", tmp_path, "--timeout", 0.2)
        assert not list(tmp_path.glob(".*.request"))
        child.send_signal(signal.SIGCONT)
        assert stepscope("capture", tmp_path, "--steps", 1).stdout


def test_bad_usage_is_refused(tmp_path):
    assert "No such file" in refusal("top", tmp_path / "missing")
    assert "no summary or flight file" in refusal("top", tmp_path)
    assert "--interval" in refusal("top", tmp_path, "--interval", 0)
    assert "--steps is 0" in refusal("capture", tmp_path, "--steps", 0)
    assert "--steps" in refusal("recover", tmp_path, "--steps", 0)
