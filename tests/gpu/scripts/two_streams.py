"""Kernels, copies and fills on two streams at once. Usage: two_streams.py DEVICE PROFILER STEPS"""

import sys

import torch

from device_work import make_profiler, print_result, wait_for, work_counts

device, profiler_name, steps = sys.argv[1], sys.argv[2], int(sys.argv[3])
streams = torch.get_device_module(device)
side = streams.Stream()
size = 2048 if device == "cuda" else 16
on_host = torch.ones(size, size)
square = on_host.to(device, copy=True).requires_grad_()


def work():
    with streams.stream(side):
        on_host.to(device, copy=True).tanh()
    with torch.profiler.record_function("forward"):
        loss = (square @ square).sum()
    loss.backward()
    loss.item()
    wait_for(device)


work()
with make_profiler(profiler_name, device, profile_memory=True, output_dir="profile") as profiler:
    for _ in range(steps):
        work()
        profiler.step()
print_result(counts=work_counts(profiler, device))
