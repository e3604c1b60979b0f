"""Hooks for `Trainer(callbacks=[...])`."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from ._adapter import Adapter, Run
from ._lightning_base import Callback, LightningModule, Profiler, Trainer
from ._lightning_trainer import count_batches, give_loggers_metrics, is_logging, listen_to
from ._parents import note_children_of

_TRAINING_FETCH = "].train_dataloader_next"


class StepscopeCallback(Adapter, Callback):
    """Each batch of `Trainer.fit` is a step. Hooks see the logged metrics, and can stop the run."""

    _phase: str | None = None
    _last_logged: Mapping[str, Any] = MappingProxyType({})

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        note_children_of(pl_module.modules())  # Lightning calls only its parts.
        run = self._begin_run(trainer.fit_loop.total_batch_idx + 1, trainer.current_epoch)
        _watch_fetches(vars(trainer)["profiler"], run)
        count_batches(trainer, run)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if run := self._run:
            run.begin_epoch()

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if run := self._run:
            run.join_epoch().begin_step()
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
            logs_now = is_logging(trainer)
            if run.wants_metrics:
                run.log({**_returned(trainer, outputs), **self._newly_logged(trainer)})
            else:  # When it logs, Lightning waits for the device too.
                run.log(_returned(trainer, outputs), may_wait=logs_now)
            run.end_step()
            if logs_now:
                give_loggers_metrics(trainer, run)
            self._pass_on_stop(trainer)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if run := self._run:
            run.driver.begin_validation()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if run := self._run:
            if run.wants_metrics:
                run.log(_logged(trainer))
            run.driver.end_validation()
            self._pass_on_stop(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if run := self._run:
            run.join_epoch()
            run.end_epoch()
            self._pass_on_stop(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end_run()

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self._end_run(exception)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._end_run()

    def _newly_logged(self, trainer: Trainer) -> dict[str, Any]:
        """A metric that this step did not log keeps its earlier tensor's memory."""
        earlier, self._last_logged = self._last_logged, _logged(trainer)
        return {
            name: value
            for name, value in self._last_logged.items()
            if name not in earlier or value.data_ptr() != earlier[name].data_ptr()
        }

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


def _logged(trainer: Trainer) -> Mapping[str, Any]:
    """Of the open step or pass alone, where `callback_metrics` mixes in every earlier value."""
    return trainer._logger_connector.metrics["callback"]


def _returned(trainer: Trainer, outputs: Any) -> dict[str, Any]:
    returned = {**outputs} if isinstance(outputs, Mapping) else {"loss": outputs}
    batches = trainer.accumulate_grad_batches
    if batches > 1 and returned.get("loss") is not None:
        returned["loss"] = returned["loss"] * batches  # Lightning has divided it.
    return returned


def _watch_fetches(profiler: Profiler, run: Run) -> None:
    """Lightning tells only its profiler when a fetch begins, so this listens in during the run."""

    def start(action_name: str) -> None:
        if action_name.endswith(_TRAINING_FETCH) and run.is_between_steps():
            run.join_epoch().begin_fetch()

    listen_to(profiler, "start", start, run)
