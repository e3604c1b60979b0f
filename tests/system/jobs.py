"""Starts the runs of always_on.cpp, and others that are watched while they run."""

import contextlib
import gzip
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from programs import BUILD, ROOT, run

ALWAYS_ON = BUILD / "tests" / "always_on"


@contextlib.contextmanager
def running(*command, until="training"):
    """Gives the process once it has printed that line, and kills it afterwards."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            assert until.encode() + b"\n" in iter(child.stdout.readline, b"")
            yield child
        finally:
            child.kill()


def wait_until(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return result


def on_a_small_disk(size):
    """Goes before a command, which then has a disk of its own in the folder "disk"."""
    Path("disk").mkdir(exist_ok=True)
    prefix = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size={size} none disk && "$@"', "-"]
    if not shutil.which("unshare") or run(*prefix, "true", status=None).returncode != 0:
        pytest.skip("this system does not let a user mount a small disk")
    return prefix


def hung_job(folder):
    """Unpacks the stored flight files and status files of two ranks, of which rank 1 is stuck."""
    shutil.copytree(ROOT / "tests" / "formats" / "v2", folder)
    for packed in Path(folder).glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    return Path(folder)
