"""Files as people keep them, files with defects, and files that must be refused."""

import bz2
import gzip
import io
import json
import subprocess
import zipfile
import zlib
from pathlib import Path

import pytest

from command import PROGRAM, data, refusal, rows, stepscope
from made_up import SUMMARY, cpu_events, event, gpu_events, save, trace_of

# Longer than the reader's window, so that every form crosses its edges.
STEPS = 200
CLEAN = trace_of(gpu_events(STEPS), rank=3)
TEXT = json.dumps(CLEAN)
INDENTED = json.dumps(CLEAN, indent=2)
FORMS = {
    "byte-order mark": b"\xef\xbb\xbf" + TEXT.encode(),
    "CRLF": INDENTED.replace("\n", "\r\n"),
    "minified": json.dumps(CLEAN, separators=(",", ":")),
    "indented": INDENTED,
    "sorted keys": json.dumps(CLEAN, sort_keys=True),
    "metadata last": json.dumps(dict(reversed(CLEAN.items()))),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip twice": gzip.compress(gzip.compress(TEXT.encode())),
    "gzip members": gzip.compress(TEXT[:999].encode()) + gzip.compress(TEXT[999:].encode()),
    "UTF-16": INDENTED.encode("utf-16"),
    "UTF-16BE": ("\ufeff" + TEXT).encode("utf-16-be"),
    "stray commas": TEXT.replace('"args": {', '"args": {,').replace("}}]", "}},]"),
    "bare words": TEXT.replace('"stream"', '"a": inf, "b": N/A, "c": -nan, "stream"'),
    "missing value": TEXT.replace('"dtype"', '"Process Group Description": , "dtype"'),
    "malformed value": TEXT.replace('"dtype"', '"Process Group Description": ""a b"", "dtype"'),
    "ids as strings": TEXT.replace('"tid": 9,', '"tid": "9",', 500),
    "zeros after": TEXT + "\0" * 100,
}


def results(path):
    return data("analyze", path), data("table", path, "--group-by-input-shape")


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_file_gives_the_clean_result(form):
    assert results(save("any name", FORMS[form])) == results(save("clean.json", TEXT))


def test_a_bare_array_and_a_pipe_give_the_clean_rows():
    clean = rows(save("clean.json", TEXT))
    assert rows(save("bare.json", CLEAN["traceEvents"])) == clean
    assert data("table", "/dev/stdin", input=TEXT)["rows"] == list(clean.values())


def test_a_stream_may_pass_4_gib():
    opening, closing = json.dumps(trace_of(cpu_events(2))).encode().split(b"}}, ", 1)
    command = [PROGRAM, "table", "/dev/stdin", "--format", "json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.writelines([opening, b"}},", *[b" " * 2**20] * 4100, closing])
        table = json.loads(process.communicate()[0])
    assert ([row["count"] for row in table["rows"]], table["warnings"]) == ([2, 2], [])


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_a_trace_needs_no_rank_kernels_or_steps(steps):
    events = cpu_events(steps) or [event("aten::add", 5, 1)]
    (rank,) = data("analyze", save("t.json", {"traceEvents": events}))["ranks"]
    assert (rank["rank"], rank["step_count"], rank["device"]) == (0, max(steps, 1), None)


def with_name(raw):
    return json.dumps(trace_of([event("NAME", 1, 1)])).encode().replace(b"NAME", raw)


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        (rb"C:\Users\new\train.py", r"C:\Users\new\train.py"),
        (b"two\nlines\x01", "two\nlines\x01"),
        (b"bad\xc0byte", "bad\ufffdbyte"),
        (rb"\ud83d\ude00 \ud83d \"caf\u00e9\"\n", '\U0001f600 \ufffd "café"\n'),
    ],
)
def test_a_name_is_mended(raw, name):
    assert list(rows(save("t.json", with_name(raw)))) == [name]


@pytest.mark.parametrize(
    "text", [TEXT, INDENTED, FORMS["minified"]], ids=["spaced", "indented", "tight"]
)
@pytest.mark.parametrize(
    "broken",
    [
        '"say "hi""',
        '"5" wide"',
        '"a": b"',
        'aten::mm"',
        '"{"a":[{"b":1}]}"',
        '"{"a":[{"b":1},{"c":2}],"d":3}"',
    ],
)
def test_a_broken_event_is_lost_and_counted(text, broken):
    parts = text.split('"aten::mm"')
    names = [broken if step in (0, 77, 78, STEPS - 1) else '"aten::mm"' for step in range(STEPS)]
    path = save(
        "t.json", "".join(part + name for part, name in zip(parts, [*names, ""], strict=True))
    )
    table = data("table", path)
    counts = {row["key"]: row["count"] for row in table["rows"]}
    assert (counts["aten::mm"], counts["gemm"], counts["ProfilerStep*"]) == (
        STEPS - 4,
        STEPS,
        STEPS,
    )
    assert table["warnings"] == ["t.json: at least 4 damaged events lost; the rest are kept"]


def test_metadata_is_read_after_a_broken_last_event_and_after_log_text():
    trace = {"INFO": "LOG", "traceEvents": [*cpu_events(), event("LAST", 1, 1)], "ERROR": "LOG"}
    text = json.dumps({**trace, "distributedInfo": {"rank": 6}})
    analysis = data(
        "analyze", save("t.json", text.replace("LAST", 'a"b').replace("LOG", 'x "y" {z'))
    )
    assert [(rank["rank"], rank["step_count"]) for rank in analysis["ranks"]] == [(6, 3)]
    assert len(analysis["warnings"]) == 3


