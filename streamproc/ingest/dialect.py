"""How a text table is laid out: its separator, its quote, and where its header and its rows start."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from streamproc.errors import StreamprocError
from streamproc.ingest.roles import JOIN, plain, positional, role_of, stated
from streamproc.settings import Settings

SPACES = " "
"""As a separator: any run of spaces and tabs."""

_SEPARATORS = (",", "\t", ";", "|", SPACES)
_LINES_ABOVE_A_HEADER = 100
_LONGEST_NAME = 80
_MOST_COLUMNS = 1000
_LETTER = re.compile(r"[^\W\d]")


@dataclass(frozen=True)
class Dialect:
    """The layout of a text table."""

    separator: str
    quote: str
    names: list[str]
    skip: int
    """The lines before the first row."""

    def fields(self, line: str) -> list[str]:
        """A line's values."""
        return _fields(line, self.separator, self.quote)


def find_dialect(lines: list[str], settings: Settings) -> Dialect:
    """The dialect in which a line names the most roles; if none does, that which makes the rows alike."""
    quote = "'" if any(re.match(r"'[^']+'[,;\t|]'", line) for line in lines[:2]) else '"'
    tables = {each: [_fields(line, each, quote) for line in lines] for each in _SEPARATORS}
    widths = {each: _usual_width(rows) for each, rows in tables.items()}
    if not (given := positional(settings)):
        wanted = {plain(part) for name in stated(settings).values() for part in (name, *name.split(JOIN))}
        scores = {
            (separator, at): (
                _roles_named(row, wanted),
                separator != SPACES,
                _width(row) == widths[separator][1],
            )
            for separator, rows in tables.items()
            for at, row in enumerate(rows[:_LINES_ABOVE_A_HEADER])
            if separator != SPACES or _width(row) == widths[SPACES][1]
        }
        separator, at = max(scores, key=scores.__getitem__)
        if scores[separator, at][0] >= 2:
            return Dialect(separator, quote, _names(tables[separator][at]), at + 1)

    def fit(separator: str) -> tuple[bool, bool, int, int]:
        rows, width = widths[separator]
        return width >= max(len(given), 3), separator != SPACES and width > 1, rows, width

    separator = max(_SEPARATORS, key=fit)
    rows, width = tables[separator], widths[separator][1]
    at = next((at for at, row in enumerate(rows) if _width(row) >= min(width, 3)), 0)
    if not given:
        return Dialect(separator, quote, _names(rows[at]), at + 1)
    if max(map(len, rows)) < len(given):
        raise StreamprocError(f"--columns names {len(given)} columns, but the rows have {width}")
    timed = [index for index, name in enumerate(given) if role_of(name) in ("time", "date")]
    is_header = not any(re.search(r"\d", value) for index in timed for value in rows[at][index : index + 1])
    return Dialect(separator, quote, [*given, *[""] * (width - len(given))], at + is_header)


def _fields(line: str, separator: str, quote: str) -> list[str]:
    text = line.replace("\t", " ").strip() if separator == SPACES else line.rstrip("\r")
    try:
        return next(csv.reader([text], delimiter=separator, quotechar=quote, skipinitialspace=True), [])
    except csv.Error:
        return []


def _width(row: list[str]) -> int:
    """How many values there are, up to the last that is not empty."""
    return next((at + 1 for at in reversed(range(len(row))) if row[at].strip()), 0)


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    return max(
        ((count, width) for width, count in Counter(map(_width, rows)).items() if width), default=(0, 0)
    )


def _roles_named(row: list[str], wanted: set[str]) -> int:
    short = [name for name in row[:_MOST_COLUMNS] if len(name) <= _LONGEST_NAME and _LETTER.search(name)]
    return len({plain(name) if plain(name) in wanted else role_of(name) for name in short} - {None})


def _names(row: list[str]) -> list[str]:
    return [name.strip() for name in row[: _width(row)]]
