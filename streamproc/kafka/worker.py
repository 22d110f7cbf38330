"""One member of the service on Kafka."""

import asyncio
import logging
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from aiokafka import TopicPartition
from aiokafka.structs import OffsetAndMetadata

from streamproc.errors import StreamprocError
from streamproc.events import Events
from streamproc.kafka.cluster import connect
from streamproc.kafka.founding import agree_on_settings, prepare_topics
from streamproc.kafka.group import Group
from streamproc.kafka.intake import Intake
from streamproc.kafka.packs import Packs, Parts
from streamproc.kafka.partition import Partition
from streamproc.kafka.partitioning import partitions_of
from streamproc.kafka.shared import Shared
from streamproc.kafka.topics import Topics
from streamproc.service.backend import UnavailableError
from streamproc.service.runtime import Runtime
from streamproc.service.shard import Shard
from streamproc.service.tasks import until_first
from streamproc.settings.values import SECOND

log = logging.getLogger(__name__)

_TICK = 0.5
_CONNECTING = "connecting to Kafka"


class Worker:
    """A `Backend`. Any number with the same settings share the partitions among them."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._topics = Topics(runtime.settings)
        self._member: _Member | None = None
        reading = runtime.metrics.reading
        reading(
            "standby_shards",
            "Partitions of which this worker keeps a warm copy.",
            lambda: len(self._standbys()),
        )
        reading(
            "standby_lag_segments",
            "Changelog records that those copies have yet to apply.",
            lambda: sum(each.unread_segments for each in self._standbys()),
        )

    async def run(self, url: str, stopping: asyncio.Event) -> None:
        """Work until `stopping` is set; then publish, commit and leave the group."""

        async def work() -> None:
            # The kernel is compiled or loaded before any heartbeat can be missed.
            await asyncio.to_thread(partitions_of, [b"warm-up"], 1)
            async with connect(self.runtime.settings) as cluster:
                counts = await prepare_topics(cluster, self._topics)
                await agree_on_settings(cluster, self._topics, self.runtime)
                self._member = _Member(Shared(self.runtime, cluster, self._topics, counts), url)
                await self._member.run(stopping)

        async def stopped_early() -> None:
            await stopping.wait()
            if self._member:
                await asyncio.Future()

        await until_first(work(), stopped_early())

    def not_ready(self) -> str | None:
        """Why this worker's answers are not current."""
        if not self._member:
            return _CONNECTING
        if not self._member.shared.lease.is_held:
            return "waiting for a place in the Kafka group"
        behind = sum(not each.is_current for each in self._member.owned())
        return f"recovering {behind} of this worker's partitions" if behind else None

    def lag(self) -> int:
        """The records that wait for intake, and about how many events wait in packs."""
        if not self._member:
            return 0
        packed = sum(each.waiting_packs * each.events_in_a_pack for each in self._member.owned())
        return self._member.intake.lag + round(packed)

    async def ingest(self, events: Events) -> list[tuple[int, str]]:
        """Write packs. A limit is met at the user's owner, later, and goes to the rejects topic."""
        member = self._joined()
        if member.packs.is_backed_up:
            raise UnavailableError("the workers are behind")
        parts = Parts(member.shared.partitions)
        parts.add(events)
        try:
            await member.packs.send(parts)
        except StreamprocError as error:
            raise UnavailableError(str(error)) from None
        return []

    async def erase(self, user: str) -> None:
        """Store and apply a user's marker."""
        if isinstance(partition := self._find(user), str):
            raise UnavailableError("the user's partition has moved to another worker")
        try:
            await partition.erase(user)
        except StreamprocError as error:
            raise UnavailableError(str(error)) from None

    def locate(self, user: str) -> Shard | str:
        """The user's shard, or its owner's URL."""
        found = self._find(user)
        return found if isinstance(found, str) else found.shard

    def shards(self) -> Sequence[Shard]:
        """Those of the partitions that are owned and current."""
        return [each.shard for each in self._member.owned() if each.is_current] if self._member else []

    def peers(self) -> Sequence[str]:
        """The other members of the group."""
        return [url for url in self._member.group.urls if url != self._member.url] if self._member else []

    def _standbys(self) -> list[Partition]:
        return (
            [each for each in self._member.partitions.values() if not each.is_owned] if self._member else []
        )

    def _joined(self) -> _Member:
        if not self._member:
            raise UnavailableError(_CONNECTING)
        return self._member

    def _find(self, user: str) -> Partition | str:
        member = self._joined()
        if not member.shared.lease.is_held:
            raise UnavailableError("this worker is out of touch with the Kafka group")
        number = int(partitions_of([user.encode()], member.shared.partitions)[0])
        if (partition := member.partitions.get(number)) and partition.is_owned:
            if not partition.is_current:
                raise UnavailableError("the user's partition is being recovered")
            return partition
        if (url := member.group.owners.get(number, member.url)) == member.url:
            raise UnavailableError(
                "the user's owner has this worker's address: give each its --advertise-url"
            )
        return url


