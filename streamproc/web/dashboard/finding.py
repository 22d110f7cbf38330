"""Users in order of predictability or of change, a page at a time.

Each user has a whole-number key that no other in the cluster has, and a page is the lowest keys after the
last page's. So a worker sends one page at most, however deep the reader goes.
"""

from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from streamproc.service.census_roll import CHANGED, COLUMNS, PI_MAX, STATE, STATES, Roll
from streamproc.service.census_scales import LEVELS_IN_A_BIN, SCALES, SHARE, TOP_LEVEL
from streamproc.web.dashboard.shares import CENSUS, Missing, Task, TaskQuery, ask_others, task_of
from streamproc.web.routes import Call, Route

_PATH = "/v1/population/users"
_SHOWN = ("pi_max", "entropy", "routine_gap", "hit_rate")
# A key holds, from its top, the rank of the user's level, the shard and the row.
_ROW_BITS, _SHARD_BITS = 31, 16
_EXACT_MATCH, _UNRANKED = 0, TOP_LEVEL + 2
# As many as take a few milliseconds.
_ROWS_IN_A_TURN, _IDS_IN_A_TURN = 200_000, 25_000

Order = Annotated[
    Literal["most_predictable", "least_predictable", "changed"],
    Meta(description="By `pi_max`; or only those whose routine has just changed, the greatest change first."),
]
Cursor = Annotated[str, Meta(pattern="^[0-7][0-9a-f]{15}$")]


class UsersQuery(TaskQuery, kw_only=True):
    """Chooses a page."""

    order: Order = "most_predictable"
    search: Annotated[
        str,
        Meta(
            max_length=1024, description="Only ids that hold this, in any case. An exact match comes first."
        ),
    ] = ""
    after: Annotated[Cursor | None, Meta(description="The `next` of the page before.")] = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 25


class ListedUser(Struct):
    """A user as last published, to three decimals. One who is warming up has no measures, and comes last."""

    user: str
    pi_max: float | None
    entropy: float | None
    routine_gap: float | None
    hit_rate: float | None
    gate: Literal["act", "act_if_idle", "hold", "warming_up"]
    changed: Annotated[
        float | None,
        Meta(
            description="If the routine has just changed, the last three days' share at places new to them."
        ),
    ]
    cursor: Annotated[Cursor, Meta(description="As `after`, it gives the users who follow this one.")]


class UserPage(Struct):
    """Some of the users who match."""

    task: Task
    total: Annotated[int, Meta(description="On all pages.")]
    users: list[ListedUser]
    next: Annotated[Cursor | None, Meta(description="Null on the last page.")]
    missing: Missing


async def list_users(call: Call) -> UserPage:
    """Find users by id, by predictability, or by a change of routine.

    A routine has just changed when at least half of the observations of the user's last three days (UTC, up
    to their newest event) are at places that the window did not hold before them, that share is at least
    twice the window's `novelty`, and at least half of the window's observations are older.
    """
    query: UsersQuery = call.query
    if query.search and call.settings.pseudonym_key:
        query = msgspec.structs.replace(query, search=call.kept_id(query.search))
    others = {} if call.from_peer else await ask_others(call, _PATH, query, UserPage)
    pages = [page for page in others.values() if page]
    for shard, roll in call.request.app[CENSUS].rolls().items():
        step = _IDS_IN_A_TURN if query.search else _ROWS_IN_A_TURN
        for start in range(0, len(roll.ids), step):
            pages.append(_page(call, query, shard, roll, slice(start, start + step)))
            await call.backend.runtime.give_way()
    users = sorted((user for page in pages for user in page.users), key=lambda user: user.cursor)
    more = len(users) > query.limit or any(page.next for page in pages)
    users = users[: query.limit]
    return UserPage(
        task=task_of(call),
        total=sum(page.total for page in pages),
        users=users,
        next=users[-1].cursor if more and users else None,
        missing=[url for url, page in others.items() if not page],
    )


def _page(call: Call, query: UsersQuery, shard: int, roll: Roll, part: slice) -> UserPage:
    """The page that a part of one roll would give by itself."""
    task = task_of(call)
    levels, ids = roll.levels[part, call.settings.tasks.index(task)], roll.ids[part]
    rows = np.flatnonzero(levels[:, CHANGED if query.order == "changed" else STATE])
    if query.search:
        wanted = query.search.lower()
        rows = rows[np.array([wanted in user.lower() for user in ids[rows].tolist()], np.bool_)]
    level = levels[rows, CHANGED if query.order == "changed" else PI_MAX].astype(np.int64)
    ranks = np.where(level, level if query.order == "least_predictable" else TOP_LEVEL + 1 - level, _UNRANKED)
    if query.search:
        ranks[ids[rows] == np.array(query.search, object)] = _EXACT_MATCH
    keys = ranks << (_SHARD_BITS + _ROW_BITS) | shard << _ROW_BITS | (rows + part.start)
    later = keys[keys > int(query.after, 16)] if query.after else keys
    lowest = np.sort(np.partition(later, query.limit)[: query.limit] if len(later) > query.limit else later)
    users = [
        _listed(ids[row], levels[row], key)
        for key, row in zip(lowest.tolist(), lowest % (1 << _ROW_BITS) - part.start, strict=True)
    ]
    return UserPage(task, len(rows), users, users[-1].cursor if len(later) > len(users) else None, [])


def _listed(user: str, levels: NDArray[np.uint16], key: int) -> ListedUser:
    level = dict(zip(COLUMNS, levels.tolist(), strict=True))
    return ListedUser(
        user=user,
        **{name: SCALES[name].value(level[name]) for name in _SHOWN},
        gate=STATES[level["state"] // LEVELS_IN_A_BIN - 1],  # type: ignore[arg-type]
        changed=SHARE.value(level["changed"]),
        cursor=f"{key:016x}",
    )


ROUTES = [Route("GET", _PATH, list_users, "read", UserPage, query=UsersQuery)]
