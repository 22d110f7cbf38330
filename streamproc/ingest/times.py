"""Times, from any column to microseconds since the Unix epoch."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamproc.errors import StreamprocError
from streamproc.ingest.ids import NO_VALUE
from streamproc.ingest.rejects import Fault, Faults
from streamproc.ingest.rfc3339 import ABSENT, BY_SIZE, OUT_OF_RANGE, UNREAD, read_numbers, read_texts
from streamproc.ingest.spellings import EITHER_ORDER, in_order, pattern_of, tidied
from streamproc.ingest.texts import Column, as_text_series, texts_of
from streamproc.settings.reading import UNIX_UNITS
from streamproc.settings.values import DAY

Times = NDArray[np.int64]

_WRONG_TYPE, _NO_ORDER, _CLOCK_CHANGE = range(OUT_OF_RANGE + 1, OUT_OF_RANGE + 4)
_FAULTS = {
    ABSENT: Fault("missing_field", "time is missing"),
    UNREAD: Fault("bad_time", "time is no real date, or is spelled in a way that needs --time-format"),
    _WRONG_TYPE: Fault("wrong_type", "time is neither text nor a number"),
    _NO_ORDER: Fault("bad_time", "the date may be day first or month first: say which with --time-format"),
    _CLOCK_CHANGE: Fault("bad_time", "the clocks of --timezone skip or repeat this time: give it an offset"),
}
_NOT_UNIX_TIME = Fault("bad_time", "time is before 1970, or too large to be a date")
_EXCEL_DAYS_BEFORE_1970 = 25_569
_EXACT_EXPONENT_FORM = r"^\d\.\d{8,}[eE]\+?\d\d?$|^\d(\.\d+)?e\+?09$"
_COMMON_PATTERNS = 3


class TimeReader:
    """Reads times as `--time-format` and `--timezone` say.

    `find_order` is asked whether the day or the month comes first, if a date ever makes that matter.
    """

    def __init__(
        self, time_format: str | None, zone: str, find_order: Callable[[], str | None] = lambda: None
    ) -> None:
        self._format = time_format or ""
        self._unit = UNIX_UNITS.get(self._format, BY_SIZE)
        self._zone = zone
        self._find_order: Callable[[], str | None] = (
            (lambda: time_format) if self._format.endswith("-first") else find_order
        )
        self.patterns: dict[str, None] = {}
        """The strftime patterns that have read a time so far."""
        self.used_zone = False
        """Whether any time so far named no zone."""

    def read(self, column: Column, faults: Faults) -> Times:
        """Each row's time. Rows without a valid one are marked in `faults`."""
        times = self._of_list(column) if isinstance(column, list) else self._of_series(column)
        if times.min() < 0:
            for code, fault in _FAULTS.items():
                faults.mark(times == code, fault)
            faults.mark(times < 0, _NOT_UNIX_TIME)
        return times

    def _of_list(self, values: list[Any]) -> Times:
        try:
            return self._of_texts(values)
        except TypeError:
            kinds = set(map(type, values))
        if kinds == {float} or (kinds == {int} and -(2**63) <= min(values) <= max(values) < 2**63):
            return self._of_numbers(np.array(values))
        texts = [_as_text(value) for value in values]
        times = self._of_texts([text or "" for text in texts])
        times[[text is None for text in texts]] = _WRONG_TYPE
        return times

    def _of_series(self, column: pl.Series) -> Times:
        kind = column.dtype
        if kind in (pl.String, pl.Categorical, pl.Enum) or kind.is_decimal():
            return self._of_texts(column.cast(pl.String))
        if kind in (pl.Datetime, pl.Date):
            zoned = isinstance(kind, pl.Datetime) and kind.time_zone
            return _microseconds(column, ABSENT) if zoned else self._in_zone(_microseconds(column, ABSENT))
        if not kind.is_numeric():
            return self._of_list(column.to_list())
        if kind in (pl.Float32, pl.Float16) and (column.abs() > 2**24).any():
            raise StreamprocError("the times are 32-bit floats, which lose minutes: store them in 64 bits")
        wide = column.cast(pl.Float64 if kind.is_float() else pl.Int64, strict=False)
        if not wide.has_nulls():
            return self._of_numbers(wide.to_numpy())
        return np.where(wide.is_null().to_numpy(), ABSENT, self._of_numbers(wide.fill_null(0).to_numpy()))

    def _of_numbers(self, numbers: NDArray[Any]) -> Times:
        if "%" in self._format:
            return self._of_texts(pl.Series(numbers).cast(pl.String).str.strip_suffix(".0"))
        if self._format != "excel":
            return read_numbers(numbers, self._unit)
        # A spreadsheet keeps a time to the millisecond, as a fraction of a day.
        millis = np.round((numbers - float(_EXCEL_DAYS_BEFORE_1970)) * (DAY // 1000))
        return self._in_zone(read_numbers(millis, UNIX_UNITS["unix-ms"]))

    def _of_texts(self, column: Column) -> Times:
        times, local = read_texts(texts_of(column), self._unit)
        if "%" in self._format or self._format == "excel":
            return self._as_told(as_text_series(column).str.strip_chars(), times, local)
        self._place_local(times, local)
        if len(unread := np.flatnonzero(times == UNREAD)) == len(times):
            return self._spelled(as_text_series(column))
        if len(unread):
            picked = [column[row] for row in unread.tolist()] if isinstance(column, list) else column[unread]
            times[unread] = self._spelled(as_text_series(picked))
        return times

    def _as_told(self, texts: pl.Series, standard: Times, local: NDArray[np.bool_]) -> Times:
        """RFC 3339 with a zone means one thing whatever the format, and is what `replay` sends."""
        if self._format == "excel":
            told = self._of_numbers(texts.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy())
            told[told == ABSENT] = UNREAD
        else:
            told = self._by_pattern(texts, self._format)
        plain = (standard == ABSENT) | (
            ~local & texts.str.contains(":", literal=True).fill_null(False).to_numpy()
        )
        return np.where((told == UNREAD) & plain, standard, told)

    def _spelled(self, texts: pl.Series) -> Times:
        """Most columns are spelled one way, and need no tidying. The rest is tidied once a distinct value."""
        times = np.full(len(texts), UNREAD)
        for _ in range(_COMMON_PATTERNS):
            unread = np.flatnonzero(times == UNREAD)
            if not len(unread) or not (pattern := pattern_of(texts[int(unread[0])])):
                break
            times[unread] = self._by_pattern(texts if len(unread) == len(texts) else texts[unread], pattern)
        if len(unread := np.flatnonzero(times == UNREAD)):
            rest = texts[unread]
            distinct = rest.unique()
            times[unread] = rest.replace_strict(distinct, pl.Series(self._untidy(distinct))).to_numpy()
        return times

    def _untidy(self, untidy: pl.Series) -> Times:
        texts = tidied(untidy)
        times, local = read_texts(texts_of(texts), self._unit)
        self._place_local(times, local)
        times[texts.is_in(NO_VALUE).to_numpy()] = ABSENT
        if len(rows := np.flatnonzero(texts.str.contains(_EXACT_EXPONENT_FORM).to_numpy())):
            times[rows] = read_numbers(texts[rows].cast(pl.Float64, strict=False).to_numpy(), self._unit)
        unread = np.flatnonzero(times == UNREAD)
        # Digits do not change a pattern, so one is worked out for each shape.
        shapes: defaultdict[str | None, list[int]] = defaultdict(list)
        table = pl.DataFrame({"shape": texts[unread].str.replace_all(r"\d", "1"), "row": unread})
        for shape, alike in table.group_by("shape").agg("row").iter_rows():
            shapes[pattern_of(shape)] += alike
        for pattern, alike in shapes.items():
            if pattern:
                rows = np.array(alike)
                times[rows] = self._by_pattern(texts[rows], pattern)
        return times

    def _by_pattern(self, texts: pl.Series, pattern: str) -> Times:
        if EITHER_ORDER in pattern:
            if not (order := self._find_order()):
                fits = [_parse(texts, in_order(pattern, each)) for each in ("day-first", "month-first")]
                return np.where((fits[0] == UNREAD) & (fits[1] == UNREAD), UNREAD, _NO_ORDER)
            pattern = in_order(pattern, order)
        times = _parse(texts, pattern)
        if (times != UNREAD).any():
            self.patterns[pattern] = None
        zoned = any(sign in pattern for sign in ("%z", "%:z", "%#z", "%+", "%s"))
        return times if zoned or pattern.endswith(("SZ", "fZ", "MZ", "UTC", "GMT")) else self._in_zone(times)

    def _place_local(self, times: Times, local: NDArray[np.bool_]) -> None:
        if local.any():
            self.used_zone = True
            if self._zone != "UTC":
                times[local] = self._in_zone(times[local])

    def _in_zone(self, local: Times) -> Times:
        self.used_zone = True
        if self._zone == "UTC":
            return local
        clock = pl.Series(np.maximum(local, 0)).cast(pl.Datetime("us"))
        placed = clock.dt.replace_time_zone(self._zone, ambiguous="null", non_existent="null")
        return np.where(local < 0, local, _microseconds(placed, _CLOCK_CHANGE))


def _parse(texts: pl.Series, pattern: str) -> Times:
    # Python's strftime writes a fraction as .%f, which polars would read as nanoseconds.
    try:
        parsed = texts.str.to_datetime(
            pattern.replace(".%f", "%.f"), time_unit="us", strict=False, cache=False
        )
    except pl.exceptions.PolarsError as error:
        raise StreamprocError(f"--time-format cannot be '{pattern}': {str(error).splitlines()[0]}") from None
    times = _microseconds(parsed, UNREAD)
    # %Y takes 26 for the year 26, and such a value has another pattern.
    return np.where(times < 0, UNREAD, times)


def _microseconds(moments: pl.Series, for_null: int) -> Times:
    exact = isinstance(moments.dtype, pl.Datetime) and moments.dtype.time_unit == "us"
    numbers = moments.to_physical() if exact else moments.dt.epoch("us")
    return (numbers.fill_null(for_null) if numbers.has_nulls() else numbers).to_numpy()


def _as_text(value: object) -> str | None:
    """None for a value of a type that is no time."""
    match value.item() if isinstance(value, np.number) else value:
        case str() as text:
            return text
        case None:
            return ""
        case bool():
            return None
        case int() | float() | Decimal() | date() as known if known != known:
            return ""
        case int() | Decimal() as number:
            return str(number)
        case float() as number:
            return f"{number:.9f}".removesuffix(".000000000")
        case date() as moment:
            return moment.isoformat()
    return None
