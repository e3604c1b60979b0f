"""`torch.compile`: regions are work, and compiling is shown apart from the steps."""

import json
import time

import pytest
import torch

import stepscope
from helpers import counts, row_of, rows_of, run_script
from trace_rules import checked_trace, slice_names

COMPILATION = "torch.compile: compilation"


@pytest.fixture(autouse=True)
def forget_compiled_code():
    torch.compiler.reset()


def training(backend):
    model = torch.compile(
        torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU()), backend=backend
    )
    inputs = torch.ones(4, 8)
    return lambda: model(inputs).sum().backward()


def test_fused_regions_are_work_and_the_table_says_what_is_unseen():
    train = training("inductor")
    with stepscope.Profiler(output_dir="out") as profiler:
        for _ in range(3):
            train()
            profiler.step()
    rows = profiler.key_averages()
    assert counts(profiler)["CompiledFunction"] == counts(profiler)["CompiledFunctionBackward"] == 3
    assert row_of(profiler, "Torch-Compiled Region: 0/0").count == 3
    assert "aten::gelu" not in counts(profiler)
    assert "fused" in " ".join(rows.warnings())
    traces = [slice_names(checked_trace(path)) for path in profiler.trace_files()]
    assert [COMPILATION in names for names in traces] == [True, False, False]

    with stepscope.profile(record_shapes=True) as ours:
        train()
    with torch.profiler.profile(record_shapes=True) as theirs:
        train()
    # torch makes a few labels of its own overhead only for its own profiler.
    labels = ("## Call CompiledFxGraph", "Pregraph bytecode", "AOTDispatcher Runtime")
    assert rows_of(ours) == [row for row in rows_of(theirs) if not row[0].startswith(labels)]


def test_compiling_is_in_no_row(engine):
    def slow_backend(graph, inputs):
        torch.rand(1)
        time.sleep(0.3)
        return graph

    train = training(slow_backend)
    began = time.perf_counter()
    with stepscope.Profiler(engine=engine) as profiler:
        for _ in range(2):
            with stepscope.record_function("train"):
                train()
            profiler.step()
    wall_us = (time.perf_counter() - began) * 1e6
    rows = profiler.key_averages()
    assert rows.compilation_time() >= 300_000
    for key in ("ProfilerStep*", "train"):
        assert row_of(profiler, key).cpu_time_total + rows.compilation_time() <= wall_us
    assert counts(profiler)["aten::linear"] == 2
    assert not {"aten::rand", COMPILATION} & set(counts(profiler))
    assert "ompil" in rows.table(row_limit=0)


def test_profiling_causes_no_recompilation():
    graphs = []
    train = training(lambda graph, inputs: graphs.append(graph) or graph)
    train()
    with stepscope.profile(record_shapes=True) as profiler:
        train()
    assert (len(graphs), profiler.key_averages().compilation_time()) == (1, 0)


@pytest.mark.parametrize("breaks", [False, True])
@pytest.mark.parametrize("label", ["scope", "phase"])
def test_labels_leave_the_compiler_its_whole_function(label, breaks):
    if (label, breaks) == ("scope", True) and torch.__version__ < "2.13":
        pytest.skip("this compiler cannot resume inside a Scope")
    loop, compiled = stepscope.Loop(), []

    def backend(graph, inputs):
        compiled.extend(node.target for node in graph.graph.nodes if node.op == "call_method")
        return graph

    @torch.compile(backend=backend, fullgraph=not breaks)
    def function(x):
        with stepscope.Scope("part") if label == "scope" else loop.phase("part"):
            x = x.sin()
            if breaks:
                torch._dynamo.graph_break()
            x = x.cos()
        return x.tan()

    function(torch.ones(2))
    assert compiled == ["sin", "cos", "tan"]


def test_a_compiler_first_imported_while_profiling():
    result = run_script("""
        import json, sys, torch, stepscope

        with stepscope.profile() as prof:
            imported = "torch._dynamo" in sys.modules
            torch.compile(lambda x: x.sin(), backend="eager")(torch.ones(2))
        rows = prof.key_averages()
        sines = [row.count for row in rows if row.key == "aten::sin"]
        print(json.dumps([imported, rows.compilation_time() > 0, sines]))
    """)
    assert json.loads(result.stdout) == [False, True, [1]]


def test_layers_round_a_graph_break_are_found():
    class Broken(torch.nn.Linear):
        def forward(self, inputs):
            torch._dynamo.graph_break()
            return super().forward(inputs).cos()

    model = torch.compile(torch.nn.Sequential(Broken(8, 8), Broken(8, 8)), backend="eager")
    inputs = torch.ones(4, 8)
    with stepscope.Profiler(with_modules=True, with_flops=True) as profiler:
        for _ in range(3):
            model(inputs)
        inputs.sin()
    assert profiler.layers()["Sequential.1"].forward_flops >= 3 * 2 * 4 * 8 * 8
    assert row_of(profiler, "aten::sin", group_by_layer=True).layer == ""


@pytest.mark.parametrize("compiled_first", [False, True])
@pytest.mark.filterwarnings("error::UserWarning")
def test_watching_a_compiled_model_breaks_no_graph_and_compiles_nothing_again(compiled_first):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    inner = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU(), torch.nn.Linear(8, 8))
    model = torch.compile(inner, backend=backend, fullgraph=True)
    inputs = torch.ones(4, 8)
    if compiled_first:
        model(inputs)
    for _ in range(2):
        profiler = stepscope.Profiler(with_flops=True)
        profiler.watch(model)
        with profiler:
            model(inputs).sum().backward()
        assert profiler.layers()["Sequential.2"].forward_flops == 2 * 4 * 8 * 8
        model(inputs)
    assert len(graphs) == 1


def test_an_aotinductor_models_time_is_sampled_by_native_frame():
    run_script(
        """
        import time, stepscope, torch, torch._inductor
        model = torch.nn.Sequential(torch.nn.Linear(16, 2048), torch.nn.GELU())
        inputs = torch.ones(256, 16)
        package = torch._inductor.aoti_compile_and_package(torch.export.export(model, (inputs,)))
        compiled = torch._inductor.aoti_load_package(package)
        torch.set_num_threads(1)
        with stepscope.Profiler() as profiler:
            end = time.thread_time() + 1.5
            while time.thread_time() < end:
                compiled(inputs)
        lines = profiler.lines()
        assert (lines[0].location.file, lines[0].callee) == (__file__, "AOTInductor model"), lines
        assert "AOTInductor_model;cpp_fused" in profiler.profile().folded_stacks()
        """
    )
