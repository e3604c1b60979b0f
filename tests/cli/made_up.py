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
