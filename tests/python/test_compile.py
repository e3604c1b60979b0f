"""`torch.compile`: regions are work, and compiling is shown apart from the steps."""

import json
import runpy
import time
from pathlib import Path

import pytest
import torch

import stepscope
from helpers import counts, row_of, rows_of, run_script, write_script
from programs import marked_lines, run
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


def fused_counts(source):
    return {key: count for key, count in counts(source).items() if key.startswith("cpp_fused")}


def generated_kernels():
    modules = torch._inductor.codecache.PyCodeCache.modules
    return [value for each in modules for name, value in vars(each).items() if "_fused" in name]


def test_fused_kernels_are_rows_events_and_slices(engine):
    train = training("inductor")
    with stepscope.Profiler(output_dir="out", engine=engine) as profiler:
        for _ in range(3):
            train()
            profiler.step()
    assert counts(profiler)["CompiledFunction"] == counts(profiler)["CompiledFunctionBackward"] == 3
    assert row_of(profiler, "Torch-Compiled Region: 0/0").count == 3
    assert "aten::gelu" not in counts(profiler)
    kernels = fused_counts(profiler)
    assert set(kernels.values()) == {3}
    assert set(kernels) <= {event.name for event in profiler.events()}
    assert fused_counts(stepscope.load("out")) == kernels
    assert "fused" not in " ".join(profiler.key_averages().warnings())
    traces = [slice_names(checked_trace(path)) for path in profiler.trace_files()]
    assert [COMPILATION in names for names in traces] == [True, False, False]
    assert all(set(kernels) <= set(names) for names in traces)

    with stepscope.profile(record_shapes=True) as ours:
        train()
    with torch.profiler.profile(record_shapes=True) as theirs:
        train()
    # torch makes a few labels of its own overhead only for its own profiler.
    labels = ("## Call CompiledFxGraph", "Pregraph bytecode", "AOTDispatcher Runtime")
    assert [row for row in rows_of(ours) if row[0] not in kernels] == [
        row for row in rows_of(theirs) if not row[0].startswith(labels)
    ]
    assert all([4, 8] in shapes for name, shapes, _ in rows_of(ours) if name in kernels)
    theirs.export_chrome_trace("theirs.json")
    assert "fused" in " ".join(stepscope.load("theirs.json").warnings())


def test_unrecorded_steps_call_the_kernels_themselves():
    train = training("inductor")
    train()
    plain, is_plain = generated_kernels(), []
    assert {type(kernel) for kernel in plain} == {type(len)}
    with stepscope.Loop() as loop:
        hook = loop.add(stepscope.ProfilingHook(schedule=stepscope.Schedule(wait=2, active=1)))
        for _ in range(6):
            with loop.step():
                train()
                is_plain.append(generated_kernels() == plain)
    assert is_plain == [True, True, False] * 2
    assert set(fused_counts(hook).values()) == {2}
    assert generated_kernels() == plain


def test_a_triton_kernel_is_recorded_through_a_stand_in():
    """There is no Triton here, so the generated module has only the form of one."""
    source = """
class CachingAutotuner:
    def run(self, values, count, *, stream):
        return values.add_(count)
triton_poi_fused_add_0 = CachingAutotuner()
def call(values):
    triton_poi_fused_add_0.run(values, 2, stream=0)
"""
    from torch._inductor.codecache import PyCodeCache

    module, values = PyCodeCache.load(source), torch.zeros(3)
    with stepscope.profile(record_shapes=True) as profiler:
        module.call(values)
    assert ("triton_poi_fused_add_0", [[3]], 1) in rows_of(profiler)
    assert values.tolist() == [2, 2, 2]
    assert type(module.triton_poi_fused_add_0) is module.CachingAutotuner


FUSING = """
import torch
from torch._dynamo.utils import counters
{padding}
def network(values, weight):
    hidden = values @ weight  # line: product
    hidden = hidden.sin().exp().erf().tanh()  # line: fused
    return hidden @ weight  # line: last

def twin(values, weight):
    hidden = values @ weight
    hidden = hidden.sin().exp().erf().tanh()  # line: twin
    return hidden @ weight

values, weight = torch.ones(20_000, 8), torch.ones(8, 8, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0)
first, second = torch.compile(network), torch.compile(twin)
for _ in range(120):
    (first(values, weight) + second(values, weight)).sum().backward()
    optimizer.step()
print("cache misses:", counters["inductor"]["fxgraph_cache_miss"])
"""


def test_kernels_have_the_lines_of_this_program_when_another_filled_the_cache():
    Path("earlier.py").write_text(FUSING.format(padding="").replace("range(120)", "range(1)"))
    runpy.run_path("earlier.py")
    script = write_script(FUSING.format(padding="\n" * 7))
    lines = marked_lines("script.py", "line")
    assert "cache misses: 0" in run("stepscope", "run", "--with-stack", "--", *script).stdout
    profile = stepscope.load("profile")
    rows = profile.key_averages(group_by_line=True, group_by_phase=True)

    def places(name, phase):
        own = [row for row in rows if row.key.startswith(name) and row.phase == phase]
        assert {Path(row.location.file).name for row in own} == {"script.py"}
        return {row.location.line for row in own}

    for phase in ("forward", "backward"):
        assert places("cpp_fused", phase) == {lines["fused"], lines["twin"]}
        assert places(("aten::mm", "aten::addmm"), phase) >= {lines["product"], lines["last"]}
    regions = counts(profile)["Torch-Compiled Region: 0/0"]
    assert sum(fused_counts(profile).values()) == 4 * regions
    sampled = {row.location.line for row in profile.lines().rows}
    assert {lines["fused"], lines["twin"]} <= sampled
    assert ";cpp_fused" in profile.folded_stacks()
    assert not {"slow-code", "recompile"} & {
        each.id for each in stepscope.analyze(profile).findings
    }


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
