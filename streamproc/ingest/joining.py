"""Roles that a source spreads over several columns."""

from collections.abc import Callable, Sequence

import polars as pl

from streamproc.ingest.ids import IdRule, as_series
from streamproc.ingest.rejects import Faults
from streamproc.ingest.texts import Column, as_text_series

_ANY_LENGTH = 2**31


def assembled(
    parts: Callable[[str], Sequence[Column]], untyped: bool = False
) -> Callable[[str], Column | None]:
    """Give each role as one column, from a function that gives the columns that make it up."""

    def get(role: str) -> Column | None:
        found = parts(role)
        if role == "time" and (both := [*parts("date"), *found]):
            return _joined_time(both[0], both[1]) if len(both) > 1 else both[0]
        if len(found) > 1:
            return _joined_id(found, IdRule(role, _ANY_LENGTH, untyped))
        return found[0] if found else None

    return get


def _joined_id(parts: Sequence[Column], rule: IdRule) -> pl.Series:
    """The parts with hyphens between them; nothing if one is missing or bad."""
    texts = [as_series(rule.labels(part, Faults(len(part)))) for part in parts]
    return pl.select(pl.concat_str(texts, separator="-")).to_series()


def _joined_time(dates: Column, clocks: Column) -> pl.Series:
    day, clock = _as_text(dates), _as_text(clocks)
    if day.str.contains(":", literal=True).any():
        day = day.str.replace(r"[ T]0?0:00(:00(\.0+)?)?Z?$", "")
    return day + " " + clock


def _as_text(column: Column) -> pl.Series:
    """An empty part is null, or a row without its time of day would read as midnight."""
    if isinstance(column, pl.Series) and column.dtype.is_temporal():
        patterns: dict[object, str] = {pl.Time: "%H:%M:%S%.6f", pl.Date: "%Y-%m-%d", pl.Datetime: "%Y-%m-%d"}
        pattern = patterns.get(column.dtype.base_type())
        column = column.dt.to_string(pattern) if pattern else column
    return as_text_series(column).str.strip_chars().replace("", None)
