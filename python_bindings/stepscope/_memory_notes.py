"""Keeps a profiler that follows memory told of the program's models and optimizers."""

import gc
import weakref

from torch.compiler import is_compiling
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.hooks import RemovableHandle

from ._layer_tracker import keep_hook, never_compile
from ._models import Watchlist
from ._tensors import MemoryRecorder, instances_of, note_optimizer, note_parameters, parameters_of


class MemoryNotes:
    """Lasts for one run. An optimizer counts if it steps in it, or trains a watched model."""

    def __init__(self, recorder: MemoryRecorder, models: Watchlist) -> None:
        self._recorder = recorder
        self._models = models
        self._optimizers: weakref.WeakValueDictionary[int, Optimizer] = (
            weakref.WeakValueDictionary()
        )
        self._hook: RemovableHandle | None = None
        keep_hook(self._set_hook, True)

    def remove(self) -> None:
        keep_hook(self._set_hook, False)

    def find_optimizers(self) -> None:
        """Looks through all of Python's objects, which takes some tens of milliseconds."""
        if watched := {id(parameter) for parameter in self._models.parameters()}:
            for optimizer in instances_of(Optimizer, gc.get_objects()):
                if any(id(parameter) in watched for parameter in parameters_of(optimizer)):
                    self._optimizers[id(optimizer)] = optimizer

    def note_all(self) -> None:
        """For when recording begins, since nothing has shown what earlier steps allocated."""
        note_parameters(self._recorder, self._models.parameters())
        for optimizer in list(self._optimizers.values()):
            note_optimizer(self._recorder, optimizer)

    def _set_hook(self, is_wanted: bool) -> None:
        if is_wanted and self._hook is None:
            self._hook = register_optimizer_step_post_hook(self._after_update)
        elif not is_wanted and self._hook is not None:
            self._hook.remove()
            self._hook = None

    def _after_update(self, optimizer: Optimizer, _arguments: object, _keywords: object) -> None:
        if not is_compiling():
            self._optimizers[id(optimizer)] = optimizer
            note_optimizer(self._recorder, optimizer)


never_compile(MemoryNotes._after_update)
