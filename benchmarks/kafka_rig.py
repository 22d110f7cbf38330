"""What the Kafka benchmarks share: a broker, filled topics, and workers whose CPU time is read."""

import asyncio
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import psutil

from scripts.broker import Broker
from streamproc.kafka.sender import event_sender
from streamproc.settings import Settings
from tests.kafka.site import Site
from tests.serving import eventually

DEFAULTS = {"partitions": 8, "publish_every": "10s", "session_timeout": "10s"}
"""The product's own, in place of the quick ones that tests use."""
_SENT_AT_ONCE = 2048
"""Over eight partitions, that makes batches of about the 16 kB that Kafka's producer makes by default."""


@contextmanager
def running_broker():
    with tempfile.TemporaryDirectory(prefix="streamproc-bench-") as folder, Broker(folder) as broker:
        yield broker


def site_on(broker, **settings):
    return Site(broker, Path(broker.folder, uuid.uuid4().hex), **DEFAULTS | settings)


def native_json(frame):
    """Keys and values: one event a record, keyed by its user."""
    text = frame.with_columns(pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ")).write_ndjson()
    return frame["user"].cast(pl.String).cast(pl.Binary).to_list(), text.encode().splitlines()


def fill(broker, keys, values, topic=None):
    """Write records to a topic, by default a new one, and give its name."""
    topic = topic or f"events-{uuid.uuid4().hex[:8]}"

    async def send_all():
        async with event_sender(Settings.of(broker=broker.address, events_topic=topic)) as send:
            for start in range(0, len(keys), _SENT_AT_ONCE):
                await send(keys[start : start + _SENT_AT_ONCE], values[start : start + _SENT_AT_ONCE])

    asyncio.run(send_all())
    return topic


def cpu_seconds(workers):
    return sum(sum(psutil.Process(each.process.pid).cpu_times()[:2]) for each in workers)


def total(workers, metric):
    return sum(each.metrics()[f"streamproc_{metric}"] for each in workers)


def until(condition, what):
    eventually(lambda: condition() or time.sleep(0.2), 900, what)


def drain(site, workers, count):
    """Wait until the workers have taken in `count` events, stored them and published every estimate.

    Gives the seconds until the events were stored.
    """
    started = time.perf_counter()
    # Asking the workers would add to their CPU time.
    until(lambda: site.packs in site.topics() and not site.waiting(), "intake and the agent")
    seconds = time.perf_counter() - started
    until(lambda: not total(workers, "pending_users") or time.sleep(1), "publishing")
    assert total(workers, "events_total") == count
    return seconds


def worker_cost(broker, topic, count, **settings):
    """CPU µs an event of a new worker that reads a topic, from its start on Kafka to its last estimate."""
    with site_on(broker, events_topic=topic, **settings) as site:
        worker = site.worker(forked=False).start(ready=False)
        eventually(lambda: "created topic" in worker.log, 600, "the worker to connect")
        before = cpu_seconds([worker])
        drain(site, [worker], count)
        return (cpu_seconds([worker]) - before) / count * 1e6
