"""An embedded service on a thread of the tests' own process, which starts far sooner than a new process."""

import asyncio
import threading
import time
from functools import cache

import uvloop
from aiohttp import web

from streamproc.service.embedded import Embedded
from streamproc.settings import Settings
from streamproc.web.app import make_app
from streamproc.web.server import warm_up
from tests.serving import Client, eventually

HOUR = 3600
_warm_up = cache(lambda: warm_up(Settings.of(window="14d")))


class Hosted(Client):
    """`with Hosted(tmp_path, slot="30m") as service:`, as `tests.serving.Service`."""

    def __init__(self, folder, backend=Embedded, **settings):
        self.state = folder / "state"
        self.settings = Settings.of(**{"window": "14d", "state_dir": self.state, **settings})
        self._make_backend = backend

    def __enter__(self):
        _warm_up()
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        try:
            self.wait_for(self._start())
            eventually(lambda: self._running.done() or self.is_ready())
            if self._running.done():
                self.wait_for(self._stop())
        except BaseException:
            self._end_thread()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.wait_for(self._stop())
        finally:
            self._end_thread()

    def wait_for(self, coroutine):
        """Run a coroutine on the service's loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def publish(self):
        self.wait_for(self.backend.shards()[0].publish())

    async def _start(self):
        self.backend = self._make_backend(self.settings)
        self._runner = web.AppRunner(make_app(self.backend), access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self._stopping = asyncio.Event()
        self._running = asyncio.create_task(self.backend.run(self.url, self._stopping))

    async def _stop(self):
        await self._runner.cleanup()
        self._stopping.set()
        await self._running

    def _end_thread(self):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def hourly(user, cells, end=None):
    """Events of one user, an hour apart, the last of them at `end` or else now."""
    end = int(time.time()) if end is None else end
    first = end - HOUR * (len(cells) - 1)
    return [{"user": user, "time": first + HOUR * k, "cell": cell} for k, cell in enumerate(cells)]


def commuter(user, days=8, **options):
    """Someone who is easy to predict, and is an hour into the night."""
    return hourly(user, (["home"] * 14 + ["work"] * 10) * days + ["home"] * 2, **options)
