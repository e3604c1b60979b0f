"""Finds the user's line for each call in the Python that Inductor generates."""

import bisect
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ._traced_frames import Stack

_CALL = re.compile(
    r"\s+(?:\w+ = )?(?:(?:extern_kernels|torch\.ops|aten)\.[\w.]+|(\w+)(?:\.run)?)\("
)


class GraphStacks:
    """The stacks of the operators that this process traced for one graph.

    A graph from Inductor's cache has the stacks of the program that first compiled it, which may be
    another file, or this one before an edit. So each is looked up here by its source text.
    """

    def __init__(self, stacks: Collection[Stack]) -> None:
        self._stacks = set(stacks)
        self._by_source: dict[tuple[str, ...], list[Stack]] = {}
        for stack in sorted(self._stacks):
            for depth in {1, len(stack)} if stack and stack[-1].source else ():
                self._by_source.setdefault(_source_of(stack[-depth:]), []).append(stack)

    def match(self, cached: Sequence[Stack]) -> list[Stack]:
        """For each, the stack that it is now, or an empty one if there is no telling."""
        if all(stack in self._stacks for stack in cached if stack):
            return list(cached)
        candidates = [
            self._by_source.get(_source_of(stack))
            or self._by_source.get(_source_of(stack[-1:]), [])
            for stack in cached
        ]
        # Lines with the same text are told apart by how far the other lines have moved.
        shifts = Counter(
            found[0][-1].line - stack[-1].line
            for stack, found in zip(cached, candidates, strict=True)
            if len(found) == 1
        )
        shift = shifts.most_common(1)[0][0] if shifts else 0
        return [
            min(found, key=lambda now: abs(now[-1].line - stack[-1].line - shift), default=())
            for stack, found in zip(cached, candidates, strict=True)
        ]


def _source_of(stack: Stack) -> tuple[str, ...]:
    return tuple(frame.source.partition("  #")[0] for frame in stack)


def stacks_of_calls(
    source: str, kernels: Collection[str], starts: Sequence[int], stacks: Sequence[Stack]
) -> Iterator[tuple[int, str, Stack]]:
    """Each call's line, its fused kernel or "" for an operator, and its stack.

    Inductor notes a stack, and the line in `starts`, whenever it begins to generate a node.
    """
    calls = [
        (number, call[1] or "")
        for number, text in enumerate(source.split("\n"), 1)
        if (call := _CALL.match(text)) and (call[1] is None or call[1] in kernels)
    ]
    # How many nodes have begun by each call.
    begun = [bisect.bisect_right(starts, line) for line, _ in calls]
    for index, (line, kernel) in enumerate(calls):
        end = begun[index]
        first = end - 1
        if kernel.startswith("cpp_"):
            # A C++ kernel gathers several nodes. Its call is written only once a node that cannot
            # join it has begun, and that node belongs to the next call.
            if begun[index + 1 : index + 2] == [end]:
                end -= 1
            first = min(begun[index - 1] if index > 0 else 0, end - 1)
        known = Counter(stack for stack in reversed(stacks[max(first, 0) : max(end, 0)]) if stack)
        yield line, kernel, known.most_common(1)[0][0] if known else ()
