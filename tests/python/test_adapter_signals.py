"""The adapters in processes that get Ctrl-C or SIGTERM."""

import signal
from pathlib import Path

import pytest

import stepscope
from helpers import checkpoint_names, counts, run_script

START = """
import signal, sys, stepscope, torch

signal.signal(signal.SIGINT, signal.default_int_handler)
saver = stepscope.CheckpointHook(save=lambda path: path.write_text("weights"), keep=1)
calls = []

def signal_in_sixth_call(number=signal.SIGINT):
    calls.append(1)
    if len(calls) == 6:
        signal.raise_signal(number)
"""
LIGHTNING = """
import lightning
from lightning.pytorch.demos import BoringModel
from stepscope.lightning import StepscopeCallback, StepscopeProfiler

class Model(BoringModel):
    def training_step(self, batch, index):
        signal_in_sixth_call({number})
        return super().training_step(batch, index)

class Batches(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            signal_in_sixth_call({number})
            yield torch.ones(32)

trainer = lightning.Trainer(
    accelerator="cpu", max_epochs=3, limit_train_batches=4, limit_val_batches=0,
    profiler=StepscopeProfiler(
        saver, output_dir="out", dirpath="out", filename="report", row_limit=-1
    ),
    logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False,
)
trainer.{call}
"""
IGNITE = """
from ignite.engine import Engine
from stepscope.ignite import StepscopeHandler

engine = Engine(lambda engine, batch: signal_in_sixth_call())
StepscopeHandler(saver, output_dir="out").attach(engine)
engine.run(range(4), max_epochs=3)
"""
TRANSFORMERS = """
from stepscope.transformers import StepscopeCallback
from transformers import Trainer, TrainingArguments

class Model(torch.nn.Linear):
    def forward(self, inputs):
        signal_in_sixth_call()
        return {"loss": super().forward(inputs).sum()}

arguments = TrainingArguments("run", use_cpu=True, per_device_train_batch_size=1)
callback = StepscopeCallback(saver, output_dir="out")
examples = [{"inputs": torch.ones(2)}] * 4
Trainer(Model(2, 1), arguments, train_dataset=examples, callbacks=[callback]).train()
"""


@pytest.mark.parametrize(
    ("number", "call"),
    [
        (signal.SIGINT, "fit(Model())"),
        (signal.SIGTERM, "fit(Model())"),
        (signal.SIGINT, "test(Model(), torch.utils.data.DataLoader(Batches()))"),
    ],
)
def test_lightning_writes_its_report_once(number, call):
    run_script(START + LIGHTNING.format(number=int(number), call=call), status=None)
    stage = call.partition("(")[0]
    report = Path(f"out/{stage}-report.txt").read_text()
    assert (report.count("Profiler Report"), "aten::linear" in report) == (1, True)
    # The test loop fetches one batch ahead.
    assert counts(stepscope.load("out"))["ProfilerStep*"] == (6 if stage == "fit" else 4)
    if stage == "fit":
        assert checkpoint_names() == ["step-00000004.pt"]


@pytest.mark.parametrize("program", [IGNITE, TRANSFORMERS], ids=["ignite", "transformers"])
def test_ctrl_c_leaves_the_profile_and_the_last_whole_checkpoint(program):
    run_script(START + program, status=-signal.SIGINT)
    assert counts(stepscope.load("out"))["ProfilerStep*"] == 6
    assert checkpoint_names() == ["step-00000004.pt"]
