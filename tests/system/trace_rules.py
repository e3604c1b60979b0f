"""What a trace must satisfy for other tools to load it (docs/files.md)."""

import gzip
import json
import re
from collections import defaultdict
from decimal import Decimal

HOST_CATEGORIES = {"cpu_op", "user_annotation", "python_function", "cuda_runtime"}
WORK_CATEGORIES = {"kernel", "gpu_memcpy", "gpu_memset"}
DEVICE_CATEGORIES = {*WORK_CATEGORIES, "gpu_user_annotation", "cuda_sync"}


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def check_layout(text, trace):
    assert list(trace)[-1] == "traceEvents"
    assert text[text.rindex("]") :].split() == ["]}"]
    assert text.index('"rank"') == text.index('"distributedInfo": {"rank": ') + 20
    assert trace["traceEvents"][0]["ph"] == "M"
    assert trace["baseTimeNanoseconds"] > 1.6e18


def check_event(event, devices):
    assert {"ph", "name", "pid", "tid", "ts"} <= event.keys()
    assert 0 < event["pid"] < 2**31 or event["pid"] in devices
    assert 0 < event["tid"] < 2**31
    assert event["ts"] >= 0
    assert event["ts"].as_tuple().exponent == -3
    if event["ph"] == "X":
        assert event["cat"] in HOST_CATEGORIES | DEVICE_CATEGORIES
        assert event["dur"] >= 0
        assert ("stream" in event["args"]) == (event["cat"] in {*WORK_CATEGORIES, "cuda_sync"})
    if event["name"].startswith("ProfilerStep"):
        assert re.fullmatch(r"ProfilerStep#\d+", event["name"])
        assert event["cat"] == "user_annotation"


def check_nesting(slices):
    open_ends = defaultdict(list)
    for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
        ends = open_ends[event["pid"], event["tid"]]
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        assert not ends or event["ts"] + event["dur"] <= ends[-1]
        ends.append(event["ts"] + event["dur"])


def check_external_ids(slices):
    """Each range has its own. A runtime call repeats that of any range round it."""
    ranges = [event for event in slices if event["cat"] in HOST_CATEGORIES - {"cuda_runtime"}]
    by_id = {event["args"]["External id"]: event for event in ranges}
    assert len(by_id.keys() - {0}) == len(ranges)
    for call in (event for event in slices if event["cat"] == "cuda_runtime"):
        assert call["args"]["External id"] > 0
        if owner := by_id.get(call["args"]["External id"]):
            assert owner["tid"] == call["tid"]
            assert owner["ts"] <= call["ts"] <= owner["ts"] + owner["dur"] - call["dur"]


def check_device_work(slices):
    calls = [event for event in slices if event["cat"] == "cuda_runtime"]
    by_correlation = {call["args"]["correlation"]: call for call in calls}
    assert len(by_correlation) == len(calls)
    for work in (event["args"] for event in slices if event["cat"] in WORK_CATEGORIES):
        if work["correlation"] == -1:  # Its launch was not recorded.
            assert work["External id"] == 0
        else:
            assert work["External id"] == by_correlation[work["correlation"]]["args"]["External id"]


def check_device_names(events, on_device):
    metadata = [event for event in events if event["ph"] == "M"]
    names = {(event["name"], event["pid"], event["tid"]): event["args"] for event in metadata}
    labels = {pid: args["labels"] for (_, pid, _), args in names.items() if "labels" in args}
    for event in on_device:
        device = event["args"]["device"]
        assert 0 <= event["pid"] == device < 64
        assert labels[device] == f"GPU {device}" or device == events[0]["pid"]
        track = names["thread_name", device, event["tid"]]["name"]
        if event["cat"] in WORK_CATEGORIES:
            assert track.split(",")[0] == f"stream {event['args']['stream']}"


def check_launch_flows(events, slices):
    """Each starts once, and each of its ends lies at the start of a slice."""
    starts = {(event["pid"], event["tid"], event["ts"]) for event in slices}
    flows = [event for event in events if event.get("cat") == "ac2g"]
    assert {(event["pid"], event["tid"], event["ts"]) for event in flows} <= starts
    sources = sorted(event["id"] for event in flows if event["ph"] == "s")
    assert sources == sorted({event["id"] for event in flows if event["ph"] == "f"})


def checked_trace(path):
    assert re.fullmatch(r".+\.\d+\.pt\.trace\.json(\.gz)?", path.name)
    data = path.read_bytes()
    text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode("utf-8")
    trace = json.loads(text, parse_float=Decimal, parse_constant=refuse_constant)
    check_layout(text, trace)
    events = trace["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    on_device = [event for event in slices if event["cat"] in DEVICE_CATEGORIES]
    devices = {event["pid"] for event in on_device}
    for event in events:
        check_event(event, devices)
    check_nesting(slices)
    check_external_ids(slices)
    check_device_work(slices)
    check_device_names(events, on_device)
    check_launch_flows(events, slices)
    return trace


def slice_names(trace):
    return [event["name"] for event in trace["traceEvents"] if event["ph"] == "X"]
