"""Ranges and phases that leave `torch.compile` its whole function.

The compiler gives up on a `with` block of an extension's type, so while it traces, these stand
aside as torch's own `record_function` does.
"""

import contextlib
import threading
from typing import Any

import torch

from . import _C


class Scope:
    """A named range, for a `with` block. One object may be entered often, and on any thread."""

    # The compiler can resume after a graph break only in its own kinds of block. Older ones cannot
    # trace this swap.
    if torch.__version__ >= "2.13":

        def __new__(cls, name: str) -> Any:
            compiling = torch.compiler.is_dynamo_compiling()
            return contextlib.nullcontext() if compiling else super().__new__(cls)

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: list[tuple[int, _C.Range]] = []

    def __enter__(self) -> None:
        if not torch.compiler.is_dynamo_compiling():
            self._open.append((threading.get_ident(), _C.Range(self._name)))

    def __exit__(self, *exception: object) -> None:
        if not torch.compiler.is_dynamo_compiling() and (entries := self._open.copy()):
            thread = threading.get_ident()
            entry = next((entry for entry in reversed(entries) if entry[0] == thread), entries[-1])
            self._open.remove(entry)
            entry[1].end()


def _phase(self: Any, name: str) -> Any:
    """A named part of a step, for a `with` block. Phases may repeat and nest."""
    return contextlib.nullcontext() if torch.compiler.is_dynamo_compiling() else self._phase(name)


_C.Loop.phase = _phase  # type: ignore[method-assign]
