"""Only whole steps are saved, whatever wraps the loop, and a resumed run goes on from them."""

import contextlib
import itertools
import math
from pathlib import Path

import pytest
import torch
from ignite.engine import Engine
from tqdm import tqdm

import stepscope
from helpers import Journal, checkpoint_names, run_script
from stepscope import CheckpointHook, Loop, Trainer, every, latest_checkpoint
from stepscope.ignite import StepscopeHandler


def plain(batches):
    for batch in batches:  # noqa: UP028, as most wrappers are written
        yield batch


def delegating(batches):
    yield from batches


def with_iterator(batches):
    iterator = iter(batches)
    while (batch := next(iterator, None)) is not None:
        yield batch


WRAPPERS = {
    "none": lambda batches: batches,
    "tqdm": lambda batches: tqdm(batches, disable=False, leave=False),
    "generator": plain,
    "yield from": delegating,
    "iterator in a generator": with_iterator,
    "expression": lambda batches: (batch for batch in batches),
    "enumerate": enumerate,
    "zip": lambda batches: zip(range(9), batches, strict=False),
    "islice": lambda batches: itertools.islice(batches, 9),
    "several": lambda batches: enumerate(plain(tqdm(batches, leave=False))),
}


@pytest.fixture(params=WRAPPERS)
def wrap(request):
    return WRAPPERS[request.param]


def saver(**options):
    return CheckpointHook(save=lambda path: path.write_text("weights"), **{"keep": 1, **options})


def loop_with_a_checkpoint(trigger=None):
    loop = Loop()
    loop.add(saver(), trigger=trigger)
    list(loop.epoch(range(2)))
    return loop


def parameters(error):
    yield "first"
    raise error


@pytest.mark.parametrize("trigger", [None, every(1)])
@pytest.mark.parametrize("kept", [False, True])
@pytest.mark.parametrize("caught", ["inside", "outside", "by a caller", "with no block"])
def test_an_exception_between_two_updates_saves_nothing(wrap, caught, kept, trigger):
    def train(loop, catches=()):
        batches = wrap(loop.epoch(range(5))) if kept else None
        with contextlib.suppress(*catches):
            for _ in batches if kept else wrap(loop.epoch(range(5))):
                for _ in parameters(KeyboardInterrupt()):
                    pass

    loop = loop_with_a_checkpoint(trigger)
    if caught == "inside":
        with loop:
            train(loop, [KeyboardInterrupt])
    elif caught == "outside":
        with pytest.raises(KeyboardInterrupt), loop:
            train(loop)
    elif caught == "by a caller":
        with loop, contextlib.suppress(KeyboardInterrupt):
            train(loop)
    else:
        with contextlib.suppress(KeyboardInterrupt):
            train(loop)
        del loop
    assert checkpoint_names() == ["step-00000002.pt"]


@pytest.mark.parametrize("how", ["break", "return"])
def test_leaving_on_purpose_is_saved_and_the_earlier_checkpoint_stays(wrap, how):
    def train():
        for _ in wrap(loop.epoch(range(5))):
            if how == "return":
                return
            break

    with loop_with_a_checkpoint() as loop:
        train()
    assert checkpoint_names() == ["step-00000002.pt", "step-00000003.pt"]
    assert latest_checkpoint("checkpoints").after_break


def test_a_wrapper_that_runs_out_ends_a_whole_step():
    with loop_with_a_checkpoint() as loop:
        for _ in itertools.islice(loop.epoch(range(5)), 2):
            pass
        assert latest_checkpoint("checkpoints").steps_done == 4
        for _ in zip(range(2), loop.epoch(range(5)), strict=False):
            pass
        assert latest_checkpoint("checkpoints").steps_done == 6


def in_a_generator(loop):
    def steps():
        with loop.step():
            yield

    for _ in steps():
        raise KeyError


def in_a_finally_block(loop):
    step = loop.step()
    try:
        raise KeyError
    finally:
        step.end()


def by_a_driver(loop):
    driver = stepscope.LoopDriver(loop)
    driver.begin_step()
    try:
        raise KeyError
    finally:
        driver.end_step()


def with_the_traceback(loop):
    _step = loop.step()
    raise KeyError


@pytest.mark.parametrize(
    "fail", [in_a_generator, in_a_finally_block, by_a_driver, with_the_traceback]
)
def test_a_guard_that_ends_because_of_an_exception_saves_nothing(fail):
    with loop_with_a_checkpoint(every(1)) as loop:
        with contextlib.suppress(KeyError):
            fail(loop)
        assert loop.context().step_outcome() == "interrupted"
        loop.validation().end()
    assert checkpoint_names() == ["step-00000002.pt"]


