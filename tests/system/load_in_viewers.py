"""Loads traces with other tools, in their own venv, and prints what they saw as JSON."""

import json
import sys
from pathlib import Path


def with_hta(path):
    from hta.trace_analysis import TraceAnalysis

    trace = TraceAnalysis(trace_dir=str(path.parent)).t
    ((rank, events),) = trace.traces.items()
    symbols = trace.symbol_table.get_sym_table()
    names = [symbols[index] for index in events["name"]]
    return {"rank": rank, "convolutions": names.count("aten::convolution")}


def with_tensorboard(path):
    from torch_tb_profiler.profiler.data import RunProfileData
    from torch_tb_profiler.profiler.run_generator import RunGenerator

    data = RunProfileData.parse("worker", "1", str(path), str(path.parent))
    profile = RunGenerator("worker", "1", data).generate_run_profile()
    calls = {op.name: op.calls for op in data.op_list_groupby_name}
    return {
        "steps": data.steps_names,
        "convolutions": calls["aten::convolution"],
        "views": [view.name for view in profile.views],
    }


if __name__ == "__main__":
    load = {"hta": with_hta, "tensorboard": with_tensorboard}[sys.argv[1]]
    print(json.dumps(load(Path(sys.argv[2]))))
