"""Runs clang-tidy on each unit of a build, skipping those that passed before and are unchanged.

Usage: tidy.py BUILD_FOLDER CACHE_FOLDER

A file with LibTorch's headers takes most of a minute, so passes are remembered by content, which
also holds across checkouts.
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from check_layers import INCLUDE

ROOT = Path(__file__).resolve().parent.parent
INCLUDE_FOLDERS = [ROOT / name for name in (".", "include", "src", "tests", "examples")]
EXTRA_ARGUMENTS = [
    # conda's g++ searches its environment's headers unasked, so commands do not name them.
    f"--extra-arg=-idirafter{sys.prefix}/include",
    "--extra-arg=-Wno-unknown-warning-option",  # The commands are GCC's.
]


@cache
def project_files_in(file: Path) -> frozenset[Path]:
    """The file, and every header of ours that it includes at any depth."""
    found = {file}
    for _, name in INCLUDE.findall(file.read_text(encoding="utf-8")):
        for folder in [file.parent, *INCLUDE_FOLDERS]:
            if (folder / name).is_file():
                found |= project_files_in((folder / name).resolve())
                break
    return frozenset(found)


@cache
def settings() -> bytes:
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    return version + b"".join(
        (ROOT / name).read_bytes() for name in (".clang-tidy", "tests/.clang-tidy")
    )


def fingerprint(file: Path, command: str) -> str:
    digest = hashlib.sha256(settings() + command.replace(str(ROOT), "").encode())
    for part in sorted(project_files_in(file)):
        digest.update(part.read_bytes())
    return digest.hexdigest()


def passes(file: Path, command: str, build: Path, passed: Path) -> bool:
    stamp = passed / fingerprint(file, command)
    if stamp.exists():
        return True
    # A unit of tests lies in the build folder, where clang-tidy would not find their settings.
    config = [f"--config-file={ROOT}/tests/.clang-tidy"] * file.is_relative_to(build / "tests")
    result = subprocess.run(
        ["clang-tidy", "--quiet", *config, *EXTRA_ARGUMENTS, "-p", str(build), str(file)],
        capture_output=True,
        text=True,
    )
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(build: Path, passed: Path) -> int:
    passed.mkdir(parents=True, exist_ok=True)
    commands = {
        Path(entry["file"]).resolve(): entry["command"]
        for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    }
    ours = [
        file
        for file in commands
        if file.is_relative_to(ROOT)
        and (not file.is_relative_to(build) or file.parent.name == "Unity")
        and not file.is_relative_to(build / "_deps")
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda file: passes(file, commands[file], build, passed), ours))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
