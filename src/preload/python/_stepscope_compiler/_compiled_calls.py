"""Records calls that no observer sees: of fused kernels, and of functions that were left eager.

All of it is in place only while operators are being recorded, so other steps pay nothing.
"""

import ctypes
import sys
import weakref
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, ModuleType
from typing import Any

import torch

_TRITON_KERNELS = {"CachingAutotuner", "MultiKernelCall"}
_UNCOMPILED = "Uncompiled Function: "  # kUncompiledPrefix.
_FREE_TOOL_IDS = (4, 3)  # The others are meant for debuggers, coverage and the like.


class _TritonKernel:
    """Stands in for one. The kernel itself stays as it is, since Inductor's caches pickle it."""

    def __init__(self, kernel: object, run: Callable[..., Any]) -> None:
        self._kernel = kernel
        self.run = run

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kernel, name)


class CompiledCalls:
    def __init__(self, library_name: str) -> None:
        make = ctypes.PyDLL(library_name).stepscope_compiler_make_operator_functions
        make.restype = ctypes.py_object
        self._is_observed, self._begin, self._end = make()
        self._is_recording = False
        # For each generated module, its kernels by name: as they are, and recorded.
        self._kernels: weakref.WeakKeyDictionary[ModuleType, dict[str, tuple[object, object]]]
        self._kernels = weakref.WeakKeyDictionary()
        self._uncompiled: weakref.WeakKeyDictionary[CodeType, None] = weakref.WeakKeyDictionary()
        self._uncompiled_names: dict[int, str] = {}  # By the id of the code.
        self._tool_id: int | None = None

    def set_recording(self, is_recording: bool) -> None:
        if is_recording != self._is_recording:
            self._is_recording = is_recording
            for module in list(self._kernels):
                self._place_kernels(module)
            for code in list(self._uncompiled):
                self._place_marker(code)

    def add_module(self, module: ModuleType) -> list[str]:
        """Returns the names of its kernels."""
        kernels: dict[str, tuple[object, object]] = {}
        for name, value in vars(module).copy().items():
            if name.startswith("cpp_") and isinstance(value, BuiltinFunctionType):
                kernels[name] = value, self._recorded(name, value)
            elif any(kind.__name__ in _TRITON_KERNELS for kind in type(value).__mro__):
                kernels[name] = value, _TritonKernel(value, self._recorded(name, value.run))
        self._kernels[module] = kernels
        self._place_kernels(module)
        return list(kernels)

    def has_module(self, module: ModuleType) -> bool:
        return module in self._kernels

    def add_uncompiled(self, code: CodeType, compile_id: str) -> None:
        """Such a function has no region, so an empty range marks each call. Needs Python 3.12."""
        monitoring = getattr(sys, "monitoring", None)
        if monitoring is None:
            return
        if self._tool_id is None:
            self._tool_id = next(id_ for id_ in _FREE_TOOL_IDS if monitoring.get_tool(id_) is None)
            monitoring.use_tool_id(self._tool_id, "stepscope")
            monitoring.register_callback(self._tool_id, monitoring.events.PY_START, self._marker())
        if id(code) not in self._uncompiled_names:
            weakref.finalize(code, self._uncompiled_names.pop, id(code))
        self._uncompiled_names[id(code)] = _UNCOMPILED + compile_id
        self._uncompiled[code] = None
        self._place_marker(code)

    def _place_kernels(self, module: ModuleType) -> None:
        for name, (plain, recorded) in self._kernels[module].items():
            vars(module)[name] = recorded if self._is_recording else plain

    def _place_marker(self, code: CodeType) -> None:
        monitoring = vars(sys)["monitoring"]
        events = monitoring.events.PY_START if self._is_recording else 0
        monitoring.set_local_events(self._tool_id, code, events)

    def _recorded(self, name: str, launch: Callable[..., Any]) -> Callable[..., Any]:
        is_observed, begin, end = self._is_observed, self._begin, self._end

        def recorded(*arguments: Any, **keywords: Any) -> Any:
            if not is_observed():
                return launch(*arguments, **keywords)
            with torch._C.DisableTorchFunction():
                tensors = [each._cdata for each in arguments if isinstance(each, torch.Tensor)]
            operator = begin(name, *tensors)
            try:
                return launch(*arguments, **keywords)
            finally:
                end(operator)

        return recorded

    def _marker(self) -> Callable[[CodeType, int], None]:
        frames: Any = torch._C._dynamo.eval_frame
        compiler, names = frames.get_eval_frame_callback, self._uncompiled_names
        begin, end = self._begin, self._end

        def mark(code: CodeType, _offset: int) -> None:
            # The program may also call the function without `torch.compile`.
            if compiler() and (name := names.get(id(code))):
                end(begin(name))

        # The compiler must skip this, and yet stay on. So it may call no Python function.
        strategy = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.DEFAULT)
        frames.set_code_exec_strategy(mark.__code__, strategy)
        return mark
