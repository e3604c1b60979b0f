"""Waits for imports, compilation, saves and torch's profiler, for `stepscope run` and the package.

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

# The functions that save a checkpoint, each with the module that defines it.
_SAVERS = (
    ("torch.serialization", "save"),
    ("torch.distributed.checkpoint.state_dict_saver", "save"),
    ("safetensors.torch", "save_file"),
    ("accelerate.accelerator", "Accelerator.save_state"),
    ("accelerate.accelerator", "Accelerator.save_model"),
    ("transformers.trainer", "Trainer.save_model"),
    ("transformers.trainer", "Trainer._save_checkpoint"),
    ("transformers.modeling_utils", "PreTrainedModel.save_pretrained"),
    ("lightning.pytorch.trainer.trainer", "Trainer.save_checkpoint"),
    ("pytorch_lightning.trainer.trainer", "Trainer.save_checkpoint"),
    ("ignite.handlers.checkpoint", "Checkpoint.__call__"),
    ("ignite.handlers.checkpoint", "DiskSaver.__call__"),
)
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


def surround(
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
        if owner is module:
            _replace_in_modules(inner, surrounded)
        # TorchScript knows torch.save by its id, and would otherwise try to compile it.
        operators = getattr(sys.modules.get("torch.jit._builtins"), "_builtin_table", None) or {}
        if id(inner) in operators:
            operators[id(surrounded)] = operators[id(inner)]

    when_imported(module_name, patch)


def _replace_in_modules(old: object, new: object) -> None:
    """For those that have imported a function by name. pickle needs them all to be one object."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), type(sys)):
            # Not through the module's own attributes, which would load one that is lazy.
            names = object.__getattribute__(module, "__dict__")
            names.update({name: new for name, value in names.copy().items() if value is old})


def watch_compiler(while_compiling: "Callable[[], AbstractContextManager[Any]]") -> None:
    """Enters `while_compiling()` round each compilation, which is tracing and not a model's work.

    One inside another does not count. Importing the compiler takes a second or more, so that is
    left to those who use it.
    """
    import contextlib

    compiling = _outermost(while_compiling)

    def patch(module: "ModuleType") -> None:
        # Registered callbacks are lost at torch.compiler.reset(), and cannot tell threads apart.
        handler: Any = getattr(module, "callback_handler", None)
        announce = getattr(handler, "install_callbacks", None)
        if announce is None:
            return

        @contextlib.contextmanager
        def install_callbacks(*arguments: "Any", **keywords: "Any") -> "Iterator[Any]":
            with compiling(), announce(*arguments, **keywords) as result:
                yield result

        handler.install_callbacks = install_callbacks

    when_imported("torch._dynamo.callback", patch)
    # The callbacks leave out finding the guard that failed, and the collection that follows.
    for module_name, path in (("torch._dynamo.convert_frame", "_compile"), *_UNANNOUNCED_COMPILERS):
        surround(module_name, path, lambda _: compiling())


def watch_torch_profiler(before_start: "Callable[[], object]") -> None:
    import contextlib

    def starting(_arguments: "tuple[Any, ...]") -> "AbstractContextManager[None]":
        before_start()
        return contextlib.nullcontext()

    surround("torch.autograd.profiler", "profile._prepare_trace", starting)


def watch_saves(while_saving: "Callable[[], AbstractContextManager[Any]]") -> None:
    """Enters `while_saving()` round each save of a checkpoint, on the thread that saves.

    A save inside another does not count. It imports no framework, and waits for each instead.
    """
    import contextlib

    outermost = _outermost(while_saving)

    def saving(arguments: "tuple[Any, ...]") -> "AbstractContextManager[Any]":
        return contextlib.nullcontext() if _pickles_a_tensor(arguments) else outermost()

    for module_name, path in _SAVERS:
        surround(module_name, path, saving)


def _outermost(
    surrounding: "Callable[[], AbstractContextManager[Any]]",
) -> "Callable[[], AbstractContextManager[Any]]":
    """The same, except that it does nothing on a thread that is already inside it."""
    import contextlib
    import threading

    thread = threading.local()

    @contextlib.contextmanager
    def outermost() -> "Iterator[None]":
        if getattr(thread, "is_inside", False):
            yield
            return
        thread.is_inside = True
        try:
            with surrounding():
                yield
        finally:
            thread.is_inside = False

    return outermost


def address_of_store(distributed: "Any", store: object) -> "tuple[str, int] | str | None":
    """A `TCPStore`'s host and port, or a `FileStore`'s path. None for any other."""
    while isinstance(store, distributed.PrefixStore):
        store = store.underlying_store
    if isinstance(store, distributed.TCPStore):
        return store.host, store.port
    return str(store.path) if isinstance(store, distributed.FileStore) else None


def address_of_default_store(distributed: "Any") -> "tuple[str, int] | str | None":
    """None too while the process group is still being made."""
    try:
        return address_of_store(distributed, distributed.distributed_c10d._get_default_store())
    except (KeyError, RuntimeError, ValueError):
        return None


def _pickles_a_tensor(arguments: "tuple[Any, ...]") -> bool:
    """`pickle` has each tensor's storage call `torch.save`, as when an object is sent to a rank."""
    return bool(arguments) and type(arguments[0]).__name__.endswith("Storage")
