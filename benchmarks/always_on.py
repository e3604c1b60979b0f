"""What leaving stepscope on costs: `stepscope run`, and the two hooks in Python.

For `run`, each arm is a new process, since nothing else can be without it. Where a process's memory
lies moves its speed by about 1%, so the interval narrows only with many rounds. budget.cpp has the
hooks in C++.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
LOOPS: dict[str, list[str]] = {
    "C++": [str(HERE.parent / "build" / "release" / "benchmarks" / "bench_steady_loop")],
    "Python": [sys.executable, str(HERE / "steady_loop.py")],
}
WORKLOADS = ("mlp", "cnn", "transformer")
TARGET = 0.01
# glibc raises these limits by itself once a large block is freed. stepscope frees such blocks,
# which spares a model page faults, and would make it seem several percent faster.
STEADY_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


def output_of(command: Sequence[str]) -> list[float]:
    output = subprocess.check_output(
        command, stderr=subprocess.DEVNULL, text=True, env=os.environ | STEADY_MALLOC
    )
    return [float(word) for word in output.splitlines()[0].split()]


def cost_line(name: str, step_seconds: float, beside: float, added: float, margin: float) -> str:
    if abs(added - TARGET) < margin:
        verdict = "within the noise"
    else:
        verdict = "met" if added <= TARGET else "MISSED"
    return f"{name:28}{step_seconds * 1e6:8.0f}{beside:9.2%}{added:9.2%} +- {margin:.2%}  {verdict}"


def report_run(language: str, workload: str, rounds: int, seconds: float) -> None:
    loop = [*LOOPS[language], workload, str(seconds)]
    plain: list[list[float]] = []
    profiled: list[list[float]] = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            arms = [(plain, loop), (profiled, ["stepscope", "run", "-o", folder, "--", *loop])]
            for times, command in random.sample(arms, 2):
                times.append(output_of(command))
    added = [whole / base - 1 for (whole, _), (base, _) in zip(profiled, plain, strict=True)]
    line = cost_line(
        f"run, {language}, {workload}",
        statistics.mean(whole for whole, _ in plain),
        statistics.mean(whole / own - 1 for whole, own in profiled),
        statistics.mean(added),
        2 * statistics.stdev(added) / rounds**0.5,
    )
    print(line, flush=True)


def report_hooks(workload: str, seconds: float) -> None:
    command = [sys.executable, str(HERE / "paired_hooks.py"), workload, str(seconds)]
    *figures, unrecorded = output_of(command)
    line = cost_line(f"hooks, Python, {workload}", *figures)
    print(f"{line}; a step that is not recorded: {unrecorded * 1e6:.1f} us", flush=True)


def report_growth(steps: int) -> None:
    """The first fifth of the run fills the buffers."""
    print(f"\n{steps:,} steps of one Linear(4, 4) under stepscope run")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = ["stepscope", "run", "-o", scratch, "--", *LOOPS["C++"], "tiny", "86400"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            sizes = [sizes_after(folder, steps * part // 5) for part in range(1, 6)]
            child.terminate()
    for name, first, last in zip(("memory", "disk"), sizes[0], sizes[-1], strict=True):
        print(f"  {name}: {last / first:.4f} times what it was after a fifth")


def sizes_after(folder: Path, steps: int) -> tuple[float, float]:
    summary = {"steps": 0}
    while summary["steps"] < steps:
        time.sleep(0.2)
        for path in folder.glob("*.summary.json"):
            summary = json.loads(path.read_text(encoding="utf-8"))
    pages = Path(f"/proc/{summary['pid']}/statm").read_text(encoding="utf-8").split()[1]
    resident = int(pages) * os.sysconf("SC_PAGESIZE") / 1e6
    usage = subprocess.run(["du", "-sb", folder], capture_output=True, text=True, check=False)
    disk = int(usage.stdout.split()[0]) / 1e6
    print(f"  after {summary['steps']:9,}: {resident:7.2f} MB resident, {disk:6.2f} MB on disk")
    return resident, disk


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench always-on", description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help="of each arm (default 20)")
    parser.add_argument("--seconds", type=float, default=4, help="measured in each (default 4)")
    parser.add_argument("--steps", type=int, default=1_000_000, help="of the run that is weighed")
    parser.add_argument("--arms", nargs="+", choices=("run", "hooks"), default=["run", "hooks"])
    parser.add_argument("--languages", nargs="+", choices=LOOPS, default=list(LOOPS))
    parser.add_argument("--workloads", nargs="*", choices=WORKLOADS, default=WORKLOADS)
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be 2 or more")
    print("\nProcessor time added past the first 100 steps (target: at most 1%)")
    print(f"{'':28}{'us/step':>8}{'threads':>9}{'in all':>9}")
    for workload in options.workloads:
        if "hooks" in options.arms:
            report_hooks(workload, options.rounds * options.seconds)
        for language in options.languages if "run" in options.arms else ():
            report_run(language, workload, options.rounds, options.seconds)
    if options.steps > 0:
        report_growth(options.steps)


if __name__ == "__main__":
    main()
