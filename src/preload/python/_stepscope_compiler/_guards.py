"""Reads what the compiler says of a failed guard."""

import re
from typing import NamedTuple

from ._traced_frames import Stack, TracedFrame, parse_stack, traced_frame

# The first pattern that matches gives the kind, which is a name in `kGuardKindNames`.
_KINDS = (
    ("text", r"""== ['"]"""),
    ("mode", r"GLOBAL_STATE.*(grad_mode|autocast)|\.training\b|(requires_grad|key set) mismatch"),
    ("shape", r"(size|stride|rank) mismatch|\.(size|stride|storage_offset)\(\)"),
    ("dtype", r"(dtype|device) mismatch"),
    ("object", r"___check_(obj|type)_id|BACKEND_MATCH|deallocated|expected type of"),
    ("value", r"^len\(|___dict_|\.keys\(\)"),
    ("number", r"[=<>]=? -?\d|^-?\d[\d.]* [=<>]"),
    ("value", r" (==|is|in) "),
)
# Such as "0/1: mode == 'a'     # if mode == 'a':  # train.py:12 in step".
_COMPILE_ID = re.compile(r"^!?[\d/]+: ")
_PLACE = re.compile(r"# (\S+):(\d+) in (\S+)")


class FailedGuard(NamedTuple):
    text: str
    kind: str
    stack: Stack  # Where the function first used the value, if the compiler says.


def parse_guard(reason: str, function: TracedFrame) -> FailedGuard:
    first_line, _, rest = reason.partition("\n")
    text, _, comment = _COMPILE_ID.sub("", first_line).partition("  # ")
    text = text.strip()
    kind = next((kind for kind, pattern in _KINDS if re.search(pattern, text)), "other")
    stack = parse_stack(rest)
    # A comment has only the end of its file's path.
    if not stack and (place := _PLACE.search(f"# {comment}")) and function.file.endswith(place[1]):
        stack = (traced_frame(function.file, int(place[2]), place[3]),)
    return FailedGuard(text, kind, stack)


def choose_guard(guards: list[FailedGuard], modes_seen: set[str]) -> FailedGuard:
    """Of the guards that failed, one for each compiled version, the last used first.

    Once a function has versions for training and for eval, a new shape fails the other mode's
    versions on their mode. Only a mode's first change is a cause, and `modes_seen` keeps those.
    """
    latest = guards[0]
    subject = latest.text.partition(" == ")[0].partition(" expected")[0]
    if latest.kind == "mode" and subject not in modes_seen:
        modes_seen.add(subject)
        return latest
    return next((guard for guard in guards if guard.kind != "mode"), latest)
