"""`recompile` and `graph-break`, with the real compiler. Its eager backend has the same guards."""

import gc
import json
import os
import re
import sys
import time
from pathlib import Path

import pytest
import torch

import stepscope
from helpers import ONES, write_script
from programs import marked_lines, run

LINES = marked_lines(__file__, "line")


@pytest.fixture(autouse=True)
def forget_compiled_code():
    torch.compiler.reset()


def compiled(function, **options):
    return torch.compile(function, **{"backend": "eager", **options})


def profiled(work, steps=6, **options):
    with stepscope.Profiler(**options) as profiler:
        for step in range(steps):
            work(step)
            profiler.step()
    return profiler


def found(source):
    return {finding.id: finding for finding in stepscope.analyze(source).findings}


def about_compiling(source):
    return {"recompile", "graph-break"} & set(found(source))


def place(finding):
    return finding.location.file, finding.location.line


def tagged(values, tag):
    values = values.sin()
    return values + 1 if tag == "first" else values  # line: tag


def scaled(values, factor):
    return values * factor


def branching(values):
    values = values.sin()
    if values.sum() > 0:  # line: branch
        values = values.cos()
    return values


def looping(values):
    for _ in range(3):
        print(end="")  # line: print
        values = values.sin()
    return values


def slow_backend(graph, inputs):
    end = time.thread_time() + 0.1
    while time.thread_time() < end:  # The user's own code, and garbage, inside the compiler.
        gc.collect(0)
    return graph


def test_a_string_argument_is_a_one_off_cost_with_its_guard_and_line(engine):
    function = compiled(tagged, backend=slow_backend)
    with stepscope.Profiler():  # More names than samples have labels for.
        for number in range(2100):
            with stepscope.Scope(f"range {number}"):
                pass

    def work(step):
        function(ONES, f"tag{step // 8}")
        time.sleep(0.002)

    profiler = profiled(work, 32, output_dir="run", record_shapes=True, engine=engine)
    findings = found(profiler)
    finding = findings["recompile"]
    assert "compiled tagged() again 3 times, in steps 8 to 24" in finding.message
    assert "tag == 'tag2'" in finding.message
    assert "string" in finding.change_in_python
    assert place(finding) == (__file__, LINES["tag"])
    assert finding.estimated_saving_us is None
    assert 300_000 < finding.one_off_cost_us < profiler.key_averages().compilation_time()
    assert not {"shape-churn", "gc"} & set(findings)
    assert all((each.estimated_saving_us or 0) < 9000 for each in findings.values())
    for files in ("run", *Path("run").glob("*.summary.json")):
        assert found(files)["recompile"] == finding
    assert "does not say which guard" in found("run/traces")["recompile"].message
    assert "recompile: a one-off cost of " in run("stepscope", "analyze", "run").stdout


def test_each_new_shape_until_the_limit():
    function = compiled(lambda values: values * 2, dynamic=False)
    finding = found(profiled(lambda step: function(ONES.repeat(step + 1)), 12))["recompile"]
    assert "again 7 times" in finding.message
    assert "size mismatch at index 0" in finding.message
    assert "hit the recompile limit" in finding.message
    assert "dynamic=True" in finding.change_in_python
    assert finding.location.file == __file__


def test_advice_fits_the_guard():
    class Counting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.count = 0

        def forward(self, values):
            return values * self.count

    def count_up(step):
        model.count = step
        function(ONES)

    model = Counting()
    function = compiled(model)
    assert "number as a tensor" in found(profiled(count_up, 4))["recompile"].change_in_python
    function = compiled(scaled)
    dtypes = [torch.float32, torch.float32, torch.float64]
    profiler = profiled(lambda step: function(ONES.to(dtypes[step]), 2), 3)
    assert "one dtype" in found(profiler)["recompile"].change_in_python


def test_dynamic_shapes_and_eval_mode_are_healthy():
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout())
    function = compiled(model)

    def work(step):
        function(torch.ones(8 if step < 3 else 2 + step, 4)).sum().backward()
        if step % 4 == 2:
            model.eval()
            with torch.no_grad():
                function(torch.ones(16, 4))
                function(torch.ones(5, 4))
            model.train()

    assert not about_compiling(profiled(work, 12))


def test_layers_that_share_their_code_are_healthy():
    layers = [compiled(torch.nn.Linear(size, size + 1)) for size in range(4, 8)]
    network = torch.nn.Sequential(*layers)
    assert not about_compiling(profiled(lambda _: network(ONES)))


