"""Which files of a reused folder are one run, on made-up summaries and traces."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from command import data, refusal, rows, stepscope
from made_up import BASE_NS, SUMMARY, cpu_events, save, trace_of
from programs import ROOT

SECOND = 10**9


def worker(name, start, end, **heading):
    times = {"start_unix_ns": BASE_NS + start * SECOND, "as_of_unix_ns": BASE_NS + end * SECOND}
    known = {"worker": name, "host": name, "state": "finished", "notices": [name]}
    save(f"logs/{name}.summary.json", SUMMARY | times | known | heading)


def workers_by_run():
    count = data("table", "logs")["run"]["count"]
    tables = [data("table", "logs", "--run", number + 1) for number in range(count)]
    return ["".join(sorted(w for w in table["warnings"] if len(w) == 1)) for table in tables]


def rank(number, of=2, **more):
    return {"rank": number, "world_size": of, **more}


CASES = {
    "one process, twice": ([(0, 9, {}), (10, 19, {})], ["a", "b"]),
    "two jobs of one process at once": ([(0, 9, {}), (1, 8, {})], ["a", "b"]),
    "two ranks, twice": (
        [(0, 9, rank(0)), (1, 9, rank(1)), (10, 19, rank(1)), (11, 19, rank(0))],
        ["ab", "cd"],
    ),
    "ranks whose clocks differ": (
        [(0, 1, rank(0)), (5, 6, rank(1)), (10, 11, rank(0)), (15, 16, rank(1))],
        ["ab", "cd"],
    ),
    "a rank that never started": (
        [(0, 9, rank(0)), (10, 19, rank(1)), (11, 19, rank(0))],
        ["a", "bc"],
    ),
    "a smaller job": ([(0, 9, rank(0)), (0, 9, rank(1)), (10, 19, rank(0, 1))], ["ab", "c"]),
    "a larger job": ([(0, 9, {}), (10, 11, rank(1)), (12, 13, rank(0))], ["a", "bc"]),
    "a rank starts again before the other stops": (
        [(0, 5, rank(0)), (0, 7, rank(1)), (6, 12, rank(0)), (8, 12, rank(1))],
        ["ab", "cd"],
    ),
    "two launched jobs at once": (
        [(at, 9, rank(at // 2, job_id=str(at % 2))) for at in range(4)],
        ["ac", "bd"],
    ),
    "one command, in turn": ([(0, 1, {"command_id": "x"}), (5, 6, {"command_id": "x"})], ["ab"]),
    "a command for each rank": ([(0, 9, rank(n, command_id=str(n))) for n in (0, 1)], ["ab"]),
}


@pytest.mark.parametrize("case", CASES)
def test_processes_are_sorted_into_runs(case):
    processes, expected = CASES[case]
    for name, (start, end, heading) in zip("abcd", processes, strict=False):
        worker(name, start, end, **heading)
    assert workers_by_run() == expected


def traced_run(folder, hour, length, steps=20):
    events = cpu_events(steps, length=length, pid=hour + 1)
    save(f"{folder}/{hour}.pt.trace.json", trace_of(events, base=BASE_NS + hour * 3600 * SECOND))


@pytest.fixture
def reused():
    traced_run("base", 0, 100)
    traced_run("logs", 1, 100)
    traced_run("logs", 2, 400, steps=30)


@pytest.mark.usefixtures("reused")
def test_every_reader_takes_the_latest_run_and_says_so_first():
    words = "run 2 of 2 in the folder, the latest"
    for view in ("table", "table --format markdown", "analyze", "diff base"):
        assert words in stepscope(*view.split(), "logs").stdout.splitlines()[0], view
    for view in ("table --format csv", "stacks", "merge -o m.json", "report -o r.html"):
        assert words in stepscope(*view.split(), "logs").stderr.splitlines()[0], view
    assert rows("logs")["aten::mm"]["count"] == rows("m.json")["aten::mm"]["count"] == 30
    for run, steps in [(1, 20), (2, 30), ("all", 50)]:
        assert data("analyze", "logs", "--run", run)["ranks"][0]["step_count"] == steps
        stepscope("merge", "logs", "--run", run, "-o", "m.json")
        assert rows("m.json")["aten::mm"]["count"] == steps
    assert "run" not in stepscope("table", "base").stdout.splitlines()[0]


@pytest.mark.usefixtures("reused")
def test_the_gate_judges_the_latest_run():
    gate = ["--fail-above", "5%"]
    assert "+300.00%" in stepscope("diff", "base", "logs", *gate, status=1).stdout
    stepscope("diff", "base", "logs", "--run", 1, *gate)
    stepscope("diff", "base", "logs", "--run", 2, *gate, status=1)
    assert (
        "logs (run 2): step time +300" in stepscope("diff", "logs", "logs", "--run", "1,2").stdout
    )


@pytest.mark.usefixtures("reused")
def test_a_run_that_is_not_there_is_refused():
    assert "no run 3, only runs 1 to 2" in refusal("table", "logs", "--run", 3)
    assert "no run 2, only run 1" in refusal("diff", "base", "base", "--run", 2)
    assert "counted from 1" in refusal("analyze", "logs", "--run", 0)
    assert "one for each of the 2" in refusal("diff", "base", "logs", "--run", "1,1,1")
    assert "both an input" in refusal("merge", "logs", "-o", "logs/1.pt.trace.json")


def why_unfit(*paths):
    return stepscope("diff", *paths, "--fail-above", "5%", status=2).stderr


@pytest.mark.usefixtures("reused")
def test_the_gate_refuses_what_is_unfit_to_judge():
    assert "all 2 runs in the folder, joined" in why_unfit("base", "logs", "--run", "all")
    traced_run("short", 0, 100, steps=2)
    assert "short: too few steps" in why_unfit("base", "short")
    latest = Path("logs/2.pt.trace.json")
    whole = latest.read_text()
    latest.write_text(whole[: len(whole) // 2])
    assert "cut off" in why_unfit("base", "logs")
    latest.write_text("")
    assert "2.pt.trace.json is left out" in why_unfit("base", "logs")


def test_the_gate_refuses_a_job_that_lacks_a_rank():
    worker("a", 0, 9, **rank(0))
    shutil.copytree("logs", "lacking")
    worker("b", 0, 9, **rank(1))
    assert "lacking: it has only 1 of its 2 ranks" in why_unfit("logs", "lacking")


def test_a_folder_that_the_first_release_reused_has_its_runs():
    stored = ROOT / "tests" / "formats" / "v1" / "run"
    shutil.copytree(stored, "logs")
    summary = json.loads((stored / "w.summary.json").read_text())
    summary["start_unix_ns"] += 60 * SECOND
    save("logs/w-2.summary.json", summary)
    trace = json.loads(gzip.decompress((stored / "traces" / "w.1.pt.trace.json.gz").read_bytes()))
    trace["baseTimeNanoseconds"] += 60 * SECOND
    save("logs/traces/w-2.1.pt.trace.json", trace)
    for path in ("logs", "logs/traces"):
        alone = stored.parent / path.replace("logs", "run")
        assert data("analyze", path)["run"]["count"] == 2
        for run in (1, 2):
            assert rows(path, "--run", run) == rows(alone)
            (only,) = data("analyze", path, "--run", run)["ranks"]
            assert only["steps"] == data("analyze", alone)["ranks"][0]["steps"]
