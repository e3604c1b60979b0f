"""Tells the recorder which layer each thread is in, through forward hooks on all modules.

Hooks on the model's own modules would be copied and saved with it.
"""

import sys
import threading

from torch import nn
from torch.compiler import is_compiling
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from . import _C
from ._models import Layer, Watchlist


class _Calls(threading.local):
    def __init__(self) -> None:
        self.open: list[tuple[int, int]] = []  # The module's id, and its layer's.


class LayerTracker:
    def __init__(self, recorder: _C.Profiler, models: Watchlist, finds_models: bool) -> None:
        self._recorder = recorder
        self._models = models
        self._finds_models = finds_models
        self._calls = _Calls()
        self._handles = [
            register_module_forward_pre_hook(self._enter),
            register_module_forward_hook(self._leave, always_call=True),
        ]

    def remove(self) -> None:
        for handle in self._handles:
            handle.remove()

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
