"""The dashboard at `/`, and the API behind it."""

import asyncio
from collections.abc import AsyncIterator

from aiohttp import web

from streamproc.service.backend import Backend
from streamproc.service.census import Census
from streamproc.service.census_history import History
from streamproc.service.census_metrics import CensusCollector
from streamproc.web.dashboard import calibration, finding, page, population, profile, shares, trail

ROUTES = [
    route
    for area in (page, shares, population, calibration, finding, profile, trail)
    for route in area.ROUTES
]


def install(app: web.Application, backend: Backend) -> None:
    """Take a census of what the backend publishes."""
    runtime = backend.runtime
    census = app[shares.CENSUS] = Census(runtime.settings.tasks)
    history = app[shares.HISTORY] = History(backend, census)
    runtime.watchers.append(census)
    runtime.on_estimates = census.scored
    runtime.metrics.registry.register(CensusCollector(census))

    async def keep_history(_: web.Application) -> AsyncIterator[None]:
        sampling = asyncio.create_task(history.run())
        yield
        sampling.cancel()

    app.cleanup_ctx.append(keep_history)
