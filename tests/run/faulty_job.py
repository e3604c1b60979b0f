"""A job that knows nothing of stepscope, with a fault to choose.

Tests find each fault's line by the word in its comment.
"""

import gc
import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Images(Dataset):
    def __init__(self, passes):
        self.passes = passes

    def __len__(self):
        return 1 << 20

    def __getitem__(self, index):
        image = torch.full((256,), index % 7 / 7)
        return self.smooth(image) * 0.5

    def smooth(self, image):
        level = sum(step % 3 for step in range(self.passes))  # fault: transform
        return image + level % 2


def accuracy(outputs):
    scores = outputs.detach().tolist()
    wins = sum(a > b for row in scores for a in row[:40] for b in row[:40])  # fault: metric
    return wins / len(scores)


def scaled(small, large):
    result = small.mul(1.01)
    result = result.mul(0.99)
    result = result.mul(1.02)
    large.mul(1.5)  # fault: mul
    result = result.mul(0.98)
    return result.mul(1.0)


def kept(large):
    before = large.numel()
    copy = large.clone()  # fault: clone
    return before + copy.numel()


def main(fault, start_method="fork"):
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 256))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5)
    inputs, large = torch.ones(64, 256), torch.ones(2048, 2048)
    if fault == "transform":
        loader = DataLoader(Images(10_000), 64, num_workers=2, multiprocessing_context=start_method)
        batches = iter(loader)
        next(batches)
    end, step = time.monotonic() + 2.5, 0
    while time.monotonic() < end:
        step += 1
        if fault == "transform":
            inputs = next(batches)
        outputs = model(inputs)
        if fault == "mul":
            outputs = scaled(outputs, large)
        if fault == "clone":
            kept(large)
        if fault == "metric":
            accuracy(outputs)
        if fault == "gc" and step % 20 == 0:
            gc.collect()  # fault: gc
        optimizer.zero_grad()
        outputs.square().mean().backward()
        optimizer.step()


if __name__ == "__main__":
    main(*sys.argv[1:])
