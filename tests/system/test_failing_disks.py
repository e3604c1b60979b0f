"""Runs whose disk fills, or whose folder is deleted, while they train."""

import json
import shutil
from pathlib import Path

from command import data, stepscope
from helpers import run_script, write_script
from jobs import ALWAYS_ON, on_a_small_disk, running, wait_until
from programs import run

TRAINER = """
    import os, pathlib, shutil, time, torch, stepscope

    def train(steps):
        for _ in loop.epoch(range(steps)):
            torch.ones(3).sum()
            time.sleep(0.001)

    def fill(leaving=0):
        with open("disk/filler", "wb", buffering=0) as filler:
            filler.write(bytes(max(shutil.disk_usage("disk").free - leaving, 0)))

    loop = stepscope.Loop()
"""


def summary_of(folder):
    (path,) = Path(folder).glob("*.summary.json")
    return json.loads(path.read_text())


def test_nothing_is_lost_to_a_disk_that_is_full_for_a_moment():
    script = """
    loop.add(stepscope.ProfilingHook(output_dir="disk/run", thin_traces=False))
    train(50)
    fill()
    train(300)
    os.unlink("disk/filler")
    train(250)
    loop.finish()
    shutil.copytree("disk/run", "run")
    """
    errors = run(*on_a_small_disk("16m"), *write_script(TRAINER + script)).stderr
    assert errors.count("cannot write") == errors.count("writing has resumed") == 1
    assert len(list(Path("run/traces").iterdir())) == 600
    assert summary_of("run")["warnings"] == []


def test_the_last_twentieth_of_a_disk_is_left_to_the_program():
    script = """
    fill(leaving=2_000_000)
    profiler = loop.add(stepscope.ProfilingHook(output_dir="disk/run", thin_traces=False))
    loop.add(stepscope.FlightRecorderHook("disk/run", ring_bytes=2**18))
    train(300)
    try:
        loop.finish()
    except OSError as error:
        print(error)
    disk = shutil.disk_usage("disk")
    assert 0.0499 < disk.free / disk.total < 0.06
    written, missing = len(profiler.trace_files()), profiler.profile().losses().unwritten_traces
    assert (written > 0, missing > 0, written + missing) == (True, True, 300)
    """
    assert (
        "its last 5% is left"
        in run(*on_a_small_disk("32m"), *write_script(TRAINER + script)).stdout
    )


def test_a_deleted_folder_is_made_again_and_the_gap_is_counted():
    with running(ALWAYS_ON, "paced-profiler", "run") as child:
        wait_until(Path("run/traces/w.20.pt.trace.json").exists)
        Path("run").rename("deleted")
        wait_until(
            lambda: list(Path("run").glob("traces/*")) and Path("run/w.summary.json").exists()
        )
        assert "1 of 1 worker running" in stepscope("top", "run").stdout
        assert len(stepscope("capture", "run", "--steps", 3).stdout.splitlines()) == 3
        Path("run/stop").touch()
        assert child.wait() == 0
    summary = summary_of("run")
    assert summary["state"] == "finished"
    assert summary["losses"]["unwritten_traces"] == len(list(Path("deleted/traces").iterdir()))


def test_an_idle_process_writes_a_deleted_summary_again():
    with running(ALWAYS_ON, "219", "run", until="waiting"):
        wait_until(lambda: data("table", "run")["steps"] == 219)
        shutil.rmtree("run", ignore_errors=True)
        wait_until(Path("run/w.summary.json").exists)
        assert data("table", "run")["steps"] == 219


def test_a_truncated_flight_file_is_survived_behind_pythons_faulthandler():
    script = """
    import faulthandler
    loop.add(stepscope.FlightRecorderHook("run", worker_name="w"))
    train(5)
    faulthandler.enable()
    os.truncate("run/w.flight", 0)
    train(5)
    loop.finish()
    print("trained")
    """
    assert run_script(TRAINER + script).stdout == "trained\n"
