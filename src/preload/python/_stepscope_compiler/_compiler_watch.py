"""Reports recompiles, graph breaks and generated code to the profiler, with no logging switched on.

It wraps a few private functions of torch, and only reads what they take and return. Where a release
lacks one, or anything else fails here, the profiler knows less and the program goes on.
"""

import contextlib
import ctypes
import functools
import inspect
import os
import re
import sys
import threading
import traceback
import weakref
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import torch

from ._compiled_calls import CompiledCalls
from ._generated_lines import GraphStacks, stacks_of_calls
from ._guards import choose_guard, parse_guard
from ._traced_frames import Stack, encode, encode_stack, parse_stack, traced_frame

_MOST_GRAPHS = 64  # Whose stacks wait for their backward graph, which is compiled on first use.
_LIMIT = re.compile(r"recompile.?limit", re.IGNORECASE)
# The compiler's own words for a branch on a tensor's value, where it can resume.
_BRANCH = re.compile(r"generic_jump .*")
# Its reason for a graph that ends some lines before the break, which it cannot resume after.
_STOPPED_EARLY = "step_unsupported"


class _Break(NamedTuple):
    reason: str
    stack: Stack

    @classmethod
    def of(cls, reason: object, frames: Any) -> "_Break":
        stack = tuple(traced_frame(each.filename, each.lineno, each.name) for each in frames or ())
        return cls(str(reason), stack)

    @classmethod
    def of_error(cls, error: Exception) -> "_Break":
        return cls.of(error, getattr(error, "real_stack", None))


class _Compilation(threading.local):
    def __init__(self) -> None:
        self.compile_id: str | None = None  # None while the thread is not compiling.
        self.failed_guards: list[str] = []
        self.unsupported: list[_Break] = []


