"""Tells the recorder what `torch.compile` does, and when, so that its time is shown apart."""

import contextlib
from collections.abc import Iterator

from . import _C, _watch
from ._compiler_watch import watch_the_compiler
from ._layer_tracker import hidden_from_compiler, never_compile


@contextlib.contextmanager
def _compilation() -> Iterator[None]:
    scope = _C.Range.compilation()
    try:
        with hidden_from_compiler():
            yield
    finally:
        scope.end_compilation()


def record_fused_kernels(recorder: object, is_recording: bool) -> None:
    _compiler.set_recording(id(recorder), is_recording)


# From the import on, since a program often compiles its model before it makes a profiler.
_compiler = watch_the_compiler(_C.__file__, _watch)
_watch.watch_compiler(_compilation)
never_compile(record_fused_kernels)
