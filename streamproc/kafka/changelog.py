"""One partition's stored state: a log of segments, whose head is purged once a snapshot has replaced it."""

import asyncio
import time
from collections import deque
from collections.abc import Collection

from streamproc.engine.batch import Batch
from streamproc.kafka.appender import Appender
from streamproc.kafka.cluster import Marks
from streamproc.kafka.feed import Entry, Feed
from streamproc.kafka.shared import Shared
from streamproc.service.runtime import wall_time
from streamproc.service.shard import Shard, without
from streamproc.store.segment import Segment, with_revision


class Changelog:
    """A shard's `Store`, in which a segment's key is its offset. It is followed until `take_over`.

    Nothing is purged that this worker has not applied, so a stale owner's merge loses nothing either.

    A broker deletes whole files, and starts one when a record's timestamp is a step past that of the file's
    first. So records carry the time of the merge that began their file, and the next merge leaves it behind.
    """

    def __init__(self, shared: Shared, shard: Shard) -> None:
        self._shared = shared
        self._shard = shard
        self.feed = Feed(shared, shared.topics.changelog[shard.number], 0, self._apply_stored)
        self._appender = Appender(shared.cluster, self.feed.partition)
        self._changing = asyncio.Lock()
        self._reading = asyncio.Lock()
        self._stamp = 0
        self._sealed_at = 0
        self._followed: deque[int] = deque()
        self._dropped: deque[tuple[int, list[str]]] = deque()

    @property
    def position(self) -> int:
        """The offset from which Faust should read."""
        return max(self.feed.position, self._appender.position)

    def follow(self, start: int) -> None:
        """A standby's upkeep, given where the log now starts."""
        engine = self._shard.engine
        engine.expire(wall_time())
        if dropped := engine.take_dropped():
            self._dropped.append((self.feed.position, dropped))
        # A merge sends the tombstones that are owed before it purges.
        while self._dropped and self._dropped[0][0] <= start:
            self._dropped.popleft()
        while self._followed and self._followed[0] < start:
            self._shard.release(str(self._followed.popleft()))

    async def take_over(self) -> list[str]:
        """Read to the end, and become the writer. Gives the dropped users who may lack a tombstone."""
        cluster, partition = self._shared.cluster, self.feed.partition
        while (end := (await cluster.ends([partition]))[partition]) > self.feed.position:
            await self.feed.reach(end)
        self.follow((await cluster.starts([partition]))[partition])
        self._appender = Appender(cluster, partition, self.feed.position)
        self._set_stamp(self._stamp or _now() - self._shared.topics.step - 1)
        dropped, self._dropped, self._followed = self._dropped, deque(), deque(maxlen=0)
        return [user for _, users in dropped for user in users]

    async def record(self, batch: Batch, pack: bytes) -> list[tuple[int, str]]:
        """Apply a batch and queue its segment; `pack` is the batch, encoded. Gives the rows refused."""
        async with self._changing, self._shared.runtime.turn():
            revision = self._shard.revision + 1
            if refused := self._apply(batch, revision, len(pack)):
                self._appender.add(self._shared.runtime.codec.encode(without(batch, refused), revision))
            else:
                self._appender.add([with_revision(pack, revision, self.feed.partition.topic)])
        await self._appender.make_room()
        return refused

    async def erase(self, user: str) -> None:
        """Apply a user's marker, and return once it is durable."""
        async with self._changing:
            batch, revision = self._shard.erasure(user), self._shard.revision + 1
            (segment,) = self._shared.runtime.codec.encode(batch, revision)
            self._apply(batch, revision, len(segment))
            self._appender.add([segment])
        await self.flush()

    async def flush(self) -> None:
        """Return once all that was applied is durable."""
        await self._appender.flush()

    async def absorb(self, end: int) -> None:
        """Apply what a former owner has written late, given where the log now ends."""
        await self._appender.notice(end)
        async with self._reading:
            if spans := self._appender.foreign[:]:
                await self.feed.read(spans, self._apply_stored)
                del self._appender.foreign[: len(spans)]
                # They may keep a file alive that a merge meant to leave behind.
                self._shard.holdings.note_erasure(wall_time())

    async def seal(self) -> None:
        """Fix the offset before which all is applied, and start a file there if the broker will."""
        while True:
            async with self._changing:
                await self._appender.flush()
                await self.absorb(0)
                if (early := self._stamp + self._shared.topics.step + 1 - _now()) <= 0:
                    self._set_stamp(_now())
                if early <= 0 or self._shard.holdings.erasure_since is None:
                    foreign = self._appender.foreign
                    self._sealed_at = foreign[0].start if foreign else self._appender.position
                    return
            await asyncio.sleep(early / 1000)

    async def put(self, segment: bytes) -> str:
        """Queue part of a snapshot."""
        key = str(self._appender.next_offset)
        self._appender.add([segment])
        await self._appender.make_room()
        return key

    async def delete(self, keys: Collection[str]) -> None:
        """Purge all that came before the seal, which is what `keys` name."""
        if self._appender.next_offset == self._sealed_at:
            # With no user left there is no snapshot, and a file is only closed by a write.
            self._appender.add([None])
        await self._appender.flush()
        await self._shared.cluster.purge({self.feed.partition: self._sealed_at})

    def close(self) -> None:
        """Write no more."""
        self._appender.close()

    def _set_stamp(self, stamp: int) -> None:
        self._stamp = stamp
        self._appender.marks = Marks(stamp)

    def _apply(self, batch: Batch, revision: int, size: int) -> list[tuple[int, str]]:
        return self._shard.apply(Segment(batch, revision), str(self._appender.next_offset), size)

    async def _apply_stored(self, entry: Entry) -> None:
        self._followed.append(entry.offset)
        self._stamp = max(self._stamp, entry.timestamp)
        if entry.value:
            runtime = self._shared.runtime
            async with runtime.turn():
                segment = runtime.codec.decode(entry.value, self.feed.place(entry))
                self._shard.apply(segment, str(entry.offset), len(entry.value), recovered=True)


def _now() -> int:
    return time.time_ns() // 10**6
