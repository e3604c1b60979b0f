"""The built-in hooks from Python. Their rules are tested in tests/hooks."""

import contextlib
import copy
import gc
import io
import math
import mmap
import pickle
import sys
import time
import weakref
from pathlib import Path

import pandas
import pytest
import torch
from ignite.engine import Engine

import stepscope
from programs import run_with_viewers
from stepscope import MetricGoal
from stepscope.ignite import StepscopeHandler

HARD_NAMES = ['say "hi"', "two\nlines", "café", "a,b;c", "\x1b[31mred", "n" * 200]


def train(*hooks, losses=(3, 2, 1), **options):
    with stepscope.Loop(**options) as loop:
        for hook in hooks:
            loop.add(hook)
        for loss in loop.epoch(losses):
            loop.log("loss", loss)
    return loop


def scalars(folder):
    return run_with_viewers(Path(__file__).with_name("read_scalars.py"), folder)


def test_tensorboard_reads_every_scalar_of_a_resumed_run():
    hook = stepscope.TensorBoardHook("board")
    began = time.time()
    train(hook, losses=[0.5, math.inf])
    with stepscope.Loop(first_step=2**40) as loop:
        loop.add(hook)
        with loop.step():
            for name in ["loss", *HARD_NAMES]:
                loop.log(name, -2)
        with loop.validation():
            loop.log("loss", 0.25)
        found = scalars("board")  # While the run goes on.

    assert {tag: [point[:2] for point in points] for tag, points in found.items()} == {
        "loss": [[0, 0.5], [1, math.inf], [2**40, -2]],
        "validation/loss": [[2**40, 0.25]],
        **{name: [[2**40, -2]] for name in HARD_NAMES},
    }
    assert began <= found["loss"][0][2] <= time.time()


def test_pandas_reads_the_log_with_its_names_and_exact_numbers():
    with stepscope.Loop() as loop:
        hook = loop.add(stepscope.CsvLogHook(Path("log.csv")))
        for name in loop.epoch(HARD_NAMES):
            loop.log(name, 1 / 3)
    frame = pandas.read_csv(hook.file().path(), float_precision="round_trip")
    titles = [name.replace("\x1b", r"\x1b") for name in HARD_NAMES]
    assert list(frame.columns) == ["step", "epoch", "split", "seconds", *titles]
    assert [frame[name].dropna().to_dict() for name in titles] == [
        {step: 1 / 3} for step in range(len(HARD_NAMES))
    ]
    assert hook.file().error() == ""


def test_the_timer_counts_all_of_the_profilers_time_whichever_comes_first(capsys):
    now = [0.0]

    def wait(_):
        now[0] += 2

    for order in (1, -1):
        timer = stepscope.TimerHook(samples_per_step=8)
        profiler = stepscope.ProfilingHook(schedule=stepscope.Schedule(), on_trace_ready=wait)
        train(*[timer, profiler][::order], clock=lambda: now[0])
        timings = timer.timings()
        assert timings.hooks["ProfilingHook"].total == timings.step.total == 6
        assert (timings.step.mean(), timings.step.deviation(), timings.data.max) == (2, 0, 0)
        assert timings.samples_per_second() == 4
        assert capsys.readouterr().err == timings.table()


def test_training_stops_and_resumes_from_the_best_checkpoint():
    model = torch.nn.Linear(1, 1)
    goal = MetricGoal("accuracy", better="higher")
    saver = stepscope.CheckpointHook(
        "saved", save=lambda path: torch.save(model.state_dict(), path), keep=1, goal=goal
    )
    stopper = stepscope.EarlyStoppingHook(goal, patience=2)
    accuracies = iter([0.1, 0.8, 0.7, 0.6, 0.9])
    trainer = stepscope.Trainer(lambda batch, loop: model.bias.data.fill_(loop.context().step()))
    trainer.validate([0], lambda batch, loop: loop.log("accuracy", next(accuracies)))
    trainer.add(saver)
    trainer.add(stopper)
    trainer.fit(range(5), epochs=5)

    (best,) = saver.checkpoints()
    assert (stopper.stopped(), stopper.best(), stopper.best_steps_done()) == (True, 0.8, 10)
    assert (best.value, best.steps_done) == (0.8, 10)
    assert list(Path("saved").absolute().glob("[!.]*")) == [best.path]
    assert torch.load(best.path)["bias"].item() == 9


def test_a_failed_save_raises_the_users_own_exception():
    def save(path):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        train(stepscope.CheckpointHook(save=save))
    assert list(Path("checkpoints").iterdir()) == []


@pytest.mark.parametrize("with_loader", [True, False])
def test_an_exception_that_the_step_handles_cancels_no_checkpoint(with_loader):
    def plot():
        with contextlib.suppress(KeyError), loop.phase("plot"):
            raise KeyError

    saver = stepscope.CheckpointHook(save=lambda path: path.write_text("whole"), save_at_end=False)
    with stepscope.Loop() as loop:
        loop.add(saver, trigger=stepscope.every(1))
        if with_loader:
            for _ in loop.epoch([0]):
                plot()
        else:
            with loop.step():
                plot()
    assert [checkpoint.steps_done for checkpoint in saver.checkpoints()] == [1]


def test_an_adapter_raises_if_the_last_checkpoint_cannot_be_saved():
    def remove_the_folder(engine, batch):
        Path("saved").rmdir()
        Path("saved").touch()

    trainer = Engine(remove_the_folder)
    handler = StepscopeHandler(stepscope.NanGuardHook())
    saver = stepscope.CheckpointHook("saved", save=lambda path: path.write_text("whole"))
    handler.add(saver, trigger=stepscope.every(100))
    handler.attach(trainer)
    with pytest.raises(NotADirectoryError, match="cannot save in"):
        trainer.run([0])


