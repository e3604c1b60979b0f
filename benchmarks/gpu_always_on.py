"""What leaving stepscope on adds to steps on a GPU: `stepscope run`, and the hooks at a 1% budget.

Each arm is a new process, even for the hooks, because CUPTI may slow launches for as long as it is
loaded. The figure is wall time, since a host that waits for its GPU has processor time to spare.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile

import stepscope
from always_on import HERE, STEADY_MALLOC, TARGET, cost_line

ARMS = ("plain", "stepscope run", "hooks")


def measure(arm: str, loop: list[str]) -> tuple[float, float, bool]:
    """A step's wall and processor seconds, and whether any kernel was recorded."""
    with tempfile.TemporaryDirectory() as folder:
        command = {
            "plain": loop,
            "stepscope run": ["stepscope", "run", "-o", folder, "--", *loop],
            "hooks": [*loop, folder],
        }[arm]
        ended = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | STEADY_MALLOC, check=False
        )
        if ended.returncode != 0:
            sys.exit(f"{arm} ended with status {ended.returncode}:\n{ended.stdout}{ended.stderr}")
        wall, processor = map(float, ended.stdout.splitlines()[0].split())
        rows = [] if arm == "plain" else list(stepscope.load(folder).key_averages())
        return wall, processor, any(row.on_device for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=("mlp", "transformer"))
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--rounds", type=int, help="of each arm (default 4, and 2 on the CPU)")
    parser.add_argument("--seconds", type=float, help="measured in each (default 3, and 0.2)")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    rounds = options.rounds or (4 if on_gpu else 2)
    seconds = options.seconds or (3 if on_gpu else 0.2)
    if rounds < 2:
        parser.error("--rounds must be 2 or more")
    script = str(HERE / "gpu_loop.py")
    loop = [sys.executable, script, options.device, options.workload, str(seconds)]
    runs: dict[str, list[tuple[float, float, bool]]] = {arm: [] for arm in ARMS}
    for _ in range(rounds):
        for arm in random.sample(ARMS, len(ARMS)):
            runs[arm].append(measure(arm, loop))

    print(f"Time added to a step of the {options.workload} (target: {TARGET:.0%} of wall time)")
    print(f"{'':28}{'us/step':>8}{'on CPUs':>9}{'wall':>9} +- two standard errors")
    step_seconds = statistics.mean(wall for wall, _, _ in runs["plain"])
    for arm in ARMS[1:]:
        pairs = list(zip(runs[arm], runs["plain"], strict=True))
        added = [ours[0] / plain[0] - 1 for ours, plain in pairs]
        processor = statistics.mean(ours[1] / plain[1] - 1 for ours, plain in pairs)
        margin = 2 * statistics.stdev(added) / rounds**0.5
        print(cost_line(arm, step_seconds, processor, statistics.mean(added), margin))
    blind = [arm for arm in ARMS[1:] if not all(has_kernels for *_, has_kernels in runs[arm])]
    if on_gpu and blind:
        sys.exit(f"{' and '.join(blind)} recorded no kernel, so the figure leaves that cost out")


if __name__ == "__main__":
    main()
