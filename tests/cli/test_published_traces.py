"""Real GPU, ROCm and multi-rank traces, against their expected figures and against HTA."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from command import TRACES, data, needs_traces, refusal, rows, stepscope
from programs import run_with_viewers

pytestmark = needs_traces
EXPECTED_FILE = TRACES / "expected.json"
EXPECTED = json.loads(EXPECTED_FILE.read_text()) if EXPECTED_FILE.exists() else {}
DLRM = TRACES / "dlrm_8_ranks"


def only_rank(path):
    (rank,) = data("analyze", path)["ranks"]
    return rank


@pytest.mark.parametrize("name", EXPECTED)
def test_expected_figures(name):
    expected, rank = EXPECTED[name], only_rank(TRACES / name)
    assert rank["rank"] == expected["rank"]
    assert rank["step_count"] == expected.get("step_count", rank["step_count"])
    assert rank["device"]["kernels"] == expected["device"]["kernels"]
    for part in expected.keys() & {"device", "mean_step_us"}:
        assert {key: rank[part][key] for key in expected[part]} == pytest.approx(
            expected[part], abs=1
        )


def test_eight_ranks_load_together_and_again_once_merged():
    analysis = data("analyze", DLRM)
    assert [rank["device"] for rank in analysis["ranks"]] == [
        only_rank(path)["device"] for path in sorted(DLRM.iterdir())
    ]
    assert sum(collective["count"] for collective in analysis["collectives"]) == 8
    assert analysis["stragglers"] == [7]
    stepscope("merge", DLRM, "-o", "all.json")
    assert data("analyze", "all.json") == analysis


def test_an_execution_trace_is_refused_by_name():
    assert "execution trace" in refusal("analyze", TRACES / "not_a_trace.json.gz")


def test_a_cpu_trace_has_its_rank_and_collectives():
    analysis = data("analyze", TRACES / "cpu_only.json.gz")
    assert [(rank["rank"], rank["device"]) for rank in analysis["ranks"]] == [(34, None)]
    assert sum(collective["count"] for collective in analysis["collectives"]) == 10


@pytest.mark.parametrize("name", ["bert_h100", "bert_mi300", "epoch_nanoseconds", "rocm_train"])
def test_operators_are_credited_with_all_device_time(name):
    table = data("table", TRACES / f"{name}.json.gz")
    credited = sum(row["self_device_time_total"] for row in table["rows"] if not row["on_device"])
    assert credited == pytest.approx(table["self_device_time_total"])


def test_stacks_and_device_memory_are_read_in_old_and_new_traces():
    for name, op in [
        ("resnet50_workers_0.pt.trace", "aten::conv2d"),
        ("bert_h100", "aten::linear"),
    ]:
        row = rows(TRACES / f"{name}.json.gz", "--group-by-stack-n", "2")[op]
        assert len(row["stack"]) == 2
        assert row["device_memory_usage"] > 0


def test_the_data_loader_fix_is_a_significant_gain():
    before, after = (TRACES / f"resnet50_workers_{workers}.pt.trace.json.gz" for workers in (0, 4))
    (comparison,) = data("diff", before, after)["comparisons"]
    assert (comparison["significant"], comparison["step_change"] < -0.2) == (True, True)
    assert comparison["rows"][0]["key"].startswith("enumerate(DataLoader)")


def ask_hta(name, *question):
    Path("hta").mkdir()
    shutil.copy(TRACES / name, "hta")
    return run_with_viewers(
        Path(__file__).with_name("hta_figures.py"), question[0], "hta", question[1]
    )


def check_kernels(ours, theirs):
    by_name = {kernel["name"]: kernel for kernel in theirs}
    for kernel in ours:
        for figure in ("mean", "min", "max"):
            assert kernel[f"{figure}_us"] == pytest.approx(
                by_name[kernel["name"]][f"{figure} (us)"]
            )
        assert kernel["total_us"] == pytest.approx(by_name[kernel["name"]]["sum (us)"])


def check_streams(ours, idle, queue):
    gaps = {(row["stream"], row["idle_category"]): row["idle_time"] for row in idle}
    for stream in ours:
        fields = {
            "host_wait": "host_wait_us",
            "kernel_wait": "kernel_wait_us",
            "other": "other_idle_us",
        }
        for category, field in fields.items():
            assert stream[field] == pytest.approx(gaps.get((stream["stream"], category), 0), abs=1)
    assert {stream["stream"]: stream["max_queue_length"] for stream in ours} == {
        row["stream"]: row["queue_length"] for row in queue
    }


def check_launches(ours, theirs):
    figures = {
        "calls": lambda row: 1,
        "host_us": lambda row: row["cpu_duration"],
        "device_us": lambda row: row["gpu_duration"],
        "delay_us": lambda row: row["launch_delay"],
        "shorter_than_launch": lambda row: row["gpu_duration"] < row["cpu_duration"],
        "slow_calls": lambda row: row["cpu_duration"] > 50,
        "long_delays": lambda row: row["launch_delay"] > 100,
    }
    for field, figure in figures.items():
        assert sum(row[field] for row in ours) == pytest.approx(
            sum(map(figure, theirs)), rel=1e-5
        ), field


def check_copies(ours, theirs):
    for copies in (row for row in ours if row["direction"] != "fill"):
        same = [row for row in theirs if copies["direction"] in row["name"]]
        assert (copies["calls"], copies["time_us"]) == (
            len(same),
            pytest.approx(sum(row["dur"] for row in same)),
        )


def check_sequences(ours, theirs, operator):
    ours = {"|".join([operator, *row["kernels"]]): row for row in ours if row["op"] == operator}
    counts = Counter()
    for row in theirs:
        pattern = row["pattern"].replace("|Stream Wait Event", "")  # We do not count it as work.
        counts[pattern] += row["count"]
        if pattern == row["pattern"]:
            assert ours[pattern]["device_us"] == pytest.approx(row["GPU kernel duration (us)"])
    assert counts
    assert {pattern: row["count"] for pattern, row in ours.items()} == counts


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("ddp_nccl.json.gz", "aten::conv2d"),
        ("alexnet_sync.json.gz", "aten::conv2d"),
        ("dlrm_8_ranks/worker0.pt.trace.json.gz", "aten::binary_cross_entropy_with_logits"),
    ],
)
def test_device_analyses_agree_with_hta(name, operator):
    ours, theirs = only_rank(TRACES / name), ask_hta(name, "figures", operator)
    check_kernels(ours["kernels"], theirs["kernels"])
    check_streams(ours["streams"], theirs["idle"], theirs["queue"])
    check_launches(ours["launches"], theirs["launches"])
    check_copies(ours["copies"], theirs["copies"])
    check_sequences(ours["sequences"], theirs["sequences"], operator)


def test_the_device_work_on_the_critical_path_agrees_with_hta():
    name = "multi_stream_sync.json.gz"
    ours, theirs = only_rank(TRACES / name)["critical_path"], ask_hta(name, "path", "")
    assert ours["compute_us"] == theirs["gpu_compute_bound"]
    assert ours["kernel_gaps_us"] == theirs["gpu_kernel_kernel_overhead"]


def test_a_trace_with_no_addresses_has_its_activations_at_the_peak():
    memory = data("analyze", TRACES / "resnet50_workers_0.pt.trace.json.gz")["ranks"][0]["memory"][
        -1
    ]
    assert 2e9 < memory["peak_bytes"] < 4e9
    assert sum(held["bytes"] for held in memory["alive_at_peak"]) == memory["peak_bytes"]


def test_a_traces_own_gpu_gives_the_peak_for_mfu():
    rank = only_rank(TRACES / "bert_h100.json.gz")
    throughput = rank["throughput"]
    assert throughput["peak_source"] == "NVIDIA H100 80GB HBM3, bfloat16"
    seconds = rank["step_count"] * rank["mean_step_us"]["total"] / 1e6
    assert throughput["mfu"] == pytest.approx(rank["work"]["flops"] / seconds / 989.4e12)
