"""Writes the fuzzer's first inputs, which between them use every field that the reader knows."""

import gzip
import json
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


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed{number}").write_text(json.dumps(seed))
    (folder / "gzip").write_bytes(gzip.compress((folder / "seed0").read_bytes()))
    (folder / "utf16").write_bytes((folder / "seed0").read_text().encode("utf-16"))
