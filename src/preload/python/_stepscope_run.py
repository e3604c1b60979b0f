"""Tells the injected profiler where a Python program's steps end.

It calls libstepscope.so through ctypes, so the `stepscope` package need not be installed.
"""

import atexit
import contextlib
import ctypes
import functools
import gc
import json
import multiprocessing.util
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import _stepscope_watch

_FIRST_OPTIMIZER, _OTHER_OPTIMIZER = ctypes.c_void_p(1), ctypes.c_void_p(2)


class _ThreadState(threading.local):
    is_updating = False


class _Follower:
    def __init__(self, torch: Any, profiler: ctypes.CDLL, sync_layers: Callable[[], None]) -> None:
        self._sync_layers = sync_layers
        self._torch = torch
        self._profiler = profiler
        self._end_update = profiler.stepscope_injected_end_update
        self._thread = _ThreadState()
        # Not an id, which a later optimizer may be given.
        self._first: weakref.ref[Any] | None = None

    def start(self) -> None:
        optimizer = self._torch.optim.Optimizer
        optimizer._patch_step_function = self._after_making(optimizer._patch_step_function)
        worker = self._torch.utils.data._utils.worker
        worker._worker_loop = self._unprofiled(worker._worker_loop)

        # Python skips C's exit handlers after Ctrl-C, and multiprocessing's forks skip its own too.
        finish = self._finish
        atexit.register(finish)
        multiprocessing.util.register_after_fork(
            self, lambda _: multiprocessing.util.Finalize(None, finish, exitpriority=-100)
        )
        os.register_at_fork(after_in_child=lambda: setattr(self, "_first", None))
        self._profiler.stepscope_injected_start()
        self._sync_layers()

    def _finish(self) -> None:
        # Python keeps the exception that it printed, or is still handling it in a forked worker.
        exception = getattr(sys, "last_value", None) or sys.exc_info()[1]
        is_prompt = hasattr(sys, "ps1")  # It has outlived its last exception.
        if exception is not None and not isinstance(exception, SystemExit) and not is_prompt:
            self._profiler.stepscope_injected_report_exception()
        self._profiler.stepscope_injected_finish()

    def _after_making(self, patch: Callable[[Any], None]) -> Callable[[Any], None]:
        """torch's own hooks run inside its `Optimizer.step` range, too early to end a step."""

        @functools.wraps(patch)
        def patch_step_function(optimizer: Any) -> None:
            patch(optimizer)
            kind = type(optimizer)
            if not hasattr(kind.step, "_stepscope_follows"):
                kind.step = self._ending_steps(kind.step)
                kind.step._stepscope_follows = True
            self._start_training()
            self._sync_layers()

        return patch_step_function

    def _ending_steps(self, update: Callable[..., Any]) -> Any:
        # It calls no Python function of ours, which torch.compile would try to compile.
        @functools.wraps(update)
        def step(optimizer: Any, *arguments: Any, **keywords: Any) -> Any:
            if self._thread.is_updating:  # In a subclass's or a wrapper's update.
                return update(optimizer, *arguments, **keywords)
            self._thread.is_updating = True
            try:
                loss = update(optimizer, *arguments, **keywords)
            finally:
                self._thread.is_updating = False
            if self._first is None:
                self._first = weakref.ref(optimizer)
            self._end_update(_FIRST_OPTIMIZER if self._first() is optimizer else _OTHER_OPTIMIZER)
            self._sync_layers()
            return loss

        return self._torch._disable_dynamo(step, recursive=False)

    def _start_training(self) -> None:
        """By now a process has usually joined its group, and a forked one is known to train."""
        distributed = self._torch.distributed
        if distributed.is_available() and distributed.is_initialized():
            rank = distributed.get_rank()
            info = {
                "rank": rank,
                "world_size": distributed.get_world_size(),
                "backend": str(distributed.get_backend()),
            }
            self._profiler.stepscope_injected_start_as_rank(rank, json.dumps(info).encode())
        else:
            self._profiler.stepscope_injected_start()

    @contextlib.contextmanager
    def compilation(self) -> Iterator[None]:
        compilation = ctypes.c_void_p(self._profiler.stepscope_injected_begin_compilation())
        try:
            yield
        finally:
            self._profiler.stepscope_injected_end_compilation(compilation)

    def _unprofiled(self, work: Callable[..., None]) -> Callable[..., None]:
        """A loader's worker ends no step, so it is only sampled, for the process that it serves."""

        @functools.wraps(work)
        def worker_loop(*arguments: Any, **keywords: Any) -> None:
            parent = multiprocessing.parent_process()
            self._profiler.stepscope_injected_work_for(parent.pid if parent else 0)
            try:
                work(*arguments, **keywords)
            finally:
                self._profiler.stepscope_injected_finish()

        return worker_loop


def start(torch: Any) -> None:
    shim = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libstepscope_preload.so"))
    shim.stepscope_preload_load_profiler.restype = ctypes.c_char_p
    if name := shim.stepscope_preload_load_profiler():  # If not, it has said why.
        profiler = ctypes.CDLL(name.decode())
        profiler.stepscope_injected_begin_compilation.restype = ctypes.c_void_p
        if float(os.environ.get("STEPSCOPE_RUN_SAMPLE_RATE", "1")) > 0:
            make_callback = ctypes.PyDLL(name.decode()).stepscope_make_gc_callback
            make_callback.restype = ctypes.py_object
            gc.callbacks.append(make_callback())
        from _stepscope_layers import Layers  # Only now is torch known to be a release that suits.

        layers = Layers(name.decode())
        _stepscope_watch.watch_compiler(layers.compilation)
        follower = _Follower(torch, profiler, layers.sync)
        follower.start()
        _stepscope_watch.watch_compiler(follower.compilation)
