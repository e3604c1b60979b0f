"""Reads numbers out of tensors, without adding rows to a profile."""

import contextlib
import numbers
from collections.abc import Iterator, Mapping

import torch


@contextlib.contextmanager
def _unobserved() -> Iterator[None]:
    torch._C._autograd._enable_record_function(False)
    try:
        yield
    finally:
        torch._C._autograd._enable_record_function(True)


def as_number(value: object, wait_for_device: bool = False) -> float | None:
    """A real number, or a tensor that holds one. None for anything else."""
    if isinstance(value, numbers.Real):
        return float(value)
    if not isinstance(value, torch.Tensor) or value.numel() != 1 or value.is_complex():
        return None
    if not value.is_cpu and (value.is_meta or not wait_for_device):
        return None
    with _unobserved():
        return float(value.item())


def loss_in(result: object) -> float | None:
    """The loss in what a `Trainer`'s function returned. Returning one asks for the wait."""
    loss = result.get("loss") if isinstance(result, Mapping) else result
    return as_number(loss, wait_for_device=True)


def has_nan_weights(model: torch.nn.Module) -> bool:
    """Looks at the weights that are trained, and waits for their device."""
    with _unobserved():
        trained = (each for each in model.parameters() if each.requires_grad and not each.is_meta)
        # Only this rank's shard of a DTensor, since the other ranks may not be asking.
        shards = (each.to_local() if hasattr(each, "to_local") else each for each in trained)
        return any(shard.isnan().any() for shard in shards)
