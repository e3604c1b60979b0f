"""Tells the recorder when `torch.compile` is compiling, so that the time is shown apart."""

import contextlib
import functools
import sys
import threading
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import _C
from ._layer_tracker import hidden_from_compiler

_CALLBACK_MODULE = "torch._dynamo.callback"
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
        scope.end()


def _watch(module: ModuleType) -> None:
    # Registered callbacks would be lost at torch.compiler.reset(), and do not tell threads apart.
    handler: Any = getattr(module, "callback_handler", None)
    announce: Any = getattr(handler, "install_callbacks", None)
    if announce is None:
        return

    @contextlib.contextmanager
    def install_callbacks(*arguments: Any, **keywords: Any) -> Iterator[Any]:
        with _compilation(), announce(*arguments, **keywords) as result:
            yield result

    handler.install_callbacks = install_callbacks


class _WatchOnImport:
    """Importing the compiler takes a second or more, so that is left to those who use it."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == _CALLBACK_MODULE else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                _watch(module)

            loader.exec_module = exec_module
        return spec


@functools.cache
def watch_compilation() -> None:
    if module := sys.modules.get(_CALLBACK_MODULE):
        _watch(module)
    else:
        sys.meta_path.insert(0, _WatchOnImport())
