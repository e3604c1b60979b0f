"""Folders of steps and ranks, and merging them."""

import gzip
import json
import shutil
from decimal import Decimal
from pathlib import Path

import pytest

from command import data, refusal, rows, stepscope
from made_up import BASE_NS, SUMMARY, cpu_events, event, gpu_events, save, trace_of
from programs import BUILD, run


def steps_by_rank(path, *options):
    analysis = data("analyze", path, *options)
    steps = {rank["rank"]: rank["step_count"] for rank in analysis["ranks"]}
    return steps, " ".join(analysis["warnings"])


def test_steps_and_sparse_ranks_are_found_in_subfolders():
    for rank, first in [(0, 1), (0, 4), (7, 1)]:
        save(f"logs/node{rank}/{first}.json", trace_of(cpu_events(first=first), rank))
    save("logs/config.json", {"lr": 0.1})
    save("logs/model.pt", b"PK\x03\x04")
    save("logs/node0/next.json.tmp", "{")
    steps, warnings = steps_by_rank("logs")
    assert steps == {0: 6, 7: 3}
    assert "config.json is left out" in warnings
    assert warnings.count("left out") == 1
    assert rows("logs")["aten::mm"]["count"] == 9
    assert rows("logs", "--rank", "7")["aten::mm"]["count"] == 3
    assert "no rank 1, only ranks 0, 7" in refusal("table", "logs", "--rank", "1")


def test_nothing_counts_twice():
    whole = save("logs/all.json", trace_of(cpu_events()))
    save("logs/all.json.gz", gzip.compress(whole.read_bytes()))
    save("logs/step2.json", trace_of(cpu_events(1, first=2)))
    stepscope("merge", "logs", "-o", "logs/merged.json")
    steps, warnings = steps_by_rank("logs")
    assert steps == {0: 3}
    assert (warnings.count("repeats"), warnings.count("is a merge")) == (2, 1)


def test_processes_with_one_rank_are_joined_only_if_they_ran_in_turn():
    save("logs/a.json", trace_of(cpu_events(pid=1), rank=None))
    save("logs/b.json", trace_of(cpu_events(pid=2), rank=None))
    save("logs/c.json", trace_of(cpu_events(pid=3, first=10), rank=None))
    assert steps_by_rank("logs")[0] == {0: 3}
    assert steps_by_rank("logs", "--run", 1)[0] == {0: 3, 1: 3}
    steps, warnings = steps_by_rank("logs", "--run", "all")
    assert steps == {0: 6, 1: 3}
    assert "b.json is shown as rank 1" in warnings
    assert "rank 0 joins 2 runs" in warnings


def test_one_pid_does_not_make_one_run():
    late = [{**each, "ts": each["ts"] + 7} for each in cpu_events()]
    save("logs/a.json", trace_of(cpu_events(), rank=None))
    save("logs/b.json", trace_of(late, rank=None))
    save("logs/c.json", trace_of(cpu_events(), rank=None, base=BASE_NS + 10**12))
    assert steps_by_rank("logs")[0] == {0: 3}
    steps, warnings = steps_by_rank("logs", "--run", "all")
    assert steps == {0: 6, 1: 3}
    assert "rank 0 joins 2 runs" in warnings


def test_each_trace_without_marks_is_a_step():
    for start in (1000, 900_000):
        save(f"logs/{start}.json", trace_of([event("aten::add", start, 50)]))
    (rank,) = data("analyze", "logs")["ranks"]
    assert (rank["step_count"], rank["mean_step_us"]["total"]) == (2, 50)


def test_a_fault_in_every_file_does_not_bury_the_table():
    for step in range(1, 60):
        save(f"logs/{step}.json", json.dumps(trace_of(cpu_events(1, step)))[:-3])
    warnings = data("table", "logs")["warnings"]
    assert (len(warnings), warnings[-1].startswith("and 29 more")) == (31, True)


def test_a_run_folder_has_its_summarys_totals_and_its_traces_events():
    printed = run(BUILD / "examples" / "demo").stdout
    grouping = ["--group-by-input-shape", "--group-by-phase", "--include-validation"]

    def all_rows(path):
        return sorted(json.dumps(row) for row in data("table", path, *grouping)["rows"])

    totals = all_rows("profile")
    assert all_rows("profile/traces") == totals
    total_line = stepscope("table", "profile").stdout.split("Self CPU time total: ")[1].split()[0]
    assert f"Self CPU time total: {total_line}" in printed
    (rank,) = data("analyze", "profile")["ranks"]
    assert [step["step"] for step in rank["steps"]] == [2, 3, 4, 5, 6]
    assert {"data", "forward", "backward", "optimizer"} <= {p["name"] for p in rank["mean_phases"]}

    shutil.copytree("profile", "emptied")
    next(Path("emptied").glob("*.summary.json")).write_text("")
    assert all_rows("emptied") == totals

    min(Path("profile/traces").iterdir()).unlink()
    assert all_rows("profile") == totals
    assert "the events cover 4 of 5 recorded steps" in steps_by_rank("profile")[1]
    shutil.rmtree("profile/traces")
    assert data("diff", "profile", "profile")["comparisons"][0]["rows"] == []


