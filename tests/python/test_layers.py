"""Layers, ranges and folded stacks of Python modules."""

import copy
import gc
import json
import pickle
import re
import weakref
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn.modules import module as torch_modules
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import stepscope
from helpers import row_of
from test_against_torch import MODELS

PRODUCT = 2 * 4 * 8 * 8  # Of one Linear(8, 8) on these inputs.
INPUTS = torch.ones(4, 8)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 8, bias=False), nn.ReLU())
        self.head = nn.Linear(8, 8, bias=False)

    def forward(self, inputs):
        return self.head(self.body(inputs)).tanh()


def watched(model, work=None, steps=1, **options):
    profiler = stepscope.Profiler(with_flops=True, **options)
    profiler.watch(model)
    with profiler:
        for _ in range(steps):
            work() if work else model(INPUTS).sum().backward()
            profiler.step()
    return profiler


def names(tree):
    return [row.name for row in tree if not row.name.startswith("(unassigned)")]


def layers_of(source, key):
    return {row.layer for row in source.key_averages(group_by_layer=True) if row.key == key}


def test_every_operator_goes_to_its_layer_both_ways(engine):
    profiler = watched(Net(), engine=engine)
    tree = profiler.layers()
    assert names(tree) == ["Net", "Net.body", "Net.body.0", "Net.body.1", "Net.head", "Net.(self)"]
    assert (tree["Net.body.1"].type, tree["Net.body.1"].depth) == ("ReLU", 2)
    assert (tree["Net.head"].forward_flops, tree["Net.head"].backward_flops) == (
        PRODUCT,
        2 * PRODUCT,
    )
    assert tree["Net.body.0"].backward_flops == PRODUCT
    assert tree["Net"].forward_flops == 2 * PRODUCT + 2 * 32
    assert layers_of(profiler, "aten::threshold_backward") == {"Net.body.1"}
    assert layers_of(profiler, "aten::tanh_backward") == {"Net"}
    assert layers_of(profiler, "SumBackward0") == {""}
    assert tree["(unassigned).forward"].forward_flops == 32
    assert not [row.key for row in profiler.key_averages() if "stepscope" in row.key]


@pytest.mark.parametrize("name", ["resnet18", "mlp"])
def test_each_layers_products_equal_flop_counters(name):
    model, inputs = MODELS[name]()
    # Forward alone: going back, it credits a residual branch with the work of the one beside it.
    with FlopCounterMode(display=False) as counter:
        model(inputs)
    rows = watched(model, lambda: model(inputs)).key_averages(group_by_layer=True)
    counts = {layer: sum(ops.values()) for layer, ops in counter.get_flop_counts().items()}
    del counts["Global"]
    assert len(counts) > 2
    assert counts == {
        layer: sum(
            row.flops or 0
            for row in rows
            if f"{row.layer}.".startswith(f"{layer}.") and ("mm" in row.key or "conv" in row.key)
        )
        for layer in counts
    }


def test_shared_weights_are_credited_to_the_layer_that_ran():
    model = Net()
    model.head.weight = model.body[0].weight
    profiler = watched(model)
    assert profiler.layers()["Net.head"].forward_flops == PRODUCT
    assert layers_of(profiler, "torch::autograd::AccumulateGrad") == {"Net.body/0+head"}


def test_a_layer_whose_forward_is_bypassed_is_known_by_its_weights():
    model = nn.MultiheadAttention(8, 2)
    tree = watched(model, lambda: model(INPUTS, INPUTS, INPUTS)).layers()
    assert tree["MultiheadAttention.out_proj"].forward_flops == PRODUCT


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
@pytest.mark.parametrize("traced", [False, True])
def test_torchscript(traced):
    tree = watched(torch.jit.trace(Net(), INPUTS) if traced else torch.jit.script(Net())).layers()
    assert (tree["Net.head"].type, tree["Net.head"].backward_flops) == ("Linear", 2 * PRODUCT)


@pytest.mark.parametrize("reentrant", [False, True])
def test_recomputation_is_the_layers_backward(reentrant):
    model, inputs = Net(), INPUTS.clone().requires_grad_()
    profiler = watched(
        model, lambda: checkpoint(model, inputs, use_reentrant=reentrant).sum().backward()
    )
    first = profiler.layers()["Net.body.0"]
    assert (first.forward_flops, first.backward_flops) == (PRODUCT, 3 * PRODUCT)


def test_several_models_and_their_names():
    first, second, third = Net(), Net(), nn.Linear(8, 8)
    with stepscope.Loop() as loop:
        hook = loop.add(stepscope.ProfilingHook())
        hook.watch(first)
        hook.watch(first)
        with loop.step():
            hook.watch(second)
            hook.watch(third, "my.critic")
            third(second(first(INPUTS)))
    assert [row.name for row in hook.layers() if row.depth == 0] == ["Net", "Net#2", "my_critic"]
    with pytest.raises(TypeError, match="pass a Module"):
        hook.watch(torch.relu)


