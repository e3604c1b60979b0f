"""Carries hooks into an ignite `Engine`."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events
from typing_extensions import Self

from ._adapter import Adapter, Run, running_here
from ._options import ProfilingOptions
from ._parents import note_existing_modules
from ._profiling_hook import ProfilingHook

__all__ = ["StepscopeHandler"]

_METRICS_INTERVAL = 1.0  # In seconds. A young run has shorter ones.


class StepscopeHandler(Adapter):
    """Each iteration is a step. Given `output_dir`, it saves a trace for each epoch."""

    _engine: Engine | None = None
    _has_seen_modules = False

    def attach(self, engine: Engine, *evaluators: Engine) -> Self:
        """Another engine that one of `engine`'s handlers runs is a validation pass.

        So is each of `evaluators`, also inside the process function or on another thread.
        """
        for candidate in (engine, *evaluators):
            if not isinstance(candidate, Engine):
                raise TypeError(f"stepscope: {candidate!r} is no ignite Engine")
        if self._engine is not None:
            raise RuntimeError("stepscope: this handler is attached already; use one an engine")
        if getattr(getattr(engine, "_internal_run_generator", None), "gi_running", False):
            raise RuntimeError("stepscope: the engine is running; attach before engine.run()")
        self._engine = engine
        _watch_other_engines()
        # An EXCEPTION_RAISED handler would change what ignite does with the exception.
        _surround_run(engine, functools.partial(self._training, engine))
        for evaluator in evaluators:
            _surround_run(evaluator, functools.partial(self._evaluating, evaluator))
        return self

    def get_results(
        self,
        n: int = -1,
        sort_key: str | None = None,
        group_by_shapes: bool = False,
        top_level_events_only: bool = False,
    ) -> str:
        """The table of the first `n` rows, or all of them, for the run so far."""
        if self._engine is None:
            raise RuntimeError("stepscope: there are no results before attach(engine) and a run")
        return self._table_text(
            group_by_shapes, sort_key, row_limit=n, top_level_events_only=top_level_events_only
        )

    def print_results(self, *arguments: Any, **options: Any) -> None:
        """Takes the arguments of `get_results`."""
        print(self.get_results(*_without_engine(arguments), **options))

    def write_results(
        self, *arguments: Any, path: str | os.PathLike[str] | None = None, **options: Any
    ) -> Path:
        """Writes `get_results` to a new file, and returns its path.

        `path` is a file or a folder, by default `output_dir`. A name that is taken gets a number.
        """
        arguments = _without_engine(arguments)
        if arguments and isinstance(arguments[0], str | os.PathLike) and path is None:
            path, arguments = arguments[0], arguments[1:]  # As ignite's own profilers take it.
        table = self.get_results(*arguments, **options)
        target = self.profiling_hook._options.get("output_dir") if path is None else path
        if not target:
            raise ValueError("stepscope: write_results needs a path, since there is no output_dir")
        file = Path(target)
        if path is None or file.is_dir() or str(target).endswith(os.sep):
            assert self._engine is not None
            file /= f"results.epoch{self._engine.state.epoch}.txt"
        return _write_new_file(file, table)

    def _make_profiling_hook(self, options: ProfilingOptions) -> ProfilingHook:
        if options.get("output_dir") and options.get("max_event_bytes") != 0:
            options.setdefault("trace_per", "epoch")
        return super()._make_profiling_hook(options)

    @contextlib.contextmanager
    def _training(self, engine: Engine) -> Iterator[None]:
        if not self._has_seen_modules and any(h._finds_models() for h in self._profiling_hooks()):
            note_existing_modules()  # An engine has no model, and may call only a model's parts.
            self._has_seen_modules = True
        with contextlib.ExitStack() as handlers:
            # Added now, so that begins come before all of the user's handlers and ends after.
            for event, act in _BEGINS.items():
                handlers.enter_context(engine.add_event_handler(event, self._handler(engine, act)))
                queue = engine._event_handlers[event]
                queue.insert(0, queue.pop())
            for event, act in _ENDS.items():
                handlers.enter_context(engine.add_event_handler(event, self._handler(engine, act)))
            if engine._event_handlers.get(Events.EXCEPTION_RAISED):
                handlers.enter_context(
                    engine.add_event_handler(Events.EXCEPTION_RAISED, self._report)
                )
            try:
                yield
            except BaseException as exception:
                self._end_run(exception)
                raise
            self._end_run()

    def _report(self, exception: BaseException) -> None:
        if self._run is not None:
            self._run.loop.report_exception(exception)

    def _handler(self, engine: Engine, act: "_Act") -> Callable[..., None]:
        def handle(*_: object, **__: object) -> None:
            # Only once events flow has run() settled whether it resumes or starts again.
            run = self._run or self._begin_run(*_position(engine))
            act(run, engine)
            if run.loop.stop_requested() and not run.context.in_step():
                engine.terminate()

        return handle

    @contextlib.contextmanager
    def _evaluating(self, evaluator: Engine) -> Iterator[None]:
        if (run := self._run) is None or run.context.in_validation():
            yield
            return
        with run.loop.validation():
            yield
            run.log(evaluator.state.metrics)


@functools.cache
def _watch_other_engines() -> None:
    """Not `Engine.run`, since a handler may have been given `evaluator.run` already."""
    for name in ("_internal_run", "_internal_run_legacy"):
        setattr(Engine, name, _as_validation(getattr(Engine, name)))


def _as_validation(inner: Callable[[Engine], Any]) -> Callable[[Engine], Any]:
    @functools.wraps(inner)
    def internal_run(engine: Engine) -> Any:
        with contextlib.ExitStack() as passes:
            for handler, _ in running_here(StepscopeHandler):
                trainer = handler._engine
                # An engine that the process function runs is part of the step's work.
                if trainer and trainer is not engine and not _is_processing(trainer):
                    passes.enter_context(handler._evaluating(engine))
            return inner(engine)

    return internal_run


def _is_processing(engine: Engine) -> bool:
    """Events of the program's own, such as a `BACKWARD_COMPLETED`, come from that function too."""
    event = engine.last_event_name
    return not isinstance(event, Events) or event == Events.ITERATION_STARTED


