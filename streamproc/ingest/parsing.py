"""From the bytes of JSON and Avro records to columns. Each record is parsed by itself."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamproc.ingest.amf import Amf
from streamproc.ingest.avro import Schemas, is_framed
from streamproc.ingest.ids import NOT_UTF8
from streamproc.ingest.layout import Columns, Layout
from streamproc.ingest.mec import Mec
from streamproc.ingest.rejects import Fault
from streamproc.ingest.splitting import DEEPEST, too_deep
from streamproc.settings import Settings

STANDARD_FEEDS: dict[str, Layout] = {"amf": Amf(), "mec": Mec()}

_EMPTY = Fault("malformed", "the record is empty")
_NOT_JSON = Fault("malformed", "the record is not valid JSON")
_NOT_AN_OBJECT = Fault("wrong_type", "the record is not an object")
_TOO_DEEP = Fault("too_deep", f"the record nests over {DEEPEST} deep")
_LIST_OF_OBJECTS = re.compile(rb"\s*\[\s*\{")
_BYTE_ORDER_MARK = "\ufeff".encode()
# Other threads get their turn between runs of this many records.
_RUN = 2048


class Parser:
    """Parses records of one layout."""

    def __init__(self, layout: Layout, settings: Settings, schemas: Schemas) -> None:
        self._layout = layout
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(layout.record).decode
        self._schemas = schemas
        self._expects_avro = bool(settings.schema_registry or settings.avro_schema)
        self._longest = settings.max_record_size
        self._too_large = Fault("too_large", f"the record is over --max-record-size, {self._longest:,} bytes")

    def columns(self, values: Sequence[bytes | None], envelope: Mapping[str, list[Any]]) -> Columns:
        """The would-be events in records, with the faults of those that cannot be read."""
        texts, refused = self._within_limits(values)
        records: list[Any] = []
        unread: list[tuple[int, Fault]] = []
        counts: dict[int, int] = {}
        rest, done = iter(texts), 0
        while done < len(texts):
            before = len(records)
            try:
                if not (self._expects_avro and is_framed(texts[done])):
                    records.extend(map(self._decode, islice(rest, _RUN)))
                    done += len(records) - before
                    continue
                next(rest)
            except msgspec.MsgspecError, UnicodeDecodeError:
                done += len(records) - before
            outcomes = [refused[done]] if done in refused else self._irregular(texts[done])
            good = [outcome for outcome in outcomes if not isinstance(outcome, Fault)]
            records += good
            if len(good) != 1 or len(outcomes) != 1:
                counts[done] = len(good)
                unread += [(done, outcome) for outcome in outcomes if isinstance(outcome, Fault)]
            done += 1
        return self._found(records, _owners(len(texts), counts), unread, envelope)

    def columns_of_data(self, data: list[Any]) -> Columns:
        """The same for records that are Python values already."""
        outcomes = [self._converted(datum) for datum in data]
        unread = [(index, outcome) for index, outcome in enumerate(outcomes) if isinstance(outcome, Fault)]
        records = [outcome for outcome in outcomes if not isinstance(outcome, Fault)]
        return self._found(records, _owners(len(data), {index: 0 for index, _ in unread}), unread, {})

    def _found(
        self,
        records: list[Any],
        owners: NDArray[np.int64] | None,
        unread: list[tuple[int, Fault]],
        envelope: Mapping[str, list[Any]],
    ) -> Columns:
        if owners is None:
            return self._layout.columns(records, envelope)
        listed = owners.tolist()
        columns = self._layout.columns(
            records, {name: [all[i] for i in listed] for name, all in envelope.items()}
        )
        columns.owners = owners if columns.owners is None else owners[columns.owners]
        columns.unread = unread + [(listed[index], fault) for index, fault in columns.unread]
        return columns

    def _within_limits(self, values: Sequence[bytes | None]) -> tuple[list[bytes], dict[int, Fault]]:
        """The records, with nothing in place of those that must not be parsed."""
        texts = cast(list[bytes], list(values))
        try:
            lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        except TypeError:
            return self._within_limits([value or b"" for value in values])
        refused: dict[int, Fault] = {}
        longest = lengths.max(initial=0)
        if longest > DEEPEST:
            refused |= {row: _TOO_DEEP for row in too_deep(texts, lengths) if not is_framed(texts[row])}
        if longest > self._longest:
            refused |= dict.fromkeys(np.flatnonzero(lengths > self._longest).tolist(), self._too_large)
        for row in refused:
            texts[row] = b""
        return texts, refused

    def _irregular(self, text: bytes) -> list[Any]:
        """The records or faults in what is not plainly one JSON record."""
        if is_framed(text):
            datum = self._schemas.read(text)
            if not isinstance(datum, bytes):
                return [datum if isinstance(datum, Fault) else self._converted(datum)]
            if too_deep([text := datum], np.array([len(datum)])):
                return [_TOO_DEEP]
        text = text.removeprefix(_BYTE_ORDER_MARK)
        if _LIST_OF_OBJECTS.match(text):
            try:
                items = msgspec.json.decode(text, type=list[msgspec.Raw])
            except msgspec.MsgspecError:
                return [_NOT_JSON]
            return [outcome for item in items for outcome in self._by_parts(bytes(item))]
        return self._by_parts(text)

    def _by_parts(self, text: bytes) -> list[Any]:
        if isinstance(whole := self._parsed(text), Fault) and whole.reason == "wrong_type":
            try:
                return [self._parsed(part) for part in self._layout.parts(text)] or [whole]
            except msgspec.MsgspecError, UnicodeDecodeError:
                pass
        return [whole]

    def _parsed(self, text: bytes) -> Any:
        try:
            return self._decode(text)
        except msgspec.ValidationError as error:
            return _misfit(error) if _is_json(text) else _NOT_JSON
        except msgspec.DecodeError:
            return _NOT_JSON if text.strip() else _EMPTY
        except UnicodeDecodeError:
            return NOT_UTF8

    def _converted(self, datum: object) -> Any:
        try:
            return msgspec.convert(datum, self._layout.record)
        except msgspec.ValidationError as error:
            return _misfit(error)


def _owners(records: int, counts: dict[int, int]) -> NDArray[np.int64] | None:
    if not counts:
        return None
    repeats = np.ones(records, np.int64)
    repeats[list(counts)] = list(counts.values())
    return np.repeat(np.arange(records), repeats)


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True


def _misfit(error: msgspec.ValidationError) -> Fault:
    """msgspec names types and the layout's own keys, and never a value."""
    what, _, where = re.sub(r"`|\[\d+\]", "", str(error)).partition(" - at $.")
    return (
        Fault("wrong_type", f"{where} does not fit: {what[0].lower()}{what[1:]}") if where else _NOT_AN_OBJECT
    )
