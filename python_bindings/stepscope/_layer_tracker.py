"""Tells the recorder which layer each thread is in, through forward hooks on all modules.

Hooks on the model's own modules would be copied and saved with it.
"""

import contextlib
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.compiler import is_compiling
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.utils.hooks import RemovableHandle

from . import _C
from ._models import Layer, Watchlist

_lock = threading.RLock()
_trackers: "set[LayerTracker]" = set()
_compilations = 0

# torch warns that global hooks also see a compiled module's wrapper, which ours allow for.
_IGNORE_WARNING = (
    "ignore",
    re.compile(r"Using `torch.compile\(module\)` when there are global hooks"),
    UserWarning,
    None,
    0,
)


@contextlib.contextmanager
def hidden_from_compiler() -> Iterator[None]:
    """Code that was compiled with the hooks in sight would be compiled again once they go."""
    global _compilations
    with _lock:
        _compilations += 1
        for tracker in list(_trackers):
            tracker.update_hooks()
    try:
        yield
    finally:
        with _lock:
            _compilations -= 1
            for tracker in list(_trackers):
                tracker.update_hooks()


class _Calls(threading.local):
    def __init__(self) -> None:
        self.open: list[tuple[int, int]] = []  # The module's id, and its layer's.


class LayerTracker:
    def __init__(self, recorder: _C.Profiler, models: Watchlist, finds_models: bool) -> None:
        self._recorder = recorder
        self._models = models
        self._finds_models = finds_models
        self._calls = _Calls()
        self._handles: list[RemovableHandle] = []
        with _lock:
            _trackers.add(self)
            self.update_hooks()

    def remove(self) -> None:
        with _lock:
            _trackers.discard(self)
            self.update_hooks()

    def update_hooks(self) -> None:
        is_wanted = self in _trackers and _compilations == 0
        filters: Any = warnings.filters
        if is_wanted and not self._handles:
            filters.insert(0, _IGNORE_WARNING)
            self._handles = [
                register_module_forward_pre_hook(self._enter),
                register_module_forward_hook(self._leave, always_call=True),
            ]
        elif self._handles and not is_wanted:
            while self._handles:
                self._handles.pop().remove()
            if _IGNORE_WARNING in filters:
                filters.remove(_IGNORE_WARNING)

    def _enter(self, module: nn.Module, _inputs: object) -> None:
        if is_compiling():
            return
        calls = self._calls.open
        layer = self._models.layers.get(id(module))
        if not calls and (layer.model.has_moved() if layer else self._finds_models):
            layer = self._describe(module, layer)
        if layer:
            calls.append((id(module), layer.id))
            _C.enter_layer(layer.id)

    def _leave(self, module: nn.Module, _inputs: object, _output: object) -> None:
        if is_compiling():
            return
        calls = self._calls.open
        for depth in reversed(range(len(calls))):
            if calls[depth][0] == id(module):
                del calls[depth:]
                _C.enter_layer(calls[-1][1] if calls else 0)
                return

    def _describe(self, module: nn.Module, layer: Layer | None) -> Layer | None:
        try:
            if not self._recorder.running():  # A forked worker.
                return None
            if layer:
                self._models.describe(self._recorder, layer.model)
            elif self._models.has_room():
                self._models.add(self._recorder, module)
        except Exception as error:
            self.remove()
            print(f"stepscope: layers are off: {error!r}; training goes on", file=sys.stderr)
            return None
        return self._models.layers.get(id(module))


def _never_compile(*functions: Any) -> None:
    """As `torch.compiler.disable`, without importing the compiler."""
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    for function in functions:
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


_never_compile(LayerTracker._enter, LayerTracker._leave)
