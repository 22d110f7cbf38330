"""A batch as bytes: the pack that crosses Kafka, and the segment that is stored. See docs/storage.md."""

import struct
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cramjam
import msgspec
import numpy as np
from numpy.typing import NDArray

from streamproc.engine.batch import Batch, marker
from streamproc.errors import StreamprocError
from streamproc.events import Events, Labels
from streamproc.settings.declare import variable
from streamproc.store.columns import Layout, from_planes, to_planes

VERSION = 1
LARGEST = 512 * 1024
"""Half of what a broker accepts by default."""

_MAGIC = b"SPSG"
# Magic, version, whether it is merged, revision, the body's length and CRC-32; then a CRC-32 of those.
_FIELDS = struct.Struct("<4sHHqII")
HEADER_BYTES = _FIELDS.size + 4
# A plane at least this long is worth a zstd frame, and so a code table, of its own.
_OWN_FRAME = 8192
_FAST, _TIGHT = 1, 3


class DamagedError(StreamprocError):
    """The bytes are not what was written."""


class StoreFullError(StreamprocError):
    """A store has no room for a segment. Nothing in it is lost, and the write may be tried again."""


@dataclass(frozen=True, slots=True)
class Segment:
    """A decoded segment. It is `merged` if it is part of a snapshot, and not of what came after one."""

    batch: Batch
    revision: int = 0
    merged: bool = False


class _Contents(msgspec.Struct, array_like=True):
    """All but the planes. The columns: user, cell, each context, time // unit, time % unit, arrival."""

    fingerprint: dict[str, str]
    names: list[list[str]]
    contexts: list[str]
    unit: int
    arrived: int | None
    columns: list[Layout]
    erasures: list[tuple[bytes, int]]
    key_check: bytes


_encode_contents = msgspec.msgpack.encode
_decode_contents = msgspec.msgpack.Decoder(_Contents).decode


class Codec:
    """Writes and reads the segments of one service. Safe to call from any thread.

    `fingerprint` holds, by flag, the settings that stored rows depend on. Segments that were written under
    others are refused, and so are erasure markers that were made with another key.
    """

    def __init__(self, fingerprint: Mapping[str, str], slot: int | None, marker_key: bytes) -> None:
        self._fingerprint = dict(fingerprint)
        self._slot = slot or 1
        self._key_check = marker("", marker_key)[:4]

    def encode(self, batch: Batch, revision: int = 0, *, merged: bool = False) -> list[bytes]:
        """One segment, or as many as keep each under `LARGEST`. A merged batch is best sorted by user."""
        body = self._body(batch, merged)
        pieces = len(body) * 5 // 4 // LARGEST + 1
        if HEADER_BYTES + len(body) <= LARGEST or max(len(batch.events), len(batch.erasures)) < 2:
            return [_header(merged, revision, len(body), zlib.crc32(body)) + body]
        return [data for part in _split(batch, pieces) for data in self.encode(part, revision, merged=merged)]

    def decode(self, data: bytes, place: str) -> Segment:
        """Read one segment. `place` names it in errors: a file and byte, or a topic and offset."""
        merged, revision, length, checksum = _read_header(data, place)
        body = memoryview(data)[HEADER_BYTES:]
        if len(body) < length:
            raise DamagedError(damage(place, "it is cut short"))
        if zlib.crc32(body) != checksum:
            raise DamagedError(damage(place, "its checksum does not match"))
        raw = memoryview(bytes(cramjam.zstd.decompress(body)))
        start = 4 + int.from_bytes(raw[:4], "little")
        contents = _decode_contents(raw[4:start])
        self._check(contents, place)
        columns = []
        for layout in contents.columns:
            columns.append(from_planes(layout, raw[start:]))
            start += layout.count * layout.width
        user, cell, *context = (
            Labels(np.fromiter(names, object, len(names)), codes.astype(np.int32))
            for names, codes in zip(contents.names, columns, strict=False)
        )
        units, offsets, arrivals = columns[-3:]
        time = units * contents.unit + offsets if contents.unit > 1 else units
        events = Events(user, time, cell, dict(zip(contents.contexts, context, strict=True)))
        arrived = arrivals if contents.arrived is None else contents.arrived
        return Segment(Batch(events, arrived, dict(contents.erasures)), revision, bool(merged))

    def _body(self, batch: Batch, merged: bool) -> bytes:
        # Unused names go: they may be those of rejected records or erased users.
        batch = _take(batch, slice(None), batch.erasures)
        events = batch.events
        labels = [events.user, events.cell, *events.context.values()]
        # Along one user's log the slot mostly steps by one, and only the time within it is hard to guess.
        unit = self._slot if merged else 1
        units = events.time // unit if unit > 1 else events.time
        offsets = events.time - units * unit if unit > 1 else _NOTHING
        arrived, arrivals = (
            (None, batch.arrived) if isinstance(batch.arrived, np.ndarray) else (int(batch.arrived), _NOTHING)
        )
        columns = [
            to_planes(events.user.codes, differences=True),
            *(to_planes(column.codes) for column in labels[1:]),
            to_planes(units, differences=True),
            to_planes(offsets),
            to_planes(arrivals),
        ]
        contents = _encode_contents(
            _Contents(
                self._fingerprint,
                [column.names.tolist() for column in labels],
                list(events.context),
                unit,
                arrived,
                [layout for layout, _ in columns],
                list(batch.erasures.items()),
                self._key_check,
            )
        )
        parts = [len(contents).to_bytes(4, "little") + contents]
        parts += [plane for _, planes in columns for plane in planes]
        frames = parts if len(events) >= _OWN_FRAME else [b"".join(parts)]
        return b"".join([cramjam.zstd.compress(frame, _TIGHT if merged else _FAST) for frame in frames])

    def _check(self, contents: _Contents, place: str) -> None:
        stored, wanted = contents.fingerprint, self._fingerprint
        if stored != wanted:
            changed = [name for name in {**stored, **wanted} if stored.get(name) != wanted.get(name)]
            then, now = (
                ", ".join(f"{name} {values.get(name, 'unset')}" for name in changed)
                for values in (stored, wanted)
            )
            raise StreamprocError(
                f"{place} was written with {then}, and this run has {now}. Stored observations cannot be "
                "converted: go back to the stored settings, or start with new state (another --state-dir, or "
                "on Kafka another --group) and replay the events"
            )
        if contents.erasures and contents.key_check != self._key_check:
            raise StreamprocError(
                f"{place} holds erasure markers that were made with another key, so erased users could come "
                f"back: set {variable('erasure_key')} as it was then"
            )


