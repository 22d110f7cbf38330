"""One trace in the layout of each feed. Every layout gives the same events, apart from the cells' names."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import fastavro
import polars as pl

SCHEMA_ID = 7
AVRO_SCHEMA = {
    "type": "record",
    "name": "Sighting",
    "fields": [
        {"name": "user", "type": "string"},
        {"name": "time", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "cell", "type": ["null", "string"]},
    ],
}
PLMN = {"mcc": "001", "mnc": "01"}
_PARSED = fastavro.parse_schema(AVRO_SCHEMA)


def rfc3339(time):
    return (datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time)).isoformat().replace("+00:00", "Z")


def native(user, time, cell, rank=0):
    return {"user": user, "time": rfc3339(time), "cell": cell}


def nested(user, time, cell, rank=0):
    return {"subscriber": {"imsi": user}, "seen": rfc3339(time), "radio": {"cell": cell, "rsrp": -97}}


def amf(user, time, cell, rank=0):
    """A cell's id is its rank among the names, so that ties within a slot fall as in the other layouts."""
    location = {
        "tai": {"plmnId": PLMN, "tac": "000001"},
        "ncgi": {"plmnId": PLMN, "nrCellId": f"{rank:09X}" if time // 10**6 % 2 else f"{rank:09x}"},
        "ueLocationTimestamp": rfc3339(time),
    }
    report = {
        "type": "LOCATION_REPORT",
        "state": {"active": True},
        "timeStamp": "2020-01-01T00:00:00Z",
        "supi": user,
        "location": {"nrLocation": location},
    }
    return {"notifyCorrelationId": "1", "reportList": [report]}


def mec(user, time, cell, rank=0):
    notification = {
        "notificationType": "UserLocationEventNotification",
        "timeStamp": {"seconds": time // 10**6, "nanoSeconds": time % 10**6 * 1000},
        "address": user,
        "userLocationEvent": "ENTERING_AREA_EVENT",
        "zoneId": "zone01",
        "accessPointId": cell,
        "_links": {"subscription": {"href": "http://mec.example/location/v3/subscriptions/users/1"}},
    }
    return {"userLocationEventNotification": notification}


def as_json(record):
    return json.dumps(record, separators=(",", ":")).encode()


def as_avro(record, schema=_PARSED, schema_id=SCHEMA_ID):
    """Confluent's wire format."""
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, record)
    return b"\0" + schema_id.to_bytes(4) + stream.getvalue()


@dataclass(frozen=True)
class Layout:
    name: str
    record: Callable
    encode: Callable = as_json
    flags: dict = field(default_factory=dict)

    def values(self, trace: pl.DataFrame) -> list[bytes]:
        """A Kafka value for each row of a frame with `user`, `time` (a Datetime) and `cell`."""
        cell = pl.col("cell").cast(pl.String)
        rows = trace.select(
            pl.col("user").cast(pl.String), pl.col("time").dt.epoch("us"), cell, rank=cell.rank("dense")
        )
        return [self.encode(self.record(*row)) for row in rows.iter_rows()]

    def settings(self, folder: Path) -> dict:
        """The settings that read these values. The Avro schema is written into `folder`."""
        if self.encode is not as_avro:
            return self.flags
        (path := folder / "sighting.avsc").write_text(json.dumps(AVRO_SCHEMA))
        return {"avro_schema": str(path)}


LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout("native", native),
        Layout("nested", nested, flags={"columns": "user=subscriber.imsi,time=seen,cell=radio.cell"}),
        Layout("amf", amf, flags={"feed": "amf"}),
        Layout("mec", mec, flags={"feed": "mec"}),
        Layout("avro", lambda user, time, cell, rank: {"user": user, "time": time, "cell": cell}, as_avro),
    )
}
