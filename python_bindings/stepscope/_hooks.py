"""The built-in hooks that record no operators. They run in C++, except for `LambdaHook`."""

import dataclasses
import os
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic, Literal, TextIO, TypeVar

from torch import nn

from . import _C
from ._console import Console
from ._hook import BuiltInHook, Hook, check_callback_name
from ._numbers import has_nan_weights

_Native = TypeVar("_Native", bound=_C.BuiltInHook)
_Path = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class MetricGoal:
    """What a run is judged by: each validation pass, or else each epoch's mean."""

    metric: str = "loss"
    better: Literal["lower", "higher"] = "lower"
    source: Literal["validation", "training"] = "validation"


class NativeHook(BuiltInHook, Generic[_Native]):
    """A copy has the options and no results, which is what a spawned process needs."""

    def __init__(self, kind: type[_Native], console: TextIO | None, **options: object) -> None:
        self._kind = kind
        self._console = Console(console)
        self._options = options
        self._build()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._build()

    def _arguments(self) -> dict[str, object]:
        return self._options

    def _build(self) -> None:
        try:
            self._native = self._kind(*self._arguments().values(), self._console)
        except TypeError:
            given = ", ".join(f"{name}={value!r}" for name, value in self._options.items())
            raise TypeError(
                f"stepscope: an option of {type(self).__name__}({given}) has the wrong type"
            ) from None

    def _built_in(self) -> _C.BuiltInHook:
        return self._native


def _names(metrics: str | Sequence[str]) -> Sequence[str]:
    return [metrics] if isinstance(metrics, str) else metrics


def _checked(goal: object) -> MetricGoal:
    if not isinstance(goal, MetricGoal) or not all(isinstance(x, str) for x in vars(goal).values()):
        raise TypeError(
            f'stepscope: goal is {goal!r}; use one such as MetricGoal("accuracy", better="higher")'
        )
    return goal


class TimerHook(NativeHook[_C.TimerHook]):
    """Times each step's wait for data, its processing and each hook."""

    def __init__(
        self,
        *,
        samples_per_step: int | None = None,
        skip_first: int = 0,
        report: bool = True,
        console: TextIO | None = None,
    ) -> None:
        super().__init__(
            _C.TimerHook,
            console,
            samples_per_step=samples_per_step,
            skip_first=skip_first,
            report=report,
        )

    def timings(self) -> _C.Timings:
        return self._native.timings()


class SystemMonitorHook(NativeHook[_C.SystemMonitorHook]):
    """Logs the use of CPUs, memory, I/O and GPUs, as metrics whose names start with "system/"."""

    def __init__(
        self, *, interval: float = 1.0, with_gpus: bool = True, console: TextIO | None = None
    ) -> None:
        super().__init__(_C.SystemMonitorHook, console, interval=interval, with_gpus=with_gpus)

    def latest(self) -> dict[str, float]:
        return self._native.latest()

    def peaks(self) -> dict[str, float]:
        return self._native.peaks()


class ProgressHook(NativeHook[_C.ProgressHook]):
    """Shows a bar with the rate, time left and latest metrics; off a terminal, plain lines."""

    def __init__(
        self,
        *,
        total_steps: int | None = None,
        steps_per_epoch: int | None = None,
        metrics: str | Sequence[str] = (),
        interval: float | None = None,
        console: TextIO | None = None,
    ) -> None:
        super().__init__(
            _C.ProgressHook,
            console,
            total_steps=total_steps,
            steps_per_epoch=steps_per_epoch,
            metrics=_names(metrics),
            interval=interval,
        )


class CsvLogHook(NativeHook[_C.CsvLogHook]):
    """Writes a row for each step and validation pass, with a column for each metric."""

    def __init__(self, path: _Path = "metrics.csv", *, console: TextIO | None = None) -> None:
        super().__init__(_C.CsvLogHook, console, path=path)

    def file(self) -> _C.LogFile:
        return self._native.file()


