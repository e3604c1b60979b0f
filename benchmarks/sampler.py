"""Measures what samples and `with_stack` cost, and how near a line's share comes to the truth."""

import argparse
import contextlib
import multiprocessing
import os
import random
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import torch

import stepscope
from python_profilers import WARM_UP_STEPS, make_training, seconds_for

Result = TypeVar("Result")
SETTLING_SECONDS = 6  # The sampler reads symbols once, and starts faster than it goes on.
STRETCH_SECONDS = 0.5
DEPTH = 20


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def in_new_process(work: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def seconds_lost(seconds: float, depth: int = DEPTH) -> float:
    """Reads the clock in a tight loop, and adds up the gaps: whatever interrupted this thread."""
    if depth > 0:
        return seconds_lost(seconds, depth - 1)
    clock, lost = time.perf_counter, 0.0
    last = clock()
    end = last + seconds
    while last < end:
        now = clock()
        if 4e-6 < now - last < 3e-3:  # Longer gaps are other processes.
            lost += now - last
        last = now
    return lost


def cpu_seconds(process: int | str, name: str | None = None) -> float:
    return sum(
        int((task / "schedstat").read_text().split()[0]) / 1e9
        for task in Path(f"/proc/{process}/task").iterdir()
        if name in (None, (task / "comm").read_text().strip())
    )


@contextlib.contextmanager
def sampled_by(sampler: str) -> Iterator[Callable[[], float]]:
    """Gives a function for the processor time of the sampler's own threads."""
    if sampler == "py-spy":
        with tempfile.TemporaryDirectory() as folder:
            command = f"py-spy record --native --idle -o {folder}/out.svg -p {os.getpid()}"
            spy = subprocess.Popen(command.split(), stdout=subprocess.DEVNULL)
            yield lambda: cpu_seconds(spy.pid)
            spy.send_signal(signal.SIGINT)
            spy.wait()
    else:
        with stepscope.Profiler(sample_rate=100 if sampler == "stepscope" else 0):
            yield lambda: cpu_seconds("self", "stepscope")


def sampling_cost(sampler: str, idle_threads: int, seconds: float) -> tuple[float, float]:
    """The sampler's threads' time, and the busy thread's lost time, as shares of the process's."""

    def mostly_idle() -> None:
        while True:
            time.sleep(random.uniform(0.5, 1.5))

    for _ in range(idle_threads):
        threading.Thread(target=mostly_idle, daemon=True).start()
    with sampled_by(sampler) as own_seconds:
        seconds_lost(SETTLING_SECONDS)
        own, process = own_seconds(), time.process_time()
        # The machine interrupts the thread too, in bursts, so the quieter stretches stand for all.
        lost = [seconds_lost(STRETCH_SECONDS) for _ in range(round(seconds / STRETCH_SECONDS) + 1)]
        spent = time.process_time() - process
        usual = statistics.quantiles(lost, n=4)[0]
        return (own_seconds() - own) / spent, usual * len(lost) / spent


def report_cost(seconds: float, rounds: int) -> None:
    print(f"\nAdded to the processor time of a busy thread, {DEPTH} Python frames deep")
    print(f"{'':12}{'idle threads':>14}{'own threads':>14}{'interruptions':>15}{'in all':>10}")
    for idle_threads in (0, 64):
        costs: dict[str, list[tuple[float, float]]] = {"none": [], "stepscope": [], "py-spy": []}
        for index in range(rounds):
            for name in list(costs)[: 3 if index == 0 else 2]:
                costs[name].append(in_new_process(sampling_cost, name, idle_threads, seconds))
        medians = {
            name: [*map(statistics.median, zip(*each, strict=True))] for name, each in costs.items()
        }
        for name in ("stepscope", "py-spy"):
            own, lost = (a - b for a, b in zip(medians[name], medians["none"], strict=True))
            target = f"  (target: 0.5%): {verdict(own + lost <= 0.005)}" * (name == "stepscope")
            print(f"{name:12}{idle_threads:14}{own:14.2%}{lost:15.2%}{own + lost:10.2%}{target}")


def largest_error(seconds: float) -> tuple[float, int]:
    """Three lines compute and one sleeps, and each is timed as it runs."""
    square = torch.ones(384, 384)
    torch.set_num_threads(1)
    # Each is one line, and frees what it makes before it returns.
    parts: list[Callable[[], object]] = [
        lambda: sum(range(random.randrange(600_000))),
        lambda: len([square @ square for _ in range(random.randrange(8))]),
        lambda: len(sorted(map(str, range(random.randrange(30_000))))),
        lambda: time.sleep(random.uniform(0, 0.004)),
    ]
    truth = [0.0] * len(parts)
    with stepscope.Profiler() as profiler:
        while sum(truth) < seconds:
            for index, part in enumerate(parts):
                truth[index] += seconds_for(part)
            profiler.step()
    lines = profiler.lines()
    times = {row.location.line: row.time_us for row in lines if row.location.file == __file__}
    errors = [
        abs(times.get(part.__code__.co_firstlineno, 0) / sum(times.values()) - own / sum(truth))
        for part, own in zip(parts, truth, strict=True)
    ]
    return max(errors), lines.samples


def call_site_costs(rounds: int) -> dict[str, float]:
    """What each adds to the op-dense MLP while it records, as a share of its time."""
    steps = 100
    train = make_training()
    train(WARM_UP_STEPS)
    ours: dict[str, Any] = {"record_shapes": True, "max_event_bytes": 0, "sample_rate": 0}
    makers: dict[str, Callable[[], Any]] = {
        "plain": contextlib.nullcontext,
        "statistics": lambda: stepscope.profile(**ours),
        "with_stack": lambda: stepscope.profile(**ours, with_stack=True),
        "torch's with_stack": lambda: torch.profiler.profile(record_shapes=True, with_stack=True),
    }
    added: dict[str, list[float]] = {name: [] for name in makers}
    for index in range(rounds):
        names, times = list(makers)[: 4 if index >= rounds - 2 else 3], {}
        for name in random.sample(names, k=len(names)):
            with makers[name]():
                train(2)
                times[name] = seconds_for(lambda: train(steps))
        for name, taken in times.items():
            added[name].append(taken / times["plain"] - 1)
    return {name: statistics.median(each) for name, each in added.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench sampler", description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of each run (default 10)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each sampler (default 3)")
    arguments = parser.parse_args()
    if arguments.seconds < 1 or arguments.rounds < 1:
        parser.error("--seconds and --rounds must be 1 or more")
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    report_cost(arguments.seconds, arguments.rounds)

    error, samples = in_new_process(largest_error, 30)
    print(
        f"\nAfter 30 s and {samples:,} samples, the share of each of four lines is within "
        f"{100 * error:.1f} points of the truth (target: 3): {verdict(error <= 0.03)}"
    )

    added = in_new_process(call_site_costs, 20 * arguments.rounds)
    print("\nAdded to a step of the op-dense MLP, while recording")
    for name in list(added)[1:]:
        print(f"{name:20}{added[name]:8.1%}")
    ratio = added["with_stack"] / added["statistics"]
    print(
        f"with_stack: {ratio:.2f} times statistics (target: at most 1.5): {verdict(ratio <= 1.5)}"
    )


if __name__ == "__main__":
    main()
