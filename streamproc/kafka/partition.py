"""One partition's users on this worker: a standby's warm copy, or the owner that answers for them."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import cast

from aiokafka import TopicPartition
from aiokafka.structs import OffsetAndMetadata

from streamproc.ingest.rejects import Reason, Reject
from streamproc.kafka.appender import ClosedError
from streamproc.kafka.changelog import Changelog
from streamproc.kafka.feed import Entry, Feed
from streamproc.kafka.outlet import Outlet
from streamproc.kafka.shared import Shared
from streamproc.service.backend import LIMITS
from streamproc.service.shard import Shard
from streamproc.service.tasks import until_first

log = logging.getLogger(__name__)

Offsets = Mapping[TopicPartition, int]


class Partition:
    """It stands by until it is promoted. One that is no longer owned is closed, never demoted."""

    def __init__(self, shared: Shared, number: int) -> None:
        self.shard = Shard(shared.runtime, number)
        self.changelog = Changelog(shared, self.shard)
        self.is_owned = False
        self.is_current = False
        """Whether the state, and the packs that waited when it was taken over, are applied."""
        self.packs = Feed(shared, shared.topics.packs[number], 0, self._apply_pack)
        self.progress: OffsetAndMetadata | None = None
        """What may be committed: the packs that are stored, and the audited offset of the estimates."""
        self.events_in_a_pack = 1.0
        self._shared = shared
        self._outlet: Outlet | None = None
        self._promoted, self._opened, self._closed, self._surveyed = (asyncio.Event() for _ in range(4))
        self._starts: Offsets = {}
        self._ends: Offsets = {}

    @property
    def waiting_packs(self) -> int:
        """How many are known to wait."""
        return max(0, self._ends.get(self.packs.partition, 0) - self.packs.position) if self._outlet else 0

    @property
    def unread_segments(self) -> int:
        """How far a standby is behind its owner."""
        log = self.changelog.feed.partition
        read = max(self.changelog.position, self._starts.get(log, 0))
        # Until the first survey it is not known to have caught up.
        return max(0, self._ends[log] - read) if log in self._ends else 1

    @property
    def is_output_slow(self) -> bool:
        """Whether publishing is held up by the broker."""
        return bool(self._outlet and self._outlet.is_slow)

    def promote(self) -> None:
        """Become the owner."""
        self.is_owned = True
        self._promoted.set()

    def close(self) -> None:
        """End `run`. What was not committed falls to the next owner."""
        self.is_current = False
        self.changelog.close()
        if self._outlet:
            self._outlet.close()
        self._closed.set()
        self._opened.set()

    def survey(self, starts: Offsets, ends: Offsets) -> None:
        """Learn where the topics' partitions now start and end."""
        self._starts, self._ends = starts, ends
        self._surveyed.set()

    async def run(self) -> None:
        """Work until closed."""
        try:
            with suppress(ClosedError):
                await until_first(self._work(), self._closed.wait())
        finally:
            self.close()
            self.shard.close()

    async def offer_segment(self, entry: Entry) -> None:
        """Take a record of the changelog from Faust."""
        if not self._opened.is_set():
            await self.changelog.feed.offer(entry)

    async def offer_pack(self, entry: Entry) -> None:
        """Take a pack from Faust."""
        if self.is_owned:
            await self._opened.wait()
            if not self._closed.is_set():
                with suppress(ClosedError):
                    await self.packs.offer(entry)

    async def erase(self, user: str) -> None:
        """Apply and store a user's marker."""
        await until_first(self.changelog.erase(user), self._closed.wait())
        if self._closed.is_set():
            raise ClosedError

    async def finish(self) -> None:
        """Apply the packs that wait, publish, and bring `progress` up to date."""
        if self._outlet:
            partition = self.packs.partition
            with suppress(TimeoutError):
                async with asyncio.timeout(2):
                    await self.packs.reach((await self._shared.cluster.ends([partition]))[partition])
            await self.shard.publish(self._outlet)
            await self._outlet.audit(0)
            await self._checkpoint(self._outlet)

    async def _work(self) -> None:
        await until_first(self._stand_by(), self._promoted.wait())
        started = time.monotonic()
        owed = await self.changelog.take_over()
        outlet, waiting = await self._open()
        await outlet.drop(owed)
        await until_first(
            self.shard.run(self.changelog, outlet), self._catch_up(waiting, started), self._keep_up(outlet)
        )

    async def _stand_by(self) -> None:
        feed = self.changelog.feed
        while await self._surveyed.wait():
            self._surveyed.clear()
            await feed.reach(self._ends.get(feed.partition, 0))
            self.changelog.follow(self._starts.get(feed.partition, 0))

    async def _open(self) -> tuple[Outlet, int]:
        """Go on from the group's last commit. Gives the outlet, and where the packs end."""
        shared = self._shared
        packs, estimates = self.packs.partition, shared.topics.estimates[self.shard.number]
        committed = (await shared.cluster.committed(shared.settings.group)).get(packs)
        ends = await shared.cluster.ends([packs, estimates])
        start = (await shared.cluster.starts([packs]))[packs]
        self.packs.position = (
            committed.offset if committed and start < committed.offset <= ends[packs] else start
        )
        audited = int(committed.metadata) if committed and committed.metadata.isdigit() else ends[estimates]
        self._outlet = Outlet(shared, self.shard, self.changelog, min(audited, ends[estimates]))
        self._opened.set()
        return self._outlet, ends[packs]

    async def _catch_up(self, end: int, started: float) -> None:
        await self.packs.reach(end)
        self.is_current = True
        seconds = time.monotonic() - started
        fields = {
            "partition": self.shard.number,
            "users": len(self.shard.engine),
            "seconds": round(seconds, 3),
        }
        log.info(
            "partition %d is current: %d users, after %.1f s", *fields.values(), extra={"fields": fields}
        )
        while True:
            await self.packs.reach(self._ends.get(self.packs.partition, 0))
            await asyncio.sleep(0.5)

    async def _keep_up(self, outlet: Outlet) -> None:
        estimates = self._shared.topics.estimates[self.shard.number]
        while await self._surveyed.wait():
            self._surveyed.clear()
            await self.changelog.absorb(self._ends.get(self.changelog.feed.partition, 0))
            await self._checkpoint(outlet)
            await outlet.audit(self._ends.get(estimates, 0))
            await outlet.nudge()

    async def _checkpoint(self, outlet: Outlet) -> None:
        applied = self.packs.position
        await self.changelog.flush()
        self.progress = OffsetAndMetadata(applied, str(outlet.audited))

    async def _apply_pack(self, entry: Entry) -> None:
        if not entry.value:
            return
        batch = self._shared.runtime.codec.decode(entry.value, self.packs.place(entry)).batch
        self.events_in_a_pack += (len(batch.events) - self.events_in_a_pack) / 8
        if refused := await self.changelog.record(batch, entry.value):
            rejects = [Reject(reason=cast(Reason, reason), message=LIMITS[reason]) for _, reason in refused]
            await self._shared.reject(rejects, self.shard.number)
