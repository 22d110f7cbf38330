"""Worker CPU per event on real Apache Kafka, beside other Python stream processors on the same topic."""

import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.environments import python_with
from benchmarks.harness import alternate, heading, row
from benchmarks.kafka_rig import fill, native_json, running_broker, worker_cost
from streamproc.analysis.generate import Population
from streamproc.settings.values import HOUR

USERS, HOURS = 100_000, 24
# The slower peers read only the topic's start, for about as long as the worker takes over all of it.
PEERS = {
    "Quix Streams, a counter for each user": ("quix", 600_000),
    "Faust agent, a counter for each user in a table": ("faust", 100_000),
    "aiokafka `getmany` alone": ("fetch", 1_000_000),
}


def peer_cost(broker, topic, name, count):
    # Quix Streams needs rocksdict, which has no build for Python 3.15.
    python = python_with("quixstreams", "3.14", ["quixstreams>=3"]) if name == "quix" else sys.executable
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "benchmarks.kafka_peers", name, broker.address, topic, str(count), folder]
        return float(
            subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=900).stdout.split()[-1]
        )


def run():
    frame = Population(users=USERS, duration=HOURS * HOUR).frame()
    with running_broker() as broker:
        topic = fill(broker, *native_json(frame))
        ours = "streamproc: both tasks, the gate, stored state and publishing"
        contenders = {ours: partial(worker_cost, broker, topic, len(frame))}
        contenders |= {label: partial(peer_cost, broker, topic, *peer) for label, peer in PEERS.items()}
        figures = alternate(contenders, rounds=3, warm_up=False)
    title = f"Kafka: single-event JSON records of {USERS:,} users, {HOURS} each"
    heading(title, "Worker", "Events read", "CPU µs an event", "Times streamproc's")
    for label, figure in figures.items():
        count = PEERS[label][1] if label in PEERS else len(frame)
        row(label, f"{count:,}", figure, figure.median / figures[ours].median)
