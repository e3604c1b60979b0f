"""What memory is for, against arithmetic."""

import inspect
import json
from pathlib import Path

import numpy
import pytest
import torch
from torch import nn

import stepscope
import tiny_gpt2
from stepscope.transformers import StepscopeCallback

KINDS = ("parameters", "gradients", "optimizer_state", "activations", "other")
WEIGHTS = 4 * 128 * 128  # The bytes of one layer.


def memory_of(source):
    (memory,) = stepscope.analyze(source).to_dict()["ranks"][0]["memory"]
    assert sum(memory["at_peak"].values()) == memory["peak_bytes"]
    return memory


def lasting(figures):
    return {kind: figures[kind] for kind in KINDS[:3]}


def total(row):
    return sum(row[kind] for kind in KINDS)


class Training:
    """Its peak is in the update, where all three lasting kinds are whole."""

    EXPECTED = (2 * WEIGHTS, 2 * WEIGHTS, 4 * WEIGHTS + 2 * 4)

    def __init__(self):
        self.model = nn.Sequential(*(nn.Linear(128, 128, bias=False) for _ in range(2)))
        self.optimizer = torch.optim.Adam(self.model.parameters())

    def step(self, set_to_none=True):
        self.optimizer.zero_grad(set_to_none)
        self.model(torch.ones(2, 128)).sum().backward()
        self.optimizer.step()

    def profiled(self, steps=3, watch=True, set_to_none=True, **options):
        profiler = stepscope.Profiler(**{"profile_memory": True, **options})
        if watch:
            profiler.watch(self.model, "net")
        with profiler:
            for _ in range(steps):
                self.step(set_to_none)
                profiler.step()
        return profiler


def lasting_at_peak(source):
    return tuple(lasting(memory_of(source)["at_peak"]).values())


def test_gpt2_in_a_plain_loop_has_the_bytes_that_arithmetic_gives(engine):
    model = tiny_gpt2.make_model()
    optimizer = torch.optim.AdamW(model.parameters())
    profiler = stepscope.Profiler(profile_memory=True, engine=engine, output_dir="run")
    profiler.watch(model, "gpt")
    with profiler:
        for _ in range(3):
            tiny_gpt2.train_step(model, optimizer)
            profiler.step()
    memory = memory_of(profiler)
    assert lasting(memory["at_peak"]) == tiny_gpt2.EXPECTED
    assert {kind: sum(row[kind] for row in memory["by_layer"]) for kind in KINDS[:3]} == (
        tiny_gpt2.EXPECTED
    )
    tied, embedding = memory["by_layer"][0], 4 * tiny_gpt2.WORDS * tiny_gpt2.WIDTH
    assert tied["layer"] == "gpt.transformer/wte+lm_head"
    assert tuple(lasting(tied).values()) == (embedding, embedding, 2 * embedding + 4)
    assert memory_of("run") == memory_of("run/traces") == memory


@pytest.mark.parametrize("options", [{}, {"profile_memory": True}])
def test_gpt2_under_a_trainer_has_them_too_even_by_default(options):
    callback = StepscopeCallback(**options)
    tiny_gpt2.make_trainer(tiny_gpt2.make_model(), [callback]).train()
    memory = memory_of(callback.profiling_hook)
    whole = [each for each in memory["over_step"]["points"] if each["phase"] == "optimizer"]
    assert lasting(max(whole, key=total)) == tiny_gpt2.EXPECTED
    assert memory["covered_steps"] == (None if options else 4)
    assert len(memory["steps"]) == (6 if options else 4)


def test_a_watched_model_counts_although_nothing_runs():
    model = nn.Linear(5000, 5000, bias=False)
    profiler = stepscope.Profiler(profile_memory=True)
    profiler.watch(model)
    with profiler:
        pass
    assert memory_of(profiler)["at_peak"] == dict.fromkeys(KINDS, 0) | {"parameters": 10**8}


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"watch": False},
        {"watch": False, "with_modules": True},
        {"schedule": stepscope.Schedule(wait=2, active=1)},
    ],
)
def test_what_is_older_than_the_recording_counts_once(options, set_to_none):
    training = Training()
    training.step()
    for _ in range(2):  # The second time, the blocks are an earlier profiler's.
        profiler = training.profiled(set_to_none=set_to_none, **options)
        assert lasting_at_peak(profiler) == Training.EXPECTED
        assert {step["live_bytes"] for step in memory_of(profiler)["steps"]} == {
            sum(Training.EXPECTED)
        }


def test_the_optimizer_of_a_watched_model_counts_without_a_step():
    training = Training()
    training.step()
    assert lasting_at_peak(training.profiled(steps=0)) == Training.EXPECTED


def test_the_drop_in_profiler_needs_no_watch():
    training = Training()
    training.step()
    with stepscope.profiler.profile(profile_memory=True) as profiler:
        training.step()
    assert lasting_at_peak(profiler) == Training.EXPECTED


def test_weights_that_the_allocator_did_not_make_count_until_they_go():
    model = nn.Linear(128, 128, bias=False)
    model.weight.data = torch.from_numpy(numpy.ones((3, 128, 128), "float32"))[1]
    profiler = stepscope.Profiler(profile_memory=True)
    profiler.watch(model)
    with profiler:
        profiler.step()
        del model
        profiler.step()
        profiler.step()
    assert [step["live_bytes"] for step in memory_of(profiler)["steps"]] == [WEIGHTS, WEIGHTS, 0]


