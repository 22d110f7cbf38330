"""Files of records: JSON, as lines or as one array, and Avro's container files."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from operator import add
from typing import Any

import msgspec
import numpy as np
lazy import fastavro
lazy from fastavro.schema import SchemaParseException

from streamproc.errors import StreamprocError
from streamproc.ingest.avro import Schemas, parse_schema
from streamproc.ingest.layout import Layout
from streamproc.ingest.mapping import Mapped, leaves
from streamproc.ingest.parsing import STANDARD_FEEDS, Parser
from streamproc.ingest.roles import plain, plan
from streamproc.ingest.sources import Source, pieces
from streamproc.ingest.splitting import Split, Splitter, too_deep
from streamproc.ingest.table import SAMPLE_ROWS, Chunk
from streamproc.settings import Settings

PIECE_BYTES = 1 << 22
_AVRO_CHUNK_RECORDS = 1 << 15
_MOST_KEYS = 2000


class _Records:
    def __init__(self, source: Source, settings: Settings) -> None:
        self._source, self._settings = source, settings
        self.names: list[str] = []
        self.description = f"{settings.feed} records"
        layout = STANDARD_FEEDS.get(settings.feed) or self._suggested_layout()
        self.time_format = layout.time_format
        self._parser = Parser(layout, settings, Schemas(settings))

    def _first_records(self) -> Iterable[Any]:
        raise NotImplementedError

    def _suggested_layout(self) -> Layout:
        """Keys have the usual names of columns, but ours win, as they would in a request."""
        values: defaultdict[str, list[str]] = defaultdict(list)
        for record in self._first_records():
            for name, value in islice(leaves(record), _MOST_KEYS):
                if name in values or len(values) < _MOST_KEYS:
                    values[name] += [] if value is None else [str(value)]
        if not values:
            return Mapped(self._settings, {})
        self.names, names = list(values), list(values)
        for feed, sign in (("amf", "reportList"), ("mec", "Notification."), ("mec", "notificationType")):
            if not self._settings.columns and "user" not in names and any(sign in name for name in names):
                raise StreamprocError(f"these look like {feed.upper()} notifications: give --feed {feed}")
        # A context may first show up past the records that were looked at.
        known = {plain(name) for name in names}
        names += [
            f"context.{name}"
            for name in self._settings.context_columns
            if not known & {plain(name), plain(f"context.{name}")}
        ]
        found = plan(names, lambda index: values[names[index]], self._settings, exact_wins=True)
        self.description = found.describe(names)
        return Mapped(
            self._settings.changed(time_format=found.time_format),
            {role: [names[at] for at in taken] for role, taken in found.taken.items()},
        )


class JsonFile(_Records):
    """A file of JSON records."""

    has_lines = True

    def chunks(self) -> Iterator[Chunk]:
        """Read the records."""
        for records, lines in self._splits(PIECE_BYTES):
            yield Chunk(self._parser.columns(records, {}), lines.__getitem__)

    def _splits(self, size: int) -> Generator[Split]:
        splitter = Splitter(self._settings.max_record_size)
        with self._source.open() as stream:
            yield from map(splitter.feed, pieces(stream, self._settings.encoding, size))
        yield splitter.feed(b"", last=True)

    def _first_records(self) -> Iterator[Any]:
        with closing(self._splits(1 << 16)) as splits:
            for record in islice((record for split in splits for record in split.records), SAMPLE_ROWS):
                if len(record) <= self._settings.max_record_size and not too_deep(
                    [record], np.array([len(record)])
                ):
                    with suppress(msgspec.MsgspecError, UnicodeDecodeError):
                        value = msgspec.json.decode(record)
                        yield from value[:1] if isinstance(value, list) else [value]


class AvroFile(_Records):
    """An object container file, which holds its own schema."""

    has_lines = False

    def chunks(self) -> Iterator[Chunk]:
        """Read the records."""
        records, first = self._records(), 0
        while data := list(islice(records, _AVRO_CHUNK_RECORDS)):
            yield Chunk(self._parser.columns_of_data(data), partial(add, first))
            first += len(data)

    def _first_records(self) -> list[Any]:
        with closing(self._records()) as records:
            return list(islice(records, SAMPLE_ROWS))

    def _records(self) -> Generator[Any]:
        with self._source.open() as stream:
            try:
                reader = fastavro.reader(stream)
                parse_schema(reader.metadata["avro.schema"])
                yield from reader
            except (ValueError, LookupError, ArithmeticError, TypeError, SchemaParseException) as error:
                raise StreamprocError(f"it cannot be read as Avro: {error}") from None
