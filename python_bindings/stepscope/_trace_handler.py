"""`on_trace_ready` for TensorBoard's folder layout."""

import os
import socket
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._recording import refuse_python_export
from ._standalone import Standalone


@dataclass(frozen=True)
class _TraceHandler:
    folder: Path
    worker_name: str | None
    suffix: str

    def __call__(self, profiler: Any) -> None:
        worker = self.worker_name or f"{socket.gethostname()}_{os.getpid()}"
        path = self.folder / f"{worker}.{time.time_ns()}{self.suffix}"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            profiler.export_chrome_trace(str(path))
        except OSError as error:
            warnings.warn(
                f"stepscope: a trace was not saved: {error}", RuntimeWarning, stacklevel=1
            )
            if isinstance(profiler, Standalone):
                profiler._unwritten = profiler._unwritten or error


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str],
    worker_name: str | None = None,
    use_gzip: bool = False,
    use_python_export: bool = False,
) -> Callable[[Any], None]:
    """Saves each cycle's trace in `dir_name`. A failure is a warning, and an error at `stop()`."""
    refuse_python_export(use_python_export)
    suffix = ".pt.trace.json.gz" if use_gzip else ".pt.trace.json"
    return _TraceHandler(Path(dir_name), worker_name, suffix)