def test_the_buckets_of_data_parallelism_are_no_activations(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store = (tmp_path / "store").as_uri()
    torch.distributed.init_process_group("gloo", init_method=store, rank=0, world_size=1)
    try:
        training = Training()
        training.model = nn.parallel.DistributedDataParallel(training.model)
        at_peak = memory_of(training.profiled())["at_peak"]
    finally:
        torch.distributed.destroy_process_group()
    assert tuple(lasting(at_peak).values()) == Training.EXPECTED
    assert at_peak["activations"] < WEIGHTS < at_peak["other"]


def test_a_steps_curve_is_bounded_and_has_its_peak():
    model = nn.Sequential(*(nn.Sequential(nn.Linear(8, 8), nn.Tanh()) for _ in range(200)))
    inputs = torch.ones(1024, 8)
    with stepscope.Profiler(profile_memory=True, with_modules=True) as profiler:
        model(inputs).sum().backward()
        profiler.step()
    memory = memory_of(profiler)
    points = memory["over_step"]["points"]
    assert memory["over_step"]["step"] == memory["peak_step"] == 0
    assert 10 < len(points) <= 256
    times = [point["time_us"] for point in points]
    assert (times[0], times) == (0, sorted(times))
    assert memory["at_peak"].items() <= max(points, key=total).items()
    assert {"forward", "backward"} <= {point["phase"] for point in points}
    # Each Tanh saves its result. The last product is still alive beside the last result.
    assert max(point["activations"] for point in points) == 201 * inputs.nbytes
    assert (points[-1]["activations"], points[-1]["gradients"]) == (0, 200 * 4 * (8 * 8 + 8))


@pytest.mark.parametrize("with_stack", [False, True])
def test_blocks_have_the_line_that_allocated_them(with_stack):
    with stepscope.Profiler(profile_memory=True, with_stack=with_stack) as profiler:
        line = inspect.currentframe().f_lineno
        kept = [torch.ones(100_000)]
        kept += [torch.ones(10_000)]
        kept += [torch.ones(3_000)]
    rows = memory_of(profiler)["by_line"]
    assert {row["location"]["file"] for row in rows} == {__file__}
    expected = [(1, 400_000), (2, 40_000), (3, 12_000)]
    found = [(row["location"]["line"] - line, total(row)) for row in rows]
    assert found == (expected if with_stack else expected[:2])
    assert f"test_memory_kinds.py:{line + 1}" in stepscope.analyze(profiler).to_text(max_width=200)


def test_torchs_trace_has_the_kinds_that_it_shows():
    training = Training()
    with torch.profiler.profile(profile_memory=True) as profiler:
        training.step()
    profiler.export_chrome_trace("trace.json")
    # Nothing in it shows the weights, or tells Adam's counts of steps from other numbers.
    assert lasting_at_peak("trace.json") == (0, 2 * WEIGHTS, 4 * WEIGHTS)
    assert "Without with_stack" in " ".join(stepscope.analyze("trace.json").to_text().split())


def test_memory_steps_end_and_leave_the_tables_alone():
    profiler = Training().profiled(5, profile_memory=False, memory_steps=2, output_dir="run")
    memory = memory_of(profiler)
    assert (memory["covered_steps"], len(memory["steps"])) == (2, 2)
    assert lasting_at_peak(profiler) == Training.EXPECTED
    assert memory_of("run") == memory
    assert "its first 2 steps" in " ".join(stepscope.analyze("run").to_text().split())
    rows = profiler.key_averages()
    assert not any(row.allocated_bytes or row.key == "[memory]" for row in rows)
    assert "mem" not in rows.table().lower()
    assert not any("[memory" in path.read_text() for path in profiler.trace_files())
    with pytest.raises(ValueError, match="leave memory_steps out"):
        stepscope.Profiler(profile_memory=True, memory_steps=2)


@pytest.mark.parametrize("damage", [None, "text", 1e300, [[]], {"parameters": -5, "points": [1]}])
def test_a_summary_without_sound_kinds_has_only_other(damage):
    Training().profiled(output_dir="run", trace_per="none")
    (path,) = Path("run").glob("*.summary.json")
    summary = json.loads(path.read_text())
    summary["memory"][0] |= dict.fromkeys(["at_peak", "by_layer", "by_line", "over_step"], damage)
    path.write_text(json.dumps(summary))
    memory = memory_of(path)
    assert memory["at_peak"]["other"] == memory["peak_bytes"] > 0
    assert "Host memory peaked" in stepscope.analyze(path).to_text()


@pytest.mark.parametrize("is_compiled_first", [True, False])
def test_following_memory_compiles_no_optimizer_again(is_compiled_first):
    torch.compiler.reset()
    training = Training()
    training.step()
    update = training.optimizer.step
    training.optimizer.step = torch.compile(lambda: update(), backend="eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        if is_compiled_first:
            training.step()
        profiler = training.profiled()
        training.step()
    assert lasting_at_peak(profiler) == Training.EXPECTED
