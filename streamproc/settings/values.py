"""Readers of the values that settings take. Times and durations are whole microseconds throughout."""

import math
import re
from collections.abc import Callable, Mapping
from zoneinfo import available_timezones

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_DURATIONS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "min": MINUTE, "s": SECOND, "ms": 1000}
_SIZES = {"kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30, "b": 1}
_LONGEST = 36_500 * DAY


def quantity(text: str, units: Mapping[str, int], example: str) -> int:
    """A positive number followed by one of `units`, as a count of the unit that is worth 1."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]+)", text.lower())
    if not match or match[2] not in units or (amount := round(float(match[1]) * units[match[2]])) < 1:
        raise ValueError(f"expected a positive amount with its unit, such as {example}")
    return amount


def duration(text: str) -> int:
    """Microseconds, from text such as `30m`."""
    length = quantity(text, _DURATIONS, "10s, 30m, 1h or 14d")
    if length > _LONGEST:
        raise ValueError("expected at most 100 years")
    return length


def duration_or(word: str) -> Callable[[str], int | None]:
    """A reader of durations that takes `word` for None."""

    def parse(text: str) -> int | None:
        try:
            return None if text.lower() == word else duration(text)
        except ValueError as error:
            raise ValueError(f"{error}, or '{word}'") from None

    return parse


def duration_text(length: int) -> str:
    """A duration as a user would write it."""
    for unit in ("d", "h", "m", "s"):
        if length % _DURATIONS[unit] == 0:
            return f"{length // _DURATIONS[unit]}{unit}"
    return f"{length / 1000:.3f}".rstrip("0").rstrip(".") + "ms"


def size(text: str) -> int:
    """Bytes, from text such as `5GB`."""
    return quantity(text, _SIZES, "16MB or 5GB")


def whole(least: int, most: int = 2**31 - 1) -> Callable[[str], int]:
    """A reader of whole numbers in a range."""

    def parse(text: str) -> int:
        if not re.fullmatch(r"\d[\d_]*", text) or not least <= int(text) <= most:
            raise ValueError(f"expected a whole number from {least} to {most}")
        return int(text)

    return parse


def number(least: float, most: float = math.inf) -> Callable[[str], float]:
    """A reader of finite numbers in a range."""

    def parse(text: str) -> float:
        if not re.fullmatch(r"-?(\d+\.?\d*|\.\d+)(e-?\d\d?)?", text) or not least <= float(text) <= most:
            limit = f"from {least:g} to {most:g}" if most < math.inf else f"of at least {least:g}"
            raise ValueError(f"expected a number {limit}")
        return float(text)

    return parse


def choice(*words: str) -> Callable[[str], str]:
    """A reader of one of `words`, in any letter case."""

    def parse(text: str) -> str:
        for word in words:
            if word.lower() == text.lower():
                return word
        raise ValueError(f"expected one of {', '.join(words)}")

    return parse


def names(text: str) -> tuple[str, ...]:
    """The distinct items of a comma-separated list."""
    return tuple(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))


def zone(text: str) -> str:
    """The name of an IANA time zone."""
    if text.upper() == "UTC":
        return "UTC"
    for name in available_timezones():
        if name.lower() == text.lower():
            return name
    raise ValueError("expected an IANA time zone, such as UTC or Europe/Paris")
