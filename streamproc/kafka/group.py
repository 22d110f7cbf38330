"""The worker's place in its group: what Faust assigns and delivers, and a watch on Faust itself."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Mapping
from typing import Any, Protocol

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from streamproc.errors import StreamprocError
from streamproc.kafka.app import App
from streamproc.kafka.cluster import close_soon
from streamproc.kafka.connection import commit, is_passing
from streamproc.kafka.feed import Entry
from streamproc.kafka.partition import Partition
from streamproc.kafka.shared import Shared
from streamproc.settings.values import SECOND, duration_text

_WATCH_EVERY = 0.25


class Member(Protocol):
    """What the group drives."""

    partitions: dict[int, Partition]

    def assign(self, owned: Collection[int], standbys: Collection[int], *, continuous: bool) -> None:
        """Hold these partitions. If not `continuous`, others may have owned any of them in the meantime."""


class Group:
    """Passes Faust's assignments and records to a member, and ends the worker on any failure."""

    def __init__(self, shared: Shared, member: Member, url: str) -> None:
        self.owners: dict[int, str] = {}
        """The URL of each partition's owner."""
        self.urls: list[str] = []
        self._shared = shared
        self._member = member
        self._failure: asyncio.Future[None] = asyncio.Future()
        self._deliveries = 0
        self._app = App(shared, url)
        self._app.declare(self._agent, self._on_segment, self._assigned, self._position)

    async def run(self) -> None:
        """Be a member until cancelled, then leave. Raises if the worker cannot go on."""
        starting = asyncio.create_task(self._app.start())
        try:
            await self._watch(starting)
        finally:
            self._shared.lease.generation = None
            self._failure.cancel()
            await close_soon(self._app.stop)
            starting.cancel()

    async def commit(self, offsets: Mapping[TopicPartition, Any]) -> bool:
        """Whether the group took the offsets."""
        return await self._in_thread(lambda consumer: commit(consumer, offsets))

    def _assigned(self, generation: int) -> None:
        """Act on a new assignment, before Faust starts to recover it."""
        assignor, lease, changelog = (
            self._app.assignor,
            self._shared.lease,
            self._shared.topics.changelog.name,
        )

        def numbers(partitions: Iterable[Any]) -> set[int]:
            return {each.partition for each in partitions if each.topic == changelog}

        held = assignor.tables_metadata()
        self.urls = list(held)
        self.owners = {number: url for url, topics in held.items() for number in topics.get(changelog, ())}
        owned, standbys = numbers(assignor.assigned_actives()), numbers(assignor.assigned_standbys())
        self._member.assign(owned, standbys - owned, continuous=lease.generation == generation - 1)
        lease.generation = generation
        lease.renew(generation, time.monotonic())
        self._shared.rebalances.inc()

    def _position(self, number: int) -> int:
        return self._member.partitions[number].changelog.position

    async def _agent(self, stream: Any) -> None:
        async for event in stream.events():
            await self._deliver(event.message, Partition.offer_pack)

    async def _on_segment(self, event: Any) -> None:
        await self._deliver(event.message, Partition.offer_segment)

    async def _deliver(self, message: Any, offer: Callable[[Partition, Entry], Awaitable[None]]) -> None:
        if not self._failure.done() and (partition := self._member.partitions.get(message.partition)):
            try:
                await offer(partition, Entry(message.offset, message.value, round(message.timestamp * 1000)))
            except Exception as error:
                # Faust would log it and go on.
                if not self._failure.done():
                    self._failure.set_exception(error)
            self._deliveries += 1

    async def _watch(self, starting: asyncio.Task[None]) -> None:
        """Faust and aiokafka can both stop working without a word."""
        settings = self._shared.settings
        # Looks are counted, not time, so that a process that was frozen has its chance to rejoin.
        looks, deliveries = 0, self._deliveries
        while looks * _WATCH_EVERY < settings.broker_timeout / SECOND:
            await asyncio.wait([self._failure], timeout=_WATCH_EVERY)
            for each in (self._failure, starting):
                if each.done():
                    each.result()
            if crash := self._app.crash_reason or self._thread.crash_reason:
                raise crash
            if self._thread._consumer:
                await self._in_thread(_check)
            is_moving = not self._app.rebalancing or deliveries != self._deliveries
            looks, deliveries = 0 if self._shared.lease.is_held and is_moving else looks + 1, self._deliveries
        raise StreamprocError(
            f"this worker has had no working place in group {settings.group} at {settings.broker} for "
            f"{duration_text(settings.broker_timeout)} (--broker-timeout); check the brokers"
        )

    @property
    def _thread(self) -> Any:
        return getattr(self._app.consumer, "_thread")  # noqa: B009

    async def _in_thread[T](self, work: Callable[[AIOKafkaConsumer], Coroutine[Any, Any, T]]) -> T:
        thread = self._thread
        running = asyncio.run_coroutine_threadsafe(work(thread._consumer), thread.thread_loop)
        # A thread that has died answers nothing.
        return await asyncio.wait_for(
            asyncio.wrap_future(running), self._shared.settings.broker_timeout / SECOND
        )


async def _check(consumer: AIOKafkaConsumer) -> None:
    """Do what `getmany` does beside fetching. Faust goes round it, and does not fetch at all while idle."""
    if consumer._coordinator:
        with consumer._subscription.fetch_context():
            try:
                consumer._coordinator.check_errors()
            except errors.KafkaError as error:
                if not is_passing(error):
                    raise
                consumer._coordinator.request_rejoin()
        if consumer._fetcher.error_future.done():
            consumer._fetcher.error_future.result()
