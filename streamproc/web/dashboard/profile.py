"""One user against the population, and through the window."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from estimators.measures import Values, all_measures
from estimators.runs import TASKS, Runs
from estimators.trackers import Trackers
from streamproc.engine import Estimates
from streamproc.engine.gate import warming_up
from streamproc.engine.live import Trail
from streamproc.engine.rows import bounds_of
from streamproc.events import Labels
from streamproc.service.census_roll import COLUMNS, PI_MAX, routine_change
from streamproc.service.census_scales import SCALES
from streamproc.service.runtime import wall_time
from streamproc.settings.values import SECOND
from streamproc.web.dashboard.explanation import explain
from streamproc.web.dashboard.shares import Missing, Task, TaskQuery, gather, rounded, task_of
from streamproc.web.dashboard.trail import NO_SUCH_USER, trail_of
from streamproc.web.routes import Call, Route

_MOST_POINTS = 120
_MEASURES = ("n", "distinct", "baseline_entropy", "novelty", *SCALES, "confidence", "explore")


class Course(Struct):
    """The measures of the window up to each of some observations, from warming up to the newest."""

    time: Annotated[list[int], Meta(description="The start of the observation's slot, in Unix seconds.")]
    n: list[int]
    entropy: list[float]
    pi_max: list[float]


class LikelyPlace(Struct):
    """A candidate for the next observation."""

    cell: str
    probability: float


class Profile(Struct):
    """What makes a user easy or hard to predict. It has these measures whatever `--measures` publishes."""

    user: str
    task: Task
    as_of: datetime
    cell: str
    measures: Annotated[dict[str, float | None], Meta(description=f"{', '.join(_MEASURES)}.")]
    ranks: Annotated[
        dict[str, float | None],
        Meta(description=f"For {', '.join(SCALES)}: the share of warmed-up users whose value is lower."),
    ]
    explanation: str
    changed: Annotated[float | None, Meta(description="As in the list of users.")]
    gate: Annotated[
        Literal["act", "act_if_idle", "hold", "warming_up"],
        Meta(description="As published, at the set costs."),
    ]
    expired: Annotated[
        bool, Meta(description="Whether the estimate is past `expires`, so that the gate holds.")
    ]
    places: Annotated[list[LikelyPlace], Meta(description="The likeliest first: that is the prediction.")]
    course: Course
    missing: Missing


async def get_profile(call: Call) -> Profile:
    """A user's measures against the population's and through the window, and the current prediction."""
    task, trail = task_of(call), trail_of(call)
    estimates = call.shard.engine.estimates([call.user])
    measures = {name: estimates.column(task, name)[0] for name in _MEASURES}
    gathered, course = await asyncio.gather(
        gather(call), asyncio.to_thread(_course, trail, task, call.settings.convention)
    )
    counts = gathered.counts()
    ranks = {name: scale.rank(counts[COLUMNS.index(name)], measures[name]) for name, scale in SCALES.items()}
    is_warm = estimates.column(task, "status")[0] == "ok"
    return Profile(
        user=call.user,
        task=task,
        as_of=datetime.fromtimestamp(estimates.as_of[0] / SECOND, UTC),
        cell=estimates.cell[0],
        measures={name: value.item() for name, value in measures.items()},
        ranks={name: rounded(rank) if is_warm else None for name, rank in ranks.items()},
        explanation=explain(int(measures["n"]), int(counts[PI_MAX, 1:].sum()), ranks),
        changed=rounded(routine_change(estimates)[0], 3),
        gate=estimates.column(task, "gate")[0] if is_warm else "warming_up",
        expired=bool(estimates.expires[0] <= wall_time()),
        places=_places(estimates, TASKS.index(task)),
        course=course,
        missing=gathered.missing,
    )


def _places(estimates: Estimates, task: int) -> list[LikelyPlace]:
    assert estimates.forecasts is not None and estimates.top_places is not None
    candidates = zip(
        estimates.top_places[0, task], estimates.forecasts.probability[0, task].tolist(), strict=True
    )
    return [LikelyPlace(cell, probability) for cell, probability in candidates if cell is not None]


def _course(trail: Trail, task: str, convention: str) -> Course:
    """Feeds the window to an automaton of its own, in runs that each end at one of the points."""
    length = len(trail.time)
    ends = np.arange(length - 1, -1, -1 - (length - 1) // _MOST_POINTS)[::-1]
    starts = np.append(0, ends[:-1])
    rows = np.concatenate([np.arange(start, end + 1) for start, end in zip(starts, ends, strict=True)])
    trackers = Trackers([task], convention=convention)
    runs = Runs(
        owner=np.zeros(len(ends), np.int64),
        fresh=np.arange(len(ends)) == 0,
        wide=np.full(len(ends), length > trackers.most_observations(wide=False)),
        replayed=np.zeros(len(ends), np.int64),
        bounds=bounds_of(ends + 1 - starts),
        cell=Labels.of(trail.cell.tolist()).codes[rows],
        time=trail.time[rows],
        clock=trail.clock[rows],
        context=np.zeros((len(rows), 0), np.int32),
    )
    tallies, _ = trackers.advance(runs, keep=False)
    values = Values(tallies[:, TASKS.index(task)], task, all_measures())
    columns = (trail.time[ends] // SECOND, values["n"], values["entropy"], values["pi_max"])
    warm = ~warming_up(values["n"])
    return Course(*(rounded(column[warm] if warm.sum() > 1 else column) for column in columns))


ROUTES = [
    Route(
        "GET",
        "/v1/users/{user}/profile",
        get_profile,
        "read",
        Profile,
        query=TaskQuery,
        refusals=NO_SUCH_USER,
    )
]
