"""Compares the time that each profiler adds to launch-bound GPU steps while it collects."""

import argparse
import multiprocessing
import os
import random
import statistics
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch

import stepscope
from gpu_loop import wait_for
from python_profilers import WARM_UP_STEPS, make_training

PROFILERS: dict[str, tuple[Any, dict[str, str]]] = {
    "torch.profiler": (torch.profiler, {}),
    "stepscope, kineto": (stepscope, {"engine": "kineto"}),
    "stepscope, native": (stepscope, {"engine": "native"}),
}
TARGET = 0.25


def measure(name: str, device: str, steps: int) -> tuple[float, float, float]:
    """Seconds a step: unprofiled, added while collecting, and added up to a table."""
    warnings.filterwarnings("ignore", ".*clears events at the end of each cycle")
    train = make_training(device)

    def run(profiler: Any = None) -> float:
        wait_for(device)
        began = time.perf_counter()
        for _ in range(steps):
            train(1)
            if profiler is not None:
                profiler.step()
        wait_for(device)
        return (time.perf_counter() - began) / steps

    train(WARM_UP_STEPS)
    plain = statistics.median(run() for _ in range(3))
    module, options = PROFILERS[name]
    with module.profile(record_shapes=True, **options) as profiler:
        train(1)  # CUPTI sets itself up at the first launch.
        began = time.perf_counter()
        collecting = run(profiler)
    has_kernels = any(row.self_device_time_total > 0 for row in profiler.key_averages())
    if device == "cuda" and not has_kernels:
        raise RuntimeError(f"{name} recorded no kernel")
    return plain, collecting - plain, (time.perf_counter() - began) / steps - plain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--steps", type=int, default=100, help="profiled steps (default 100)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each profiler (default 3)")
    arguments = parser.parse_args()
    device = arguments.device
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU, and torch sees none")
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in PROFILERS}
    for _ in range(arguments.rounds):
        for name in random.sample(list(PROFILERS), k=len(PROFILERS)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                runs[name].append(process.submit(measure, name, device, arguments.steps).result())

    hardware = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    print(f"Op-dense MLP on {hardware}, in ms a step")
    print(f"{'':20}{'unprofiled':>12}{'collecting':>12}{'to a table':>12}")
    medians = {
        name: [*map(statistics.median, zip(*each, strict=True))] for name, each in runs.items()
    }
    for name, figures in medians.items():
        print(f"{name:20}" + "".join(f"{1000 * figure:12.3f}" for figure in figures))
    ratio = medians["stepscope, native"][1] / medians["torch.profiler"][1]
    verdict = "met" if ratio <= TARGET else "MISSED"
    print(
        f"While collecting, native adds {ratio:.2f} of torch's; the target of {TARGET} is {verdict}"
    )


if __name__ == "__main__":
    main()
