"""The OpenAPI description of a table of routes."""

import inspect
import re
from collections.abc import Sequence
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from estimators.measures import ALWAYS
from estimators.runs import TASKS
from streamproc.engine.fields import STATUS
from streamproc.ingest.event import Event
from streamproc.web.routes import JSON, Call, Problem, Route
from streamproc.web.users import ESTIMATE

Schema = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_TOKENS = (
    "Each operation names the right that its token must grant. "
    "A service that was given no tokens listens on loopback only, and asks for none."
)


def components(types: Sequence[Any], reference: str) -> tuple[dict[Any, Schema], dict[str, Schema]]:
    """The JSON Schema of each type, and the named schemas that they refer to."""
    types = list(dict.fromkeys([*types, Event, ESTIMATE]))
    references, named = msgspec.json.schema_components(types, ref_template=reference)
    # What a type cannot say: an event has two kinds of place, and settings choose an estimate's fields.
    named["Event"]["anyOf"] = [{"required": ["cell"]}, {"required": ["lat", "lon"]}]
    named["Estimate"]["description"] = "One user's current figures, with an object for each of `--tasks`."
    named["Estimate"]["required"] = [name for name in named["Estimate"]["required"] if name not in TASKS]
    named["TaskEstimate"]["description"] = "The default fields. `--measures` and `--context` add and remove."
    named["TaskEstimate"]["required"] = [STATUS.name, *ALWAYS]
    return dict(zip(types, references, strict=True)), named


def describe(routes: Sequence[Route]) -> Schema:
    """The OpenAPI 3.1 document."""
    documented = [route for route in routes if route.documented]
    kinds = [kind for route in documented for kind in (route.reply, route.body, route.query)]
    types = [Problem, *(kind for kind in kinds if kind and not isinstance(kind, dict))]
    schemas, named = components(types, _REFERENCE)
    paths: dict[str, Schema] = {}
    for route in documented:
        query = named[route.query.__name__] if route.query else {}
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas, query)
    for route in documented:
        if route.query:
            named.pop(route.query.__name__, None)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "streamproc",
            "version": version("streamproc"),
            "description": "Location events in; each user's predictability, prediction and gate out.",
        },
        "paths": paths,
        "components": {
            "schemas": dict(sorted(named.items())),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": _TOKENS}},
        },
    }


def route(routes: Sequence[Route]) -> Route:
    """The route that serves the description of `routes`."""
    document = cache(lambda: msgspec.json.encode(describe(routes)))

    async def get_openapi(_: Call) -> bytes:
        """This document."""
        return document()

    return Route("GET", "/openapi.json", get_openapi, None, {"type": "object"})


def _operation(route: Route, schemas: dict[Any, Schema], query: Schema) -> Schema:
    def content(kind: Any, media_type: str = JSON) -> Schema:
        return {"content": {media_type: {"schema": kind if isinstance(kind, dict) else schemas[kind]}}}

    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)", route.path)
    ] + [
        {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
        for name, schema in query.get("properties", {}).items()
    ]
    refusals = {400: "The query is not valid."} if route.query else {}
    if route.right:
        refusals |= {
            401: "No known token.",
            403: f"The token lacks the {route.right} right, or another site asks.",
        }
    if route.right and route.right != "metrics":
        refusals[503] = "The service is starting, or users are moving between workers. Try again."
    success = {"description": HTTPStatus(route.status).phrase}
    responses = {
        str(route.status): success | content(route.reply, route.media_type) if route.reply else success
    }
    for status, meaning in sorted({**refusals, **route.refusals}.items()):
        responses[str(status)] = {"description": meaning} | (content(Problem) if status >= 400 else {})
    operation: Schema = {
        "operationId": route.handler.__name__,
        "summary": " ".join(summary.split()),
        "description": description,
        "security": [{"token": [route.right]}] if route.right else None,
        "parameters": parameters,
        "requestBody": route.body and {"required": True, **content(route.body)},
        "responses": responses,
    }
    if route.body == Event | list[Event]:
        operation["requestBody"]["content"] |= content(Event, "application/x-ndjson")["content"]
    return {key: value for key, value in operation.items() if value}
