"""Writes the fuzzer's first inputs, which between them use every field that the reader knows."""

import gzip
import json
import random
import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from made_up import SUMMARY, event, gpu_events, layered_summary, layered_trace, trace_of


def torch_layer_events():
    image, weight = [2, 4, 9, 9], [6, 2, 3, 3]
    values = ["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "2"]
    heads = [[2, 4, 16, 8]] * 3
    return [
        event("nn.Module: Net_0", 0, 50, "python_function"),
        event("aten::convolution", 1, 9, Input_Dims=[image, weight, [6]], Concrete_Inputs=values),
        event("aten::_scaled_dot_product_flash_attention", 11, 9, Input_Dims=heads),
        event("aten::add", 21, 9, Input_Dims=[image, [9], []], Input_type=["float"] * 3),
    ]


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
    yield layered_summary()
    yield layered_trace()
    yield trace_of(torch_layer_events())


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
