"""What all the parts of one Kafka worker use."""

import asyncio
import time
from collections.abc import Sequence

import msgspec

from streamproc.ingest.rejects import Reject
from streamproc.kafka.appender import Appender
from streamproc.kafka.cluster import Cluster
from streamproc.kafka.topics import Topics
from streamproc.service.runtime import Runtime
from streamproc.settings.values import SECOND

_GLANCE = 0.02


class Lease:
    """The time for which the group cannot have given this worker's partitions to another."""

    def __init__(self, session_timeout: int) -> None:
        self.generation: int | None = None
        """Of the assignment that the worker acts on."""
        self._seconds = session_timeout / SECOND
        self._until = 0.0

    @property
    def is_held(self) -> bool:
        """Whether the coordinator has heard from this worker within the session timeout."""
        return time.monotonic() < self._until

    def renew(self, generation: int, asked_at: float) -> None:
        """Note that the coordinator accepted a request of this generation. Safe to call from any thread."""
        if generation == self.generation:
            self._until = asked_at + self._seconds

    async def held(self) -> None:
        """Wait until it is."""
        while not self.is_held:
            await asyncio.sleep(_GLANCE)


class Shared:
    """The connection, the topics and the metrics of Kafka mode."""

    def __init__(self, runtime: Runtime, cluster: Cluster, topics: Topics, counts: dict[str, int]) -> None:
        self.runtime = runtime
        self.settings = runtime.settings
        self.cluster = cluster
        self.topics = topics
        self.partitions = counts[topics.packs.name]
        self.lease = Lease(runtime.settings.session_timeout)
        counter = runtime.metrics.counter
        self.rebalances = counter("rebalances", "Assignments of partitions that this worker was given.")
        self.refetched = counter(
            "records_refetched", "Packs and segments read again, as Faust left them out."
        )
        self.repaired = counter(
            "estimates_repaired", "Users published again after another worker's late write."
        )
        self.pauses = counter("intake_paused_seconds", "Time for which intake has waited.", "cause")
        self._rejects = [Appender(cluster, topics.rejects[n]) for n in range(counts[topics.rejects.name])]

    async def reject(self, rejects: Sequence[Reject], partition: int) -> None:
        """Write to the rejects topic, and count."""
        appender = self._rejects[partition % len(self._rejects)]
        appender.add(list(map(msgspec.json.encode, rejects)))
        await appender.flush()
        self.runtime.metrics.rejected.update(reject.reason for reject in rejects)
