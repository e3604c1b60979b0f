"""Small files in torch's dialect and in ours, made up for the tests."""

import json
from pathlib import Path

BASE_NS = 1_790_000_000_000_000_000
SUMMARY = json.loads((Path(__file__).parent / "summary_v1.json").read_text())


def event(name, start, duration, cat="cpu_op", pid=9, tid=9, **args):
    named = {key.replace("_", " "): value for key, value in args.items()}
    fields = {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid}
    return {**fields, "ts": start, "dur": duration, "args": named}


def on_device(name, start, duration, correlation, cat="kernel", **args):
    return event(name, start, duration, cat, 0, 7, stream=7, correlation=correlation, **args)


def cpu_events(steps=3, first=1, length=100, pid=9):
    events = []
    for step in range(first, first + steps):
        start = step * 1000
        events += [
            event(f"ProfilerStep#{step}", start, length, "user_annotation", pid, pid),
            event("aten::mm", start + 10.125, 30.5, pid=pid, tid=pid, Input_Dims=[[2, 3], [3, 4]]),
        ]
    return events


def gpu_events(steps=3):
    events = []
    for step in range(1, steps + 1):
        at, call = step * 1000, step * 10
        memory = {"Bytes": 512, "Device Type": 1, "Device Id": 0}
        wait = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": call}
        collective = {"Collective_name": "allreduce", "In_msg_nelems": 8, "dtype": "Float"}
        events += [
            event(f"ProfilerStep#{step}", at, 400, "user_annotation"),
            event("train.py(3): f", at, 300, "python_function"),
            event("enumerate(DataLoader)#x.__next__", at + 1, 8, "user_annotation", Span="phase"),
            event("aten::mm", at + 10, 30, Input_Dims=[[2, 3], [[4]]], Sequence_number=step),
            event("cudaLaunchKernel", at + 12.5, 5, "cuda_runtime", correlation=call),
            on_device("gemm", at + 20, 100.25, call, blocks_per_SM=1.5),
            event("hipMemcpy", at + 20, 5, "cuda_runtime", correlation=call + 1, size="64"),
            on_device("Memcpy HtoD", at + 121, 2, call + 1, "gpu_memcpy"),
            {"ph": "i", "name": "[memory]", "pid": 9, "tid": 9, "ts": at + 30, "args": memory},
            event("MmBackward0", at + 50, 9, tid=10, Sequence_number=step, Fwd_thread_id=1),
            event("nccl:all_reduce", at + 60, 20, "user_annotation", Call_stack="a.py(1): f;b"),
            event("cuLaunchKernel", at + 61, 5, "cuda_driver", correlation=call + 2),
            on_device("ncclKernel", at + 130, 50, call + 2, **collective),
            event("cudaEventSynchronize", at + 90, 100, "cuda_runtime", correlation=call + 3),
            event("Event Sync", at + 91, 98, "cuda_sync", 0, -1, correlation=call + 3),
            {"ph": "s", "cat": "ac2g", "name": "ac2g", "id": call, "pid": 9, "tid": 9, "ts": at},
        ]
        events[-2]["args"].update(wait)
    name = {"name": "thread 9 (python)"}
    return [*events, {"ph": "M", "name": "thread_name", "pid": 9, "tid": 9, "ts": 0, "args": name}]


def layered_events(layer="net.head", steps=3):
    """In our dialect. Each step has a product and its gradient, and leaks 400 bytes."""
    events = []
    for step in range(1, steps + 1):
        at, owner = step * 1000, {"Layer": layer, "Ranges": ["outer", "inner"]}
        work = {"FLOPs": 48_000, "Bytes_moved": 12_000, "Input_Dims": [[20, 30], [30, 40]]}
        block = {"Bytes": 400, "Addr": 4096 * step, "Total Allocated": 400 * step, "Device Type": 0}
        backward = "autograd::engine::evaluate_function: MmBackward0"
        events += [
            event(f"ProfilerStep#{step}", at, 100, "user_annotation"),
            event("forward", at + 10, 24, "user_annotation", tid=99, Span="inferred"),
            event("aten::mm", at + 10, 24, **owner, **work),
            {"ph": "i", "name": "[memory]", "pid": 9, "tid": 9, "ts": at + 11, "args": block},
            event(backward, at + 40, 30, **owner),
            event("aten::mm", at + 41, 24, **owner, **work),
            event("aten::sort", at + 80, 10),
        ]
    return events


def layered_trace(layer="net.head", steps=3):
    ours = {"format_version": 1, "engine": "native", "with_flops": True, "with_modules": True}
    layers = [["net", "Net"], [layer, "Linear"]]
    return trace_of(layered_events(layer, steps), stepscope={**ours, "layers": layers})


def layered_summary():
    step, product = SUMMARY["entries"]
    owner = {"layer": "net.head", "ranges": ["outer"], "backward": True, "off_host": False}
    figures = {"call_flops": 48, "call_bytes": 104, "self_allocated_bytes": 64, "peak_bytes": 8}
    held = {"op": "aten::mm", "input_shapes": [[2, 3]], "layer": "net", "bytes": 32, "blocks": 1}
    totals = {"allocated_bytes": 16, "freed_bytes": 8, "peak_bytes": 32}
    memory = {
        "peak_bytes": 32,
        "peak_step": 3,
        "alive_at_peak": [held],
        "steps": [{"step": step, "live_bytes": 8 * step, **totals} for step in range(4)],
        "layers": [{"name": "net.head", "live_bytes": 24, "peak_bytes": 32}],
    }
    return {
        **SUMMARY,
        **dict.fromkeys(["with_flops", "with_modules", "profile_memory"], True),
        "peak_flops_per_second": 1e9,
        "layers": [["net", "Net"], ["net.head", "Linear"]],
        "phases": {"steps": 4, "time_ns": {"backward": 800_000, "remainder": 3_400_000}},
        "memory": [memory],
        "entries": [step, {**product, **owner, **figures}],
    }


def trace_of(events, rank=0, base=BASE_NS, **members):
    heading = {"distributedInfo": {"rank": rank}} if rank is not None else {}
    return {**heading, "baseTimeNanoseconds": base, **members, "traceEvents": events}


def save(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
