"""What the framework adapters share: they turn a framework's events into a run of a `Loop`."""

import contextlib
import functools
import threading
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, SupportsFloat, TypeVar

from torch import nn
from typing_extensions import Unpack

from . import _C
from ._batches import LOSS_NAMES, UNKNOWN, count_batch
from ._hook import Hook
from ._hooks import (
    CheckpointHook,
    CsvLogHook,
    EarlyStoppingHook,
    NanGuardHook,
    TensorBoardHook,
    TimerHook,
)
from ._numbers import as_number
from ._options import ProfilingOptions
from ._profiling_hook import ProfilingHook
from ._watch import watch_saves

AnyHook = TypeVar("AnyHook", bound=Hook)
# Without the metrics that are on a device, these would miss a NaN or write an empty log.
_NEED_EVERY_METRIC = (CheckpointHook, CsvLogHook, EarlyStoppingHook, NanGuardHook, TensorBoardHook)

AnyAdapter = TypeVar("AnyAdapter", bound="Adapter")


class _Thread(threading.local):
    def __init__(self) -> None:
        # The runs that began on it, with their adapters.
        self.runs: weakref.WeakKeyDictionary[Run, weakref.ref[Adapter]] = (
            weakref.WeakKeyDictionary()
        )


_thread = _Thread()


def running_here(kind: type[AnyAdapter]) -> list[tuple[AnyAdapter, "Run"]]:
    """The adapters that are in a run on this thread, with their runs."""
    runs = ((adapter(), run) for run, adapter in _thread.runs.items())
    return [(each, run) for each, run in runs if isinstance(each, kind) and each._run is run]


@contextlib.contextmanager
def _checkpoint() -> Iterator[None]:
    with contextlib.ExitStack() as spans:
        for adapter, _ in running_here(Adapter):
            for hook in adapter._profiling_hooks():
                hook._recorder.begin_checkpoint()
                spans.callback(hook._recorder.end_checkpoint)
        yield


@functools.cache
def _watch_checkpoints() -> None:
    watch_saves(_checkpoint)


class Run:
    """One call of the framework's train function."""

    def __init__(self, loop: _C.Loop, hooks: list[Hook], sync_metrics: bool | None) -> None:
        self.loop = loop
        self.driver = _C.LoopDriver(loop)
        self.context = loop.context()
        self.wants_metrics = not all(isinstance(hook, ProfilingHook) for hook in hooks)
        self.at_finish = contextlib.ExitStack()
        self.in_epoch = False
        self.metrics_due = 0.0  # For a framework that does not say when it logs.
        if sync_metrics is None:
            sync_metrics = any(isinstance(hook, _NEED_EVERY_METRIC) for hook in hooks)
        self._sync_metrics = sync_metrics
        self._wants_counts = any(isinstance(hook, ProfilingHook | TimerHook) for hook in hooks)
        self._batch_counts: dict[str, int] = {}
        self._metric_sources = [
            hook
            for hook in hooks
            if isinstance(hook, ProfilingHook) and hook._options.get("log_metrics", True)
        ]

    def begin_epoch(self) -> None:
        self.in_epoch = True
        self.driver.begin_epoch()

    def end_epoch(self) -> None:
        self.in_epoch = False
        self.driver.end_epoch()

    def join_epoch(self) -> _C.LoopDriver:
        """Frameworks do not announce an epoch that they resume in the middle."""
        if not self.in_epoch:
            self.begin_epoch()
        return self.driver

    def is_between_steps(self) -> bool:
        return not (self.loop.finished() or self.context.in_step() or self.context.in_validation())

    def log(self, metrics: object, may_wait: bool = False) -> None:
        """Takes a mapping, or a loss alone. Whatever is not one number is left out."""
        named = metrics if isinstance(metrics, Mapping) else {"loss": metrics}
        for name, value in named.items():
            if self.wants_metrics or name in LOSS_NAMES:  # A profiler keeps only the loss.
                number = as_number(value, may_wait or self._sync_metrics)
                if number is not None:
                    self.loop.log(str(name), number)

    def count_batch(self, batch: object, may_wait: bool = False) -> None:
        """For the open step, or else the next."""
        if self._wants_counts:
            counts = self._batch_counts
            for name, amount in zip(
                ("samples", "tokens"), count_batch(batch, may_wait), strict=True
            ):
                if amount != UNKNOWN:
                    counts[name] = counts.get(name, 0) + amount

    def end_step(self) -> None:
        context = self.context
        if self._batch_counts and context.in_step() and not context.in_validation():
            own = context.counts()  # The program knows better than its batches show.
            for name, amount in self._batch_counts.items():
                if name not in own:
                    context.count(name, amount)
            self._batch_counts = {}
        self.driver.end_step()

    def take_metrics(self) -> dict[str, float]:
        """For the framework's logger: the profiler's, over the steps since the last call."""
        return self._metric_sources[0].take_metrics() if self._metric_sources else {}

    def finish(self, exception: BaseException | None) -> None:
        try:
            self.at_finish.close()
            self.loop.report_exception(exception)
            self.loop.finish()
        except Exception as error:
            if exception is not None:
                traceback.print_exception(error, chain=False)
            elif isinstance(error, OSError) and "stepscope: cannot write" in str(error):
                # The code that saves the trained model is usually still to come.
                warnings.warn(str(error.strerror), RuntimeWarning, stacklevel=1)
            else:
                raise