class CompilerWatch:
    """Get it from `watch_the_compiler`."""

    def __init__(self, library_name: str) -> None:
        self._library = ctypes.CDLL(library_name)
        self._library.stepscope_compiler_begin.restype = ctypes.c_void_p
        self._calls = CompiledCalls(library_name)
        self._recorders: set[object] = set()
        self._now = _Compilation()
        self._modes_seen: weakref.WeakKeyDictionary[CodeType, set[str]]
        self._modes_seen = weakref.WeakKeyDictionary()
        self._graphs: OrderedDict[str, GraphStacks] = OrderedDict()
        self._loads: Counter[str] = Counter()

    def set_recording(self, recorder: object, is_recording: bool) -> None:
        """Fused kernels are recorded while any `recorder` says so."""
        (self._recorders.add if is_recording else self._recorders.discard)(recorder)
        self._calls.set_recording(bool(self._recorders))

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        self._now.compile_id = ""
        with contextlib.suppress(Exception):  # Only a backward graph has its id by now.
            self._now.compile_id = str(torch._guards.CompileContext.current_compile_id())
        compilation = ctypes.c_void_p(self._library.stepscope_compiler_begin())
        try:
            yield
        finally:
            self._library.stepscope_compiler_end(compilation, encode(self._now.compile_id))
            self._now.compile_id = None

    def patch_dynamo(self, convert_frame: ModuleType) -> None:
        names = vars(convert_frame)
        if compile_function := names.get("_compile"):
            names["_compile"] = self._reporting(compile_function)
        if find_reasons := names.get("get_and_maybe_log_recompilation_reasons"):

            @functools.wraps(find_reasons)
            def keep_reasons(*arguments: Any, **keywords: Any) -> Any:
                reasons = find_reasons(*arguments, **keywords)
                self._now.failed_guards.extend(reasons or ())
                return reasons

            names["get_and_maybe_log_recompilation_reasons"] = keep_reasons

    def patch_tracer(self, symbolic_convert: ModuleType) -> None:
        tracer: Any = getattr(symbolic_convert, "InstructionTranslatorBase", None)
        log = getattr(tracer, "log_graph_break", None)
        if log is None:
            return

        @functools.wraps(log)
        def log_graph_break(*arguments: Any, **keywords: Any) -> Any:
            with contextlib.suppress(Exception):
                self._now.unsupported.append(_Break.of_error(keywords["exc"]))
            return log(*arguments, **keywords)

        tracer.log_graph_break = log_graph_break

    def patch_inductor(self, codecache: ModuleType) -> None:
        """Generated code is loaded in this one place, whether it is new or from the cache."""
        cache: Any = getattr(codecache, "PyCodeCache", None)
        load = getattr(getattr(cache, "load_by_key_path", None), "__func__", None)
        if load is None:
            return

        @functools.wraps(load)
        def load_by_key_path(*arguments: Any, **keywords: Any) -> Any:
            module = load(*arguments, **keywords)
            self._add_module(module, cache)
            return module

        cache.load_by_key_path = classmethod(load_by_key_path)
        for module in list(getattr(cache, "modules", ())):
            self._add_module(module, cache)

    def _reporting(self, compile_function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(compile_function)
        def reporting(*arguments: Any, **keywords: Any) -> Any:
            utils = sys.modules.get("torch._dynamo.utils")
            breaks = getattr(utils, "graph_break_reasons", [])
            earlier_breaks = len(breaks)
            self._now.compile_id = compile_id = str(keywords.get("compile_id"))
            reasons = self._now.failed_guards = []
            self._now.unsupported = []
            error = None
            try:
                return compile_function(*arguments, **keywords)
            except Exception as raised:
                error = raised
                raise
            finally:
                self._now.compile_id = compile_id  # Another compilation may have run inside it.
                with contextlib.suppress(Exception):
                    given = inspect.signature(compile_function).bind(*arguments, **keywords)
                    self._report(given.arguments, reasons, breaks[earlier_breaks:], error)
                del error  # Its traceback has this frame.

        return reporting

    def _report(
        self, given: dict[str, Any], reasons: list[str], breaks: list[Any], error: Exception | None
    ) -> None:
        code, compile_id = given["code"], str(given["compile_id"])
        function = traced_frame(code.co_filename, code.co_firstlineno, code.co_name)
        outer = [
            traced_frame(frame.f_code.co_filename, line, frame.f_code.co_name)
            for frame, line in traceback.walk_stack(inspect.currentframe())
        ]
        site = encode(compile_id), encode_stack([*reversed(outer), function])
        self._library.stepscope_compiler_note_function(site[0])

        heading = "" if error is None else _first_line(str(error))
        hit_limit = bool(_LIMIT.search(f"{type(error).__name__} {heading}"))
        if guards := [parse_guard(reason, function) for reason in reasons]:
            guard = choose_guard(guards, self._modes_seen.setdefault(code, set()))
            cause = encode_stack(guard.stack), encode(guard.text), encode(guard.kind)
            self._library.stepscope_compiler_note_recompile(*site, *cause, hit_limit)

        if error is None and breaks:
            # Any earlier ones are from attempts that it started again.
            found = _Break.of(breaks[-1].reason, breaks[-1].user_stack)
            if found.reason == _STOPPED_EARLY and self._now.unsupported:
                found = self._now.unsupported[-1]
        elif error is not None and _is_graph_break(error) and not (hit_limit or given["one_graph"]):
            found = _Break.of_error(error)
        else:
            return
        texts = encode_stack(found.stack or [function]), encode(_summary(found.reason))
        self._library.stepscope_compiler_note_break(*site, *texts, error is not None)
        if error is not None:
            self._calls.add_uncompiled(code, compile_id)

    def _add_module(self, module: ModuleType, cache: Any) -> None:
        with contextlib.suppress(Exception):
            if "call" not in vars(module) or self._calls.has_module(module):
                return
            kernels = self._calls.add_module(module)
            path = str(module.__file__)
            starts, texts = cache.linemaps.get(path) or ((), ())
            stacks = self._graph_stacks().match([parse_stack(text) for text in texts])
            source = Path(path).read_text(errors="replace")
            file = encode(self._own_file_name(module, path))
            for line, kernel, stack in stacks_of_calls(source, kernels, starts, stacks):
                self._library.stepscope_compiler_note_line(
                    file, ctypes.c_int64(line), encode_stack(stack), encode(kernel)
                )

    def _graph_stacks(self) -> GraphStacks:
        """Of the graph that is being compiled or, for a backward graph, of its forward graph."""
        compile_id = self._now.compile_id
        with contextlib.suppress(Exception):  # Only a forward graph has a translator.
            translator = sys.modules["torch._dynamo.symbolic_convert"].InstructionTranslator
            self._graphs[str(compile_id)] = GraphStacks(_stacks_in(translator.current_tx().output))
            self._graphs.move_to_end(str(compile_id))
        if len(self._graphs) > _MOST_GRAPHS:
            self._graphs.popitem(last=False)
        return self._graphs.get(compile_id or "") or GraphStacks(())

    def _own_file_name(self, module: ModuleType, path: str) -> str:
        """Equal graphs from different lines share a file, so later ones spell its path anew."""
        earlier = self._loads[path]
        self._loads[path] += 1
        if earlier == 0:
            return path
        folder, name = os.path.split(path)
        spelling = os.path.join(folder, *["."] * earlier, name)
        call = getattr(module.call, "__func__", None)
        for each in (call, *vars(module).values()):
            if isinstance(each, FunctionType) and each.__code__.co_filename == path:
                each.__code__ = each.__code__.replace(co_filename=spelling)
        return spelling


def _stacks_in(output: Any) -> set[Stack]:
    parts = [each for each in output.nn_modules.values() if isinstance(each, torch.fx.GraphModule)]
    graphs = [output.graph]
    graphs += [each.graph for part in parts for each in part.modules() if hasattr(each, "graph")]
    texts = {node.meta.get("stack_trace") for graph in graphs for node in graph.nodes}
    return {parse_stack(text) for text in texts}


def _is_graph_break(error: Exception) -> bool:
    return any(kind.__name__ in ("Unsupported", "UserError") for kind in type(error).__mro__)


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def _summary(reason: str) -> str:
    """The compiler's heading says what kind of break it is, and its explanation which call."""
    heading = _BRANCH.sub("Data-dependent branching", _first_line(reason)).rstrip(".")
    explanation = re.search(r"^ *Explanation: (.+)", reason, re.MULTILINE)
    call = re.search(r"`([^`]+)`", explanation[1]) if explanation else None
    return (
        f"{heading} ({call[0]})"
        if call and call[1] not in heading and "branch" not in heading
        else heading
    )


def watch_the_compiler(library_name: str, watch: ModuleType) -> CompilerWatch:
    """`watch` is `_stepscope_watch`. A program under `stepscope run` may import the package too,
    and the two then share one watch, so that nothing is counted twice."""
    if "_stepscope_compiler_watch" not in vars(torch):
        made = vars(torch)["_stepscope_compiler_watch"] = CompilerWatch(library_name)
        watch.when_imported("torch._dynamo.convert_frame", made.patch_dynamo)
        watch.when_imported("torch._dynamo.symbolic_convert", made.patch_tracer)
        watch.when_imported("torch._inductor.codecache", made.patch_inductor)
        watch.watch_compiler(made.compiling)  # Last, so that it is round the others.
    shared: CompilerWatch = vars(torch)["_stepscope_compiler_watch"]
    return shared
