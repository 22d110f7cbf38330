"""The table of routes, and what every request goes through on its way to a handler."""

import logging
import re
import time
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, get_origin, get_type_hints
from urllib.parse import quote

import msgspec
from aiohttp import web

from streamproc.service.backend import Backend, UnavailableError
from streamproc.store.segment import StoreFullError
from streamproc.web import dashboard, events, gate, health, nwdaf, openapi, stream, users
from streamproc.web.access import Access
from streamproc.web.peers import FROM_PEER, Peers
from streamproc.web.routes import JSON, Call, Problem, RefusalError, Route

log = logging.getLogger(__name__)

_AREAS = [events, users, gate, stream, nwdaf, health, dashboard]
ROUTES: list[Route] = [route for area in _AREAS for route in area.ROUTES]
ROUTES.append(openapi.route(ROUTES))

_RETRY = {"Retry-After": "1"}


def make_app(backend: Backend) -> web.Application:
    """The HTTP API of either mode."""
    # aiohttp would go on inflating a body after it is refused, to be done with the connection.
    app = web.Application(handler_args={"auto_decompress": False})
    front = _Front(backend)
    methods: dict[str, list[str]] = {}
    for route in ROUTES:
        methods.setdefault(route.path, []).append(route.method)
    for path, allowed in methods.items():
        # An id may hold braces, which aiohttp's own pattern leaves out.
        resource = app.router.add_resource(path.replace("{user}", "{user:[^/]+}"))
        for route in ROUTES:
            if route.path == path:
                resource.add_route(route.method, front.handler(route))
        allow = ", ".join(allowed)
        resource.add_route(
            "*", front.refuser(RefusalError(405, f"this path takes {allow}", {"Allow": allow}))
        )
    app.router.add_route(
        "*", "/{rest:.*}", front.refuser(RefusalError(404, "no such path: see /openapi.json"))
    )
    app.on_response_prepare.append(_add_headers)
    app.on_cleanup.append(lambda _: front.peers.close())
    for area in _AREAS:
        if install := getattr(area, "install", None):
            install(app, backend)
    return app


class _Front:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.access = Access(backend.runtime.settings)
        self.peers = Peers(backend.runtime.settings)

    def refuser(self, refusal: RefusalError) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        async def refuse(_: Call) -> web.Response:
            return _problem(refusal.status, str(refusal), refusal.headers)

        return self.handler(Route("*", "other", refuse, None))

    def handler(self, route: Route) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        metrics = self.backend.runtime.metrics
        seconds = metrics.request_seconds.labels(route.method, route.path)

        async def handle(request: web.Request) -> web.StreamResponse:
            started = time.perf_counter()
            try:
                response = await self._answer(route, request)
            except RefusalError as refusal:
                response = _problem(refusal.status, str(refusal), refusal.headers)
            except UnavailableError as error:
                response = _problem(503, str(error), _RETRY)
            except StoreFullError:
                response = _problem(507, "the service's disk is full: send this again later", _RETRY)
            except web.HTTPException:
                raise
            except Exception:
                log.exception("%s %s failed", route.method, route.path)
                response = _problem(500, "the service failed: its log says where")
            taken = time.perf_counter() - started
            seconds.observe(taken)
            metrics.requests.labels(route.method, route.path, response.status).inc()
            # The route's pattern stands for the path, which may hold an id.
            log.debug("%s %s %d in %.1f ms", route.method, route.path, response.status, taken * 1000)
            return response

        return handle

    async def _answer(self, route: Route, request: web.Request) -> web.StreamResponse:
        rights = self.access.admit(request.headers, route.right)
        call = Call(
            request, self.backend, self.peers, rights, "peer" in rights and FROM_PEER in request.headers
        )
        if route.query:
            call.query = _query(request, route.query)
        if "{user}" in route.path:
            call.user = call.kept_id(request.match_info["user"])
            owner = call.locate(call.user)
            if isinstance(owner, str):
                path = re.sub(r"{(\w+)[^}]*}", lambda name: _escaped(call, name[1]), route.path)
                return await self.peers.forward(
                    route.method, owner, f"{path}?{request.rel_url.raw_query_string}"
                )
            call.shard = owner
        reply = await route.handler(call)
        if isinstance(reply, web.StreamResponse):
            return reply
        if reply is None:
            return web.Response(status=route.status)
        body = reply if isinstance(reply, bytes) else msgspec.json.encode(reply)
        return web.Response(status=route.status, body=body, content_type=route.media_type)


def _escaped(call: Call, name: str) -> str:
    return quote(call.user if name == "user" else call.request.match_info[name], safe="")


def _query(request: web.Request, kind: type[msgspec.Struct]) -> Any:
    given = {
        name: request.query.getall(name) if name in _repeatable(kind) else value
        for name, value in request.query.items()
    }
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise RefusalError(400, f"the query is not valid: {error}") from None


@cache
def _repeatable(kind: type[msgspec.Struct]) -> set[str]:
    hints = get_type_hints(kind)
    return {each.encode_name for each in msgspec.structs.fields(kind) if get_origin(hints[each.name]) is list}


def _problem(status: int, message: str, headers: Any = None) -> web.Response:
    body = msgspec.json.encode(Problem(message.encode(errors="replace").decode()))
    return web.Response(status=status, body=body, content_type=JSON, headers=headers)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers["Server"] = "streamproc"
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers.setdefault("Cache-Control", "no-store")
