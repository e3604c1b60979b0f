"""Turns the text of a call's argument, as traces and C++ have it, into its value."""

import contextlib
import json


def value_from(text: str) -> object:
    """Text that spells no value, as a damaged file may have, is returned as it is."""
    with contextlib.suppress(ValueError, RecursionError):
        if text.startswith(('"', '["')):
            return json.loads(text)
        if text.startswith("[") and text.endswith("]"):
            return [_scalar_from(item.strip()) for item in text[1:-1].split(",") if item]
        return _scalar_from(text)
    return text


def _scalar_from(text: str) -> complex:
    if text in ("True", "False"):
        return text == "True"
    if text.removeprefix("-").isdecimal():
        return int(text)
    return complex(text) if text.endswith("j") else float(text)
