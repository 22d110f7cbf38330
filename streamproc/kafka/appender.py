"""Records that wait for one partition, and go to it in the order they came."""

import asyncio
from collections.abc import Sequence

from aiokafka import TopicPartition

from streamproc.kafka.cluster import LARGEST_BATCH, Cluster


class Appender:
    """Adding does not wait, so the order of the calls is the order in the log."""

    def __init__(self, cluster: Cluster, partition: TopicPartition, *, compress: bool = False) -> None:
        self.partition = partition
        self.end = 0
        """The offset after the last record that was written."""
        self._cluster = cluster
        self._compress = compress
        self._keys: list[bytes | None] = []
        self._values: list[bytes | None] = []
        self._size = 0
        self._writing = asyncio.Lock()

    @property
    def is_full(self) -> bool:
        """Whether the caller should flush before it adds more."""
        return self._size > LARGEST_BATCH // 2

    def add(self, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> None:
        """Queue records. A value of None is a tombstone."""
        self._keys += keys
        self._values += values
        self._size += sum(map(len, filter(None, values))) + 32 * len(keys)

    async def flush(self) -> None:
        """Return once all that was added before the call is durable. If cancelled, it loses nothing."""
        async with self._writing:
            if count := len(self._keys):
                size = self._size
                keys, values = self._keys[:], self._values[:]
                taken = await self._cluster.append(self.partition, keys, values, compress=self._compress)
                del self._keys[:count], self._values[:count]
                self._size -= size
                self.end = taken[-1].stop
                self.written(taken)

    def written(self, offsets: list[range]) -> None:
        """Called with the offsets that a flush took."""
