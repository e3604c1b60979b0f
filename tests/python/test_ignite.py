import pickle
import threading
from pathlib import Path

import pytest
import torch
from ignite.engine import Engine, Events, create_supervised_evaluator, create_supervised_trainer
from ignite.handlers import Checkpoint
from ignite.metrics import Loss

import stepscope
from helpers import Journal, StopAt, add, counts, mean_phases, run_script, steps_of
from stepscope.ignite import StepscopeHandler
from trace_rules import checked_trace, slice_names

BATCHES = [(torch.ones(2, 4), torch.ones(2, 1))] * 3


@pytest.fixture
def model():
    return torch.nn.Linear(4, 1)


@pytest.fixture
def trainer(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    return create_supervised_trainer(model, optimizer, torch.nn.MSELoss())


def test_results_and_a_trace_for_each_epoch(trainer, capsys, engine):
    handler = StepscopeHandler(output_dir="out", engine=engine).attach(trainer)
    trainer.run(BATCHES, max_epochs=3)
    assert steps_of(handler.trace_files()) == [2, 5, 8]
    for path in handler.trace_files():
        assert slice_names(checked_trace(path)).count("aten::linear") == 3
    assert counts(handler)["aten::linear"] == counts(handler)["ProfilerStep*"] == 9
    assert "[[2, 4], [1, 4], [1]]" in handler.get_results(-1, "count", True)
    handler.print_results(n=1, sort_key="cpu_time_total")
    output = capsys.readouterr().out
    assert "ProfilerStep*" in output
    assert "aten::" not in output


def test_no_file_is_overwritten(trainer):
    handler = StepscopeHandler(output_dir="out").attach(trainer)
    written = []
    trainer.add_event_handler(
        Events.EPOCH_COMPLETED, lambda: written.append(handler.write_results(n=100))
    )
    for _ in range(2):
        trainer.run(BATCHES, max_epochs=2)
    written += [handler.write_results("table.txt"), handler.write_results(path="table.txt")]
    assert [path.name for path in written] == [
        "results.epoch1.txt",
        "results.epoch2.txt",
        "results.epoch1-2.txt",
        "results.epoch2-2.txt",
        "table.txt",
        "table-2.txt",
    ]
    assert all("aten::linear" in path.read_text() for path in written)
    assert len(list(Path("out/traces").iterdir())) == 4


def test_misuse(trainer):
    handler = StepscopeHandler()
    for call in (handler.get_results, handler.print_results, handler.write_results):
        with pytest.raises(RuntimeError, match=r"before attach\(engine\)"):
            call()
    with pytest.raises(TypeError, match="no ignite Engine"):
        handler.attach("trainer")
    handler.attach(trainer)
    for call, message in [
        (lambda: handler.attach(trainer), "attached already"),
        (handler.write_results, "needs a path"),
        (lambda: handler.get_results(sort_key="speed"), "cpu_time_total"),
        (lambda: StepscopeHandler("folder"), "is no hook"),
        (lambda: StepscopeHandler(stepscope.ProfilingHook(), rank=1), "only one can run"),
        (StepscopeHandler(Journal()).key_averages, "no ProfilingHook"),
    ]:
        with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
            call()


def test_hooks_see_losses_and_validation(trainer, model):
    evaluator = create_supervised_evaluator(model, {"mse": Loss(torch.nn.MSELoss())})
    trainer.add_event_handler(Events.EPOCH_COMPLETED, lambda: evaluator.run(BATCHES))
    journal, losses = Journal(), []
    handler = StepscopeHandler(journal, record_shapes=False, log_metrics=False).attach(
        trainer, evaluator
    )
    trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda: add())
    trainer.add_event_handler(
        Events.ITERATION_COMPLETED,
        lambda: losses.append({"loss": trainer.state.output, "samples": 2}),
    )
    trainer.run(BATCHES, max_epochs=2)
    assert (journal.metrics, journal.epochs) == (losses, [0, 0, 0, 1, 1, 1])
    assert journal.passes[-1] == evaluator.state.metrics
    assert journal.is_balanced()
    assert counts(handler)["aten::linear"] == counts(handler)["aten::add"] == 6
    assert counts(handler, include_validation=True)["aten::linear"] == 12


@pytest.mark.parametrize("event", [Events.EPOCH_COMPLETED, Events.ITERATION_COMPLETED(every=3)])
def test_an_evaluator_that_was_not_attached_is_validation(trainer, model, event):
    evaluator = create_supervised_evaluator(model, {"mse": Loss(torch.nn.MSELoss())})
    evaluate = evaluator.run
    trainer.add_event_handler(event, lambda: evaluate(BATCHES))
    journal = Journal()
    handler = StepscopeHandler(journal, record_shapes=False).attach(trainer)
    trainer.run(BATCHES, max_epochs=2)
    evaluate(BATCHES)
    assert journal.passes[1:] == [evaluator.state.metrics]
    assert counts(handler)["aten::linear"] == 6
    assert counts(handler, include_validation=True)["aten::linear"] == 12


def test_an_engine_that_the_process_function_runs_is_part_of_the_step():
    inner = Engine(lambda engine, batch: add())
    outer = Engine(lambda engine, batch: inner.run(range(2)))
    handler = StepscopeHandler().attach(outer)
    outer.run(range(3))
    assert counts(handler) == {"ProfilerStep*": 3, "aten::add": 6}


