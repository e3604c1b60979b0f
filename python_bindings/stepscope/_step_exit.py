"""Tells whether the program let go of an open step on purpose, or because of an exception.

Python does not tell an iterator why it is dropped. An exception is often visible at that moment,
but a generator round the iterator hides it, and an iterator that is kept in a variable outlives
it. So these functions look for the instruction that drops the iterator on purpose. Any instruction
that they do not know counts as an exception, which costs at worst a checkpoint.
"""

import dis
import inspect
from types import FrameType

Place = tuple[int, int]

_GENERATOR_FLAGS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# What `break` and `return` run to leave a `for`. Neither can raise.
_LEAVES_FOR = ("POP_TOP", "POP_ITER")
# `del`, or the end of a call. While a call runs, some versions point at the cache that follows it.
_RELEASES_VARIABLE = ("DELETE_", "CALL", "CACHE", "RETURN_")


def _instruction(frame: FrameType | None) -> str:
    if frame is None or frame.f_lasti < 0:
        return ""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]]


def place_of(frame: FrameType | None) -> Place | None:
    """A frame and its instruction, which does not keep the frame's variables alive."""
    return None if frame is None else (id(frame), frame.f_lasti)


def is_leaving_for(frame: FrameType | None, in_closing_generator: bool, loop: Place | None) -> bool:
    """Whether `frame` is leaving a `for`. `loop` is where the first batch was asked for."""
    while in_closing_generator and frame and frame.f_code.co_flags & _GENERATOR_FLAGS:
        frame = frame.f_back
    instruction = _instruction(frame)
    # The `for` is back for another batch, and a wrapper such as `islice` or `zip` has run out.
    has_run_out = instruction == "FOR_ITER" and place_of(frame) == loop
    return instruction in _LEAVES_FOR or has_run_out


def is_releasing_variable(frame: FrameType | None) -> bool:
    """False where a guard dies with the traceback of an exception that was caught."""
    return _instruction(frame).startswith(_RELEASES_VARIABLE) or _instruction(frame) == "POP_TOP"
