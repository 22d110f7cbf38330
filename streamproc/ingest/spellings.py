"""Dates as people and other programs write them: the strftime pattern that a value calls for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from streamproc.errors import StreamprocError

EITHER_ORDER = "%?"
"""Stands for the day and for the month in a pattern, where only the whole column can tell which is first."""

_LONGEST = 64
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NUMBERED = r"^\s*(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)(?:\D|$)"
_CLOCK = re.compile(r"(?<![\d+:])\d\d?:\d\d(:\d\d(\.\d+)?)?( [ap]m\b)?", re.IGNORECASE)
_OFFSET = re.compile(r"(?<=[\sSMfp])[+-]\d\d(:?\d\d)?(?=$| \d{4}$)")
_DATES = [
    (re.compile(date, re.IGNORECASE), pattern)
    for date, pattern in (
        (r"^\d{4}([-/.] ?)\d\d?\1\d\d?(?!\d)", r"%Y\1%m\1%d"),
        (r"(?<!\d)\d\d?([-/. ] ?)\d\d?\1\d{4}(?!\d)", rf"{EITHER_ORDER}\1{EITHER_ORDER}\1%Y"),
        (r"(?<!\d)\d\d?([/.])\d\d?\1\d\d(?!\d)", rf"{EITHER_ORDER}\1{EITHER_ORDER}\1%y"),
        (rf"(?<!\d)\d\d?(\.? |[-/]?)(?:{_MONTHS})([-/ ]?|, )\d{{4}}", r"%d\1%b\2%Y"),
        (rf"(?<!\d)\d\d?([-/ ]?)(?:{_MONTHS})\1\d\d(?!\d)", r"%d\1%b\1%y"),
        (rf"\d{{4}}([-/ ])(?:{_MONTHS})\1\d\d?", r"%Y\1%b\1%d"),
        (rf"(?:{_MONTHS}) \d\d?(,? (?:%\S+ )*)\d{{4}}", r"%b %d\1%Y"),
        (r"^\d{8}([T _-])\d{6}(\.\d+)?", r"%Y%m%d\1%H%M%S%.f"),
        (r"^\d{8}([T _-])\d{4}(?!\d)", r"%Y%m%d\1%H%M"),
        (r"^\d{8}(?=[T ]%)", "%Y%m%d"),
    )
]
_TIDYING = (
    (r"[\s\u{a0}\u{202f}]+", " "),
    (r"^[ ']+| $| ?\([^)]*\) ?$|\[[\w/+-]+\]$", ""),
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (rf"(?i)\b({_MONTHS})(uary|ruary|ch|il|e|y|ust|tember|t|ober|ember)?\b\.?", "${1}"),
    (r"(?i)(\d)(st|nd|rd|th)\b|(\d),? at\b", "${1}${3}"),
    (r"(?i)(\d) ?([ap])\.?m\b\.?", "${1} ${2}m"),
    (r"(?i)(utc|gmt)([+-]\d\d)", "${2}"),
    (r"(?i)(\d) ?z$|([^+-]....) (?:utc|gmt)\b", "${1}${2} +0000"),
    (r"(:\d\d),(\d)", "${1}.${2}"),
)
# A few dates of the other order are bad rows. More than this share, and no date in the column is certain.
_STRAY_SHARE = 0.01


def tidied(texts: pl.Series) -> pl.Series:
    """Dates without what no pattern follows: odd spaces, weekdays, ordinals, long months, names of UTC."""
    tidy = pl.first()
    for untidy, replacement in _TIDYING:
        tidy = tidy.str.replace_all(untidy, replacement)
    return texts.to_frame().select(tidy).to_series()


def pattern_of(text: str) -> str | None:
    """The pattern of a tidy date; None if it is no date that can be told.

    >>> pattern_of("Mar 12 00:09:00 +0000 2026"), pattern_of("3/12/26 9:05 pm"), pattern_of("soon")
    ('%b %d %H:%M:%S %#z %Y', '%?/%?/%y %I:%M %p', None)
    """
    if len(text) > _LONGEST or "%" in text:
        return None
    rest = _OFFSET.sub("%#z", _CLOCK.sub(_clock_pattern, text, 1), 1)
    for date, replacement in _DATES:
        pattern, found = date.subn(replacement, rest, 1)
        if found:
            pattern = _OFFSET.sub("%#z", pattern, 1)
            return pattern if re.fullmatch(r"(%[.#]?[\w?]|[-/.,:_ T])+", pattern) else None
    return None


def in_order(pattern: str, order: str) -> str:
    """Settle a pattern's day and month, for 'day-first' or 'month-first'."""
    first, second = ("%d", "%m") if order == "day-first" else ("%m", "%d")
    return pattern.replace(EITHER_ORDER, first, 1).replace(EITHER_ORDER, second, 1)


def _clock_pattern(clock: re.Match[str]) -> str:
    seconds = ":%S%.f" if clock[2] else ":%S" if clock[1] else ""
    return f"%I:%M{seconds} %p" if clock[3] else f"%H:%M{seconds}"


@dataclass
class _Evidence:
    rows: int = 0
    example: str = ""


def _numbered_dates(column: pl.Series) -> pl.DataFrame:
    """Each date of the form 12/03/2026, and how often it occurs. Most come first, and few are distinct."""
    starts = column.str.head(len("12/03/2026 ")).drop_nulls().value_counts(name="rows")
    if not starts.to_series().str.contains(r"^(\d\d?[-/.]\d\d?[-/.]\d\d|\d{4}|\s*$)").all():
        anywhere = column.str.extract(r"(?:^|[\s'])(\d\d?[-/. ] ?\d\d?[-/. ] ?\d{2,4})(?:[^\d:]|$)")
        starts = anywhere.drop_nulls().value_counts(name="rows")
    return starts.sort(pl.first())


def order_of(columns: Iterable[tuple[str, pl.Series]]) -> str | None:
    """Whether dates such as 12/03/2026 are 'day-first' or 'month-first', from all the named `columns`.

    None if that cannot be told, but such dates are so few that they are merely bad rows.
    """
    day_first, month_first, either = _Evidence(), _Evidence(), _Evidence()
    rows = 0
    for name, column in columns:
        rows += len(column)
        for date, count in _numbered_dates(column).iter_rows():
            if match := re.match(_NUMBERED, date):
                first, second = int(match[1]), int(match[2])
                if first != second and 1 <= min(first, second) <= 12 and max(first, second) <= 31:
                    evidence = day_first if first > 12 else month_first if second > 12 else either
                    evidence.rows += count
                    evidence.example = evidence.example or f"{date[: match.end(3)].strip()} in {name}"
    fewer, more = sorted((day_first.rows, month_first.rows))
    way_out = "give --time-format day-first or --time-format month-first"
    if fewer > more * _STRAY_SHARE:
        raise StreamprocError(
            f"dates come both day first ({day_first.example}) and month first ({month_first.example}): "
            f"write them one way, or {way_out}"
        )
    if more or not either.rows:
        return "month-first" if month_first.rows > day_first.rows else "day-first"
    if either.rows > rows * _STRAY_SHARE:
        raise StreamprocError(
            f"{either.example} may be day first or month first, and no date tells: {way_out}"
        )
    return None
