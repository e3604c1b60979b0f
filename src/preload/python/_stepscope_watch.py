"""Waits for imports and for `torch.compile`, for `stepscope run` and for the package alike.

Every Python under `stepscope run` imports this, so it must be cheap and work in any Python 3.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from contextlib import AbstractContextManager
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class _ImportWatcher:
    """Leaves finding a module to the other finders, and acts once it has been imported."""

    def __init__(self, name: str, action: "Callable[[ModuleType], None]") -> None:
        self._name = name
        self._action = action
        self._is_asking = False

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name != self._name or self._is_asking:
            return None
        import importlib.util

        self._is_asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_asking = False
        if spec is not None and hasattr(spec.loader, "exec_module"):
            self._follow(spec.loader)
        return spec

    def _follow(self, loader: "Any") -> None:
        execute = loader.exec_module

        def exec_module(module: "ModuleType") -> None:
            execute(module)
            # One loader may serve many modules.
            if module.__name__ == self._name and self in sys.meta_path:
                sys.meta_path.remove(self)
                self._action(module)

        loader.exec_module = exec_module


def when_imported(name: str, action: "Callable[[ModuleType], None]") -> None:
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, _ImportWatcher(name, action))


def watch_compiler(while_compiling: "Callable[[], AbstractContextManager[Any]]") -> None:
    """Enters `while_compiling()` round each compilation, which is tracing and not a model's work.

    Importing the compiler takes a second or more, so that is left to those who use it.
    """
    import contextlib

    def patch(module: "ModuleType") -> None:
        # Registered callbacks are lost at torch.compiler.reset(), and cannot tell threads apart.
        handler: Any = getattr(module, "callback_handler", None)
        announce = getattr(handler, "install_callbacks", None)
        if announce is None:
            return

        @contextlib.contextmanager
        def install_callbacks(*arguments: "Any", **keywords: "Any") -> "Iterator[Any]":
            with while_compiling(), announce(*arguments, **keywords) as result:
                yield result

        handler.install_callbacks = install_callbacks

    when_imported("torch._dynamo.callback", patch)
