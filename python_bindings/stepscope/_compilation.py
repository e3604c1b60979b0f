"""Tells the recorder when `torch.compile` is compiling, so that the time is shown apart."""

import contextlib
import functools
import threading
from collections.abc import Iterator

from . import _C
from ._layer_tracker import hidden_from_compiler
from ._watch import watch_compiler

_compiling = threading.local()


@contextlib.contextmanager
def _compilation() -> Iterator[None]:
    if getattr(_compiling, "now", False):
        yield
        return
    scope = _C.Range.compilation()
    _compiling.now = True
    try:
        with hidden_from_compiler():
            yield
    finally:
        _compiling.now = False
        scope.end_compilation()


@functools.cache
def watch_compilation() -> None:
    watch_compiler(_compilation)
