"""Every setting, in groups. This package imports nothing heavy, so that `--help` is quick."""

from dataclasses import dataclass, replace
from datetime import timedelta
from difflib import get_close_matches
from typing import Self

from streamproc.errors import StreamprocError
from streamproc.settings.capacity import Capacity
from streamproc.settings.declare import declarations, flag
from streamproc.settings.gating import Gating
from streamproc.settings.kafka import Kafka
from streamproc.settings.measuring import Measuring
from streamproc.settings.reading import Reading
from streamproc.settings.serving import Serving

__all__ = ["GROUPS", "Capacity", "Gating", "Kafka", "Measuring", "Reading", "Serving", "Settings"]

GROUPS = (Measuring, Reading, Gating, Serving, Capacity, Kafka)


@dataclass(frozen=True, kw_only=True)
class Settings(Measuring, Reading, Gating, Serving, Capacity, Kafka):
    """All settings, parsed and checked. `Settings.of(slot="30m")` makes one from what a user writes."""

    def __post_init__(self) -> None:
        for group in GROUPS:
            try:
                if check := vars(group).get("check"):
                    check(self)
            except ValueError as error:
                raise StreamprocError(str(error)) from None

    @classmethod
    def of(cls, **given: object) -> Self:
        """The defaults, with `given` in place of them."""
        return cls().changed(**given)

    def changed(self, **given: object) -> Self:
        """These settings, with `given` in place of them. None leaves a setting as it is."""
        declared = declarations(self)
        parsed = {}
        for name, value in given.items():
            if name not in declared:
                hint = "".join(f"; did you mean '{near}'?" for near in get_close_matches(name, declared, 1))
                raise StreamprocError(f"there is no setting '{name}'{hint}")
            if value is not None:
                text = _as_text(value)
                try:
                    parsed[name] = declared[name].parse(text)
                except ValueError as error:
                    raise StreamprocError(f"{flag(name)} cannot be '{text}': {error}") from None
        return replace(self, **parsed)


def _as_text(value: object) -> str:
    """A TOML or Python value as it would stand on the command line."""
    match value:
        case list() | tuple():
            return ",".join(map(_as_text, value))
        case dict():
            return ",".join(f"{key}={item}" for key, item in value.items())
        case timedelta():
            return f"{value.total_seconds():f}s"
    return str(value).strip()
