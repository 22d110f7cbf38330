"""The way in for a topic's records and for the bodies of requests."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamproc.errors import StreamprocError
from streamproc.events import Events
from streamproc.ingest.avro import HEADER_BYTES, Schemas, is_framed
from streamproc.ingest.mapping import KAFKA_KEY, KAFKA_TIMESTAMP, Mapped
from streamproc.ingest.parsing import STANDARD_FEEDS, Parser
from streamproc.ingest.registry import Registry, RegistryUnavailable
from streamproc.ingest.rejects import Reject, excerpt
from streamproc.ingest.splitting import Splitter
from streamproc.ingest.times import TimeReader
from streamproc.ingest.validation import Validator
from streamproc.settings import Settings

__all__ = ["Decoded", "Decoder", "RegistryUnavailable"]

_PIECE_BYTES = 1 << 18


class Decoded(NamedTuple):
    """What became of some records. One record may give several events and rejects, or none."""

    events: Events
    rejects: list[Reject]
    """In order, each with its record's `index`."""
    sources: NDArray[np.int64]
    """The index of each event's record."""


class Decoder:
    """Turns records into events. No record makes it raise. It is for one thread at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._validator = Validator(settings)
        schemas, mapped = Schemas(settings), Mapped(settings)
        self._registry = Registry(settings, schemas) if settings.schema_registry else None
        self._feeds = {
            name: (Parser(layout, settings, schemas), TimeReader(layout.time_format, settings.timezone))
            for name, layout in (STANDARD_FEEDS | {"native": mapped}).items()
        }
        self.wants_keys = KAFKA_KEY in mapped.wanted
        self.wants_timestamps = KAFKA_TIMESTAMP in mapped.wanted

    def records(
        self,
        values: Sequence[bytes | None],
        now: int,
        keys: Sequence[bytes | None] | None = None,
        timestamps: Sequence[int | None] | None = None,
    ) -> Decoded:
        """Decode Kafka records. `now` is in microseconds, and `timestamps` in Kafka's milliseconds."""
        envelope: dict[str, list[Any]] = {}
        if keys is not None and self.wants_keys:
            envelope[KAFKA_KEY] = [key.decode(errors="surrogateescape") if key else None for key in keys]
        if timestamps is not None and self.wants_timestamps:
            envelope[KAFKA_TIMESTAMP] = [_as_time(timestamp) for timestamp in timestamps]
        return self._decode(values, now, self._settings.feed, envelope)

    def body(self, body: bytes, now: int, feed: str | None = None, most: int | None = None) -> Decoded:
        """Decode one object, an array, or one object a line. Raises StreamprocError past `most` records."""
        splitter, values = Splitter(self._settings.max_record_size), []
        for start in range(0, len(body), _PIECE_BYTES):
            end = start + _PIECE_BYTES
            values += splitter.feed(body[start:end], last=end >= len(body)).records
            if most is not None and len(values) > most:
                raise StreamprocError(f"the request has over {most:,} records: send fewer at a time")
        return self._decode(values, now, feed or self._settings.feed, {})

    async def fetch_schemas(self, values: Sequence[bytes | None]) -> None:
        """Call before `records`. Raises RegistryUnavailable; call again until it does not."""
        if self._registry:
            headers = {value[:HEADER_BYTES] for value in values if value}
            await self._registry.fetch(filter(is_framed, headers))

    def _decode(
        self, values: Sequence[bytes | None], now: int, feed: str, envelope: dict[str, list[Any]]
    ) -> Decoded:
        parser, clock = self._feeds[feed]
        columns = parser.columns(values, envelope)
        valid, faults = self._validator.check(columns, clock, now)
        owners = np.arange(columns.rows) if columns.owners is None else columns.owners
        bad = columns.unread + [(int(owners[row]), fault) for row, fault in faults.listed()]
        rejects = [
            Reject(reason=reason, message=message, index=index, record=excerpt(values[index], self._settings))
            for index, (reason, message) in sorted(bad)
        ]
        sources = owners if valid.rows is None else owners[valid.rows]
        return Decoded(self._validator.events(valid), rejects, sources)


def warm_up() -> None:
    """Load or compile the kernels, so that the first records do not wait for that."""
    decoder = Decoder(Settings())
    for event in (b'"time":1,"lat":1.5,"lon":1.5', b'"time":"1","cell":"A"'):
        decoder.body(b'{"user":"%s",%s}' % (b"u" * 64, event) * 16, 10**6)


def _as_time(timestamp: int | None) -> int | None:
    """Kafka gives -1 for no timestamp."""
    return timestamp if timestamp is not None and timestamp >= 0 else None
