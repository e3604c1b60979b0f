"""One profiler's figures for a model. Usage: device_figures.py DEVICE PROFILER MODEL"""

import sys

import torch
from torch import nn

from device_work import make_profiler, print_result, wait_for, work_counts, work_rows, work_time

device, profiler_name, model_name = sys.argv[1:]
# A kernel of a few microseconds varies by more than 2% between runs, so a GPU gets real batches.
batch, size, steps = (64, 224, 10) if device == "cuda" else (2, 33, 2)
torch.manual_seed(0)
if model_name == "resnet18":
    import torchvision

    model, inputs = torchvision.models.resnet18(), torch.randn(batch, 3, size, size)
else:
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(512, 8, batch_first=True), 2)
    inputs = torch.randn(batch, size, 512)
model, inputs = model.to(device), inputs.to(device)
optimizer = torch.optim.Adam(model.parameters())


def train():
    optimizer.zero_grad()
    model(inputs).square().mean().backward()
    optimizer.step()


for _ in range(3 * steps):  # Also lets the GPU's clock rise.
    train()
wait_for(device)
with make_profiler(profiler_name, device, profile_memory=True) as profiler:
    for _ in range(steps):
        train()
        profiler.step()

operators = [row for row in profiler.key_averages() if row.key.startswith("aten::")]
memory = "self_device_memory_usage" if device == "cuda" else "self_cpu_memory_usage"
print_result(
    counts=work_counts(profiler, device),
    total=sum(work_time(row, device) for row in work_rows(profiler, device)),
    operators={row.key: work_time(row, device) for row in operators},
    memory={row.key: getattr(row, memory) for row in operators},
    dropped=None
    if profiler_name == "torch"
    else profiler.profile().losses().dropped_device_records,
)