_NOTHING: NDArray[np.int64] = np.empty(0, np.int64)


def with_revision(data: bytes, revision: int, place: str) -> bytes:
    """A segment with another revision, at the cost of a copy: how a pack becomes a stored segment."""
    merged, _, length, checksum = _read_header(data, place)
    return _header(merged, revision, length, checksum) + memoryview(data)[HEADER_BYTES:]


def segment_length(header: bytes, place: str) -> int:
    """The length of the whole segment that starts with these `HEADER_BYTES` bytes."""
    return HEADER_BYTES + _read_header(header, place)[2]


def _header(merged: int, revision: int, length: int, checksum: int) -> bytes:
    fields = _FIELDS.pack(_MAGIC, VERSION, merged, revision, length, checksum)
    return fields + zlib.crc32(fields).to_bytes(4, "little")


def _read_header(data: bytes, place: str) -> tuple[int, int, int, int]:
    if len(data) < HEADER_BYTES:
        raise DamagedError(damage(place, "it is cut short"))
    magic, version, merged, revision, length, checksum = _FIELDS.unpack_from(data)
    if magic != _MAGIC:
        raise DamagedError(damage(place, "it does not start as a streamproc segment does"))
    if version > VERSION:
        raise newer_format(place, version, VERSION)
    if zlib.crc32(data[: _FIELDS.size]).to_bytes(4, "little") != data[_FIELDS.size : HEADER_BYTES]:
        raise DamagedError(damage(place, "its header's checksum does not match"))
    return merged, revision, length, checksum


def newer_format(place: str, found: int, known: int) -> StreamprocError:
    """The refusal of state that a later version wrote."""
    return StreamprocError(
        f"{place} has format {found}, and this streamproc reads up to format {known}: upgrade streamproc"
    )


def damage(place: str, cause: str) -> str:
    """The refusal of state that is not as it was written."""
    return (
        f"{place} is damaged: {cause}. Restore the state from a backup, or start anew and replay the events"
    )


def _take(batch: Batch, rows: slice, erasures: Mapping[bytes, int]) -> Batch:
    arrived = batch.arrived
    if isinstance(arrived, np.ndarray):
        arrived = arrived[np.bincount(batch.events.user.codes[rows], minlength=len(arrived)) > 0]
    return Batch(batch.events.take(rows), arrived, erasures)


def _split(batch: Batch, pieces: int) -> Iterator[Batch]:
    erasures = list(batch.erasures.items())
    count = len(batch.events)
    for k in range(pieces):
        part = _take(batch, slice(count * k // pieces, count * (k + 1) // pieces), dict(erasures[k::pieces]))
        if len(part.events) or part.erasures:
            yield part
