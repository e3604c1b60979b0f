"""A data-parallel job on loopback, whose last rank goes wrong in step 15. It knows nothing of
stepscope, unless it is given a folder for each rank's hooks.

Usage: hanging_job.py FAULT RANKS [FOLDER]. With RANKS of 0, torchrun has started the ranks.
"""

import ctypes
import itertools
import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

FAULTY_STEP = 15
LONG_S = 9


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.5)  # line: wait


class Batches(torch.utils.data.Dataset):
    def __init__(self, fault):
        self.fault = fault

    def __len__(self):
        return 20

    def __getitem__(self, step):
        if self.fault == "loader" and step == FAULTY_STEP:
            time.sleep(600)  # line: loader
        return torch.randn(8)


def validate(model):
    model.eval()
    end = time.monotonic() + LONG_S
    with torch.no_grad():
        while time.monotonic() < end:
            model(torch.randn(8))
            time.sleep(0.05)
    model.train()


class SlowFile:
    """It takes a quarter of a second for each write, until `LONG_S` have passed."""

    def __init__(self):
        self.end = time.monotonic() + LONG_S

    def write(self, data):
        time.sleep(0.25 if time.monotonic() < self.end else 0)
        return len(data)

    def flush(self):
        pass


def compile_slowly(graph, inputs):
    end = time.monotonic() + LONG_S
    while time.monotonic() < end:
        pass
    return graph


def go_wrong(fault, compiled):
    if fault == "spins":
        any(False for _ in itertools.count())  # line: spins
    elif fault == "holds-gil":
        ctypes.PyDLL(None).sleep(600)  # line: holds-gil
    elif fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault == "stopped":
        os.kill(os.getpid(), signal.SIGSTOP)
    elif fault == "raises":
        raise ValueError("a bad batch")  # line: raises
    elif fault == "other":
        dist.broadcast(torch.ones(3), 0)  # line: other
    elif fault == "compiles":
        compiled(torch.ones(8))
    elif fault == "pauses":
        wait_for("go")


def train(rank, ranks, fault, steps):
    is_faulty = rank == ranks - 1
    model = torch.nn.Linear(8, 8)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    compiled = torch.compile(model, backend=compile_slowly) if fault == "compiles" else None
    group = None
    if fault == "subgroup":
        group = [dist.new_group(members) for members in ([0, 1], [2, 3])][rank // 2]
    if fault == "set-up" and is_faulty:
        time.sleep(600)  # line: set-up
    dist.broadcast(model.weight.data, 0)  # line: first
    loader = torch.utils.data.DataLoader(Batches(fault if is_faulty else ""))
    for step, batch in enumerate(steps(loader)):
        goes_wrong = is_faulty and step == FAULTY_STEP
        optimizer.zero_grad()
        model(batch).sum().backward()
        if goes_wrong:
            go_wrong(fault, compiled)
        if not (goes_wrong and fault in ("skips", "leaves", "subgroup")):
            dist.all_reduce(model.weight.grad, group=group)  # line: all_reduce
        optimizer.step()
        if fault == "healthy" and rank == 0 and step == FAULTY_STEP:
            validate(model)
        if fault == "healthy" and is_faulty and step == FAULTY_STEP + 2:
            torch.save([torch.ones(1) for _ in range(50)], SlowFile())
    if fault != "leaves":
        wait_for("go" if fault == "skips" else ".")
        dist.barrier()  # line: barrier


def work(rank, ranks, fault, folder):
    torch.set_num_threads(1)
    if ranks == 0:
        dist.init_process_group("gloo")
    else:
        dist.init_process_group("gloo", f"file://{Path.cwd()}/store", rank=rank, world_size=ranks)
    rank, ranks = dist.get_rank(), dist.get_world_size()
    if not folder:
        train(rank, ranks, fault, iter)
        return
    import stepscope

    with stepscope.Loop() as loop:
        loop.add(stepscope.FlightRecorderHook(f"{folder}{rank}"))
        train(rank, ranks, fault, loop.epoch)


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    fault, ranks, folder = sys.argv[1], int(sys.argv[2]), "".join(sys.argv[3:])
    if ranks == 0:
        work(0, 0, fault, folder)
    else:
        import torch._dynamo  # Once for all ranks: optimizers import it, which takes seconds.

        torch.multiprocessing.start_processes(
            work, (ranks, fault, folder), ranks, start_method="fork"
        )
