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

# These compile without calling the compiler's callbacks, and fail if they see a global hook.
_UNANNOUNCED_COMPILERS = (
    ("torch.export._trace", "_export_to_torch_ir"),
    ("torch._dynamo.aot_compile", "aot_compile_fullgraph"),
    ("torch._dynamo.aot_compile", "aot_compile_module"),
)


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


def _surround(
    module_name: str,
    path: str,
    surrounding: "Callable[[tuple[Any, ...]], AbstractContextManager[Any]]",
) -> None:
    """Has a module's function, or "Class.method", enter `surrounding(arguments)` at each call."""
    import functools

    def patch(module: "ModuleType") -> None:
        class_name, _, name = path.rpartition(".")
        owner = getattr(module, class_name, None) if class_name else module
        inner = getattr(owner, "__dict__", {}).get(name)
        if not callable(inner):  # Another release of the library.
            return

        @functools.wraps(inner)
        def surrounded(*arguments: "Any", **keywords: "Any") -> "Any":
            with surrounding(arguments):
                return inner(*arguments, **keywords)

        setattr(owner, name, surrounded)
        # As with torch.save, the package may have it too, and pickle needs both to be one object.
        package = sys.modules.get(module_name.rpartition(".")[0])
        if getattr(package, "__dict__", {}).get(name) is inner:
            setattr(package, name, surrounded)

    when_imported(module_name, patch)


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
    for module_name, path in _UNANNOUNCED_COMPILERS:
        _surround(module_name, path, lambda _: while_compiling())
