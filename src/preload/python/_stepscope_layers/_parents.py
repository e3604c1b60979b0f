"""Finds the model that a module is part of, for a model that is never called as a whole.

A `LightningModule` calls its parts from `training_step`, and `model.forward(x)` runs no hook.
"""

import contextlib
import functools
import gc
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

from torch import nn
from torch.compiler import is_compiling
from torch.nn.modules.module import register_module_module_registration_hook

from ._tensors import instances_of

# By a module's id: the module, then each that has held it, the earliest first.
_holders: "dict[int, list[weakref.ref[nn.Module]]]" = {}


def note_children_of(modules: Iterable[nn.Module]) -> None:
    for parent in modules:
        for child in _children_of(parent):
            _note(parent, child)


def note_existing_modules() -> None:
    """Looks through all of Python's objects, which takes some tens of milliseconds."""
    note_children_of(instances_of(nn.Module, gc.get_objects()))


def note_future_modules() -> list[Any]:
    """Lasts for good, since `torch.compile` would compile again if torch's hooks changed.

    Returns the functions that it has added to torch, which must not be compiled.
    """
    restore: Any = nn.Module.__setstate__

    def on_registration(parent: nn.Module, _name: str, child: nn.Module | None) -> None:
        if not is_compiling() and child is not None:
            _note(parent, child)

    @functools.wraps(restore)
    def set_state(module: nn.Module, state: Any) -> None:  # Copies and pickles register nothing.
        restore(module, state)
        if not is_compiling():
            note_children_of([module])

    register_module_module_registration_hook(on_registration)
    nn.Module.__setstate__ = set_state  # type: ignore[method-assign]
    return [on_registration, set_state]


def outermost_holder(module: nn.Module) -> nn.Module:
    """A list of models, as is made for an optimizer, is not itself a model."""
    path = [module]
    while (parent := _parent_of(path[-1])) is not None and all(parent is not m for m in path):
        path.append(parent)
    while len(path) > 1 and type(path[-1]) in (nn.ModuleList, nn.ModuleDict):
        path.pop()
    return path[-1]


def _children_of(module: nn.Module) -> list[nn.Module]:
    children = vars(module).get("_modules")  # A script's is no mapping, and runs no hooks either.
    return [*filter(_is_module, list(children.values()))] if isinstance(children, Mapping) else []


def _is_module(value: object) -> bool:
    return isinstance(value, nn.Module)


def _parent_of(module: nn.Module) -> nn.Module | None:
    for holder in _holders.get(id(module), [])[1:]:
        if (parent := holder()) is not None and any(c is module for c in _children_of(parent)):
            return parent
    return None


def _note(parent: nn.Module, child: nn.Module) -> None:
    table, key = _holders, id(child)
    with contextlib.suppress(TypeError):  # A stand-in for a module may take no weak reference.
        own, *holders = table.get(key) or [weakref.ref(child, lambda _: table.pop(key, None))]
        # Each slice of a Sequential is a passing holder of its layers.
        holders = [holder for holder in holders if holder() is not None]
        if all(holder() is not parent for holder in holders):
            holders.append(weakref.ref(parent))
        table[key] = [own, *holders]