@pytest.mark.parametrize(
    ("options", "watches", "roots"),
    [
        ({}, False, ["Sequential", "MSELoss"]),
        ({}, True, ["mine"]),
        ({"with_modules": True}, True, ["mine", "MSELoss"]),
        ({"with_modules": False}, False, None),
    ],
)
def test_layers_are_found_unless_the_user_has_chosen(model, options, watches, roots):
    whole, loss = torch.nn.Sequential(model), torch.nn.MSELoss()
    engine = Engine(lambda engine, batch: loss(whole.forward(batch[0]), batch[1]).backward())
    handler = StepscopeHandler(stepscope.ProfilingHook(**options)).attach(engine)
    if watches:
        handler.watch(whole, "mine")
    engine.run(BATCHES)
    if roots is None:
        with pytest.raises(ValueError, match="with_modules"):
            handler.layers()
    else:
        assert [row.name for row in handler.layers() if row.depth == 0][:-1] == roots
    assert mean_phases(handler.profiling_hook).keys() >= {"data", "forward", "backward"}


@pytest.mark.parametrize("event", [Events.ITERATION_COMPLETED, Events.EPOCH_COMPLETED])
def test_saves_are_checkpoints(trainer, model, event):
    trainer.add_event_handler(event, Checkpoint({"model": model}, "saved"))
    handler = StepscopeHandler().attach(trainer)
    trainer.run(BATCHES, max_epochs=2)
    assert mean_phases(handler.profiling_hook).keys() >= {"checkpoint", "optimizer"}


def test_so_are_those_through_a_function_that_was_imported_by_name():
    result = run_script("""
        from torch import save as store
        import stepscope
        from ignite.engine import Engine
        from stepscope.ignite import StepscopeHandler

        trainer = Engine(lambda engine, batch: store({}, "saved.pt"))
        handler = StepscopeHandler().attach(trainer)
        trainer.run(range(3))
        print(stepscope.analyze(handler.profiling_hook).ranks[0].checkpoints.count)
    """)
    assert result.stdout == "3\n"


def test_pickling_a_tensor_or_saving_on_another_thread_is_no_checkpoint(trainer, model):
    @trainer.on(Events.ITERATION_COMPLETED)
    def save():
        pickle.dumps(model.weight)
        thread = threading.Thread(target=torch.save, args=(model.state_dict(), "saved.pt"))
        thread.start()
        thread.join()

    handler = StepscopeHandler().attach(trainer)
    trainer.run(BATCHES)
    assert Path("saved.pt").exists()
    assert not [name for name in mean_phases(handler.profiling_hook) if "checkpoint" in name]


def test_a_dataset_with_no_length_and_no_dataset():
    class Stream:
        def __iter__(self):
            return iter(range(3))

    for arguments in ({"data": Stream()}, {"epoch_length": 3}):
        engine, journal = Engine(lambda engine, batch: add()), Journal()
        handler = StepscopeHandler(journal, record_shapes=True).attach(engine)
        engine.run(**arguments, max_epochs=2)
        assert journal.steps == list(range(6))
        assert counts(handler) == {"ProfilerStep*": 6, "aten::add": 6}


def test_stopping_and_resuming(trainer):
    journal = Journal()
    StepscopeHandler(journal, StopAt(7)).attach(trainer)
    trainer.load_state_dict({"epoch": 2, "epoch_length": 3, "max_epochs": 9})
    assert trainer.run(BATCHES).iteration == 8
    assert (journal.steps, journal.epochs) == ([6, 7], [2, 2])
    assert journal.is_balanced()


def test_resuming_after_an_interrupt(trainer):
    journal = Journal()
    StepscopeHandler(journal).attach(trainer)
    trainer.add_event_handler(Events.ITERATION_COMPLETED(once=2), trainer.interrupt)
    for _ in range(2):
        trainer.run(BATCHES, max_epochs=2)
    assert (journal.steps, journal.epochs) == (list(range(6)), [0, 0, 0, 1, 1, 1])


def test_the_methods_work_as_event_handlers(trainer, capsys):
    handler = StepscopeHandler(output_dir="out").attach(trainer)
    trainer.add_event_handler(Events.COMPLETED, handler.print_results)
    trainer.add_event_handler(Events.COMPLETED, handler.write_results, n=100)
    trainer.run(BATCHES)
    assert "aten::linear" in capsys.readouterr().out
    assert "aten::linear" in Path("out/results.epoch1.txt").read_text()
    trainer.add_event_handler(Events.STARTED, lambda: StepscopeHandler().attach(trainer))
    with pytest.raises(RuntimeError, match="attach before"):
        trainer.run(BATCHES)


def test_hooks_hear_of_an_exception_that_the_user_handles():
    engine, journal = Engine(lambda engine, batch: 1 / batch), Journal()
    engine.add_event_handler(Events.EXCEPTION_RAISED, lambda engine, error: None)
    StepscopeHandler(journal).attach(engine)
    engine.run([1, 0])
    assert [type(error) for error in journal.exceptions] == [ZeroDivisionError]


@pytest.mark.parametrize("error", [ValueError("mine"), KeyboardInterrupt()])
def test_an_exception_passes_unchanged(trainer, error):
    @trainer.on(Events.ITERATION_COMPLETED(once=2))
    def fail():
        raise error

    journal = Journal()
    handler = StepscopeHandler(journal, output_dir="out").attach(trainer)
    with pytest.raises(type(error)):
        trainer.run(BATCHES)
    assert (journal.exceptions, steps_of(handler.trace_files())) == ([error], [1])
    assert journal.is_balanced()


def test_a_trace_that_cannot_be_saved_does_not_fail_the_run(trainer):
    @trainer.on(Events.ITERATION_STARTED(once=1))
    def block_the_folder():
        Path("out/traces").rmdir()
        Path("out/traces").touch()

    handler = StepscopeHandler(output_dir="out").attach(trainer)
    with pytest.warns(RuntimeWarning, match="out/traces"):
        trainer.run(BATCHES)
    assert counts(handler)["aten::linear"] == 3
