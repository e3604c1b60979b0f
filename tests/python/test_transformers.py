import pytest
import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from helpers import Journal, StopAt, counts, mean_phases, steps_of
from stepscope import CheckpointHook, every
from stepscope.transformers import StepscopeCallback
from trace_rules import checked_trace, slice_names

EXAMPLES = [{"input_ids": torch.arange(5), "labels": index % 2} for index in range(6)]


def trainer_with(*callbacks, **arguments):
    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    defaults = {
        "per_device_train_batch_size": 2,
        "per_device_eval_batch_size": 2,
        "num_train_epochs": 2,
        "save_strategy": "no",
    }
    return Trainer(
        BertForSequenceClassification(config),
        TrainingArguments("run", use_cpu=True, disable_tqdm=True, **{**defaults, **arguments}),
        train_dataset=EXAMPLES,
        eval_dataset=EXAMPLES,
        callbacks=list(callbacks),
    )


def forwards(callback, **grouping):
    return counts(callback, **grouping)["aten::cross_entropy_loss"]


def test_the_trainers_model_has_layers_with_no_watch():
    callback = StepscopeCallback(with_flops=True)
    trainer_with(callback).train()
    classifier = callback.layers()["BertForSequenceClassification.classifier"]
    assert classifier.forward_flops == 6 * (2 * 2 * 8 * 2)
    assert classifier.backward_us > 0


def test_saves_are_checkpoints_and_the_fetch_after_one_is_data():
    journal = Journal()
    callback = StepscopeCallback(journal, record_shapes=False)
    trainer_with(callback, save_strategy="steps", save_steps=2).train()
    assert [times.data > 0 for times in journal.times] == [True] * 6
    assert mean_phases(callback.profiling_hook).keys() >= {"data", "checkpoint"}


class Fails(TrainerCallback):
    def on_optimizer_step(self, args, state, control, **_):
        if state.global_step == 1:
            raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("arguments", "passes"),
    [
        ({}, 0),
        ({"eval_strategy": "epoch", "logging_strategy": "epoch", "save_strategy": "epoch"}, 2),
        ({"eval_strategy": "epoch", "logging_steps": 3}, 2),
        (
            {
                "eval_strategy": "steps",
                "logging_steps": 2,
                "save_strategy": "steps",
                "save_steps": 1,
            },
            3,
        ),
        ({"eval_on_start": True}, 1),
    ],
)
def test_steps_phases_and_validation(arguments, passes):
    journal = Journal()
    callback = StepscopeCallback(journal, output_dir="out")
    trainer_with(callback, **arguments).train()
    assert (journal.steps, journal.epochs) == (list(range(6)), [0, 0, 0, 1, 1, 1])
    assert [set(metrics) >= {"eval_loss"} for metrics in journal.passes] == [True] * passes
    assert journal.is_balanced()
    assert journal.times[0].data > 0
    assert steps_of(callback.trace_files())[-6:] == list(range(6))
    assert {"data", "forward", "backward", "optimizer"} <= set(
        slice_names(checked_trace(callback.trace_files()[-6]))
    )
    assert forwards(callback) == 6
    if "eval_on_start" not in arguments:
        assert forwards(callback, include_validation=True) == 6 + 3 * passes


@pytest.mark.parametrize("arguments", [{"logging_steps": 2}, {"logging_strategy": "epoch"}])
def test_hooks_see_the_logged_loss_in_its_step(arguments):
    journal = Journal()
    trainer = trainer_with(StepscopeCallback(journal), **arguments)
    trainer.train()
    logged = {log["step"]: log["loss"] for log in trainer.state.log_history if "loss" in log}
    assert [metrics.get("loss") for metrics in journal.metrics] == [
        logged.get(step) for step in range(1, 7)
    ]


def test_other_callbacks_work_after_a_pass_is_in_no_step():
    class Samples(TrainerCallback):
        def on_evaluate(self, *_, **__):
            torch.linspace(0, 1, 2)
            trainer_with(StepscopeCallback(Journal()), max_steps=1).train()

    callback = StepscopeCallback()
    trainer_with(callback, Samples(), eval_strategy="steps", eval_steps=2).train()
    assert "aten::linspace" not in counts(callback)
    assert counts(callback)["ProfilerStep*"] == forwards(callback) == 6


def test_accumulated_batches_are_one_step():
    callback = StepscopeCallback()
    trainer_with(callback, gradient_accumulation_steps=3).train()
    assert (counts(callback)["ProfilerStep*"], forwards(callback)) == (2, 6)
    rows = {(row.key, row.phase): row.count for row in callback.key_averages(group_by_phase=True)}
    assert rows["aten::cross_entropy_loss", "forward"] == rows["NllLossBackward0", "backward"] == 6
    assert {phase for key, phase in rows if "DataLoader" in key} == {"data"}


def test_stopping_and_resuming():
    first, second = Journal(), Journal()
    trainer_with(StepscopeCallback(first, StopAt(3)), save_strategy="steps", save_steps=4).train()
    trainer_with(StepscopeCallback(second)).train(resume_from_checkpoint=True)
    assert (first.steps, second.steps, second.epochs) == ([0, 1, 2, 3], [4, 5], [1, 1])


def test_an_exception_inside_the_block_ends_the_run():
    journal = Journal()
    callback = StepscopeCallback(journal, output_dir="out")
    with pytest.raises(KeyboardInterrupt) as caught, callback:
        trainer_with(callback, Fails()).train()
    assert (journal.exceptions, steps_of(callback.trace_files())) == ([caught.value], [0, 1])
    assert journal.is_balanced()


def test_training_again_saves_no_checkpoint_of_the_interrupted_run():
    saved = []

    def save(path):
        saved.append(path.name)
        path.write_text("whole")

    callback = StepscopeCallback(CheckpointHook(save=save))
    with pytest.raises(KeyboardInterrupt):
        trainer_with(callback, Fails()).train()
    trainer_with(callback).train()
    assert saved == ["step-00000003.pt", "step-00000006.pt"]


@pytest.mark.parametrize("arguments", [{}, {"logging_steps": 1}])
def test_a_nan_loss_that_the_trainer_hides_costs_no_good_checkpoint(arguments, capfd):
    def diverge(module, inputs, logits):
        return logits * float("nan") if trainer.state.global_step == 3 else logits

    hook = CheckpointHook(save=lambda path: torch.save(trainer.model.state_dict(), path), keep=1)
    callback = StepscopeCallback()
    callback.add(hook, trigger=every(1))
    trainer = trainer_with(callback, **arguments)
    trainer.model.classifier.register_forward_hook(diverge)
    trainer.train()
    [kept] = hook.checkpoints()
    assert kept.steps_done == 3
    assert all(weights.isfinite().all() for weights in torch.load(kept.path).values())
    assert "saves nothing while the model's weights hold NaN" in capfd.readouterr().err


def test_training_again_after_an_interruption():
    first, second = StepscopeCallback(), StepscopeCallback()
    with pytest.raises(KeyboardInterrupt):
        trainer_with(first, Fails()).train()
    trainer_with(second).train()
    assert (forwards(first), forwards(second)) == (2, 6)
