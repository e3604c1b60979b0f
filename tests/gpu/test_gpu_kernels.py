"""Both routes to a GPU's work, against `torch.profiler`. Each profiler has a process of its own."""

import functools

import pytest

from gpu_scripts import result_of
from helpers import run_script

TIME_TOLERANCE = 0.02
each_model = pytest.mark.parametrize("model", ["resnet18", "transformer"])


@functools.cache
def figures(device, profiler, model):
    return result_of("device_figures", device, profiler, model)


@each_model
def test_kernel_counts_equal_torchs(device, engine, model):
    ours, theirs = (figures(device, each, model) for each in (engine, "torch"))
    assert theirs["counts"]
    assert ours["counts"] == theirs["counts"]
    assert ours["dropped"] == 0


@each_model
def test_kernel_times_equal_torchs(device, engine, model):
    ours, theirs = (figures(device, each, model) for each in (engine, "torch"))

    def noise():
        again = result_of("device_figures", device, "torch", model)["total"]
        return (
            f"a second run of torch's differs from its first by {again / theirs['total'] - 1:.2%}"
        )

    # On the CPU, a profiler's own cost is in the times, so any will do.
    tolerance = TIME_TOLERANCE if device == "cuda" else 1000
    assert ours["total"] == pytest.approx(theirs["total"], rel=tolerance), noise()
    # An operator with under a tenth of the time may differ by as much as one with a tenth.
    least = tolerance * theirs["total"] / 10
    assert ours["operators"] == pytest.approx(theirs["operators"], rel=tolerance, abs=least), (
        noise()
    )


def test_device_memory_equals_torchs_but_for_the_allocators_rounding(device, engine):
    ours, theirs = (figures(device, each, "resnet18")["memory"] for each in (engine, "torch"))
    largest = max(theirs, key=theirs.get)
    assert ours[largest] == pytest.approx(theirs[largest], rel=0.1)


@pytest.mark.gpu_only
def test_work_that_outlasts_its_step_is_that_steps_and_no_step_waits(engine):
    run_script(
        f"""
        import stepscope, torch
        square = torch.ones(8192, 8192, device="cuda")
        (square @ square).sum().item()
        profiler = stepscope.Profiler(activities=["cuda"], engine={engine!r}, output_dir="run")
        with profiler:
            for step in range(5):
                for _ in range(step + 1):
                    square @ square
                profiler.step()
            assert not torch.cuda.current_stream().query()
        for source in (profiler, stepscope.load("run/traces")):
            products = [event for event in source.events() if event.name == "aten::mm"]
            assert [event.step for event in products] == [s for s in range(5) for _ in range(s + 1)]
            assert all(one.device_time_total > 10 * one.cpu_time_total for one in products[1:])
        """
    )


@pytest.mark.gpu_only
def test_a_schedule_keeps_queued_work_and_graphs_in_every_cycle_of_a_second_profiler():
    run_script(
        """
        import stepscope, torch
        square = torch.ones(4096, 4096, device="cuda")
        (square @ square).sum().item()
        graph = torch.cuda.CUDAGraph()
        options = {"activities": ["cuda"], "engine": "native"}
        with stepscope.Profiler(**options), torch.cuda.graph(graph):
            square + square
        with stepscope.Profiler(**options, schedule=stepscope.Schedule(wait=4)) as profiler:
            for _ in range(50):
                square @ square
                graph.replay()
                profiler.step()
        kernels = [row for row in profiler.key_averages() if row.on_device]
        assert sum(row.count >= 10 for row in kernels) >= 2, profiler.key_averages().table()
        assert all(row.max < 1e6 for row in kernels)
        assert profiler.profile().losses().dropped_device_records == 0
        """
    )


@pytest.mark.gpu_only
def test_a_budget_and_the_flight_recorder_share_the_collector():
    run_script(
        """
        import stepscope, torch
        small, large = (torch.ones(size, size, device="cuda") for size in (1024, 16384))
        (small @ small).sum().item(), (large @ large).sum().item()
        with stepscope.Loop() as loop:
            flight = loop.add(stepscope.FlightRecorderHook("run", activities=["cuda"]))
            hook = loop.add(
                stepscope.ProfilingHook(activities=["cuda"], engine="native", overhead_budget=0.05)
            )
            for step in range(2000):
                with loop.step():
                    square = large if step == 1500 else small
                    (square @ square).sum().item()
        assert 0 < hook.recorded_steps() < 2000
        (product,) = [row for row in hook.key_averages() if row.key == "aten::mm"]
        assert product.self_device_time_total > 0
        (incident,) = [each for each in flight.incidents() if each.step == 1500]
        assert "while the device ran" in incident.reason, incident.reason
        """
    )


@pytest.mark.gpu_only
def test_beside_torchs_profiler_the_collector_says_that_cupti_is_taken():
    errors = run_script(
        """
        import stepscope, torch
        ones = torch.ones(4, device="cuda")
        with torch.profiler.profile() as theirs:
            with stepscope.Profiler(activities=["cuda"], engine="native") as ours:
                ones + ones
        assert [row.count for row in ours.key_averages() if row.key == "aten::add"] == [1]
        assert any(row.self_device_time_total > 0 for row in theirs.key_averages())
        """
    ).stderr
    assert "CUDA is not recorded, because CUPTI takes one client" in errors


@pytest.mark.gpu_only
def test_kernels_have_their_operators_line_and_a_wait_for_them_has_its_own():
    run_script(
        """
        import inspect, stepscope, torch
        square = torch.ones(4096, 4096, device="cuda", requires_grad=True)
        (square @ square).sum().backward()
        torch.cuda.synchronize()
        with stepscope.Profiler(activities=["cuda"], engine="native", with_stack=True) as profiler:
            for _ in range(200):
                product, product_line = square @ square, inspect.currentframe().f_lineno
                product.sum().backward()
                _, wait_line = torch.cuda.synchronize(), inspect.currentframe().f_lineno
                profiler.step()
        rows = profiler.key_averages(group_by_line=True)
        products = [row for row in rows if row.key == "aten::mm"]
        assert [(row.location.line, row.count) for row in products] == [(product_line, 600)]
        assert products[0].self_device_time_total > 0
        assert profiler.lines().rows[0].location.line == wait_line, profiler.lines()
        """
    )