def _position(engine: Engine) -> tuple[int, int]:
    """The step and epoch at the first event of a run. ignite counts each one as it starts."""
    event = engine.last_event_name
    in_step = event in (Events.ITERATION_STARTED, Events.ITERATION_COMPLETED)
    in_epoch = event not in (Events.STARTED, Events.COMPLETED)
    return engine.state.iteration - in_step, engine.state.epoch - in_epoch


def _without_engine(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """ignite passes the engine to a method that is used as an event handler."""
    return arguments[1:] if arguments and isinstance(arguments[0], Engine) else arguments


def _end_step(run: Run, engine: Engine) -> None:
    run.log(engine.state.output)
    run.count_batch(engine.state.batch)
    run.end_step()
    # ignite's loggers read the engine's metrics, at times that only they know.
    if (now := run.context.run_duration()) >= run.metrics_due:
        run.metrics_due = now + min(now, _METRICS_INTERVAL)
        engine.state.metrics.update(run.take_metrics())


_Act = Callable[[Run, Engine], None]
_BEGINS: dict[Events, _Act] = {
    Events.STARTED: lambda run, engine: None,
    Events.EPOCH_STARTED: lambda run, engine: run.begin_epoch(),
    Events.GET_BATCH_STARTED: lambda run, engine: run.join_epoch().begin_fetch(),
    Events.ITERATION_STARTED: lambda run, engine: run.join_epoch().begin_step(),
    Events.TERMINATE_SINGLE_EPOCH: lambda run, engine: run.driver.end_step(),
    Events.EPOCH_COMPLETED: lambda run, engine: run.join_epoch().end_step(),
    Events.TERMINATE: lambda run, engine: run.end_epoch(),
    Events.COMPLETED: lambda run, engine: run.end_epoch(),
}
_ENDS: dict[Events, _Act] = {
    Events.ITERATION_COMPLETED: _end_step,
    Events.EPOCH_COMPLETED: lambda run, engine: run.end_epoch(),
}


def _surround_run(
    engine: Engine, surrounding: Callable[[], contextlib.AbstractContextManager[None]]
) -> None:
    inner = engine.run

    @functools.wraps(inner)
    def run(*arguments: Any, **keywords: Any) -> Any:
        with surrounding():
            return inner(*arguments, **keywords)

    vars(engine)["run"] = run


def _write_new_file(wanted: Path, text: str) -> Path:
    wanted.parent.mkdir(parents=True, exist_ok=True)
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
    path = wanted
    while True:
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
            return path
        except FileExistsError:
            path = next(numbered)