def test_a_guard_that_its_function_lets_go_ends_a_whole_step():
    def train():
        _step = loop.step()

    with loop_with_a_checkpoint(every(1)) as loop:
        train()
        try:
            raise MemoryError
        except MemoryError:
            loop.step().end()
        assert checkpoint_names() == ["step-00000004.pt"]


def test_part_of_a_validation_pass_does_not_replace_the_best(wrap):
    with Loop() as loop:
        loop.add(saver(goal=stepscope.MetricGoal()))
        for losses in ([2, 2], [1]):
            loop.step().end()
            with contextlib.suppress(KeyError):
                for _ in wrap(loop.validation(range(2))):
                    loop.log("loss", losses.pop() if losses else {}["unreadable"])
    assert checkpoint_names() == ["step-00000001.pt"]


def test_ctrl_c_between_two_updates_keeps_the_good_checkpoint():
    run_script(
        """
        import signal, stepscope, torch
        from tqdm import tqdm

        signal.signal(signal.SIGINT, signal.default_int_handler)
        weights = torch.zeros(2)
        loop = stepscope.Loop()
        loop.add(stepscope.CheckpointHook(save=lambda path: torch.save(weights, path), keep=1))
        for epoch in range(2):
            for batch in tqdm(loop.epoch(range(5))):
                weights[0] += 1
                if (epoch, batch) == (1, 2):
                    signal.raise_signal(signal.SIGINT)
                weights[1] += 1
        """,
        status=-2,
    )
    assert checkpoint_names() == ["step-00000005.pt"]
    assert torch.load(latest_checkpoint("checkpoints").path).tolist() == [5, 5]


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(range(10))


@pytest.mark.parametrize("batches", [range(10), torch.utils.data.DataLoader(Stream())])
@pytest.mark.parametrize("start", [None, {"first_step": 15}, {"first_step": 15, "first_epoch": 1}])
def test_a_resumed_trainer_ends_where_the_first_run_would_have(batches, start):
    seen = []

    def step(batch, loop):
        seen.append((loop.context().epoch(), int(batch)))

    first = Trainer(step, resume_from=latest_checkpoint("checkpoints"))
    first.add(saver(keep=2), trigger=every(5))
    first.fit(batches, max_steps=15)
    latest = latest_checkpoint("checkpoints")
    assert (latest.steps_done, latest.epoch, latest.batches_done) == (15, 1, 5)

    second = Trainer(step, **start or {"resume_from": latest})
    second.add(saver(keep=2), trigger=every(5))
    second.fit(batches, epochs=3)
    assert seen == list(itertools.product(range(3), range(10)))
    assert checkpoint_names() == ["step-00000025.pt", "step-00000030.pt"]


def test_a_resumed_trainer_goes_on_in_a_generator():
    seen = []
    Trainer(seen.append, first_step=3).fit(iter(range(9)), max_steps=5)
    assert seen == [3, 4]


def test_a_resumed_loop_shows_its_place_in_the_epoch(capsys):
    with Loop(first_step=13, first_epoch=1, first_batch=3) as loop:
        loop.add(stepscope.ProgressHook())
        assert list(loop.epoch(range(10))) == list(range(3, 10))
        position = loop.context().position()
    assert (position.steps_done, position.epoch, position.batches_done) == (20, 2, 0)
    assert "epoch 1  10/10" in capsys.readouterr().err


def test_a_checkpoint_and_a_step_to_resume_at_exclude_each_other():
    Path("step-00000004.pt").touch()
    with pytest.raises(ValueError, match="leave them out"):
        Loop(first_step=3, resume_from=latest_checkpoint("."))


class OnDevice(torch.Tensor):
    is_cpu = False


def device_loss(value):
    return torch.tensor(value).as_subclass(OnDevice)


@pytest.mark.parametrize("form", [device_loss, lambda value: {"loss": device_loss(value)}])
def test_a_loss_on_a_device_keeps_nan_out_of_checkpoints(form):
    trainer = Trainer(form)
    trainer.add(saver(output_dir="trainer"), trigger=every(1))
    trainer.fit([1.0, math.nan])

    engine, handler = Engine(lambda _, batch: form(batch)), StepscopeHandler(Journal())
    handler.add(saver(output_dir="adapter"), trigger=every(1))
    handler.attach(engine)
    engine.run([1.0, math.nan])
    assert checkpoint_names("trainer") == checkpoint_names("adapter") == ["step-00000001.pt"]


def test_an_adapter_waits_for_no_device_if_told_so():
    journal, engine = Journal(), Engine(lambda _, batch: device_loss(batch))
    StepscopeHandler(journal, saver(), sync_metrics=False).attach(engine)
    engine.run([1.0])
    assert journal.metrics == [{}]
