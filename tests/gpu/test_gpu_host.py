"""What a program on a GPU gives without our recording it: host rows, and torch's own traces."""

import json
import re
import time
from pathlib import Path

import pytest
import torch

import stepscope
from device_work import wait_for
from helpers import row_of, rows_of
from test_against_torch import MODELS, profiled, training
from test_flops import PRODUCTS, counted_by_torch, flops_of


def cuptis_own_rows(profiler):
    """torch has rows for CUPTI's own work, which is no part of the program. Writes trace.json."""
    profiler.export_chrome_trace("trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    return {event["name"] for event in events if event.get("cat") == "overhead"}


@pytest.mark.parametrize("name", MODELS)
def test_host_rows_equal_torchs(device, name, engine):
    train = training(name, device)
    profiler = profiled(torch.profiler, train)
    overhead = cuptis_own_rows(profiler)
    theirs = [row for row in rows_of(profiler) if row[0] not in overhead]
    if engine == "native":  # Kineto lists calls to CUDA even when asked for the host alone.
        theirs = [row for row in theirs if not re.match("cu(da)?[A-Z]", row[0])]
    assert rows_of(profiled(stepscope, train, engine=engine)) == theirs


@pytest.mark.parametrize("name", MODELS)
def test_device_figures_of_torchs_trace_are_its_own(device, name):
    train = training(name, device)
    with torch.profiler.profile(profile_memory=True) as profiler:
        train(None)
        wait_for(device)
    overhead = cuptis_own_rows(profiler)

    def figures(source):
        return {
            (row.key, str(row.device_type), figure): getattr(row, figure)
            for row in source.key_averages()
            if row.key not in overhead
            for figure in ("count", "self_device_time_total", "self_device_memory_usage")
        }

    theirs = figures(profiler)
    assert any(device.upper() in kind for _, kind, _ in theirs)
    assert figures(stepscope.load("trace.json")) == pytest.approx(theirs, abs=0.01)


@pytest.mark.gpu_only
@pytest.mark.parametrize("name", ["resnet18", "transformer"])
def test_the_autograd_threads_work_has_its_layer_phase_and_flops(name):
    model, inputs = MODELS[name]()
    profiler = stepscope.Profiler(activities=["cpu"], with_flops=True)
    profiler.watch(model, "net")
    model, inputs = model.cuda(), inputs.cuda()

    def work():
        model(inputs).sum().backward()

    with profiler:
        for _ in range(2):
            work()
            with torch.no_grad():
                torch._foreach_mul_(list(model.parameters()), 1.0)
            profiler.step()
    assert flops_of(profiler, PRODUCTS) == 2 * counted_by_torch(work)
    rows = profiler.key_averages(group_by_layer=True, group_by_phase=True)
    products = [row for row in rows if row.flops and any(word in row.key for word in PRODUCTS)]
    assert {row.phase for row in products} == {"forward", "backward"}
    assert all(row.layer.startswith("net.") and row.flops_per_second is None for row in products)
    phases = {phase.name for phase in stepscope.analyze(profiler).ranks[0].mean_phases}
    assert phases == {"forward", "backward", "optimizer", "remainder"}


@pytest.mark.gpu_only
def test_torchs_trace_gives_device_rates_and_what_held_the_devices_memory():
    square = torch.ones(2048, 2048, device="cuda")
    square @ square
    with torch.profiler.profile(record_shapes=True, profile_memory=True) as profiler:
        square @ square
        torch.cuda.synchronize()
    profiler.export_chrome_trace("trace.json")
    row = row_of(stepscope.load("trace.json"), "aten::mm")
    assert row.flops_per_second == pytest.approx(2 * 2048**3 / row.device_time_total * 1e6)
    memory = stepscope.analyze("trace.json").ranks[0].memory[-1]
    assert memory.device == 0
    assert {held.op: held.bytes for held in memory.alive_at_peak}["aten::matmul"] == square.nbytes


@pytest.mark.gpu_only
def test_the_monitor_reads_the_real_driver():
    held = torch.ones(2**28, device="cuda")
    with stepscope.Loop() as loop:
        monitor = loop.add(stepscope.SystemMonitorHook(interval=0.1))
        end = time.monotonic() + 2
        while time.monotonic() < end:
            with loop.step():
                held.add_(1).sum().item()
    peaks = monitor.peaks()
    assert peaks["gpu0_percent"] > 0
    assert held.nbytes < peaks["gpu0_memory_bytes"] <= torch.cuda.mem_get_info()[1]
    assert 10 < peaks["gpu0_watts"] < 2000
    assert 0 < peaks["gpu0_celsius"] < 120
