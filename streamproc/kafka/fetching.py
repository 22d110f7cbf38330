"""A consumer that hands over records as they were parsed, which costs a fifth of making ConsumerRecords."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import READ_COMMITTED, FetchResult

from streamproc.errors import StreamprocError


class Record(Protocol):
    """What is used of a Kafka record."""

    key: bytes | None
    value: bytes | None
    offset: int
    timestamp: int
    headers: list[tuple[str, bytes]]


Fetched = tuple[Any, int]
"""A record batch that is not yet unpacked, and the first offset that is wanted of it."""


def records_of(batches: Iterable[Fetched]) -> list[Record]:
    """Unpack batches."""
    records: list[Record] = []
    for batch, start in batches:
        records += batch if batch.base_offset >= start else [each for each in batch if each.offset >= start]
    return records


async def start_in_bulk(consumer: AIOKafkaConsumer) -> None:
    """Start a consumer whose `getmany` gives each partition's whole fetch, as `Fetched` batches."""
    await consumer.start()
    # This reaches into aiokafka, whose version is pinned. Nothing is fetched until the next await.
    consumer._fetcher._records = _BulkResults()


class _BulkResults(dict[Any, Any]):
    def __setitem__(self, partition: Any, result: Any) -> None:
        if isinstance(result, FetchResult):
            result._partition_records = _BulkRecords(result._partition_records)
        super().__setitem__(partition, result)


class _BulkRecords:
    """Stands in for aiokafka's PartitionRecords, whose books on transactions it goes on using."""

    def __init__(self, fetched: Any) -> None:
        self.next_fetch_offset: int = fetched.next_fetch_offset
        self._fetched = fetched

    def __iter__(self) -> Iterator[Fetched]:
        batches = self._fetched._records
        while batches.has_next():
            batch = batches.next_batch()
            start = self.next_fetch_offset
            if not batch.validate_crc():
                topic, partition = self._fetched._tp
                raise StreamprocError(
                    f"{topic} partition {partition} is damaged at offset {start}: its checksum does not "
                    "match. Check the broker's disk, or move the group's offset past it"
                )
            # One of which nothing is wanted still counts towards the offset that is committed.
            yield batch, batch.next_offset if self._is_hidden(batch) else start
            self.next_fetch_offset = batch.next_offset

    def _is_hidden(self, batch: Any) -> bool:
        """Whether a batch is a transaction's marker, or part of one that was aborted."""
        fetched = self._fetched
        if batch.is_transactional and fetched._isolation_level == READ_COMMITTED:
            fetched._consume_aborted_up_to(batch.base_offset)
            # Compaction may leave a marker's batch empty.
            if batch.is_control_batch:
                fetched._aborted_producers.discard(batch.producer_id)
            elif batch.producer_id in fetched._aborted_producers:
                return True
        return bool(batch.is_control_batch)
