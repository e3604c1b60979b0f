"""The versions that a report on a GPU needs. Run as a script, it prints torch's as JSON."""

import ctypes
import json
import os
import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

UNKNOWN, NO_GPU = "unknown", "none that torch sees"


def output_of(*command: str | Path) -> str:
    """Empty if the command fails, since the report is most needed on a broken machine."""
    try:
        ended = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return ended.stdout.strip()


def first_line(*command: str | Path) -> str:
    return output_of(*command).partition("\n")[0] or UNKNOWN


def loaded_cupti() -> str:
    found = re.search(r"/.*/libcupti[^/\n]*$", Path("/proc/self/maps").read_text(), re.MULTILINE)
    if not found:
        return "torch has loaded none"
    version = ctypes.c_uint32()
    ctypes.CDLL(found[0]).cuptiGetVersion(ctypes.byref(version))
    return f"{Path(found[0]).name}, API version {version.value}"


def print_torchs_versions() -> None:
    import torch

    found = {"torch": torch.__version__, "CUDA": torch.version.cuda or "none in this torch"}
    found |= {"CUPTI": loaded_cupti()}
    try:
        if torch.cuda.is_available():
            count = torch.cuda.device_count()
            found["GPU"] = ", ".join(torch.cuda.get_device_name(index) for index in range(count))
    except RuntimeError as error:
        found["GPU"] = f"one that torch cannot start: {error}"
    print(json.dumps(found))


def versions() -> dict[str, str]:
    found = {
        "GPU": NO_GPU,
        "Driver": first_line("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"),
        **dict.fromkeys(("CUDA", "CUPTI", "torch"), UNKNOWN),
        "Python": platform.python_version(),
        "Compiler": first_line(*shlex.split(os.environ.get("CXX") or "c++"), "--version"),
        "CMake": first_line("cmake", "--version"),
        "System": platform.platform(),
    }
    for line in output_of(sys.executable, __file__).splitlines():
        if line.startswith("{"):
            found |= json.loads(line)
    return found


def commit_of(root: Path) -> str:
    if not (root / ".git").exists():  # Or git would answer for a repository round this copy.
        return "unknown, since this copy has no git repository"
    return first_line("git", "-C", root, "describe", "--always", "--dirty", "--abbrev=12")


def toolkit_of(build: Path) -> str:
    """The release of the CUDA headers that the collector was built with."""
    try:
        cache = (build / "CMakeCache.txt").read_text(encoding="utf-8")
        (folder,) = re.findall(r"^STEPSCOPE_CUDA_INCLUDE:PATH=(.*)", cache, re.MULTILINE)
        header = Path(folder, "cuda.h").read_text(encoding="utf-8", errors="replace")
        (version,) = map(int, re.findall(r"^#define CUDA_VERSION (\d+)", header, re.MULTILINE))
    except (OSError, ValueError):
        return "the build found none"
    return f"{version // 1000}.{version % 1000 // 10}"


if __name__ == "__main__":
    print_torchs_versions()