@pytest.mark.parametrize(
    "member", ['"entries": [1, 2]', '"schema": "v2", "nodes": 4', '"INFO": "got "}" in log"']
)
def test_any_other_key_is_passed_over(member):
    events = json.dumps(cpu_events())
    info = '"distributedInfo": {"rank": 3, "pg_config": [{"pg_desc": "a"b"}]}'
    for text in (
        f'{{{member}, {info}, "traceEvents" : {events}}}',
        f'{{"traceEvents": {events}, {member}, {info}}}',
    ):
        (rank,) = data("analyze", save("t.json", text))["ranks"]
        assert (rank["rank"], rank["step_count"]) == (3, 3)


def test_bad_times_are_counted():
    late = 4e12
    events = [event("good", late, 5), event("zeroed", 0, 5), event("no time", None, 5)]
    events += [event("clamped", late + 9, -4), event("clamped", late + 10, 2**64 - 1)]
    events += [event("strange", late, 1, "new_category"), event(None, late, 1)]
    table = data("table", save("t.json", trace_of(events)))
    assert {row["key"]: row["cpu_time_total"] for row in table["rows"]} == {"good": 5, "clamped": 0}
    for words in ["1 event with a timestamp of 0", "2 damaged", "2 negative or", '"new_category"']:
        assert words in " ".join(table["warnings"])


@pytest.mark.parametrize("damage", ["cut", "cut gzip", "corrupt gzip"])
def test_what_is_whole_before_damage_is_kept(damage):
    whole = TEXT[: TEXT.index('"ProfilerStep#101"')].encode()
    packer = zlib.compressobj(wbits=31)
    packed = packer.compress(whole) + packer.flush(zlib.Z_FULL_FLUSH)
    content = {"cut": whole, "cut gzip": packed, "corrupt gzip": packed + b"\xff" * 50}[damage]
    analysis = data("analyze", save("t.json", content))
    assert (analysis["ranks"][0]["step_count"], analysis["ranks"][0]["rank"]) == (100, 3)
    (warning,) = analysis["warnings"]
    assert "1600 whole events kept, 1 lost" in warning
    assert damage.split()[0] in warning


def zipped():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("trace.json", TEXT)
    return archive.getvalue()


def bomb(opening, filler):
    return gzip.compress(opening) + gzip.compress(filler * 2**24) * 100


REFUSED = {
    "is empty": lambda: b"",
    "it is empty": lambda: gzip.compress(b" \n"),
    "binary": lambda: bytes(range(1, 256)) * 9,
    "does not start with": lambda: "name,count\nadd,1\n",
    "keys include cells": lambda: {"cells": [], "nbformat": 4},
    "not of trace events": lambda: [1, 2, 3],
    "no whole trace event": lambda: [{"name": "x"}],
    "does not hold trace events": lambda: [{"name": "x"}] * 5000,
    "execution trace": lambda: {"schema": "1.0.1", "nodes": []},
    "none of its events are PyTorch's": lambda: [event("Paint", 1, 1, "blink")],
    "before any event": lambda: TEXT[:100],
    "zip archive": zipped,
    "bzip2": lambda: bz2.compress(TEXT.encode()),
    "Git LFS": lambda: "version https://git-lfs.github.com/spec/v1\n",
    "limit of 500 times": lambda: bomb(b'{"traceEvents": [', b" "),
    "expands more": lambda: bomb(b'{"a": "', b"x"),
    "limit of 64 MiB": lambda: b'{"traceEvents": [{"name": "' + b"x" * 2**26,
    "nested deeper than the limit of 256": lambda: "[" * 10**6,
    "nested deeper": lambda: TEXT.replace('"stream": 7', '"a": ' + "[" * 999 + "]" * 999, 1),
    "top-level keys": lambda: {str(key): 0 for key in range(10_001)},
    "format_version is 2": lambda: {**SUMMARY, "format_version": 2},
    "reads up to 1": lambda: trace_of(cpu_events(), stepscope={"format_version": 2}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_anything_else_is_refused_with_the_file_and_the_cause(cause):
    message = refusal("analyze", save("odd file", REFUSED[cause]()))
    assert message.startswith("stepscope: cannot read odd file: ")
    assert cause in message


def test_a_missing_file_an_empty_folder_and_a_huge_file_are_refused():
    assert "nowhere: No such file" in refusal("table", "nowhere")
    assert "no trace or summary" in refusal("table", ".")
    with Path("huge").open("wb") as sparse:
        sparse.truncate(2**38 + 1)
    assert "limit of 256 GiB" in refusal("table", "huge")


def test_a_summary_of_the_first_format_opens_in_any_order_and_cut():
    for text in (json.dumps(SUMMARY), json.dumps(SUMMARY, indent=1, sort_keys=True)):
        row = rows(save("s.json", text), "--group-by-input-shape", "--group-by-phase")["aten::mm"]
        assert (row["count"], row["p50"], row["phase"]) == (8, 100, "forward")
        assert row["input_shapes"] == [[2, 3], [3, 4]]
    assert (
        "1 whole row kept, 1 lost"
        in stepscope("table", save("cut", json.dumps(SUMMARY)[:-30])).stdout
    )
    analysis = data("analyze", "s.json")
    assert [(rank["rank"], rank["mean_step_us"]) for rank in analysis["ranks"]] == [(2, None)]
    assert "only a summary" in analysis["warnings"][0]
