"""Avro records in Confluent's wire format: a zero byte, a schema's id in four bytes, and the datum."""

import json
from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

lazy import fastavro
lazy from fastavro.schema import SchemaParseException, UnknownType

from streamproc.errors import StreamprocError
from streamproc.ingest.rejects import Fault
from streamproc.ingest.splitting import DEEPEST
from streamproc.settings import Settings

HEADER_BYTES = 5
JSON = "JSON"
"""Stands for the schema of records that are JSON after their header."""

_NOT_ITS_SCHEMA = Fault("malformed", "the Avro record does not fit its schema")
_NO_SOURCE = Fault("unknown_schema", "the record is Avro: give --schema-registry or --avro-schema")
_NOT_FETCHED = Fault("unknown_schema", "records of a schema registry are only taken from a topic")


def is_framed(record: bytes) -> bool:
    """Whether a record is in the wire format. No JSON starts with a zero byte."""
    return len(record) >= HEADER_BYTES and record[0] == 0


class Schemas:
    """The writers' schemas, by the header that names them."""

    def __init__(self, settings: Settings) -> None:
        self.known: dict[bytes, Any] = {}
        """A parsed schema, JSON, or the Fault of records that name this one."""
        self._otherwise: Any = _NOT_FETCHED if settings.schema_registry else _NO_SOURCE
        if settings.avro_schema:
            self._otherwise = _read_schema(settings.avro_schema)

    def read(self, record: bytes) -> Any:
        """The datum in a framed record, as Python values or as JSON bytes; or else a Fault."""
        schema = self.known.get(record[:HEADER_BYTES], self._otherwise)
        if isinstance(schema, Fault):
            return schema
        if schema is JSON:
            return record[HEADER_BYTES:]

        stream = BytesIO(record)
        stream.seek(HEADER_BYTES)
        try:
            datum = fastavro.schemaless_reader(stream, schema)
        except EOFError, ValueError, LookupError, ArithmeticError, MemoryError:
            return _NOT_ITS_SCHEMA
        return datum if stream.tell() == len(record) and not isinstance(datum, bytes) else _NOT_ITS_SCHEMA


def parse_schema(text: str, referenced: Iterable[str] = ()) -> Any:
    """A schema that is safe to read with, given the schemas that it refers to. Raises ValueError."""
    named: dict[str, Any] = {}
    try:
        for each in (*referenced, text):
            schema = fastavro.parse_schema(json.loads(each), named_schemas=named)
    except (
        SchemaParseException,
        UnknownType,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ):
        raise ValueError("it is not an Avro schema") from None
    check_bounded(schema, named)
    return schema


def check_bounded(schema: Any, named: Mapping[str, Any]) -> None:
    """Raise ValueError if a few bytes could make the reader recurse or loop without end."""
    measured: dict[str, tuple[int, bool]] = {}

    def measure(part: Any, depth: int) -> tuple[int, bool]:
        """How deep a type nests, and whether it can take no bytes."""
        if depth > 2 * DEEPEST:
            raise ValueError(f"it is recursive, or nests over {DEEPEST} deep")
        if isinstance(part, str):
            if part in named and part not in measured:
                measured[part] = measure(named[part], depth)
            return measured.get(part, (0, part == "null"))
        if isinstance(part, list):
            return max((measure(branch, depth)[0] for branch in part), default=0), False
        if "fields" in part:
            fields = [measure(field["type"], depth + 1) for field in part["fields"]]
            return 1 + max((deep for deep, _ in fields), default=0), all(empty for _, empty in fields)
        if inner := part.get("items") or part.get("values"):
            deep, empty = measure(inner, depth + 1)
            if empty and "items" in part:
                raise ValueError("it has an array of items that hold nothing")
            return deep + 1, False
        return 0, part["type"] == "null" or part.get("size") == 0

    if measure(schema, 0)[0] > DEEPEST:
        raise ValueError(f"it nests over {DEEPEST} deep")


def _read_schema(path: Path) -> Any:
    try:
        return parse_schema(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise StreamprocError(f"--avro-schema cannot be {path}: {error}") from None
