"""Compiled readers of the two kinds of time that events carry: RFC 3339 and Unix numbers.

They take each value by itself, so fractions, offsets and units may differ from row to row.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import Pointer, inlined, kernel, pointer_to
from streamproc.ingest.texts import Texts, address_of, text_at
from streamproc.settings.values import DAY, HOUR, MINUTE, SECOND

ABSENT, UNREAD, OUT_OF_RANGE = range(-(2**63), -(2**63) + 3)
"""What stands in place of a time."""
BY_SIZE = 0
"""The unit of Unix numbers when each one's size tells it."""

_LAST = 253_402_300_800 * SECOND
_MOST_DIGITS = 19
_DAYS_BEFORE_MONTH = (0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365)
_DAYS_BEFORE_1970 = 719_162
_ZERO, _DASH, _PLUS, _COLON, _DOT, _COMMA, _SPACE, _T, _Z = b"0-+:., tz"
_LOWER_CASE = 0x20


def read_texts(texts: Texts, unit: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Microseconds since the epoch, and which of them name no zone. `unit` is in nanoseconds."""
    times, local = np.empty(texts.rows, np.int64), np.zeros(texts.rows, np.bool_)
    _read_texts(texts.views, texts.buffers, unit, times, local)
    return times, local


def read_numbers(numbers: NDArray[Any], unit: int) -> NDArray[np.int64]:
    """Microseconds since the epoch, from int64 or float64. `unit` is in nanoseconds."""
    packed, times = np.ascontiguousarray(numbers), np.empty(len(numbers), np.int64)
    _read_numbers(address_of(packed), packed.dtype == np.float64, unit, times)
    return times


@inlined
def _unix(whole: int, fraction: float, unit: int) -> int:
    """By size, seconds reach the year 5138, and the smaller units start in 1973."""
    if unit == BY_SIZE:
        unit = 10**9 if whole < 10**11 else 10**6 if whole < 10**14 else 10**3 if whole < 10**17 else 1
    if unit == 1:
        return whole // 1000 if whole >= 0 else OUT_OF_RANGE
    scale = unit // 1000
    if whole < 0 or float(whole) * scale >= _LAST:
        return OUT_OF_RANGE
    return whole * scale + int(fraction * scale + 0.5)


@inlined
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


@inlined
def _two_digits(text: Pointer, at: int) -> int:
    """Far below zero unless both are digits."""
    tens, units = int(text[at]) - _ZERO, int(text[at + 1]) - _ZERO
    return tens * 10 + units if (tens >= 0) & (tens <= 9) & (units >= 0) & (units <= 9) else -(10**6)


@inlined
def _number(text: Pointer, length: int, unit: int) -> int:
    at = whole = 0
    while at < length and _is_digit(text[at]):
        whole = whole * 10 + int(text[at]) - _ZERO
        at += 1
    if at == 0:
        return UNREAD
    fits = at <= _MOST_DIGITS
    fraction, worth = 0.0, 0.1
    # A comma before three digits may as well separate thousands.
    if at < length and (text[at] == _DOT or (text[at] == _COMMA and (at > 3 or length - at != 4))):
        at += 1
        while at < length and _is_digit(text[at]):
            fraction += (int(text[at]) - _ZERO) * worth
            worth /= 10
            at += 1
    return UNREAD if at < length else _unix(whole, fraction, unit) if fits else OUT_OF_RANGE


@inlined
def _date(text: Pointer) -> int:
    year = _two_digits(text, 0) * 100 + _two_digits(text, 2)
    month, day = _two_digits(text, 5), _two_digits(text, 8)
    if year < 1 or not 1 <= month <= 12 or day < 1:
        return UNREAD
    leap = (year & 3 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    day_of_year = _DAYS_BEFORE_MONTH[month - 1] + (leap & (month > 2)) + day
    if day_of_year > _DAYS_BEFORE_MONTH[month] + (leap & (month >= 2)):
        return UNREAD
    past = year - 1
    return (past * 365 + past // 4 - past // 100 + past // 400 + day_of_year - 1 - _DAYS_BEFORE_1970) * DAY


@inlined
def _offset(text: Pointer, at: int, length: int) -> int:
    """Z, ±hh, ±hhmm or ±hh:mm, up to the end."""
    left = length - at
    if left == 1 and text[at] | _LOWER_CASE == _Z:
        return 0
    shaped = left == 3 or left == 5 or (left == 6 and text[at + 3] == _COLON)
    if not shaped or (text[at] != _PLUS and text[at] != _DASH):
        return UNREAD
    hours, minutes = _two_digits(text, at + 1), _two_digits(text, length - 2) if left > 3 else 0
    if not (0 <= hours < 24 and 0 <= minutes < 60):
        return UNREAD
    return (hours * HOUR + minutes * MINUTE) * (1 if text[at] == _PLUS else -1)


@inlined
def _date_time(text: Pointer, length: int) -> tuple[int, bool]:
    midnight = _date(text)
    if midnight == UNREAD or length == 10:
        return midnight, midnight != UNREAD
    if length < 16 or (text[10] | _LOWER_CASE != _T and text[10] != _SPACE) or text[13] != _COLON:
        return UNREAD, False
    hour, minute, second, micros, at = _two_digits(text, 11), _two_digits(text, 14), 0, 0, 16
    if length >= 19 and text[at] == _COLON:
        second, at = _two_digits(text, 17), 19
        if at + 1 < length and (text[at] == _DOT or text[at] == _COMMA) and _is_digit(text[at + 1]):
            at, worth = at + 1, SECOND
            while at < length and _is_digit(text[at]):
                worth //= 10
                micros += (int(text[at]) - _ZERO) * worth
                at += 1
    offset = _offset(text, at + (text[at] == _SPACE), length) if at < length else 0
    if offset == UNREAD or not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60):
        return UNREAD, False
    # Unix time has no leap second, so one counts as the second before it.
    return midnight + hour * HOUR + minute * MINUTE + min(second, 59) * SECOND + micros - offset, at == length


@kernel
def _read_texts(
    views: int, buffers: NDArray[np.int64], unit: int, times: NDArray[np.int64], local: NDArray[np.bool_]
) -> None:
    for row in range(len(times)):
        address, length = text_at(views, buffers, row)
        text = pointer_to(address, np.uint8)
        if length >= 10 and text[4] == _DASH and text[7] == _DASH:
            times[row], local[row] = _date_time(text, length)
        else:
            times[row] = _number(text, length, unit) if length else ABSENT


@kernel
def _read_numbers(address: int, floats: bool, unit: int, times: NDArray[np.int64]) -> None:
    for row in range(len(times)):
        number = pointer_to(address, np.float64)[row]
        if not floats:
            times[row] = _unix(pointer_to(address, np.int64)[row], 0.0, unit)
        elif 0 <= number < 2.0**63:
            times[row] = _unix(int(number), number - int(number), unit)
        else:
            times[row] = ABSENT if np.isnan(number) else OUT_OF_RANGE
