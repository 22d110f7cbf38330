"""The live engine with no transport: what the shape of a stream costs, and what a million users take."""

import os
import subprocess
import sys
import time
import zlib

import numpy as np
import psutil

from benchmarks.harness import alternate, heading, row
from streamproc.analysis.generate import Population
from streamproc.engine import Batch, Engine, warm_up
from streamproc.events import Events, Labels
from streamproc.settings import Settings
from streamproc.settings.values import DAY, SECOND

SETTINGS = Settings.of(window="14d")
USERS = 20_000
BATCH = 5000
SLICE = 200


class Run:
    """An engine whose calls are timed."""

    def __init__(self, settings=SETTINGS):
        self.engine = Engine(settings)
        self.reset()

    def reset(self):
        self.seconds = self.longest = self.events = self.estimates = 0

    def timed(self, work):
        start = time.process_time()
        result = work()
        took = time.process_time() - start
        self.seconds, self.longest = self.seconds + took, max(self.longest, took)
        return result

    def publish(self):
        while self.engine.pending:
            self.estimates += len(self.timed(lambda: self.engine.publish(SLICE).documents()))

    def feed(self, batches, publish_every):
        unpublished = 0
        for events in batches:
            self.timed(lambda events=events: self.engine.apply(Batch(events), 0))
            self.events += len(events)
            unpublished += len(events)
            if unpublished >= publish_every:
                self.publish()
                unpublished = 0
        self.publish()


def in_batches(events):
    return [events.take(slice(start, start + BATCH)) for start in range(0, len(events), BATCH)]


def shapes():
    population = Population(users=USERS, duration=20 * DAY)
    everything = Events.concat(list(population.events()))
    generator = np.random.default_rng(0)
    hop = SETTINGS.window_hop
    last_hop = (population.end - hop) // hop * hop
    past = in_batches(everything.take(everything.time < last_hop - hop))
    # One whole hop, so that each user is rebuilt as often as in service.
    coming = everything.take((everything.time >= last_hop - hop) & (everything.time < last_hop))
    delays = (generator.random(len(coming)) < 0.05) * generator.integers(0, DAY, len(coming))
    busy_times = coming.time[0] + np.arange(len(coming)) * SECOND // 6
    busy = Events(Labels(coming.user.names[:1], np.zeros(len(coming), np.int32)), busy_times, coming.cell)
    with_busy = Events.concat([coming, busy])
    shuffled = everything.take(generator.permutation(len(everything))[: USERS * 100])
    cases = {
        "In order, 16 events a user between publishes": (past, coming, 16),
        "In order, 1 event a user between publishes": (past, coming, 1),
        "5% late by up to a day, 16 between": (past, coming.take((coming.time + delays).argsort()), 16),
        "Half of all events from one user, 16 between": (past, with_busy.take(with_busy.time.argsort()), 32),
        "A fully shuffled backfill, 16 between": ([], shuffled, 16),
        "The hour in which all windows hop": (past, coming.take(slice(USERS)), 1),
    }
    heading(
        f"The engine and JSON encoding, {USERS:,} users with full windows",
        *("Stream", "CPU µs an event", "Rebuilds a user", "Longest call, ms"),
    )
    for name, (before, events, between) in cases.items():
        batches, runs = in_batches(events), []

        def once(before=before, batches=batches, between=between, runs=runs):
            run = Run()
            run.feed(before, np.inf)
            run.reset()
            run.feed(batches, between * USERS)
            runs.append((run.engine.rebuilds / USERS, run.longest * 1e3))
            run.engine.close()
            return run.seconds / run.events * 1e6

        row(name, *alternate({name: once}, rounds=3, warm_up=False).values(), *np.median(runs, axis=0))


def hold(users, memory_limit):
    """In a process of its own: load a population, publish it twice, and print what that took."""
    run, checksum = Run(SETTINGS.changed(memory_limit=memory_limit)), 0
    process, peak = psutil.Process(), 0
    population = Population(users=users)
    for events in population.events(50_000):
        if not run.estimates and events.time[0] >= population.end - DAY:
            run.publish()
        run.timed(lambda events=events: run.engine.apply(Batch(events), 0))
        run.events += len(events)
        peak = max(peak, process.memory_info().rss)
    while run.engine.pending:
        checksum += sum(map(zlib.crc32, run.timed(lambda: run.engine.publish(SLICE).documents())))
        peak = max(peak, process.memory_info().rss)
    row(
        memory_limit, peak / 1e9, run.seconds / run.events * 1e6, f"{run.engine.evictions:,}", f"{checksum:x}"
    )


def capacity():
    users = int(os.environ.get("USERS", 1_000_000))
    heading(
        f"{users:,} users × 336 observations in one engine, with the generator in the same process",
        *(
            "`--memory-limit`",
            "Peak resident GB",
            "CPU µs an event",
            "Evictions",
            "Checksum of all estimates",
        ),
    )
    for limit in ("20GB", "5GB"):
        code = f"from benchmarks.bench_engine import hold; hold({users}, '{limit}')"
        subprocess.run([sys.executable, "-c", code], check=True)


def run():
    warm_up(SETTINGS)
    shapes()
    capacity()
