"""Carries hooks into the `Trainer` of Hugging Face Transformers."""

import functools
import itertools
import weakref
from typing import Any

from torch import nn
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from typing_extensions import Self

from ._adapter import Adapter, Run, running_here
from ._hooks import CheckpointHook

__all__ = ["StepscopeCallback"]

_used: "weakref.WeakSet[StepscopeCallback]" = weakref.WeakSet()


class StepscopeCallback(Adapter, TrainerCallback):
    """Each optimizer update is a step, with all the batches that it accumulates.

    The trainer tells callbacks of no exception. Inside `with callback:`, hooks hear of it at once;
    otherwise their run ends when training next begins, or at exit.
    """

    _state: TrainerState | None = None
    _in_epoch = False
    _last_logged_step = 0
    _added_metrics: tuple[str, ...] = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, exception: BaseException | None, trace: object) -> None:
        self._end_run(exception)

    def on_train_begin(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        model: nn.Module | None = None,
        **_: Any,
    ) -> None:
        # Only one profiler can run, and a notebook keeps an interrupted one alive.
        for callback in list(_used):
            if (
                callback._state is not state
                and callback._profiling_hooks()
                and self._profiling_hooks()
            ):
                callback._abandon_run()
        _watch_fetches()
        _watch_logs()
        self._begin_run(state.global_step, int(state.epoch or 0))
        self._check_weights_of(model)
        self._last_logged_step = state.global_step
        self._state = state
        _used.add(self)

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        if run := self._run:
            self._in_epoch = True
            run.driver.begin_epoch()
            run.driver.begin_fetch()

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        if run := self._run:
            run.driver.begin_step()  # Nothing announces forward or backward, so they are inferred.

    def on_pre_optimizer_step(self, *_: Any, **__: Any) -> None:
        if run := self._run:
            run.driver.begin_phase("optimizer")

    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        if run := self._run:
            run.driver.end_phase("optimizer")

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        ends_epoch = control.should_training_stop or float(state.epoch or 0).is_integer()
        waits_for_loss = ends_epoch and args.logging_strategy == "epoch"
        if (run := self._run) and not waits_for_loss:
            self._go_on(run, state, control)

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if run := self._run:
            self._in_epoch = False
            self._go_on(run, state, control)

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        # The trackers have had them by now, and the console comes next.
        for name in self._added_metrics:
            (logs or {}).pop(name, None)
        self._added_metrics = ()
        if run := self._run:
            run.log(logs or {})
            # A model may also log in the middle of a step.
            if "loss" in (logs or {}) and state.global_step > self._last_logged_step:
                self._last_logged_step = state.global_step
                self._go_on(run, state, control)

    def on_prediction_step(self, *_: Any, **__: Any) -> None:
        if run := self._run:
            run.driver.begin_validation()  # For a pass that the trainer's flags did not foretell.

    def on_evaluate(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        metrics: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        if run := self._run:
            run.log(metrics or {})
            run.driver.end_validation()
            self._go_on(run, state, control, may_fetch=False)

    on_predict = on_evaluate

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if run := self._run:
            self._go_on(run, state, control, may_fetch=False)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if run := self._run:
            run.end_step()  # The last one may still be waiting for its loss.
        self._end_run()

    def _end_run(self, exception: BaseException | None = None) -> None:
        try:
            super()._end_run(exception)
        finally:
            self._check_weights_of(None)

    def _check_weights_of(self, model: nn.Module | None) -> None:
        """The trainer logs its loss seldom, and by default replaces a NaN with the mean so far."""
        for hook, _ in self._hooks:
            if isinstance(hook, CheckpointHook):
                hook._checked_model = model

    def _go_on(
        self, run: Run, state: TrainerState, control: TrainerControl, may_fetch: bool = True
    ) -> None:
        """No event announces a fetch or a pass, but the flags say what the trainer does next.

        Other callbacks do slow work after a pass or a save, which must not count as data.
        """
        if control.should_log and state.global_step > self._last_logged_step:
            return  # The step stays open for its loss.
        run.end_step()
        if control.should_evaluate:
            run.driver.begin_validation()
        elif not control.should_save and not self._in_epoch:
            run.driver.end_epoch()
        if run.loop.stop_requested():
            control.should_training_stop = True
        busy = control.should_evaluate or control.should_save
        leaves = control.should_training_stop or control.should_epoch_stop
        if may_fetch and self._in_epoch and not busy and not leaves:
            run.driver.begin_fetch()


@functools.cache
def _watch_fetches() -> None:
    """Counts batches, and sees the fetch after a pass or a save, which no flag foretells."""
    fetch = Trainer.get_batch_samples

    @functools.wraps(fetch)
    def get_batch_samples(trainer: Trainer, *arguments: Any, **keywords: Any) -> Any:
        runs = [run for _, run in _runs_of(trainer)]
        for run in runs:
            if run.is_between_steps():
                run.driver.begin_fetch()
        fetched = fetch(trainer, *arguments, **keywords)
        # A blocking copy of the batch has just waited for the device, so reading it costs little.
        may_wait = not trainer.accelerator.non_blocking
        for run, batch in itertools.product(runs, fetched[0]):
            run.count_batch(batch, may_wait)
        return fetched

    Trainer.get_batch_samples = get_batch_samples  # type: ignore[method-assign,assignment]


@functools.cache
def _watch_logs() -> None:
    """Trackers hear of a log before any callback of the user's, so metrics must be added sooner."""
    inner = Trainer.log

    @functools.wraps(inner)
    def log(trainer: Trainer, logs: dict[str, float], *arguments: Any, **keywords: Any) -> None:
        for callback, run in _runs_of(trainer) if "loss" in logs else ():
            metrics = run.take_metrics()
            logs.update(metrics)
            callback._added_metrics = tuple(metrics)
        inner(trainer, logs, *arguments, **keywords)

    Trainer.log = log  # type: ignore[method-assign,assignment]


def _runs_of(trainer: Trainer) -> list[tuple[StepscopeCallback, Run]]:
    return [each for each in running_here(StepscopeCallback) if each[0]._state is trainer.state]
