"""A core's notifications in, and NWDAF analytics out."""

import json
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import jsonschema
import polars as pl
import pytest

from tests.ingest.layouts import LAYOUTS
from tests.service.hosting import HOUR, commuter, hourly

SUPI = "imsi-001010000000001"
PLMN = {"mcc": "001", "mnc": "01"}
NR = {"nrLocation": {"ncgi": {"plmnId": PLMN, "nrCellId": "000abc93f"}}}
EUTRA = {"eutraLocation": {"ecgi": {"plmnId": PLMN, "eutraCellId": "00000a1"}}}


def record(required=(), **properties):
    return {
        "type": "object",
        "required": list(required),
        "properties": properties,
        "additionalProperties": False,
    }


def text(pattern):
    return {"type": "string", "pattern": f"^({pattern})$"}


def some(item):
    return {"type": "array", "items": item, "minItems": 1}


# What TS 29.520 and TS 29.571 (Release 18) demand of the members that are used. No other is let through.
MOMENT = text(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
PLMN_ID = record(["mcc", "mnc"], mcc=text(r"\d{3}"), mnc=text(r"\d{2,3}"))
IN_NETWORK = {"plmnId": PLMN_ID, "nid": text("[A-Fa-f0-9]{11}")}
TAI = record(["plmnId", "tac"], tac=text("[A-Fa-f0-9]{4}|[A-Fa-f0-9]{6}"), **IN_NETWORK)
NCGI = record(["plmnId", "nrCellId"], nrCellId=text("[A-Fa-f0-9]{9}"), **IN_NETWORK)
ECGI = record(["plmnId", "eutraCellId"], eutraCellId=text("[A-Fa-f0-9]{7}"), **IN_NETWORK)
USER_LOCATION = record(
    nrLocation=record(["tai", "ncgi"], tai=TAI, ncgi=NCGI),
    eutraLocation=record(["tai", "ecgi"], tai=TAI, ecgi=ECGI, ignoreTai={"type": "boolean"}),
) | {"minProperties": 1}
LOCATION_INFO = record(["loc"], loc=USER_LOCATION, confidence={"type": "integer", "minimum": 0})
UE_MOBILITY = record(
    ["ts", "duration", "locInfos"], ts=MOMENT, duration={"type": "integer"}, locInfos=some(LOCATION_INFO)
)
ANALYTICS_DATA = record(start=MOMENT, expiry=MOMENT, timeStampGen=MOMENT, ueMobs=some(UE_MOBILITY))


def report(event):
    return {
        "type": "LOCATION_REPORT",
        "supi": event["user"],
        "timeStamp": datetime.fromtimestamp(event["time"], UTC).isoformat(),
        "location": NR if event["cell"] == "home" else EUTRA,
    }


def notify(service, events):
    assert service.post("/v1/feeds/amf", {"reportList": list(map(report, events))}).status == 204


def analytics(service, user=SUPI, **parameters):
    query = {"event-id": "UE_MOBILITY", "tgt-ue": json.dumps({"supis": [user]})}
    query |= {name.replace("_", "-"): value for name, value in parameters.items()}
    return service.get(f"/nnwdaf-analyticsinfo/v1/analytics?{urlencode(query)}")


@pytest.mark.parametrize("feed", ["amf", "mec"])
def test_a_webhook_gives_the_numbers_that_native_events_do(service, feed):
    events = hourly("native", "ABCABCABDABC" * 3)
    service.send(events)
    frame = pl.DataFrame(events).with_columns(
        pl.from_epoch("time").dt.replace_time_zone("UTC"), user=pl.lit("hooked")
    )
    for notification in LAYOUTS[feed].values(frame):
        assert service.post(f"/v1/feeds/{feed}", notification).status == 204
    hooked, native = (
        service.estimate(user)["next_cell"] | {"prediction": None} for user in ("hooked", "native")
    )
    assert hooked == native

    refused = service.post(f"/v1/feeds/{feed}", events[0])
    assert (refused.status, "missing_field" in refused.json()["error"]) == (400, True)


def test_a_bad_report_or_one_of_another_kind_does_not_fail_a_notification(service):
    good = report(hourly(SUPI, ["home"])[0])
    for reports in ([good | {"timeStamp": "soon"}, good], [{"type": "REACHABILITY_REPORT", "supi": SUPI}]):
        assert service.post("/v1/feeds/amf", {"reportList": reports}).status == 204
    assert service.estimate(SUPI)["cell"] == "nr:001-01-000abc93f"
    assert service.metrics()['streamproc_rejects_total{reason="bad_time"}'] == 1


def test_a_prediction_is_given_as_a_ue_mobility_analytic(service):
    notify(service, commuter(SUPI))
    estimate, data = service.estimate(SUPI), analytics(service).json()
    jsonschema.validate(data, ANALYTICS_DATA)
    [mobility] = data["ueMobs"]
    home, work = mobility["locInfos"]
    assert home["loc"]["nrLocation"]["ncgi"] == NR["nrLocation"]["ncgi"]
    assert work["loc"]["eutraLocation"]["ecgi"] == EUTRA["eutraLocation"]["ecgi"]
    assert home["confidence"] == round(100 * estimate["next_cell"]["confidence"])
    next_slot = datetime.fromisoformat(estimate["as_of"]).replace(minute=0, second=0) + timedelta(hours=1)
    assert (datetime.fromisoformat(mobility["ts"]), mobility["duration"]) == (next_slot, HOUR)
    assert data["expiry"] == estimate["expires"]

    for hours, status in ((-2, 204), (0, 200), (1, 204)):
        start, end = (next_slot + timedelta(hours=hours + k) for k in (0, 1))
        period = json.dumps({"startTs": start.isoformat(), "endTs": end.isoformat()})
        assert analytics(service, ana_req=period).status == status


def test_there_is_no_analytic_without_a_current_prediction_of_a_3gpp_cell(service):
    notify(service, commuter("stale", end=int(time.time()) - 3 * HOUR) + hourly("new", ["home"] * 5))
    service.send(commuter("elsewhere"))
    assert {analytics(service, user).status for user in ("stale", "new", "elsewhere", "unknown")} == {204}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("event-id", "NF_LOAD"),
        ("tgt-ue", '{"anyUe": true}'),
        ("tgt-ue", '{"supis": ["a", "b"]}'),
        ("tgt-ue", "imsi-1"),
        ("ana-req", '{"startTs": "soon"}'),
        ("event-filter", '{"dnns": ["internet"]}'),
    ],
)
def test_what_is_not_supported_is_refused_with_problem_details(service, name, value):
    reply = analytics(service, **{name: value})
    assert (reply.status, reply.headers["Content-Type"]) == (400, "application/problem+json")
    assert reply.json()["invalidParams"][0]["param"] == f"query {name}"
