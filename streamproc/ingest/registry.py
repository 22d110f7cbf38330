"""Fetches writers' schemas from a Confluent-compatible schema registry."""

import asyncio
import base64
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

import msgspec
lazy import aiohttp

from streamproc.errors import StreamprocError
from streamproc.ingest.avro import JSON, Schemas, parse_schema
from streamproc.ingest.rejects import Fault
from streamproc.settings import Settings

_TIMEOUT_SECONDS = 10
_AT_ONCE = 8
_MOST_REFERENCES = 256
# Long enough to spare the registry, and short enough for one that is catching up with its own replica.
_UNKNOWN_FOR_SECONDS = 30
_NOT_FOUND_CODES = (40401, 40402, 40403)
_UNKNOWN = Fault("unknown_schema", "the schema registry has no schema of the id that the record names")


class RegistryUnavailable(StreamprocError):
    """The registry gave no answer about a schema. The records may well be good: wait, and ask again."""


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Entry(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class _Refusal(msgspec.Struct):
    error_code: int


class Registry:
    """Fills `schemas`. A schema never changes under its id, so each is fetched once."""

    def __init__(self, settings: Settings, schemas: Schemas) -> None:
        self._url = settings.schema_registry
        self._schemas = schemas
        self._headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        if login := settings.schema_registry_auth:
            self._headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
        self._forget_unknown_at = 0.0

    async def fetch(self, headers: Iterable[bytes]) -> None:
        """Learn the schemas that these headers name, or that there is none. Raises RegistryUnavailable."""
        known = self._schemas.known
        if time.monotonic() > self._forget_unknown_at:
            self._forget_unknown_at = time.monotonic() + _UNKNOWN_FOR_SECONDS
            for header in [header for header, schema in known.items() if schema is _UNKNOWN]:
                del known[header]
        if not (wanted := [header for header in headers if header not in known]):
            return

        async def work() -> None:
            while wanted:
                header = wanted.pop()
                known[header] = await self._schema(session, int.from_bytes(header))

        timeout = aiohttp.ClientTimeout(_TIMEOUT_SECONDS)
        async with aiohttp.ClientSession(headers=self._headers, timeout=timeout) as session:
            outcomes = await asyncio.gather(*(work() for _ in range(_AT_ONCE)), return_exceptions=True)
        for error in filter(None, outcomes):
            if isinstance(error, aiohttp.ClientError | TimeoutError):
                raise self._unavailable(str(error) or "no answer in time") from None
            raise error

    async def _schema(self, session: aiohttp.ClientSession, number: int) -> Any:
        # Ids are positive 32-bit integers, and a registry answers others as it does a wrong address.
        if number >= 2**31 or not (entry := await self._get(session, f"schemas/ids/{number}")):
            return _UNKNOWN
        if entry.schema_type == "JSON":
            return JSON
        try:
            if entry.schema_type != "AVRO":
                raise ValueError("only Avro and JSON are read")
            referenced: dict[str, str] = {}
            await self._gather(session, entry, referenced, set())
            return parse_schema(entry.schema, referenced.values())
        except ValueError as error:
            return Fault("unknown_schema", f"schema {number} of the registry cannot be used: {error}")

    async def _gather(
        self, session: aiohttp.ClientSession, entry: _Entry, texts: dict[str, str], asked: set[str]
    ) -> None:
        """Put all that a schema refers to in `texts`, each after what it needs itself."""
        for reference in entry.references or ():
            path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}?deleted=true"
            if path not in asked:
                asked.add(path)
                if len(asked) > _MOST_REFERENCES or not (referenced := await self._get(session, path)):
                    raise ValueError("it refers to a schema that is gone, or to too many")
                await self._gather(session, referenced, texts, asked)
                texts[path] = referenced.schema

    async def _get(self, session: aiohttp.ClientSession, path: str) -> _Entry | None:
        """None only on the registry's own word that there is no such schema."""
        async with session.get(f"{self._url}/{path}", allow_redirects=False) as reply:
            status, body = reply.status, await reply.read()
        try:
            if status == 200:
                return msgspec.json.decode(body, type=_Entry)
            if status == 404 and msgspec.json.decode(body, type=_Refusal).error_code in _NOT_FOUND_CODES:
                return None
        except msgspec.MsgspecError, ValueError:
            pass
        hint = "--schema-registry-auth-file" if status in (401, 403) else "--schema-registry"
        raise self._unavailable(f"it answers {status}, with no schema; check {hint}")

    def _unavailable(self, cause: str) -> RegistryUnavailable:
        return RegistryUnavailable(f"the schema registry at {self._url} cannot be used: {cause}")
