"""Checks that includes and calls run downward only, and that only src/capture includes LibTorch."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest first. A file may use its own layer and those before it.
CORE = [
    "src/base",
    "src/loop",
    "src/model",
    "src/accounting",
    "src/tables",
    "src/formats",
    "src/run_folder",
    "src/analysis",
    "src/flight",
    "src/report",
]
LAYERS = ["include", *CORE, "src/capture", "src/preload", "hooks", "python_bindings/src", "src/cli"]
# Public headers that need the LibTorch-linked library, which the core library must not.
CAPTURE_HEADERS = re.compile(
    r"stepscope/((hooks/)?(profil(ing|er)|flight_recorder)|scope\.h|stepscope\.h)"
)
LIBTORCH = re.compile(r"(torch|ATen|c10|caffe2)/|cupti")
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)[>"]', re.MULTILINE)


def layer_of(path: str) -> str | None:
    return next((layer for layer in LAYERS if path.startswith(layer + "/")), None)


def fault_in(path: str, layer: str, included: str, is_private: bool) -> str | None:
    if LIBTORCH.match(included):
        allowed = layer == "src/capture" and not path.startswith("src/capture/recorder/")
        return None if allowed else "only src/capture, outside recorder/, may include LibTorch"
    if CAPTURE_HEADERS.match(included):
        is_capture_header = bool(CAPTURE_HEADERS.match(path.removeprefix("include/")))
        allowed = is_capture_header or layer in ("src/capture", "hooks", "python_bindings/src")
        return None if allowed else "the core must not depend on the profiler"
    if not is_private or (layer == "python_bindings/src" and "/" not in included):
        return None
    target = layer_of("src/" + included)
    if target is None or ".." in included:
        return "name private headers by their path under src/"
    if layer == "src/cli" and target == "src/capture":
        return "the command must build without LibTorch"
    return f"{target} is above {layer}" if LAYERS.index(target) > LAYERS.index(layer) else None


def faults(root: Path) -> Iterator[str]:
    for folder in ("include", "src", "hooks", "python_bindings/src"):
        for file in sorted((root / folder).rglob("*")):
            if file.suffix not in (".h", ".cpp"):
                continue
            path = file.relative_to(root).as_posix()
            layer = layer_of(path)
            if layer is None:
                yield f"{path}: its folder is in no layer; add it to tools/check_layers.py"
                continue
            for opening, included in INCLUDE.findall(file.read_text(encoding="utf-8")):
                if fault := fault_in(path, layer, included, opening == '"'):
                    yield f"{path} includes {included}: {fault}"


def symbols(objects: Path, layer: str, which: str) -> set[str]:
    unit = objects / f"unity_{layer.removeprefix('src/')}_cxx.cxx.o"
    command = ["nm", "--demangle", "--extern-only", "--format=just-symbols", which, str(unit)]
    listing = subprocess.run(command, capture_output=True, text=True, check=True)
    return set(listing.stdout.splitlines())


def upward_calls(build: Path) -> Iterator[str]:
    """A public header can hide an upward call from the includes, but not from the linker."""
    objects = build / "src" / "CMakeFiles" / "stepscope_core_objects.dir" / "Unity"
    wanted: dict[str, str] = {}
    defined: set[str] = set()
    for layer in CORE:
        own = symbols(objects, layer, "--defined-only")
        for name in sorted(own & wanted.keys()):
            yield f"{wanted.pop(name)} calls {name}, which is in {layer}"
        defined |= own
        needed = symbols(objects, layer, "--undefined-only") - defined
        wanted |= {name: layer for name in needed if name.startswith("stepscope::")}


if __name__ == "__main__":
    found = [*faults(Path(__file__).resolve().parent.parent), *upward_calls(Path(sys.argv[1]))]
    sys.exit("\n".join(found) or None)
