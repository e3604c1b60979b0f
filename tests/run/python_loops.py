"""Loops of many shapes. Usage: python_loops.py NAME. Only a test pass has an argmax."""

import os
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader

STEPS = 30
model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4))


def loss_of(net):
    batch = torch.randn(2, 4)
    return mse_loss(net(batch), batch)


def update(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def in_backward(after_update=lambda parameter: None):
    optimizers = {each: torch.optim.Adam([each]) for each in model.parameters()}

    def apply(parameter):
        optimizers[parameter].step()
        optimizers[parameter].zero_grad()
        after_update(parameter)

    for parameter in optimizers:
        parameter.register_post_accumulate_grad_hook(apply)
    for _ in range(STEPS):
        loss_of(model).backward()


class Lookahead(torch.optim.Optimizer):
    def __init__(self, inner):
        super().__init__(inner.param_groups[0]["params"], {})
        self.inner = inner

    def step(self):
        self.inner.step()


def wrapped_and_replaced():
    optimizer = Lookahead(torch.optim.SGD(model.parameters(), lr=0.01))
    for step in range(STEPS):
        if step >= 5:
            optimizer = torch.optim.Adam(model[2 * (step >= 20)].parameters())
        update(optimizer, loss_of(model))


def gan():
    critic = nn.Linear(4, 4)
    optimizers = [torch.optim.Adam(net.parameters()) for net in (critic, model)]
    for _ in range(3):
        for batch in DataLoader(torch.ones(STEPS // 3, 4)):
            with torch.no_grad():
                fake = model(batch)
            update(optimizers[0], mse_loss(critic(fake), batch))
            update(optimizers[1], mse_loss(critic(model(batch)), batch))
        model.eval()
        for batch in DataLoader(torch.ones(4, 4)):
            with torch.no_grad():
                model(batch).argmax()
            time.sleep(0.2)
        model.train()


def acting():
    """An agent acts in eval mode before each update."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        model.eval()
        with torch.no_grad():
            model(torch.ones(4))
        model.train()
        time.sleep(0.02)
        update(optimizer, loss_of(model))


def full_batch():
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        model.train()
        update(optimizer, loss_of(model))
        model.eval()
        with torch.inference_mode():
            model(torch.ones(4)).argmax()


def compiled():
    """A compiled model's forward runs with gradients off, as a short test pass does."""
    net = torch.compile(model, backend="aot_eager")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(STEPS):
        update(optimizer, loss_of(net))
        if step % 10 == 9:
            with torch.no_grad():
                net(torch.ones(2, 4)).argmax()


def loader_only_for_tests():
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(STEPS):
        update(optimizer, loss_of(model))
        if step % 10 == 9:
            for batch in DataLoader(torch.ones(4, 4)):
                with torch.no_grad():
                    model(batch).argmax()


def sharpness_aware():
    """It moves the weights by hand before each update, and tests with gradients of its input."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(STEPS):
        for sign in (1, -1):
            loss_of(model).backward()
            with torch.no_grad():
                model[0].weight.add_(sign * 0.01)
        optimizer.step()
        optimizer.zero_grad()
        if step % 10 == 9:
            model.eval()
            for _ in range(4):
                point = torch.ones(4, requires_grad=True)
                torch.autograd.grad(model(point).sum(), point)[0].argmax()
                time.sleep(0.05)
            model.train()


def forgot_no_grad():
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(3):
        model.train()
        for _ in range(STEPS // 3):
            update(optimizer, loss_of(model))
        model.eval()
        for _ in range(4):
            model(torch.ones(4)).argmax()
            time.sleep(0.05)


def overflowing():
    """The scaler skips every third update."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    scaler = torch.amp.GradScaler("cpu")
    for step in range(STEPS):
        optimizer.zero_grad()
        scaler.scale(loss_of(model) * (1 if step % 3 else torch.inf)).backward()
        scaler.step(optimizer)
        scaler.update()


def through_data():
    for step in range(STEPS):
        model.zero_grad()
        loss_of(model).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        for parameter in model.parameters():
            parameter.data -= 0.01 * parameter.grad
        if step % 10 == 9:
            with torch.no_grad():
                model(torch.ones(4)).argmax()


def assigning_data():
    for _ in range(STEPS):
        loss_of(model).backward()
        for parameter in model.parameters():
            parameter.data = parameter.data - 0.01 * parameter.grad
            parameter.grad.data.zero_()


def saliency():
    point = torch.ones(4, requires_grad=True)
    for _ in range(STEPS):
        model(point).sum().backward()
        point.grad.data.zero_()


def mixed_precision():
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(STEPS):
        with torch.autocast("cpu"):
            output = model(torch.ones(2, 4))
        update(optimizer, mse_loss(output.float(), torch.ones(2, 4)))
        for _ in range(4 * (step % 10 == 9)):
            with torch.no_grad(), torch.autocast("cpu"):
                model(torch.ones(2, 4)).argmax()


def adversarial():
    """It attacks each batch in eval mode, to train and to test."""

    def attacked(batch):
        model.eval()
        batch.requires_grad_()
        for _ in range(10):
            model(batch.exp()).sum().backward()
            model.zero_grad()
            time.sleep(0.002)
        return batch + batch.grad.sign()

    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(3):
        for batch in DataLoader(torch.ones(STEPS // 3, 4)):
            inputs = attacked(batch)
            model.train()
            update(optimizer, mse_loss(model(inputs), batch))
        model.eval()
        for batch in DataLoader(torch.ones(4, 4)):
            inputs = attacked(batch)
            with torch.no_grad():
                model(inputs).argmax()
        model.train()


def adjoint():
    """Its updates run inside backward, and so does another backward pass after them."""

    def differentiate(_):
        with torch.enable_grad():
            point = torch.ones(1, requires_grad=True)
            torch.autograd.grad(point.sin(), point)

    in_backward(after_update=differentiate)


def never_back_to_train_mode():
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(3):
        for batch in DataLoader(torch.ones(STEPS // 3, 4)):
            update(optimizer, mse_loss(model(batch), batch))
        model.eval()
        with torch.no_grad():
            for batch in DataLoader(torch.ones(4, 4)):
                model(batch).argmax()


def lazy():
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    torch.ones(1).erf()
    mask = None
    for step in range(STEPS):
        batch = torch.rand(2, 4).exp().neg()
        mask = torch.eye(2, 4) if mask is None else mask
        update(optimizer, mse_loss(model(batch * mask), batch))
        time.sleep(step == 0)  # The mask may take as long as a step, however busy the machine is.


def long_fetches():
    def collate(samples):
        for _ in range(300_000):
            samples[0].erfc()
        return samples[0]

    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(2):
        for batch in DataLoader(torch.ones(1, 4), collate_fn=collate):
            update(optimizer, mse_loss(model(batch), batch))


def leftover_batches():
    """An epoch has ten batches and an update four, so a test pass may come between two of them."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for index in range(32):
        loss_of(model).backward()
        if index % 4 == 3:
            optimizer.step()
        if index % 10 == 9:
            with torch.no_grad():
                model(torch.ones(4)).argmax()
                time.sleep(0.3)


def accelerated():
    import accelerate

    accelerator = accelerate.Accelerator(cpu=True)
    net, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.01))
    for step in range(STEPS):
        update(optimizer, loss_of(net))
        if step % 10 == 9:
            accelerator.save_state("saved")


def serve():
    model(torch.ones(4))  # A warm-up.
    for _ in range(STEPS):
        with torch.profiler.record_function("request"):
            model(torch.ones(4))


def forked_server():
    worker = torch.multiprocessing.get_context("fork").Process(target=serve)
    worker.start()
    worker.join()


def train_as_rank(rank):
    torch.ones(1).erf()
    time.sleep(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", store=dist.FileStore("store", 2), rank=rank, world_size=2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        update(optimizer, loss_of(model))
    dist.destroy_process_group()


def ranks(start_method):
    torch.multiprocessing.start_processes(train_as_rank, nprocs=2, start_method=start_method)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
