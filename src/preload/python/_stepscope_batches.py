"""Counts the samples and tokens in a batch, for `stepscope run` and for the adapters alike."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch._C._autograd import _enable_record_function

LOSS_NAMES = ("loss", "train_loss", "train/loss")  # As `kLossMetrics` in C++.
UNKNOWN = -1
_MOST_FIELDS = 32


def count_batch(batch: object, may_wait: bool = False) -> tuple[int, int]:
    """Either may be `UNKNOWN`. A mask on a device is read only if it `may_wait` for the device."""
    try:
        if isinstance(batch, Tensor):
            return batch.shape[0], UNKNOWN
        if isinstance(batch, Mapping) and isinstance(ids := batch.get("input_ids"), Tensor):
            return _count_text(ids, batch, may_wait)
        return _shared_length(batch), UNKNOWN
    except Exception:  # A batch may be anything, and the program did not ask for this.
        return UNKNOWN, UNKNOWN


def _count_text(ids: Tensor, batch: Mapping[str, object], may_wait: bool) -> tuple[int, int]:
    shape = ids.shape
    samples = shape[0] if len(shape) > 1 else 1
    mask = batch.get("attention_mask")
    if not isinstance(mask, Tensor) or mask.shape != shape or not (may_wait or mask.is_cpu):
        return samples, shape.numel()
    _enable_record_function(False)  # It is no operator of the program's.
    try:
        return samples, int(torch.count_nonzero(mask))
    finally:
        _enable_record_function(True)


def _shared_length(batch: object) -> int:
    """Tensors that differ in their first size, as images and their boxes do, show no batch size."""
    length = UNKNOWN
    fields = [batch]
    for field in fields:
        if isinstance(field, Tensor):
            if shape := field.shape:
                if length not in (UNKNOWN, shape[0]):
                    return UNKNOWN
                length = shape[0]
        elif isinstance(field, list | tuple | Mapping) and len(fields) + len(field) <= _MOST_FIELDS:
            fields.extend(field.values() if isinstance(field, Mapping) else field)
    return length
