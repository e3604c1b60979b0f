"""The keyword arguments that stand for C++'s `ProfilingOptions`."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from torch.profiler import ProfilerAction, ProfilerActivity

from . import _C

if TYPE_CHECKING:
    from torch._C._distributed_c10d import Store


class RecorderOptions(TypedDict, total=False):
    """The options that `torch.profiler` does not have."""

    output_dir: str | os.PathLike[str] | None
    trace_per: Literal["step", "cycle", "epoch", "none"]
    gzip: bool
    overhead_budget: float | None
    max_event_bytes: int
    max_keys: int
    max_disk_bytes: int
    engine: Literal["automatic", "native", "kineto"]
    rank: int | None
    worker_name: str | None
    step_rows: bool
    peak: _C.Peak | None
    nvtx: bool
    world_size: int | None
    store: "Store | Literal['default'] | None"
    store_timeout: float
    thin_traces: bool
    sample_rate: float
    with_source: bool
    with_mfu: bool
    log_metrics: bool
    prometheus_file: str | os.PathLike[str] | None
    memory_steps: int
    record_values: bool


class ProfilingOptions(RecorderOptions, total=False):
    schedule: Callable[[int], ProfilerAction | str] | None
    record_shapes: bool
    profile_memory: bool
    with_flops: bool
    with_stack: bool
    with_modules: bool
    on_trace_ready: Callable[[Any], object] | None
    activities: Iterable[ProfilerActivity | str] | None
    acc_events: bool


def activity_names(activities: Iterable[object]) -> list[str]:
    if isinstance(activities, str) or not isinstance(activities, Iterable):
        raise TypeError(
            f"stepscope: activities is {activities!r}; use a list, as in [ProfilerActivity.CPU]"
        )
    names = []
    for activity in activities:
        if isinstance(activity, Mapping):
            raise ValueError(
                "stepscope: activities has a filter by kind of event, which is not supported; "
                "list the activities alone"
            )
        names.append(str(getattr(activity, "name", activity)).lower())
    return names


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that can be used more than once. The extension checks the rest."""
    checked = {**options}
    for name in ("schedule", "on_trace_ready"):
        if checked.get(name) is not None and not callable(checked[name]):
            raise TypeError(f"stepscope: {name} is {checked[name]!r}; use a function")
    if checked.get("activities") is not None:
        checked["activities"] = activity_names(checked["activities"])
    return checked
