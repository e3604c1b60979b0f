"""Real runs that are long enough to be thinned, and that share a folder."""

import time
from pathlib import Path

import pytest

import stepscope
from command import data
from helpers import add, counts, run_script, steps_of


def train(folder, steps, pause_in=lambda step: 0, **options):
    with stepscope.Loop() as loop:
        profiler = loop.add(stepscope.ProfilingHook(output_dir=folder, **options))
        for step in loop.epoch(range(steps)):
            add(5 if step == 0 else 1)
            if pause := pause_in(step):
                with loop.phase("data"):
                    time.sleep(pause)
    return profiler


def test_traces_are_thinned_and_the_statistics_are_whole():
    profiler = train("run", 5000, lambda step: 0.2 * (step == 3210))
    assert sorted(profiler.trace_files()) == sorted(Path("run/traces").absolute().iterdir())
    traced = set(steps_of(profiler.trace_files()))
    assert traced > {*range(100), 3210, 4999}
    assert len(traced) < 300
    profile = stepscope.load("run")
    assert counts(profile)["aten::add"] == 5004
    assert profile.warnings() == []
    assert stepscope.analyze(profile).ranks[0].step_count == 5000
    assert "not the run's" in stepscope.load("run/traces").warnings()[0]
    with pytest.raises(ValueError, match="thinned"):
        stepscope.diff("run", "run/traces").slower_by_more_than(0.05)


@pytest.mark.parametrize(
    "options", [{"thin_traces": False}, {"schedule": stepscope.Schedule(active=1)}]
)
def test_a_schedule_or_the_option_keeps_every_trace(options):
    assert steps_of(train("run", 300, **options).trace_files()) == list(range(300))


def test_means_of_a_thinned_run_are_those_of_all_its_steps():
    """The slow steps are a hundredth of the run, and a tenth of its traces."""
    mean_us = (
        train("run", 2000, lambda step: 0.02 * (step % 100 == 50)).profile().step_history().mean
    )
    (rank,) = stepscope.analyze("run").ranks
    assert rank.mean_step_us.total == pytest.approx(mean_us, rel=0.1)
    assert sum(phase.time_us for phase in rank.mean_phases) == pytest.approx(mean_us, rel=0.1)
    (finding,) = [each for each in stepscope.analyze("run").findings if each.id == "data-loader"]
    (data_phase,) = [phase for phase in rank.mean_phases if phase.name == "data"]
    assert finding.estimated_saving_us == pytest.approx(data_phase.time_us, rel=0.01)
    run = stepscope.diff("run", "run", warmup_steps=0).runs[0]
    assert (run.steps, run.mean_step_us) == (2000, pytest.approx(mean_us, rel=0.1))


def test_a_diff_leaves_the_first_step_out_of_a_thinned_runs_rows():
    train("short", 50)
    train("long", 1000)
    rows = stepscope.diff("short", "long", warmup_steps=1).comparisons[0].rows
    assert {row.count_change for row in rows} == {0}


def test_a_second_run_that_is_slower_trips_the_gate():
    train("base", 30, lambda step: 0.002)
    train("run", 30, lambda step: 0.002)
    train("run", 20, lambda step: 0.05)
    assert stepscope.diff("base", "run").slower_by_more_than(0.05)
    latest = stepscope.load("run")
    assert (latest.run_status().number, latest.run_status().count) == (2, 2)
    assert latest.key_averages().table().startswith("This is run 2 of 2")
    steps = [stepscope.load("run", run=run).recorded_steps() for run in (None, 1, 2, "all")]
    assert steps == [20, 30, 20, 50]
    assert data("table", "run/traces", "--run", 1)["steps"] == 30
    with pytest.raises(ValueError, match="counted from 1"):
        stepscope.load("run", run="first")


def test_ctrl_c_leaves_a_run_that_did_not_finish():
    def press_ctrl_c(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("hook", 1, press_ctrl_c)
    with pytest.raises(KeyboardInterrupt), stepscope.Profiler(output_dir="profiler"):
        press_ctrl_c(0)
    for folder in ("hook", "profiler"):
        assert stepscope.load(folder).run_status().state == "interrupted"


@pytest.mark.parametrize(
    ("ending", "state"),
    [
        ("(kept := stepscope.Profiler(**options)).start(); 1 / 0", "interrupted"),
        ("(kept := stepscope.Profiler(**options)).start(); raise SystemExit(3)", "interrupted"),
        ("(kept := stepscope.Profiler(**options)).start(); raise SystemExit", "finished"),
        ("list(hooked().epoch(range(3))); raise SystemExit(3)", "interrupted"),
        ("list(hooked().epoch(range(3))); loop.finish(); raise SystemExit(3)", "finished"),
        ("list(hooked().epoch(range(3))); 1 / 0", "interrupted"),
        ("with hooked(): loop.step().end(); raise SystemExit(3)", "interrupted"),
        ("with hooked(): loop.step().end(); raise SystemExit", "finished"),
    ],
)
def test_the_summary_says_how_python_ended(ending, state):
    script = """
        import stepscope
        options, loop = {"output_dir": "run"}, stepscope.Loop()
        def hooked():
            loop.add(stepscope.ProfilingHook(**options))
            return loop
        """
    run_script(script + ending, status=None)
    assert stepscope.load("run").run_status().state == state