class _Member:
    """A worker once it is connected."""

    def __init__(self, shared: Shared, url: str) -> None:
        self.shared = shared
        self.url = url
        self.partitions: dict[int, Partition] = {}
        self.packs = Packs(shared)
        self.intake = Intake(shared, self.packs, lambda: any(each.is_output_slow for each in self.owned()))
        self.group = Group(shared, self, url)
        self._running: set[asyncio.Task[None]] = set()
        self._failure: asyncio.Future[None] = asyncio.Future()
        self._committed: dict[TopicPartition, OffsetAndMetadata] = {}

    def owned(self) -> list[Partition]:
        return [each for each in self.partitions.values() if each.is_owned]

    def assign(self, owned: Collection[int], standbys: Collection[int], *, continuous: bool) -> None:
        """Close what has gone, and start what has come."""
        for number, held in list(self.partitions.items()):
            is_kept = (number in owned and continuous) if held.is_owned else number in {*owned, *standbys}
            if not is_kept:
                self.partitions.pop(number).close()
        for number in {*owned, *standbys} - self.partitions.keys():
            self.partitions[number] = Partition(self.shared, number)
            task = asyncio.create_task(self.partitions[number].run())
            self._running.add(task)
            task.add_done_callback(self._ended)
        for number in owned:
            self.partitions[number].promote()
        self._committed.clear()
        fields = {"owned": sorted(owned), "standbys": sorted(standbys)}
        log.info("owning partitions %s, standing by for %s", *fields.values(), extra={"fields": fields})

    async def run(self, stopping: asyncio.Event) -> None:
        try:
            await until_first(self.group.run(), self._tend(), self._take_in(stopping), self._failure)
        finally:
            for partition in self.partitions.values():
                partition.close()
            self.partitions.clear()
            await asyncio.gather(*self._running, return_exceptions=True)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._failure.done():
            self._failure.set_exception(error)

    async def _take_in(self, stopping: asyncio.Event) -> None:
        """Run intake until the worker must stop, and then finish what it has let in."""
        intake = asyncio.create_task(self.intake.run())
        try:
            await until_first(asyncio.wait([intake]), stopping.wait())
            self.intake.stop()
            async with asyncio.timeout(self.shared.settings.broker_timeout / SECOND / 3):
                await intake
                with suppress(UnavailableError):
                    await asyncio.gather(*(partition.finish() for partition in self.owned()))
                await self._commit()
        except TimeoutError:
            raise StreamprocError("stopped before all was published; the next owner does the rest") from None
        finally:
            intake.cancel()
            await asyncio.wait([intake])

    async def _tend(self) -> None:
        """Tell the partitions where their topics stand, and commit what they have made durable."""
        cluster, topics = self.shared.cluster, self.shared.topics
        nudged_at = time.monotonic()
        while True:
            await asyncio.sleep(_TICK)
            owned = [each.shard.number for each in self.owned()]
            logs = [*self.packs.partitions, *(topics.changelog[number] for number in self.partitions)]
            starts = await cluster.starts(logs)
            ends = await cluster.ends([*logs, *(topics.estimates[number] for number in owned)])
            self.packs.survey(starts, ends)
            for partition in self.partitions.values():
                partition.survey(starts, ends)
            await self.intake.measure_lag()
            await self._commit()
            if time.monotonic() - nudged_at > topics.step / 1000:
                nudged_at = time.monotonic()
                await self.packs.nudge(owned)

    async def _commit(self) -> None:
        progress = {each.packs.partition: each.progress for each in self.owned() if each.progress}
        moved = {packs: made for packs, made in progress.items() if made != self._committed.get(packs)}
        if moved and await self.group.commit(moved):
            self._committed |= moved
            await self.shared.cluster.purge({packs: made.offset for packs, made in moved.items()})
