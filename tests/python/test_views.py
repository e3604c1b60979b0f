"""Hard programs, on which live tables, summaries and traces must give the same, right answer."""

import json
import time
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.func import grad, vmap
from torch.utils._python_dispatch import TorchDispatchMode

import stepscope
from helpers import counts, row_of, run_script, write_script
from programs import run

WEIGHTS = torch.ones(16, 32)
FLOPS_OF_A_PRODUCT = 2 * 4 * 16 * 32


def phases_of(source):
    (rank,) = stepscope.analyze(source).ranks
    return {phase.name: phase.time_us for phase in rank.mean_phases}


def flops_of(source):
    return sum(
        row.flops or 0 for row in source.key_averages() if row.key.endswith(("mm", "matmul"))
    )


@pytest.mark.parametrize("recorder", ["torch", "native", "kineto"])
@pytest.mark.parametrize("place", ["first", "before backward", "last"])
def test_a_closure_is_forward_and_backward_and_its_python_is_not_the_optimizers(recorder, place):
    model = nn.Linear(8, 8)
    optimizer = torch.optim.Adam(model.parameters())

    def closure():
        time.sleep(0.05 * (place == "first"))
        optimizer.zero_grad()
        loss = model(torch.ones(8)).sum()
        time.sleep(0.05 * (place == "before backward"))
        loss.backward()
        time.sleep(0.05 * (place == "last"))
        return loss

    options = {} if recorder == "torch" else {"engine": recorder}
    with (torch.profiler if recorder == "torch" else stepscope).profile(**options) as profiler:
        optimizer.step(closure)
    profiler.export_chrome_trace("trace.json")
    profile = stepscope.load("trace.json")
    step = row_of(profile, "Optimizer.step#Adam.step")
    phases = phases_of(profile)
    assert step.self_cpu_time_total <= step.cpu_time_total - 50_000
    assert phases["optimizer"] <= step.cpu_time_total - 50_000
    assert {"forward", "backward"} <= phases.keys()
    by_phase = {(row.key, row.phase) for row in profile.key_averages(group_by_phase=True)}
    assert {
        ("aten::addmm", "forward"),
        ("aten::mm", "backward"),
        ("aten::addcdiv_", "optimizer"),
    } <= by_phase


def test_every_convolution_of_a_gan_is_forward_in_the_summary_and_in_the_traces():
    script = write_script("""
        import torch
        maker, judge = (torch.nn.Conv2d(3, 3, 3, padding=1) for _ in range(2))
        makers, judges = (torch.optim.Adam(model.parameters()) for model in (maker, judge))
        for _ in range(8):
            fake = maker(torch.randn(2, 3, 8, 8))
            judges.zero_grad()
            (judge(torch.ones(2, 3, 8, 8)).mean() - judge(fake.detach()).mean()).backward()
            judges.step()
            makers.zero_grad()
            judge(fake).mean().backward()
            makers.step()
    """)
    run("stepscope", "run", "--", *script)
    for path in (*Path("profile").glob("*.summary.json"), "profile/traces"):
        rows = stepscope.load(path).key_averages(group_by_phase=True)
        assert {row.phase for row in rows if row.key == "aten::convolution"} == {"forward"}


JOB = """
    import os, time
    import torch
    import torch.distributed as dist

    def train(rank):
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.set_num_threads(1)
        store = dist.FileStore("store", {ranks})
        dist.init_process_group("gloo", store=store, rank=rank, world_size={ranks})
        model = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(3)))
        {set_up}
        optimizer = torch.optim.SGD(model.parameters(), lr=0)
        dist.barrier()
        for _ in range(12):
            {step}
            optimizer.step()
        dist.destroy_process_group()

    if __name__ == "__main__":
        torch.multiprocessing.start_processes(train, nprocs={ranks}, start_method="fork")
"""


def run_job(ranks, step, set_up="pass"):
    """Returns what `run` printed, and the analyses of the summaries and of the traces."""
    script = write_script(JOB.format(ranks=ranks, step=step, set_up=set_up))
    output = run("stepscope", "run", "--", *script, timeout=300).stdout
    summaries = stepscope.load("profile", with_events=False)
    return output, [stepscope.analyze(summaries), stepscope.analyze("profile/traces")]


@pytest.mark.alone
@pytest.mark.parametrize(("delay", "stragglers"), [("0.2 * rank", [1]), ("0.3", [])])
def test_fsdp_ranks_get_one_verdict_from_run_from_summaries_and_from_traces(delay, stragglers):
    output, analyses = run_job(
        2,
        set_up="from torch.distributed.fsdp import fully_shard;"
        "[fully_shard(each) for each in (*model, model)]",
        step=f"time.sleep({delay}); model(torch.ones(8)).sum().backward()",
    )
    # It is only named if other findings take the screen's room.
    assert (
        "straggler" in output.partition("Findings")[2].replace("for the straggler", "")
    ) == bool(stragglers)
    assert [analysis.stragglers for analysis in analyses] == [stragglers] * 2
    # Only samples see the sleep, and traces hold none.
    assert "slow-code" in [finding.id for finding in analyses[0].findings]
    from_summaries, from_traces = (
        [
            (finding.id, finding.message)
            for finding in analysis.findings
            if finding.id not in ("unsteady", "slow-code")
        ]
        for analysis in analyses
    )
    assert from_summaries == from_traces


