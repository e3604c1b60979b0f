"""Hooks for `Trainer(callbacks=[...])`."""

from collections.abc import Mapping
from typing import Any

from ._adapter import Adapter, Run
from ._lightning_base import Callback, LightningModule, Profiler, Trainer

_TRAINING_FETCH = "].train_dataloader_next"


class StepscopeCallback(Adapter, Callback):
    """Each batch of `Trainer.fit` is a step. Hooks see the logged metrics, and can stop the run."""

    _phase: str | None = None
    # Lightning keeps both kinds of metric in one dictionary.
    _training_names: frozenset[str] = frozenset()
    _validation_names: frozenset[str] = frozenset()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        run = self._begin_run(trainer.fit_loop.total_batch_idx + 1, trainer.current_epoch)
        _watch_fetches(vars(trainer)["profiler"], run)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if run := self._run:
            run.driver.begin_epoch()

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if run := self._run:
            run.driver.begin_step()
            self._phase = None
            self._switch_phase("forward")

    def on_before_backward(self, *_: Any, **__: Any) -> None:
        self._switch_phase("backward")

    def on_after_backward(self, *_: Any, **__: Any) -> None:
        self._switch_phase(None)

    def on_before_optimizer_step(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        # Nothing announces its end, and in manual optimization any code may follow.
        self._switch_phase("optimizer" if trainer.lightning_module.automatic_optimization else None)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        if run := self._run:
            self._switch_phase(None)
            logged = {
                name: value
                for name, value in _metrics(run, trainer).items()
                if name not in self._validation_names
            }
            run.log({**(outputs if isinstance(outputs, dict) else {"loss": outputs}), **logged})
            run.driver.end_step()
            self._pass_on_stop(trainer)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if run := self._run:
            self._training_names = frozenset(_metrics(run, trainer)) - self._validation_names
            run.driver.begin_validation()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if run := self._run:
            metrics = _metrics(run, trainer)
            self._validation_names = frozenset(metrics) - self._training_names
            run.log({name: metrics[name] for name in self._validation_names})
            run.driver.end_validation()
            self._pass_on_stop(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if run := self._run:
            run.driver.end_epoch()
            self._pass_on_stop(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end_run()

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self._end_run(exception)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._end_run()

    def _switch_phase(self, name: str | None) -> None:
        if (run := self._run) and run.context.in_step():
            if self._phase is not None:
                run.driver.end_phase(self._phase)
            self._phase = name
            if name is not None:
                run.driver.begin_phase(name)

    def _pass_on_stop(self, trainer: Trainer) -> None:
        if self._run is not None and self._run.loop.stop_requested():
            trainer.should_stop = True


def _metrics(run: Run, trainer: Trainer) -> Mapping[str, object]:
    return trainer.callback_metrics if run.wants_metrics else {}  # Reading them runs operators.


def _watch_fetches(profiler: Profiler, run: Run) -> None:
    """Lightning tells only its profiler when a fetch begins, so this listens in during the run."""
    earlier = vars(profiler).get("start")
    inner = profiler.start

    def start(action_name: str) -> None:
        if action_name.endswith(_TRAINING_FETCH) and run.is_between_steps():
            run.driver.begin_fetch()
        inner(action_name)

    def restore() -> None:
        if vars(profiler).get("start") is start:
            del vars(profiler)["start"]
            if earlier is not None:
                vars(profiler)["start"] = earlier

    vars(profiler)["start"] = start
    run.at_finish.callback(restore)
