"""One arm of always_on.py: trains for a while, and prints the processor times of a step.

Its models are those of workloads.cpp. Usage: steady_loop.py WORKLOAD SECONDS
"""

import sys
import threading
import time
from collections.abc import Callable

import torch
from torch import nn

Workload = tuple[nn.Module, Callable[[], torch.Tensor]]


def mlp() -> Workload:
    model = nn.Sequential(*[layer for _ in range(8) for layer in (nn.Linear(16, 16), nn.ReLU())])
    inputs = torch.randn(8, 16)
    return model, lambda: nn.functional.mse_loss(model(inputs), inputs)


def conv_norm(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)]


class Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shrink = nn.Sequential(*conv_norm(inputs, outputs, 2), nn.ReLU())
        self.branch = nn.Sequential(
            *conv_norm(outputs, outputs), nn.ReLU(), *conv_norm(outputs, outputs)
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        shrunk = self.shrink(images)
        return torch.relu(shrunk + self.branch(shrunk))


def cnn() -> Workload:
    model = nn.Sequential(Stage(1, 16), Stage(16, 32), nn.Flatten(), nn.Linear(32 * 7 * 7, 10))
    images, labels = torch.randn(16, 1, 28, 28), torch.randint(10, (16,))
    return model, lambda: nn.functional.cross_entropy(model(images), labels)


def transformer() -> Workload:
    layer = nn.TransformerEncoderLayer(64, 4, 128, dropout=0)
    encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    embedding, head = nn.Embedding(256, 64), nn.Linear(64, 256)
    windows, future = (
        torch.randint(256, (33, 8)),
        nn.Transformer.generate_square_subsequent_mask(32),
    )

    def loss() -> torch.Tensor:
        logits = head(encoder(embedding(windows[:-1]), future))
        return nn.functional.cross_entropy(logits.flatten(0, 1), windows[1:].flatten())

    return nn.ModuleList([embedding, encoder, head]), loss


def make_step(workload: str) -> Callable[[], None]:
    torch.set_num_threads(1)
    model, loss = {"mlp": mlp, "cnn": cnn, "transformer": transformer}[workload]()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-9)  # So that all steps cost alike.

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def main() -> None:
    threading.Thread(target=int).start()  # For the reason that steady_loop.cpp gives.
    step = make_step(sys.argv[1])

    def train_for(seconds: float, fewest_steps: int) -> int:
        end, steps = time.monotonic() + seconds, 0
        while steps < fewest_steps or time.monotonic() < end:
            step()
            steps += 1
        return steps

    train_for(5, 200)  # As in steady_loop.cpp.
    start, own_start = time.process_time(), time.thread_time()
    steps = train_for(float(sys.argv[2]), 1)
    print((time.process_time() - start) / steps, (time.thread_time() - own_start) / steps)


if __name__ == "__main__":
    main()
