"""Times one other tool on a trace, in that tool's venv, and prints seconds and bytes as JSON.

Both figures leave out starting Python and importing the tool.
"""

import importlib
import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path


def holistic_trace_analysis() -> Callable[[Path], None]:
    module = importlib.import_module("hta.trace_analysis")

    # Less than `stepscope analyze` does: no critical path, sequences or step breakdown.
    def analyze(path: Path) -> None:
        trace = module.TraceAnalysis(trace_dir=str(path.parent), include_last_profiler_step=True)
        trace.get_temporal_breakdown(visualize=False)
        trace.get_gpu_kernel_breakdown(visualize=False)
        trace.get_idle_time_breakdown(visualize=False)
        trace.get_cuda_kernel_launch_stats(visualize=False)
        trace.get_queue_length_summary()

    return analyze


def torch_tb_profiler() -> Callable[[Path], None]:
    module = importlib.import_module("torch_tb_profiler.profiler.data")

    # Its breakdowns and aggregates, without building its views.
    def analyze(path: Path) -> None:
        module.RunProfileData.parse("worker", "1", str(path), str(path.parent))

    return analyze


def peak_bytes() -> int:
    users = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return 1024 * max(resource.getrusage(user).ru_maxrss for user in users)


if __name__ == "__main__":
    tools = {"HTA": holistic_trace_analysis, "torch-tb-profiler": torch_tb_profiler}
    run = tools[sys.argv[1]]()
    imported = peak_bytes()
    began = time.perf_counter()
    run(Path(sys.argv[2]))
    print(json.dumps([time.perf_counter() - began, peak_bytes() - imported]))
