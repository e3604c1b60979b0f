"""What a trace must satisfy for other tools to load it (docs/files.md)."""

import gzip
import json
import re
from collections import defaultdict
from decimal import Decimal


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def check_layout(text, trace):
    assert list(trace)[-1] == "traceEvents"
    assert text[text.rindex("]") :].split() == ["]}"]
    assert text.index('"rank"') == text.index('"distributedInfo": {"rank": ') + 20
    assert trace["traceEvents"][0]["ph"] == "M"
    assert trace["baseTimeNanoseconds"] > 1.7e18


def check_event(event):
    assert {"ph", "name", "pid", "tid", "ts"} <= event.keys()
    assert 0 < event["pid"] < 2**31
    assert 0 < event["tid"] < 2**31
    assert event["ts"] >= 0
    assert event["ts"].as_tuple().exponent == -3
    if event["ph"] == "X":
        assert event["cat"] in ("cpu_op", "user_annotation", "python_function")
        assert event["dur"] >= 0
        assert "stream" not in event["args"]
    if event["name"].startswith("ProfilerStep"):
        assert re.fullmatch(r"ProfilerStep#\d+", event["name"])
        assert event["cat"] == "user_annotation"


def check_nesting(slices):
    open_ends = defaultdict(list)
    for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
        ends = open_ends[event["tid"]]
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        assert not ends or event["ts"] + event["dur"] <= ends[-1]
        ends.append(event["ts"] + event["dur"])


def checked_trace(path):
    assert re.fullmatch(r".+\.\d+\.pt\.trace\.json(\.gz)?", path.name)
    data = path.read_bytes()
    text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode("utf-8")
    trace = json.loads(text, parse_float=Decimal, parse_constant=refuse_constant)
    check_layout(text, trace)
    for event in trace["traceEvents"]:
        check_event(event)
    slices = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    check_nesting(slices)
    ids = {event["args"]["External id"] for event in slices}
    assert len(ids - {0}) == len(slices)
    return trace


def slice_names(trace):
    return [event["name"] for event in trace["traceEvents"] if event["ph"] == "X"]
