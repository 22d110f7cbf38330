"""The dashboard over a million users: how soon a view shows, and what an open page takes from the service.

The service is the embedded one, in a process of its own. The page is in Chromium, on the same machine.
`DASHBOARD_USERS` sets another size.
"""

import asyncio
import http.client
import multiprocessing
import os
import shutil
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
import polars as pl
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.harness import alternate, heading, row
from streamproc.analysis.generate import DEFAULT_END, Population
from streamproc.engine import Batch, Engine
from streamproc.events import Events, Labels
from streamproc.service.census import Census
from streamproc.service.embedded import Embedded
from streamproc.settings import Settings
from streamproc.settings.values import HOUR, SECOND
from streamproc.web.server import serve

USERS = int(os.environ.get("DASHBOARD_USERS", 1_000_000))
HOURS = 26
"""Enough to warm everyone up."""
GROUP = 10_000
IDLE_SECONDS, LOAD_SECONDS = 8, 6
# Each view's address, and what shows once it is drawn.
VIEWS = {
    "Population": ("population", "canvas"),
    "Gate": ("gate", "canvas"),
    "Most predictable users": ("users", ".finder tbody"),
    "Search by id": ("users?search=7-u123", ".finder tbody"),
    "One user": ("user?id=0-u1", ".visit"),
}


def _serve(folder, pipe):
    async def fill(backend, url):
        [shard] = backend.shards()
        for group in range(USERS // GROUP):
            events = Events.concat(list(Population(users=GROUP, duration=HOURS * HOUR, seed=group).events()))
            events = replace(events, user=Labels(f"{group}-" + events.user.names, events.user.codes))
            await backend.ingest(events.take(np.argsort(events.user.codes, kind="stable")))
        await shard.publish()
        pipe.send(url)
        await asyncio.Future()

    serve(
        Settings.of(window="14d", port=0, state_dir=folder, publish_every="1s", log_level="error"),
        Embedded,
        fill,
    )


@contextmanager
def _service():
    context = multiprocessing.get_context("spawn")
    reading, writing = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        process = context.Process(target=_serve, args=(folder, writing))
        process.start()
        writing.close()
        try:
            yield reading.recv(), psutil.Process(process.pid)
        finally:
            process.kill()
            process.join()


@contextmanager
def _opened(browser, url, view):
    """A tab with an empty cache that shows `view`, or no tab for None. Gives the seconds that it took."""
    with browser.new_context() as context:
        page = context.new_page()
        started = time.perf_counter()
        if view:
            address, drawn = VIEWS[view]
            page.goto(f"{url}/#/{address}", wait_until="commit")
            page.locator(drawn).first.wait_for()
        yield time.perf_counter() - started


def _bodies():
    """Everyone's next hour, a group at a time, for ever."""
    numbers = pl.int_range(1, GROUP + 1, eager=True)
    random = np.random.default_rng(0)
    for hour in count():
        for group in range(USERS // GROUP):
            cells = "c" + pl.Series(random.geometric(0.7, GROUP)).cast(pl.String)
            frame = pl.DataFrame({"user": f"{group}-u" + numbers.cast(pl.String), "cell": cells})
            yield frame.with_columns(time=(DEFAULT_END + hour * HOUR) // SECOND).write_ndjson().encode()


def _cpu(process):
    return sum(process.cpu_times()[:2])


def _wait_until_idle(process):
    """Merges and publications that the load has left behind would count as the page's."""
    while process.cpu_percent(1.2) > 5:
        pass


def _page_costs(browser, url, process):
    def first_view(view):
        with _opened(browser, url, view) as seconds:
            return 1000 * seconds

    def share_of_a_core(view):
        with _opened(browser, url, view):
            return process.cpu_percent(IDLE_SECONDS)

    times = alternate({view: partial(first_view, view) for view in VIEWS}, rounds=3, warm_up=False)
    heading(
        f"The dashboard with {USERS:,} users",
        "View",
        "First view, ms",
        "Service's CPU while open, % of a core",
    )
    for view in VIEWS:
        row(view, times[view], share_of_a_core(view))
    row("No page", "", share_of_a_core(None))


def _intake(browser, url, process):
    bodies, per_cpu_second = _bodies(), {}

    def events_a_second(view):
        connection = http.client.HTTPConnection(url.removeprefix("http://"))
        with _opened(browser, url, view):
            started, used, sent = time.perf_counter(), _cpu(process), 0
            while (taken := time.perf_counter() - started) < LOAD_SECONDS:
                connection.request("POST", "/v1/events", next(bodies))
                assert connection.getresponse().read() == b'{"accepted":%d,"rejected":[]}' % GROUP
                sent += GROUP
            per_cpu_second.setdefault(view, []).append(sent / (_cpu(process) - used))
        return sent / taken

    pages = {"No page": None, "Population open": "Population"}
    rates = alternate(
        {name: partial(events_a_second, view) for name, view in pages.items()}, 4, warm_up=False
    )
    heading(
        "HTTP intake at full speed, publishing on",
        "",
        "Events a second",
        "For each second of the service's CPU",
    )
    for name, view in pages.items():
        row(name, rates[name], float(np.median(per_cpu_second[view])))


def _census():
    settings, users = Settings.of(window="14d"), 50_000
    engine, census = Engine(settings), Census(settings.tasks)
    spent, published = np.zeros(2), 0
    for hour, events in enumerate(Population(users=users, duration=(HOURS + 6) * HOUR).events(users)):
        engine.apply(Batch(events), hour)
        while hour >= HOURS - 1 and engine.pending:
            marks = [time.process_time()]
            estimates = engine.publish(1024)
            marks.append(time.process_time())
            census.published(0, estimates)
            if hour >= HOURS:
                spent += np.diff([*marks, time.process_time()])
                published += len(estimates)
    [roll] = census.rolls().values()
    heading("The census, for each estimate published", "Engine, µs", "Census, µs", "Census, bytes a user")
    size = sum(column[:1].nbytes for column in vars(roll).values() if np.shape(column)[:1] == roll.ids.shape)
    row(*(1e6 * spent / published).tolist(), size)


def run():
    _census()
    with _service() as (url, process), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        _wait_until_idle(process)
        _page_costs(browser, url, process)
        _intake(browser, url, process)
