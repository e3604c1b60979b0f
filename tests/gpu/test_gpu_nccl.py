"""Collectives of a job with one rank, which is all that one GPU allows."""

import json
from pathlib import Path

import stepscope
from device_work import kernels_of
from gpu_scripts import UNDER_RUN, checked_traces, result_of
from helpers import counts

STEPS = 10


def process_groups(trace):
    events = json.loads(Path(trace).read_text())["traceEvents"]
    return {event.get("args", {}).get("Process Group Name") for event in events} - {None}


def test_kernels_and_collectives_equal_torchs(device, engine):
    theirs = result_of("one_rank_job", device, "torch", STEPS)
    ours = result_of("one_rank_job", device, engine, STEPS)
    assert ours["counts"] == theirs["counts"]
    profile = stepscope.load("profile")
    name = "nccl:all_reduce" if device == "cuda" else "gloo:all_reduce"
    on_host = [row for row in profile.key_averages() if "CPU" in str(row.device_type)]
    assert [row.count for row in on_host if row.key == name] == [2 * STEPS]
    assert profile.losses().dropped_device_records == 0
    assert process_groups(f"{engine}.json") == process_groups("torch.json")
    checked_traces()


def test_run_follows_an_unmodified_job(device):
    result_of("one_rank_job", device, "none", STEPS, launcher=UNDER_RUN)
    profile = stepscope.load("profile")
    assert profile.recorded_steps() == STEPS
    assert counts(profile)["c10d::allreduce_"] == 2 * STEPS
    # The collector may attach only once the first step has begun.
    assert kernels_of("tanh", profile, device) in (STEPS - 1, STEPS)
    assert profile.losses().dropped_device_records == 0
    checked_traces()
