"""Carries hooks into Lightning: as a callback, or as `Trainer(profiler=...)`."""

from ._lightning_callback import StepscopeCallback
from ._lightning_profiler import StepscopeProfiler

__all__ = ["StepscopeCallback", "StepscopeProfiler"]
