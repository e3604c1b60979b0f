"""The fields of single events, against torch's own and against published GPU traces."""

import gzip
import json
import os
import pickle
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import torch
from torch._C._profiler import _RecordFunctionFast
from torch.profiler import DeviceType

import stepscope
from command import TRACES, needs_traces
from made_up import event, gpu_events, save, trace_of
from trace_rules import checked_trace

CPU = [stepscope.ProfilerActivity.CPU]


def program():
    x = torch.ones(4, 4, requires_grad=True)
    with stepscope.record_function("range", "text"):
        torch.add(x, 1.5, alpha=2).sum(dim=[0, 1], keepdim=True).backward()
        torch.nn.functional.gelu(x, approximate="tanh")
        torch.nn.functional.interpolate(x[None, None], scale_factor=1.5)
        torch.nn.functional.conv2d(torch.ones(1, 1, 5, 5), torch.ones(1, 1, 3, 3), stride=2)
        torch._foreach_add([x.detach()] * 2, [1.25, 2])
        torch.zeros([1] * 31)
        for value in (1 - 2j, float("-inf"), 1e-7, 0.1, 2.0, 1e22, -(2**63), True):
            torch.full((2,), value)


def recorded(make, **options):
    with make(activities=CPU, **options) as profiler:
        program()
    return profiler


def fields(source, *names):
    """As text, which tells 2 from 2.0 and 1 from True."""
    return [repr([getattr(each, name) for name in ("name", *names)]) for each in source.events()]


@pytest.fixture(scope="module")
def theirs():
    return recorded(torch.profiler.profile, record_shapes=True)


@pytest.mark.parametrize("with_flops", [False, True])
def test_values_are_torchs_live_and_from_our_trace(theirs, engine, with_flops):
    ours = recorded(stepscope.profile, record_values=True, engine=engine, with_flops=with_flops)
    names = ("concrete_inputs", "kwinputs", "scope", "device_index", "kernels")
    assert fields(ours, *names) == fields(theirs, *names)
    ours.export_chrome_trace("t.0.pt.trace.json")
    checked_trace(Path("t.0.pt.trace.json"))
    assert fields(stepscope.load("t.0.pt.trace.json"), *names) == fields(theirs, *names)


@pytest.mark.parametrize("with_stack", [False, True])
def test_values_from_torchs_trace(with_stack):
    theirs = recorded(torch.profiler.profile, record_shapes=True, with_stack=with_stack)
    theirs.export_chrome_trace("t.json")
    names = ("concrete_inputs", "scope", "device_index")
    expected = [each for each in theirs.events() if not getattr(each, "is_python_function", False)]
    assert fields(stepscope.load("t.json"), *names) == [
        repr([getattr(each, name) for name in ("name", *names)]) for each in expected
    ]


def test_values_that_were_not_recorded_are_none_and_never_wrong(theirs, engine):
    ours = recorded(stepscope.profile, record_shapes=True, engine=engine).events()
    for mine, other in zip(ours, theirs.events(), strict=True):
        has_scalars = any(value is not None for value in other.concrete_inputs)
        assert mine.concrete_inputs == (None if has_scalars else other.concrete_inputs)
        assert mine.kwinputs == ({} if mine.name.startswith("aten::") else None)


def test_without_shapes_there_are_no_values_as_in_torch(engine):
    ours, theirs = recorded(stepscope.profile, engine=engine), recorded(torch.profiler.profile)
    names = ("concrete_inputs", "kwinputs", "scope")
    assert fields(ours, *names) == fields(theirs, *names)
    assert [each.id for each in ours.events()] == list(range(1, len(ours.events()) + 1))
    assert {each.device_index for each in ours.events()} == {os.getpid()}


def test_keywords():
    keywords = {"count": 1, "rate": 0.5, "flag": True, 'a "name"': "é\\\n", "list": ["a, b", "c"]}

    def seen_by(profiler):
        with profiler, _RecordFunctionFast("kernel", [3], keywords):
            pass
        (only,) = profiler.events()
        return only.concrete_inputs, only.kwinputs

    ours = stepscope.profile(activities=CPU, record_values=True, engine="kineto")
    theirs = torch.profiler.profile(activities=CPU, record_shapes=True)
    assert seen_by(ours) == seen_by(theirs) == ([3], keywords)
    ours.export_chrome_trace("t.json")
    assert stepscope.load("t.json").events()[0].kwinputs == keywords


