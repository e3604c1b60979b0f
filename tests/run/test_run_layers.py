"""The layers of Python programs under `stepscope run`, which never import stepscope."""

import json
import os
import sys
import textwrap
from pathlib import Path

from command import data, stepscope

PRELUDE = """
import copy, importlib.util, json, pickle, threading, warnings
from pathlib import Path
import torch
from torch import nn

assert importlib.util.find_spec("stepscope") is None
INPUTS = torch.ones(4, 8)

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 8), nn.ReLU())
        self.head = nn.Linear(8, 8)

    def forward(self, inputs):
        return self.head(self.body(inputs)).tanh()

def is_hooked():
    return bool(nn.modules.module._global_forward_pre_hooks)

def train(model, work, steps=3):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        work().sum().backward()
        optimizer.step()
"""
PRODUCT = 2 * 4 * 8 * 8  # Of one Linear(8, 8) on these inputs.


def profiled(script, *options):
    Path("train.py").write_text(PRELUDE + textwrap.dedent(script))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # Under `./dev test-with`, torch is on the path too.
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    environment["PYTHONPATH"] = os.pathsep.join(f for f in folders if Path(f, "torch").is_dir())
    command = ["run", "--with-flops", *options, "--", sys.executable, "train.py"]
    result = stepscope(*command, env=environment)
    assert "layers are off" not in result.stderr
    return result


def layers():
    (rank,) = data("analyze", "profile", "--row-limit", "-1")["ranks"]
    return {row["name"]: row for row in rank["layers"] if "(unassigned)" not in row["name"]}


def test_each_model_gets_its_tree_however_it_was_made_and_is_called():
    profiled("""
        class Task(nn.Module):
            def __init__(self):
                super().__init__()
                self.net, self.lazy = Net(), nn.LazyLinear(8)

            def training_step(self):
                return self.lazy(self.net(INPUTS))

        class Copied(Net):
            pass

        model, task, copied = Net(), Task(), pickle.loads(pickle.dumps(Copied()))
        parallel = nn.DataParallel(model)
        everything = nn.ModuleList([parallel, task, copied])
        train(everything, lambda: parallel(INPUTS) + task.training_step() + copied.forward(INPUTS))
    """)
    found = layers()
    assert [name for name in found if "." not in name] == ["Net", "Task", "Copied"]
    assert [name for name in found if name.startswith("Net.")] == [
        "Net.body",
        "Net.body.0",
        "Net.body.1",
        "Net.head",
        "Net.(self)",
    ]
    for name in ("Net.head", "Task.net.head", "Task.lazy", "Copied.head"):
        assert found[name]["forward_flops"] == 3 * PRODUCT
        assert found[name]["backward_flops"] >= 6 * PRODUCT


def test_the_hooks_are_gone_wherever_operators_are_not_recorded():
    script = """
        model = Net()
        states = []
        train(model, lambda: states.append(is_hooked()) or model(INPUTS), steps=300)
        Path("states.json").write_text(json.dumps(states))
    """
    profiled(script)
    recorded = data("table", "profile")["recorded_steps"]
    # With no loader, the end of step 99 is known only during step 100.
    assert sum(json.loads(Path("states.json").read_text())) - recorded in (0, 1)
    assert 100 <= recorded < 200
    assert layers()["Net.head"]["forward_flops"] == recorded * PRODUCT


def test_a_loaders_worker_has_no_hooks_and_a_forked_trainer_has_its_own_layers():
    profiled("""
        import multiprocessing

        model = Net()
        model(INPUTS)
        loader = torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: is_hooked())
        assert is_hooked() and list(loader) == [False]
        child = multiprocessing.get_context("fork").Process(
            target=train, args=(model, lambda: model(INPUTS))
        )
        child.start()
        child.join()
        assert child.exitcode == 0
    """)
    assert layers()["Net.head"]["forward_flops"] == 3 * PRODUCT


def test_compilers_tracers_copies_and_threads_work_as_without_it():
    profiled("""
        class Slices(Net):
            def forward(self, inputs):
                return self.head(self.body[:1](inputs))  # It makes a module at each call.

        graphs = []
        def backend(graph, inputs):
            graphs.append(graph)
            return graph

        model, slices = Net(), Slices()
        compiled = torch.compile(slices, backend=backend, fullgraph=True)
        expected = model(INPUTS)
        copies = [
            copy.deepcopy(model),
            torch.jit.trace(model, INPUTS),
            torch.jit.script(model),
            torch.fx.symbolic_trace(model),
            torch.export.export(model, (INPUTS,)).module(),
            torch.export.export(model, (INPUTS,), strict=True).module(),
        ]
        assert all(each(INPUTS).equal(expected) for each in copies)
        assert b"stepscope" not in pickle.dumps(model)
        weights = {name: torch.stack([each] * 2) for name, each in model.named_parameters()}
        batched = torch.vmap(lambda each: torch.func.functional_call(model, each, INPUTS))(weights)
        assert batched[1].allclose(expected, atol=1e-6)

        class Served(Net):
            pass

        served = Served()
        def work():
            result = compiled(INPUTS)
            threads = [threading.Thread(target=served, args=(INPUTS,)) for _ in range(4)]
            for act in (threading.Thread.start, threading.Thread.join):
                list(map(act, threads))
            return result

        compiled(INPUTS)
        warnings.simplefilter("error", UserWarning)
        train(slices, work)
        assert len(graphs) == 1
    """)
    found = layers()
    assert found["Served.head"]["forward_flops"] == 3 * 4 * PRODUCT
    assert found["Slices.head"]["backward_flops"] >= 6 * PRODUCT
    assert "Served#2" not in found


def test_a_profiler_of_the_programs_own_has_only_its_own_layers():
    Path("train.py").write_text(
        textwrap.dedent("""
            import stepscope, torch
            other, model = torch.nn.Sequential(torch.nn.Tanh()), torch.nn.Linear(8, 8)
            inputs = other(torch.ones(8))
            with stepscope.Profiler() as profiler:
                profiler.watch(model)
                model(other(inputs))
            layers = {row.key: row.layer for row in profiler.key_averages(group_by_layer=True)}
            assert (layers["aten::tanh"], layers["aten::linear"]) == ("", "Linear")
            print("hooks:", len(torch.nn.modules.module._global_forward_pre_hooks))
        """)
    )
    assert "hooks: 0" in stepscope("run", "--", sys.executable, "train.py").stdout
