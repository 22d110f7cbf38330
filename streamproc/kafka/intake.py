"""The stateless consumer of the events topic: it decodes, writes packs and rejects, and then commits."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from streamproc.ingest.records import Decoded, Decoder, RegistryUnavailable
from streamproc.kafka.cluster import close_soon
from streamproc.kafka.connection import commit, consumer_options, is_passing
from streamproc.kafka.fetching import Fetched, Record, records_of, start_in_bulk
from streamproc.kafka.packs import Packs, Parts
from streamproc.kafka.shared import Shared
from streamproc.service.runtime import wall_time

log = logging.getLogger(__name__)

# As many as are decoded in a few milliseconds.
_RECORDS_IN_A_TURN = 4096
# A pack costs as much as some hundreds of events, so a trickle is left to gather.
_SHORTEST_ROUND = 0.1
_BUSY_ROUND = 8192
_PAUSE = 0.5
_FOR_EVER = 2**31 - 1


class Intake:
    """Its group is apart from the agent's, so the events topic may have any partitions and any keys."""

    def __init__(self, shared: Shared, packs: Packs, is_output_slow: Callable[[], bool]) -> None:
        settings = shared.settings
        self._shared = shared
        self._packs = packs
        self._is_output_slow = is_output_slow
        self._decoder = Decoder(settings)
        self._group = f"{settings.group}-intake"
        # A pause is no reason to hand the partitions to a worker that would have to pause too.
        options = consumer_options(settings, self._group) | {"max_poll_interval_ms": _FOR_EVER}
        self._consumer = AIOKafkaConsumer(**options, isolation_level="read_committed")
        self._done: dict[TopicPartition, int] = {}
        self._is_stopping = False
        self._paused_by: str | None = None
        self.lag = 0
        """The records that wait in this worker's partitions of the events topic."""

    async def run(self) -> None:
        """Work until `stop` is called and the last round is committed."""
        consumer = self._consumer
        try:
            await self._shared.cluster.ask("accept a reader", partial(start_in_bulk, consumer))
            consumer.subscribe([self._shared.topics.events.name])
            while not self._is_stopping:
                if self._packs.is_backed_up:
                    await self._pause("backlog", "the packs that were sent are not being used up")
                    continue
                if self._is_output_slow():
                    await self._pause("output", "Kafka is slow to take the estimates")
                    continue
                started = time.monotonic()
                if await self._round() < _BUSY_ROUND:
                    await asyncio.sleep(started + _SHORTEST_ROUND - time.monotonic())
        finally:
            await close_soon(consumer.stop)

    def stop(self) -> None:
        """Have `run` return."""
        self._is_stopping = True

    async def measure_lag(self) -> None:
        """Bring `lag` up to date. It asks the broker, as a consumer that is paused hears nothing."""
        cluster, assigned = self._shared.cluster, self._consumer.assignment()
        ends = await cluster.ends(assigned)
        if any(self._done.get(partition, 0) < end for partition, end in ends.items()):
            starts, committed = await cluster.starts(assigned), await cluster.committed(self._group)
            self._done = {
                each: max(starts[each], committed[each].offset if each in committed else 0) for each in ends
            }
        self.lag = sum(max(0, end - self._done.get(partition, 0)) for partition, end in ends.items())

    async def _round(self) -> int:
        """Pass on one fetch, and give the number of its records."""
        fetched: dict[TopicPartition, list[Fetched]] = {}
        # While the group forms, `getmany` ignores its own timeout. Cancelling it loses nothing.
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout(1):
                    fetched = await self._consumer.getmany(timeout_ms=200)
            except errors.KafkaError as error:
                if not is_passing(error):
                    raise
        parts, count, accepted = Parts(self._shared.partitions), 0, 0
        for partition, batches in fetched.items():
            for records in _in_turns(batches):
                if (decoded := await self._decode(records, parts)) is None:
                    return 0
                count, accepted = count + len(records), accepted + len(decoded.events)
                if decoded.rejects:
                    for reject in decoded.rejects:
                        offset, reject.index = records[reject.index or 0].offset, None
                        reject.topic, reject.partition = partition
                        reject.offset = offset
                    await self._shared.reject(decoded.rejects, partition.partition)
        if fetched:
            await self._packs.send(parts)
            self._shared.runtime.metrics.accepted += accepted
            offsets = {partition: batches[-1][0].next_offset for partition, batches in fetched.items()}
            self._done |= offsets
            await commit(self._consumer, offsets)
        if self._paused_by:
            log.info("intake goes on")
            self._paused_by = None
        return count

    async def _decode(self, records: list[Record], parts: Parts) -> Decoded | None:
        """Add the events to `parts`. None if the worker is stopped before their schemas can be had."""
        decoder = self._decoder
        values = [record.value for record in records]
        while True:
            try:
                await decoder.fetch_schemas(values)
                break
            except RegistryUnavailable as error:
                if self._is_stopping:
                    return None
                await self._pause("registry", str(error))
        async with self._shared.runtime.turn():
            keys = [record.key for record in records] if decoder.wants_keys else None
            timestamps = [record.timestamp for record in records] if decoder.wants_timestamps else None
            decoded = decoder.records(values, wall_time(), keys, timestamps)
            parts.add(decoded.events)
        return decoded

    async def _pause(self, cause: str, explanation: str) -> None:
        if self._paused_by != cause:
            log.warning("intake is paused: %s", explanation)
            self._paused_by = cause
        await asyncio.sleep(_PAUSE)
        self._shared.pauses.labels(cause).inc(_PAUSE)


def _in_turns(batches: Sequence[Fetched]) -> Iterator[list[Record]]:
    first = count = 0
    for end, (batch, start) in enumerate(batches, 1):
        count += batch.next_offset - start
        if count >= _RECORDS_IN_A_TURN or end == len(batches):
            records = records_of(batches[first:end])
            turns = max(1, round(len(records) / _RECORDS_IN_A_TURN))
            yield from (
                records[len(records) * k // turns : len(records) * (k + 1) // turns] for k in range(turns)
            )
            first, count = end, 0
