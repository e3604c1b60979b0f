"""Checks the arguments of `torch.profiler.profile` that are no option of ours."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

import torch
from torch._C._profiler import _ExperimentalConfig
from torch.profiler import ExecutionTraceObserver, ProfilerActivity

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
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise ValueError(
                f"stepscope: {name} is not supported; leave it out, or use torch.profiler for it"
            )


def check_experimental_config(config: Any, uses_kineto: bool) -> None:
    """Accepts the settings that ask for what is done anyway."""
    if not isinstance(config, _ExperimentalConfig):
        raise TypeError(f"stepscope: experimental_config is {config!r}; use _ExperimentalConfig")
    honoured = _changed_places(
        _ExperimentalConfig(verbose=True, profile_all_threads=not uses_kineto)
    )
    if refused := _changed_places(config) - honoured:
        raise ValueError(
            f"stepscope: experimental_config sets {', '.join(_settings_at(refused))}, and may set "
            "only verbose and, with the native engine, profile_all_threads; leave the rest out, or "
            "use torch.profiler for it"
        )


def _changed_places(config: Any) -> set[int]:
    """A config shows its settings only as a tuple, whose order depends on the release of torch."""
    default: Any = _ExperimentalConfig()
    pairs = zip(config.__getstate__(), default.__getstate__(), strict=True)
    return {place for place, (own, usual) in enumerate(pairs) if own != usual}


def _settings_at(places: set[int]) -> list[str]:
    """Finds each setting's place by making a config that has that setting alone."""
    make: Any = _ExperimentalConfig
    others = {"False": True, "[]": ["x"], "''": "x"}
    defaults = dict(re.findall(r"(\w+): [^=,]+ = ([^,)]+)", make.__init__.__doc__ or ""))
    return [
        name
        for name, default in defaults.items()
        if default in others and places & _changed_places(make(**{name: others[default]}))
    ] or ["a setting that is not supported"]


def chosen_observer(observer: Any) -> Any:
    """As in torch, the environment may ask for an execution trace."""
    if observer is None:
        return ExecutionTraceObserver.build_execution_trace_obs_from_env()
    if not all(callable(getattr(observer, name, None)) for name in ("start", "stop", "cleanup")):
        raise TypeError(
            f"stepscope: execution_trace_observer is {observer!r}; use an ExecutionTraceObserver"
        )
    return observer