def test_values_take_no_rows(engine):
    ones = torch.ones(2)
    with stepscope.Profiler(record_values=True, max_keys=8, engine=engine) as profiler:
        for step in range(30):
            for index in range(100):
                ones.fill_(100 * step + index)
            profiler.step()
    assert profiler.profile().losses().unkeyed_calls == 0
    (row,) = [each for each in profiler.key_averages(True) if each.key == "aten::fill_"]
    assert (row.count, row.input_shapes) == (3000, [[2], []])
    values = [each.concrete_inputs[1] for each in profiler.events() if each.name == "aten::fill_"]
    assert values == list(range(3000))


def test_a_file_keeps_a_limited_number_of_values_and_survives_odd_ones():
    def call(at, values):
        inputs = {"Input_Dims": [[]], "Input_type": ["Scalar"], "Concrete_Inputs": values}
        return event("aten::x", 10 * at + 1, 5, **inputs)

    odd = [["[1, x]"], ["9" * 5000], ['["' + "[" * 99], ["1", "2"], 7, {"a": 1}]
    calls = [call(at, values) for at, values in enumerate(odd + [[str(n)] for n in range(20_000)])]
    profile = stepscope.load(save("t.json", calls))
    values = [each.concrete_inputs for each in profile.events()]
    assert values[:7] == [*odd[:3], None, None, None, [0]]
    assert values[-1] is None
    assert [row.count for row in profile.key_averages(True)] == [len(calls)]


def test_device_work_is_listed_only_when_asked_and_counted_once():
    profile = stepscope.load(save("t.json", trace_of(gpu_events())))
    host, everything = profile.events(), profile.events(include_device_work=True)
    assert not any(each.on_device for each in host)
    assert [each.start for each in everything] == sorted(each.start for each in everything)
    gemms = [each for each in everything if each.name == "gemm"]
    assert [
        (each.step, each.device_type, each.cpu_time_total, each.cuda_time) for each in gemms
    ] == [(step, DeviceType.CUDA, 0, 100.25) for step in (1, 2, 3)]
    totals = [
        [line for line in each.table().splitlines() if "time total" in line]
        for each in (host, everything)
    ]
    assert totals[0] == totals[1] != []
    product = next(each for each in host if each.name == "aten::mm")
    assert product.kernels == [("gemm", 0, 100.25), ("Memcpy HtoD", 0, 2)]
    assert pickle.loads(pickle.dumps(product)).kernels[0].duration == 100.25


@pytest.mark.parametrize("device", ["cuda", "xpu", "privateuse1"])
@pytest.mark.parametrize("key", ["{}_time_total", "self_{}_time_total", "{}_time"])
def test_every_devices_spelling_sorts(device, key):
    profile = stepscope.load(save("t.json", trace_of(gpu_events())))
    for rows in (profile.key_averages(), profile.events()):
        table = rows.table(sort_by=key.format(device))
        assert table == rows.table(sort_by=key.format("device")) != rows.table()


@needs_traces
@pytest.mark.parametrize("name", ["bert_h100", "bert_mi300", "ddp_nccl", "rocm_train"])
def test_kernels_are_those_that_a_published_trace_gives_each_operator(name):
    """torch gives a kernel to the operator that has its external id. We go by its launch."""
    path = TRACES / f"{name}.json.gz"
    slices = [
        each
        for each in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
        if each["ph"] == "X"
    ]
    work = [each for each in slices if each["cat"] in ("kernel", "gpu_memcpy", "gpu_memset")]
    operators = {
        each["args"]["External id"]: each["name"]
        for each in slices
        if each["cat"] in ("cpu_op", "user_annotation")
    }
    expected = defaultdict(Counter)
    for each in work:
        if operator := operators.get(each["args"].get("External id")):
            expected[operator][each["name"], each["args"]["device"], round(each["dur"], 3)] += 1

    events = stepscope.load(path).events(include_device_work=True)
    found = defaultdict(Counter)
    for each in events:
        if each.kernels:
            found[each.name].update(map(tuple, each.kernels))
        if not each.on_device:
            own = sum(kernel.duration for kernel in each.kernels)
            assert each.self_cuda_time_total == pytest.approx(own)
            below = sum(child.cuda_time_total for child in each.cpu_children)
            assert each.cuda_time == each.cuda_time_total == pytest.approx(own + below)
    assert found == expected != {}
    assert Counter(
        (each.name, each.device_index, each.device_resource_id, each.cuda_time_total)
        for each in events
        if each.on_device and not each.is_user_annotation
    ) == Counter(
        (each["name"], each["args"]["device"], each["args"]["stream"], round(each["dur"], 3))
        for each in work
    )
