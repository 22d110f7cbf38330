"""The whole population: as it is now, and over time."""

from collections import Counter
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from streamproc.service.census_history import FOLLOWED, PERIODS
from streamproc.service.census_roll import CHANGED, STATE, STATES
from streamproc.service.census_scales import SCALES, Counts
from streamproc.service.runtime import wall_time
from streamproc.settings.values import SECOND, duration_text
from streamproc.web.dashboard.shares import (
    Missing,
    PeriodQuery,
    Share,
    Task,
    TaskQuery,
    gather,
    rounded,
    task_of,
)
from streamproc.web.routes import Call, Route

# By then every worker has taken its sample for a step.
_SAMPLING_ALLOWANCE = SECOND // 4
_QUANTILES = (0.1, 0.5, 0.9)


class Distribution(Struct):
    """The warmed-up users. Bin i holds values above low + i·width, up to low + (i + 1)·width."""

    low: float
    width: float
    counts: Annotated[list[int], Meta(description="The first and last bins also hold what lies beyond them.")]
    mean: Annotated[float | None, Meta(description="Like the quantiles, right to within a bin's width.")]
    p10: float | None
    median: float | None
    p90: float | None


class Worker(Struct):
    """One worker. A missing one has no figures."""

    url: str
    status: Literal["ready", "not_ready", "missing"]
    cause: Annotated[str | None, Meta(description="Why it is not ready.")] = None
    shards: int | None = None
    users: int | None = None
    events_per_second: float | None = None
    lag: int | None = None


class Setup(Struct):
    """The settings that a reader of the figures needs, as the answering worker has them."""

    tasks: list[Task]
    slot: str
    window: str
    timezone: str
    publish_every: str
    miss_cost: float
    hold_cost: float


class Population(Struct):
    """All workers' users, by their last published estimates."""

    task: Task
    users: int
    events: Annotated[int, Meta(description="Accepted since each worker's process began.")]
    events_per_second: Annotated[float, Meta(description="Over the last ten seconds.")]
    lag: Annotated[int, Meta(description="Events that wait.")]
    rejects: Annotated[dict[str, int], Meta(description="By reason, since each worker's process began.")]
    gates: Annotated[
        dict[str, int], Meta(description="Users by `gate`, with `warming_up` apart from `hold`.")
    ]
    changed: Annotated[int, Meta(description="Users whose routine has just changed.")]
    distributions: Annotated[dict[str, Distribution], Meta(description=f"Of {', '.join(SCALES)}.")]
    workers: list[Worker]
    settings: Setup


class Band(Struct):
    """The mean and quantiles over the warmed-up users, at each time."""

    mean: list[float | None]
    p10: list[float | None]
    median: list[float | None]
    p90: list[float | None]


class PopulationHistory(Struct):
    """Columns with an entry for each step, from the first that any worker remembers."""

    task: Task
    step: Annotated[int, Meta(description="Seconds.")]
    time: Annotated[list[int], Meta(description="Each step's start, in Unix seconds of the wall clock.")]
    workers: Annotated[list[int], Meta(description="How many workers remember the step.")]
    users: list[int]
    events_per_second: list[float]
    rejects_per_second: list[float]
    lag: list[int]
    changed: list[int]
    gates: dict[str, list[int]]
    bands: Annotated[dict[str, Band], Meta(description=f"Of {', '.join(FOLLOWED)}.")]
    missing: Missing


async def get_population(call: Call) -> Population:
    """The population's size, intake, gate shares and distributions, over all workers."""
    gathered = await gather(call)
    shares, counts, settings = gathered.shares, gathered.counts(), call.settings
    return Population(
        task=task_of(call),
        users=sum(share.users for share in shares),
        events=sum(share.events for share in shares),
        events_per_second=rounded(sum(share.rate for share in shares), 2),
        lag=sum(share.lag for share in shares),
        rejects=dict(sum((Counter(share.rejects) for share in shares), Counter[str]()).most_common()),
        gates=dict(zip(STATES, counts[STATE, 1:].tolist(), strict=False)),
        changed=int(counts[CHANGED, 1:].sum()),
        distributions={
            name: Distribution(scale.low, scale.width, own[1:].tolist(), *_statistics(name, own))
            for (name, scale), own in zip(SCALES.items(), counts, strict=False)
        },
        workers=[_worker(url, share) for url, share in gathered.by_worker.items()],
        settings=Setup(
            tasks=list(settings.tasks),  # type: ignore[arg-type]
            slot=duration_text(settings.slot) if settings.slot else "none",
            window=duration_text(settings.window) if settings.window else "all",
            timezone=settings.timezone,
            publish_every=duration_text(settings.publish_every),
            miss_cost=settings.miss_cost,
            hold_cost=settings.hold_cost,
        ),
    )


async def get_population_history(call: Call) -> PopulationHistory:
    """How the population and its intake have moved.

    Workers keep this in memory, so a restart loses that worker's part of it.
    """
    step, steps = PERIODS[call.query.period]
    last = (wall_time() - _SAMPLING_ALLOWANCE) // step
    gathered = await gather(call, call.query.period, last)
    moments = gathered.moments()
    remembered = moments["workers"] > 0
    moments = moments[remembered]
    states = _whole(moments["states"].T)
    return PopulationHistory(
        task=task_of(call),
        step=step // SECOND,
        time=((np.arange(last - steps, last)[remembered] + 1) * step // SECOND).tolist(),
        workers=_whole(moments["workers"]),
        users=_whole(moments["states"].sum(1)),
        events_per_second=rounded(moments["events"]),
        rejects_per_second=rounded(moments["rejects"]),
        lag=_whole(moments["lag"]),
        changed=_whole(moments["changed"]),
        gates=dict(zip(STATES, states, strict=True)),
        bands={name: Band(*_statistics(name, moments["counts"][:, at])) for at, name in enumerate(FOLLOWED)},
        missing=gathered.missing,
    )


def _statistics(name: str, counts: Counts) -> list[Any]:
    quantiles = [SCALES[name].quantile(counts, share) for share in _QUANTILES]
    with np.errstate(invalid="ignore"):
        mean = SCALES[name].total(counts) / counts[..., 1:].sum(-1)
    # An entropy of exactly 0 lies in the bin that ends there.
    least = 0 if name == "entropy" else None
    return [rounded(each.clip(least, np.inf)) for each in (mean, *quantiles)]


def _whole(values: NDArray[np.float64]) -> Any:
    return values.astype(np.int64).tolist()


def _worker(url: str, share: Share | None) -> Worker:
    if not share:
        return Worker(url, "missing")
    status: Literal["ready", "not_ready"] = "not_ready" if share.not_ready else "ready"
    return Worker(url, status, share.not_ready, share.shards, share.users, rounded(share.rate, 2), share.lag)


ROUTES = [
    Route("GET", "/v1/population", get_population, "read", Population, query=TaskQuery),
    Route(
        "GET", "/v1/population/history", get_population_history, "read", PopulationHistory, query=PeriodQuery
    ),
]
