"""The flight recorder, which runs in C++."""

import os
from collections.abc import Iterable
from typing import Literal, TextIO

from torch.profiler import ProfilerActivity

from . import _C
from ._hooks import NativeHook
from ._job import address_of, job_options
from ._options import activity_names


class FlightRecorderHook(NativeHook[_C.FlightRecorderHook]):
    """Keeps the last steps where they outlive the process. It saves them when a step hangs or is
    far slower than the norm, a metric stops being finite, an exception passes, memory runs out, or
    `save` is called.
    """

    _job: dict[str, object] | None = None

    def __init__(
        self,
        output_dir: str | os.PathLike[str] = "profile",
        *,
        steps_before: int = 10,
        ring_bytes: int = 16 << 20,
        record_shapes: bool = True,
        slow_factor: float = 3.0,
        min_extra_time: float = 0.04,
        min_interval: float = 60.0,
        max_incidents: int = 100,
        gzip: bool = False,
        rank: int | None = None,
        worker_name: str | None = None,
        save_on_signal: int | None = None,
        console: TextIO | None = None,
        activities: Iterable[ProfilerActivity | str] = ("cpu",),
        operators: Literal["auto", "always"] = "auto",
        sample_rate: float = 100.0,
        world_size: int | None = None,
        store: object = None,
    ) -> None:
        super().__init__(
            _C.FlightRecorderHook,
            console,
            output_dir=output_dir,
            steps_before=steps_before,
            ring_bytes=ring_bytes,
            record_shapes=record_shapes,
            slow_factor=slow_factor,
            min_extra_time=min_extra_time,
            min_interval=min_interval,
            max_incidents=max_incidents,
            gzip=gzip,
            rank=rank,
            worker_name=worker_name,
            save_on_signal=save_on_signal,
            activities=activity_names(activities),
            operators=operators,
            sample_rate=sample_rate,
            world_size=world_size,
            store=None if isinstance(store, str) and store == "default" else address_of(store),
        )

    def save(self, reason: str = "") -> _C.Incident:
        """Saves the open or latest step now, from any thread, whatever `min_interval` says."""
        return self._native.save(reason)

    def incidents(self) -> list[_C.Incident]:
        """Waits for those that are due, and lists the ones whose files are kept."""
        return self._native.incidents()

    def skipped_incidents(self) -> int:
        """Those that came within `min_interval` of another, and were not saved."""
        return self._native.skipped_incidents()

    def _arguments(self) -> dict[str, object]:
        job = self._job or {}
        if self._options["rank"] not in (None, job.get("rank")):
            job = {}  # Its ranks are numbered otherwise than the process group's.
        given = self._options.items()
        return {name: job.get(name) if value is None else value for name, value in given}

    def _built_in(self) -> _C.BuiltInHook:
        # Frameworks join their process group after hooks are made.
        if self._job != (job := job_options() or None):
            self._job = job
            self._build()
        return self._native
