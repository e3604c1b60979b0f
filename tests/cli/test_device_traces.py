"""Traces of devices that mislead a careless reader, made up after the real ones."""

import pytest

from command import data, rows, stepscope
from made_up import event, on_device, save, trace_of

MS = 1000


def step(number, start, duration):
    return event(f"ProfilerStep#{number}", start, duration, "user_annotation")


def call(name, start, duration, correlation):
    return event(name, start, duration, "cuda_runtime", correlation=correlation)


def launched(name, at, start, duration):
    """An operator at `at`, and its kernel."""
    launch = call("cudaLaunchKernel", at + 2, 5, at)
    return [event("aten::mm", at, 10), launch, on_device(name, start, duration, at)]


def named(what, name, pid, tid=0):
    return {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}


def task(name, start, duration, pid, tid):
    return {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": str(start), "dur": duration}


def saved(events, name="trace.json"):
    return save(name, trace_of(events))


def findings_of(path):
    return {finding["id"]: finding for finding in data("analyze", path)["findings"]}


def step_times(path):
    return [each["parts_us"]["total"] for each in data("analyze", path)["ranks"][0]["steps"]]


def graph_steps(slow_part, length):
    """Each launches a graph of 100 small kernels in 1 ms, and then does `slow_part`."""
    events = []
    for number in range(1, 5):
        at = number * length
        events += [step(number, at, length), call("cudaGraphLaunch", at, MS, at)]
        events += [on_device("small", at + 100 + 9 * index, 2, at) for index in range(100)]
        events += slow_part(at + MS, length - MS - 100)
    return saved(events)


def blocking_copy(at, time):
    return [
        event("aten::copy_", at, time),
        call("cudaMemcpyAsync", at + 5, time - 10, at),
        on_device("Memcpy DtoH (Device -> Pageable)", at + time - 20, 3, at, "gpu_memcpy"),
    ]


SLOW_PARTS = {
    "copy": blocking_copy,
    "allocation": lambda at, time: [call("cudaMalloc", at, time, at)],
    "range": lambda at, time: [event("schedule", at, time, "user_annotation")],
    "operator": lambda at, time: [event("aten::sort", at, time)],
}


@pytest.mark.parametrize("part", SLOW_PARTS)
def test_only_launches_count_as_launching(part):
    assert "tiny-ops" not in findings_of(graph_steps(SLOW_PARTS[part], 401 * MS))


def test_a_graph_launch_costs_its_own_time_at_most():
    finding = findings_of(graph_steps(blocking_copy, 3 * MS))["tiny-ops"]
    assert finding["estimated_saving_us"] == pytest.approx(MS)


def test_a_copy_that_blocks_its_call_is_a_wait_for_the_device():
    events = []
    for at in range(10 * MS, 50 * MS, 10 * MS):
        events += [
            step(at, at, 10 * MS),
            *launched("h884gemm", at, at + 10, 4980),
            event("aten::to", at + 20, 4990),
            call("cudaMemcpyAsync", at + 25, 4975, at + 1),
            on_device("Memcpy DtoH (Device -> Pageable)", at + 4990, 5, at + 1, "gpu_memcpy"),
            call("cudaStreamSynchronize", at + 5001, 4, at + 2),
            *launched("h884gemm", at + 5990, at + 6000, 3990),
        ]
    finding = findings_of(saved(events))["host-sync"]
    assert "aten::to makes the host wait for the device 1 time a step" in finding["message"]
    assert finding["estimated_saving_us"] == pytest.approx(MS)


def four_steps(name, host_time, lost=None):
    """The device takes 100 ms for each. `lost` is the step and place of a launch to leave out."""
    events = []
    for number in range(4):
        at, start = MS + number * host_time, MS + number * 100 * MS
        kernels = [("first", start + 20, 45 * MS - 20), ("last", start + 45 * MS, 55 * MS)]
        events.append(step(number + 1, at, host_time))
        for place, (kernel, *span) in enumerate(kernels):
            operator, launch, work = launched(kernel, at + 10 * place, *span)
            events += [operator, work, *([] if (number, place) == lost else [launch])]
    return saved(events, name)


@pytest.mark.parametrize("host_time", [100 * MS, 10 * MS], ids=["host waits", "host runs ahead"])
@pytest.mark.parametrize("lost", [(0, 0), (2, 0), (3, 1)], ids=["first", "middle", "last"])
def test_a_kernel_without_a_launch_changes_no_step(host_time, lost):
    whole, damaged = four_steps("a.json", host_time), four_steps("b.json", host_time, lost)
    assert step_times(damaged) == step_times(whole) == [100 * MS] * 4
    (comparison,) = data("diff", whole, damaged)["comparisons"]
    assert comparison["step_change"] == 0
    assert not [row for row in comparison["rows"] if row["on_device"]]


def test_work_queued_before_the_trace_is_not_the_first_steps():
    events = [on_device("earlier", MS + 5, 50 * MS - 5, 1)]
    for number in range(4):
        at = MS + number * 10 * MS
        events += [
            step(number, at, 10 * MS),
            *launched("k", at, (51 + 100 * number) * MS, 100 * MS),
        ]
    assert step_times(saved(events)) == [100 * MS] * 4


@pytest.mark.parametrize(
    ("category", "kernel", "transfer", "waits"),
    [
        ("mtia_ccp_events", "pe_exe", "dma_request", ["event_wait", "event_record"]),
        ("kernel", "wait_kernel", "MEMCPY_ASYNC", ["EVENT_WAIT", "NotifyWait"]),
        ("kernel", "memcpy_rows", "MEMCPY_ASYNC", ["EVENT_WAIT"]),
        ("kernel", "memcpy_triton_kernel", "Memcpy HtoD", ["Stream Wait Event"]),
    ],
)
def test_only_kernels_are_compute(category, kernel, transfer, waits):
    events = [step(1, MS, MS), on_device(kernel, MS, 100, 1, category)]
    events.append(on_device(transfer, MS + 100, 200, 2, category))
    events += [on_device(wait, MS + 300, 500, 3, category) for wait in waits]
    path = saved(events)
    (rank,) = data("analyze", path)["ranks"]
    assert (rank["device"]["kernels"], rank["device"]["compute_us"]) == (1, 100)
    assert (rank["mean_step_us"]["kernel"], rank["mean_step_us"]["memcpy"]) == (100, 200)
    assert {name for name, row in rows(path).items() if row["on_device"]} == {kernel, transfer}


def test_gaudis_host_calls_are_not_kernels():
    events = [event("Launch", MS, 500, "hpu_op"), on_device("gemm", MS + 100, 50, 1)]
    assert data("analyze", saved(events))["ranks"][0]["device"]["compute_us"] == 50


HOST = [step(1, MS, MS), event("aten::mm", MS, 100)]


def test_an_ascend_npus_tasks_are_device_work():
    path = saved(
        [
            *HOST,
            task("MatMulV2", MS + 100, 300, 800, 2),
            task("EVENT_WAIT", MS, 900, 800, 3),
            task("hcom_allReduce__1", MS + 400, 70, 800, 4),
            task("MEMCPY_ASYNC", MS + 500, 20, 800, 2),
            task("Computing", MS + 100, 300, 801, 0),
            named("process_name", "Ascend Hardware", 800),
            named("process_name", "Overlap Analysis", 801),
        ]
    )
    analysis = data("analyze", path)
    parts = analysis["ranks"][0]["mean_step_us"]
    assert (parts["kernel"], parts["communication"], parts["memcpy"]) == (300, 70, 20)
    assert {name for name, row in rows(path).items() if not row["on_device"]} == {
        "ProfilerStep*",
        "aten::mm",
    }
    (warning,) = analysis["warnings"]
    assert '1 event of the process "Overlap Analysis" left out' in warning


def test_a_tpus_time_is_counted_once():
    events = [task("ExecuteReplicated", MS, 50, 701, 1), named("process_name", "/host:CPU", 701)]
    for pid in (3, 4):
        events += [
            named("process_name", f"/device:TPU:{pid - 3}", pid),
            named("thread_name", "XLA Modules", pid, 2),
            named("thread_name", "XLA Ops", pid, 3),
            task("SyncTensorsGraph.9", MS, 500, pid, 2),
            task("while.1", MS, 400, pid, 3),
            task("fusion.1", MS + 10, 100, pid, 3),
            task("fusion.2", MS + 200, 100, pid, 3),
        ]
    path = saved(events)
    (rank,) = data("analyze", path)["ranks"]
    assert [(stream["device"], stream["busy_us"]) for stream in rank["streams"]] == [
        (0, 200),
        (1, 200),
    ]
    assert [name for name, row in rows(path).items() if not row["on_device"]] == [
        "ExecuteReplicated"
    ]
    stepscope("merge", path, "-o", "merged.json")
    assert data("analyze", "merged.json")["ranks"] == [rank]


@pytest.mark.parametrize("name", ["Wafer Engine", None])
def test_an_unknown_devices_tasks_are_left_out_with_a_warning(name):
    events = [*HOST, *(task("matmul", MS + 10 * index, 5, 55, 1) for index in range(7))]
    table = data("table", saved([*events, *([named("process_name", name, 55)] if name else [])]))
    assert {row["key"] for row in table["rows"]} == {"ProfilerStep*", "aten::mm"}
    (warning,) = table["warnings"]
    assert f'7 events of the process "{name or 55}" left out' in warning


def stream_of_ten(name, first_duration, duration=100):
    events = []
    for number in range(1, 5):
        at = 2 * MS * number
        events.append(step(number, at, 2 * MS))
        for index in range(10):
            kernel, time = ("next", duration) if index else ("first", first_duration)
            events += launched(kernel, at + 10 * index, at + 100 * (index + 1), time)
    return saved(events, name)


def test_a_kernel_that_runs_over_later_ones_is_counted_once_with_a_warning():
    path = stream_of_ten("wrong.json", 1000)
    table, analysis = data("table", path), data("analyze", path)
    (rank,) = analysis["ranks"]
    assert table["self_device_time_total"] == rank["streams"][0]["busy_us"] == 4 * MS
    assert sum(kernel["total_us"] for kernel in rank["kernels"]) == 4 * MS
    assert rows(path)["aten::mm"]["device_time_total"] == 4 * MS
    assert rows(path)["first"]["device_time_total"] == 4 * MS
    (warning,) = table["warnings"]
    assert '"first" runs over 3.600ms of later work on its stream' in warning
    assert analysis["warnings"] == [warning]
    (comparison,) = data("diff", stream_of_ten("right.json", 100), path)["comparisons"]
    assert comparison["rows"] == []


def test_kernels_that_overlap_at_their_ends_keep_their_times():
    table = data("table", stream_of_ten("hopper.json", 105, 105))
    assert (table["self_device_time_total"], table["warnings"]) == (40 * 105, [])


def test_counters_are_counted_in_a_note():
    ranges = [event("gemm", MS, 0, "cuda_profiler_range", 0, 0) for _ in range(77)]
    reading = {"ph": "C", "name": "power", "pid": 0, "tid": 0, "ts": MS, "args": {"W": 300}}
    path = saved([*HOST, *ranges, reading])
    analysis = data("analyze", path)
    for text in (" ".join(analysis["notes"]), " ".join(data("table", path)["warnings"])):
        assert '77 counter ranges of the category "cuda_profiler_range" left out' in text
        assert "1 counter reading left out" in text
    assert analysis["warnings"] == []


def test_the_empty_step_after_a_loop_is_in_no_percentile():
    path = saved([step(1, 0, 9 * MS), *launched("gemm", 100, 200, 50), step(2, 9 * MS, 50)])
    times = data("analyze", path)["ranks"][0]["step_times"]
    assert [times["mean"], times["p50"], times["max"]] == pytest.approx([9 * MS] * 3, rel=0.01)
