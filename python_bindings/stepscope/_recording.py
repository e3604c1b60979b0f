"""What `Profiler`, `profile` and `ProfilingHook` share: options, metadata and results."""

import functools
import json
import os
import sys
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any, SupportsFloat

from torch import nn

from . import _C
from ._compilation import record_fused_kernels
from ._gc import time_collections
from ._job import address_of, distributed_info, find_store
from ._layer_tracker import LayerTracker
from ._memory_notes import MemoryNotes
from ._models import Watchlist
from ._options import checked_options
from ._watch import watch_torch_profiler

_running: "weakref.WeakSet[Recording]" = weakref.WeakSet()


@functools.cache
def _give_way_to_torch_profiler() -> None:
    watch_torch_profiler(_C.hand_over_cupti)


def running_recordings() -> list["Recording"]:
    return list(_running)


def report_uncaught_exception() -> None:
    """For when Python exits. An interactive prompt has outlived its last exception."""
    _C.note_process_exit()
    if not hasattr(sys, "ps1"):
        for recording in running_recordings():
            recording._report_exception(getattr(sys, "last_value", None))


class _Callbacks:
    """The collector cannot see through C++, so the extension holds the user's functions weakly."""

    def __init__(self, owner: "Recording") -> None:
        self.owner = weakref.ref(owner)
        self.tracker: LayerTracker | None = None
        self.memory: MemoryNotes | None = None
        self._is_recording = False

    def schedule(self, step: int) -> object:
        owner = self.owner()
        return "none" if owner is None else owner._options["schedule"](owner._first_step + step)

    def trace_ready(self) -> None:
        if (owner := self.owner()) is not None:
            owner._trace_ready()

    def set_running(self, running: bool, exception: BaseException | None = None) -> None:
        if (owner := self.owner()) is not None:
            owner._report_exception(exception)
            (_running.add if running else _running.discard)(owner)
        time_collections(any(each._options.get("sample_rate") != 0 for each in _running))
        self.set_recording(False)
        if self.tracker is not None:
            self.tracker.remove()
            self.tracker = None
        if self.memory is not None:
            self.memory.remove()
            self.memory = None
        if running and owner is not None:
            owner._models.describe_all(owner._recorder)
            self.track_layers(owner)
            if owner._options.get("profile_memory") or owner._memory_steps():
                self.memory = MemoryNotes(owner._recorder, owner._models)
                self.memory.find_optimizers()

    def set_recording(self, is_recording: bool) -> None:
        if is_recording != self._is_recording:
            record_fused_kernels(self, is_recording)
        if self.memory is not None and is_recording and not self._is_recording:
            self.memory.note_all()
        self._is_recording = is_recording
        if self.tracker is not None:
            self.tracker.set_recording(is_recording)

    def track_layers(self, owner: "Recording") -> None:
        finds_models = owner._finds_models()
        if self.tracker is None and (owner._models or finds_models):
            self.tracker = LayerTracker(
                owner._recorder, _C.enter_layer, owner._models, finds_models
            )
            self.tracker.set_recording(self._is_recording)