def test_a_break_in_steps_has_its_reason_and_line_even_if_it_was_compiled_earlier():
    function = compiled(branching)
    function(ONES)
    with stepscope.profiler.profile() as profiler:
        for _ in range(4):
            function(ONES)
            profiler.step()
    finding = found(profiler)["graph-break"]
    assert "Data-dependent branching" in finding.message
    assert "ran 4 times" in finding.message
    assert "torch.where" in finding.change_in_python
    assert place(finding) == (__file__, LINES["branch"])
    assert (finding.estimated_saving_us, finding.one_off_cost_us) == (None, None)


@pytest.mark.parametrize("broken", [branching, looping])
@pytest.mark.parametrize("only_step", [0, 3])
def test_a_break_in_one_step_is_no_finding(broken, only_step):
    once, always = compiled(broken), compiled(scaled)

    def work(step):
        for _ in range(20 if step == only_step else 0):
            once(ONES)
        always(ONES, 2)
        broken(ONES)

    assert not about_compiling(profiled(work, sample_rate=0))


@pytest.mark.skipif(sys.version_info < (3, 12), reason="only samples show such calls")
def test_a_break_in_a_loop_leaves_its_function_eager():
    function = compiled(looping)
    finding = found(profiled(lambda _: function(ONES)))["graph-break"]
    assert "`print`" in finding.message
    assert "looping() runs eagerly" in finding.message
    assert place(finding) == (__file__, LINES["print"])


def test_torchs_own_trace_gives_the_cost_without_the_guard():
    function = compiled(tagged, backend=slow_backend)
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=14, repeat=1)
    with torch.profiler.profile(schedule=schedule) as profiler:
        for step in range(15):
            function(ONES, f"tag{step // 4}")
            time.sleep(0.002)
            profiler.step()
    profiler.export_chrome_trace("trace.json")
    findings = found("trace.json")
    assert "again 3 times" in findings["recompile"].message
    assert findings["recompile"].one_off_cost_us > 300_000
    assert all((each.estimated_saving_us or 0) < 20_000 for each in findings.values())


@pytest.mark.parametrize(
    "damage", [7, "text", [], {"recompiles": [{"step": 1e30, "count": -1}, 3]}]
)
def test_a_damaged_log_is_survived(damage):
    profiled(lambda _: ONES + ONES, output_dir="run")
    (summary,) = Path("run").glob("*.summary.json")
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"compiler": damage}))
    assert stepscope.analyze(summary).ranks[0].step_times.mean > 0


@pytest.mark.alone
def test_run_sees_a_late_recompile_on_one_rank_and_blames_no_other():
    script = write_script(
        """
        import os, time, torch, torch.distributed as dist

        def backend(graph, inputs):
            time.sleep(0.5)
            return graph

        @torch.compile(backend=backend)
        def loss_of(weight, tag):
            return weight.sum() * len(tag)  # at: tag

        @torch.compile(backend="eager")
        def clipped(loss):
            return loss / 2 if loss > 100 else loss  # at: branch

        @torch.compile(backend="eager")
        def initial(values):
            print(end="")
            return values * 2

        def train(rank):
            dist.init_process_group("gloo", "file://" + os.path.abspath("store"), None, 2, rank)
            weight = sum(initial(torch.ones(4)) for _ in range(5)).requires_grad_()
            optimizer = torch.optim.SGD([weight], lr=0.01)
            for step in range(330):
                tag = "a" * (1 + (rank == 1) * ((step >= 50) + (step >= 300)))
                clipped(loss_of(weight, tag)).backward()
                dist.all_reduce(weight.grad)
                optimizer.step()
            dist.destroy_process_group()

        torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
        """
    )
    lines = marked_lines("script.py", "at")
    result = run("stepscope", "run", "--", *script, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    findings = found("profile")
    recompile, graph_break = findings["recompile"], findings["graph-break"]
    assert "again 2 times, in steps 50 to 300" in recompile.message
    assert (recompile.ranks, recompile.location.line) == ([1], lines["tag"])
    assert (graph_break.ranks, graph_break.location.line) == ([0, 1], lines["branch"])
    assert "print" not in graph_break.message
    assert re.search(r"recompile(: a one-off cost|\s+at\s)", result.stdout)
    assert "ecompil" not in result.stderr
    assert "straggler" not in findings
    assert recompile.one_off_cost_us > 1e6