def test_with_modules_finds_the_models_and_reuses_a_passing_ones_name():
    model = Net()
    with stepscope.profile(with_modules=True) as profiler:
        for _ in range(3):
            nn.MSELoss()(model(INPUTS), INPUTS).backward()
    roots = [row.name for row in profiler.layers() if row.depth == 0]
    assert roots == ["Net", "MSELoss", "(unassigned)"]
    assert profiler.layers()["MSELoss"].backward_us > 0


def test_a_watched_model_keeps_its_name_inside_a_wrapper():
    model = Net()
    profiler = watched(model, lambda: nn.Sequential(model)(INPUTS), with_modules=True)
    assert layers_of(profiler, "aten::mm") == {"Net.body.0", "Net.head"}


def test_a_layers_net_bytes_are_what_it_made_and_is_still_alive():
    kept = []

    class Leaky(nn.Module):
        def forward(self, inputs):
            kept.append(inputs.cos())
            return inputs.sin().exp()

    model = Leaky()
    row = watched(model, lambda: model(INPUTS), steps=10, profile_memory=True).layers()["Leaky"]
    figures = row.allocated_bytes, row.freed_bytes, row.net_bytes, row.peak_bytes
    assert figures == tuple(count * INPUTS.nbytes for count in (30, 20, 10, 12))


def test_a_layers_own_operators_have_a_row_so_that_its_rows_add_up():
    model, kept = Net(), []
    profiler = watched(model, lambda: kept.append(model(INPUTS)), steps=2, profile_memory=True)
    tree = profiler.layers()
    own = tree["Net.(self)"]
    assert (own.depth, own.type, own.forward_flops) == (1, "", 2 * 32)
    assert (own.net_bytes, own.peak_bytes) == (2 * INPUTS.nbytes, None)
    for figure in ("forward_us", "forward_flops", "allocated_bytes", "freed_bytes", "net_bytes"):
        parts = [getattr(tree[f"Net.{name}"], figure) for name in ("body", "head", "(self)")]
        assert sum(parts) == pytest.approx(getattr(tree["Net"], figure))
    assert "\n  (self) " in tree.table()


@pytest.mark.parametrize("driver", ["profiler", "schedule", "trigger"])
def test_modules_have_no_hooks_in_steps_that_are_not_recorded(driver):
    model, hooked = Net(), []
    every_other = stepscope.schedule(wait=1, warmup=0, active=1)

    def work():
        hooked.append(bool(torch_modules._global_forward_pre_hooks))
        model(INPUTS)

    if driver == "profiler":
        profiler = watched(model, work, steps=4, schedule=every_other)
    else:
        options = {"schedule": every_other} if driver == "schedule" else {}
        trigger = (lambda steps: steps % 2 == 0) if driver == "trigger" else None
        with stepscope.Loop() as loop:
            profiler = loop.add(stepscope.ProfilingHook(**options), trigger=trigger)
            profiler.watch(model)
            for _ in range(4):
                with loop.step():
                    work()
    assert hooked == [False, True, False, True]
    assert layers_of(profiler, "aten::relu") == {"Net.body.1"}


def test_layers_keep_their_time_past_max_keys():
    model = Net()

    def work():
        for length in range(1, 50):
            model(torch.ones(length, 8))

    profiler = watched(model, work, max_keys=30)
    head = [event.self_cpu_time_total for event in profiler.events() if event.layer == "Net.head"]
    assert len(head) % 49 == 0
    assert profiler.layers()["Net.head"].forward_us == pytest.approx(sum(head))
    assert profiler.layers()["Net.head"].forward_flops == 2 * 8 * 8 * sum(range(1, 50))


def test_the_model_is_left_as_it_was():
    model = Net()
    profiler = stepscope.Profiler()
    profiler.watch(model)
    with profiler:
        model(INPUTS)
        twin = pickle.loads(pickle.dumps(copy.deepcopy(model)))
        twin(INPUTS)
        torch.utils.swap_tensors(model.head.weight, nn.Parameter(torch.ones(8, 8)))
    assert not torch_modules._global_forward_hooks
    assert not torch_modules._global_forward_pre_hooks
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
    assert layers_of(profiler, "aten::tanh") == {"Net", ""}


def test_an_exception_in_forward_leaves_no_layer_open():
    model = Net()

    def work():
        with pytest.raises(RuntimeError):
            model(torch.ones(3))
        INPUTS.cos()

    assert layers_of(watched(model, work), "aten::cos") == {""}


def test_a_handwritten_update_is_the_optimizer_after_the_model_has_moved():
    model = Net()

    def work():
        model.double()
        model(INPUTS.double()).sum().backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.sub_(parameter.grad.sign())

    profiler = watched(model, work, steps=2)
    for key in ("aten::sign", "aten::sub_"):
        row = row_of(profiler, key, group_by_phase=True, group_by_layer=True)
        assert (row.phase, row.layer, row.count) == ("optimizer", "", 4)


