"""Times `stepscope analyze` on up to 1,024 simulated ranks, and the verdict on their hang."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import torchvision  # type: ignore[import-untyped]

import stepscope

TARGET_S = 5
SLOW_RANK = 37
STEPS = 200


def real_summary(folder: Path) -> dict[str, Any]:
    """Of ResNet-18, with a range in the place of the gradients' exchange."""
    model = torchvision.models.resnet18()
    optimizer = torch.optim.Adam(model.parameters())
    inputs = torch.randn(2, 3, 32, 32)
    with stepscope.Profiler(output_dir=folder, trace_per="none") as profiler:
        for _ in range(STEPS):
            optimizer.zero_grad()
            model(inputs).sum().backward()
            with torch.profiler.record_function("gloo:all_reduce"):
                pass
            optimizer.step()
            profiler.step()
    (path,) = folder.glob("*.summary.json")
    summary: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    return summary


def write_ranks(summary: dict[str, Any], folder: Path, world_size: int) -> None:
    """Every rank waits for half a step in the collective, but the slow one."""
    folder.mkdir()
    collective = next(row for row in summary["entries"] if row["name"] == "gloo:all_reduce")
    for rank in range(world_size):
        wait_ns = 100_000 if rank == SLOW_RANK else summary["step_times"]["total_ns"] // STEPS // 2
        shift = max(wait_ns.bit_length() - 6, 0)
        collective.update(
            total_ns=wait_ns * STEPS, self_ns=wait_ns * STEPS, min_ns=wait_ns, max_ns=wait_ns
        )
        collective["histogram"] = [[32 * shift + (wait_ns >> shift), STEPS]]
        for periods in summary["evidence"]["collectives"]["process_groups"].values():
            periods[:] = [[*period[:3], wait_ns * period[2]] for period in periods]
        summary.update(rank=rank, world_size=world_size, host=f"host{rank // 8}", pid=rank + 1)
        for row in summary["entries"]:
            row["thread"] = rank + 1
        text = json.dumps(summary, separators=(",", ":"))
        (folder / f"{rank}.summary.json").write_text(text, encoding="utf-8")


def seconds_to_analyze(folder: Path) -> float:
    began = time.perf_counter()
    result = subprocess.run(
        ["stepscope", "analyze", folder], capture_output=True, text=True, check=True
    )
    seconds = time.perf_counter() - began
    if f"Stragglers: rank {SLOW_RANK}\n" not in result.stdout:
        raise RuntimeError(f"the slow rank was not named:\n{result.stdout}")
    return seconds


def write_stalls(folder: Path, world_size: int, summary: dict[str, Any]) -> None:
    """Every rank waits in its 1,000th collective, but the slow one. Each has a dozen threads."""
    frames = [[f"/site-packages/torch/{name}.py", 9, "call", "torch"] for name in range(40)]
    start_ns = summary["profiler_start_ns"]
    for rank in range(world_size):
        entered = 999 if rank == SLOW_RANK else 1000
        line = ["train.py", 20 if rank == SLOW_RANK else 30, "main", "user"]
        recent = [
            [each, "all_reduce", each // 5, 1000] for each in range(entered - 255, entered + 1)
        ]
        status = {
            "format": "stepscope-status",
            "format_version": 1,
            "host": f"host{rank // 8}",
            "pid": rank + 1,
            "rank": rank,
            "world_size": world_size,
            "profiler_start_ns": start_ns,
            "state": "running",
            "as_of_unix_ns": start_ns + 10**11,
            "step": STEPS,
            "in_step": True,
            "stall": {"since_unix_ns": start_ns + 9 * 10**10, "norm_ns": 10**8},
            "threads": [{"thread": 1, "loop": True, "frames": [line, *frames]}]
            + [{"thread": each, "frames": frames[:8]} for each in range(2, 13)],
            "groups": [{"name": "0", "size": world_size, "entered": entered, "recent": recent}],
        }
        (folder / f"{rank}.status").write_text(json.dumps(status), encoding="utf-8")


def seconds_for_verdict(command: str, folder: Path) -> float:
    began = time.perf_counter()
    result = subprocess.run(
        ["stepscope", command, folder], capture_output=True, text=True, check=True
    )
    seconds = time.perf_counter() - began
    if f"Rank {SLOW_RANK} never entered all_reduce" not in result.stdout:
        raise RuntimeError(f"the late rank was not named:\n{result.stdout}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench ranks", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="runs at each size (default 3)")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be 1 or more")
    with tempfile.TemporaryDirectory() as scratch:
        summary = real_summary(Path(scratch) / "real")
        print(f"\nSummaries of ResNet-18, with {len(summary['entries']):,} entries each")
        print(f"{'ranks':>8}{'MB':>8}{'s':>8}{'ms a rank':>12}")
        for world_size in (128, 256, 512, 1024):
            folder = Path(scratch) / str(world_size)
            write_ranks(summary, folder, world_size)
            megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
            seconds = statistics.median(seconds_to_analyze(folder) for _ in range(rounds))
            print(
                f"{world_size:8}{megabytes:8.0f}{seconds:8.2f}{1000 * seconds / world_size:12.2f}"
            )
        write_stalls(folder, world_size, summary)
        for command in ("recover", "analyze"):
            verdict = statistics.median(seconds_for_verdict(command, folder) for _ in range(rounds))
            print(f"The verdict on their hang, from {command}: {verdict:.2f} s")
            seconds = max(seconds, verdict)
    print(f"The target of {TARGET_S} s is {'met' if seconds < TARGET_S else 'MISSED'}")


if __name__ == "__main__":
    main()