def test_a_nan_raises_and_the_logs_still_have_it():
    guard = stepscope.NanGuardHook("loss")
    with pytest.raises(FloatingPointError, match='"loss" is nan in step 1'):
        train(stepscope.CsvLogHook(), guard, losses=[1, torch.tensor(math.nan), 1])
    assert guard.tripped_step() == 1
    assert Path("metrics.csv").read_text().endswith(",nan\n")


def test_progress_asks_for_a_length_only_if_it_needs_one(capsys):
    class Loader(list):
        asked = 0

        def __len__(self):
            self.asked += 1
            return super().__len__()

    loader = Loader([1, 2])
    train(stepscope.ProgressHook(total_steps=4), losses=loader)
    assert (loader.asked, "2/4  50%" in capsys.readouterr().err) == (0, True)
    train(stepscope.ProgressHook(), losses=loader)
    assert (loader.asked, "2/2  100%" in capsys.readouterr().err) == (1, True)
    train(stepscope.ProgressHook(console=sys.stdout), losses=iter([1, 2]))
    assert "epoch 0  2  " in capsys.readouterr().out


def test_a_closed_console_is_reported_once_but_an_interrupt_passes(capfd):
    closed = io.StringIO()
    closed.close()
    train(stepscope.ProgressHook(interval=0, console=closed))
    assert capfd.readouterr().err.count("closed file") == 1

    class Interrupted(io.StringIO):
        def write(self, text):
            if "left" in text:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(stepscope.ProgressHook(console=Interrupted()))


def test_the_monitors_figures_follow_what_the_process_does():
    monitor = stepscope.SystemMonitorHook(interval=0)
    with stepscope.Loop() as loop:
        loop.add(monitor)
        times = []

        def sample():
            times.append((time.monotonic(), time.process_time()))
            loop.step().end()
            times.append((time.monotonic(), time.process_time()))
            return monitor.latest()

        before = sample()
        block = mmap.mmap(-1, 200_000_000)  # The heap may have that much to spare.
        block[::4096] = bytes(len(block[::4096]))
        Path("written").write_bytes(bytes(5_000_000))
        while time.process_time() < times[1][1] + 0.3:
            pass
        after = sample()
        assert loop.context().metrics() == {f"system/{name}": after[name] for name in after}

    assert "cpu_percent" not in before
    growth = after["process_memory_bytes"] - before["process_memory_bytes"]
    assert growth == pytest.approx(len(block), rel=0.1)
    # Each sample lies between two readings, so these bounds hold however busy the machine is.
    (shortest, least), (longest, most) = (
        (times[end][0] - times[begin][0], times[end][1] - times[begin][1])
        for begin, end in ((1, 2), (0, 3))
    )
    assert 99 * least / longest < after["process_cpu_percent"] < 101 * most / shortest
    assert 4.9e6 / longest < after["write_bytes_per_second"] < 5.1e6 / shortest
    assert 0 < after["cpu_percent"] <= 100
    assert 0 < after["memory_percent"] < 100
    assert monitor.peaks()["process_peak_memory_bytes"] >= after["process_memory_bytes"]


def test_a_lambda_hook_runs_under_its_name():
    seen = []
    hook = stepscope.LambdaHook(
        "mine", on_step_timed=lambda context: seen.append(list(context.step_times().hooks))
    )
    train(hook, losses=[1])
    assert seen == [["mine"]]


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: stepscope.LambdaHook(on_step_ends=print), TypeError, "mean on_step_end"),
        (lambda: stepscope.LambdaHook(on_step_end=lambda: 0), TypeError, "must take"),
        (lambda: stepscope.LambdaHook(on_hook_end=print), TypeError, "encloses"),
        (lambda: stepscope.LambdaHook(print), TypeError, "by keyword"),
        (lambda: stepscope.TimerHook(skip_first=-1), ValueError, ": skip_first is -1"),
        (lambda: stepscope.TimerHook(skip_first="1"), TypeError, "skip_first='1'"),
        (lambda: stepscope.ProgressHook(console="out.txt"), TypeError, "use a text file"),
        (lambda: stepscope.NanGuardHook(action="skip"), ValueError, "raise, stop, warn"),
        (lambda: stepscope.EarlyStoppingHook("accuracy"), TypeError, "MetricGoal"),
        (lambda: stepscope.EarlyStoppingHook(MetricGoal(better="max")), ValueError, "higher"),
        (lambda: stepscope.CheckpointHook(save=None), TypeError, "use a function"),
        (lambda: stepscope.CheckpointHook(save=print, prefix="a/b"), ValueError, "output_dir"),
    ],
)
def test_bad_options_name_the_cause(make, error, text):
    with pytest.raises(error, match=text):
        make()


def test_a_copy_has_the_options_and_no_results(capsys):
    timer = stepscope.TimerHook(skip_first=1, console=sys.stdout)
    train(timer)
    for twin in (pickle.loads(pickle.dumps(timer)), copy.deepcopy(timer)):
        assert twin.timings().step.count == 0
        train(twin)
        assert twin.timings().step.count == 2
    assert capsys.readouterr().out.count("processing") == 3


def test_a_trainer_that_owns_its_checkpoint_hook_is_collected():
    class Owner:
        def __init__(self):
            self.hook = stepscope.CheckpointHook(save=self.save)

        def save(self, path):
            path.write_text("whole")

    owner = Owner()
    train(owner.hook)
    assert len(owner.hook.checkpoints()) == 1
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None
