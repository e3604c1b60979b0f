"""Works on the CPU alone, then forks a child that uses the device.

Usage: host_only.py DEVICE none|hook
"""

import contextlib
import ctypes
import multiprocessing
import sys

import torch

from device_work import print_result

NOT_INITIALIZED = 3
device, profiler_name = sys.argv[1:]


def driver_state():
    """Asks the driver itself, since torch knows only of its own use of CUDA."""
    if device == "cpu":
        return {"initialised": False, "has_context": False}
    flags, active = ctypes.c_uint(), ctypes.c_int()
    driver = ctypes.CDLL("libcuda.so.1")
    status = driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
    return {"initialised": status != NOT_INITIALIZED, "has_context": bool(active.value)}


def use_device():
    assert torch.ones(4, device=device).sum().item() == 4


def work(in_step):
    model = torch.nn.Linear(4, 4)
    for _ in range(5):
        with in_step():
            model(torch.ones(4)).tanh()
    initialised = driver_state()["initialised"]
    child = multiprocessing.get_context("fork").Process(target=use_device)
    child.start()
    child.join()

    # torch initialises the driver for any backward pass, to count devices, but makes no context.
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for _ in range(5):
        with in_step():
            model(torch.ones(4)).sum().backward()
            optimizer.step()
    return {"initialised": initialised, "child_status": child.exitcode}


if profiler_name == "hook":
    import stepscope

    with stepscope.Loop() as loop:
        loop.add(stepscope.ProfilingHook(output_dir="profile"))
        seen = work(loop.step)
else:
    seen = work(contextlib.nullcontext)
print_result(**seen, has_context=driver_state()["has_context"])
