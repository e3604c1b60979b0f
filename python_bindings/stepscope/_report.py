"""A report's page, as a file or inside a notebook."""

import html
import os

from . import _C


def inline_page(page: str, title: str, height: int) -> str:
    """Markup that shows a whole page inside another. Neither can reach the other's content."""
    return (
        f'<iframe title="{title}" sandbox="allow-scripts allow-downloads" '
        f'style="width: 100%; height: {height}px; border: 1px solid #8885; border-radius: 6px; '
        f'box-sizing: border-box" srcdoc="{html.escape(page)}"></iframe>'
    )


class Report:
    """One HTML page that opens offline. A notebook shows it inline."""

    def __init__(self, native: _C.Report) -> None:
        self._native = native

    def save(self, path: str | os.PathLike[str]) -> None:
        self._native.save(path)

    def to_html(self) -> str:
        """The whole page."""
        return self._native.html

    def _repr_html_(self) -> str:
        return inline_page(self.to_html(), "stepscope report", height=800)

    def __repr__(self) -> str:
        return f"<stepscope.Report of {len(self.to_html()) / 1024:,.0f} KB>"
