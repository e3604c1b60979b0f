"""Tells the injected profiler what a Python program's optimizers, loaders and models are doing.

Backward passes and `no_grad` need nothing here, since the shim sees them in LibTorch.
"""

import contextlib
import ctypes
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import _stepscope_watch
import torch
from _stepscope_batches import LOSS_NAMES, UNKNOWN, count_batch
from torch._compile import _disable_dynamo
from torch.compiler import is_compiling
from torch.utils.data import dataloader

# The methods through which frameworks log their metrics, with the modules that define them.
_LOGGERS = (
    ("transformers.trainer", "Trainer.log"),
    *(
        (
            f"{package}.trainer.connectors.logger_connector.logger_connector",
            "_LoggerConnector.log_metrics",
        )
        for package in ("lightning.pytorch", "pytorch_lightning")
    ),
)
_NO_BATCH = (UNKNOWN, UNKNOWN)


class _ThreadState(threading.local):
    is_switching_mode = False


class Signs:
    def __init__(
        self,
        library_name: str,
        sync_layers: Callable[[], None],
        start: Callable[[], None],
        after_update: Callable[[Any], None],
    ) -> None:
        """`start` is called when an optimizer is made, and `after_update` in recorded steps."""
        # These keep Python's lock, or each sign would give other threads a turn.
        library = ctypes.PyDLL(library_name)
        self._find = library.stepscope_injected_find_sign
        self._note = library.stepscope_injected_note
        self._begin, self._end, self._count = (
            ctypes.PYFUNCTYPE(ctypes.py_object)((f"stepscope_injected_make_{name}", library))()
            for name in ("begin", "end", "count")
        )
        self._log_loss = library.stepscope_injected_log_loss
        self._sync_layers = sync_layers
        self._start = start
        self._after_update = after_update
        self._was_recording = True

    def install(self) -> None:
        optimizer: Any = torch.optim.Optimizer
        loader: Any = dataloader.DataLoader
        iterator: Any = dataloader._BaseDataLoaderIter
        module: Any = torch.nn.Module
        scaler: Any = torch.amp.GradScaler
        optimizer._patch_step_function = self._after_making(optimizer._patch_step_function)
        # It is the optimizer's turn even if the scaler skips the update, as after an overflow.
        scaler.step = self._updating(scaler.step, optimizer_at=1)
        loader.__iter__ = self._lasting(b"pass", loader.__iter__)
        iterator.__next__ = self._fetching(iterator.__next__)
        optimizer.zero_grad = self._lasting(b"zero_grad", optimizer.zero_grad)
        module.zero_grad = self._lasting(b"zero_grad", module.zero_grad)
        module.train = self._switching_mode(module.train)
        _stepscope_watch.watch_saves(lambda: self._during(b"save"))
        # It also moves the batches that it fetches to their device, and counts their labels.
        _stepscope_watch.surround(
            "transformers.trainer", "Trainer.get_batch_samples", lambda _: self._during(b"loading")
        )
        for module_name, path in _LOGGERS:
            _stepscope_watch.surround(module_name, path, self._logging)

    def _after_making(self, patch: Callable[[Any], None]) -> Callable[[Any], None]:
        """torch's own hooks run inside its `Optimizer.step` range, too early to end a step."""
        sign = self._find(b"optimizer_made")

        @functools.wraps(patch)
        def patch_step_function(optimizer: Any) -> None:
            patch(optimizer)
            kind = type(optimizer)
            if not hasattr(kind.step, "_stepscope_follows"):
                kind.step = self._updating(kind.step)
                kind.step._stepscope_follows = True
            self._start()
            self._note(sign)

        return patch_step_function

    def _updating(self, update: Callable[..., Any], optimizer_at: int = 0) -> Any:
        sign = self._find(b"update")

        # It calls no Python function that torch.compile would try to compile.
        @functools.wraps(update)
        def step(*arguments: Any, **keywords: Any) -> Any:
            is_named = len(arguments) <= optimizer_at
            optimizer = keywords.get("optimizer") if is_named else arguments[optimizer_at]
            has_failed = True
            self._begin(sign)
            try:
                loss = update(*arguments, **keywords)
                has_failed = False
                if self._was_recording:
                    self._after_update(optimizer)
                return loss
            finally:
                # It is known by its parameters, so one that replaces it goes on in its place.
                groups = getattr(optimizer, "param_groups", None)
                first = groups[0]["params"] if groups else None
                ends = first if isinstance(first, list) and first else (optimizer,)
                identity = id(ends[0]) ^ (id(ends[-1]) >> 1)
                is_recording = self._end(sign, identity, has_failed)
                if is_recording or self._was_recording:
                    self._was_recording = is_recording
                    self._sync_layers()

        return _disable_dynamo(step, recursive=False)

    def _lasting(self, name: bytes, call: Callable[..., Any]) -> Callable[..., Any]:
        sign = self._find(name)

        @functools.wraps(call)
        def lasting(*arguments: Any, **keywords: Any) -> Any:
            if is_compiling():
                return call(*arguments, **keywords)
            has_failed = True
            self._begin(sign)
            try:
                result = call(*arguments, **keywords)
                has_failed = False
                return result
            finally:
                if self._end(sign, 0, has_failed):
                    self._sync_layers()

        return lasting

    def _fetching(self, fetch: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """As `_lasting`, and it counts the batch."""
        sign = self._find(b"fetch")

        @functools.wraps(fetch)
        def fetching(iterator: Any) -> Any:
            if is_compiling():
                return fetch(iterator)
            has_failed, counts = True, _NO_BATCH
            self._begin(sign)
            try:
                batch = fetch(iterator)
                has_failed, counts = False, count_batch(batch)
                return batch
            finally:
                if self._end(sign, 0, has_failed):
                    self._sync_layers()
                # accelerate fetches one batch ahead of the one that it hands out.
                if sys._getframe(1).f_globals.get("__name__") == "accelerate.data_loader":
                    state = vars(iterator)
                    counts, state["_stepscope_ahead"] = (
                        state.get("_stepscope_ahead", _NO_BATCH),
                        counts,
                    )
                self._count(*counts)

        return fetching

    def _logging(self, arguments: tuple[Any, ...]) -> contextlib.nullcontext[None]:
        """The arguments are the logger and its metrics."""
        metrics = arguments[1] if len(arguments) > 1 else {}
        # At its end, Transformers logs the whole run's mean as "train_loss".
        if "total_flos" not in metrics:
            with contextlib.suppress(Exception):  # There may be no loss, or one that is no number.
                loss = next(metrics[name] for name in LOSS_NAMES if name in metrics)
                self._log_loss(ctypes.c_double(float(loss)))
        return contextlib.nullcontext()

    def _switching_mode(self, switch: Callable[[Any, bool], Any]) -> Callable[..., Any]:
        train_mode, eval_mode = self._find(b"train_mode"), self._find(b"eval_mode")
        thread = _ThreadState()

        @functools.wraps(switch)
        def train(self_: Any, mode: bool = True) -> Any:
            if is_compiling() or thread.is_switching_mode:  # Each module calls its children's.
                return switch(self_, mode)
            self._note(train_mode if mode is True else eval_mode)
            self._sync_layers()
            thread.is_switching_mode = True
            try:
                return switch(self_, mode)
            finally:
                thread.is_switching_mode = False

        return train

    @contextlib.contextmanager
    def _during(self, name: bytes) -> Iterator[None]:
        sign = self._find(name)
        self._begin(sign)
        try:
            yield
        finally:
            self._end(sign, 0, False)