def test_backward_is_credited_to_nested_ranges(engine):
    model = Net()
    with stepscope.Profiler(with_modules=True, with_flops=True, engine=engine) as profiler:
        with stepscope.record_function("outer"):
            hidden = model.body[0](INPUTS)
            with stepscope.record_function("in.ner"):
                loss = model.head(hidden).sum()
        loss.backward()
    tree = profiler.ranges()
    assert names(tree) == ["outer", "outer > in.ner"]
    assert [tree[name].backward_flops for name in names(tree)] == [3 * PRODUCT, 2 * PRODUCT]
    assert tree["outer"].forward_us == pytest.approx(row_of(profiler, "outer").cpu_time_total)
    assert "\n  in.ner " in tree.table()


def test_traces_and_summaries_give_the_live_figures(engine):
    model = Net()
    optimizer = torch.optim.Adam(model.parameters())

    def work():
        with stepscope.record_function("forward"):
            loss = model(INPUTS).sum()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    profiler = watched(model, work, steps=4, engine=engine, profile_memory=True, output_dir="run")
    live = stepscope.analyze(profiler).to_dict()["ranks"][0]
    assert {"forward", "backward", "optimizer"} < {each["name"] for each in live["mean_phases"]}
    for path in (next(Path("run").glob("*.summary.json")), "run/traces", "run"):
        loaded = stepscope.analyze(path).to_dict()["ranks"][0]
        for part in ("layers", "ranges", "mean_phases"):
            assert len(loaded[part]) > 3
            by_name = {row["name"]: row for row in loaded[part]}
            assert by_name == {row["name"]: pytest.approx(row) for row in live[part]}
        assert loaded["memory"] == live["memory"]
        assert loaded["work"]["flops"] == live["work"]["flops"]


def test_the_trace_has_a_curve_of_memory():
    profiler = watched(Net(), profile_memory=True)
    profiler.export_chrome_trace("trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    curve = [event["args"]["bytes"] for event in events if event["ph"] == "C"]
    assert max(curve) == stepscope.analyze(profiler).ranks[0].memory[0].peak_bytes
    assert curve[-1] == 2 * sum(each.nbytes for each in Net().parameters())  # With the gradients.


def test_torchs_trace_has_layers_if_it_has_stacks():
    model = Net()
    with torch.profiler.profile(with_stack=True, record_shapes=True) as profiler:
        model(INPUTS).sum().backward()
    profiler.export_chrome_trace("trace.json")
    loaded = stepscope.load("trace.json")
    head = loaded.layers()["Net_0.Linear_1"]
    assert (head.forward_flops, head.backward_flops) == (PRODUCT, 2 * PRODUCT)


@pytest.mark.parametrize("max_event_bytes", [0, 2**20])
def test_folded_stacks_add_up_and_pass_through_ranges_and_layers(max_event_bytes):
    model, inputs = Net(), torch.ones(4000, 8)

    def work():
        with stepscope.record_function("my; range"):
            loss = model(inputs).sum()
        loss.backward()

    profiler = watched(model, work, max_event_bytes=max_event_bytes)
    profiler.export_stacks("stacks.txt")
    lines = dict(line.split(" ") for line in Path("stacks.txt").read_text().splitlines())
    inside = "aten::linear;aten::matmul;" if max_event_bytes else ""
    assert f"my__range;Net;head;{inside}aten::mm" in lines
    assert any(line.startswith("backward;my__range;Net;head;") for line in lines)
    total = profiler.key_averages().self_cpu_time_total
    assert sum(map(int, lines.values())) == pytest.approx(total, abs=len(lines) + 30)


def test_under_with_stack_module_frames_stand_for_layers_in_folded_stacks():
    model, inputs = Net(), torch.ones(4000, 8)

    def my_forward():
        model(inputs)

    watched(model, my_forward, with_stack=True, engine="kineto").export_stacks("stacks.txt")
    text = Path("stacks.txt").read_text()
    head = r"my_forward;nn.Module:_Net_0;.*;nn.Module:_Linear_1;.*;aten::mm \d+\n"
    assert len(re.findall(head, text)) == 1
    assert ";Net;head;" not in text
    watched(model, my_forward, with_stack=True).export_stacks("stacks.txt")
    assert re.search(r"my_forward;.*;Net;head;.*aten::mm \d+\n", Path("stacks.txt").read_text())


def test_a_row_limit_keeps_the_slowest_as_a_tree():
    tree = watched(Net()).layers()
    for limit in range(len(tree)):
        kept = [row["name"] for row in json.loads(tree.to_json(row_limit=limit))["rows"]]
        assert len(kept) == limit
        assert all("." not in name or name.rpartition(".")[0] in kept for name in kept)
    assert f"Showing 2 of {len(tree)}" in tree.table(row_limit=2)
    assert max(map(len, tree.table(max_width=50).splitlines())) <= 50
