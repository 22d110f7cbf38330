"""Estimates as server-sent events.

Publishing only notes which users each reader is owed. A reader fetches their current estimates when its
socket has room, so a slow one skips revisions, and still gets every user's last.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Annotated

import aiohttp
import msgspec
from aiohttp import web

from streamproc.engine import Estimates
from streamproc.service.backend import Backend, UnavailableError
from streamproc.service.tasks import until_first
from streamproc.web.routes import Call, RefusalError, Route

MOST_READERS = 32
_MOST_OWED = 2_000_000
_USERS_A_TURN = 64
_STALL_SECONDS = 60
_HEARTBEAT_SECONDS = 15
_MEMBERSHIP_SECONDS = 1
_END_OF_EVENT = b"\n\n"


class Interest(msgspec.Struct, forbid_unknown_fields=True):
    """What a reader wants."""

    user: Annotated[list[str], msgspec.Meta(description="Only these users; may be repeated.")] = []
    snapshot: Annotated[bool, msgspec.Meta(description="Begin with every current estimate.")] = False


class _Reader:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        self.ended = asyncio.Event()
        self.owed: dict[int, dict[str, None]] = {}
        """For each shard, its users in the order in which they changed."""
        self._wanted = {call.kept_id(user) for user in call.query.user}
        self._has_work = asyncio.Event()

    def owe(self, shard: int, users: Iterable[str]) -> None:
        if owed := dict.fromkeys(filter(self._wanted.__contains__, users) if self._wanted else users):
            self.owed.setdefault(shard, {}).update(owed)
            self._has_work.set()
            if not self.call.query.snapshot and sum(map(len, self.owed.values())) > _MOST_OWED:
                self._give_up()

    async def run(self) -> None:
        peers = self._peers()
        await self.response.prepare(self.call.request)
        await until_first(self._send_own(), self._watch(peers), self.ended.wait(), *map(self._relay, peers))

    def _peers(self) -> set[str]:
        return set(() if self.call.from_peer else self.call.backend.peers())

    async def _send_own(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            while self.owed:
                async with self.call.backend.runtime.turn():
                    events = self._next_events()
                await self._write(events)

    def _next_events(self) -> bytes:
        number = next(iter(self.owed), None)
        if number is None:
            return b""
        owed = self.owed.pop(number)
        users = list(islice(owed, _USERS_A_TURN))
        for user in users:
            del owed[user]
        if owed:
            self.owed[number] = owed
        events = []
        for shard in self.call.backend.shards():
            if shard.number == number:
                estimates = shard.engine.estimates(users)
                events += [b"event: estimate\ndata: %b\n\n" % each for each in estimates.documents()]
                for user in set(users).difference(estimates.user.tolist()):
                    events.append(b"event: dropped\ndata: %b\n\n" % msgspec.json.encode({"user": user}))
        return b"".join(events)

    async def _watch(self, peers: set[str]) -> None:
        """Ends when the reader has left, or the workers are no longer those whose streams it gets."""
        while True:
            await self._write(b": streamproc\n\n")
            for _ in range(_HEARTBEAT_SECONDS // _MEMBERSHIP_SECONDS):
                await asyncio.sleep(_MEMBERSHIP_SECONDS)
                if self.call.request.transport is None or self._peers() != peers:
                    return

    async def _relay(self, url: str) -> None:
        query = [("user", user) for user in self._wanted] + [("snapshot", int(self.call.query.snapshot))]
        path = self.call.request.rel_url.with_query(query).raw_path_qs
        async with self.call.peers.open("GET", url, path) as reply:
            reply.raise_for_status()
            rest = b""
            async for chunk in reply.content.iter_any():
                whole, end, rest = (rest + chunk).rpartition(_END_OF_EVENT)
                await self._write(whole + end)

    async def _write(self, data: bytes) -> None:
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                await self.response.write(data)
        except TimeoutError:
            self._give_up()
            raise

    def _give_up(self) -> None:
        self.owed.clear()
        if not self.ended.is_set():
            self.call.backend.runtime.metrics.stream_overflows.inc()
        self.ended.set()


class _Readers(set[_Reader]):
    """A `Watcher` on behalf of every reader."""

    def published(self, shard: int, estimates: Estimates) -> None:
        if self:
            self.dropped(shard, estimates.user.tolist())

    def dropped(self, shard: int, users: Sequence[str]) -> None:
        for reader in self:
            reader.owe(shard, users)

    def released(self, shard: int) -> None:
        for reader in self:
            reader.owed.pop(shard, None)

    async def end(self, _: web.Application) -> None:
        for reader in self:
            reader.ended.set()


_READERS = web.AppKey("readers", _Readers)


def install(app: web.Application, backend: Backend) -> None:
    """Watch what is published."""
    readers = app[_READERS] = _Readers()
    backend.runtime.watchers.append(readers)
    backend.runtime.metrics.reading("stream_readers", "Open streams of estimates.", lambda: len(readers))
    app.on_shutdown.append(readers.end)


async def stream_estimates(call: Call) -> web.StreamResponse:
    """Estimates as they are published, from every worker, as server-sent events.

    An `estimate` event holds an estimate; a `dropped` event names a user who is erased or idle. A slow
    reader skips revisions, and still gets each user's last. The stream ends when workers join or leave:
    open it again with `snapshot=true` to miss no estimate.
    """
    readers = call.request.app[_READERS]
    if len(readers) >= MOST_READERS:
        raise RefusalError(429, f"a worker serves at most {MOST_READERS} streams: close one first")
    if cause := call.backend.not_ready():
        raise UnavailableError(cause)
    reader = _Reader(call)
    for shard in call.backend.shards() if call.query.snapshot else ():
        reader.owe(shard.number, shard.engine.users().tolist())
    readers.add(reader)
    try:
        with suppress(ConnectionError, TimeoutError, aiohttp.ClientError, UnavailableError):
            await reader.run()
    finally:
        readers.discard(reader)
    # A full socket would hold up the stream's end, and with it the service's.
    if (transport := call.request.transport) and transport.get_write_buffer_size():
        transport.abort()
    return reader.response


ROUTES = [
    Route(
        "GET",
        "/v1/estimates/stream",
        stream_estimates,
        "read",
        str,
        query=Interest,
        media_type="text/event-stream",
        refusals={429: "Too many streams are open."},
    )
]
