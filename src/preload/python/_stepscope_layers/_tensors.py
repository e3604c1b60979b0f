"""Tells the recorder what Python's tensors are for, and lists them when memory has run out."""

import collections
import contextlib
import gc
import traceback
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

_KINDS = ("parameters", "gradients", "optimizer_state", "activations", "other")  # As `MemoryKind`.
_PARAMETERS, _GRADIENTS, _OPTIMIZER_STATE, _ACTIVATIONS, _OTHER = range(len(_KINDS))
_Object = TypeVar("_Object")

# A tensor, the parameter that it belongs to, and its kind.
_TrainingTensor = tuple[Tensor, Tensor, int]


class MemoryRecorder(Protocol):
    def follows_memory(self) -> bool: ...

    def note_tensors(self, words: list[int], /) -> None:
        """Each tensor is three words: the members of a `TrainingTensor`."""


def note_parameters(recorder: MemoryRecorder, parameters: Iterable[Tensor]) -> None:
    """Notes their gradients too."""
    _note(recorder, _with_gradients(parameters))


def note_optimizer(recorder: MemoryRecorder, optimizer: Any) -> None:
    _note(recorder, _held_by(optimizer))


def parameters_of(optimizer: Any) -> Iterator[Tensor]:
    for group in getattr(optimizer, "param_groups", ()):
        yield from group["params"]


def instances_of(kind: type[_Object], objects: Iterable[Any]) -> list[_Object]:
    # Not isinstance, which would wake a lazy proxy by asking for its __class__.
    return [each for each in objects if issubclass(type(each), kind)]


def traceback_text(exception: BaseException) -> str:
    """A frame a line, the outermost first."""
    return "".join(
        f"{frame.f_code.co_filename}({line}): {frame.f_code.co_name}\n"
        for frame, line in traceback.walk_tb(exception.__traceback__)
    )


def live_tensors_text(on_device: bool) -> str:
    """As `MemoryFailure::tensors`. It looks through all of Python's objects.

    It is empty if that fails, as it may when memory is short.
    """
    with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
        sizes: dict[tuple[int, torch.dtype, torch.Size], list[int]] = collections.defaultdict(list)
        for tensor, kind, size in _live_blocks():
            if (tensor.device.type != "cpu") == on_device:
                sizes[kind, tensor.dtype, tensor.shape].append(size)
        return "".join(
            f"{_KINDS[kind]} {sum(each)} {len(each)} {len(each)} of "
            f"{str(dtype).removeprefix('torch.')} {list(shape)}\n"
            for (kind, dtype, shape), each in sizes.items()
        )
    return ""


def _note(recorder: MemoryRecorder, tensors: Iterator[_TrainingTensor]) -> None:
    if not recorder.follows_memory():
        return
    # An optimizer may keep anything anywhere. What is not noted has the kind that its use shows.
    with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
        held = list(tensors)  # So that the addresses stay good.
        recorder.note_tensors(
            [
                word
                for tensor, parameter, kind in held
                for word in (_local(tensor)._cdata, parameter._cdata, kind)
            ]
        )


def _local(tensor: Tensor) -> Tensor:
    """A `DTensor` has no memory of its own."""
    local: Tensor = getattr(tensor, "_local_tensor", tensor)
    return local


def _with_gradients(parameters: Iterable[Tensor]) -> Iterator[_TrainingTensor]:
    for parameter in parameters:
        yield parameter, parameter, _PARAMETERS
        if parameter.is_leaf and (gradient := parameter.grad) is not None:
            yield gradient, parameter, _GRADIENTS


def _held_by(optimizer: Any) -> Iterator[_TrainingTensor]:
    parameters = list(parameters_of(optimizer))
    yield from _with_gradients(parameters)
    state = getattr(optimizer, "state", {})
    for parameter in parameters:
        for tensor in _tensors_in(state.get(parameter)):
            yield tensor, parameter, _OPTIMIZER_STATE


def _tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(item)


def _live_blocks() -> Iterator[tuple[Tensor, int, int]]:
    """A tensor for each block of memory, with the block's kind and size."""
    objects = gc.get_objects()
    tensors = instances_of(Tensor, objects)
    known = [*_with_gradients(instances_of(nn.Parameter, tensors))]
    for optimizer in instances_of(Optimizer, objects):
        known += _held_by(optimizer)
    kinds = [(tensor, kind) for tensor, _, kind in known]
    kinds += [(tensor, _ACTIVATIONS) for tensor in tensors if tensor.grad_fn is not None]
    kinds += [(tensor, _OTHER) for tensor in tensors]
    seen: set[tuple[torch.device, int]] = set()
    for tensor, kind in kinds:
        # A sparse or fake tensor has no memory to ask about.
        with contextlib.suppress(RuntimeError, ValueError):
            storage = tensor.untyped_storage()
            if storage.device.type == "meta" or not (address := storage.data_ptr()):
                continue
            size = storage.nbytes()
            if kind == _PARAMETERS and not storage.resizable():  # As in a mapped checkpoint.
                seen.add((storage.device, address))
                address, size = ~tensor.data_ptr(), tensor.nbytes
            if (storage.device, address) not in seen:
                seen.add((storage.device, address))
                yield tensor, kind, size
