"""Lists of rows, and the flat pandas frames that they become."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar, overload

if TYPE_CHECKING:
    import pandas  # type: ignore[import-untyped, unused-ignore]

_Row = TypeVar("_Row")
_Fields = Mapping[str, Any]
_Columns = Iterator[tuple[str, list[Any]]]

# A nested object's columns are "<its name>_<field>", except for these.
_COLUMN_PATTERNS = {"location": "{}", "at_peak": "{}", "parts_us": "{}_us"}
_PHASE_PATTERNS = {"phases": "phase_{}_us", "mean_phases": "mean_phase_{}_us"}
_NO_LOCATION = dict.fromkeys(["file", "line", "function"])


class Rows(list[_Row]):
    """A list of rows. `blank` is any row of their kind, and gives an empty list its columns."""

    def __init__(self, rows: Iterable[_Row] = (), blank: _Fields | None = None) -> None:
        super().__init__(rows)
        self._blank = blank or {}

    @overload
    def __getitem__(self, index: SupportsIndex, /) -> _Row: ...
    @overload
    def __getitem__(self, index: slice, /) -> "Rows[_Row]": ...
    def __getitem__(self, index: SupportsIndex | slice, /) -> "_Row | Rows[_Row]":
        if isinstance(index, slice):
            return Rows(super().__getitem__(index), self._blank)
        return super().__getitem__(index)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each item. Nested objects become columns, and nested rows are left out."""
        try:
            import pandas
        except ModuleNotFoundError as error:
            error.msg = f"stepscope: to_pandas needs pandas; run: pip install pandas ({error.msg})"
            raise

        # With no rows, the blank one gives the columns their types, and is then dropped.
        rows = [_fields_of(row) or {} for row in self] or [self._blank]
        frame = pandas.DataFrame(dict(_columns_of(rows, self._blank, "{}"))).head(len(self))
        # A row with no location would otherwise turn every line's number into a float.
        return frame.astype({"line": "Int64"}) if "line" in frame else frame


class Record(SimpleNamespace):
    """An object of an analysis or a diff. Its attributes are the fields of its JSON."""

    def to_pandas(self) -> "pandas.DataFrame":
        """A frame of one row."""
        return Rows([self]).to_pandas()


def from_json(value: Any, blank: Any) -> Any:
    """Turns objects into `Record` and lists of them into `Rows`.

    `blank` is the same part of a result that has a row in each list, or None.
    """
    if isinstance(value, dict):
        blanks = blank or {}
        return Record(**{name: from_json(each, blanks.get(name)) for name, each in value.items()})
    if isinstance(value, list) and (not value or isinstance(value[0], dict)):
        blank_row = blank[0] if blank else None
        return Rows([from_json(row, blank_row) for row in value], blank_row)
    return value


def _fields_of(value: object) -> _Fields | None:
    """None unless the value is an object with fields."""
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if isinstance(value, dict):
        return value
    return value.to_dict() if hasattr(value, "to_dict") else None


def _is_list_of_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and _fields_of(value[0]) is not None


def _columns_of(rows: Sequence[_Fields], blank: _Fields, pattern: str) -> _Columns:
    for name in dict.fromkeys(name for row in [blank, *rows] for name in row):
        values = [row.get(name) for row in rows]
        blank_value = _NO_LOCATION if name == "location" else blank.get(name)
        example = next((value for value in [blank_value, *values] if value), None)
        if name in _PHASE_PATTERNS:
            yield from _phase_columns(values, _PHASE_PATTERNS[name])
        elif (fields := _fields_of(example)) is not None:
            inner = _COLUMN_PATTERNS.get(name) or pattern.format(name + "_{}")
            yield from _columns_of([_fields_of(value) or {} for value in values], fields, inner)
        elif not _is_list_of_rows(example):
            yield pattern.format(name), values


def _phase_columns(phases_of_rows: Sequence[Any], pattern: str) -> _Columns:
    """A phase that a step lacks took no time in it."""
    times = [
        {phase.name: phase.time_us for phase in phases if isinstance(phase, Record)}
        for phases in phases_of_rows
    ]
    for name in dict.fromkeys(name for row in times for name in row):
        yield pattern.format(name), [row.get(name, 0.0) for row in times]
