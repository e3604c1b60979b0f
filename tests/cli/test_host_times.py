"""Torch's traces of a GPU job whose device was not recorded, and the line of a wait."""

from pathlib import Path

import pytest

from command import data, stepscope
from made_up import event, on_device, save, trace_of

NOTE = "these times are the host's"
MEMORY = {"Bytes": 512, "Total Allocated": 512, "Device Type": 1, "Device Id": 0}
SIGNS = {
    "launch": lambda at: event("cudaLaunchKernel", at + 2, 3, "cuda_runtime", correlation=at),
    "memory": lambda at: {**event("[memory]", at + 2, 0), "ph": "i", "args": MEMORY},
    "cudnn": lambda at: event("aten::cudnn_convolution", at + 2, 3),
    "nccl": lambda at: event("nccl:all_reduce", at + 2, 3, "user_annotation"),
}
GPUS = [{"id": 0, "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9}]
PRODUCT = {"Input_Dims": [[4096, 4096], [4096, 4096]], "Input_type": ["c10::BFloat16"] * 2}


def job(name, sign):
    """A step launches 50 products, and then reads two numbers. One of those has to wait."""
    events = []
    for at in range(1000, 5000, 1000):
        events += [event(f"ProfilerStep#{at}", at, 1000, "user_annotation"), *sign(at)]
        events += [event("aten::mm", at + 10 * index, 9, **PRODUCT) for index in range(50)]
        for line, start, time in [(20, 600, 5), (30, 610, 300)]:
            frame = f"train.py({line}): log"
            events += [
                event(frame, at + start - 1, time + 2, "python_function"),
                event("aten::item", at + start, time),
            ]
    return save(name, trace_of(events, deviceProperties=GPUS))


def host_only(name="host.json", sign="launch"):
    return job(name, lambda at: [SIGNS[sign](at)])


def with_device():
    return job(
        "device.json",
        lambda at: [
            SIGNS["launch"](at),
            on_device("h884gemm", at + 50, 850, at),
            event("cudaStreamSynchronize", at + 615, 290, "cuda_runtime"),
        ],
    )


def times_said(*command):
    return " ".join(stepscope(*command).stdout.split()).count(NOTE)


@pytest.mark.parametrize("sign", SIGNS)
def test_any_sign_of_a_gpu_brings_the_note(sign):
    assert times_said("table", host_only(sign=sign)) == 1


def test_each_view_says_it_once():
    path = host_only()
    assert times_said("analyze", path) == 1
    assert "no device work" not in stepscope("analyze", path).stdout
    assert times_said("diff", path, host_only("other.json")) == 1
    stepscope("merge", path, "-o", "merged.json")
    assert times_said("table", "merged.json") == 1
    assert Path("merged.json").read_text().count(NOTE) == 0


def test_a_cpu_job_on_a_gpu_machine_and_a_recorded_gpu_have_no_note():
    asking = job("cpu.json", lambda at: [event("cudaGetDeviceCount", at + 2, 3, "cuda_runtime")])
    assert times_said("analyze", asking) == times_said("analyze", with_device()) == 0
    assert "tiny-ops" in [finding["id"] for finding in data("analyze", asking)["findings"]]


def test_no_figure_takes_launch_times_for_run_times():
    analysis = data("analyze", host_only())
    assert [finding["id"] for finding in analysis["findings"]] == ["host-sync"]
    (rank,) = analysis["ranks"]
    assert (rank["throughput"]["mfu"], rank["throughput"]["flops_per_second"]) == (None, None)
    (product,) = rank["work"]["operators"]
    assert (product["flops"], product["flops_per_second"]) == (200 * 2 * 4096**3, None)


def test_unrecorded_kernels_are_no_gain_in_a_diff():
    result = data("diff", with_device(), host_only())
    assert [row["key"] for row in result["comparisons"][0]["rows"] if row["on_device"]] == []
    (warning,) = result["warnings"]
    assert warning.startswith("host.json: ")


@pytest.mark.parametrize(("trace", "has_saving"), [(host_only, False), (with_device, True)])
def test_host_sync_names_the_line_that_waits(trace, has_saving):
    findings = {each["id"]: each for each in data("analyze", trace())["findings"]}
    assert findings["host-sync"]["location"] == {"file": "train.py", "line": 30, "function": "log"}
    assert (findings["host-sync"]["estimated_saving_us"] is not None) == has_saving
