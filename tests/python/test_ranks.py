"""Jobs of real gloo processes on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch.distributed as dist

import stepscope
from helpers import add, built_library, counts, run_script
from programs import BUILD, ROOT, run

HERE = Path(__file__).parent
LOOPBACK = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def run_together(commands, environments=None):
    children = [
        subprocess.Popen(
            command,
            env=LOOPBACK | (environments or {}).get(rank, {}),
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank, command in enumerate(commands)
    ]
    try:
        return [(child.communicate(timeout=180)[0], child.returncode) for child in children]
    finally:
        for child in children:
            child.kill()


def run_job(world_size, store="tcp", environments=None, **scenario):
    server = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    scenario |= {"port": server.port} if store == "tcp" else {"path": str(Path("store").absolute())}
    arguments = [scenario | {"rank": rank, "world_size": world_size} for rank in range(world_size)]
    ends = run_together(
        [[sys.executable, HERE / "one_rank.py", json.dumps(each)] for each in arguments],
        environments,
    )
    expected = [
        -signal.SIGKILL if rank == scenario.get("dies") else 0 for rank in range(world_size)
    ]
    assert [status for _, status in ends] == expected
    return json.loads(Path("result.json").read_text())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.mark.alone
def test_a_slow_rank_is_named_during_the_run_and_after_it_with_no_shared_disk():
    result = run_job(4, slow=2, steps=70)
    analysis = result["analysis"]
    assert result["stragglers_during"] == analysis["stragglers"] == [2]
    assert result["counts"]["gloo:all_reduce"] == 4 * 70
    (collective,) = analysis["collectives"]
    assert (collective["name"], collective["bytes"]) == ("all_reduce", 4 * (64 * 64 + 64))
    assert analysis["spread"][0]["kind"] == "step"
    widest = next(row for row in analysis["spread"] if row["kind"] == "phase")
    assert 2 in (widest["min_rank"], widest["max_rank"])

    from_rank_0s_disk = stepscope.analyze("disk0")
    assert [rank.step_count for rank in from_rank_0s_disk.ranks] == [70] * 4
    assert from_rank_0s_disk.stragglers == [2]
    assert "Spread between ranks" in run("stepscope", "analyze", "disk0").stdout


def test_rank_0_shows_the_others_live_and_keeps_their_disks_warnings():
    Path("disk1").write_text("a file is in the way")
    result = run_job(2, watches=True)
    assert "2 of 2 workers running" in result["top"]
    assert any("cannot write" in warning for warning in result["analysis"]["warnings"])


@pytest.mark.alone
def test_a_healthy_job_has_no_straggler_and_a_shared_folder_has_each_rank_once():
    # Steps are long, so that no delay of the machine's comes to a straggler's share of them.
    result = run_job(3, store="file", shares_disk=True, steps=12, step_seconds=0.4)
    assert result["analysis"]["stragglers"] == []
    assert len(list(Path("shared").glob("*.summary.json"))) == 3
    from_traces = stepscope.analyze("shared")
    assert from_traces.stragglers == []
    # gloo's thread may end the last collective's range after the profiler has stopped.
    assert [warning for warning in from_traces.warnings if "cut short" not in warning] == []
    for trace in Path("shared/traces").glob("*.5.pt.trace.json"):
        info = json.loads(trace.read_text())["distributedInfo"]
        assert (info["world_size"], info["backend"]) == (3, "gloo")


@pytest.mark.alone
def test_a_slow_rank_is_named_from_a_shared_folder_with_no_store():
    run_job(2, slow=1, shares_disk=True, uses_store=False)
    assert stepscope.analyze("shared").stragglers == [1]
    shutil.rmtree("shared/traces")
    assert stepscope.analyze("shared").stragglers == [1]
    for path in Path("shared").glob("*.summary.json"):  # As the first release wrote them.
        summary = json.loads(path.read_text())
        del summary["evidence"]
        path.write_text(json.dumps(summary))
    assert stepscope.analyze("shared").stragglers == [1]


def test_the_others_outlive_a_dead_rank_and_report_it():
    analysis = run_job(3, dies=1, timeout=3)["analysis"]
    steps = [rank["step_count"] for rank in analysis["ranks"]]
    assert 1 <= steps[1] <= 20 <= min(steps[0], steps[2])
    assert any("rank 1 fell silent for over 3" in warning for warning in analysis["warnings"])
    assert any("rank 1 fell silent" in warning for warning in stepscope.load("disk0").warnings())


def test_ranks_that_die_just_before_rank_0_stops_are_not_called_late():
    """Rank 0 reads their last heartbeats only after it has stopped."""
    store = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    keys = [f"stepscope/v1/0/1/state/{rank}" for rank in range(1, 400)]
    with stepscope.Profiler(store=store, rank=0, world_size=400, store_timeout=2) as profiler:
        add()
        store.multi_set(keys, ["1 0 0 1 w"] * len(keys))
    (warning,) = profiler.profile().warnings()
    assert warning.startswith("ranks 1-399 fell silent")


def test_a_late_rank_and_one_that_never_profiles_are_reported():
    warnings = "\n".join(run_job(3, late=1, absent=2, timeout=2)["analysis"]["warnings"])
    assert "rank 1 had not stopped profiling" in warnings
    assert "rank 2 did not reach the store" in warnings
    assert "the job has 3 ranks, and there is nothing from rank 2" in warnings


@pytest.mark.alone
def test_merge_aligns_a_rank_whose_clock_is_five_seconds_ahead():
    run_job(2, shares_disk=True, environments={1: {"LD_PRELOAD": built_library("skewed_clock")}})
    summaries = [json.loads(path.read_text()) for path in Path("shared").glob("*.summary.json")]
    offsets = {summary["rank"]: summary["clock_offset_ns"] for summary in summaries}
    assert offsets == {0: 0, 1: pytest.approx(-5e9, abs=5e6)}

    run("stepscope", "merge", "shared", "-o", "merged.json")
    ends = {}
    for event in json.loads(Path("merged.json").read_text())["traceEvents"]:
        if event["name"] == "gloo:all_reduce":
            ends.setdefault(event["pid"], []).append(event["ts"] + event["dur"])
    first, second = map(sorted, ends.values())
    gaps = sorted(abs(one - other) for one, other in zip(first, second, strict=True))
    assert gaps[len(gaps) // 2] < 10_000  # A step takes 30,000 us.


def test_a_store_that_never_answers_holds_nothing_up():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        output = run_script(
            f"""
            import stepscope
            address = ("127.0.0.1", {mute.getsockname()[1]})
            options = dict(rank=1, world_size=2, store=address, store_timeout=0.5, output_dir="run")
            profiler = stepscope._C.Profiler(options)
            profiler.start(0)
            profiler.step()
            profiler.stop()
            print(profiler.profile().warnings())
            """
        ).stdout
    assert "store" in output
    assert stepscope.load("run").recorded_steps() == 1


def test_one_store_serves_a_second_run_and_only_rank_0_has_the_job():
    store = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    for times in (1, 2):
        with stepscope.Profiler(store=store, rank=0, world_size=1) as profiler:
            add(times)
        assert counts(profiler.job_profile())["aten::add"] == times
    assert all(key.startswith("stepscope/") for key in store.list_keys())
    with stepscope.Profiler(store=store, rank=1, world_size=2, store_timeout=0.1) as profiler:
        add()
    with pytest.raises(RuntimeError, match="only rank 0"):
        profiler.job_profile()
    with pytest.raises(RuntimeError, match="needs a process group"):
        stepscope.Profiler(store="default").start()


@pytest.mark.parametrize(
    ("variables", "options", "expected"),
    [
        ({"RANK": "3", "WORLD_SIZE": "4", "SLURM_PROCID": "0"}, {}, {"rank": 3, "world_size": 4}),
        (
            {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"},
            {},
            {"rank": 1, "world_size": 2},
        ),
        ({"PMI_RANK": "2", "PMI_SIZE": "8"}, {}, {"rank": 2, "world_size": 8}),
        ({"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "6"}, {}, {"rank": 5, "world_size": 6}),
        (
            {"RANK": "3", "WORLD_SIZE": "4"},
            {"rank": 7, "world_size": 9},
            {"rank": 7, "world_size": 9},
        ),
        ({"RANK": "first"}, {}, {"rank": 0}),
    ],
)
def test_the_rank_comes_from_the_launcher(monkeypatch, variables, options, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with stepscope.Profiler(**options) as profiler:
        add()
    profiler.export_chrome_trace("trace.json")
    assert json.loads(Path("trace.json").read_text())["distributedInfo"] == expected


@pytest.mark.alone
def test_the_ddp_example_names_its_slow_rank_under_torchrun():
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    output = run(
        *torchrun, *address, ROOT / "examples" / "ddp.py", env=LOOPBACK, timeout=180
    ).stdout
    assert "Stragglers so far: [1]" in output
    assert "Stragglers: rank 1" in output


@pytest.mark.alone
def test_the_cpp_example_names_its_slow_rank():
    port = str(free_port())
    program = BUILD / "examples" / "many_ranks"
    ends = run_together([[program, str(rank), "3", "127.0.0.1", port] for rank in range(3)])
    assert [status for _, status in ends] == [0, 0, 0]
    assert "Stragglers: rank 1" in ends[0][0]
