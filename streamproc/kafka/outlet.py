"""One partition of the estimates topic, in which the owner always has the last word."""

import time
from collections.abc import Sequence
from contextlib import aclosing
from itertools import islice

from streamproc.engine import Estimates
from streamproc.kafka.appender import Appender
from streamproc.kafka.changelog import Changelog
from streamproc.kafka.cluster import Marks
from streamproc.kafka.shared import Shared
from streamproc.service.shard import Shard
from streamproc.settings.values import SECOND

_REPAIRS_AT_ONCE = 64
_SLOW_SECONDS = 2


class Outlet:
    """A shard's `Outlet`. A worker that has lost the partition may still have a write under way.

    So whatever else the group wrote after the `audited` offset is read, and those users are published again.
    """

    def __init__(self, shared: Shared, shard: Shard, changelog: Changelog, audited: int) -> None:
        self.audited = audited
        self._shared = shared
        self._shard = shard
        self._changelog = changelog
        self._signature = ("group", shared.settings.group.encode())
        self._appender = Appender(
            shared.cluster, shared.topics.estimates[shard.number], audited, self._may_write
        )
        self._appender.marks = Marks(headers=(self._signature,))
        # The former owner may have sent a tombstone just now.
        self._written_at = self._dropped_at = time.monotonic()

    @property
    def is_slow(self) -> bool:
        """Whether the topic is taking much longer over a write than it should."""
        return self._appender.held_up_for > _SLOW_SECONDS

    async def send(self, estimates: Estimates) -> None:
        """Queue estimates."""
        self._add(estimates.user.tolist(), estimates.documents())
        await self._appender.make_room()

    async def drop(self, users: Sequence[str]) -> None:
        """Queue tombstones."""
        self._add(users, [None] * len(users))
        self._dropped_at = time.monotonic()
        await self._appender.make_room()

    async def flush(self) -> None:
        """Return once all that was queued is durable."""
        await self._appender.flush()

    async def audit(self, end: int) -> None:
        """Answer others' late writes, given where the partition now ends."""
        appender = self._appender
        await appender.notice(end)
        reached, spans = appender.position, appender.foreign[:]
        if spans:
            async with aclosing(self._shared.cluster.read(appender.partition, spans)) as fetches:
                async for records in fetches:
                    # Answering another service that shares the topic would have it answer us, for ever.
                    keys = {each.key: 0 for each in records if each.key and self._signature in each.headers}
                    users = (key.decode() for key in keys)
                    while some := list(islice(users, _REPAIRS_AT_ONCE)):
                        await self._repeat(some)
                        self._shared.repaired.inc(len(some))
            await self.flush()
            del appender.foreign[: len(spans)]
        self.audited = reached

    async def nudge(self) -> None:
        """Repeat an estimate if all is quiet after a tombstone: only a write has the broker compact."""
        now = time.monotonic()
        is_owed = now - self._dropped_at < self._shared.settings.erase_within / SECOND
        if is_owed and now - self._written_at > self._shared.topics.step / 2000 and self._appender.position:
            if users := self._shard.engine.users()[:1].tolist():
                await self._repeat(users)
            else:
                # No user has an empty id.
                self._add([""], [None])
            await self.flush()

    def close(self) -> None:
        """Write no more."""
        self._appender.close()

    async def _repeat(self, users: list[str]) -> None:
        async with self._shared.runtime.turn():
            estimates = self._shard.engine.estimates(users)
            known = estimates.user.tolist()
            self._add(known, estimates.documents())
        if gone := set(users).difference(known):
            await self.drop([user for user in gone if user not in self._shard.engine])
        await self._appender.make_room()

    def _add(self, users: Sequence[str], documents: Sequence[bytes | None]) -> None:
        if users:
            self._appender.add(documents, list(map(str.encode, users)))
            self._written_at = time.monotonic()

    async def _may_write(self) -> None:
        # Nothing is published that a crash could take back.
        await self._changelog.flush()
        await self._shared.lease.held()