@pytest.mark.alone
def test_only_the_slow_rank_of_two_groups_is_a_straggler():
    _, analyses = run_job(
        4,
        set_up="groups = [dist.new_group([0, 1]), dist.new_group([2, 3])]",
        step="time.sleep(0.5 if rank == 1 else 0.25);"
        "dist.all_reduce(torch.ones(4), group=groups[rank // 2])",
    )
    assert [analysis.stragglers for analysis in analyses] == [[1], [1]]


def test_a_wait_in_recv_is_communication():
    _, analyses = run_job(
        2,
        step="dist.recv(torch.ones(4), 0) if rank else "
        "(time.sleep(0.03), dist.send(torch.ones(4), 1))",
    )
    receives = row_of(stepscope.load("profile", rank=1), "gloo:recv")
    for analysis in analyses:
        phases = {phase.name: phase.time_us for phase in analysis.ranks[1].mean_phases}
        assert 12 * phases["communication"] >= receives.cpu_time_total - 1


@pytest.mark.parametrize("recorder", ["torch", "native", "kineto"])
def test_vmap_of_grad_counts_every_sample(recorder):
    def profile(work):
        options = (
            {"record_shapes": True}
            if recorder == "torch"
            else {"with_flops": True, "engine": recorder}
        )
        with (torch.profiler if recorder == "torch" else stepscope).profile(**options) as profiler:
            work()
        profiler.export_chrome_trace("trace.json")
        return stepscope.load("trace.json", with_flops=True)

    gradient = grad(lambda weights, sample: (sample @ weights).sum())
    samples = torch.ones(10, 4, 16)
    assert flops_of(profile(lambda: gradient(WEIGHTS, samples[0]))) == 2 * FLOPS_OF_A_PRODUCT
    assert flops_of(profile(lambda: vmap(gradient, in_dims=(None, 0))(WEIGHTS, samples))) == 81_920


class PassThrough(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        return function(*arguments, **(keywords or {}))


def test_an_operator_that_a_dispatch_mode_calls_again_counts_once(engine):
    inputs = torch.ones(4, 16)
    with stepscope.profile(with_flops=True, engine=engine) as profiler, PassThrough():
        for _ in range(100):
            torch.mm(inputs, WEIGHTS)
    profiler.export_chrome_trace("trace.json")
    for source in (profiler, stepscope.load("trace.json")):
        assert (counts(source)["aten::mm"], flops_of(source)) == (100, 100 * FLOPS_OF_A_PRODUCT)
        assert sum(event.name == "aten::mm" for event in source.events()) == 100


def test_the_first_call_of_a_compiled_function_counts_once():
    result = run_script("""
        import json, torch, stepscope
        product = torch.compile(lambda left, right: torch.mm(left, right), backend="aot_eager")
        with stepscope.profile(with_flops=True) as profiler:
            product(torch.ones(4, 16), torch.ones(16, 32))
        rows = [row for row in profiler.key_averages() if row.key == "aten::mm"]
        print(json.dumps([(row.count, row.flops) for row in rows]))
    """)
    assert json.loads(result.stdout) == [[1, FLOPS_OF_A_PRODUCT]]


@pytest.mark.filterwarnings("ignore:.*torch.jit.* is deprecated")
def test_a_loaded_torchscript_model_has_the_same_backward_with_the_graph_optimizer_on():
    layers = [nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 4)]
    torch.jit.script(nn.Sequential(*layers)).save("model.pt")

    def backward_flops(is_optimized):
        model = torch.jit.load("model.pt")
        profiler = stepscope.profile(with_flops=True)
        profiler.watch(model)
        with torch.jit.optimized_execution(is_optimized), profiler:
            for _ in range(6):
                model(torch.ones(2, 8)).sum().backward()
                profiler.step()
        rows = profiler.key_averages(group_by_layer=True, group_by_phase=True)
        is_fused = any("DifferentiableGraphBackward" in row.key for row in rows)
        assert is_fused == is_optimized
        assert all(row.layer for row in rows if "Graph" in row.key)
        flops = {}
        for row in rows:
            if row.phase == "backward" and row.key.endswith(("mm", "matmul")):
                flops[row.layer] = flops.get(row.layer, 0) + (row.flops or 0)
        return flops

    assert backward_flops(True) == backward_flops(False)
