"""Commits that meet a rebalance."""

import asyncio

import pytest
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener

from streamproc.kafka.connection import commit, consumer_options
from streamproc.settings import Settings
from tests.kafka.site import PATIENCE

pytestmark = pytest.mark.kafka


class Member(ConsumerRebalanceListener):
    def __init__(self, site):
        settings = Settings.of(broker=site.settings["broker"], session_timeout="10s")
        self.consumer = AIOKafkaConsumer(**consumer_options(settings, site.name))
        self.consumer.subscribe([site.events], listener=self)
        self.assignments = 0
        self.revoked, self.may_rejoin = asyncio.Event(), asyncio.Event()
        self.may_rejoin.set()

    async def on_partitions_revoked(self, _):
        self.revoked.set()
        await self.may_rejoin.wait()

    def on_partitions_assigned(self, _):
        self.assignments += 1

    async def commit(self):
        return await commit(self.consumer, dict.fromkeys(self.consumer.assignment(), 0))


async def test_a_commit_during_a_rebalance_starts_no_other(site):
    site.client.create(site.events, 3)
    eager, slow, new = (Member(site) for _ in range(3))
    async with asyncio.timeout(PATIENCE), eager.consumer, slow.consumer:
        assert await slow.commit()
        before = eager.assignments
        eager.revoked.clear()
        slow.may_rejoin.clear()
        joining = asyncio.create_task(new.consumer.start())
        await eager.revoked.wait()
        await asyncio.sleep(0.3)
        committing = asyncio.create_task(eager.commit())
        await asyncio.sleep(0.3)
        slow.may_rejoin.set()
        assert not await committing
        eager.revoked.clear()
        await joining
        try:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(eager.revoked.wait(), 2)
            assert eager.assignments == before + 1
            assert await eager.commit()
        finally:
            await new.consumer.stop()
