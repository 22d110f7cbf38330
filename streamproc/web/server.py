"""The life of a serving process: listen, compile, run the backend, and stop cleanly on a signal."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Awaitable, Callable

import uvloop
from aiohttp import web

from streamproc import engine
from streamproc.errors import StreamprocError
from streamproc.ingest import records
from streamproc.service.backend import Backend
from streamproc.service.logs import start_logging
from streamproc.service.tasks import until_first
from streamproc.settings import Settings
from streamproc.web.access import check_exposure
from streamproc.web.app import make_app

log = logging.getLogger(__name__)

Companion = Callable[[Backend, str], Awaitable[object]]
"""Runs beside a service once it is ready, and is given its URL. The service stops when this returns."""

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_DRAIN_SECONDS = 5
_SLOW_START_SECONDS = 3
_EVERY_ADDRESS = ("0.0.0.0", "::")


def serve(
    settings: Settings, make_backend: Callable[[Settings], Backend], companion: Companion | None = None
) -> None:
    """Run a service until SIGTERM or SIGINT. A failure ends the process with a status other than 0."""
    check_exposure(settings)
    start_logging(settings)
    # A worker thread keeps the interpreter this long before the event loop has it back.
    sys.setswitchinterval(0.001)
    with _listen(settings) as listener:
        try:
            uvloop.run(_serve(settings, listener, make_backend, companion))
        except StreamprocError:
            raise
        except Exception:
            log.exception("the service failed")
            sys.exit(1)


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise StreamprocError(
            f"cannot listen on {settings.host} port {settings.port}: {cause}; give another --port or --host"
        ) from None


async def _serve(
    settings: Settings,
    listener: socket.socket,
    make_backend: Callable[[Settings], Backend],
    companion: Companion | None,
) -> None:
    loop = asyncio.get_running_loop()
    for number in _SIGNALS:
        # Nothing needs flushing yet, and the compiler cannot be interrupted.
        loop.add_signal_handler(number, os._exit, 0)
    backend = make_backend(settings)
    runner = web.AppRunner(make_app(backend), access_log=None, shutdown_timeout=_DRAIN_SECONDS)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    host = socket.gethostname() if settings.host in _EVERY_ADDRESS else settings.host
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    log.info("listening at %s", url, extra={"fields": {"url": url}})
    await _compile(settings)
    gc.freeze()

    signalled, stopping = asyncio.Event(), asyncio.Event()
    for number in _SIGNALS:
        loop.add_signal_handler(number, signalled.set)
    running = asyncio.create_task(backend.run(settings.advertise_url or url, stopping))
    try:
        await until_first(asyncio.wait([running]), signalled.wait(), _once_ready(backend, url, companion))
    finally:
        log.info("stopping")
        # Requests under way finish first, as they need the backend.
        await runner.cleanup()
        stopping.set()
        await running
    log.info("stopped")


def warm_up(settings: Settings) -> None:
    """Compile or load every kernel that serving needs."""
    engine.warm_up(settings)
    records.warm_up()


async def _compile(settings: Settings) -> None:
    compiling = asyncio.ensure_future(asyncio.to_thread(warm_up, settings))
    await asyncio.wait([compiling], timeout=_SLOW_START_SECONDS)
    if not compiling.done():
        log.info("compiling the kernels; later starts reuse them")
    await compiling


async def _once_ready(backend: Backend, url: str, companion: Companion | None) -> None:
    while backend.not_ready():
        await asyncio.sleep(0.02)
    log.info("ready at %s", url)
    await (companion(backend, url) if companion else asyncio.Future[None]())
