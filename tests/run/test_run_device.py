"""The device is recorded by default. A stand-in plays CUPTI and the driver."""

import re
import sys
import textwrap

import pytest

import stepscope
from programs import BUILD, run

STAND_INS = BUILD / "tests" / "capture" / "cupti" / "stand_ins"
pytestmark = pytest.mark.skipif(not STAND_INS.exists(), reason="the build has no stand-ins")

PROGRAM = f"""
import ctypes, time

driver = ctypes.CDLL("{STAND_INS}/libcuda.so")
cupti = ctypes.CDLL("{STAND_INS}/libcupti.so")
import torch

model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

def launch(name="product"):
    with torch.profiler.record_function(name):
        cupti.stand_in_launch(ctypes.c_int64(1000))

def step(on_device=True):
    optimizer.zero_grad()
    loss = model(torch.ones(4)).sum()
    if on_device:
        launch()
    loss.backward()
    optimizer.step()
"""


def run_program(body, *options):
    program = PROGRAM + textwrap.dedent(body) + "\nassert driver.stand_in_driver_starts() == 0"
    return run("stepscope", "run", "-o", "profile", *options, "--", sys.executable, "-c", program)


def rows_of(path):
    return {row.key: row for row in stepscope.load(path).key_averages()}


def test_every_recorded_step_has_its_kernel_and_cupti_is_off_in_the_rest():
    result = run_program(
        """
        driver.stand_in_start_cuda()
        for _ in range(150):
            step()
        while cupti.stand_in_enabled_kinds():
            step()
            time.sleep(0.01)
        """,
        "--sample-rate",
        "0",
    )
    assert re.search(r"by their kernels' time.*\n.* 100%  product", result.stdout), result.stdout
    for path in ("profile", "profile/traces"):
        rows = rows_of(path)
        assert rows["gemm"].count == rows["product"].count >= 100
        assert rows["product"].self_device_time_total == pytest.approx(rows["gemm"].count)
    assert stepscope.load("profile").losses().dropped_device_records == 0


def test_work_that_is_still_queued_when_the_process_exits_is_kept():
    run_program("""
        driver.stand_in_start_cuda()
        for _ in range(10):
            step()
            cupti.stand_in_launch(ctypes.c_int64(50_000_000))
        ctypes.CDLL(None).exit(0)  # As a C++ program ends.
    """)
    assert stepscope.load("profile").losses().dropped_device_records == 0
    assert rows_of("profile")["gemm"].count == 20


def test_requests_have_their_kernels():
    run_program(
        """
        driver.stand_in_start_cuda()
        for _ in range(20):
            with torch.profiler.record_function("request"):
                model(torch.ones(4))
                launch()
        """,
        "--request",
        "request",
    )
    assert rows_of("profile")["gemm"].count == 20


@pytest.mark.parametrize(
    ("start", "options"), [("pass", []), ("driver.stand_in_start_cuda()", ["--host-only"])]
)
def test_cupti_is_left_alone_if_the_device_is_unused_or_unwanted(start, options):
    run_program(
        f"""
        {start}
        for _ in range(10):
            step(on_device=False)
            assert cupti.stand_in_enabled_kinds() == 0
        """,
        *options,
    )


def test_the_collector_gives_way_to_the_programs_own_torch_profiler():
    result = run_program("""
        driver.stand_in_start_cuda()
        for _ in range(5):
            step()
        with torch.profiler.profile() as theirs:
            assert cupti.stand_in_enabled_kinds() == 0
            for _ in range(5):
                step()
        assert [row.count for row in theirs.key_averages() if row.key == "product"] == [5]
    """)
    assert "because CUPTI takes one client" in result.stderr
    rows = rows_of("profile")
    assert (rows["product"].count, rows["gemm"].count) == (10, 5)


def test_a_hook_and_an_adapter_record_the_device_and_give_way_too():
    program = PROGRAM + textwrap.dedent("""
        import stepscope, stepscope.ignite
        from ignite.engine import Engine

        def kernels(source):
            return [row.count for row in source.key_averages() if row.on_device]

        driver.stand_in_start_cuda()
        engine = Engine(lambda _engine, _batch: step())
        adapter = stepscope.ignite.StepscopeHandler()
        adapter.attach(engine)
        engine.run(range(6))
        assert kernels(adapter) == [6]

        with stepscope.Loop() as loop:
            hook = loop.add(stepscope.ProfilingHook())
            for _ in loop.epoch(range(3)):
                step()
            with torch.profiler.profile():
                assert cupti.stand_in_enabled_kinds() == 0
        assert kernels(hook) == [3]
        assert driver.stand_in_driver_starts() == 0
    """)
    assert "because CUPTI takes one client" in run(sys.executable, "-c", program).stderr
