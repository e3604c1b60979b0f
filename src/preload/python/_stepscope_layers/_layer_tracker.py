"""Tells the recorder which layer each thread is in, through forward hooks on all modules.

Hooks on the model's own modules would be copied and saved with it.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.compiler import is_compiling
from torch.nn.modules import module as torch_modules
from torch.utils.hooks import RemovableHandle

from ._models import Layer, Recorder, Watchlist

_lock = threading.RLock()
_trackers: "set[LayerTracker]" = set()
_compilations = 0
_other_hooks: "set[Callable[[bool], None]]" = set()


@contextlib.contextmanager
def hidden_from_compiler() -> Iterator[None]:
    """Code that was compiled with the hooks in sight would be compiled again once they go."""
    global _compilations
    with _lock:
        _compilations += 1
        _update_all_hooks()
    try:
        yield
    finally:
        with _lock:
            _compilations -= 1
            _update_all_hooks()


def keep_hook(set_hook: Callable[[bool], None], is_wanted: bool) -> None:
    """For another global hook. `set_hook` is told, now and later, whether it may be in place."""
    with _lock:
        (_other_hooks.add if is_wanted else _other_hooks.discard)(set_hook)
        set_hook(is_wanted and _compilations == 0)


def _update_all_hooks() -> None:
    for tracker in list(_trackers):
        tracker.update_hooks()
    for set_hook in list(_other_hooks):
        set_hook(_compilations == 0)


class _Calls(threading.local):
    def __init__(self) -> None:
        self.open: list[tuple[int, int]] = []  # The module's id, and its layer's.


class LayerTracker:
    """Its hooks are in place from `set_recording(True)`, since they slow every module's call."""

    def __init__(
        self,
        recorder: Recorder,
        enter_layer: Callable[[int], object],
        models: Watchlist,
        finds_models: bool,
    ) -> None:
        self._recorder = recorder
        self._enter_layer = enter_layer
        self._models = models
        self._finds_models = finds_models
        self._is_recording = False
        self._calls = _Calls()
        self._handles: list[RemovableHandle] = []
        torch_modules._has_any_global_hook = _has_others_hooks
        with _lock:
            _trackers.add(self)

    def set_recording(self, is_recording: bool) -> None:
        if is_recording == self._is_recording:
            return
        with _lock:
            self._is_recording = is_recording
            if self._calls.open:
                self._enter_layer(0)
            self._calls = _Calls()  # A call that is open now may end with no hook to see it.
            self.update_hooks()

    def remove(self) -> None:
        with _lock:
            _trackers.discard(self)
            self.update_hooks()

    def describe_all(self) -> None:
        with self._describing():
            self._models.describe_all(self._recorder)

    def update_hooks(self) -> None:
        is_wanted = self._is_recording and self in _trackers and _compilations == 0
        if is_wanted and not self._handles:
            self._handles = [
                torch_modules.register_module_forward_pre_hook(self._enter),
                torch_modules.register_module_forward_hook(self._leave, always_call=True),
            ]
        while self._handles and not is_wanted:
            self._handles.pop().remove()

    def _enter(self, module: nn.Module, _inputs: object) -> None:
        if is_compiling():
            return
        calls = self._calls.open
        layer = self._models.layers.get(id(module)) if calls else self._outermost_layer(module)
        if layer:
            calls.append((id(module), layer.id))
            self._enter_layer(layer.id)

    def _leave(self, module: nn.Module, _inputs: object, _output: object) -> None:
        if is_compiling():
            return
        calls = self._calls.open
        for depth in reversed(range(len(calls))):
            if calls[depth][0] == id(module):
                del calls[depth:]
                self._enter_layer(calls[-1][1] if calls else 0)
                return

    def _outermost_layer(self, module: nn.Module) -> Layer | None:
        layers = self._models.layers
        if (not self._finds_models and id(module) not in layers) or not self._recorder.running():
            return None
        with self._describing():
            if (layer := layers.get(id(module))) is None:
                self._models.find(self._recorder, module)
            elif layer.model.has_moved():
                self._models.describe(self._recorder, layer.model)
            return layers.get(id(module))
        return None

    @contextlib.contextmanager
    def _describing(self) -> Iterator[None]:
        """The program did not make this call, so no error may reach it."""
        try:
            with _lock:
                yield
        except Exception as error:
            if self in _trackers:
                self.remove()
                print(f"stepscope: layers are off: {error!r}; training goes on", file=sys.stderr)


def _has_others_hooks() -> bool:
    """`torch.compile` asks this to warn that global hooks also see its wrapper. Ours allow for it.

    A filter would not do, since the program may put one before it that makes the warning an error.
    """
    tables = (
        torch_modules._global_forward_pre_hooks,
        torch_modules._global_forward_hooks,
        torch_modules._global_backward_pre_hooks,
        torch_modules._global_backward_hooks,
    )
    # By name, since under `stepscope run` the package has a second copy of this module.
    return any(
        not getattr(hook, "__qualname__", "").startswith("LayerTracker.")
        for table in tables
        for hook in list(table.values())
    )


def never_compile(*functions: Any) -> None:
    """As `torch.compiler.disable`, without importing the compiler."""
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    for function in functions:
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def _after_fork() -> None:
    """The child records nothing yet, and the thread that held the lock may not be in it."""
    global _lock
    _lock = threading.RLock()
    for tracker in list(_trackers):
        tracker.set_recording(False)


never_compile(LayerTracker._enter, LayerTracker._leave, _has_others_hooks)
os.register_at_fork(after_in_child=_after_fork)
