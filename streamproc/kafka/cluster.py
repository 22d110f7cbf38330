"""The clients that a process shares, and the few things it asks of Kafka with them."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.errors import KafkaError
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from streamproc.errors import StreamprocError
from streamproc.kafka.connection import (
    check_reachable,
    client_options,
    described,
    patiently,
    silence_libraries,
)
from streamproc.kafka.fetching import Record, records_of, start_in_bulk
from streamproc.settings import Settings

LARGEST_BATCH = 900_000
"""Under the 1 MB that a broker accepts by default."""
_CLOSING = 3


class Marks(NamedTuple):
    """What every record of a write carries beside its key and value."""

    timestamp: int | None = None
    """In milliseconds; the time of writing if None."""
    headers: tuple[tuple[str, bytes], ...] = ()


class Cluster:
    """Each request is retried through passing faults, and raises StreamprocError when that is no use."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._options = client_options(settings)
        self.admin = AIOKafkaAdminClient(**self._options)
        # A write that is repeated does no harm anywhere, so the producer need not be idempotent.
        self._producer = AIOKafkaProducer(**self._options, acks="all")
        self._offsets = AIOKafkaConsumer(**self._options)

    async def ask[T](self, purpose: str, attempt: Callable[[], Awaitable[T]]) -> T:
        """The result of a request. `purpose` completes 'Kafka refused to'."""
        return await patiently(self.settings, purpose, attempt)

    async def append(
        self,
        partition: TopicPartition,
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
        marks: Marks = Marks(),  # noqa: B008
    ) -> list[range]:
        """Write records in order. Gives the offsets that they took, once every in-sync replica has them."""
        taken, done = [], 0
        while done < len(keys):
            batch = _Batch(keys[done:], values[done:], marks)
            first = await self.ask(f"write to {partition.topic}", partial(self._send, batch, partition))
            taken.append(range(first, first + batch.record_count()))
            done += batch.record_count()
        return taken

    async def starts(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """The offset of each partition's oldest record."""
        return dict(await self.ask("list offsets", partial(self._offsets.beginning_offsets, [*partitions])))

    async def ends(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """The offset that each partition's next record will take."""
        return dict(await self.ask("list offsets", partial(self._offsets.end_offsets, [*partitions])))

    async def committed(self, group: str) -> dict[TopicPartition, Any]:
        """A group's offsets, each with its `offset` and `metadata`."""
        listing = partial(self.admin.list_consumer_group_offsets, group)
        return dict(await self.ask("give a group's offsets", listing))

    async def purge(self, before: Mapping[TopicPartition, int]) -> None:
        """Delete each partition's records before an offset."""
        wanted = {partition: RecordsToDelete(offset) for partition, offset in before.items()}
        await self.ask("delete used records", partial(self.admin.delete_records, wanted))

    async def read(self, partition: TopicPartition, spans: Sequence[range]) -> AsyncGenerator[list[Record]]:
        """The records that remain at some offsets, a fetch at a time. Close it with `aclosing`."""
        consumer = AIOKafkaConsumer(**self._options, auto_offset_reset="earliest", fetch_max_wait_ms=100)

        async def fetch(position: int) -> tuple[list[Record], int]:
            records: list[Record] = []
            while (reached := await consumer.position(partition)) == position:
                records = records_of((await consumer.getmany(timeout_ms=100)).get(partition, []))
            return records, reached

        try:
            await self.ask("accept a reader", partial(start_in_bulk, consumer))
            consumer.assign([partition])
            for span in spans:
                consumer.seek(partition, position := span.start)
                while position < span.stop:
                    records, position = await self.ask(f"read {partition.topic}", partial(fetch, position))
                    yield records if position <= span.stop else [r for r in records if r.offset < span.stop]
        finally:
            await close_soon(consumer.stop)

    async def _send(self, batch: _Batch, partition: TopicPartition) -> int:
        written = await self._producer.send_batch(batch, partition.topic, partition=partition.partition)
        return int((await written).offset)


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Cluster]:
    """The cluster at `settings.broker`. Any fault of Kafka's inside the block becomes one clear message."""
    silence_libraries(settings)
    await check_reachable(settings)
    cluster = Cluster(settings)
    async with AsyncExitStack() as stack:
        for close in (cluster.admin.close, cluster._producer.stop, cluster._offsets.stop):
            stack.push_async_callback(close_soon, close)
        try:
            try:
                await asyncio.gather(
                    cluster.admin.start(), cluster._producer.start(), cluster._offsets.start()
                )
            except KafkaError:
                raise StreamprocError(
                    f"Kafka at {settings.broker} hung up; check that it speaks {settings.protocol} "
                    "(--security-protocol), and whether it wants a --sasl-user"
                ) from None
            yield cluster
        except KafkaError as error:
            raise StreamprocError(f"Kafka at {settings.broker} failed: {described(error)}") from None


async def close_soon(close: Callable[[], Awaitable[Any]]) -> None:
    """Close a client, but do not wait long for a broker that has gone."""
    closing = asyncio.ensure_future(close())
    await asyncio.wait([closing], timeout=_CLOSING)
    closing.cancel()
    with suppress(asyncio.InvalidStateError, asyncio.CancelledError):
        closing.exception()


class _Batch:
    """As many of some records as fit in one batch. It stands in for aiokafka's slower BatchBuilder."""

    def __init__(self, keys: Sequence[bytes | None], values: Sequence[bytes | None], marks: Marks) -> None:
        builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, LARGEST_BATCH)
        append, now, headers = builder.append, marks.timestamp or time.time_ns() // 10**6, list(marks.headers)
        self._count = len(keys)
        for offset, (key, value) in enumerate(zip(keys, values, strict=True)):
            if append(offset, now, key, value, headers) is None:
                self._count = offset
                break
        self._data = builder.build()

    def record_count(self) -> int:
        return self._count

    def size(self) -> int:
        return len(self._data)

    def closed(self) -> bool:
        return True

    def _build(self) -> Any:
        return self._data
