"""Runs under each release of Python. Tests find a line by the word in its comment."""

import asyncio
import ctypes
import gc
import sys
import threading
import time

probe = ctypes.CDLL(sys.argv[1])


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(20_000))  # line: spin


def größe_测试():
    yield probe.probe_mark(b"generator")  # line: generator
    yield spin(0.2)  # line: resumed


async def coroutine():
    await asyncio.sleep(0)
    probe.probe_mark(b"coroutine")  # line: coroutine


class Built:
    def __init__(self):
        probe.probe_mark(b"constructor")  # line: constructor


def sleeper():
    for _ in range(30):
        time.sleep(0.01)  # line: sleep


def run_freed_code():
    """Each function is freed before the next is made, which so gets its address."""
    for index in range(40):
        scope = {"probe": probe, "spin": spin}
        source = f"def made_{index:02}():\n probe.probe_mark(b'made_{index:02}')\n spin(0.01)"
        exec(compile("\n" * index + source, f"made_{index:02}.py", "exec"), scope)
        scope.pop(f"made_{index:02}")()
        scope.clear()
        gc.collect(0)


probe.probe_start(b"profile")
thread = threading.Thread(target=sleeper)
thread.start()
list(größe_测试())  # line: caller
asyncio.run(coroutine())
for _ in range(100):  # Enough for the interpreter to specialise the call.
    Built()
run_freed_code()
thread.join()
time.sleep(0.2)  # line: main-sleep
probe.probe_stop()
