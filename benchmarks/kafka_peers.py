"""What streamproc is measured beside on Kafka. `python -m benchmarks.kafka_peers NAME BROKER TOPIC COUNT DIR`

Each runs in a process of its own, and prints its CPU µs an event from its first event to its last.
"""

import asyncio
import os
import sys
import time
import uuid


def report(started, count):
    # On a line of its own, as Faust leaves cursor codes on this one.
    print(f"\n{(time.process_time() - started) / count * 1e6}", flush=True)
    os._exit(0)


def fetch(broker, topic, count, folder):
    """aiokafka's `getmany`, and nothing done with the records."""
    import uvloop
    from aiokafka import AIOKafkaConsumer

    async def consume():
        consumer = AIOKafkaConsumer(
            topic, bootstrap_servers=broker, group_id=uuid.uuid4().hex, auto_offset_reset="earliest"
        )
        await consumer.start()
        await consumer.getone()
        started, seen = time.process_time(), 0
        while seen < count:
            seen += sum(map(len, (await consumer.getmany(timeout_ms=1000)).values()))
        report(started, seen)

    uvloop.run(consume())


def quix(broker, topic, count, folder):
    """A counter for each user in Quix Streams' state, with its changelog. Nothing is published."""
    from quixstreams import Application

    app = Application(
        broker,
        consumer_group=uuid.uuid4().hex,
        auto_offset_reset="earliest",
        state_dir=folder,
        loglevel="ERROR",
    )
    started, seen = None, 0

    def tally(value, state):
        nonlocal started, seen
        started = started or time.process_time()
        state.set("count", state.get("count", 0) + 1)
        seen += 1
        if seen == count:
            app.stop()

    app.dataframe(app.topic(topic, value_deserializer="json")).update(tally, stateful=True)
    app.run()
    report(started, seen)


def faust(broker, topic, count, folder):
    """A Faust agent that counts each user's events in a table. Nothing is published."""
    import faust as library
    import uvloop

    asyncio.set_event_loop(loop := uvloop.new_event_loop())
    app = library.App(
        uuid.uuid4().hex, broker=f"kafka://{broker}", datadir=folder, web_enabled=False, topic_partitions=8
    )
    counts = app.Table("counts", default=int)

    @app.agent(app.topic(topic, key_serializer="raw", value_serializer="json"))
    async def tally(stream):
        started, seen = None, 0
        async for event in stream:
            started = started or time.process_time()
            counts[event["user"]] += 1
            seen += 1
            if seen == count:
                await app.producer.flush()
                report(started, seen)

    library.Worker(
        app, loop=loop, quiet=True, loglevel="ERROR", redirect_stdouts=False
    ).execute_from_commandline()


if __name__ == "__main__":
    name, address, events_topic, number = sys.argv[1:5]
    {"fetch": fetch, "quix": quix, "faust": faust}[name](address, events_topic, int(number), sys.argv[5])
