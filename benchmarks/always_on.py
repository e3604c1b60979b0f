"""What leaving stepscope on costs a whole process: `stepscope run`, and the two hooks.

Each arm is a new process, since nothing else can be without `run`. Where a process's memory lies
moves its speed by about 1%, so the interval narrows only with many rounds.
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


def step_seconds(loop: Sequence[str], arm: str) -> tuple[float, float]:
    """The processor time of a step on all threads, and on the loop's."""
    with tempfile.TemporaryDirectory() as folder:
        command = {
            "plain": [*loop],
            "run": ["stepscope", "run", "-o", folder, "--", *loop],
            "hooks": [*loop, folder],
        }[arm]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    whole, own = map(float, output.split()[:2])
    return whole, own


def report_cost(language: str, workload: str, arms: list[str], rounds: int, seconds: float) -> None:
    loop = [*LOOPS[language], workload, str(seconds)]
    times: dict[str, list[tuple[float, float]]] = {arm: [] for arm in ("plain", *arms)}
    for _ in range(rounds):
        for arm in random.sample(list(times), len(times)):
            times[arm].append(step_seconds(loop, arm))
    plain = [whole for whole, _ in times["plain"]]
    for arm in arms:
        added = [whole / base - 1 for (whole, _), base in zip(times[arm], plain, strict=True)]
        mean, margin = statistics.mean(added), 2 * statistics.stdev(added) / rounds**0.5
        beside = statistics.mean(whole / own - 1 for whole, own in times[arm])
        if abs(mean - TARGET) < margin:
            verdict = "within the noise; run more rounds"
        else:
            verdict = "met" if mean <= TARGET else "MISSED"
        print(
            f"{language:8}{workload:13}{statistics.mean(plain) * 1e6:8.0f}  {arm:7}{beside:9.2%}"
            f"{mean:9.2%} +- {margin:.2%}  {verdict}",
            flush=True,
        )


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
    print(f"{'':21}{'us/step':>8}  {'':7}{'threads':>9}{'in all':>9}")
    for language in options.languages:
        for workload in options.workloads:
            report_cost(language, workload, options.arms, options.rounds, options.seconds)
    if options.steps > 0:
        report_growth(options.steps)


if __name__ == "__main__":
    main()
