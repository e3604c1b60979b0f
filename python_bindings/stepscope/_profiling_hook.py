"""The profiler as a hook."""

from typing import Any

from typing_extensions import Unpack

from . import _C
from ._hook import BuiltInHook
from ._options import ProfilingOptions
from ._recording import Recording


class ProfilingHook(Recording, BuiltInHook):
    """Profiles the steps of a `Loop` or `Trainer`. `on_trace_ready` is called with the hook."""

    def __init__(self, **options: Unpack[ProfilingOptions]) -> None:
        super().__init__(options)

    def step_num(self) -> int:
        """The open step's number or, between steps, the next one's."""
        return self._recorder.step_num()

    def _use_adapter_defaults(self) -> None:
        """Layers and MFU are on, unless the options say otherwise."""
        options = self._options
        if "with_mfu" not in options and options.get("record_shapes", True) and not self.running():
            options["with_mfu"] = True
            self._build()
        self._give_layers_by_default()

    def _make_recorder(self, options: dict[str, Any]) -> _C.Profiler:
        self._native_hook = _C.ProfilingHook(
            options, self._callbacks.set_running, self._callbacks.set_recording
        )
        return self._native_hook.profiler()

    def _built_in(self) -> _C.BuiltInHook:
        self._learn_rank()
        return self._native_hook
