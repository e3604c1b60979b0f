"""Builds stepscope offline against this Python's torch, then tests and measures it on the GPU.

A stage that has passed on this source and machine is not repeated, and one that was cut off goes
on. However it ends, it leaves one report to attach to a bug report. The exit status is 0 if the
stages passed, 2 if they need a GPU and there is none, and otherwise 1.
"""

import argparse
import hashlib
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from gpu_machine import NO_GPU, commit_of, toolkit_of, versions
from gpu_report import report_text, stage_table
from gpu_stages import PASSED, Results, Stage, run_stage

ROOT = Path(__file__).resolve().parent.parent
BUILT = ("CMakeLists.txt", "cmake", "hooks", "include", "python_bindings", "src")
TESTED = ("benchmarks", "pyproject.toml", "tests", "tools")
TESTS = {
    "tests-" + path.stem.removeprefix("test_gpu_"): path
    for path in sorted((ROOT / "tests" / "gpu").glob("test_gpu_*.py"))
}
BENCHMARKS = {
    "benchmark-profilers": ["gpu_profilers.py"],
    "benchmark-always-on-mlp": ["gpu_always_on.py", "mlp"],
    "benchmark-always-on-transformer": ["gpu_always_on.py", "transformer"],
}
TIME_LIMIT = 480  # No stage should need 300 s. This leaves room for a slower machine.
IMPORT_CHECK = """
import stepscope, torch
with stepscope.Profiler(activities=["cpu"]) as profiler:
    torch.ones(2) + 1
assert "aten::add" in [row.key for row in profiler.key_averages()]
print("The package imports, and profiles the CPU.")
"""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def digest_of_files(paths: Iterable[Path]) -> str:
    """By content and without git, since a copy on another machine has new times and may lack it."""
    files = [file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    kept = [file for file in files if "__pycache__" not in file.parts]
    return digest([(file.name, hashlib.sha256(file.read_bytes()).digest()) for file in kept])


def with_package(folder: Path) -> dict[str, str]:
    def in_front(variable: str, *paths: Path) -> str:
        return os.pathsep.join(filter(None, [*map(str, paths), os.environ.get(variable)]))

    return {
        "PATH": in_front("PATH", folder / "bin"),
        "PYTHONPATH": in_front("PYTHONPATH", folder / "python", ROOT / "tools"),
        "PYTHONUNBUFFERED": "1",
        "STEPSCOPE_BUILD": str(folder),
    }


def build_stage(folder: Path, deps: Path | None, machine: Mapping[str, str]) -> Stage:
    tools = digest(ROOT, deps, sys.executable, [machine[name] for name in ("torch", "Compiler")])
    configure = ["cmake", "-S", str(ROOT), "-B", str(folder)]
    configured = folder / "CMakeFiles" / f"configured-{tools}"  # --fresh empties that folder.
    if not configured.exists():
        # CMake would keep the libraries and the compiler that it found before.
        configure += ["--fresh", *(["-G", "Ninja"] if shutil.which("ninja") else [])]
    configure += [
        "-DCMAKE_BUILD_TYPE=Release",
        "-DSTEPSCOPE_BUILD_PYTHON=ON",
        "-DSTEPSCOPE_BUILD_GPU_TESTS=ON",
        "-DFETCHCONTENT_FULLY_DISCONNECTED=ON",
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-DCMAKE_PREFIX_PATH={deps or ''}",
    ]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    commands = [
        configure,
        ["cmake", "-E", "touch", str(configured)],
        ["cmake", "--build", str(folder), "--parallel", jobs],
        [sys.executable, "-c", IMPORT_CHECK],
    ]
    trainers = sorted(path for path in (ROOT / "tests" / "gpu").glob("*.*") if path.suffix != ".py")
    source = digest_of_files([*(ROOT / name for name in BUILT), *trainers])
    return Stage("build", commands, digest(tools, source), with_package(folder))


def pytest_command(file: Path, passed_tests: Path, scratch: Path) -> list[str]:
    return [
        *(sys.executable, "-m", "pytest", str(file), "--verbose", "--no-header", "--color=no"),
        *("-p", "passed_tests", f"--passed-tests={passed_tests}", f"--basetemp={scratch}"),
        "--override-ini=faulthandler_timeout=200",  # A test that hangs shows where.
        "--tb=short",  # Longer tracebacks show each call's arguments, the environment among them.
        "-Wignore::pytest.PytestConfigWarning",  # Of the settings for plugins that are not loaded.
    ]


def device_stages(folder: Path, results: Results, device: str, inputs: str) -> list[Stage]:
    environment = with_package(folder) | {
        "STEPSCOPE_TEST_DEVICE": device,
        "PYTEST_ADDOPTS": "",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    commands = {}
    for name, file in TESTS.items():
        passed_tests = results.path(Stage(name, [], inputs), "passed")
        commands[name] = pytest_command(file, passed_tests, folder / name)
    for name, (script, *arguments) in BENCHMARKS.items():
        path = ROOT / "benchmarks" / script
        commands[name] = [sys.executable, str(path), *arguments, "--device", device]
    return [Stage(name, [each], inputs, environment, TIME_LIMIT) for name, each in commands.items()]


def is_chosen(name: str, choices: Sequence[str]) -> bool:
    return not choices or any(f"{name}-".startswith(f"{choice}-") for choice in choices)


def run_stages(
    stages: Sequence[Stage], results: Results, has_device: bool, write_report: Callable[[], None]
) -> int:
    """The first stage is the build, which the others need. Returns the exit status."""
    for stage in stages:
        if stage is not stages[0] and results.of(stages[0]).outcome != PASSED:
            return 1
        if stage is not stages[0] and not has_device:
            print("The package is built, but torch sees no GPU, so nothing was tested.")
            return 2
        if results.of(stage).outcome == PASSED:
            continue
        print(f"\n## {stage.name}", flush=True)
        results.begin(stage)
        write_report()  # In case this process is killed outright.
        run_stage(stage, results)
    return 0 if all(results.of(stage).outcome == PASSED for stage in stages) else 1


def parse_options() -> argparse.Namespace:
    names = ["build", *TESTS, *BENCHMARKS]
    parser = argparse.ArgumentParser(prog="./dev test-gpu", description=__doc__)
    add = parser.add_argument
    add("deps", nargs="?", type=Path, help="from ./dev gpu-deps; the default is the last one named")
    add(
        "--stage",
        action="append",
        default=[],
        help=f"tests, benchmark, or one of {', '.join(names)}. It may be repeated; the default is "
        "all. The build comes first if it has not passed",
    )
    add("--again", action="store_true", help="repeat the stages even if they have passed")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu tries out the tests alone")
    add("--folder", type=Path, default=ROOT / "build" / "gpu", help="the default is build/gpu")
    add("--report", type=Path, help="the default is gpu-report.txt in that folder")
    options = parser.parse_args()
    for choice in options.stage:
        if not any(is_chosen(name, [choice]) for name in names):
            parser.error(f"there is no stage {choice}; there are {', '.join(names)}")
    if options.deps and not options.deps.is_dir():
        parser.error(f"{options.deps} is not a folder; ./dev gpu-deps makes one")
    return options


def remembered_deps(folder: Path, named: Path | None) -> Path | None:
    note = folder / "deps.txt"
    if named:
        note.write_text(str(named.resolve()), encoding="utf-8")
    return Path(note.read_text(encoding="utf-8")) if note.exists() else None


def main() -> int:
    options = parse_options()
    folder = options.folder.resolve()
    report = (options.report or folder / "gpu-report.txt").resolve()
    for each in (folder, report.parent):
        each.mkdir(parents=True, exist_ok=True)
    deps, machine = remembered_deps(folder, options.deps), versions()
    results = Results(folder / "stages")
    build = build_stage(folder, deps, machine)
    source = digest_of_files(ROOT / name for name in BUILT + TESTED)
    inputs = digest(build.inputs, source, machine, options.device)
    stages = [build, *device_stages(folder, results, options.device, inputs)]
    chosen = [stage for stage in stages if is_chosen(stage.name, options.stage)]
    for stage in chosen if options.again else ():
        results.forget(stage)

    def write_report() -> None:
        facts = {
            "Commit": f"{commit_of(ROOT)}; the source's digest is {source}",
            "Tested on": "the GPU" if options.device == "cuda" else "the CPU, in the GPU's place",
            **machine,
            "CUDA Toolkit": toolkit_of(folder),
            "Cores": str(len(os.sched_getaffinity(0))),
        }
        if options.device == "cuda" and not has_device:
            facts["Tested on"] = "nothing, since torch sees no GPU"
        folders = {"checkout": ROOT, "build": folder} | ({"deps": deps} if deps else {})
        report.write_text(report_text(facts, stages, results, folders), encoding="utf-8")

    has_device = options.device == "cpu" or machine["GPU"] != NO_GPU
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(number, signal.default_int_handler)
    os.chdir(ROOT)
    try:
        others = [stage for stage in chosen if stage is not build]
        return run_stages([build, *others], results, has_device, write_report)
    except KeyboardInterrupt:
        return 1
    finally:
        write_report()
        print(f"\n{stage_table(stages, results)}\n\nThe report is {report}")


if __name__ == "__main__":
    sys.exit(main())
