"""Prints HolisticTraceAnalysis's figures for a folder as JSON. It runs in the viewers' venv."""

import json
import os
import sys
import tempfile

os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"
from hta.trace_analysis import TraceAnalysis


def records(frame):
    return json.loads(frame.to_json(orient="records"))


def figures(folder, operator):
    analysis = TraceAnalysis(trace_dir=folder, include_last_profiler_step=True)
    (rank,) = analysis.t.traces
    quiet = {"visualize": False}
    events = analysis.t.get_trace(rank)
    symbols = analysis.t.symbol_table.get_sym_table()
    copies = events[events["cat"].map(lambda cat: "memcpy" in symbols[cat].lower())]
    _, kernels = analysis.get_gpu_kernel_breakdown(num_kernels=10**6, **quiet)
    idle, _ = analysis.get_idle_time_breakdown(ranks=[rank], consecutive_kernel_delay=30, **quiet)
    queue = analysis.get_queue_length_time_series([rank])[rank]
    found = {
        "kernels": records(kernels),
        "idle": records(idle),
        "launches": records(analysis.get_cuda_kernel_launch_stats([rank], **quiet)[rank]),
        "queue": records(queue.groupby("stream")["queue_length"].max().reset_index()),
        "copies": records(copies.assign(name=copies["name"].map(symbols.__getitem__))),
    }
    with tempfile.TemporaryDirectory() as scratch:
        sequences = analysis.get_frequent_cuda_kernel_sequences(operator, scratch, 2, rank, **quiet)
    return {**found, "sequences": records(sequences)}


def critical_path(folder, annotation):
    analysis = TraceAnalysis(trace_dir=folder, include_last_profiler_step=True)
    graph, _ = analysis.critical_path_analysis(rank=0, annotation=annotation, instance_id=None)
    return graph.get_critical_path_breakdown().groupby("bound_by")["duration"].sum().to_dict()


if __name__ == "__main__":
    print(json.dumps({"figures": figures, "path": critical_path}[sys.argv[1]](*sys.argv[2:])))
