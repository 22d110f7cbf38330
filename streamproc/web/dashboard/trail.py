"""Where one user has been. It takes a right of its own, as an estimate shows only where they are."""

from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Meta, Struct

from streamproc.engine.live import Trail
from streamproc.events import Labels
from streamproc.settings.values import SECOND
from streamproc.web.routes import Call, RefusalError, Route

NO_SUCH_USER = {404: "No such user."}


class TrailQuery(Struct):
    """Chooses how much of the window to give."""

    limit: Annotated[int, Meta(ge=1, le=20_000, description="Give this many of the newest observations.")] = (
        5000
    )


class Observation(Struct, gc=False):
    """Where a user was in one slot."""

    time: Annotated[datetime, Meta(description="The slot's start, with the offset of `--timezone`.")]
    cell: str
    first_visit: Annotated[bool, Meta(description="Whether the window holds no earlier one at this cell.")]


class UserTrail(Struct):
    """The newest observations in a user's window, the oldest of them first."""

    user: str
    slot: Annotated[float | None, Meta(description="Seconds; null with `--slot none`.")]
    total: Annotated[int, Meta(description="Observations in the whole window.")]
    observations: list[Observation]


def trail_of(call: Call) -> Trail:
    """The window of the user in the path."""
    if (trail := call.shard.engine.trail(call.user)) is None:
        raise RefusalError(404, "no such user: never seen, idle for longer than the window, or erased")
    return trail


async def get_trail(call: Call) -> UserTrail:
    """A user's past places, slot by slot."""
    trail, newest = trail_of(call), slice(-call.query.limit, None)
    # Labels are numbered in order of first use.
    first_visit = np.diff(np.maximum.accumulate(Labels.of(trail.cell.tolist()).codes), prepend=-1) > 0
    zone, slot = ZoneInfo(call.settings.timezone), call.settings.slot
    times = (datetime.fromtimestamp(time, zone) for time in (trail.time[newest] / SECOND).tolist())
    observations = map(
        Observation, times, trail.cell[newest].tolist(), first_visit[newest].tolist(), strict=True
    )
    return UserTrail(call.user, slot and slot / SECOND, len(trail.time), list(observations))


ROUTES = [
    Route(
        "GET",
        "/v1/users/{user}/trail",
        get_trail,
        "trail",
        UserTrail,
        query=TrailQuery,
        refusals=NO_SUCH_USER,
    )
]