@pytest.fixture
def two_ranks():
    """They ran at the same time with different bases, and every file reuses the same ids."""
    later = [{**each, "ts": each["ts"] + 5000} for each in gpu_events(2)]
    for each in later:
        each["name"] = each["name"].replace("Step#", "Step#1")
    earlier_base = [{**each, "ts": each["ts"] + 10**6} for each in gpu_events(2)]
    save("logs/0a.json", trace_of(gpu_events(2), 0, deviceProperties=[{"name": "H100"}]))
    save("logs/0b.json", json.dumps(trace_of(later, 0)).replace('"stream"', '"x": inf, "stream"'))
    save("logs/1.json", dict(reversed(trace_of(earlier_base, 1, BASE_NS - 10**9).items())))
    return "logs"


def strict(text):
    return json.loads(text, parse_float=Decimal, parse_constant=pytest.fail)


def test_merge_aligns_ranks_and_keeps_them_apart(two_ranks):
    stepscope("merge", two_ranks, "-o", "out/all.json.gz")
    merged = strict(gzip.decompress(Path("out/all.json.gz").read_bytes()))
    events = merged["traceEvents"]
    kernels = [each for each in events if each["name"] == "gemm"]
    times = [merged["baseTimeNanoseconds"] + kernel["ts"] * 1000 - BASE_NS for kernel in kernels]
    assert times == [1_020_000, 2_020_000, 6_020_000, 7_020_000, 1_020_000, 2_020_000]
    assert len({kernel["pid"] for kernel in kernels}) == 2
    assert len({kernel["args"]["correlation"] for kernel in kernels}) == 6
    assert {each["id"] for each in events if each["ph"] == "s"} == {
        kernel["args"]["correlation"] for kernel in kernels
    }
    assert kernels[0]["args"]["blocks per SM"] == Decimal("1.5")
    assert data("analyze", "out/all.json.gz") == data("analyze", two_ranks)


def test_merge_per_rank_gives_one_file_each_on_one_base(two_ranks):
    stepscope("merge", two_ranks, "--per-rank", "-o", "out")
    texts = [Path(f"out/rank{rank}.pt.trace.json").read_text() for rank in (0, 1)]
    assert len(list(Path("out").iterdir())) == 2
    assert '"distributedInfo": {"rank": 1' in texts[1]
    first, second = map(strict, texts)
    assert first["baseTimeNanoseconds"] == second["baseTimeNanoseconds"]
    assert first["deviceProperties"] == [{"name": "H100"}]
    assert data("analyze", "out") == data("analyze", two_ranks)


@pytest.mark.parametrize("options", [["-o", "out/all.json"], ["--per-rank", "-o", "out"]])
def test_merge_passes_on_what_was_lost(options):
    for step in (1, 2):
        ours = {"format_version": 1, "losses": {"unkeyed_calls": 200 * step}}
        save(f"logs/{step}.json", json.dumps(trace_of(cpu_events(1, step), stepscope=ours))[:-2])
    stepscope("merge", "logs", *options)
    warnings = data("table", "out")["warnings"]
    assert warnings == data("table", "logs")["warnings"]
    assert (len(warnings), warnings[0].startswith("600 calls")) == (3, True)


def test_merge_per_rank_points_out_files_left_from_before(two_ranks):
    save("out/rank5.pt.trace.json", "{}")
    assert (
        "rank5.pt.trace.json is not of"
        in stepscope("merge", two_ranks, "--per-rank", "-o", "out").stderr
    )


def test_merge_never_harms_its_input(two_ranks):
    before = Path("logs/1.json").read_bytes()
    assert "both an input and the output" in refusal("merge", two_ranks, "-o", "logs/1.json")
    assert "holds the inputs" in refusal("merge", two_ranks, "--per-rank", "-o", "logs")
    assert "no timeline" in refusal("merge", save("s.json", SUMMARY), "-o", "x.json")
    assert "cannot write" in refusal("merge", two_ranks, "-o", "/dev/full")
    assert Path("logs/1.json").read_bytes() == before
    assert len(list(Path("logs").iterdir())) == 3
