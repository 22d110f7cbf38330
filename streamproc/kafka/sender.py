"""Sends records to the events topic in bulk, for `streamproc replay`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from aiokafka import TopicPartition

from streamproc.kafka.cluster import connect
from streamproc.kafka.partitioning import partitions_of, rows_by_partition
from streamproc.kafka.topics import DEFAULT_PARTITIONS, create
from streamproc.settings import Settings

Send = Callable[[Sequence[bytes], Sequence[bytes]], Awaitable[None]]


@asynccontextmanager
async def event_sender(settings: Settings) -> AsyncIterator[Send]:
    """Give `send(keys, values)`, which returns once Kafka has the records. A missing topic is created."""
    topic = settings.events_topic
    async with connect(settings) as cluster:
        count = (await create(cluster, {topic: (settings.partitions or DEFAULT_PARTITIONS, {})}))[topic]

        async def send(keys: Sequence[bytes], values: Sequence[bytes]) -> None:
            writes = []
            for partition, selection in rows_by_partition(partitions_of(keys, count)).items():
                rows = selection.tolist()
                part = [keys[row] for row in rows], [values[row] for row in rows]
                writes.append(cluster.append(TopicPartition(topic, partition), *part))
            await asyncio.gather(*writes)

        yield send
