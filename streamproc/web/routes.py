"""How a route is declared, and what its handler is given. The OpenAPI file is made from these."""

import asyncio
import gzip
import zlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, Literal

import msgspec
from aiohttp import web

from streamproc.ingest.identity import is_pseudonym, kept_id
from streamproc.service.backend import Backend, UnavailableError
from streamproc.service.shard import Shard
from streamproc.settings import Settings
from streamproc.web.peers import Peers

Right = Literal["read", "trail", "write", "erase", "metrics"]
JSON = "application/json"
_BODY_SECONDS = 60


class Problem(msgspec.Struct):
    """Why a request was refused."""

    error: str


class RefusalError(Exception):
    """Ends a request with a status and a `Problem`."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


@dataclass(slots=True)
class Call:
    """A request that has been let in."""

    request: web.Request
    backend: Backend
    peers: Peers
    rights: frozenset[str]
    from_peer: bool
    """Another worker asks: answer for this one alone."""
    query: Any = None
    """The route's `query` type, filled in."""
    user: str = ""
    """On a route with `{user}`, the id under which that user is kept."""
    shard: Shard = field(init=False)
    """On such a route, the user's shard. If another worker has it, the request went there instead."""

    @property
    def settings(self) -> Settings:
        """The service's settings."""
        return self.backend.runtime.settings

    def kept_id(self, user: str) -> str:
        """The id under which the user that the caller names is kept.

        Under pseudonyms a mere reader must give the pseudonym, or it could learn anyone's.
        """
        if self.from_peer or is_pseudonym(user) or self.rights.isdisjoint(("write", "erase")):
            return user
        return kept_id(user, self.settings)

    def locate(self, user: str) -> Shard | str:
        """The shard of a kept id, or the URL of the worker that has it."""
        owner = self.backend.locate(user)
        if self.from_peer and isinstance(owner, str):
            raise UnavailableError("this user is moving between workers")
        return owner

    async def body(self, most: int | None = None) -> bytes:
        """The request's body, decompressed. It may have `most` bytes, or else `--max-body`."""
        advice = "" if most else ", or raise --max-body"
        most = most or self.settings.max_body
        too_large = RefusalError(413, f"the body is over {most} bytes: send it in parts{advice}")
        if (self.request.content_length or 0) > most:
            raise too_large
        encoding = self.request.headers.get("Content-Encoding", "identity").lower()
        if encoding not in ("identity", "gzip"):
            raise RefusalError(415, "the body may be plain, or have Content-Encoding: gzip")
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                body = await self.request.clone(client_max_size=most).read()
            if encoding == "gzip":
                with gzip.open(BytesIO(body)) as stream:
                    body = await asyncio.to_thread(stream.read, most + 1)
        except web.HTTPRequestEntityTooLarge:
            raise too_large from None
        except TimeoutError:
            raise RefusalError(408, f"the body did not arrive within {_BODY_SECONDS} s") from None
        except web.RequestPayloadError, OSError, EOFError, zlib.error:
            raise RefusalError(400, "the body is cut short, or is not compressed as it says") from None
        if len(body) > most:
            raise too_large
        return body

    async def json[T](self, decoder: msgspec.json.Decoder[T], most: int | None = None) -> T:
        """The request's body, as a type."""
        try:
            return decoder.decode(await self.body(most))
        except (ValueError, RecursionError) as error:
            raise RefusalError(400, f"the body is not valid: {error}") from None

    async def ask_peers[T](self, reply: type[T]) -> dict[str, T | None]:
        """Put this GET to every other worker. Gives replies by URL, with None for a worker that gave none."""
        urls = () if self.from_peer else self.backend.peers()
        return await self.peers.ask_all(urls, self.request.rel_url.raw_path_qs, reply)


Handler = Callable[[Call], Awaitable[object]]
"""Gives a response, or the value of a JSON body: bytes that are JSON already, or what msgspec can encode."""


@dataclass(frozen=True)
class Route:
    """One operation. Its handler's name and docstring are its id and description in the OpenAPI file."""

    method: str
    path: str
    handler: Handler
    right: Right | None
    """None lets anyone in."""
    reply: Any = None
    """The type of the reply's body; or a JSON Schema, as a dict."""
    body: Any = None
    """Likewise for the request's body."""
    query: type[msgspec.Struct] | None = None
    media_type: str = JSON
    status: int = 200
    refusals: Mapping[int, str] = field(default_factory=dict)
    """The statuses that are particular to this route, with their meanings."""
    documented: bool = True