class Adapter:
    def __init__(
        self, *hooks: Hook, sync_metrics: bool | None = None, **options: Unpack[ProfilingOptions]
    ) -> None:
        """Carries `hooks`. Given profiling options, or no hooks, it adds a `ProfilingHook`.

        Metrics on a device reach hooks only with `sync_metrics`, since reading one waits for it.
        By default it is on if a built-in hook stores metrics or acts on them.
        """
        self._hooks: list[tuple[Hook, dict[str, Any]]] = []
        self._sync_metrics = sync_metrics
        self._run: Run | None = None
        if options or not hooks:
            self.add(self._make_profiling_hook(options))
        for hook in hooks:
            self.add(hook)

    def add(
        self, hook: AnyHook, *, priority: int = 0, trigger: Callable[[int], object] | None = None
    ) -> AnyHook:
        """As `Loop.add`."""
        if self._run is not None:
            raise RuntimeError("stepscope: add() was called after training began; call it before")
        if not isinstance(hook, Hook):
            raise TypeError(
                f"stepscope: {hook!r} is no hook; pass instances of subclasses of stepscope.Hook, "
                "and options by keyword"
            )
        if isinstance(hook, ProfilingHook) and self._profiling_hooks():
            raise ValueError(
                "stepscope: this adapter has a ProfilingHook already, and only one can run; pass "
                "the constructor either a ProfilingHook or its options"
            )
        if isinstance(hook, ProfilingHook):
            hook._use_adapter_defaults()
        self._hooks.append((hook, {"priority": priority, "trigger": trigger}))
        return hook

    @property
    def profiling_hook(self) -> ProfilingHook:
        """It has the results of the latest run."""
        for hook in self._profiling_hooks():
            return hook
        raise RuntimeError("stepscope: this adapter has no ProfilingHook, so it has no profile")

    def key_averages(self, *arguments: Any, **grouping: Any) -> _C.KeyAverages:
        return self.profiling_hook.key_averages(*arguments, **grouping)

    def watch(self, model: nn.Module, name: str | None = None) -> None:
        self.profiling_hook.watch(model, name)

    def count(self, name: str, amount: SupportsFloat) -> None:
        """As `Loop.count`, in place of what the batch shows of that name. Only during a run."""
        if self._run is not None:
            self._run.loop.count(name, amount)

    def lines(self) -> _C.Lines:
        return self.profiling_hook.lines()

    def layers(self) -> _C.LayerTree:
        return self.profiling_hook.layers()

    def trace_files(self) -> list[Path]:
        return self.profiling_hook.trace_files()

    def _table_text(self, by_shape: bool, sort_by: str | None, **options: Any) -> str:
        """With no `sort_by`, the rows are in order of self time: the device's, if it did work."""
        rows = self.key_averages(group_by_input_shape=by_shape)
        if sort_by is None:
            has_device_work = rows.self_device_time_total > 0
            sort_by = "self_device_time_total" if has_device_work else "self_cpu_time_total"
        return rows.table(sort_by=sort_by, **options)

    def _make_profiling_hook(self, options: ProfilingOptions) -> ProfilingHook:
        if options.get("peak") is not None and not options.get("with_flops"):
            options.setdefault("with_mfu", True)  # A hook takes no peak without it.
        return ProfilingHook(**options)

    def _profiling_hooks(self) -> list[ProfilingHook]:
        return [hook for hook, _ in self._hooks if isinstance(hook, ProfilingHook)]

    def _begin_run(self, first_step: int = 0, first_epoch: int = 0) -> Run:
        self._abandon_run()
        if self._profiling_hooks():
            _watch_checkpoints()
        loop = _C.Loop(first_step=first_step, first_epoch=first_epoch)
        for hook, options in self._hooks:
            loop.add(hook, **options)
        self._run = Run(loop, [hook for hook, _ in self._hooks], self._sync_metrics)
        _thread.runs[self._run] = weakref.ref(self)
        return self._run

    def _end_run(self, exception: BaseException | None = None) -> None:
        run, self._run = self._run, None
        if run is not None:
            run.finish(exception)

    def _abandon_run(self) -> None:
        """Ends a run that an exception left open, so that no hook takes it for a whole one."""
        self._end_run(RuntimeError("stepscope: training began again before this run ended"))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_run": None}
