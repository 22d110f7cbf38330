"""What a file or a frame is to the reader, whatever its format."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from streamproc.ingest.layout import Columns

SAMPLE_ROWS = 1000
"""How many of the first rows are looked at to tell the layout."""


class Chunk(NamedTuple):
    """A run of records."""

    columns: Columns
    position: Callable[[int], int]
    """A record's line in a text file, from 1, or else its index in the table, from 0."""


class Table(Protocol):
    """A source whose layout is known. Making one raises StreamprocError if it cannot be told."""

    names: list[str]
    """Its columns, or the keys of its first records."""
    description: str
    """Which column is taken for what."""
    time_format: str | None
    has_lines: bool

    def chunks(self) -> Iterator[Chunk]:
        """Read it from the start, a bounded amount at a time."""
