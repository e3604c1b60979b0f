"""Starts the injected profiler in a Python program, and ends it.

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
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import _stepscope_watch

_STEP_VARIABLES = ("STEPSCOPE_RUN_STEP_MARKER", "STEPSCOPE_RUN_REQUEST")
_ON_DEVICE = 2  # From stepscope_injected_is_out_of_memory.


class _Process:
    def __init__(self, torch: Any, profiler: ctypes.CDLL, sync_layers: Callable[[], None]) -> None:
        self._sync_layers = sync_layers
        self._torch = torch
        self._profiler = profiler

    def start(self) -> None:
        worker = self._torch.utils.data._utils.worker
        worker._worker_loop = self._unprofiled(worker._worker_loop)
        groups = sys.modules.get("torch.distributed.distributed_c10d")
        if (join := getattr(groups, "_update_default_pg", None)) is not None:
            vars(groups)["_update_default_pg"] = self._learning_rank(join)
        _stepscope_watch.surround(
            "torch.distributed.rendezvous", "rendezvous", self._awaiting_ranks
        )
        _stepscope_watch.surround("torch.multiprocessing.spawn", "_wrap", self._working)

        # Python skips C's exit handlers after Ctrl-C, and multiprocessing's forks skip its own too.
        finish = self._finish
        atexit.register(finish)
        multiprocessing.util.register_after_fork(
            self, lambda _: multiprocessing.util.Finalize(None, finish, exitpriority=-100)
        )
        self.start_training()

    def start_training(self) -> None:
        """For when a process has joined its group or, if it was forked, is seen to train."""
        distributed = self._torch.distributed
        if distributed.is_available() and distributed.is_initialized():
            rank = distributed.get_rank()
            info = {
                "rank": rank,
                "world_size": distributed.get_world_size(),
                "backend": str(distributed.get_backend()),
            }
            address = _stepscope_watch.address_of_default_store(distributed)
            store, port = address if isinstance(address, tuple) else (address or "", 0)
            self._profiler.stepscope_injected_start_as_rank(
                rank, info["world_size"], json.dumps(info).encode(), os.fsencode(store), port
            )
        else:
            self._profiler.stepscope_injected_start()
        self._sync_layers()

    @contextlib.contextmanager
    def compilation(self) -> Iterator[None]:
        compilation = ctypes.c_void_p(self._profiler.stepscope_injected_begin_compilation())
        try:
            yield
        finally:
            self._profiler.stepscope_injected_end_compilation(compilation)

    def _finish(self) -> None:
        # Python keeps the exception that it printed, or is still handling it in a forked worker.
        exception = getattr(sys, "last_value", None) or sys.exc_info()[1]
        is_prompt = hasattr(sys, "ps1")  # It has outlived its last exception.
        if exception is not None and not isinstance(exception, SystemExit) and not is_prompt:
            self._report(exception)
        self._profiler.stepscope_injected_finish()

    def _report(self, exception: BaseException) -> None:
        from _stepscope_layers import live_tensors_text, traceback_text

        error = traceback.format_exception_only(type(exception), exception)
        message = next((line for line in error if not line.startswith(" ")), "").partition("\n")[0]
        frames = traceback_text(exception).encode(errors="replace")
        whole = "".join(error).encode(errors="replace")
        if place := self._profiler.stepscope_injected_is_out_of_memory(whole):
            tensors = live_tensors_text(on_device=place == _ON_DEVICE).encode()
            self._profiler.stepscope_injected_report_out_of_memory(whole, frames, tensors)
        self._profiler.stepscope_injected_report_exception(message.encode(errors="replace"), frames)

    @contextlib.contextmanager
    def _working(self, _: object) -> Iterator[None]:
        """What `start_processes` forks is a job's worker, so its set-up is worth recording."""
        self.start_training()
        try:
            yield
        except SystemExit as leaving:  # It turns the worker's exception into this.
            if leaving.code and leaving.__context__ is not None:
                self._report(leaving.__context__)
            raise

    def _awaiting_ranks(self, arguments: tuple[Any, ...]) -> contextlib.nullcontext[None]:
        """The arguments are the address, the rank and the world size."""
        known = [number if isinstance(number, int) else -1 for number in arguments[1:3]]
        self._profiler.stepscope_injected_await_ranks(*[*known, -1, -1][:2])
        return contextlib.nullcontext()

    def _learning_rank(self, join: Callable[[Any], None]) -> Callable[[Any], None]:
        @functools.wraps(join)
        def update_default_group(group: Any) -> None:
            join(group)
            with contextlib.suppress(Exception):  # An optimizer will ask again.
                self.start_training()

        return update_default_group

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
        # Only now is torch known to be a release that suits.
        from _stepscope_compiler._compiler_watch import watch_the_compiler
        from _stepscope_layers import Layers
        from _stepscope_layers._layer_tracker import never_compile
        from _stepscope_signs import Signs

        profiler = ctypes.CDLL(name.decode())
        profiler.stepscope_injected_begin_compilation.restype = ctypes.c_void_p
        if float(os.environ.get("STEPSCOPE_RUN_SAMPLE_RATE", "1")) > 0:
            make_callback = ctypes.PyDLL(name.decode()).stepscope_make_gc_callback
            make_callback.restype = ctypes.py_object
            gc.callbacks.append(make_callback())
        layers = Layers(name.decode())
        compiler = watch_the_compiler(name.decode(), _stepscope_watch)
        # Python is not told when such a step begins, so it must always be ready for one.
        has_marked_steps = any(variable in os.environ for variable in _STEP_VARIABLES)

        def sync() -> None:
            compiler.set_recording("run", layers.running() or has_marked_steps)

        never_compile(sync)
        process = _Process(torch, profiler, sync)
        Signs(name.decode(), sync, process.start_training, layers.note_optimizer).install()
        _stepscope_watch.watch_compiler(layers.compilation)
        _stepscope_watch.watch_compiler(process.compilation)
        _stepscope_watch.watch_torch_profiler(profiler.stepscope_hand_over_cupti)
        process.start()
