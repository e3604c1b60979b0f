"""Trains with one tanh a step, under a profiler that is given only a folder."""

import argparse
import contextlib

import torch

from device_work import kernels_of, make_profiler, print_result, wait_for

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("device")
parser.add_argument("profiler", choices=["none", "hook", "lightning"])
parser.add_argument("steps", type=int)
parser.add_argument("--moves-at", type=int, default=0, help="the steps before it are on the CPU")
parser.add_argument("--torch-profiles", type=int, nargs=2, default=[-1, -1], help="from, up to")
options = parser.parse_args()

model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh())
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)


def train(in_step):
    torchs = None
    for step in range(options.steps):
        if step == options.moves_at:
            model.to(options.device)
        if step == options.torch_profiles[0]:
            wait_for(options.device)
            torchs = make_profiler("torch", options.device)
            torchs.start()
        if step == options.torch_profiles[1]:
            torchs.stop()
        with in_step():
            optimizer.zero_grad()
            model(torch.ones(8, 64, device=model[0].weight.device)).sum().backward()
            optimizer.step()
    wait_for(options.device)
    print_result(torchs_kernels=torchs and kernels_of("tanh", torchs, options.device))


def train_with_lightning():
    import lightning
    from lightning.pytorch.plugins.environments import LightningEnvironment

    from stepscope.lightning import StepscopeCallback

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            return self.model(batch).sum()

        def configure_optimizers(self):
            return optimizer

    trainer = lightning.Trainer(
        accelerator=options.device,
        devices=1,
        max_epochs=1,
        callbacks=[StepscopeCallback(output_dir="profile")],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        # Or Lightning would start MPI to look for a cluster, wherever mpi4py is installed.
        plugins=[LightningEnvironment()],
    )
    trainer.fit(Module(), torch.utils.data.DataLoader(torch.ones(options.steps, 64)))
    print_result()


if options.profiler == "none":
    train(contextlib.nullcontext)
elif options.profiler == "hook":
    import stepscope

    with stepscope.Loop() as loop:
        loop.add(stepscope.ProfilingHook(output_dir="profile"))
        train(loop.step)
else:
    train_with_lightning()
