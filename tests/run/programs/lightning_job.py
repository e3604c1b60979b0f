"""Classifies tones with Lightning. Two loader workers synthesize them, more slowly than it trains.

Usage: lightning_job.py STEPS_PER_EPOCH
"""

import math
import sys

import torch
from timing import times

# isort: split
import lightning
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn
from torch.utils.data import DataLoader, Dataset

EPOCHS = 3
BATCH_SIZE = 64
CLASSES = 10
SAMPLES = 512


class Tones(Dataset):
    def __init__(self, batches):
        self.size = batches * BATCH_SIZE

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        pitch = 0.05 * (1 + index % CLASSES)
        wave = [
            sum(math.sin(harmonic * pitch * time + index) / harmonic for harmonic in range(1, 17))
            for time in range(SAMPLES)
        ]
        return torch.tensor(wave), index % CLASSES


class TimedLoader(DataLoader):
    def __iter__(self):
        times.end_other_work()
        for batch in super().__iter__():
            times.end_phase("data")
            yield batch
            times.end_other_work()


class ToneClassifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(SAMPLES, 2048),
            nn.ReLU(),
            nn.Linear(2048, 1024),
            nn.ReLU(),
            nn.Linear(1024, CLASSES),
        )

    def training_step(self, batch):
        times.end_other_work()
        waves, labels = batch
        loss = nn.functional.cross_entropy(self.net(waves), labels)
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch):
        waves, labels = batch
        self.log("val_loss", nn.functional.cross_entropy(self.net(waves), labels))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-3)

    def optimizer_step(self, *arguments, **options):
        # Lightning runs forward and backward inside this call, and they have been counted.
        super().optimizer_step(*arguments, **options)
        times.end_phase("optimizer")


class Timer(lightning.Callback):
    def on_train_start(self, *_):
        times.end_setup()

    def on_before_zero_grad(self, *_):
        times.end_phase("forward")

    def on_before_backward(self, *_):
        times.end_phase("optimizer")

    def on_after_backward(self, *_):
        times.end_phase("backward")

    def on_before_optimizer_step(self, *_):
        times.end_other_work()

    def on_train_batch_end(self, *_):
        times.end_step()

    def on_validation_end(self, trainer, _):
        # Timed from the last step, since the pass starts its workers before on_validation_start.
        if not trainer.sanity_checking:
            times.end_validation()


class TimedTrainer(lightning.Trainer):
    def save_checkpoint(self, *arguments, **options):
        times.end_other_work()
        super().save_checkpoint(*arguments, **options)
        times.end_checkpoint()


def main(steps_per_epoch):
    torch.set_num_threads(1)
    validation_batches = steps_per_epoch // 5 + 2
    trainer = TimedTrainer(
        accelerator="cpu",
        max_epochs=EPOCHS,
        callbacks=[Timer(), ModelCheckpoint("checkpoints", save_top_k=-1)],
        logger=False,
        enable_progress_bar=False,
    )
    trainer.fit(
        ToneClassifier(),
        TimedLoader(Tones(steps_per_epoch), BATCH_SIZE, shuffle=True, num_workers=2),
        DataLoader(Tones(validation_batches), BATCH_SIZE, num_workers=2),
    )
    calls = {"aten::cross_entropy_loss": 1, "aten::linear": 3}
    times.print_truth(calls, EPOCHS * steps_per_epoch, EPOCHS * validation_batches)


if __name__ == "__main__":
    main(int(sys.argv[1]))
