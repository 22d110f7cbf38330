"""Location reports of a 5G core: AmfEventNotification of 3GPP TS 29.518, with the types of TS 29.571."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct, field

from streamproc.ingest.layout import Columns
from streamproc.ingest.rejects import Fault
from streamproc.settings.values import MINUTE

_CELL = re.compile(r"(nr|eutra):([0-9]{3})-([0-9]{2,3})-([0-9a-f]+)(?:-([0-9a-f]{11}))?")
_KINDS = {"nr": ("ncgi", "nrCellId", 9), "eutra": ("ecgi", "eutraCellId", 7)}
_REMEMBERED_CELLS = 1 << 17
_NO_REPORTS = Fault("missing_field", "there is no reportList, so this is no AmfEventNotification")
_NO_CELL = Fault("missing_field", "the location report has no ncgi or ecgi in use")
_BAD_CELL = Fault(
    "bad_id", "a cell needs a 3-digit mcc, a 2- or 3-digit mnc, and 9 (NR) or 7 (E-UTRA) hex digits"
)

# Short, as cells are remembered.
_Digits = Annotated[str, Meta(max_length=32)]


class _Object(Struct, rename="camel", frozen=True, gc=False):
    """What the standard's objects share."""


class _Plmn(_Object, frozen=True):
    mcc: _Digits
    mnc: _Digits


class _Ncgi(_Object, frozen=True):
    plmn_id: _Plmn
    cell: _Digits = field(name="nrCellId")
    nid: _Digits | None = None


class _Ecgi(_Object, frozen=True):
    plmn_id: _Plmn
    cell: _Digits = field(name="eutraCellId")
    nid: _Digits | None = None


class _Access(_Object, frozen=True):
    ue_location_timestamp: Any = None
    age_of_location_information: Annotated[int, Meta(ge=0, le=32767)] | None = None


class _Nr(_Access, frozen=True):
    cgi: _Ncgi | None = field(name="ncgi", default=None)
    ignore: bool | None = field(name="ignoreNcgi", default=False)


class _Eutra(_Access, frozen=True):
    cgi: _Ecgi | None = field(name="ecgi", default=None)
    ignore: bool | None = field(name="ignoreEcgi", default=False)


class _Location(_Object, frozen=True):
    nr_location: _Nr | None = None
    eutra_location: _Eutra | None = None


class _Report(_Object, frozen=True):
    type: str = "LOCATION_REPORT"
    time_stamp: Any = None
    supi: Any = None
    gpsi: Any = None
    pei: Any = None
    location: _Location | None = None


class _Notification(_Object, frozen=True):
    report_list: list[_Report] | None = None
    notify_correlation_id: Any = None
    subs_change_notify_correlation_id: Any = None
    subscription_id: Any = None


class _Unread(_Object, frozen=True):
    report_list: list[Raw]


class Amf:
    """The layout of notifications. A report gives an event for each of its NR and E-UTRA locations."""

    record: type = _Notification
    time_format = None

    def columns(self, records: list[_Notification], envelope: Mapping[str, list[Any]]) -> Columns:
        """The events in decoded notifications."""
        users, times, cells, ages, owners = [], [], [], [], []
        unread, ignored = [], 0
        for owner, notification in enumerate(records):
            if not notification.report_list:
                if notification == _Notification():
                    unread.append((owner, _NO_REPORTS))
                else:
                    ignored += 1
            for report in notification.report_list or ():
                location, seen = report.location, False
                for access in (location.nr_location, location.eutra_location) if location else ():
                    if access is None or access.cgi is None or access.ignore:
                        continue
                    seen = True
                    if (cell := _name(access.cgi)) is None:
                        unread.append((owner, _BAD_CELL))
                        continue
                    time = access.ue_location_timestamp
                    users.append(report.supi or report.gpsi or report.pei)
                    times.append(time or report.time_stamp)
                    ages.append(0 if time else access.age_of_location_information or 0)
                    cells.append(cell)
                    owners.append(owner)
                if not seen and report.type == "LOCATION_REPORT":
                    unread.append((owner, _NO_CELL))
                elif not seen:
                    ignored += 1
        found = {"user": users, "time": times, "cell": cells}
        age = np.array(ages, np.int64) * MINUTE if any(ages) else None
        return Columns(len(users), found.get, np.array(owners, np.int64), unread, ignored, age=age)

    def parts(self, record: bytes) -> list[bytes]:
        """A notification for each report, so that a bad one costs only itself."""
        reports = msgspec.json.decode(record, type=_Unread).report_list
        return [msgspec.json.encode(_Unread([report])) for report in reports]


def global_cell_id(name: str) -> dict[str, Any] | None:
    """The Ncgi or Ecgi that a cell's name stands for, under its key in a location; None for other places.

    >>> global_cell_id("nr:001-01-000abc93f")
    {'ncgi': {'plmnId': {'mcc': '001', 'mnc': '01'}, 'nrCellId': '000abc93f'}}
    """
    if not (match := _CELL.fullmatch(name)):
        return None
    kind, mcc, mnc, cell, nid = match.groups()
    key, cell_key, digits = _KINDS[kind]
    identity = {"plmnId": {"mcc": mcc, "mnc": mnc}, cell_key: cell, **({"nid": nid} if nid else {})}
    return {key: identity} if len(cell) == digits else None


@lru_cache(_REMEMBERED_CELLS)
def _name(cgi: _Ncgi | _Ecgi) -> str | None:
    parts = (cgi.plmn_id.mcc, cgi.plmn_id.mnc, cgi.cell, *([cgi.nid] if cgi.nid else []))
    name = ("nr:" if isinstance(cgi, _Ncgi) else "eutra:") + "-".join(parts).lower()
    return name if global_cell_id(name) else None
