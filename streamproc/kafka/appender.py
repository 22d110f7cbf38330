"""Records that wait for one partition, and go to it in the order they came."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from aiokafka import TopicPartition

from streamproc.errors import StreamprocError
from streamproc.kafka.cluster import LARGEST_BATCH, Cluster, Marks
from streamproc.service.backend import UnavailableError

_RECORD_OVERHEAD = 64


class ClosedError(UnavailableError):
    """The partition has gone to another worker, and this write was not made."""

    def __init__(self) -> None:
        super().__init__("the partition is moving to another worker")


class Appender:
    """Adding does not wait, so the order of the calls is the order in the log.

    Given the `position` up to which the log is known, it also notices what others write after that.
    Each write waits for `permission` first.
    """

    def __init__(
        self,
        cluster: Cluster,
        partition: TopicPartition,
        position: int | None = None,
        permission: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        self.partition = partition
        self.position = position or 0
        """The offset after the last record that is known of."""
        self.foreign: list[range] = []
        """Offsets that others took. The owner removes those that it has dealt with."""
        self.marks = Marks()
        self._is_watching = position is not None
        self._cluster = cluster
        self._permission = permission
        self._keys: list[bytes | None] = []
        self._values: list[bytes | None] = []
        self._size = self._size_under_way = 0
        self._writing = asyncio.Lock()
        self._background: asyncio.Task[None] | None = None
        self._is_closed = False
        self._writing_since: float | None = None

    @property
    def next_offset(self) -> int:
        """Where the next record that is added will lie, unless somebody else writes."""
        return self.position + len(self._keys)

    @property
    def held_up_for(self) -> float:
        """The seconds that the write under way has taken so far."""
        return time.monotonic() - self._writing_since if self._writing_since else 0.0

    def add(self, values: Sequence[bytes | None], keys: Sequence[bytes | None] | None = None) -> None:
        """Queue records. A value of None is a tombstone."""
        self._keys += keys or [None] * len(values)
        self._values += values
        self._size += sum(map(len, filter(None, values))) + _RECORD_OVERHEAD * len(values)

    async def make_room(self) -> None:
        """Start a write once a batch has gathered, and wait only if the last one is still under way."""
        if self._size - self._size_under_way > LARGEST_BATCH // 2:
            if self._background:
                await asyncio.wait([self._background])
                if self._is_closed:
                    raise ClosedError
                self._background.result()
            self._size_under_way = self._size
            self._background = asyncio.create_task(self.flush())
            # If nobody comes back for its failure, the next flush meets the same one.
            self._background.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def flush(self) -> None:
        """Return once all that was added before the call is durable. If cancelled, it loses nothing."""
        async with self._writing:
            if not (count := len(self._keys)):
                return
            size = self._size_under_way = self._size
            keys, values = self._keys[:], self._values[:]
            if self._permission:
                await self._permission()
            if self._is_closed:
                raise ClosedError
            self._writing_since = time.monotonic()
            try:
                taken = await self._cluster.append(self.partition, keys, values, self.marks)
            finally:
                self._writing_since = None
            del self._keys[:count], self._values[:count]
            self._size -= size
            self._size_under_way = 0
            for offsets in taken:
                if self._is_watching and offsets.start < self.position:
                    raise StreamprocError(
                        f"Kafka has lost records of {self.partition.topic} that it had acknowledged: the "
                        "topic was made anew, or a leader was elected uncleanly. Restart the workers, and "
                        "replay the events"
                    )
                self._skip_to(offsets.start)
                self.position = offsets.stop

    async def notice(self, end: int) -> None:
        """Take note that the log reaches at least to `end`."""
        # A write of ours that is under way may be what lies there.
        async with self._writing:
            self._skip_to(end)

    def close(self) -> None:
        """Write no more."""
        self._is_closed = True
        if self._background:
            self._background.cancel()

    def _skip_to(self, offset: int) -> None:
        if offset > self.position:
            if self._is_watching:
                self.foreign.append(range(self.position, offset))
            self.position = offset
