"""Opens and closes a profiler's window many times. Usage: windows.py DEVICE PROFILER WINDOWS"""

import sys

import torch

from device_work import kernels_of, make_profiler, print_result, wait_for

LAUNCHES = 20

device, profiler_name, windows = sys.argv[1], sys.argv[2], int(sys.argv[3])
values = torch.ones(1024, device=device)
values.tanh()
closed = []
with make_profiler(
    profiler_name,
    device,
    schedule=torch.profiler.schedule(wait=0, warmup=1, active=1, repeat=windows),
    on_trace_ready=closed.append,
) as profiler:
    for _ in range(2 * windows):
        for _ in range(LAUNCHES):
            values.tanh()
        wait_for(device)  # Or torch would count a warm-up step's kernels in the next step.
        profiler.step()
print_result(
    windows=len(closed),
    launched=windows * LAUNCHES,
    present=kernels_of("tanh", profiler, device),
    dropped=None
    if profiler_name == "torch"
    else profiler.profile().losses().dropped_device_records,
)
