"""One user's estimate, and that user's erasure."""

from aiohttp import web

from streamproc.engine.fields import document_types, task_fields
from streamproc.settings import Settings
from streamproc.web.eraser import HELD
from streamproc.web.routes import Call, RefusalError, Route

_DEFAULTS = Settings()
ESTIMATE, _ = document_types(_DEFAULTS.tasks, task_fields(_DEFAULTS))
"""The type of an estimate under the default `--tasks` and `--measures`."""


async def get_estimate(call: Call) -> bytes:
    """A user's current estimate.

    Without Kafka it reflects every event that was acknowledged before this request.
    """
    for document in call.shard.engine.estimates([call.user]).documents():
        return document
    raise RefusalError(404, "no such user: never seen, idle for longer than the window, or erased")


async def erase_user(call: Call) -> web.Response:
    """Erase a user, known or not.

    The reply comes once the erasure is durable. From then on the user is unknown, and events of theirs
    with earlier times are ignored. Their rows leave the stored state within `--erase-within`.
    The header `Streamproc-Held` says whether the user was known.
    """
    held = call.user in call.shard.engine
    await call.backend.erase(call.user)
    call.backend.runtime.metrics.erasures.inc()
    return web.Response(status=204, headers={HELD: str(held).lower()})


_FULL = {507: "The disk is full. Send the request again later."}
ROUTES = [
    Route("GET", "/v1/users/{user}", get_estimate, "read", ESTIMATE, refusals={404: "No such user."}),
    Route("DELETE", "/v1/users/{user}", erase_user, "erase", status=204, refusals=_FULL),
]
