"""Runs the stages of `./dev test-gpu`, and remembers their results between calls."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

PASSED, FAILED, CUT_OFF, NOT_RUN = "passed", "FAILED", "cut off", "not run"


@dataclass(frozen=True)
class Stage:
    name: str
    commands: Sequence[Sequence[str]]
    inputs: str  # A digest of all that the result depends on.
    environment: Mapping[str, str] = field(default_factory=dict)
    time_limit: float | None = None  # Seconds for each command, so that a hang costs one stage.


@dataclass(frozen=True)
class Result:
    outcome: str = NOT_RUN
    seconds: float = 0


class Results:
    """Each stage's latest result and output. They count only while its inputs are the same."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, stage: Stage, suffix: str) -> Path:
        return self.folder / f"{stage.name}.{stage.inputs}.{suffix}"

    def of(self, stage: Stage) -> Result:
        try:
            return Result(**json.loads(self.path(stage, "json").read_text(encoding="utf-8")))
        except (OSError, ValueError, TypeError):  # Never run, or killed while this was written.
            return Result()

    def output(self, stage: Stage) -> str:
        path = self.path(stage, "log")
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    def save(self, stage: Stage, result: Result) -> None:
        self.path(stage, "json").write_text(json.dumps(asdict(result)), encoding="utf-8")

    def forget(self, stage: Stage) -> None:
        for path in self.folder.glob(f"{stage.name}.*"):
            path.unlink()

    def begin(self, stage: Stage) -> None:
        """Marks the stage as cut off, which is what a later call finds if this one is killed."""
        if self.of(stage).outcome == NOT_RUN:
            self.forget(stage)  # The files of other inputs: an earlier build has been overwritten.
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path(stage, "log").write_bytes(b"")
        self.save(stage, Result(CUT_OFF, self.of(stage).seconds))


def end_group(process: subprocess.Popen[bytes]) -> None:
    """SIGTERM comes first, since Ninja then ends its compilers, which have groups of their own."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
        os.killpg(process.pid, signal.SIGKILL)


def run_command(command: Sequence[str], stage: Stage, log_path: Path) -> bool:
    """Shows the command's output and adds it to the log. Returns whether the command succeeded."""
    with log_path.open("ab", buffering=0) as log:

        def show(data: bytes) -> None:
            log.write(data)
            with contextlib.suppress(OSError):  # The log goes on if the terminal has gone.
                sys.stdout.buffer.write(data)
                sys.stdout.flush()

        def copy_output(pipe: int) -> None:
            while data := os.read(pipe, 1 << 16):
                show(data)

        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={**os.environ, **stage.environment},
                preexec_fn=os.setpgrp,
            )
        except OSError as error:
            show(f"{command[0]} could not be started: {error.strerror}\n".encode())
            return False
        assert process.stdout
        copier = threading.Thread(target=copy_output, args=[process.stdout.fileno()], daemon=True)
        copier.start()
        try:
            status = process.wait(stage.time_limit)
            ending = f"\nIt died of signal {-status}.\n" if status < 0 else ""
        except subprocess.TimeoutExpired:
            status, ending = 1, f"\nIt was stopped at its limit of {stage.time_limit:g} s.\n"
        finally:
            end_group(process)
            copier.join(5)
        show(ending.encode())
        return status == 0


def run_stage(stage: Stage, results: Results) -> None:
    """Runs a stage that has been begun. Its time adds up over the calls that it takes to pass."""
    began, outcome = time.monotonic() - results.of(stage).seconds, CUT_OFF
    try:
        log = results.path(stage, "log")
        succeeded = all(run_command(command, stage, log) for command in stage.commands)
        outcome = PASSED if succeeded else FAILED
    finally:
        results.save(stage, Result(outcome, time.monotonic() - began))
