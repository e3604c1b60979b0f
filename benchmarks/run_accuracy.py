"""Sets the times that `stepscope run` reports against ordinary programs' own, in the same run."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.extend(
    str(Path(__file__).resolve().parents[1] / "tests" / name) for name in ("run", "cli", "system")
)
import ordinary  # type: ignore[import-not-found]

TOLERANCE = 0.1
# The key of a time in a program's truth, and the keys that lead to it in a rank's analysis.
TIMES = {
    "setup_us": ["setup_us"],
    "validation_us": ["validation", "time_us"],
    "checkpoint_us": ["checkpoints", "time_us"],
    "p50_us": ["step_times", "p50"],
    "p99_us": ["step_times", "p99"],
    "slowest_us": ["step_times", "max"],
}


def time_at(tree: Any, keys: list[str]) -> float:
    """Zero for a time that `run` did not find, so that it shows as a miss."""
    for key in keys:
        tree = (tree or {}).get(key)
    return float(tree or 0)


def figures(result: ordinary.Result) -> Iterator[tuple[str, float, float]]:
    """Each figure's name, its true value and the reported value, in microseconds."""
    rank = result.analysis()["ranks"][0]
    yield "step", result.truth["step_us"], time_at(rank, ["mean_step_us", "total"])
    phases = {phase["name"]: phase["time_us"] for phase in rank["mean_phases"]}
    for name, true_us in result.truth.get("phases_us", {}).items():
        yield name, true_us, phases.get(name, 0)
    for name, keys in TIMES.items():
        if name in result.truth:
            yield name.removesuffix("_us"), result.truth[name], time_at(rank, keys)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench run", description=__doc__)
    parser.add_argument("--only", choices=ordinary.PROGRAMS, help="one program")
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else ordinary.PROGRAMS:
        program = ordinary.PROGRAMS[name]
        print(f"\n{name:16}{'true, ms':>12}{'run, ms':>12}{'run/true':>12}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            result = ordinary.profile(program, program.benchmark_size, scratch)
            for figure, true_us, reported_us in figures(result):
                ratio = reported_us / true_us
                print(
                    f"  {figure:14}{true_us / 1000:12.2f}{reported_us / 1000:12.2f}{ratio:12.2f}"
                    f"{'' if abs(ratio - 1) <= TOLERANCE else '  MISSED'}"
                )


if __name__ == "__main__":
    main()
