"""Events in: the native endpoint, and the webhooks that a 5G core or an edge platform calls."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, cast

import msgspec
from aiohttp import web

from streamproc.errors import StreamprocError
from streamproc.ingest.event import Event
from streamproc.ingest.records import Decoded, Decoder
from streamproc.ingest.rejects import Reason, Reject
from streamproc.service.backend import LIMITS, Backend
from streamproc.service.runtime import wall_time
from streamproc.web.routes import Call, RefusalError, Route

# A body up to this size is decoded in a few milliseconds, on the event loop. Larger ones go to a thread.
_SMALL_BODY = 256 * 1024
_LARGE_BODIES_AT_ONCE = 4
# No valid event is shorter, so a body with more records than it could hold of these is not events.
_SHORTEST_EVENT = 28
_QUOTED_REJECTS = 100


class Receipt(msgspec.Struct):
    """What became of a request's records."""

    accepted: Annotated[int, msgspec.Meta(description="Events that are now durable.")]
    rejected: list[Reject]


class _Intake:
    def __init__(self, backend: Backend) -> None:
        settings = backend.runtime.settings
        self._most = settings.max_body // _SHORTEST_EVENT + 1
        self._on_loop, self._in_thread = Decoder(settings), Decoder(settings)
        self._thread = ThreadPoolExecutor(1, "decode")
        self._room = asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)

    async def take(self, call: Call, feed: str | None) -> Receipt:
        request = call.request
        length = None if "Content-Encoding" in request.headers else request.content_length
        if length is not None and length <= _SMALL_BODY:
            return await self._take(call, feed)
        # The rest wait unread, in their senders' buffers.
        async with self._room:
            return await self._take(call, feed)

    async def _take(self, call: Call, feed: str | None) -> Receipt:
        body = await call.body()
        if len(body) <= _SMALL_BODY:
            async with call.backend.runtime.turn():
                decoded = self._decode(self._on_loop, body, feed)
        else:
            loop = asyncio.get_running_loop()
            decoded = await loop.run_in_executor(self._thread, self._decode, self._in_thread, body, feed)
        refused = await call.backend.ingest(decoded.events) if len(decoded.events) else []
        rejects = decoded.rejects + [
            Reject(reason=cast(Reason, reason), message=LIMITS[reason], index=int(decoded.sources[row]))
            for row, reason in refused
        ]
        rejects.sort(key=lambda reject: reject.index or 0)
        # The sender has the records, and the reply must stay in proportion to the request.
        for reject in rejects[_QUOTED_REJECTS:]:
            reject.record = None
        receipt = Receipt(len(decoded.events) - len(refused), rejects)
        metrics = call.backend.runtime.metrics
        metrics.accepted += receipt.accepted
        metrics.rejected.update(reject.reason for reject in rejects)
        return receipt

    def _decode(self, decoder: Decoder, body: bytes, feed: str | None) -> Decoded:
        try:
            return decoder.body(body, wall_time(), feed, most=self._most)
        except StreamprocError as error:
            raise RefusalError(413, str(error)) from None


_INTAKE = web.AppKey("intake", _Intake)


def install(app: web.Application, backend: Backend) -> None:
    """Give the routes their decoders."""
    app[_INTAKE] = _Intake(backend)


async def post_events(call: Call) -> Receipt:
    """Send events: one object, an array, or one object a line.

    The reply comes once they are durable. A bad record is listed with its reason, and costs only itself.
    Sending a request again changes nothing.
    """
    return await call.request.app[_INTAKE].take(call, None)


async def post_amf_notification(call: Call) -> web.Response | None:
    """Take an AMF's location reports: an AmfEventNotification of 3GPP TS 29.518."""
    return await _notification(call, "amf")


async def post_mec_notification(call: Call) -> web.Response | None:
    """Take a user location notification of ETSI GS MEC 013."""
    return await _notification(call, "mec")


async def _notification(call: Call, feed: str) -> web.Response | None:
    receipt = await call.request.app[_INTAKE].take(call, feed)
    if receipt.accepted or not receipt.rejected:
        return None
    first = receipt.rejected[0]
    raise RefusalError(400, f"no report could be used; the first is {first.reason}: {first.message}")


_STORING = {413: "The body is too large.", 507: "The disk is full. Send the request again later."}
_NOTIFIED = {400: "Every report in it was rejected.", **_STORING}
_ANY_OBJECT: dict[str, Any] = {"type": "object"}
ROUTES = [
    Route("POST", "/v1/events", post_events, "write", Receipt, Event | list[Event], refusals=_STORING),
    Route(
        "POST",
        "/v1/feeds/amf",
        post_amf_notification,
        "write",
        None,
        _ANY_OBJECT,
        status=204,
        refusals=_NOTIFIED,
    ),
    Route(
        "POST",
        "/v1/feeds/mec",
        post_mec_notification,
        "write",
        None,
        _ANY_OBJECT,
        status=204,
        refusals=_NOTIFIED,
    ),
]
