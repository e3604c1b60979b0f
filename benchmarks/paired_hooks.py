"""What a 1% budget and a flight recorder add to a Python loop. The method is that of budget.cpp.

Usage: paired_hooks.py WORKLOAD SECONDS
"""

import random
import statistics
import sys
import tempfile
import time

import stepscope
from steady_loop import make_step


def main() -> None:
    workload, seconds = sys.argv[1], float(sys.argv[2])
    step, block = make_step(workload), range(10 if workload == "mlp" else 2)
    with tempfile.TemporaryDirectory() as folder, stepscope.Loop() as loop:
        profiler = stepscope.ProfilingHook(overhead_budget=0.01, output_dir=folder)
        loop.add(profiler, trigger=stepscope.every(1))
        loop.add(stepscope.FlightRecorderHook(folder))

        def plain() -> None:
            for _ in block:
                step()

        def profiled() -> None:
            for _ in block:
                with loop.step():
                    step()

        for _ in range(200 // len(block)):
            profiled()
        times: dict[object, list[float]] = {plain: [], profiled: []}
        others_before = time.process_time() - time.thread_time()
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for arm in random.sample([plain, profiled], 2):
                start = time.perf_counter()
                arm()
                times[arm].append((time.perf_counter() - start) / len(block))
        beside = (time.process_time() - time.thread_time() - others_before) / seconds
    extras = [after - base for after, base in zip(times[profiled], times[plain], strict=True)]
    step_seconds = statistics.mean(times[plain])
    margin = 1.96 * statistics.stdev(extras) / len(extras) ** 0.5 / step_seconds
    added = statistics.mean(extras) / step_seconds + beside
    print(step_seconds, beside, added, margin, statistics.median(extras))


if __name__ == "__main__":
    main()