class Recording:
    _recorder: _C.Profiler
    # torch's schedules count from step 0 even if recording starts later.
    _first_step = 0
    _has_layers_by_default = False
    _not_copied: tuple[str, ...] = ("_recorder", "_native_hook", "_callbacks", "_models", "_store")

    def __init__(self, options: Mapping[str, Any]) -> None:
        _give_way_to_torch_profiler()
        self._options = checked_options(options)
        self._metadata: dict[str, str] = {}
        self._callbacks = _Callbacks(self)
        self._distributed = distributed_info()
        self._models = Watchlist()
        self._build()

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the options and no results or models, as a spawned process needs."""
        return {name: value for name, value in vars(self).items() if name not in self._not_copied}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._callbacks = _Callbacks(self)
        self._models = Watchlist()
        self._build()

    def _report_exception(self, exception: BaseException | None) -> None:
        """The summary then says that the run did not finish, unless this is a `sys.exit()`."""
        is_clean_exit = type(exception) is SystemExit and not exception.code
        if exception is not None and not is_clean_exit:
            self._recorder.report_exception()

    def watch(self, model: nn.Module, name: str | None = None) -> None:
        """Credits operators to the model's layers from now on. `name` is the root of the tree."""
        self._models.add(self._recorder, model, name)
        if self.running():
            self._callbacks.track_layers(self)
            if (memory := self._callbacks.memory) is not None:
                memory.find_optimizers()
                memory.note_all()

    def lines(self) -> _C.Lines:
        """The lines of your code by their time, from samples of every thread's stack."""
        return self.profile().lines()

    def layers(self) -> _C.LayerTree:
        """Forward, backward and optimizer time, memory and FLOPs for each layer."""
        return self._recorder.layers()

    def ranges(self) -> _C.LayerTree:
        """The same for each of the user's ranges."""
        return self._recorder.ranges()

    def key_averages(self, *arguments: Any, **grouping: Any) -> _C.KeyAverages:
        """A snapshot of the statistics. It takes the arguments of `Profile.key_averages`."""
        return self._recorder.key_averages(*arguments, **grouping)

    def profile(self) -> _C.Profile:
        """A snapshot of everything that was recorded."""
        return self._recorder.profile()

    def whole_profile(self) -> _C.Profile:
        """Every cycle, even inside `on_trace_ready` or without `acc_events`."""
        return self._recorder.whole_profile()

    def job_profile(self) -> _C.Profile:
        """On rank 0, the latest summary of each rank that has reached the `store`."""
        return self._recorder.job_profile()

    def events(
        self, *, include_validation: bool = False, include_device_work: bool = False
    ) -> _C.EventList:
        return self.profile().events(
            include_validation=include_validation, include_device_work=include_device_work
        )

    def table(self, *arguments: Any, **options: Any) -> str:
        """One row for each event. It takes the arguments of `EventList.table`."""
        return self.events().table(*arguments, **options)

    def recorded_steps(self) -> int:
        return self._recorder.recorded_steps()

    def running(self) -> bool:
        return self._recorder.running()

    def trace_files(self) -> list[Path]:
        """Waits for the traces under `output_dir` that are due, and lists them."""
        return self._recorder.trace_files()

    def export_chrome_trace(
        self, path: str | os.PathLike[str], use_python_export: bool = False
    ) -> None:
        """Writes the kept events to one file, compressed if its name ends in ".gz" or ".zst"."""
        refuse_python_export(use_python_export)
        self._recorder.export_chrome_trace(path)

    def export_stacks(
        self, path: str | os.PathLike[str], metric: str = "self_cpu_time_total"
    ) -> None:
        """Writes folded stacks for a flame graph."""
        if metric != "self_cpu_time_total":
            raise ValueError(f'stepscope: the metric is {metric!r}; use "self_cpu_time_total"')
        self.profile().export_stacks(path)

    def add_metadata(self, key: str, value: str) -> None:
        """Adds a top-level key to every trace written from now on."""
        if not isinstance(value, str):
            raise TypeError(f"stepscope: the metadata is {value!r}; use add_metadata_json")
        self.add_metadata_json(key, json.dumps(value))

    def add_metadata_json(self, key: str, value: str) -> None:
        self._recorder.add_metadata_json(key, value)
        self._metadata[key] = value

    def count(self, name: str, amount: SupportsFloat) -> None:
        """A quantity of the open step, such as "tokens", for throughput."""
        self._recorder.count(name, amount)

    def take_metrics(self) -> dict[str, float]:
        """Step time, throughput and the like, over the steps that ended since the last call."""
        return self._recorder.take_metrics()

    def toggle_collection(self, enable: bool) -> None:
        """Stops or resumes recording operators and ranges. Steps go on being timed."""
        self._recorder.toggle_collection(enable)

    def _give_layers_by_default(self) -> None:
        """For adapters: `with_modules` is on unless it was set, or `watch` names the models."""
        is_unset = "with_modules" not in self._options and not self._has_layers_by_default
        if is_unset and not self.running():
            self._has_layers_by_default = True
            self._build()

    def _finds_models(self) -> bool:
        by_default = self._has_layers_by_default and not self._models.has_chosen_models
        return bool(self._options.get("with_modules", by_default))

    def _memory_steps(self) -> int:
        """An adapter follows the first steps' memory, unless an option bears on that."""
        bearing = ("profile_memory", "schedule", "overhead_budget", "engine", "activities")
        is_set = any(self._options.get(name) is not None for name in bearing)
        by_default = self._has_layers_by_default and not is_set
        steps: int = self._options.get("memory_steps", _C.first_memory_steps() if by_default else 0)
        return steps

    def _make_recorder(self, options: dict[str, Any]) -> _C.Profiler:
        return _C.Profiler(options)

    def _trace_ready(self) -> None:
        self._options["on_trace_ready"](self)

    def _build(self) -> None:
        options = {**self._options, "memory_steps": self._memory_steps()}
        if self._has_layers_by_default:
            options["with_modules"] = True
        runs_in_cpp = isinstance(options.get("schedule"), _C.Schedule) and self._first_step == 0
        if options.get("schedule") is not None and not runs_in_cpp:
            options["schedule"] = self._callbacks.schedule
        if options.get("on_trace_ready") is not None:
            options["on_trace_ready"] = self._callbacks.trace_ready
        if options.get("rank") is None:
            options["rank"] = self._distributed.get("rank")
        world_size = self._distributed.get("world_size")
        if (
            options.get("world_size") is None
            and world_size
            and options["rank"] in range(world_size)
        ):
            options["world_size"] = world_size
        # Held, since its server may be this process's, and end with the process group.
        self._store = find_store(options.get("store"))
        options["store"] = address_of(self._store)
        if self._store is None and self._options.get("store") is not None:
            options.pop("store_timeout", None)
        self._recorder = self._make_recorder(options)
        if self._distributed:
            known = {**self._distributed, "rank": options["rank"]}
            info = json.dumps({**known, "world_size": options.get("world_size") or world_size})
            self._recorder.add_metadata_json("distributedInfo", info)
        for key, value in self._metadata.items():
            self._recorder.add_metadata_json(key, value)
        self._models.describe_all(self._recorder)

    def _learn_rank(self) -> None:
        """For just before a start: frameworks join their process group after hooks are made."""
        if not self.running() and self._distributed != (info := distributed_info()):
            self._distributed = info
            self._build()
        if self._store is None and self._options.get("store") is not None:
            raise RuntimeError(
                'stepscope: store="default" needs a process group; call init_process_group first'
            )


def refuse_python_export(asked: bool) -> None:
    if asked:
        raise ValueError(
            "stepscope: use_python_export chooses one of torch's trace writers; leave it out"
        )
