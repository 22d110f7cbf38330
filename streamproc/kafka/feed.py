"""A partition's records, each taken once and in order, whatever Faust delivers."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import NamedTuple

from aiokafka import TopicPartition

from streamproc.kafka.shared import Shared

_PATIENCE = 3.0
_GLANCE = 0.02


class Entry(NamedTuple):
    """A record of the packs topic or the changelog. `timestamp` is in milliseconds."""

    offset: int
    value: bytes | None
    timestamp: int


class Feed:
    """Around a rebalance Faust repeats some records and drops others from its queues.

    These topics are never compacted, so a gap in the offsets was purged, or else is read here.
    """

    def __init__(
        self,
        shared: Shared,
        partition: TopicPartition,
        position: int,
        take: Callable[[Entry], Awaitable[None]],
    ) -> None:
        self.partition = partition
        self.position = position
        """The offset after the last record that was taken."""
        self._shared = shared
        self._take = take
        self._taking = asyncio.Lock()
        self._moved_at = time.monotonic()

    async def offer(self, entry: Entry) -> None:
        """Take a record that Faust has delivered, after any that it left out."""
        async with self._taking:
            await self._fill(entry.offset)
            if entry.offset == self.position:
                await self._next(entry)

    async def reach(self, end: int) -> None:
        """Return once all before `end` is taken. Faust is given time to deliver it."""
        asked_at = time.monotonic()
        while self.position < end:
            if time.monotonic() - max(asked_at, self._moved_at) < _PATIENCE or self._taking.locked():
                await asyncio.sleep(_GLANCE)
            else:
                async with self._taking:
                    await self._fill(end)

    async def read(self, spans: Sequence[range], take: Callable[[Entry], Awaitable[None]]) -> None:
        """Fetch some offsets without Faust, and pass on each record that is still there."""
        async with aclosing(self._shared.cluster.read(self.partition, spans)) as fetches:
            async for records in fetches:
                for record in records:
                    await take(Entry(record.offset, record.value, record.timestamp))

    def place(self, entry: Entry) -> str:
        """Where a record lies, for errors."""
        return f"{self.partition.topic} partition {self.partition.partition} offset {entry.offset}"

    async def _fill(self, end: int) -> None:
        if self.position < end:
            start = (await self._shared.cluster.starts([self.partition]))[self.partition]
            if missing := range(max(start, self.position), end):
                self._shared.refetched.inc(len(missing))
                await self.read([missing], self._next)
            self.position = end

    async def _next(self, entry: Entry) -> None:
        await self._take(entry)
        self.position, self._moved_at = entry.offset + 1, time.monotonic()
