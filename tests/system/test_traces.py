import shutil
import time
from pathlib import Path

import pytest

from programs import BUILD, run, run_with_viewers
from trace_rules import checked_trace, slice_names

CONVOLUTIONS_IN_A_STEP = 6


def trace_of_step(demo, step):
    (path,) = demo.traces.glob(f"*.{step}.pt.trace.json")
    return path


def test_the_demo_writes_a_valid_trace_for_each_step(demo):
    assert len(list(demo.traces.iterdir())) == 5
    for step in range(2, 7):
        trace = checked_trace(trace_of_step(demo, step))
        names = slice_names(trace)
        assert {"data", "forward", "backward", "optimizer", f"ProfilerStep#{step}"} <= set(names)
        assert {"aten::conv2d", "aten::batch_norm", "aten::relu"} <= set(names)
        assert ("validation" in names) == (step == 3)
        unix_seconds = (
            trace["baseTimeNanoseconds"] / 1e9 + float(trace["traceEvents"][-1]["ts"]) / 1e6
        )
        assert abs(time.time() - unix_seconds) < 3600


def test_arrows_join_operators_to_their_backward_nodes(demo):
    events = checked_trace(trace_of_step(demo, 4))["traceEvents"]
    names = {(event["tid"], event["ts"]): event["name"] for event in events if event["ph"] == "X"}
    ends = {
        (event["id"], event["ph"]): names[event["tid"], event["ts"]]
        for event in events
        if event.get("cat") == "fwdbwd"
    }
    arrows = [(ends[flow, "s"], ends[flow, "f"]) for flow, phase in ends if phase == "s"]
    assert arrows.count(("aten::convolution", "ConvolutionBackward0")) == CONVOLUTIONS_IN_A_STEP
    assert ("aten::relu", "ReluBackward0") in arrows
    assert ("aten::addmm", "AddmmBackward0") in arrows


def load_with(tool, path):
    return run_with_viewers(Path(__file__).with_name("load_in_viewers.py"), tool, path)


@pytest.fixture
def lone_trace(demo, tmp_path):
    return Path(shutil.copy(trace_of_step(demo, 4), tmp_path))


def test_a_gzipped_cycle_with_a_rank_loads_in_both(tmp_path):
    run(BUILD / "tests" / "scenarios", "gzip-cycle", "native", tmp_path)
    (path,) = (tmp_path / "traces").iterdir()
    assert slice_names(checked_trace(path)).count("aten::convolution") == 3
    assert load_with("tensorboard", path)["steps"] == ["0", "1", "2"]
    # HolisticTraceAnalysis drops the last of several steps.
    assert load_with("hta", path) == {"rank": 5, "convolutions": 2}


def test_holistic_trace_analysis_loads_it(lone_trace):
    assert load_with("hta", lone_trace) == {"rank": 0, "convolutions": CONVOLUTIONS_IN_A_STEP}


def test_a_runs_steps_merged_for_each_rank_load_in_both(demo, tmp_path):
    run(BUILD / "bin" / "stepscope", "merge", demo.traces.parent, "--per-rank", "-o", tmp_path)
    (path,) = tmp_path.iterdir()
    assert load_with("tensorboard", path)["steps"] == ["2", "3", "4", "5", "6"]
    assert load_with("hta", path)["convolutions"] >= 4 * CONVOLUTIONS_IN_A_STEP


def test_the_tensorboard_plugin_loads_it(lone_trace):
    seen = load_with("tensorboard", lone_trace)
    assert seen["steps"] == ["4"]
    assert seen["convolutions"] == CONVOLUTIONS_IN_A_STEP
    assert {"overall", "operator", "trace"} <= set(seen["views"])
