"""The Faust app: membership, owners and standbys, changelog recovery, and the agent's stream of packs.

Its classes are extended where a setting does not reach. Faust's version is pinned.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer
from faust.stores.memory import Store
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver
from mode.threads import WorkerThread

from streamproc.kafka.connection import consumer_options
from streamproc.kafka.shared import Shared
from streamproc.settings.values import SECOND

_QUEUED_RECORDS = 64
# A subclass would log under this module's name, which is trusted to quote no record.
_FAUST_LOG = logging.getLogger("faust")


class App(faust.App):
    """It only reads. Faust would commit past a failed write, so the worker writes and commits."""

    logger = _FAUST_LOG

    class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc,valid-type]
        """What Faust starts."""

        enable_kafka_producer = False

    def __init__(self, shared: Shared, url: str) -> None:
        self.shared = shared
        settings = shared.settings
        super().__init__(
            settings.group,
            loop=asyncio.get_running_loop(),
            canonical_url=url,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=settings.standbys,
            broker_session_timeout=settings.session_timeout / SECOND,
            broker_request_timeout=settings.broker_timeout / SECOND,
            stream_buffer_maxsize=_QUEUED_RECORDS,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            TableManager=_Tables,
        )

    def declare(
        self,
        agent: Callable[[Any], Any],
        on_segment: Callable[[Any], Awaitable[None]],
        on_assignment: Callable[[int], None],
        position: Callable[[int], int],
    ) -> None:
        """Add the agent and the table. `position` says how much of a partition's changelog is known."""
        topics = self.shared.topics
        raw: Any = {"key_serializer": "raw", "value_serializer": "raw", "acks": False, "allow_empty": True}
        table: Any = self.Table(
            "segments",
            changelog_topic=self.topic(topics.changelog.name, **raw),
            on_changelog_event=on_segment,
            # At 1, Faust would go on to fetch what the owner itself writes.
            recovery_buffer_size=2,
        )
        table._data = _Positions(table, on_assignment, position)
        self.agent(self.topic(topics.packs.name, **raw), name="packs")(agent)

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Nothing is kept on the worker's disk."""


class _Tables(TableManager):
    logger = _FAUST_LOG

    async def on_start(self) -> None:
        # Faust's own sleeps for a second first, in case more tables are declared.
        await self._update_channels()
        await self.recovery.start()


class _Positions(Store):  # type: ignore[type-arg]
    """The table's store. The state is in the partitions' engines, so this only says how far they are."""

    logger = _FAUST_LOG

    def __init__(
        self, table: Any, on_assignment: Callable[[int], None], position: Callable[[int], int]
    ) -> None:
        super().__init__("memory://", table.app, table)
        self._on_assignment = on_assignment
        self._position = position

    def apply_changelog_batch(self, *_: Any, **__: Any) -> None:
        pass

    def persisted_offset(self, tp: Any) -> int:
        return self._position(tp.partition) - 1

    async def on_rebalance(
        self, assigned: Any, revoked: Any, newly_assigned: Any, generation_id: int = 0
    ) -> None:
        self._on_assignment(generation_id)


class _DaemonThread(WorkerThread):
    """One that waits for a broker that has gone must not keep the process alive."""

    def start(self) -> None:
        self.daemon = True
        super().start()

    def stop(self) -> None:
        pass


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    Worker = _DaemonThread
    logger = _FAUST_LOG

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        settings = self._shared.settings
        options = consumer_options(settings, settings.group)
        return AIOKafkaConsumer(**options, partition_assignment_strategy=[self.app.assignor])

    async def on_start(self) -> None:
        await super().on_start()
        coordinator = self._ensure_consumer()._coordinator
        beat, lease = coordinator._do_heartbeat, self._shared.lease

        async def heartbeat() -> bool:
            generation, asked_at = coordinator.generation, time.monotonic()
            if accepted := await beat():
                lease.renew(generation, asked_at)
            return bool(accepted)

        coordinator._do_heartbeat = heartbeat

    def on_crash(self, *_: Any, **__: Any) -> None:
        """The watch reports it."""

    @property
    def _shared(self) -> Shared:
        assert isinstance(self.app, App)
        return self.app.shared


class _Consumer(driver.Consumer):
    logger = _FAUST_LOG

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def on_buffer_full(self, tp: Any) -> None:
        """The fetcher waits for room anyway. Faust would also pause a partition, and may not resume it."""

    def verify_event_path(self, now: float, tp: Any) -> None:
        """It only logs, and raises during a rebalance."""


class _Transport(driver.Transport):
    Consumer = _Consumer
