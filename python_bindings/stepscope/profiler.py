"""A replacement for `torch.profiler` that needs only the import changed."""

import os
import uuid
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from torch._C._autograd import DeviceType
from torch._C._profiler import RecordScope, _ExperimentalConfig
from torch.profiler import (
    ExecutionTraceObserver,
    ProfilerAction,
    ProfilerActivity,
    itt,
    kineto_available,
    record_function,
)
from typing_extensions import Unpack

from . import _C
from ._options import RecorderOptions, activity_names
from ._standalone import Profiler, Standalone
from ._torch_arguments import (
    check_experimental_config,
    chosen_activities,
    chosen_observer,
    refuse_unsupported,
    supported_activities,
)
from ._trace_handler import tensorboard_trace_handler

__all__ = [
    "DeviceType",
    "ExecutionTraceObserver",
    "ProfilerAction",
    "ProfilerActivity",
    "RecordScope",
    "_ExperimentalConfig",
    "itt",
    "kineto_available",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]


def schedule(
    *,
    wait: int,
    warmup: int,
    active: int,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> _C.Schedule:
    return _C.Schedule(wait, warmup, active, repeat, skip_first, bool(skip_first_wait))


class profile(Standalone):
    """Takes the arguments of `torch.profiler.profile`, with its defaults, and `Profiler`'s too."""

    _earlier_runs: Sequence[_C.Profile] = ()
    _trace_id: str | None = None
    _trace_id_is_used = False
    _steps_while_stopped = 0
    _observer: Any = None
    _observer_is_on = False
    _warm_up: Profiler | None = None
    _not_copied = (
        *Standalone._not_copied,
        "_earlier_runs",
        "_trace_id",
        "_steps_while_stopped",
        "_observer",
        "_observer_is_on",
        "_warm_up",
    )

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity | str] | None = None,
        schedule: Callable[[int], ProfilerAction | str] | None = None,
        on_trace_ready: Callable[[Any], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool | None = False,
        experimental_config: _ExperimentalConfig | None = None,
        execution_trace_observer: object = None,
        acc_events: bool = False,
        use_cuda: bool | None = None,
        custom_trace_id_callback: Callable[[], str] | None = None,
        post_processing_timeout_s: float | None = None,
        **options: Unpack[RecorderOptions],
    ) -> None:
        refuse_unsupported(post_processing_timeout_s=post_processing_timeout_s)
        chosen = chosen_activities(activities, use_cuda)
        self.custom_trace_id_callback = custom_trace_id_callback
        has_budget = options.get("overhead_budget") is not None
        super().__init__(
            {
                "activities": chosen,
                "schedule": schedule,
                "on_trace_ready": on_trace_ready,
                "record_shapes": record_shapes,
                "profile_memory": profile_memory,
                "with_stack": with_stack,
                "with_flops": with_flops,
                "with_modules": bool(with_modules),
                # A budget's cycles are single steps, so the last alone would say little.
                "acc_events": acc_events or has_budget,
                "step_rows": schedule is not None,
                **({} if with_stack else {"sample_rate": 0}),
                **options,
            }
        )
        if experimental_config is not None:
            uses_kineto = self._recorder.profile().engine() == "kineto"
            check_experimental_config(experimental_config, uses_kineto)
        self._observer = chosen_observer(execution_trace_observer)

    def __getattr__(self, name: str) -> Any:
        """As in torch, the arguments can be read back. They cannot be set: see `__setattr__`."""
        if name in _READABLE:
            value = self._options[name]
            if name == "activities":
                known = ProfilerActivity.__members__.items()
                return {activity for each, activity in known if each.lower() in value}
            return value
        raise AttributeError(f"stepscope: profile has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        if name in _READABLE:
            raise AttributeError(f"stepscope: {name} is fixed; pass it to a new profile()")
        super().__setattr__(name, value)

    def __exit__(self, kind: object, exception: BaseException | None, trace: object) -> None:
        try:
            super().__exit__(kind, exception, trace)
        finally:
            if self._observer is not None:
                self._observer.cleanup()

    @property
    def execution_trace_observer(self) -> Any:
        return self._observer

    @property
    def step_num(self) -> int:
        return self._recorder.step_num() + self._steps_while_stopped

    @step_num.setter
    def step_num(self, step: int) -> None:
        if self.running():
            raise RuntimeError("stepscope: step_num can be set only before start()")
        self._steps_while_stopped = step - self._recorder.step_num()

    @property
    def current_action(self) -> ProfilerAction:
        if self._options.get("overhead_budget") is not None:
            raise RuntimeError("stepscope: current_action needs a schedule, not an overhead_budget")
        choose = self._options["schedule"]
        action = ProfilerAction.RECORD if choose is None else choose(self.step_num)
        return ProfilerAction[action.upper()] if isinstance(action, str) else action

    def start(self, first_step: int | None = None) -> None:
        """Goes on from `step_num`. With `acc_events`, the results of earlier starts are kept."""
        if self.running():
            raise RuntimeError("stepscope: this profiler is already running; stop it first")
        if self._warm_up is not None:
            self._warm_up._stop_quietly()
            self._warm_up = None
        earlier = self._recorder
        keeps = self._options["acc_events"] and self._trace_id is not None
        self._first_step = self.step_num if first_step is None else first_step
        try:
            self._build()
            super().start(self._first_step)
        except BaseException:
            self._recorder = earlier
            raise
        self._steps_while_stopped = 0
        self._earlier_runs = [*self._earlier_runs, *([earlier.whole_profile()] if keeps else [])]
        self._renew_trace_id()
        self._switch_observer()

    def step(self) -> None:
        """As in torch, a step before `start()` or after `stop()` is only counted."""
        if not self.running():
            self._steps_while_stopped += 1
            return
        try:
            super().step()
        finally:
            self._switch_observer()

    def stop(self) -> None:
        try:
            self._switch_observer(may_run=False)
        finally:
            super().stop()

    def events(
        self, *, include_validation: bool = False, include_device_work: bool = True
    ) -> _C.EventList:
        """As in torch, what ran on a device is listed too."""
        return super().events(
            include_validation=include_validation, include_device_work=include_device_work
        )

    def key_averages(
        self, *arguments: Any, include_python_functions: bool = False, **grouping: Any
    ) -> _C.KeyAverages:
        refuse_unsupported(include_python_functions=include_python_functions)
        if self._earlier_runs:
            return self.profile().key_averages(*arguments, **grouping)
        return super().key_averages(*arguments, **grouping)

    def layers(self) -> _C.LayerTree:
        return self.profile().layers() if self._earlier_runs else super().layers()

    def ranges(self) -> _C.LayerTree:
        return self.profile().ranges() if self._earlier_runs else super().ranges()

    def profile(self) -> _C.Profile:
        if self._options["acc_events"]:
            return _C.combine([*self._earlier_runs, self._recorder.whole_profile()])
        return super().profile()

    def prepare_trace(self) -> None:
        """Warms a device's recording up until `start_trace`, as a schedule's warm-up does."""
        activities = self._options["activities"]
        if set(activities) != {"cpu"} and not self.running() and self._warm_up is None:
            warm_up = Profiler(
                activities=activities,
                engine=self._options.get("engine", "automatic"),
                schedule=lambda step: ProfilerAction.WARMUP,
                sample_rate=0,
            )
            warm_up.start()
            self._warm_up = warm_up

    def start_trace(self) -> None:
        self.start()

    def stop_trace(self) -> None:
        self.stop()

    def wait_for_exports(self) -> None:
        self.trace_files()

    def take_pending_cuspy_export(self) -> None:
        """As in torch, there is none without its `cuspy` backend."""

    def toggle_collection_dynamic(
        self, enable: bool, activities: Iterable[ProfilerActivity | str]
    ) -> None:
        """A device is switched with the CPU, since its work is credited to the CPU's operators."""
        names = set(activity_names(activities))
        recorded = set(self._options["activities"])
        if "cpu" in names or names == recorded:
            self.toggle_collection(enable)
        elif names & recorded:
            raise ValueError("stepscope: a device cannot be switched alone; list the CPU too")
        else:
            warnings.warn("stepscope: only the CPU is recorded, so nothing changes", stacklevel=2)

    def preset_metadata_json(self, key: str, value: str) -> None:
        self.add_metadata_json(key, value)

    def set_custom_trace_id_callback(self, callback: Callable[[], str] | None) -> None:
        self.custom_trace_id_callback = callback

    def get_trace_id(self) -> str | None:
        return self._trace_id

    def export_memory_timeline(
        self, path: str | os.PathLike[str], device: str | None = None
    ) -> None:
        refuse_unsupported(export_memory_timeline=True)

    def _renew_trace_id(self) -> None:
        self._trace_id = (
            self.custom_trace_id_callback()
            if self.custom_trace_id_callback
            else uuid.uuid4().hex.upper()
        )
        self._trace_id_is_used = False
        self.add_metadata("trace_id", self._trace_id)

    def _switch_observer(self, may_run: bool = True) -> None:
        """An execution trace covers the steps that are recorded."""
        if self._observer is not None:
            is_wanted = may_run and self._recorder.is_recording()
            if is_wanted != self._observer_is_on:
                self._observer_is_on = is_wanted
                (self._observer.start if is_wanted else self._observer.stop)()

    def _trace_ready(self) -> None:
        self._switch_observer(may_run=False)
        if self._trace_id_is_used:
            self._renew_trace_id()
        self._trace_id_is_used = True
        super()._trace_ready()


_READABLE = (
    "acc_events",
    "activities",
    "on_trace_ready",
    "profile_memory",
    "record_shapes",
    "schedule",
    "with_flops",
    "with_modules",
    "with_stack",
)
