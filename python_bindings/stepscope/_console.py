"""A text file as the place where a built-in hook prints."""

import os
import sys
from typing import TextIO

_UNKNOWN_TERMINAL_WIDTH = 80


class Console:
    def __init__(self, file: TextIO | None) -> None:
        """None stands for `sys.stderr`, whatever that is when the hook prints."""
        if file is not None and not callable(getattr(file, "write", None)):
            raise TypeError(f"stepscope: console is {file!r}; use a text file, such as sys.stdout")
        self._file = file

    def __getstate__(self) -> dict[str, object]:
        # The standard streams cannot be pickled, and a spawned process has its own.
        names = [name for name in ("stdout", "stderr") if self._file is getattr(sys, name)]
        return {"stream": names[0]} if names else {"file": self._file}

    def __setstate__(self, state: dict[str, object]) -> None:
        stream = state.get("stream")
        vars(self)["_file"] = getattr(sys, str(stream)) if stream else state["file"]

    def write(self, text: str) -> str | None:
        """Returns why it failed. An interrupt passes."""
        file = self._current()
        encoding = getattr(file, "encoding", None) or "utf-8"
        try:
            file.write(text.encode(encoding, "backslashreplace").decode(encoding))
            if hasattr(file, "flush"):
                file.flush()
        except Exception as error:
            return ascii(error)
        return None

    def columns(self) -> int:
        """0 off a terminal."""
        file = self._current()
        try:
            if file.isatty() and os.environ.get("TERM") != "dumb":
                return os.get_terminal_size(file.fileno()).columns or _UNKNOWN_TERMINAL_WIDTH
        except Exception:  # Users' wrappers round a stream have only some of its methods.
            return 0
        return 0

    def _current(self) -> TextIO:
        return sys.stderr if self._file is None else self._file
