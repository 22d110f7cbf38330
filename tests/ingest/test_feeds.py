"""Notifications of an AMF and of a MEC platform, and Avro."""

import json

import pytest

from streamproc import StreamprocError
from streamproc.ingest.records import Decoder, RegistryUnavailable
from streamproc.settings import Settings
from tests.ingest.layouts import AVRO_SCHEMA, LAYOUTS, PLMN, SCHEMA_ID, as_avro, mec, rfc3339
from tests.ingest.reading import NOW, decode, reasons, rows
from tests.ingest.registry import Registry

MINUTE = 60 * 10**6
NR = {"ncgi": {"plmnId": PLMN, "nrCellId": "000ABC93F"}}
EUTRA = {"ecgi": {"plmnId": {"mcc": "208", "mnc": "001"}, "eutraCellId": "00000a1"}}
NR_CELL, EUTRA_CELL = "nr:001-01-000abc93f", "eutra:208-001-00000a1"
SIGHTING = {"user": "a", "time": NOW, "cell": "b"}


def report(**location):
    return {"type": "LOCATION_REPORT", "supi": "imsi-1", "timeStamp": rfc3339(NOW), "location": location}


def amf(*reports):
    return decode([{"reportList": reports}], feed="amf")


def test_cells_are_qualified_by_their_network_and_have_one_letter_case():
    elsewhere = {"ncgi": {"plmnId": {"mcc": "001", "mnc": "001"}, "nrCellId": "000abc93f"}}
    decoded = amf(report(nrLocation=NR), report(eutraLocation=EUTRA), report(nrLocation=elsewhere))
    assert [row[2] for row in rows(decoded.events)] == [NR_CELL, EUTRA_CELL, "nr:001-001-000abc93f"]


def test_the_locations_own_time_wins_and_then_its_age():
    own = {"ueLocationTimestamp": rfc3339(NOW - 9 * MINUTE)}
    aged = {"ageOfLocationInformation": 5}
    decoded = amf(*(report(nrLocation=NR | more) for more in (own, own | aged, aged, {})))
    assert decoded.events.time.tolist() == [NOW - ago * MINUTE for ago in (9, 9, 5, 0)]


def test_a_cell_that_is_marked_to_be_ignored_is():
    decoded = amf(report(nrLocation=NR, eutraLocation=EUTRA | {"ignoreEcgi": True}))
    assert rows(decoded.events) == [("imsi-1", NOW, NR_CELL)]


def test_a_bad_report_costs_only_itself_and_other_kinds_are_passed_over():
    short = {"ncgi": {"plmnId": PLMN, "nrCellId": "abc"}}
    others = [
        {"type": "REACHABILITY_REPORT", "supi": "imsi-1"},
        report(nrLocation=short),
        report(nrLocation=7),
        report(),
    ]
    decoded = amf(*others, report(nrLocation=NR))
    assert rows(decoded.events) == [("imsi-1", NOW, NR_CELL)]
    assert reasons(decoded) == [(0, "bad_id"), (0, "missing_field"), (0, "wrong_type")]


def test_mec_notifications_of_both_versions():
    stamp, address = {"seconds": NOW // 10**6, "nanoSeconds": 0}, "acr:10.0.0.1"
    point = {"latitude": [48.8512], "longitude": [2.3414], "shape": 2}
    entering = mec(address, NOW, "ap1")
    [bare] = entering.values()
    notifications = [
        entering,
        bare,
        bare | {"userLocationEvent": "LEAVING_AREA_EVENT"},
        {"notificationType": "TestNotification"},
        {"userLocationPeriodicNotification": {"address": address, "timeStamp": stamp, "locationInfo": point}},
        {
            "zonalPresenceNotification": {
                "address": address,
                "timestamp": stamp,
                "userEventType": "Transferring",
                "previousAccessPointId": "ap1",
                "currentAccessPointId": "ap2",
            }
        },
        SIGHTING,
    ]
    decoded = decode(notifications, feed="mec")
    assert rows(decoded.events) == [(address, NOW, cell) for cell in ("ap1", "ap1", "200m:27190:857", "ap2")]
    assert reasons(decoded) == [(6, "missing_field")]


def test_avro_with_a_schema_file_beside_json_and_damage(tmp_path):
    whole = as_avro(SIGHTING)
    decoded = decode([whole, whole[:-1], whole + b"x", SIGHTING, whole], **LAYOUTS["avro"].settings(tmp_path))
    assert (rows(decoded.events), reasons(decoded)) == (
        [("a", NOW, "b")] * 3,
        [(1, "malformed"), (2, "malformed")],
    )
    assert "--schema-registry" in decode([whole]).rejects[0].message


@pytest.mark.parametrize(
    "field", [["null", "Sighting"], {"type": "array", "items": "null"}], ids=["recursive", "endless"]
)
def test_a_schema_that_a_few_bytes_could_keep_busy_is_refused(tmp_path, field):
    schema = AVRO_SCHEMA | {"fields": [*AVRO_SCHEMA["fields"], {"name": "more", "type": field}]}
    (path := tmp_path / "schema.avsc").write_text(json.dumps(schema))
    with pytest.raises(StreamprocError, match=r"schema\.avsc"):
        Decoder(Settings.of(avro_schema=path))


async def test_a_registry_is_asked_once_for_each_schema_and_only_its_own_word_rejects():
    newer = AVRO_SCHEMA | {"fields": [{"name": "rsrp", "type": "int"}, *AVRO_SCHEMA["fields"]]}
    values = [
        as_avro(SIGHTING),
        as_avro(SIGHTING | {"rsrp": -97}, newer, 8),
        as_avro(SIGHTING, schema_id=9),
    ] * 2
    with Registry({SCHEMA_ID: AVRO_SCHEMA, 8: newer}) as registry:
        registry.authorization = "Basic dXNlcjpzZWNyZXQ="
        with pytest.raises(RegistryUnavailable, match="--schema-registry-auth-file"):
            await Decoder(Settings.of(schema_registry=registry.url)).fetch_schemas(values)
        decoder = Decoder(Settings.of(schema_registry=registry.url, schema_registry_auth="user:secret"))
        for registry.status in (404, 500):
            with pytest.raises(RegistryUnavailable):
                await decoder.fetch_schemas(values)
        registry.status, registry.asked = None, []
        for _ in range(2):
            await decoder.fetch_schemas(values)
    assert sorted(registry.asked) == [f"/schemas/ids/{number}" for number in (7, 8, 9)]
    decoded = decoder.records(values, NOW)
    assert rows(decoded.events) == [("a", NOW, "b")] * 4
    assert reasons(decoded) == [(2, "unknown_schema"), (5, "unknown_schema")]
