"""Each worker's share of the population, in a form that adds up, and the gathering of all the shares."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlencode

import cramjam
import msgspec
import numpy as np
from aiohttp import web
from msgspec import Meta, Struct
from numpy.typing import NDArray

from streamproc.service.census import Census, Outcomes
from streamproc.service.census_history import MOMENT, History
from streamproc.service.census_roll import COLUMNS, STATE
from streamproc.service.census_scales import BINS, Counts
from streamproc.web.routes import Call, RefusalError, Route

Task = Literal["next_cell", "next_place"]
PeriodName = Literal["5m", "1h", "24h", "14d"]
CENSUS, HISTORY = web.AppKey("census", Census), web.AppKey("history", History)
Missing = Annotated[list[str], Meta(description="Workers that did not answer. Their users are left out.")]
_SHARE_PATH = "/v1/population/share"


class TaskQuery(Struct, kw_only=True):
    """Chooses a task."""

    task: Annotated[Task | None, Meta(description="The first of `--tasks` if not given.")] = None


class PeriodQuery(TaskQuery, kw_only=True):
    """Chooses a task, and a stretch of the past."""

    period: Annotated[PeriodName, Meta(description="How far back to look, by the wall clock.")] = "1h"


class ShareQuery(PeriodQuery, kw_only=True):
    """With `last`, asks for the period's moments up to that step too."""

    last: Annotated[int, Meta(ge=0, le=2**40)] | None = None


class Share(Struct):
    """One worker's figures for one task. The bytes are compressed arrays of doubles."""

    not_ready: str | None
    shards: int
    users: int
    events: int
    rate: float
    lag: int
    rejects: dict[str, int]
    counts: bytes
    outcomes: bytes
    moments: bytes


class Gathered(NamedTuple):
    """The shares of all workers by URL, this one's first. None stands for a worker that gave none."""

    by_worker: dict[str, Share | None]

    @property
    def shares(self) -> list[Share]:
        """Those that came."""
        return [share for share in self.by_worker.values() if share]

    @property
    def missing(self) -> list[str]:
        """The URLs of the rest."""
        return [url for url, share in self.by_worker.items() if not share]

    def counts(self) -> Counts:
        """Histograms, shaped (columns, bins)."""
        return _sum([share.counts for share in self.shares]).astype(np.int64).reshape(len(COLUMNS), -1)

    def outcomes(self) -> Outcomes:
        """Shaped (sums, bins)."""
        return _sum([share.outcomes for share in self.shares]).reshape(-1, BINS)

    def moments(self) -> NDArray[np.void]:
        """One for each step."""
        return _sum([share.moments for share in self.shares]).view(MOMENT)


def task_of(call: Call) -> Any:
    """The task that the query asks for."""
    tasks = call.settings.tasks
    if (task := call.query.task or tasks[0]) not in tasks:
        raise RefusalError(400, f"this service does not measure {task}: see --tasks")
    return task


def rounded(value: Any, digits: int = 4) -> Any:
    """A number or an array as JSON takes it. NaN is then written as null."""
    return np.round(value, digits).tolist()


async def ask_others[T](call: Call, path: str, query: Struct, reply: type[T]) -> dict[str, T | None]:
    """Put a query to every other worker."""
    given = {name: value for name, value in msgspec.structs.asdict(query).items() if value is not None}
    return await call.peers.ask_all(call.backend.peers(), f"{path}?{urlencode(given)}", reply)


async def gather(call: Call, period: PeriodName = "5m", last: int | None = None) -> Gathered:
    """Every worker's share of the task that the query asks for."""
    query = ShareQuery(task=task_of(call), period=period, last=last)
    others = await ask_others(call, _SHARE_PATH, query, Share)
    own_url = call.settings.advertise_url or f"{call.request.scheme}://{call.request.host}"
    # Behind a proxy, the caller's name for this worker can be another worker's too.
    return Gathered({"this worker" if own_url in others else own_url: _share(call, query), **others})


async def get_share(call: Call) -> Share:
    """This worker's share, for another worker."""
    return _share(call, call.query)


def _share(call: Call, query: ShareQuery) -> Share:
    backend, history = call.backend, call.request.app[HISTORY]
    metrics, task = backend.runtime.metrics, call.settings.tasks.index(task_of(call))
    counts = call.request.app[CENSUS].counts()[task]
    moments = np.zeros(0, MOMENT) if query.last is None else history.moments(query.period, task, query.last)
    return Share(
        not_ready=backend.not_ready(),
        shards=len(backend.shards()),
        users=int(counts[STATE, 1:].sum()),
        events=metrics.accepted,
        rate=history.rate(),
        lag=backend.lag(),
        rejects=dict(metrics.rejected),
        counts=_packed(counts),
        outcomes=_packed(history.outcomes(query.period, task)),
        moments=_packed(moments.view(np.float64)),
    )


def _packed(array: NDArray[Any]) -> bytes:
    return bytes(cramjam.zstd.compress(array.astype("<f8", copy=False).tobytes(), level=1))


def _sum(packed: Sequence[bytes]) -> NDArray[np.float64]:
    return np.asarray(sum(np.frombuffer(cramjam.zstd.decompress(each).read(), "<f8") for each in packed))


ROUTES = [Route("GET", _SHARE_PATH, get_share, "read", Share, query=ShareQuery, documented=False)]
