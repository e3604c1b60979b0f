import pickle
from pathlib import Path

import lightning
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset

import stepscope
from helpers import Journal, StopAt, add, counts, mean_phases, run_script, steps_of
from stepscope.lightning import StepscopeCallback, StepscopeProfiler
from trace_rules import checked_trace, slice_names

LOADER = DataLoader(torch.ones(6, 4), batch_size=2)


class Stream(IterableDataset):
    def __iter__(self):
        return iter(torch.ones(6, 4))


class Model(lightning.LightningModule):
    def __init__(self, error=None):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
        self.error = error
        self.losses = []

    def training_step(self, batch, index):
        if self.error is not None and index == 1:
            raise self.error
        with self.trainer.profiler.profile("my action"):
            loss = self.layer(batch).square().mean()
        self.log("rate", 0.5)
        self.log("mean", 1.0, on_step=False, on_epoch=True)
        if index == 0:
            self.log("first", 2.0)
        self.losses.append(loss.item())
        return loss

    def validation_step(self, batch, index):
        self.log("rate", 3.0)
        self.log("val_loss", self.layer(batch).square().mean())

    def test_step(self, batch, index):
        add()

    def predict_step(self, batch, index):
        add()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


def trainer_with(adapter, **options):
    place = {"profiler": adapter} if isinstance(adapter, StepscopeProfiler) else {}
    quiet = dict.fromkeys(
        ["logger", "enable_progress_bar", "enable_checkpointing", "enable_model_summary"], False
    )
    return lightning.Trainer(
        accelerator="cpu",
        **(place or {"callbacks": [adapter]}),
        **{"max_epochs": 2, **quiet, **options},
    )


@pytest.fixture(params=[StepscopeCallback, StepscopeProfiler])
def make(request):
    return request.param


@pytest.mark.parametrize("options", [{}, {"val_check_interval": 2}])
def test_steps_phases_and_validation(make, options, engine):
    journal = Journal()
    adapter = make(journal, output_dir="out", engine=engine)
    trainer_with(adapter, **options).fit(Model(), LOADER, LOADER)
    assert (journal.steps, journal.epochs) == (list(range(6)), [0, 0, 0, 1, 1, 1])
    assert (journal.calls.count("fetch_begin"), len(journal.passes)) == (6, 2)
    assert journal.is_balanced()
    assert steps_of(adapter.trace_files()) == list(range(6))
    assert {"data", "forward", "backward", "optimizer"} <= set(
        slice_names(checked_trace(adapter.trace_files()[1]))
    )
    rows = {(row.key, row.phase): row.count for row in adapter.key_averages(group_by_phase=True)}
    assert rows["aten::stack", "data"] == rows["aten::linear", "forward"] == 6
    assert rows["AddmmBackward0", "backward"] == rows["aten::add_", "optimizer"] / 2 == 6
    assert counts(adapter)["aten::linear"] == 6
    assert counts(adapter, include_validation=True)["aten::linear"] == 12


@pytest.mark.parametrize("name", [None, "mine"])
def test_layers_need_no_watch_and_leave_out_validation(make, name):
    adapter, model = make(with_flops=True), Model()
    if name:
        adapter.watch(model, name)
    trainer_with(adapter).fit(model, LOADER, LOADER)
    layer = adapter.layers()[f"{name or 'Model'}.layer"]
    assert (layer.forward_flops, layer.backward_flops) == (6 * 16, 6 * (16 + 2))


def test_saves_are_checkpoints(make):
    adapter = make()
    trainer_with(adapter, enable_checkpointing=True).fit(Model(), LOADER)
    assert "checkpoint" in mean_phases(adapter.profiling_hook)


def test_a_dataset_with_no_length(make):
    adapter = make()
    trainer_with(adapter).fit(Model(), DataLoader(Stream(), batch_size=2))
    assert counts(adapter)["ProfilerStep*"] == counts(adapter)["aten::linear"] == 6


def test_a_schedule(make):
    adapter = make(
        schedule=stepscope.schedule(wait=1, warmup=1, active=2, repeat=1), output_dir="o"
    )
    trainer_with(adapter).fit(Model(), LOADER)
    assert steps_of(adapter.trace_files()) == [2, 3]


