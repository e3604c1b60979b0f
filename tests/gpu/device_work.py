"""What the tests and their scripts share. On the device "cpu", operators stand in for kernels.

Importing this does not import stepscope, since some scripts must run without it.
"""

import json
from collections import Counter

import torch


def wait_for(device):
    if device == "cuda":
        torch.cuda.synchronize()


def make_profiler(name, device, **options):
    """`name` is "torch", one of our engines, or "default" for no choice of engine or device."""
    if name == "torch":
        kinds = {getattr(torch.profiler.ProfilerActivity, kind) for kind in ("CPU", device.upper())}
        options.pop("output_dir", None)
        return torch.profiler.profile(activities=kinds, acc_events=True, **options)
    import stepscope

    route = {} if name == "default" else {"activities": [device], "engine": name}
    return stepscope.Profiler(**route, **options)


def work_rows(source, device):
    """The rows of kernels, copies and fills, from our profiler or torch's."""
    rows = [row for row in source.key_averages() if not row.is_user_annotation]
    if device == "cuda":
        return [row for row in rows if "CUDA" in str(row.device_type)]
    return [row for row in rows if row.key.startswith("aten::")]


def work_time(row, device):
    return row.self_device_time_total if device == "cuda" else row.self_cpu_time_total


def work_counts(source, device):
    counts = Counter()
    for row in work_rows(source, device):
        counts[row.key[:200]] += row.count  # torch cuts the names of very long kernels.
    return dict(counts)


def kernels_of(function, source, device):
    """How often the kernel of an elementwise function such as "tanh" ran."""
    rows = work_rows(source, device)
    if device == "cuda":
        return sum(row.count for row in rows if f"::{function}_kernel" in row.key)
    return sum(row.count for row in rows if row.key == f"aten::{function}")


def print_result(**result):
    print(f"result: {json.dumps(result)}", flush=True)
