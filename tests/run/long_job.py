"""A loop of many short steps that knows nothing of stepscope. It prints its own median step.

Usage: long_job.py STEPS [slow | validates | changes | dies | own-recorder]
"""

import os
import signal
import statistics
import sys
import time

import torch

steps, extra = int(sys.argv[1]), "".join(sys.argv[2:])
torch.set_num_threads(1)
model = torch.nn.Sequential(*[torch.nn.Linear(8, 8) for _ in range(4)])
optimizer = torch.optim.Adam(model.parameters())
inputs = torch.ones(8)


def run_operators(seconds):
    end = time.monotonic() + seconds
    all(inputs.cumsum(0).numel() and time.monotonic() < end for _ in iter(int, 1))  # line: slow


def validate():
    model.eval()
    with torch.no_grad():
        for _ in range(2000):
            model(inputs).argmax()  # line: validation
    model.train()


if extra == "own-recorder":
    import stepscope

    with stepscope.Loop() as loop:
        recorder = loop.add(stepscope.FlightRecorderHook("own"))
        loop.step().end()
        recorder.save()

times = []
for step in range(steps):
    began = time.perf_counter()
    optimizer.zero_grad()
    model(inputs).sum().backward()
    if extra == "slow" and step == 300:
        run_operators(0.7)
    if extra == "dies" and step == 300:
        os.kill(os.getpid(), signal.SIGKILL)
    if extra == "changes" and step == 110:
        optimizer.register_step_post_hook(lambda *_: time.sleep(0.003))
    optimizer.step()
    times.append(time.perf_counter() - began)
    if extra == "validates" and step % 200 == 199:
        validate()
print(statistics.median(times) * 1e6)
