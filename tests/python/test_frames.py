"""Results as pandas frames."""

import copy
import pickle
import sys
import time
from types import SimpleNamespace

import pytest
import torch
from ignite.engine import Engine

import stepscope
from made_up import SUMMARY, cpu_events, gpu_events, save, trace_of
from stepscope.ignite import StepscopeHandler

STEPS = 6


def wait_for_data():
    time.sleep(0.04)


@pytest.fixture(scope="module")
def hook():
    model = torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.Linear(4, 2))
    with stepscope.Loop() as loop:
        hook = loop.add(stepscope.ProfilingHook(profile_memory=True, with_flops=True))
        hook.watch(model, "net")
        for step in loop.epoch(range(STEPS)):
            wait_for_data()
            with stepscope.Scope("model"):
                model(torch.ones(3, 8)).sum().backward()
            if step == 2:
                with loop.phase("communication"):
                    time.sleep(0.001)
    return hook


def lists_of_rows(value):
    if isinstance(value, stepscope.Rows):
        yield value
    if isinstance(value, list | SimpleNamespace):
        for inner in value if isinstance(value, list) else vars(value).values():
            yield from lists_of_rows(inner)


def test_layers_and_ranges(hook):
    frame = hook.layers().to_pandas().set_index("name")
    assert list(frame.index) == [row.name for row in hook.layers()]
    assert frame.loc["net.0", "forward_flops"] == hook.layers()["net.0"].forward_flops > 0
    analysed = stepscope.analyze(hook).ranks[0].layers.to_pandas().set_index("name")
    assert list(analysed["backward_us"]) == pytest.approx(list(frame["backward_us"]))
    assert "model" in list(hook.ranges().to_pandas()["name"])


def test_steps_have_their_parts_and_phases_as_columns(hook):
    frame = stepscope.analyze(hook).ranks[0].steps.to_pandas().set_index("step")
    assert list(frame.index) == list(range(STEPS))
    assert list(frame.filter(like="phase_").sum(axis=1)) == pytest.approx(list(frame["total_us"]))
    assert list(frame.index[frame["phase_communication_us"] != 0]) == [2]
    assert {"communication_us", "cpu_exec_us", "phase_backward_us"} <= {*frame}

    history = hook.profile().step_history()
    frame = history.to_pandas()
    assert list(frame["first_step"]) == list(range(STEPS))
    assert frame["max"].max() == history.max


def test_a_location_is_three_columns(hook):
    analysis = stepscope.analyze(hook)
    line = wait_for_data.__code__.co_firstlineno + 1
    for rows in (hook.lines(), hook.lines().rows, analysis.ranks[0].lines):
        top = rows.to_pandas().iloc[0]
        assert list(top[["file", "line", "function"]]) == [__file__, line, "wait_for_data"]
    rows = stepscope.Rows([{"location": None}, {"location": hook.lines()[0].location}])
    assert rows.to_pandas().to_csv(index=False).endswith(f",,\n{__file__},{line},wait_for_data\n")
    frame = hook.key_averages().to_pandas()
    assert {"location", "file", "line", "function"} <= {*frame}


def test_memory_and_its_lists(hook):
    memory = stepscope.analyze(hook).ranks[0].memory
    frame = memory.to_pandas()
    assert list(frame["peak_bytes"]) == [memory[0].alive_at_peak.to_pandas()["bytes"].sum()]
    assert not {"steps", "alive_at_peak"} & {*frame}
    assert list(memory[0].steps.to_pandas()["step"]) == list(range(STEPS))


def test_every_list_of_an_analysis_or_a_diff_is_a_flat_frame(hook):
    base = save("base.json", trace_of(gpu_events()))
    diff = stepscope.diff(base, save("other.json", trace_of(cpu_events())))
    results = [stepscope.analyze(hook), stepscope.analyze(base), diff]
    found = [rows for each in results for rows in lists_of_rows(list(vars(each).values()))]
    assert sum(map(bool, found)) > 20
    for rows in found:
        frame = rows.to_pandas()
        assert len(frame) == len(rows)
        assert "Record(" not in frame.to_csv()
    assert list(diff.to_pandas()["step_change"]) == [diff.comparisons[0].step_change]
    assert list(results[0].to_pandas()["step_times_max"]) == [results[0].ranks[0].step_times.max]
    assert list(results[1].ranks[0].device.to_pandas()["kernels"]) == [6]


def test_an_empty_result_has_its_columns():
    analysis = stepscope.analyze(save("one.summary.json", SUMMARY))
    rank, idle = analysis.ranks[0], stepscope.Profiler().profile()
    for rows, columns in [
        (analysis.findings, {"id", "estimated_saving_us", "file", "line"}),
        (analysis.incidents, {"kind", "step"}),
        (rank.steps, {"step", "total_us"}),
        (rank.layers, {"name", "forward_us"}),
        (rank.memory, {"peak_bytes"}),
        (rank.kernels, {"name", "total_us"}),
        (idle.lines(), {"file", "time_us"}),
        (idle.step_history(), {"first_step", "mean"}),
    ]:
        frame = rows.to_pandas()
        assert len(frame) == 0
        assert columns <= {*frame}
    assert analysis.findings.to_pandas().query("id.str.contains('gc')").empty
    assert rank.steps.to_pandas().nlargest(3, "total_us").empty


def test_an_adapter_can_be_analysed():
    trainer = Engine(lambda engine, batch: batch.sum())
    handler = StepscopeHandler().attach(trainer)
    trainer.run(torch.ones(3, 4))
    assert list(stepscope.analyze(handler).ranks[0].loss.to_pandas()["loss"]) == [4, 4, 4]


def test_rows_are_still_lists(hook):
    steps = stepscope.analyze(hook).ranks[0].steps
    for rows in (steps, hook.layers().rows, hook.lines().rows, hook.profile().step_history().spans):
        assert isinstance(rows, list)
        assert rows[:1] + rows[1:] == rows == list(rows)
        assert len(rows[:1].to_pandas()) == 1
    for same in (pickle.loads(pickle.dumps(steps)), copy.deepcopy(steps)):
        assert same == steps
        assert same.to_pandas().equals(steps.to_pandas())
    assert steps[0] == SimpleNamespace(**vars(steps[0]))


def test_without_pandas_the_error_says_what_to_install(hook, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        hook.layers().to_pandas()
