"""The embedded service over HTTP, beside an empty aiohttp handler. Client and server each have a process."""

import asyncio
import gc
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import aiohttp
import numpy as np
import polars as pl
import psutil
import uvloop

from benchmarks.harness import Figure, alternate, heading, row
from scripts.traces import TRACES
from streamproc.analysis.generate import Population
from streamproc.engine import Batch
from streamproc.ingest.files import read
from streamproc.service.runtime import Runtime
from streamproc.service.shard import Shard
from streamproc.settings import Settings
from streamproc.settings.values import DAY
from tests.service.comparing import bodies
from tests.serving import Service, eventually

USERS = 20_000
ROUNDS = 3
GATES_A_SECOND = 500
IN_FLIGHT = 4
# Five times as often as by default, so that every round of a few seconds pays for publishing.
SETTINGS = {"publish_every": "2s", "valid_for": "36500d"}


def run(users=USERS):
    frames = _regrouped(Population(users=users, duration=1000 * DAY), users * 24)
    with tempfile.TemporaryDirectory() as folder, Service(folder, **SETTINGS) as service, _empty() as empty:
        capacity = _intake(service, empty, frames, users)
        _gate_under_load(service, empty, frames, users, capacity)
        _endpoints(service, empty, users)
    _stored()


def _regrouped(population, rows):
    """The population's events in tables of exactly `rows`."""
    held = pl.DataFrame()
    for frame in population.frames():
        held = pl.concat([held, frame])
        while len(held) >= rows:
            yield held[:rows]
            held = held[rows:]


def _days(frames, count):
    return pl.concat(next(frames) for _ in range(count))


@contextmanager
def _empty():
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.empty_server"], stdout=subprocess.PIPE
    ) as process:
        try:
            yield SimpleNamespace(process=process, url=f"http://127.0.0.1:{int(process.stdout.readline())}")
        finally:
            process.kill()


