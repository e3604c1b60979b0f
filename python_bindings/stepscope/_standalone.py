"""The profiler that works round any code, with no `Loop`."""

import atexit
import sys
import traceback
import weakref

from typing_extensions import Self, Unpack

from ._options import ProfilingOptions
from ._recording import Recording, running_recordings


class Standalone(Recording):
    # A trace handler's first failure. It waits for stop(), so that training goes on.
    _unwritten: OSError | None = None

    def start(self, first_step: int = 0) -> None:
        """Begins afresh. Raises if this or another profiler is running."""
        self._learn_rank()
        self._callbacks.set_running(True)  # First, so that the first step does not pay for it.
        try:
            self._recorder.start(first_step)
        finally:
            self._callbacks.set_recording(self._recorder.is_recording())
            self._let_go_if_stopped()

    def step(self) -> None:
        """Ends a step and begins the next."""
        try:
            self._recorder.step()
        finally:
            self._callbacks.set_recording(self._recorder.is_recording())

    def stop(self) -> None:
        """Waits for the files, and raises if one was not written. The results stay either way."""
        try:
            self._recorder.stop()
        finally:
            self._let_go_if_stopped()
            error, self._unwritten = self._unwritten, None
        if error is not None:
            raise error

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: object, exception: BaseException | None, trace: object) -> None:
        if exception is not None:
            self._report_exception(exception)
            self._stop_quietly()
        elif self.running():
            self.stop()

    def __del__(self) -> None:
        if hasattr(self, "_recorder") and not sys.is_finalizing():
            self._callbacks.owner = weakref.ref(self)  # The collector has cleared the old one.
            self._stop_quietly()

    def _let_go_if_stopped(self) -> None:
        if not self.running():
            self._callbacks.set_running(False)

    def _stop_quietly(self) -> None:
        """Prints what `stop` would have raised, so that a passing exception stays as it is."""
        try:
            if self.running():
                self.stop()
        except Exception as error:
            traceback.print_exception(error, chain=False)


class Profiler(Standalone):
    """Records operators between `start()` and `stop()`, or in a `with` block."""

    def __init__(self, **options: Unpack[ProfilingOptions]) -> None:
        super().__init__(options)

    def step_num(self) -> int:
        """The open step's number."""
        return self._recorder.step_num()


@atexit.register
def _stop_all() -> None:
    for profiler in running_recordings():
        if isinstance(profiler, Standalone):
            profiler._stop_quietly()
