"""Finds the layers of a Python program's models under `stepscope run`.

The other modules in this folder are also part of the `stepscope` package, through links.
"""

import ctypes
import os
from collections.abc import Sequence

from ._layer_tracker import LayerTracker, hidden_from_compiler, never_compile
from ._models import Outline, Watchlist
from ._parents import note_future_modules
from ._tensors import live_tensors_text, note_optimizer, traceback_text

__all__ = ["Layers", "live_tensors_text", "traceback_text"]

_NOT_RECORDING, _KNOWS_NO_MODEL, _AWAITS_RANGE = 0, 1, 3  # From stepscope_injected_layer_state.
_Addresses = ctypes.POINTER(ctypes.c_void_p)


class _Layer(ctypes.Structure):
    """`StepscopeLayer`."""

    _fields_ = (
        ("path", ctypes.c_char_p),
        ("type", ctypes.c_char_p),
        ("parameters", _Addresses),
        ("parameter_count", ctypes.c_size_t),
        ("buffers", _Addresses),
        ("buffer_count", ctypes.c_size_t),
    )


def _text(name: str) -> bytes:
    return name.encode(errors="replace")


def _array(addresses: Sequence[int]) -> tuple[object, int]:
    return (ctypes.c_void_p * len(addresses))(*addresses), len(addresses)


class Layers:
    """Make one, before the program makes its models. Any thread may call it."""

    def __init__(self, library_name: str) -> None:
        self._watch = ctypes.CDLL(library_name).stepscope_injected_watch
        self._note_tensors = ctypes.CDLL(library_name).stepscope_injected_note_tensors
        # These keep Python's lock, or each module's call would give other threads a turn.
        library = ctypes.PyDLL(library_name)
        self._state = library.stepscope_injected_layer_state
        self._follows_memory = library.stepscope_injected_follows_memory
        self._follows_memory.restype = ctypes.c_bool
        enter_layer = library.stepscope_injected_enter_layer
        self._models = Watchlist()
        self._tracker = LayerTracker(self, enter_layer, self._models, finds_models=True)
        never_compile(*note_future_modules(), Layers.sync, Layers.note_optimizer)
        os.register_at_fork(after_in_child=self.sync)

    compilation = staticmethod(hidden_from_compiler)

    def sync(self) -> None:
        """Keeps the forward hooks in place only while operators are being recorded.

        Call it whenever recording may have begun. The hooks themselves notice that it has ended.
        """
        self.running()

    def running(self) -> bool:
        state: int = self._state()
        if state == _KNOWS_NO_MODEL and self._models:  # A new profiler, as in a forked child.
            self._tracker.describe_all()
        self._tracker.set_recording(state != _NOT_RECORDING)
        return state not in (_NOT_RECORDING, _AWAITS_RANGE)

    def follows_memory(self) -> bool:
        return bool(self._follows_memory())

    def note_optimizer(self, optimizer: object) -> None:
        note_optimizer(self, optimizer)

    def note_tensors(self, words: list[int], /) -> None:
        array, count = _array(words)
        self._note_tensors(array, ctypes.c_size_t(count))

    def watch(self, name: str, outline: Outline, /) -> list[int]:
        layers = [
            _Layer(_text(path), _text(kind), *_array(parameters), *_array(buffers))
            for path, kind, parameters, buffers in outline
        ]
        count = len(layers)
        ids = (ctypes.c_uint32 * count)()
        self._watch(_text(name), (_Layer * count)(*layers), ctypes.c_size_t(count), ids)
        return list(ids)
