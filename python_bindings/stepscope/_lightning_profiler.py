"""Hooks for `Trainer(profiler=...)`, which hears of the run only through the names of actions."""

import atexit
import contextlib
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path

from typing_extensions import Unpack

from . import _C
from ._adapter import Adapter, Run
from ._hook import Hook
from ._lightning_base import LightningModule, Profiler
from ._lightning_trainer import count_batches, give_loggers_metrics, is_logging
from ._options import ProfilingOptions
from ._parents import note_children_of

_EPOCH = "run_training_epoch"
_FETCH = re.compile(r"\[_\w+Loop\]\.\w+_next")
_PHASES = {"training_step": "forward", "backward": "backward", "optimizer_step": "optimizer"}
# Each stage's word in the names of its batch hooks.
_BATCH_WORDS = {"fit": "train", "validate": "validation", "test": "test", "predict": "predict"}


class StepscopeProfiler(Adapter, Profiler):
    """Profiles each stage, a batch to a step, and reports a table at its end.

    Lightning's actions are rows too. Traces go to `output_dir`, or else to `dirpath`.
    """

    def __init__(
        self,
        *hooks: Hook,
        dirpath: str | Path | None = None,
        filename: str | None = None,
        group_by_input_shapes: bool = False,
        row_limit: int = 20,
        sort_by_key: str | None = None,
        **options: Unpack[ProfilingOptions],
    ) -> None:
        if "sync_metrics" in options:
            raise TypeError("stepscope: Lightning gives a profiler no metrics; use the callback")
        Profiler.__init__(self, dirpath, filename)
        if dirpath is not None and (options or not hooks):
            options.setdefault("output_dir", dirpath)
        Adapter.__init__(self, *hooks, **options)
        self._table_options = (group_by_input_shapes, sort_by_key, row_limit)
        self._open: list[tuple[str, _C.Range]] = []
        self._depth = 0
        self._has_results = False
        self._table()  # So that a bad argument raises now, and not after training.

    def setup(self, stage: str, local_rank: int | None = None, log_dir: str | None = None) -> None:
        self._end_unfinished_stage()
        self._has_results = False
        if (module := self._module()) is not None:
            note_children_of(module.modules())  # Lightning calls only its parts.
        super().setup(stage, local_rank, log_dir)

    @contextlib.contextmanager
    def profile(self, action_name: str) -> Iterator[str]:
        self._depth += 1
        try:
            self.start(action_name)
            yield action_name
        except BaseException as exception:
            if self._depth == 1:  # Nothing is left that could catch it.
                self._end_unfinished_stage(exception)
            raise
        finally:
            self._depth -= 1
            self.stop(action_name)

    def start(self, action_name: str) -> None:
        fits = self._stage == "fit"
        is_fetch = _FETCH.fullmatch(action_name) is not None
        if self._run is None and (action_name == _EPOCH if fits else is_fetch):
            self._has_results = True
            begun = self._begin_run(*self._first_step_and_epoch())
            if (module := self._module()) is not None:
                count_batches(module.trainer, begun)
            at_finish = begun.at_finish
            at_finish.callback(self._open.clear)
            # Lightning tells a profiler of no exception that comes between two actions.
            atexit.register(self._end_at_exit, os.getpid())
            at_finish.callback(atexit.unregister, self._end_at_exit)
        if (run := self._run) is None:
            return
        method = _method_of(action_name)
        if action_name == _EPOCH:
            run.driver.begin_epoch()
        elif is_fetch and run.is_between_steps():
            run.driver.begin_fetch()
        elif method == "on_exception":
            self._end_unfinished_stage(sys.exc_info()[1])
        else:
            self._begin_part(run, method, fits)
            self._begin_range(run, action_name, method)

    def stop(self, action_name: str) -> None:
        if (run := self._run) is None:
            return
        method = _method_of(action_name)
        self._end_range(run, action_name, method)
        if action_name == _EPOCH:
            run.driver.end_epoch()
        elif method == self._batch_hook("end") and action_name.startswith("[LightningModule]"):
            run.end_step()
            module = self._module()
            if self._stage == "fit" and module is not None and is_logging(module.trainer):
                give_loggers_metrics(module.trainer, run)
            if run.loop.stop_requested():
                warnings.warn(
                    "stepscope: a hook asked to stop, which Lightning's profilers cannot do; "
                    "put the hook in a StepscopeCallback",
                    stacklevel=1,
                )

    def summary(self) -> str:
        table = self._table() if self._has_results else ""
        return table and self._stats_to_str({"stepscope": table})

    def describe(self) -> None:
        self._end_run()
        super().describe()

    def _module(self) -> LightningModule | None:
        """The trainer sets a proxy for it before `setup`."""
        proxy = getattr(self, "_lightning_module", None)
        return None if proxy is None else next(proxy.modules())

    def _first_step_and_epoch(self) -> tuple[int, int]:
        module = self._module()
        if self._stage != "fit" or module is None:
            return 0, 0
        return module.trainer.fit_loop.total_batch_idx + 1, module.trainer.current_epoch

    def _end_unfinished_stage(self, exception: BaseException | None = None) -> None:
        """Lightning asks for the report only of a stage that ends normally."""
        if self._run is not None:
            self._end_run(exception)
            try:
                self.describe()
            except OSError as error:  # It must not take the place of the user's exception.
                traceback.print_exception(error, chain=False)

    def _end_at_exit(self, process: int) -> None:
        if process == os.getpid():
            self._end_unfinished_stage()

    def _table(self) -> str:
        if not self._profiling_hooks():
            return ""
        by_shape, sort_by, row_limit = self._table_options
        return self._table_text(by_shape, sort_by, row_limit=row_limit)

    def _batch_hook(self, moment: str) -> str:
        return f"on_{_BATCH_WORDS.get(self._stage or '')}_batch_{moment}"

    def _begin_part(self, run: Run, method: str, fits: bool) -> None:
        if method == self._batch_hook("start") and not run.context.in_step():
            run.driver.begin_step()
        elif fits and method == "on_validation_start":
            run.driver.begin_validation()
        elif fits and method == "on_validation_end":
            run.driver.end_validation()

    def _begin_range(self, run: Run, action_name: str, method: str) -> None:
        if run.context.in_step() or run.context.in_validation():
            if method in _PHASES:
                run.driver.begin_phase(_PHASES[method])
            self._open.append((action_name, _C.Range(action_name)))

    def _end_range(self, run: Run, action_name: str, method: str) -> None:
        for index in reversed(range(len(self._open))):
            if self._open[index][0] == action_name:
                self._open.pop(index)[1].end()
                if method in _PHASES:
                    run.driver.end_phase(_PHASES[method])
                return


def _method_of(action_name: str) -> str:
    """From "[Owner]Name.method". A user's own action has none."""
    is_lightnings = action_name.startswith("[") or action_name == "optimizer_step"
    return action_name.rpartition(".")[2] if is_lightnings else ""
