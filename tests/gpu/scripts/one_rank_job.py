"""A job of one rank with two process groups, on loopback: NCCL on a GPU, and gloo on the CPU.

Usage: one_rank_job.py DEVICE PROFILER STEPS, where PROFILER may be "none".
"""

import os
import sys

import torch
import torch.distributed as dist

from device_work import make_profiler, print_result, wait_for, work_counts

device, profiler_name, steps = sys.argv[1], sys.argv[2], int(sys.argv[3])
os.environ.update(NCCL_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
backend = "nccl" if device == "cuda" else "gloo"
dist.init_process_group(backend, store=dist.FileStore("store", 1), rank=0, world_size=1)
second_group = dist.new_group([0])
layers = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh()).to(device)
model = torch.nn.parallel.DistributedDataParallel(layers)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
inputs = torch.ones(8, 64, device=device)
# With one rank, NCCL runs no kernel for a sum, but does for a mean.
reduction = dist.ReduceOp.AVG if device == "cuda" else dist.ReduceOp.SUM


def train(steps, end_step=lambda: None):
    for _ in range(steps):
        optimizer.zero_grad()
        model(inputs).sum().backward()
        dist.all_reduce(inputs, reduction, group=second_group)
        optimizer.step()
        end_step()
    wait_for(device)


if profiler_name == "none":
    train(steps)
    print_result()
else:
    train(3)  # DDP makes its buckets anew in the second step.
    with make_profiler(profiler_name, device, record_shapes=True, output_dir="profile") as profiler:
        train(steps, profiler.step)
    profiler.export_chrome_trace(f"{profiler_name}.json")
    print_result(counts=work_counts(profiler, device))
dist.destroy_process_group()
