"""User location notifications of ETSI GS MEC 013, in the forms of versions 2 and 3 of its API."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct

from streamproc.ingest.layout import Columns
from streamproc.ingest.rejects import Fault

_NOT_MEC = Fault("missing_field", "there is no address, so this is no user location notification of MEC 013")
_LEAVING = frozenset(("LEAVING_AREA_EVENT", "Leaving"))
_OF_NOBODY = frozenset(("TestNotification", "ZoneStatusNotification", "UserDistanceNotification"))
_NANOSECONDS = 10**9


class _Object(Struct, rename="camel", gc=False):
    """What the standard's objects share."""


class _TimeStamp(_Object):
    seconds: Annotated[int, Meta(ge=0, lt=2**32)]
    nano_seconds: Annotated[int, Meta(ge=0, lt=_NANOSECONDS)] = 0


class _LocationInfo(_Object):
    latitude: Any = None
    longitude: Any = None
    timestamp: _TimeStamp | None = None


class _Sighting(_Object):
    """The fields that the notifications, and the entries of their lists, have between them."""

    notification_type: str | None = None
    address: Any = None
    time_stamp: _TimeStamp | None = None
    timestamp: _TimeStamp | str | None = None
    access_point_id: Any = None
    current_access_point_id: Any = None
    location_info: _LocationInfo | None = None
    current_location: _LocationInfo | None = None
    user_location_event: str | None = None
    user_event_type: str | None = None
    result: Any = None
    location_retrieval_status: str | None = None


class _Tracking(_Object):
    terminal_location: list[_Sighting] | _Sighting | None = None


class _Notification(_Sighting):
    """Platforms send a notification bare, or under its name."""

    user_location_event_notification: _Sighting | None = None
    user_location_periodic_notification: _Sighting | None = None
    zone_location_event_notification: _Sighting | None = None
    user_area_notification: _Sighting | None = None
    zonal_presence_notification: _Sighting | None = None
    subscription_notification: _Tracking | None = None
    subscription_cancellation_notification: Any = None
    test_notification: Any = None
    zone_status_notification: Any = None
    user_distance_notification: Any = None

    def sightings(self) -> list[_Sighting]:
        if tracking := self.subscription_notification:
            listed = tracking.terminal_location or []
            return listed if isinstance(listed, list) else [listed]
        of_nobody = self.test_notification or self.zone_status_notification or self.user_distance_notification
        if of_nobody or self.subscription_cancellation_notification:
            return []
        return [
            self.user_location_event_notification
            or self.user_location_periodic_notification
            or self.zone_location_event_notification
            or self.user_area_notification
            or self.zonal_presence_notification
            or self
        ]


class _UnreadTracking(_Object):
    terminal_location: list[Raw]


class _Unread(_Object):
    subscription_notification: _UnreadTracking


class Mec:
    """The layout of notifications. The access point is the cell, and coordinates stand in for it."""

    record: type = _Notification
    time_format = "unix-ns"

    def columns(self, records: list[_Notification], envelope: Mapping[str, list[Any]]) -> Columns:
        """The events in decoded notifications."""
        users, times, cells, points, owners = [], [], [], [], []
        unread, ignored = [], 0
        for owner, notification in enumerate(records):
            sightings = notification.sightings()
            ignored += not sightings
            for seen in sightings:
                if _tells_no_place(seen):
                    ignored += 1
                elif seen.address is None:
                    unread.append((owner, _NOT_MEC))
                else:
                    point = seen.location_info or seen.current_location
                    time = (point and point.timestamp) or seen.time_stamp or seen.timestamp
                    users.append(seen.address)
                    times.append(_nanoseconds(time) if isinstance(time, _TimeStamp) else time)
                    cells.append(seen.access_point_id or seen.current_access_point_id)
                    points.append(point)
                    owners.append(owner)

        def get(role: str) -> list[Any] | None:
            if role in ("lat", "lon"):
                return [
                    point and _single(point.latitude if role == "lat" else point.longitude)
                    for point in points
                ]
            return {"user": users, "time": times, "cell": cells}.get(role)

        return Columns(len(users), get, np.array(owners, np.int64), unread, ignored)

    def parts(self, record: bytes) -> list[bytes]:
        """A notification for each terminal, so that a bad one costs only itself."""
        terminals = msgspec.json.decode(record, type=_Unread).subscription_notification.terminal_location
        return [msgspec.json.encode(_Unread(_UnreadTracking([terminal]))) for terminal in terminals]


def _tells_no_place(seen: _Sighting) -> bool:
    """On leaving, the access point is the one where the user no longer is."""
    return (
        (seen.user_location_event or seen.user_event_type) in _LEAVING
        or seen.result == "ABNORMAL"
        or seen.location_retrieval_status in ("NotRetrieved", "Error")
        or (seen.address is None and seen.notification_type in _OF_NOBODY)
    )


def _nanoseconds(time: _TimeStamp) -> int:
    return time.seconds * _NANOSECONDS + time.nano_seconds


def _single(degrees: object) -> object:
    """The standard lists coordinates: one for a point, and more for a polygon, which is no one place."""
    return degrees[0] if isinstance(degrees, list) and len(degrees) == 1 else degrees