def _cpu(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


async def _call(session, method, path, body=None):
    async with session.request(method, path, data=body) as reply:
        content = await reply.read()
    assert reply.status < 300, content
    return content


async def _flood(url, requests, in_flight=IN_FLIGHT):
    """The seconds that it takes to have all of `requests` answered."""
    waiting = iter(requests)
    async with aiohttp.ClientSession(url) as session:

        async def work():
            for request in waiting:
                await _call(session, *request)

        started = time.perf_counter()
        await asyncio.gather(*(work() for _ in range(in_flight)))
        return time.perf_counter() - started


async def _paced(url, requests, rate):
    """Each request's milliseconds. They start on time, whether or not earlier ones have been answered."""
    async with aiohttp.ClientSession(url) as session:

        async def timed(request):
            sent = time.perf_counter()
            await _call(session, *request)
            return (time.perf_counter() - sent) * 1000

        started, tasks = time.perf_counter(), []
        for number, request in enumerate(requests):
            await asyncio.sleep(max(0, started + number / rate - time.perf_counter()))
            tasks.append(asyncio.create_task(timed(request)))
        return await asyncio.gather(*tasks)


def _posts(frame, rows, array=False):
    made = bodies(frame, rows)
    if array:
        made = [b"[" + body.rstrip().replace(b"\n", b",") + b"]" for body in made]
    return [("POST", "/v1/events", body) for body in made]


def _settled(service):
    eventually(lambda: time.sleep(0.1) or service.metrics()["streamproc_pending_users"] == 0, 120)


def _intake(service, empty, frames, users):
    """Gives the events a second in the steady state."""
    heading(
        f"POST /v1/events, {users:,} users, synced to disk, both tasks and the gate published every 2 s",
        "Work",
        "Events/s",
        "CPU µs an event, publishing included",
        "Empty handler, events/s",
    )
    figures = {}
    # Two days of events make every user's window hop once.
    for label, days, rounds, posts in [
        ("Filling the windows, 10,000 a request", 14, 1, partial(_posts, rows=10_000)),
        ("Full windows, 10,000 a request", 2, ROUNDS, partial(_posts, rows=10_000)),
        ("Full windows, 1,000 a request", 2, ROUNDS, partial(_posts, rows=1000)),
        ("Full windows, 1,000 a request, as an array", 2, 1, partial(_posts, rows=1000, array=True)),
    ]:
        rate, cpu, floor = figures[label] = Figure([]), Figure([]), Figure([])
        for _ in range(rounds):
            frame = _days(frames, days)
            requests = posts(frame)
            floor.values.append(len(frame) / uvloop.run(_flood(empty.url, requests)))
            accepted, before = service.metrics()["streamproc_events_total"], _cpu(service)
            rate.values.append(len(frame) / uvloop.run(_flood(service.url, requests)))
            _settled(service)
            cpu.values.append((_cpu(service) - before) / len(frame) * 1e6)
            assert service.metrics()["streamproc_events_total"] - accepted == len(frame)
        row(label, rate, cpu, floor)
    return 1e6 / figures["Full windows, 1,000 a request"][1].median


def _gate_under_load(service, empty, frames, users, capacity, seconds=12):
    rate = capacity / 2
    heading(
        f"GET …/gate, {GATES_A_SECOND} a second, while {rate:,.0f} events a second flow (half of capacity)",
        "Server",
        "p50 ms",
        "p99 ms",
        "p99.9 ms",
        "Slowest ms",
    )
    posts = _posts(_days(frames, max(2, round(rate * seconds / users / 24))), 1000)
    count = round(len(posts) * 1000 / rate * GATES_A_SECOND)
    gates = [("GET", f"/v1/users/{user}/gate?load=0.5") for user in _some(users, count)]

    async def both(url):
        found, _ = await asyncio.gather(_paced(url, gates, GATES_A_SECOND), _paced(url, posts, rate / 1000))
        return found

    # This process's own collections would count as the server's delay.
    gc.disable()
    for label, server in (("streamproc", service), ("Empty handler", empty)):
        row(label, *map(float, np.percentile(uvloop.run(both(server.url)), [50, 99, 99.9, 100])))
        _settled(service)
    gc.enable()


def _some(users, count):
    return [f"u{1 + random.randrange(users)}" for _ in range(count)]


def _endpoints(service, empty, users):
    heading("Other requests, one at a time", "Request", "ms", "Empty handler, ms")
    now = int(time.time())

    def event(user):
        return json.dumps({"user": f"single-{user}", "time": now, "cell": "A"}).encode()

    def analytics(user):
        return f'/nnwdaf-analyticsinfo/v1/analytics?event-id=UE_MOBILITY&tgt-ue={{"supis":["{user}"]}}'

    def batch(size):
        return "POST", "/v1/gate", json.dumps({"users": _some(users, size)}).encode()

    for label, count, request in [
        ("GET /v1/users/{user}", 300, lambda user: ("GET", f"/v1/users/{user}")),
        ("GET /v1/users/{user}/gate", 300, lambda user: ("GET", f"/v1/users/{user}/gate")),
        ("POST /v1/gate, 1,000 users", 10, lambda _: batch(1000)),
        ("POST /v1/gate, 10,000 users", 2, lambda _: batch(10_000)),
        ("GET …/analytics", 300, lambda user: ("GET", analytics(user))),
        ("POST /v1/events, one event", 100, lambda user: ("POST", "/v1/events", event(user))),
        ("DELETE /v1/users/{user}", 100, lambda user: ("DELETE", f"/v1/users/single-{user}")),
        ("GET /metrics", 30, lambda _: ("GET", "/metrics")),
    ]:
        requests = list(map(request, _some(users, count)))
        contenders = {
            server.url: lambda url=server.url, each=requests: (
                uvloop.run(_flood(url, each, 1)) / len(each) * 1000
            )
            for server in (service, empty)
        }
        row(label, *alternate(contenders, ROUNDS, warm_up=False).values())
    row(f"GET /v1/estimates/stream, a snapshot of {users:,} users", uvloop.run(_snapshot(service, users)), "")
    service.stop()
    started = time.perf_counter()
    service.start()
    row("From a new process to /readyz", (time.perf_counter() - started) * 1000, "")


async def _snapshot(service, users):
    started, seen = time.perf_counter(), 0
    async with aiohttp.ClientSession(service.url) as session:
        reply = await session.get("/v1/estimates/stream?snapshot=true")
        while seen < 3 * users:
            seen += (await reply.content.readany()).count(b"\n")
        reply.close()
    return (time.perf_counter() - started) * 1000


def _stored():
    heading("Stored state after a merge, 14-day window", "Trace", "Observations", "Bytes an observation")
    population = Population(users=5000)
    rng = np.random.default_rng(0)
    generated = {
        "Generated, times to the second": population.frame(),
        "Generated, times to the millisecond": population.frame().with_columns(
            pl.col("time")
            + pl.Series(rng.integers(1000, size=population.size) * 1000).cast(pl.Duration("us"))
        ),
    }
    sources = [(label, frame, {}) for label, frame in generated.items()]
    sources += [(trace.name, trace.path, trace.settings) for trace in TRACES if trace.path.exists()]
    for label, source, given in sources:
        settings = Settings.of(window="14d", **given)
        shard = Shard(Runtime(settings))
        shard.engine.apply(Batch(read(source, settings).events, time.time_ns() // 1000), 1)
        batches = list(shard.engine.snapshot(65_536))
        size = sum(len(data) for batch in batches for data in shard.runtime.codec.encode(batch, merged=True))
        count = sum(len(batch.events) for batch in batches)
        row(label, f"{count:,}", size / count)


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
