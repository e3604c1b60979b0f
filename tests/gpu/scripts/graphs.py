"""Replays a CUDA graph in 20 steps, of which the last two of every five are recorded.

Usage: graphs.py DEVICE PROFILER STEP, where the graph is captured in STEP, or for -1 beforehand.
"""

import sys

import torch

from device_work import make_profiler, print_result, wait_for

device, profiler_name, capture_step = sys.argv[1], sys.argv[2], int(sys.argv[3])
values, sines, results = (torch.ones(1024, device=device) for _ in range(3))


def work():
    torch.sin(values, out=sines)
    torch.cos(sines, out=results)


def capture():
    """Returns a function that does the work, which capturing does not."""
    if device == "cpu":
        return work
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


work()
values.tanh()
expected = results.clone()
results.zero_()
wait_for(device)
replay = capture() if capture_step < 0 else None
schedule = torch.profiler.schedule(wait=2, warmup=1, active=2, repeat=4)
with make_profiler(profiler_name, device, schedule=schedule, output_dir="profile") as profiler:
    for step in range(20):
        if step == capture_step:
            replay = capture()
        if replay:
            replay()
        values.tanh()
        profiler.step()
print_result(right=torch.equal(results, expected))
