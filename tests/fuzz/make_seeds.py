"""Writes the fuzzer's first inputs, which between them use every field that the reader knows."""

import gzip
import json
import random
import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from made_up import SUMMARY, gpu_events, trace_of


def seeds():
    events = gpu_events(steps=1)
    ours = {"format_version": 1, "engine": "native", "losses": {"cut_ranges": 1}, "warnings": ["w"]}
    ranks = [{"pids": {pid: pid}, "members": trace_of([], rank=int(pid))} for pid in ("0", "9")]
    for start in range(0, len(events), 4):
        yield trace_of(events[start : start + 6])
    yield trace_of(events)
    yield trace_of(events, stepscope=ours)
    yield trace_of(events, stepscopeMerge={"ranks": ranks})
    yield [{**events[0], "cat": "", "pid": pid} for pid in ("CPU functions", "CUDA functions")]
    yield SUMMARY


def with_extreme_values(text, chance):
    """Changing bytes at random seldom makes a number that is valid and enormous."""
    extremes = [
        "0",
        "-1",
        "null",
        '"x"',
        "[]",
        "1e-9",
        "3e13",
        "4.6e15",
        "-4.6e15",
        "4.6e18",
        "2e9",
    ]
    share = chance.choice([0.01, 0.05, 0.3])
    return re.sub(
        r"(?<= )-?[\d.]+|(?<=\[)\d+",
        lambda number: chance.choice(extremes) if chance.random() < share else number[0],
        text,
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed{number}").write_text(json.dumps(seed))
    chance = random.Random(0)
    texts = [json.dumps(seed) for seed in seeds()]
    for number in range(2000):
        (folder / f"extreme{number}").write_text(with_extreme_values(chance.choice(texts), chance))
    (folder / "gzip").write_bytes(gzip.compress((folder / "seed0").read_bytes()))
    (folder / "utf16").write_bytes((folder / "seed0").read_text().encode("utf-16"))
