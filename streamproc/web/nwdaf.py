"""A user's prediction as the UE mobility analytic of Nnwdaf_AnalyticsInfo (3GPP TS 29.520)."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from streamproc.ingest.amf import global_cell_id
from streamproc.service.backend import UnavailableError
from streamproc.service.decisions import EPOCH, Decision, Place
from streamproc.web.gate import Question, answer
from streamproc.web.routes import Call, Route

# A location must have a tracking area, which is not kept. TS 23.003 reserves this code for "no valid TAI".
_NO_TRACKING_AREA = "000000"
_NO_FORECAST = ("unknown_user", "expired", "warming_up")
_Moment = Annotated[datetime, Meta(tz=True)]


class Request(Struct, rename="kebab"):
    """The parameters of GetNWDAFAnalytics. Those that are objects come as JSON."""

    event_id: Annotated[str, Meta(description="`UE_MOBILITY`.")] = ""
    tgt_ue: Annotated[str, Meta(description='One user: `{"supis": ["imsi-…"]}`, or `gpsis`.')] = "{}"
    ana_req: Annotated[str, Meta(description="`startTs` and `endTs` are read, and no other key.")] = "{}"
    event_filter: Annotated[str, Meta(description="Not supported: it must be empty.")] = "{}"


class _Target(Struct, rename="camel", forbid_unknown_fields=True):
    supis: tuple[str, ...] = ()
    gpsis: tuple[str, ...] = ()
    any_ue: bool = False


class _Period(Struct, rename="camel"):
    start_ts: _Moment = datetime.min.replace(tzinfo=UTC)
    end_ts: _Moment = datetime.max.replace(tzinfo=UTC)


class LocationInfo(Struct):
    """A cell, and the chance that the user is seen there next."""

    loc: Annotated[dict[str, Any], Meta(description="A UserLocation of TS 29.571.")]
    confidence: Annotated[int, Meta(ge=0, le=100, description="In percent.")]


class UeMobility(Struct, rename="camel"):
    """The slot after the user's newest."""

    ts: datetime
    duration: Annotated[int, Meta(description="In seconds.")]
    loc_infos: list[LocationInfo]


class AnalyticsData(Struct, rename="camel"):
    """One user's `next_cell` forecast."""

    time_stamp_gen: datetime
    start: datetime
    expiry: datetime
    ue_mobs: list[UeMobility]


async def get_analytics(call: Call) -> AnalyticsData | web.Response:
    """Where a user will be seen next, as a UE mobility prediction of 3GPP TS 29.520.

    Only NR and E-UTRA cells, as an AMF reports them, can be given in this form.
    """
    query: Request = call.query
    if query.event_id != "UE_MOBILITY":
        return _invalid("event-id", "only UE_MOBILITY is supported")
    if "".join(query.event_filter.split()) != "{}":
        return _invalid("event-filter", "filters are not supported")
    try:
        target = msgspec.json.decode(query.tgt_ue, type=_Target)
        [user] = () if target.any_ue else target.supis + target.gpsis
    except ValueError, RecursionError:
        return _invalid("tgt-ue", "expected JSON with exactly one user, in supis or gpsis")
    try:
        period = msgspec.json.decode(query.ana_req, type=_Period)
    except (ValueError, RecursionError) as error:
        return _invalid("ana-req", str(error))

    [decision] = await answer(call, Question(users=[user], task="next_cell"))
    if decision.reason == "unavailable":
        raise UnavailableError("this user's worker cannot answer just now")
    return _analytics(decision, call.settings.slot, period) or web.Response(status=204)


def _analytics(decision: Decision, slot: int | None, period: _Period) -> AnalyticsData | None:
    locations = list(filter(None, map(_location, decision.places)))
    if decision.reason in _NO_FORECAST or not (locations and decision.as_of and decision.expires):
        return None
    start, length = decision.as_of, decision.expires - decision.as_of
    if slot:
        length = timedelta(microseconds=slot)
        start += length - (start - EPOCH) % length
    if period.end_ts <= start or period.start_ts >= start + length:
        return None
    mobility = UeMobility(start, max(1, round(length.total_seconds())), locations)
    return AnalyticsData(datetime.now(UTC), decision.as_of, decision.expires, [mobility])


def _location(place: Place) -> LocationInfo | None:
    if not (identity := global_cell_id(place.cell)):
        return None
    [(kind, cell)] = identity.items()
    access = {"tai": {"plmnId": cell["plmnId"], "tac": _NO_TRACKING_AREA}, **identity}
    loc = {"nrLocation": access} if kind == "ncgi" else {"eutraLocation": access | {"ignoreTai": True}}
    return LocationInfo(loc, round(100 * place.probability))


def _invalid(parameter: str, reason: str) -> web.Response:
    """A ProblemDetails of TS 29.571."""
    details = {
        "status": 400,
        "cause": "INVALID_QUERY_PARAM",
        "detail": f"{parameter}: {reason}",
        "invalidParams": [{"param": f"query {parameter}", "reason": reason}],
    }
    return web.Response(
        status=400, body=msgspec.json.encode(details), content_type="application/problem+json"
    )


_OTHER_REPLIES = {
    204: "No current prediction of a 3GPP cell, or none for the period asked.",
    400: "The query is not supported. The body is a ProblemDetails, as application/problem+json.",
}
_PATH = "/nnwdaf-analyticsinfo/v1/analytics"
ROUTES = [Route("GET", _PATH, get_analytics, "read", AnalyticsData, query=Request, refusals=_OTHER_REPLIES)]
