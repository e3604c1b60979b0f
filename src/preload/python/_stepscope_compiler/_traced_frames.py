"""The stacks that the compiler traces, and keeps as text."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_FRAME = re.compile(r'^ *File "(.+)", line (\d+), in (.+)(?:\n +(?!File ")(\S.*))?', re.MULTILINE)
_RESUMED = re.compile(r"torch_dynamo_resume_in_(.+)_at_\d+")


class TracedFrame(NamedTuple):
    file: str
    line: int
    function: str
    source: str = ""


Stack = tuple[TracedFrame, ...]  # Outermost first.


def traced_frame(file: str, line: int | None, function: str, source: str = "") -> TracedFrame:
    """The rest of a function after a graph break gets that function's name."""
    resumed = _RESUMED.fullmatch(function)
    return TracedFrame(file, line or 0, resumed[1] if resumed else function, source)


def parse_stack(text: str | None) -> Stack:
    """From the text of a traceback."""
    return tuple(
        traced_frame(file, int(line), function, source)
        for file, line, function, source in _FRAME.findall(text or "")
    )


def encode(text: str) -> bytes:
    return text.replace("\0", " ").encode(errors="replace")


def encode_stack(stack: Iterable[TracedFrame]) -> bytes:
    """As the library's entry points take it."""
    return encode("\n".join(f"{each.file}({each.line}): {each.function}" for each in stack))
