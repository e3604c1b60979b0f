"""Checks the arguments of `torch.profiler.profile` that are no option of ours."""

import os
import warnings
from collections.abc import Iterable
from typing import Any

import torch
from torch._C._profiler import _ExperimentalConfig
from torch.profiler import ProfilerActivity

from ._options import activity_names

_CALLER = 4  # The stack level of the line that made the profile.


def _warn(message: str) -> None:
    warnings.warn(f"stepscope: {message}", stacklevel=_CALLER)


def supported_activities() -> set[ProfilerActivity]:
    """Unlike torch's, it leaves out a device that the build supports and the machine lacks."""
    supported = torch.profiler.supported_activities()
    return set(supported) if torch.accelerator.is_available() else {ProfilerActivity.CPU}


def chosen_activities(activities: Iterable[Any] | None, use_cuda: bool | None) -> list[str]:
    names = activity_names(supported_activities() if activities is None else activities)
    if use_cuda is not None:
        names = [name for name in names if name != "cuda"] + (["cuda"] if use_cuda else [])
    if "cuda" in names and "cpu" in names and not torch.cuda.is_available():
        # As in torch: there is no device whose work could go missing.
        _warn("CUDA is not available, so only the CPU is profiled")
        return [name for name in names if name != "cuda"]
    return names


def refuse_unsupported(**arguments: object) -> None:
    if os.environ.get("ENABLE_PYTORCH_EXECUTION_TRACE") == "1":
        arguments["ENABLE_PYTORCH_EXECUTION_TRACE"] = True
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise ValueError(
                f"stepscope: {name} is not supported; leave it out, or use torch.profiler for it"
            )


def check_experimental_config(config: Any, uses_kineto: bool) -> None:
    """Accepts the settings that ask for what is done anyway."""
    if not isinstance(config, _ExperimentalConfig):
        raise TypeError(f"stepscope: experimental_config is {config!r}; use _ExperimentalConfig")
    make: Any = _ExperimentalConfig
    honoured = [
        make(verbose=verbose, profile_all_threads=all_threads).__getstate__()
        for verbose in (False, True)
        for all_threads in (False, not uses_kineto)
    ]
    if config.__getstate__() not in honoured:
        raise ValueError(
            "stepscope: experimental_config may set only verbose and, with the native engine, "
            "profile_all_threads; leave the rest out, or use torch.profiler for it"
        )
