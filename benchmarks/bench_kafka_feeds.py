"""Each feed's cost on real Apache Kafka, and two workers against one."""

import signal
from functools import partial

import polars as pl

from benchmarks.harness import alternate, heading, row
from benchmarks.kafka_rig import cpu_seconds, drain, fill, native_json, running_broker, site_on, worker_cost
from streamproc.analysis.generate import Population
from streamproc.settings.values import HOUR
from tests.ingest.layouts import LAYOUTS

USERS, HOURS = 20_000, 24


def feeds(broker):
    frame = Population(users=USERS, duration=HOURS * HOUR).frame()
    keys = frame["user"].cast(pl.Binary).to_list()
    contenders, sizes = {}, {}
    for name, layout in LAYOUTS.items():
        values = layout.values(frame)
        sizes[name] = sum(map(len, values)) // len(values)
        # A fifth of the default, for a fifth of the main benchmark's users.
        settings = layout.settings(broker.folder) | {"publish_every": "2s"}
        contenders[name] = partial(worker_cost, broker, fill(broker, keys, values), len(frame), **settings)
    heading(
        f"Kafka: each feed, {USERS:,} users of {HOURS} events", "Feed", "Bytes a record", "CPU µs an event"
    )
    for name, figure in alternate(contenders, rounds=2, warm_up=False).items():
        row(name, sizes[name], figure)


def scale_out(broker):
    keys, values = native_json(Population(users=5 * USERS, duration=HOURS * HOUR).frame())
    title = f"Kafka: workers on a backlog of {len(keys):,} events, beside the broker on this machine"
    heading(title, "Workers", "Events a second", "CPU µs an event, all workers")
    for count, standbys in ((1, 0), (2, 0), (2, 1)):
        with site_on(broker, standbys=standbys, session_timeout="2m", broker_timeout="6m") as site:
            workers = site.start(count, forked=False)
            # Frozen while the backlog builds, so that the producer takes no CPU from them.
            for worker in workers:
                worker.process.send_signal(signal.SIGSTOP)
            fill(broker, keys, values, site.events)
            before = cpu_seconds(workers)
            for worker in workers:
                worker.process.send_signal(signal.SIGCONT)
            seconds = drain(site, workers, len(keys))
            cost = (cpu_seconds(workers) - before) / len(keys) * 1e6
            row(f"{count}, with standbys" if standbys else count, len(keys) / seconds, cost)


def run():
    with running_broker() as broker:
        feeds(broker)
        scale_out(broker)
