"""What an orchestrator and Prometheus ask."""

from collections.abc import Callable

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from streamproc.service.backend import Backend, UnavailableError
from streamproc.service.runtime import wall_time
from streamproc.service.shard import Shard
from streamproc.settings.values import SECOND
from streamproc.web.routes import Call, Route


class Status(msgspec.Struct):
    """All is well."""

    status: str


async def get_health(_: Call) -> Status:
    """Whether the process is alive. It answers while the kernels compile and the state is read."""
    return Status("ok")


async def get_readiness(call: Call) -> Status:
    """Whether this worker's answers are current."""
    if cause := call.backend.not_ready():
        raise UnavailableError(cause)
    return Status("ready")


async def get_metrics(call: Call) -> web.Response:
    """This worker's metrics, for Prometheus."""
    body = generate_latest(call.backend.runtime.metrics.registry)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


def install(_: web.Application, backend: Backend) -> None:
    """Add the metrics that are read off the backend."""
    runtime = backend.runtime
    settings, reading = runtime.settings, runtime.metrics.reading

    def total(name: str, help: str, read: Callable[[Shard], float]) -> None:
        reading(name, help, lambda: sum(map(read, backend.shards())))

    def erasure_age() -> float:
        now = wall_time()
        return (
            max((now - (shard.holdings.erasure_since or now) for shard in backend.shards()), default=0)
            / SECOND
        )

    reading("ready", "1 if this worker's answers are current.", lambda: not backend.not_ready())
    reading("lag_events", "Events that wait for this worker.", backend.lag)
    reading("shards", "Shards that answer here.", lambda: len(backend.shards()))
    total("users", "Users held.", lambda shard: len(shard.engine))
    total("stored_bytes", "Bytes of stored state.", lambda shard: shard.holdings.size)
    total("stored_segments", "Files or changelog records of stored state.", lambda shard: len(shard.holdings))
    total("rebuilds_total", "Automata rebuilt from the log.", lambda shard: shard.engine.rebuilds)
    total(
        "evictions_total", "Automata evicted to stay under the limit.", lambda shard: shard.engine.evictions
    )
    total("pending_users", "Changed users that wait to be published.", lambda shard: shard.engine.pending)
    total("engine_bytes", "Memory of the logs and automata.", lambda shard: shard.engine.bytes)
    reading("memory_limit_bytes", "The size that the engines stay under.", lambda: runtime.budget.limit)
    reading("erasure_pending_seconds", "Age of the oldest erasure whose rows are still stored.", erasure_age)
    reading("erase_within_seconds", "The setting --erase-within.", lambda: settings.erase_within / SECOND)
    reading("publish_every_seconds", "The setting --publish-every.", lambda: settings.publish_every / SECOND)
    reading("max_users", "The setting --max-users.", lambda: settings.max_users)


ROUTES = [
    Route("GET", "/healthz", get_health, None, Status),
    Route("GET", "/readyz", get_readiness, None, Status, refusals={503: "Not ready; the body says why."}),
    Route("GET", "/metrics", get_metrics, "metrics", str, media_type="text/plain"),
]
