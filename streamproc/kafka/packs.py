"""Events on their way to the workers that own their users."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping

from aiokafka import TopicPartition

from streamproc.engine.batch import Batch
from streamproc.events import Events
from streamproc.kafka.appender import Appender
from streamproc.kafka.partitioning import partitions_of, rows_by_partition
from streamproc.kafka.shared import Shared
from streamproc.service.runtime import wall_time

MOST_WAITING = 2000
"""Packs in one partition, past which intake waits for its owner."""
_PACK_ROWS = 8192


class Parts(defaultdict[int, list[Events]]):
    """Events, gathered by their users' partitions."""

    def __init__(self, partitions: int) -> None:
        super().__init__(list)
        self._partitions = partitions

    def add(self, events: Events) -> None:
        """Gather more."""
        owners = partitions_of(list(map(str.encode, events.user.names.tolist())), self._partitions)
        for number, rows in rows_by_partition(owners[events.user.codes]).items():
            self[number].append(events if len(rows) == len(events) else events.take(rows))


class Packs:
    """The writing end of the packs topic."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._appenders = [Appender(shared.cluster, shared.topics.packs[n]) for n in range(shared.partitions)]
        self.partitions = [appender.partition for appender in self._appenders]
        self.is_backed_up = False

    def survey(self, starts: Mapping[TopicPartition, int], ends: Mapping[TopicPartition, int]) -> None:
        """Learn where the partitions start and end. Packs are purged once used, so all between them wait."""
        self.is_backed_up = any(ends[each] - starts[each] > MOST_WAITING for each in self.partitions)

    async def send(self, parts: Parts) -> None:
        """Return once the events are durable."""
        runtime, arrived = self._shared.runtime, wall_time()
        for number, part in parts.items():
            while part:
                async with runtime.turn():
                    events = _first_rows(part)
                    self._appenders[number].add(runtime.codec.encode(Batch(events, arrived)))
        await asyncio.gather(*(self._appenders[number].flush() for number in parts))

    async def nudge(self, numbers: list[int]) -> None:
        """Write an empty record: a broker keeps the file that it is writing, even if all in it is purged."""
        for number in numbers:
            self._appenders[number].add([None])
        await asyncio.gather(*(self._appenders[number].flush() for number in numbers))


def _first_rows(part: list[Events]) -> Events:
    """Remove as many events as the engine takes in within a few milliseconds."""
    if len(part[0]) > _PACK_ROWS:
        part[:1] = [part[0].take(slice(at, at + _PACK_ROWS)) for at in range(0, len(part[0]), _PACK_ROWS)]
    taken = [part.pop(0)]
    while part and sum(map(len, taken)) + len(part[0]) <= _PACK_ROWS:
        taken.append(part.pop(0))
    return Events.concat(taken)
