"""The models that a profiler watches, and which layer each of their modules is."""

import contextlib
import itertools
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import torch
from torch import nn

from ._parents import outermost_holder
from ._tensors import MemoryRecorder, note_parameters

_MOST_MODELS_FOUND = 256

# For each layer: its path, its type, and the addresses of its parameters and of its buffers.
Outline = list[tuple[str, str, list[int], list[int]]]


class Recorder(MemoryRecorder, Protocol):
    def running(self) -> bool: ...

    def watch(self, name: str, outline: Outline, /) -> list[int]:
        """Returns each layer's id."""


def _unwrapped(module: nn.Module) -> nn.Module:
    """The model inside the wrappers of `torch.compile` and of data parallelism."""
    is_parallel = isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel)
    inner = dict(module.named_children()).get("module" if is_parallel else "_orig_mod")
    return module if inner is None else _unwrapped(inner)


def _type_of(module: nn.Module) -> str:
    is_scripted = isinstance(module, torch.jit.ScriptModule)
    return str(module.original_name) if is_scripted else type(module).__name__


def _addresses(tensors: Iterable[torch.Tensor]) -> list[int]:
    with torch._C.DisableTorchFunction():  # A subclass, as in a lazy module, may refuse.
        return [tensor._cdata for tensor in tensors]


def _storage_address(tensor: torch.Tensor | None) -> int:
    with contextlib.suppress(RuntimeError):  # A sparse tensor has no storage.
        if tensor is not None:
            return int(torch._C._storage_address(tensor))  # type: ignore[attr-defined]
    return 0


class Model:
    def __init__(self, root: nn.Module, wrapper: nn.Module, name: str) -> None:
        self.root = weakref.ref(root)
        self.wrapper = weakref.ref(wrapper)  # What the program calls, which may be the root.
        self.name = name
        # One parameter stands for all, since a model moves as a whole.
        self._sample: tuple[weakref.ref[nn.Module], str] | None = None
        self._sample_address = 0

    def has_other_root(self, root: nn.Module) -> bool:
        own = self.root()
        return own is not None and own is not root  # Not ==, which a module may define.

    def choose_sample(self, modules: Iterable[nn.Module]) -> None:
        for module in modules:
            for name, parameter in module.named_parameters(recurse=False):
                self._sample = weakref.ref(module), name
                self._sample_address = _storage_address(parameter)
                return

    def has_moved(self) -> bool:
        if self._sample is None or (module := self._sample[0]()) is None:
            return False
        parameters, name = module._parameters, self._sample[1]
        sample = parameters[name] if name in parameters else None  # noqa: SIM401, as a script's has no get
        return _storage_address(sample) != self._sample_address


class Layer(NamedTuple):
    id: int
    model: Model
    module: "weakref.ref[nn.Module]"


class Watchlist:
    """It keeps no model alive."""

    def __init__(self) -> None:
        self.layers: dict[int, Layer] = {}  # By the module's id, as a module need not be hashable.
        self.has_chosen_models = False  # Whether the user has named any.
        self._models: list[Model] = []

    def __bool__(self) -> bool:
        return bool(self._models)

    def parameters(self) -> Iterator[nn.Parameter]:
        for model in self._models:
            if (root := model.root()) is not None:
                yield from root.parameters()

    def add(self, recorder: Recorder, root: Any, name: str | None = None) -> None:
        if not isinstance(root, nn.Module):
            raise TypeError(f"stepscope: watch() was given {type(root).__name__}; pass a Module")
        if name is not None and not (isinstance(name, str) and name):
            raise ValueError(f"stepscope: the model's name is {name!r}; use some text, or None")
        self._add(recorder, dict(root.named_children()).get("_orig_mod", root), root, name)
        self.has_chosen_models = True

    def find(self, recorder: Recorder, module: nn.Module) -> None:
        """Adds the model that a module of no known layer is part of, if there is room."""
        if sum(model.root() is not None for model in self._models) >= _MOST_MODELS_FOUND:
            return
        for wrapper in (outermost_holder(module), module):
            if id(module) not in self.layers:
                self._add(recorder, _unwrapped(wrapper), wrapper, None)

    def _add(
        self, recorder: Recorder, root: nn.Module, wrapper: nn.Module, name: str | None
    ) -> None:
        if name is None:
            name = next((each.name for each in self._models if each.root() is root), None)
        others = [each for each in self._models if each.has_other_root(root)]
        wanted = (name or _type_of(root)).replace(".", "_")
        numbered = (f"{wanted}#{number}" for number in itertools.count(2))
        taken = {each.name for each in others}
        free = next(each for each in itertools.chain([wanted], numbered) if each not in taken)
        for earlier in self._models:
            if earlier.root() is root and earlier.name != free:
                recorder.watch(earlier.name, [])
        model = Model(root, wrapper, free)
        self._models = [*others, model]
        self.describe(recorder, model)

    def describe_all(self, recorder: Recorder) -> None:
        self._models = [model for model in self._models if model.root() is not None]
        self.layers.clear()  # Their ids may be another recorder's.
        for model in self._models:
            self.describe(recorder, model)

    def describe(self, recorder: Recorder, model: Model) -> None:
        if (root := model.root()) is None:
            return
        named = [
            (path, module)
            for path, module in root.named_modules()
            if module is root or not self._is_anothers(module, root)
        ]
        tensors = [  # Held, so that their addresses stay good.
            (list(module.parameters(recurse=False)), list(module.buffers(recurse=False)))
            for _, module in named
        ]
        outline = [
            (path, _type_of(module), _addresses(parameters), _addresses(buffers))
            for (path, module), (parameters, buffers) in zip(named, tensors, strict=True)
        ]
        ids = recorder.watch(model.name, outline)
        note_parameters(recorder, root.parameters())
        model.choose_sample(module for _, module in named)
        for layer_id, (_, module) in zip(ids, named, strict=True):
            self.layers[id(module)] = Layer(layer_id, model, self._forget_with(module))
        if (wrapper := model.wrapper()) is not None:
            self.layers[id(wrapper)] = Layer(ids[0], model, self._forget_with(wrapper))

    def _is_anothers(self, module: nn.Module, root: nn.Module) -> bool:
        layer = self.layers.get(id(module))
        return layer is not None and layer.model.has_other_root(root)

    def _forget_with(self, module: nn.Module) -> "weakref.ref[nn.Module]":
        layers, key = self.layers, id(module)
        return weakref.ref(module, lambda _: layers.pop(key, None))
