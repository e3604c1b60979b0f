"""The built-in hooks in processes that are killed, fork, fill their disk or have a terminal."""

import contextlib
import csv
import fcntl
import json
import os
import pty
import re
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from helpers import built_library, checkpoint_names, run_script, write_script
from jobs import on_a_small_disk
from programs import BUILD, run, run_with_viewers

HERE = Path(__file__).parent


def logged_steps():
    """The steps in the CSV file and in TensorBoard's."""
    with Path("metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert all(row["loss"] == "0.125" for row in rows)
    points = run_with_viewers(HERE / "read_scalars.py", "runs")["loss"]
    return [int(row["step"]) for row in rows], [point[0] for point in points]


def test_a_kill_in_the_middle_of_a_save_leaves_the_logs_and_the_previous_checkpoint():
    run_script(
        """
        import os, signal, stepscope

        def save(path):
            path.write_text("half")
            if "00000006" in path.name:
                os.kill(os.getpid(), signal.SIGKILL)
            path.write_text("whole")

        loop = stepscope.Loop()
        loop.add(stepscope.CsvLogHook())
        loop.add(stepscope.TensorBoardHook())
        loop.add(stepscope.CheckpointHook(save=save, keep=1), trigger=stepscope.every(3))
        for _ in loop.epoch(range(9)):
            loop.log("loss", 0.125)
        """,
        status=-signal.SIGKILL,
    )
    assert {path.name: path.read_text() for path in Path("checkpoints").glob("[!.]*")} == {
        "step-00000003.pt": "whole"
    }
    assert logged_steps() == (list(range(5)), list(range(5)))


def test_a_disk_that_fills_pauses_the_logs_but_makes_the_checkpoint_raise():
    result = run_script(
        """
        import resource, stepscope, torch

        weights = torch.ones(2000)
        loop = stepscope.Loop()
        loop.add(stepscope.CsvLogHook())
        loop.add(stepscope.TensorBoardHook())
        loop.add(stepscope.CheckpointHook(save=lambda path: torch.save(weights, path), keep=1))
        for _ in loop.epoch(range(2)):
            loop.log("loss", 0.125)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            for _ in loop.epoch(range(98)):
                loop.log("loss", 0.125)
        except (RuntimeError, OSError):
            print(loop.context().step(), torch.load("checkpoints/step-00000002.pt").sum().item())
        """
    )
    assert result.stdout == "100 2000.0\n"
    assert result.stderr.count("File too large; training goes on") == 2
    assert checkpoint_names() == ["step-00000002.pt"]
    for steps in logged_steps():
        assert 10 < len(steps) < 100
        assert steps == list(range(len(steps)))


def test_logs_leave_a_disks_last_part_and_catch_up_once_there_is_room():
    script = write_script(
        """
        import pathlib, shutil, stepscope

        def train(steps):
            for _ in loop.epoch(range(steps)):
                loop.log("loss", 0.125)

        with stepscope.Loop() as loop:
            loop.add(stepscope.CsvLogHook("disk/metrics.csv"))
            loop.add(stepscope.TensorBoardHook("disk/runs"))
            loop.add(stepscope.CheckpointHook("disk", save=lambda at: at.write_text("w" * 9000)))
            train(10)
            room = shutil.disk_usage("disk").free
            pathlib.Path("disk/filler").write_bytes(bytes(room - 130_000))
            for _ in range(2000):
                with loop.step():
                    loop.log("loss", 0.125)
            disk = shutil.disk_usage("disk")
            assert 0.05 <= disk.free / disk.total < 0.06
            train(1)
            assert stepscope.latest_checkpoint("disk").steps_done == 2011
            pathlib.Path("disk/filler").unlink()
            train(1)
        shutil.copytree("disk", ".", dirs_exist_ok=True)
        """
    )
    errors = run(*on_a_small_disk("2m"), *script).stderr
    assert errors.count("its last 5% is left") == errors.count("has lost nothing") == 2
    assert len(Path("metrics.csv").read_text().splitlines()) == 1 + 2012
    assert logged_steps() == (list(range(2012)), list(range(2012)))


def test_a_forked_child_that_ends_the_run_writes_nothing():
    result = run_script(
        """
        import os, sys, stepscope

        with stepscope.Loop() as loop:
            loop.add(stepscope.CsvLogHook())
            loop.add(stepscope.TensorBoardHook())
            loop.add(stepscope.TimerHook())
            loop.add(stepscope.CheckpointHook(save=lambda path: path.write_text("whole")))
            for step in loop.epoch(range(3)):
                loop.log("loss", 0.125)
                if step == 1:
                    if os.fork() == 0:
                        break
                    os.wait()
        """
    )
    assert logged_steps() == ([0, 1, 2], [0, 1, 2])
    assert checkpoint_names() == ["step-00000003.pt"]
    assert result.stderr.count("processing") == 1


def test_a_log_on_standard_output_shares_it_with_the_program():
    script = write_script(
        """
        import stepscope

        with stepscope.Loop(clock=lambda: 0) as loop:
            loop.add(stepscope.CsvLogHook("/dev/stdout"))
            for name in loop.epoch("ab"):
                print("next", flush=True)
                loop.log(name, 1)
        """
    )
    with Path("output").open("w") as output:
        subprocess.run(script, stdout=output, check=True)
    assert Path("output").read_text().splitlines() == [
        "next",
        "step,epoch,split,seconds,a",
        "0,0,training,0,1",
        "next",
        "step,epoch,split,seconds,a,b",
        "1,0,training,0,,1",
    ]


def test_a_run_that_is_wholly_in_a_forked_child_prints():
    errors = run_script(
        """
        import os, stepscope

        timer = stepscope.TimerHook()
        if os.fork() == 0:
            with stepscope.Loop() as loop:
                loop.add(timer)
                loop.step().end()
        else:
            os.wait()
        """
    ).stderr
    assert errors.count("processing") == 1


def test_a_step_that_is_open_at_exit_is_not_saved():
    run_script(
        """
        import stepscope

        loop = stepscope.Loop()
        loop.add(stepscope.CheckpointHook(save=lambda path: path.write_text("half updated")))
        driver = stepscope.LoopDriver(loop)
        driver.begin_step()
        raise MemoryError
        """,
        status=1,
    )
    assert os.listdir("checkpoints") == []


def on_a_terminal(command, columns):
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    output = b""
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stderr=terminal, env=environment) as process:
        os.close(terminal)
        with open(reader, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            while chunk := screen.read(4096):  # It fails once the child has gone.
                output += chunk
    assert process.returncode == 0, output
    return output.decode()


@pytest.mark.parametrize("language", ["C++ example", "Python"])
def test_a_real_terminal_gets_a_bar_that_fits(language):
    script = write_script(
        """
        import stepscope

        with stepscope.Loop() as loop:
            loop.add(stepscope.ProgressHook())
            for _ in loop.epoch(range(20)):
                loop.log("loss", 1)
        """
    )
    command = script if language == "Python" else [BUILD / "examples" / "built_in_hooks"]
    bars = re.findall(r"\r\x1b\[K(epoch 0 [^\r]*)", on_a_terminal(command, columns=50))
    assert "[.....] 1/20" in bars[0]
    assert "[#####] 20/20" in bars[-1]
    assert max(map(len, bars)) == 49


@pytest.fixture
def monitor_with_nvml():
    Path(built_library("nvml_stand_in")).rename("libnvidia-ml.so.1")
    folders = f"{os.getcwd()}:{os.environ.get('LD_LIBRARY_PATH', '')}"

    def monitor(status):
        result = run_script(
            """
            import json
            from stepscope import Loop, SystemMonitorHook as Monitor

            with Loop() as loop:
                hooks = [loop.add(Monitor()), loop.add(Monitor(with_gpus=False))]
            print(json.dumps([hook.latest() for hook in hooks]))
            """,
            env={**os.environ, "LD_LIBRARY_PATH": folders, "NVML_STATUS": str(status)},
        )
        figures, without_gpus = json.loads(result.stdout)
        assert "process_memory_bytes" in without_gpus
        return {name: figures[name] for name in figures.keys() - without_gpus}, result.stderr

    return monitor


def test_gpu_figures_come_from_nvml_and_leave_out_what_it_lacks(monitor_with_nvml):
    figures, _ = monitor_with_nvml(0)
    assert figures == {
        "gpu0_percent": 70,
        "gpu1_percent": 71,
        "gpu0_watts": 350.5,
        **{f"gpu{index}_memory_bytes": 20 * 2**30 for index in (0, 1)},
        **{f"gpu{index}_memory_percent": 25 for index in (0, 1)},
        **{f"gpu{index}_celsius": 61 for index in (0, 1)},
    }


def test_a_broken_driver_is_reported_once(monitor_with_nvml):
    figures, errors = monitor_with_nvml(18)
    assert figures == {}
    assert errors.count("NVML failed: Driver/library version mismatch") == 1
