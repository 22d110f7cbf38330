"""One service on a broker that others share: its topics, its workers, and what it has published."""

import json
import math
import time
import uuid
from datetime import datetime
from pathlib import Path

from aiokafka.partitioner import murmur2

import streamproc
from scripts.broker import Broker
from streamproc.settings import Measuring, Reading
from streamproc.settings.declare import declarations
from tests.kafka.client import Client
from tests.kafka.workers import Worker
from tests.serving import Service, eventually

PATIENCE = 150
"""Seconds after which a service has stalled, however busy the machine."""


def eager_broker(folder, config=None, **options):
    """A broker that deletes and compacts within a second, where the defaults take minutes."""
    eager = {
        "log.retention.check.interval.ms": 500,
        "log.initial.task.delay.ms": 500,
        "log.cleaner.backoff.ms": 500,
    }
    return Broker(folder, config=eager | (config or {}), **options)


class Site:
    """`with Site(broker, tmp_path, slot="30m") as site: first, second = site.start(2)`."""

    def __init__(self, broker, folder, **settings):
        self.folder = Path(folder)
        self.name = name = f"t{uuid.uuid4().hex[:10]}"
        self.events, self.estimates, self.rejects = f"{name}-events", f"{name}-out", f"{name}-events-rejected"
        self.packs, self.changelog = f"{name}-packs", f"{name}-segments-changelog"
        self.settings = {
            "broker": broker.address,
            "group": name,
            "events_topic": self.events,
            "estimates_topic": self.estimates,
            "partitions": 4,
            "publish_every": "300ms",
            "session_timeout": "3s",
            "window": "14d",
            **settings,
        }
        self.client = Client(broker.address)
        self.workers = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        self.client.delete(self.topics())
        self.client.close()

    def topics(self):
        return {name: each for name, each in self.client.topics().items() if name.startswith(self.name)}

    def worker(self, forked=True, **settings):
        """A worker that is not yet started. A setting of None is left out."""
        given = {name: value for name, value in (self.settings | settings).items() if value is not None}
        self.workers.append(
            (Worker if forked else Service)(self.folder / f"worker-{len(self.workers)}", **given)
        )
        return self.workers[-1]

    def start(self, count=1, **settings):
        """Start workers, and give them once all that are alive have shared out the partitions."""
        started = [self.worker(**settings).start(ready=False) for _ in range(count)]
        self.settle()
        return started

    def alive(self):
        return [each for each in self.workers if each.process and each.process.poll() is None]

    def settle(self):
        def is_settled():
            alive = self.alive()
            assert alive, "every worker has ended:\n" + self.workers[-1].log
            if not all(each.is_ready() for each in alive):
                time.sleep(0.1)
                return False
            shards = sum(each.metrics(token=self._token)["streamproc_shards"] for each in alive)
            return shards == len(self.topics()[self.packs]) and self.client.members(self.name) == len(alive)

        eventually(is_settled, PATIENCE, "the group to settle")

    def produce(self, events, keys=None, **options):
        """Write to the events topic. Each event is bytes, or a value to send as JSON."""
        values = [each if isinstance(each, bytes | None) else json.dumps(each).encode() for each in events]
        self.client.produce(self.events, values, keys, **options)

    def partition_of(self, user):
        return (murmur2(user.encode()) & 0x7FFFFFFF) % self.settings["partitions"]

    def published(self):
        """Each user's last word in the estimates topic, unless that is a tombstone."""
        last = {record.key.decode(): record.value for record in self.client.tail(self.estimates)}
        return {user: json.loads(value) for user, value in last.items() if value is not None}

    def expected(self, source):
        """What `analyze` gives for a frame or a file under the site's settings."""
        known = declarations(Measuring) | declarations(Reading)
        return streamproc.analyze(
            source, **{name: self.settings[name] for name in known if name in self.settings}
        )

    def await_published(self, expected):
        """Wait until the last estimates are those of a table from `analyze`."""
        rows, deadline = expected.to_dicts(), time.monotonic() + PATIENCE
        while difference := first_difference(self.published(), rows):
            assert time.monotonic() < deadline, difference
            assert self.alive(), f"{difference}, and every worker has ended:\n{self.workers[-1].log}"
            time.sleep(0.25)

    def waiting(self):
        """How many records of the events and packs topics are not yet committed."""
        topics, waiting = self.client.topics(), 0
        for topic, group in ((self.settings["events_topic"], f"{self.name}-intake"), (self.packs, self.name)):
            committed, ends = self.client.committed(group), self.client.ends(topics[topic])
            waiting += sum(end - committed.get(partition, 0) for partition, end in ends.items())
        return waiting

    @property
    def _token(self):
        return self.settings.get("read_token")


def first_difference(estimates, rows):
    """How estimates by user differ from the rows of `analyze`; None if they are the same."""
    if strangers := estimates.keys() ^ {row["user"] for row in rows}:
        return f"users that only one side has: {sorted(strangers)[:5]}"
    for row in rows:
        estimate = estimates[row["user"]]
        fields = estimate | estimate[row["task"]] | {"task": row["task"]}
        for name, wanted in row.items():
            found = datetime.fromisoformat(fields[name]) if isinstance(wanted, datetime) else fields[name]
            are_numbers = isinstance(wanted, float) and found is not None
            if not (math.isclose(found, wanted, abs_tol=1e-9) if are_numbers else found == wanted):
                return (
                    f"{name} of {row['user']}, {row['task']}: published {found}, and analyze gives {wanted}"
                )
    return None
