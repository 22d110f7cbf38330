"""Settings that decide how files and records become events."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from streamproc.settings.declare import optional, secret, setting
from streamproc.settings.values import choice, duration, quantity, size, whole

FEEDS = ("native", "amf", "mec")
UNIX_UNITS = {"unix-s": 10**9, "unix-ms": 10**6, "unix-us": 10**3, "unix-ns": 1}
"""Nanoseconds in each unit of Unix time."""
_TIME_WORDS = ("day-first", "month-first", "excel", *UNIX_UNITS)
_SHORTEST_KEY = 16


def _grid(text: str) -> str:
    if match := re.fullmatch(r"h3:(\d|1[0-5])", text.lower()):
        return match[0]
    metres = quantity(text, {"m": 1, "km": 1000}, "200m or 1km, or h3:0 to h3:15")
    if metres > 10**7:
        raise ValueError("expected at most 10000km")
    return f"{metres}m"


def _columns(text: str) -> tuple[str, ...]:
    items = tuple("=".join(side.strip() for side in item.split("=", 1)) for item in text.split(",") if text)
    pairs = [item for item in items if re.fullmatch(r"[^=]+=.+", item)]
    if any("=" in item for item in items) and len(pairs) < len(items):
        raise ValueError("expected ROLE=NAME pairs, as in user=imsi,time=ts, or a name for each column")
    return items


def _time_format(text: str) -> str:
    if "%" in text:
        return text
    try:
        return choice(*_TIME_WORDS)(text)
    except ValueError as error:
        raise ValueError(f"{error}, or a pattern such as '%d/%m/%Y %H:%M'") from None


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise ValueError("expected the name of a text encoding, such as cp1252 or utf-16") from None
    return text


def _file(text: str) -> Path:
    if not (path := Path(text).expanduser()).is_file():
        raise ValueError("there is no such file")
    return path


def _registry(text: str) -> str:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError("expected an http:// or https:// address")
    return text.rstrip("/")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How input is read"""

    grid: str = setting(
        "200m", _grid, "SIZE", "Cells that coordinates fall in: squares of this side, or hexagons as h3:9."
    )
    areas: Path | None = optional(
        _file, "FILE", "CSV table of cell,area: places are then areas or edge nodes instead of cells."
    )
    feed: str = setting(
        "native",
        choice(*FEEDS),
        "NAME",
        "What JSON and Avro records are: native events, amf (3GPP TS 29.518) or mec (ETSI MEC 013).",
    )
    columns: tuple[str, ...] = setting(
        "",
        _columns,
        "LIST",
        "Where user, time, date, cell, lat, lon and contexts are. Either ROLE=NAME pairs, with NAME a "
        "column, a dotted JSON path, kafka:key or kafka:timestamp; or a name for each column in order.",
    )
    time_format: str | None = optional(
        _time_format,
        "FORMAT",
        f"How times are written, where that cannot be told: {', '.join(_TIME_WORDS)} or a strftime pattern.",
    )
    encoding: str | None = optional(
        _encoding, "NAME", "Encoding of text files that are not UTF-8, such as cp1252 or utf-16."
    )
    max_skew: int = setting("10m", duration, "DURATION", "Times further ahead of the clock are rejected.")
    max_record_size: int = setting("1MB", size, "SIZE", "Larger JSON and Avro records are rejected.")
    max_id_length: int = setting(
        "256", whole(1, 4096), "N", "Characters in a user, cell or context value; longer ones are rejected."
    )
    schema_registry: str | None = optional(
        _registry, "URL", "Registry of the schemas of Avro records in Confluent's wire format."
    )
    schema_registry_auth: str | None = secret("USER:PASSWORD for the schema registry.")
    avro_schema: Path | None = optional(
        _file, "FILE", "Schema that Avro records in Confluent's wire format were written with."
    )
    pseudonym_key: str | None = secret("Key of the pseudonyms that replace user ids at intake.")

    def check(self) -> None:
        """Raise ValueError if the settings contradict one another."""
        if self.schema_registry and self.avro_schema:
            raise ValueError("give either --schema-registry or --avro-schema, not both")
        if self.schema_registry and "@" in urlsplit(self.schema_registry).netloc:
            raise ValueError("--schema-registry holds a password: give it in --schema-registry-auth-file")
        if self.columns and self.feed != "native":
            raise ValueError(f"--feed {self.feed} has a fixed layout, so it cannot go with --columns")
        if self.pseudonym_key is not None and len(self.pseudonym_key) < _SHORTEST_KEY:
            raise ValueError(
                f"the pseudonym key has under {_SHORTEST_KEY} characters: try `openssl rand -hex 32`"
            )
