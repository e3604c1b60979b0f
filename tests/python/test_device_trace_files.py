"""The GPU traces that we write keep the rules of other tools, and read back the same."""

import json
import os
from pathlib import Path

import pytest

import stepscope
from command import TRACES, data, needs_traces
from helpers import run_script
from made_up import event, gpu_events, on_device, save, trace_of
from programs import BUILD, marked_lines
from trace_rules import WORK_CATEGORIES, checked_trace

STAND_INS = BUILD / "tests" / "capture" / "cupti" / "stand_ins"
EXPORT = Path("export.0.pt.trace.json")


def checked_export(source):
    stepscope.load(source).export_chrome_trace(EXPORT)
    before, after = (data("analyze", path)["ranks"][0] for path in (source, EXPORT))
    for part in ("device", "streams", "kernels", "launches", "copies", "critical_path"):
        assert after[part] == before[part], part
    return checked_trace(EXPORT)["traceEvents"]


def work_in(events):
    return [each for each in events if each.get("cat") in WORK_CATEGORIES]


def owners_of_work(events):
    """The names of the operators that other tools would credit."""
    operators = [each for each in events if each.get("cat") == "cpu_op"]
    names = {each["args"]["External id"]: each["name"] for each in operators}
    return {names.get(work["args"]["External id"]) for work in work_in(events)}


@needs_traces
@pytest.mark.parametrize(
    "name",
    [
        "alexnet_sync.json.gz",
        "bert_h100.json.gz",
        "gpu_only.json.gz",
        "multi_stream_sync.json.gz",
        "rocm_train.json.gz",
        "triton.json.gz",
        "dlrm_8_ranks/worker0.pt.trace.json.gz",
    ],
)
def test_a_published_trace_exported_again(name):
    assert work_in(checked_export(TRACES / name))


def test_every_kind_of_device_event():
    step_on_stream = event("ProfilerStep#1", 1050, 100, "gpu_user_annotation", 0, 7)
    source = save("all.json", trace_of([*gpu_events(), step_on_stream]))
    assert "aten::mm" in owners_of_work(checked_export(source))
    keys = [{row["key"] for row in data("table", path)["rows"]} for path in (source, EXPORT)]
    assert keys[0] == keys[1]


@pytest.mark.parametrize("pid", [9, 1], ids=["usual", "the program's id is the GPU's"])
def test_kernels_that_overlap_on_a_stream_get_tracks_of_their_own(pid):
    events = [event("cudaGraphLaunch", 1000, 50, "cuda_runtime", pid, 7, correlation=1)]
    events += [on_device("k", 1010 + 100 * index, 105.5, 1, device=1) for index in range(6)]
    events.append(on_device("unlaunched", 2000, 5, 99, device=1))
    work = work_in(checked_export(save("hopper.json", trace_of(events))))
    assert len({each["tid"] for each in work}) == 2
    assert {each["args"]["stream"] for each in work} == {7}


LIVE_JOB = """
    import ctypes, time, torch, stepscope

    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    cupti = ctypes.CDLL("libcupti.so", ctypes.RTLD_GLOBAL)
    launch = cupti._ZN8stand_in6launchEPKcNSt6chrono8durationIlSt5ratioILl1ELl1000000000EEEE
    KERNEL = b"gemm"

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, tensor):
            launch(KERNEL, ctypes.c_int64(5_000_000))
            return tensor

    class Read(torch.autograd.Function):
        @staticmethod
        def forward(context, tensor):
            cupti._ZN8stand_in11synchronizeEv()
            return tensor

    flight = stepscope.FlightRecorderHook(output_dir="flight", activities=["cuda"])
    profiling = stepscope.ProfilingHook(
        output_dir="run", engine="native", activities=["cpu", "cuda"], with_stack=True
    )
    with stepscope.Loop() as loop:
        loop.add(flight)
        loop.add(profiling)
        for _ in range(5):
            with loop.step():
                Product.apply(torch.ones(1))
                Read.apply(torch.ones(1))  # line: wait
                time.sleep(0.002)
        print(flight.save().path)
    profiling.export_chrome_trace("export.0.pt.trace.json")
    """


@pytest.mark.skipif(not STAND_INS.exists(), reason="the stand-in for CUPTI is not built")
def test_a_live_recording_and_its_flight_ring():
    result = run_script(LIVE_JOB, env={**os.environ, "LD_LIBRARY_PATH": str(STAND_INS)})
    steps = sorted(Path("run/traces").iterdir())
    ring = Path(result.stdout.splitlines()[-1])
    for path, kernels in [*((step, 1) for step in steps), (EXPORT, 5), (ring, 5)]:
        events = checked_trace(path)["traceEvents"]
        assert (len(work_in(events)), owners_of_work(events)) == (kernels, {"Product"})
    (summary,) = Path("run").glob("*.summary.json")
    assert json.loads(summary.read_text())["records_device"]
    for path in (summary, "run/traces"):
        analysis = data("analyze", path)
        assert "the host's" not in " ".join(analysis["warnings"])
        (finding,) = (each for each in analysis["findings"] if each["id"] == "host-sync")
        assert finding["location"]["line"] == marked_lines("script.py", "line")["wait"]
