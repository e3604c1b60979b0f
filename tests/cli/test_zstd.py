"""Traces that are compressed with zstd."""

import gzip
import json
from pathlib import Path

import pytest

from command import data, refusal, stepscope, zstd
from made_up import gpu_events, save, trace_of

TEXT = json.dumps(trace_of(gpu_events(200))).encode()
HALF = TEXT.index(b'"ProfilerStep#101"')
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x03\0\0\0abc"
FORMS = {
    "one frame": lambda: zstd(TEXT),
    "highest level": lambda: zstd(TEXT, "-19"),
    "frames": lambda: b"".join(SKIPPABLE_FRAME + zstd(part) for part in (TEXT[:99], TEXT[99:])),
    "in gzip": lambda: gzip.compress(zstd(TEXT)),
    "round gzip": lambda: zstd(gzip.compress(TEXT)),
    "zeros after": lambda: zstd(TEXT) + b"\0" * 100,
}


@pytest.mark.parametrize("form", FORMS)
def test_it_gives_the_clean_result_under_any_name(form):
    assert data("analyze", save("any name", FORMS[form]())) == data("analyze", save("t", TEXT))


@pytest.mark.parametrize("damage", ["cut off", "corrupt"])
def test_what_is_whole_before_damage_is_kept(damage):
    # A frame with no checksum, whose only block is not its last.
    rest = b"\x28\xb5\x2f\xfd\x00\x58" + (len(TEXT[HALF - 99 : HALF]) << 3).to_bytes(3, "little")
    packed = zstd(TEXT[: HALF - 99]) + rest + TEXT[HALF - 99 : HALF]
    analysis = data("analyze", save("t", packed + (b"\xff" * 50 if damage == "corrupt" else b"")))
    (warning,) = analysis["warnings"]
    assert "1600 whole events kept, 1 lost" in warning
    assert f"zstd data is {damage}" in warning


def test_a_file_cut_inside_a_block_keeps_the_blocks_before():
    packed = zstd(TEXT)
    analysis = data("analyze", save("t", packed[: len(packed) * 2 // 3]))
    assert 50 < analysis["ranks"][0]["step_count"] < 200
    assert "zstd data is cut off" in refusal("analyze", save("t", packed[:40]))


def test_a_wrong_checksum_is_said():
    packed = zstd(TEXT, "--check")
    analysis = data("analyze", save("t", packed[:-1] + bytes([packed[-1] ^ 1])))
    assert "zstd data is corrupt" in analysis["warnings"][0]


def test_a_bomb_is_refused():
    bomb = zstd(b'{"traceEvents": [') + zstd(b" " * 2**24) * 100
    assert "limit of 500 times" in refusal("analyze", save("t", bomb))


def test_a_folder_of_them_is_read_and_merged_into_one():
    for rank in range(2):
        save(f"logs/{rank}.zst", zstd(json.dumps(trace_of(gpu_events(), rank)).encode()))
    analysis = data("analyze", "logs")
    assert [rank["rank"] for rank in analysis["ranks"]] == [0, 1]
    stepscope("merge", "logs", "-o", "all.json.zst")
    assert "traceEvents" in json.loads(zstd(Path("all.json.zst").read_bytes(), "-d"))
    assert data("analyze", "all.json.zst") == analysis
