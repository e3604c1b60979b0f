"""Reads metrics, without waiting for a device unless asked to."""

import numbers
from collections.abc import Mapping

import torch


def as_number(value: object, wait_for_device: bool = False) -> float | None:
    """A real number, or a tensor that holds one. None for anything else."""
    if isinstance(value, numbers.Real):
        return float(value)
    if not isinstance(value, torch.Tensor) or value.numel() != 1 or value.is_complex():
        return None
    if not value.is_cpu and (value.is_meta or not wait_for_device):
        return None
    # Unobserved, so that logging adds no rows to a profile.
    torch._C._autograd._enable_record_function(False)
    try:
        return float(value.item())
    finally:
        torch._C._autograd._enable_record_function(True)


def loss_in(result: object) -> float | None:
    """The loss in what a `Trainer`'s function returned. Returning one asks for the wait."""
    loss = result.get("loss") if isinstance(result, Mapping) else result
    return as_number(loss, wait_for_device=True)