@pytest.mark.parametrize(
    ("error", "raised"), [(ValueError("mine"), ValueError), (KeyboardInterrupt(), SystemExit)]
)
def test_an_exception_ends_the_run(make, error, raised, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # Lightning would ignore Ctrl-C for good.
    journal = Journal()
    adapter = make(journal, output_dir="out")
    with pytest.raises(raised):
        trainer_with(adapter).fit(Model(error), LOADER)
    assert (journal.exceptions, steps_of(adapter.trace_files())) == ([error], [0, 1])
    assert journal.is_balanced()


@pytest.mark.parametrize("batches", [1, 2])
def test_the_callbacks_hooks_see_each_metric_where_it_was_logged(batches):
    journal, model = Journal(), Model()
    trainer = trainer_with(StepscopeCallback(journal), accumulate_grad_batches=batches)
    trainer.fit(model, LOADER, LOADER)
    assert journal.metrics == [
        {"loss": loss, "rate": 0.5, **({} if step % 3 else {"first": 2})}
        for step, loss in enumerate(model.losses)
    ]
    assert journal.passes[-1] == {
        "rate": 3,
        "val_loss": trainer.callback_metrics["val_loss"].item(),
    }
    assert "start" not in vars(trainer.profiler)


def test_the_callback_stops_and_resumes():
    first, second = Journal(), Journal()
    trainer = trainer_with(StepscopeCallback(first, StopAt(2)), max_epochs=9)
    trainer.fit(Model(), LOADER)
    trainer.save_checkpoint("saved.ckpt")
    trainer_with(StepscopeCallback(second, StopAt(3))).fit(Model(), LOADER, ckpt_path="saved.ckpt")
    assert (first.steps, second.steps, second.epochs) == ([0, 1, 2], [3], [1])


def test_resuming_in_the_middle_of_an_epoch(make):
    class Notes(Model):
        def on_train_batch_start(self, batch, index):
            epochs.append(self.current_epoch)

    saver = lightning.pytorch.callbacks.ModelCheckpoint("saved", "x", every_n_train_steps=2)
    lightning.Trainer(accelerator="cpu", max_steps=2, callbacks=[saver]).fit(Model(), LOADER)
    journal, epochs = Journal(), []
    trainer_with(make(journal)).fit(Notes(), LOADER, ckpt_path="saved/x.ckpt")
    assert (journal.steps, journal.epochs) == ([2, 3, 4, 5], epochs)


def test_the_callback_keeps_the_results_of_fit():
    callback = StepscopeCallback()
    trainer = trainer_with(callback)
    trainer.fit(Model(), LOADER)
    trainer.validate(Model(), LOADER, verbose=False)
    assert counts(callback, include_validation=True)["aten::linear"] == 6


def test_the_profiler_reports_each_stage():
    profiler = StepscopeProfiler(dirpath="out", filename="report", row_limit=-1)
    trainer, model = trainer_with(profiler), Model()
    trainer.fit(model, LOADER)
    assert counts(profiler)["my action"] == 6
    assert counts(profiler)["[Strategy]SingleDeviceStrategy.training_step"] == 6
    for stage, key in [("validate", "linear"), ("test", "add"), ("predict", "add")]:
        getattr(trainer, stage)(model, LOADER)
        assert counts(profiler)["ProfilerStep*"] == counts(profiler)[f"aten::{key}"] == 3
        assert f"aten::{key}" in Path(f"out/{stage}-report.txt").read_text()
    assert "AddmmBackward0" in Path("out/fit-report.txt").read_text()
    assert len(list(Path("out/traces").iterdir())) == 6 + 3 * 3


def test_the_profiler_says_what_it_cannot_do():
    with pytest.raises(ValueError, match="speed"):
        StepscopeProfiler(sort_by_key="speed")
    with pytest.warns(UserWarning, match="put the hook in a StepscopeCallback"):
        trainer_with(StepscopeProfiler(StopAt(0))).fit(Model(), LOADER)


def test_adapters_can_be_sent_to_spawned_processes(make):
    adapter = make(schedule=stepscope.Schedule(wait=1))
    trainer_with(adapter).fit(Model(), LOADER)
    sent = pickle.loads(pickle.dumps(adapter))
    trainer_with(sent).fit(Model(), LOADER)
    assert counts(sent)["aten::linear"] == 3


def test_the_standalone_package():
    result = run_script("""
        import pytorch_lightning, torch
        from pytorch_lightning.demos import BoringModel
        from stepscope.lightning import StepscopeCallback

        callback = StepscopeCallback()
        pytorch_lightning.Trainer(
            accelerator="cpu", max_steps=3, callbacks=[callback], enable_progress_bar=False
        ).fit(BoringModel())
        print(callback.key_averages().recorded_steps())
    """)
    assert result.stdout.split()[-1] == "3"
