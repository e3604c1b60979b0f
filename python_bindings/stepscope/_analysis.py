"""Analyses, reports and diffs of profiles, live or on disk."""

import json
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeVar

from . import _C
from ._frames import Record, Rows, from_json
from ._report import Report, inline_page

if TYPE_CHECKING:
    import pandas  # type: ignore[import-untyped, unused-ignore]


class _HasProfile(Protocol):
    def profile(self) -> _C.Profile: ...


class _Adapter(Protocol):
    @property
    def profiling_hook(self) -> _HasProfile: ...


Source = _C.Profile | _HasProfile | _Adapter | str | os.PathLike[str]
_Native = TypeVar("_Native", _C.Analysis, _C.Diff)


class _Result(Generic[_Native]):
    """Its attributes, and theirs, are the fields of its JSON."""

    warnings: list[str]

    def __init__(self, native: _Native) -> None:
        self._native: _Native = native
        blank = json.loads(native.blank().to_json(None, None))
        vars(self).update(vars(from_json(self.to_dict(), blank)))

    def to_text(self, *, row_limit: int | None = None, max_width: int | None = None) -> str:
        return self._native.to_text(row_limit, max_width)

    def to_json(self, *, row_limit: int | None = None) -> str:
        return self._native.to_json(row_limit, None)

    def to_dict(self) -> dict[str, Any]:
        return dict(json.loads(self.to_json()))

    def __repr__(self) -> str:
        return self.to_text()


class Analysis(_Result[_C.Analysis]):
    ranks: Rows[Record]
    collectives: Rows[Record]
    stragglers: list[int]
    spread: Rows[Record]
    findings: Rows[Record]
    incidents: Rows[Record]
    notes: list[str]
    run: Record

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each rank."""
        return self.ranks.to_pandas()


class Diff(_Result[_C.Diff]):
    comparisons: Rows[Record]
    runs: Rows[Record]
    ranking: list[str]
    cost_ranking: list[str]
    unfit: list[str]

    def slower_by_more_than(self, fraction: float) -> bool:
        """The gate for CI: some run is significantly slower, and by more than `fraction`.

        Raises `ValueError` if the runs are unfit to judge.
        """
        return self._native.slower_by_more_than(fraction)

    def to_markdown(self, *, row_limit: int | None = None) -> str:
        return self._native.to_markdown(row_limit, None)

    def to_html(self, *, row_limit: int | None = None) -> str:
        """One page that needs nothing else."""
        return self._native.to_html(row_limit, None)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each run that was compared with the base."""
        return self.comparisons.to_pandas()

    def _repr_html_(self) -> str:
        return inline_page(self.to_html(), "stepscope diff", height=600)


def _profile_of(source: Source) -> _C.Profile:
    if isinstance(source, str | os.PathLike):
        return _C.load(source)
    if isinstance(source, _C.Profile):
        return source
    if hasattr(source, "profiling_hook"):
        return source.profiling_hook.profile()
    if not hasattr(source, "profile"):
        raise TypeError(
            f"stepscope: expected a path, a Profile or one of our profilers, not "
            f"{type(source).__module__}.{type(source).__name__}; for torch's profiler, export its "
            "trace first"
        )
    return source.profile()


def _name_of(source: Source, position: int) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fsencode(source).decode(errors="replace")
    return f"run {position}" if position else "base"


def analyze(source: Source) -> Analysis:
    """Says where the time went in a profile, a profiler or the files at a path."""
    is_path = isinstance(source, str | os.PathLike)
    recorded: Any = source if is_path else _profile_of(source)
    return Analysis(_C.analyze(recorded))


def report(
    source: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    title: str = "",
    incidents_from: str | os.PathLike[str] | None = None,
    run: int | Literal["all"] | None = None,
    with_source: bool = True,
) -> Report:
    """Makes one HTML page that opens offline, and writes it to `output` if that is given.

    A notebook shows the result inline. A run folder's own incidents are shown unasked.
    """
    is_path = isinstance(source, str | os.PathLike)
    if run is not None and not is_path:
        raise ValueError("stepscope: run chooses among the runs in a folder; give its path")
    recorded: Any = source if is_path else _profile_of(source)
    page = Report(_C.make_report(recorded, title, incidents_from, run, with_source))
    if output is not None:
        page.save(output)
    return page


def diff(
    base: Source,
    others: Source | Sequence[Source],
    *,
    warmup_steps: int | None = None,
    prices_per_hour: float | Sequence[float] = (),
    names: Sequence[str] = (),
) -> Diff:
    """Says what changed from `base` in each of `others`, and whether by more than noise."""
    is_several = isinstance(others, Sequence) and not isinstance(others, str)
    sources: list[Any] = [base, *(others if is_several else [others])]  # type: ignore[misc]
    names = names or [_name_of(source, position) for position, source in enumerate(sources)]
    prices = [prices_per_hour] if isinstance(prices_per_hour, int | float) else prices_per_hour
    first, *rest = map(_profile_of, sources)
    return Diff(_C.diff(first, rest, warmup_steps, list(prices), list(names)))
