"""Fine-tunes a tiny BERT with the Transformers Trainer, accumulating gradients over two batches.

Usage: fine_tune.py ROUNDS

A round is ten steps, an evaluation and a checkpoint.
"""

import random
import sys
import zlib

import torch
from timing import times
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from torch.utils.data import Dataset
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

STEPS_PER_ROUND = 10
ACCUMULATION = 2
BATCH_SIZE = 8
EVALUATION_BATCHES = 6
LAYERS = 2
LENGTH = 32
VOCABULARY = 2000


class Reviews(Dataset):
    """Random words, which are tokenized as they are fetched."""

    def __init__(self, size):
        self.size = size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        letters = random.Random(index)
        words = ["".join(letters.choices("abcdefgh", k=4)) for _ in range(LENGTH)]
        tokens = [zlib.crc32(word.encode()) % VOCABULARY for word in words]
        return {"input_ids": torch.tensor(tokens), "labels": int(words[0] < "e")}


class Classifier(BertForSequenceClassification):
    def zero_grad(self):
        if "setup_us" not in times.totals:
            return super().zero_grad()
        times.end_other_work()
        super().zero_grad()
        return times.end_phase("optimizer")


class TimedTrainer(Trainer):
    def get_batch_samples(self, *arguments, **options):
        times.end_other_work()
        batches = super().get_batch_samples(*arguments, **options)
        times.end_phase("data")
        return batches

    def compute_loss(self, model, *arguments, **options):
        if not model.training:
            return super().compute_loss(model, *arguments, **options)
        times.end_other_work()
        loss = super().compute_loss(model, *arguments, **options)
        times.end_phase("forward")
        return loss

    def training_step(self, *arguments, **options):
        loss = super().training_step(*arguments, **options)
        times.end_phase("backward")
        return loss

    def evaluate(self, *arguments, **options):
        times.end_other_work()
        metrics = super().evaluate(*arguments, **options)
        times.end_validation()
        return metrics

    def _save_checkpoint(self, *arguments, **options):
        times.end_other_work()
        super()._save_checkpoint(*arguments, **options)
        times.end_checkpoint()


class Timer(TrainerCallback):
    def on_train_begin(self, *_, **__):
        times.end_setup()
        register_optimizer_step_pre_hook(lambda *_: times.end_other_work())
        register_optimizer_step_post_hook(lambda *_: times.end_phase("optimizer"))

    def on_step_end(self, *_, **__):
        times.end_step()


def main(rounds):
    torch.set_num_threads(1)
    config = BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=128,
        intermediate_size=512,
        num_hidden_layers=LAYERS,
        num_attention_heads=4,
        max_position_embeddings=LENGTH,
    )
    arguments = TrainingArguments(
        output_dir="fine_tuned",
        num_train_epochs=1,
        per_device_train_batch_size=BATCH_SIZE,
        per_device_eval_batch_size=BATCH_SIZE,
        gradient_accumulation_steps=ACCUMULATION,
        eval_strategy="steps",
        eval_steps=STEPS_PER_ROUND,
        save_steps=STEPS_PER_ROUND,
        logging_steps=STEPS_PER_ROUND,
        save_total_limit=2,
        disable_tqdm=True,
        report_to="none",
        use_cpu=True,
    )
    batches = rounds * STEPS_PER_ROUND * ACCUMULATION
    TimedTrainer(
        Classifier(config),
        arguments,
        train_dataset=Reviews(batches * BATCH_SIZE),
        eval_dataset=Reviews(EVALUATION_BATCHES * BATCH_SIZE),
        callbacks=[Timer()],
    ).train()
    calls = {
        "aten::cross_entropy_loss": 1,
        "aten::layer_norm": 2 * LAYERS + 1,
        "aten::linear": 6 * LAYERS + 2,
    }
    times.print_truth(calls, batches, rounds * EVALUATION_BATCHES)


if __name__ == "__main__":
    main(int(sys.argv[1]))
