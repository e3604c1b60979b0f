"""What Lightning's callback and its profiler both take from the trainer, or give to it."""

from collections.abc import Callable
from typing import Any

from ._adapter import Run
from ._lightning_base import Trainer


def listen_to(owner: object, method: str, listener: Callable[[Any], None], run: Run) -> None:
    """Shows `listener` the first argument of each call, until the run ends."""
    earlier = vars(owner).get(method)
    inner = getattr(owner, method)

    def listened(argument: Any) -> Any:
        listener(argument)
        return inner(argument)

    def restore() -> None:
        if vars(owner).get(method) is listened:
            del vars(owner)[method]
            if earlier is not None:
                vars(owner)[method] = earlier

    vars(owner)[method] = listened
    run.at_finish.callback(restore)


def count_batches(trainer: Trainer, run: Run) -> None:
    """Callbacks get a batch only once it is on the device, where reading its mask would wait."""

    def count(batch: object) -> None:
        if not run.context.in_validation():
            run.count_batch(batch)

    listen_to(trainer.precision_plugin, "convert_input", count, run)


def is_logging(trainer: Trainer) -> bool:
    """Whether the open training batch is one at which Lightning writes to its loggers."""
    if not trainer.loggers or not trainer._logger_connector.should_update_logs:
        return False
    return not (
        trainer.lightning_module.automatic_optimization and trainer.fit_loop._should_accumulate()
    )


def give_loggers_metrics(trainer: Trainer, run: Run) -> None:
    if metrics := run.take_metrics():
        for logger in trainer.loggers:
            logger.log_metrics(metrics, step=trainer.fit_loop.epoch_loop._batches_that_stepped)
