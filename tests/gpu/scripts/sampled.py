"""Keeps the driver busy under the sampler's signals. Usage: sampled.py DEVICE PROFILER

The driver starts, allocates, copies, launches and waits, all after the profiler has started.
"""

import sys
import time

import torch

from device_work import make_profiler, print_result

device, profiler_name = sys.argv[1:]
size = 4096 if device == "cuda" else 512
steps, waited, wrong = 0, 0.0, 0
with make_profiler(profiler_name, device, sample_rate=250, output_dir="profile") as profiler:
    on_host = torch.ones(size, size)
    (on_host.to(device) @ on_host.to(device)).max().item()
    while waited < (3 if device == "cuda" else 1):
        square = on_host.to(device).tanh().ceil()
        began = time.perf_counter()
        largest = [(square @ square).max().item() for _ in range(5)]  # line: wait
        waited += time.perf_counter() - began
        wrong += largest != [size] * 5
        del square
        torch.cuda.empty_cache()  # So that the next step asks the driver for memory again.
        steps += 1
        profiler.step()
print_result(steps=steps, waited_us=waited * 1e6, wrong=wrong)
