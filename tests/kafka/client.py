"""Plain aiokafka clients behind blocking calls, so that tests see Kafka as any other program would."""

import asyncio
import threading

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError

_PATIENCE = 180


class Client:
    """Every call waits through a broker's restart."""

    def __init__(self, address):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._logs = {}

        async def start():
            options = {"bootstrap_servers": address, "request_timeout_ms": 20_000}
            self._admin = AIOKafkaAdminClient(**options)
            self._producer = AIOKafkaProducer(**options, linger_ms=2, max_batch_size=1 << 19)
            self._consumer = AIOKafkaConsumer(**options, auto_offset_reset="earliest", fetch_max_wait_ms=20)
            self._reading = asyncio.Lock()
            await asyncio.gather(self._admin.start(), self._producer.start(), self._consumer.start())

        self.run(start)

    def close(self):
        async def stop():
            await asyncio.gather(self._admin.close(), self._producer.stop(), self._consumer.stop())

        self.run(stop)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def run(self, attempt):
        async def patiently():
            async with asyncio.timeout(_PATIENCE):
                while True:
                    try:
                        return await attempt()
                    except KafkaError as error:
                        if not error.retriable:
                            raise
                    await asyncio.sleep(0.2)

        return asyncio.run_coroutine_threadsafe(patiently(), self._loop).result()

    def topics(self):
        """Each topic's partitions."""
        listed = self.run(self._admin.describe_topics)
        return {
            each["topic"]: [TopicPartition(each["topic"], n) for n in range(len(each["partitions"]))]
            for each in listed
        }

    def create(self, topic, partitions=1, config=None):
        self.run(
            lambda: self._admin.create_topics([NewTopic(topic, partitions, 1, topic_configs=config or {})])
        )
        while not self.topics().get(topic):
            pass

    def delete(self, topics):
        self.run(lambda: self._admin.delete_topics(list(topics)))

    def config(self, topic):
        (reply,) = self.run(
            lambda: self._admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
        )
        return {name: value for name, value, *_ in reply.resources[0][4]}

    def configure(self, topic, config):
        """Replace all that is set on a topic."""
        self.run(lambda: self._admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, config)]))

    def produce(self, topic, values, keys=None, **options):
        async def send():
            keyed = zip(values, keys or [None] * len(values), strict=True)
            await asyncio.gather(*[await self._producer.send(topic, *each, **options) for each in keyed])

        self.run(send)

    def starts(self, partitions):
        return self.run(lambda: self._consumer.beginning_offsets(partitions))

    def ends(self, partitions):
        return self.run(lambda: self._consumer.end_offsets(partitions))

    def committed(self, group):
        offsets = self.run(lambda: self._admin.list_consumer_group_offsets(group))
        return {partition: each.offset for partition, each in offsets.items()}

    def members(self, group):
        (reply,) = self.run(lambda: self._admin.describe_consumer_groups([group]))
        return len(reply.groups[0][5])

    def read(self, topic):
        """All that a topic holds now, in each partition's order."""
        return self._read(dict.fromkeys(self.topics()[topic], 0))

    def tail(self, topic):
        """All that was ever seen of a topic. Only what is new is fetched."""
        if topic not in self._logs:
            self._logs[topic] = dict.fromkeys(self.topics()[topic], 0), []
        positions, records = self._logs[topic]
        records += self._read(positions)
        return records

    def _read(self, positions):
        consumer, records = self._consumer, []

        async def read():
            async with self._reading:
                ends = await consumer.end_offsets(list(positions))
                if behind := [each for each in positions if positions[each] < ends[each]]:
                    consumer.assign(behind)
                for each in behind:
                    consumer.seek(each, positions[each])
                while any(positions[each] < ends[each] for each in behind):
                    for fetched in (await consumer.getmany(timeout_ms=100)).values():
                        records.extend(fetched)
                    positions.update({each: await consumer.position(each) for each in behind})
                consumer.unsubscribe()

        self.run(read)
        return records
