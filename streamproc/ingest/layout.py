"""What every source hands to validation, and what a layout of JSON or Avro records must provide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from streamproc.ingest.rejects import Fault
from streamproc.ingest.texts import Column


@dataclass
class Columns:
    """What a source found in some records, with a row for each would-be event."""

    rows: int
    get: Callable[[str], Column | None]
    """The values of a role, or of a context by its `context_role`; None if the source has none at all."""
    owners: NDArray[np.int64] | None = None
    """The record that each row is from; None if each record gave one row."""
    unread: list[tuple[int, Fault]] = field(default_factory=list)
    """Records, or parts of them, that gave a fault in place of a row."""
    ignored: int = 0
    """Reports that are valid, but not of a location."""
    untyped: bool = False
    age: NDArray[np.int64] | None = None
    """How long before its stated time each event took place."""


def context_role(name: str) -> str:
    """A context's role. It may be called `date`, and still not be the date."""
    return f"context {name}"


class Layout(Protocol):
    """Where a kind of record keeps its events."""

    @property
    def record(self) -> type:
        """The type that msgspec decodes a record to."""

    @property
    def time_format(self) -> str | None:
        """How its times are written, in the words of `--time-format`."""

    def columns(self, records: list[Any], envelope: Mapping[str, list[Any]]) -> Columns:
        """The events in decoded records. `envelope` has each one's Kafka key and timestamp, if asked for."""

    def parts(self, record: bytes) -> list[bytes]:
        """For a record that does not fit the type: a record for each report in it, or none."""
