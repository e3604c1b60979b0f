"""One arm of gpu_always_on.py: trains, and prints a step's wall time and its processor time.

Usage: gpu_loop.py DEVICE WORKLOAD SECONDS [FOLDER]. With a folder, the two hooks write to it.
"""

import sys
import time
from collections.abc import Callable

import torch
from torch import nn

import stepscope
from python_profilers import make_training


def transformer(device: str) -> Callable[[int], None]:
    """Its kernels take longer than their launches. On the CPU it is tiny."""
    torch.set_num_threads(1)
    width, layers, batch = (512, 6, (32, 256)) if device == "cuda" else (8, 1, (2, 4))
    layer = nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-9)
    inputs = torch.randn(*batch, width, device=device)

    def train(steps: int) -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            loss = model(inputs).square().mean()
            loss.backward()
            optimizer.step()
            loss.item()  # As if to log it. A host that ran ahead would hide its cost.

    return train


def wait_for(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def measure(step: Callable[[], None], device: str, seconds: float) -> None:
    def train_for_a_while() -> int:
        end, steps = time.monotonic() + seconds, 0
        while steps == 0 or time.monotonic() < end:
            step()
            steps += 1
        wait_for(device)
        return steps

    for _ in range(100):  # These are all recorded, and their traces are written a little later.
        step()
    train_for_a_while()
    wall, processor = time.perf_counter(), time.process_time()
    steps = train_for_a_while()
    print((time.perf_counter() - wall) / steps, (time.process_time() - processor) / steps)


def main() -> None:
    device, workload, seconds, *folder = sys.argv[1:]
    train = make_training(device) if workload == "mlp" else transformer(device)
    train(1)
    if not folder:
        measure(lambda: train(1), device, float(seconds))
        return
    with stepscope.Loop() as loop:
        loop.add(stepscope.ProfilingHook(overhead_budget=0.01, output_dir=folder[0]))
        loop.add(stepscope.FlightRecorderHook(folder[0]))

        def step() -> None:
            with loop.step():
                train(1)

        measure(step, device, float(seconds))


if __name__ == "__main__":
    main()
