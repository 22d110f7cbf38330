"""Requests from one worker to another."""

import asyncio
from collections.abc import Sequence

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from streamproc.service.backend import UnavailableError
from streamproc.settings import Settings
from streamproc.web.eraser import HELD

FROM_PEER = "Streamproc-Peer"
"""The header that asks a worker to answer for itself alone, so that no request goes round in a circle."""
_CONNECT_SECONDS = 2
_SUMMARY_SECONDS = 3
_ANSWER_SECONDS = 20


class Peers:
    """Shows the peer token, and never the caller's."""

    def __init__(self, settings: Settings) -> None:
        self._headers = {FROM_PEER: "1"}
        if tokens := settings.tokens("peer"):
            self._headers["Authorization"] = f"Bearer {tokens[0]}"
        self._session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        """Drop the connections."""
        if self._session:
            await self._session.close()

    def open(
        self, method: str, url: str, path: str, body: bytes | None = None, seconds: float | None = None
    ) -> aiohttp.client._RequestContextManager:
        """Start a request; `path` is escaped already. With no `seconds`, the reply may go on for ever."""
        self._session = self._session or aiohttp.ClientSession(
            headers=self._headers, connector=aiohttp.TCPConnector(limit=0)
        )
        timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=_CONNECT_SECONDS)
        target = URL(url + path, encoded=True)
        return self._session.request(method, target, data=body, timeout=timeout, allow_redirects=False)

    async def forward(self, method: str, url: str, path: str, body: bytes | None = None) -> web.Response:
        """A peer's reply, as ours."""
        try:
            async with self.open(method, url, path, body, _ANSWER_SECONDS) as reply:
                if reply.status in (401, 403):
                    raise UnavailableError(f"the worker at {url} refuses this one: give both one peer token")
                kept = {name: reply.headers[name] for name in _FORWARDED_HEADERS if name in reply.headers}
                return web.Response(status=reply.status, body=await reply.read(), headers=kept)
        except aiohttp.ClientError, TimeoutError:
            raise UnavailableError(f"the worker at {url} does not answer") from None

    async def ask[T](
        self,
        url: str,
        path: str,
        reply: type[T],
        body: bytes | None = None,
        seconds: float = _SUMMARY_SECONDS,
    ) -> T | None:
        """GET from a peer, or POST a body to it. None if it gives no such reply in time."""
        try:
            async with self.open("GET" if body is None else "POST", url, path, body, seconds) as answer:
                return msgspec.json.decode(await answer.read(), type=reply) if answer.ok else None
        except aiohttp.ClientError, TimeoutError, msgspec.DecodeError:
            return None

    async def ask_all[T](self, urls: Sequence[str], path: str, reply: type[T]) -> dict[str, T | None]:
        """`ask` several peers at once."""
        replies = await asyncio.gather(*(self.ask(url, path, reply) for url in urls))
        return dict(zip(urls, replies, strict=True))


_FORWARDED_HEADERS = ("Content-Type", "Retry-After", HELD)
