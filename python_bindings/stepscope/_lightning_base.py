"""Lightning comes as two packages, and a trainer accepts only its own package's classes."""

import importlib.util
import sys
from typing import TYPE_CHECKING

__all__ = ["Callback", "LightningModule", "Profiler", "Trainer"]


def _uses_standalone_package() -> bool:
    if "lightning.pytorch" in sys.modules:
        return False
    return "pytorch_lightning" in sys.modules or importlib.util.find_spec("lightning") is None


if TYPE_CHECKING or not _uses_standalone_package():
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.profilers import Profiler
else:
    from pytorch_lightning import Callback, LightningModule, Trainer
    from pytorch_lightning.profilers import Profiler