class TensorBoardHook(NativeHook[_C.TensorBoardHook]):
    """Writes metrics as TensorBoard scalars. Those of a validation pass go under "validation/"."""

    def __init__(self, log_dir: _Path = "runs", *, console: TextIO | None = None) -> None:
        super().__init__(_C.TensorBoardHook, console, log_dir=log_dir)

    def file(self) -> _C.LogFile:
        return self._native.file()


class EarlyStoppingHook(NativeHook[_C.EarlyStoppingHook]):
    """Requests a stop at `patience` checks in a row with no improvement of over `min_delta`."""

    def __init__(
        self,
        goal: MetricGoal | None = None,
        *,
        patience: int = 3,
        min_delta: float = 0.0,
        console: TextIO | None = None,
    ) -> None:
        goal = MetricGoal() if goal is None else _checked(goal)
        super().__init__(
            _C.EarlyStoppingHook, console, goal=goal, patience=patience, min_delta=min_delta
        )

    def best(self) -> float | None:
        return self._native.best()

    def best_steps_done(self) -> int:
        return self._native.best_steps_done()

    def stopped(self) -> bool:
        return self._native.stopped()


class NanGuardHook(NativeHook[_C.NanGuardHook]):
    """Raises `FloatingPointError`, stops or warns when a logged metric is NaN or infinite."""

    def __init__(
        self,
        metrics: str | Sequence[str] = (),
        *,
        action: Literal["raise", "stop", "warn"] = "raise",
        patience: int = 1,
        console: TextIO | None = None,
    ) -> None:
        super().__init__(
            _C.NanGuardHook, console, metrics=_names(metrics), action=action, patience=patience
        )

    def tripped_step(self) -> int | None:
        return self._native.tripped_step()


class CheckpointHook(NativeHook[_C.CheckpointHook]):
    """Calls `save` with a hidden path, names the result once it is whole, and keeps the last or
    best `keep`. Unlike other hooks, it raises if it cannot write."""

    # An adapter sets it during a run, if its framework keeps a NaN loss from hooks.
    _checked_model: nn.Module | None = None

    def __init__(
        self,
        output_dir: _Path = "checkpoints",
        *,
        save: Callable[[Path], object],
        keep: int | None = 3,
        goal: MetricGoal | None = None,
        prefix: str = "step",
        extension: str = ".pt",
        require_finite: str | Sequence[str] = ("loss",),
        save_at_end: bool = True,
        console: TextIO | None = None,
    ) -> None:
        if not callable(save):
            raise TypeError(f"stepscope: save is {save!r}; use a function that writes to a path")
        self._save = save
        super().__init__(
            _C.CheckpointHook,
            console,
            output_dir=output_dir,
            save=save,
            keep=keep,
            goal=None if goal is None else _checked(goal),
            prefix=prefix,
            extension=extension,
            require_finite=_names(require_finite),
            save_at_end=save_at_end,
        )

    def checkpoints(self) -> list[_C.Checkpoint]:
        """Those kept of this run and the runs that it resumes, the newest or best first."""
        return self._native.checkpoints()

    def _arguments(self) -> dict[str, object]:
        # The collector cannot see through C++, and `save` often leads back to this hook.
        hook = weakref.proxy(self)
        return {
            **self._options,
            "save": lambda path: hook._save(path),
            "has_nan_weights": lambda: hook._has_nan_weights(),
        }

    def _has_nan_weights(self) -> bool:
        model = self._checked_model if self._options["require_finite"] else None
        return model is not None and has_nan_weights(model)


class LambdaHook(Hook):
    """A hook made of functions, as in `LambdaHook(on_step_end=lambda context: ...)`."""

    def __init__(self, name: str = "LambdaHook", **callbacks: Callable[..., object] | None) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f"stepscope: the hook's name is {name!r}; pass functions by keyword")
        self._name = name
        for callback, function in callbacks.items():
            check_callback_name(type(self), callback)
            if callback.startswith("on_hook_"):
                raise TypeError(f"stepscope: {callback} is for a subclass that encloses others")
            if function is not None:
                setattr(self, callback, function)
        self._overridden_callbacks()  # Checks their signatures.

    def name(self) -> str:
        return self._name
