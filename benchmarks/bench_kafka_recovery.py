"""Recovery and fail-over with full windows, and what an event costs once they are full."""

import time
from itertools import islice

import numpy as np

from benchmarks.harness import alternate, heading, row
from benchmarks.kafka_rig import cpu_seconds, drain, fill, native_json, running_broker, site_on, total, until
from streamproc.analysis.generate import Population
from streamproc.engine.batch import Batch
from streamproc.events import Events
from streamproc.kafka.packs import Parts
from streamproc.service.runtime import Runtime, wall_time
from streamproc.settings import Settings
from streamproc.settings.values import HOUR
from tests.serving import eventually

USERS, OBSERVATIONS = 100_000, 336
# The most that a worker ever has to read: a snapshot, and about as many bytes of segments that came after it.
IN_THE_SNAPSHOT = 264
HOP = 48


def store(site, population):
    """Write the changelog as workers would have, which is quicker than sending them every event."""
    codec, now = Runtime(Settings.of(window="14d")).codec, wall_time()
    old, recent = Parts(8), Parts(8)
    for hour, events in enumerate(islice(population.events(USERS), OBSERVATIONS)):
        (old if hour < IN_THE_SNAPSHOT else recent).add(events)
    size = 0
    for number in range(8):
        events, segments = Events.concat(old.pop(number)), []
        order = np.argsort(events.user.codes, kind="stable")
        for rows in np.array_split(order, len(order) // 65_536 + 1):
            segments += codec.encode(Batch(events.take(rows), now), 1, merged=True)
        for revision, part in enumerate(recent.pop(number), 2):
            for rows in np.array_split(np.arange(len(part)), 4):
                segments += codec.encode(Batch(part.take(rows), now), revision)
        site.client.produce(site.changelog, segments, partition=number)
        size += sum(map(len, segments))
    return size


def seconds_to_ready(worker, assignments):
    """From the worker's next assignment, of which it has had so many, until it is ready with all users."""
    eventually(lambda: worker.log.count("owning partitions") > assignments, 600, "the partitions")
    started = time.perf_counter()
    eventually(lambda: worker.is_ready() and total([worker], "users") == USERS, 600, "readiness")
    return time.perf_counter() - started


def run():
    population = Population(users=USERS, duration=(OBSERVATIONS + HOP) * HOUR)
    with running_broker() as broker, site_on(broker) as site:
        site.start(forked=False)[0].stop()
        size = store(site, population)

        def recover():
            for worker in site.alive():
                worker.kill()
            return seconds_to_ready(site.worker(forked=False).start(ready=False), 0)

        recovery = alternate({"": recover}, rounds=2, warm_up=False)[""]
        (owner,) = site.alive()
        started = time.perf_counter()
        until(lambda: not total([owner], "pending_users"), "publishing")
        republished = time.perf_counter() - started

        before = cpu_seconds([owner])
        for frame in islice(population.frames(USERS), OBSERVATIONS, None):
            fill(broker, *native_json(frame), site.events)
        drain(site, [owner], USERS * HOP)
        steady = (cpu_seconds([owner]) - before) / (USERS * HOP) * 1e6

        (standby,) = site.start(forked=False)
        until(lambda: total([standby], "standby_shards") == 4, "the standbys")
        until(lambda: not total(site.alive(), "standby_lag_segments"), "the standbys to catch up")
        until(lambda: not total(site.alive(), "pending_users"), "publishing")
        killed, assignments = time.perf_counter(), standby.log.count("owning partitions")
        owner.kill()
        promotion = seconds_to_ready(standby, assignments)
        outage = time.perf_counter() - killed

    heading(
        f"Kafka: {USERS:,} users of {OBSERVATIONS} observations, {size / 1e6:.0f} MB stored",
        "What",
        "Measured",
    )
    row("A new worker, from getting its partitions to ready", f"{recovery} s")
    row("From then until it has rebuilt and published every user", f"{republished:.1f} s")
    row("A standby, from getting its partitions to ready", f"{promotion:.2f} s")
    row("The same from `kill -9` of the owner, with the 10 s session timeout", f"{outage:.1f} s")
    row(
        f"Worker CPU for {HOP} more events a user, through a hop of every window", f"{steady:.2f} µs an event"
    )
