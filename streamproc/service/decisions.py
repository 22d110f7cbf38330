"""The gate at a caller's own costs and load, with the reason for each answer."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from estimators.runs import TASKS
from streamproc.engine import Engine, Estimates
from streamproc.engine.gate import ACT, HOLD, decide, warming_up
from streamproc.settings import Settings

Gate = Literal["act", "act_if_idle", "hold"]
Reason = Literal[
    "confident",
    "borderline",
    "idle_enough",
    "too_busy",
    "uncertain",
    "no_prediction",
    "warming_up",
    "expired",
    "unknown_user",
    "unavailable",
]
GATES: dict[Reason, Gate] = {"confident": "act", "idle_enough": "act", "borderline": "act_if_idle"}
"""Every other reason is one to hold."""

EPOCH = datetime.fromtimestamp(0, UTC)
_Cost = Annotated[float, Meta(ge=0, le=1e100)]


class Terms(Struct, kw_only=True, forbid_unknown_fields=True):
    """What a caller stands to lose."""

    task: Annotated[
        Literal["next_cell", "next_place"] | None,
        Meta(description="What to predict; the first of the service's `--tasks` if not given."),
    ] = None
    miss_cost: Annotated[_Cost | None, Meta(description="In place of the service's `--miss-cost`.")] = None
    hold_cost: Annotated[_Cost | None, Meta(description="In place of the service's `--hold-cost`.")] = None
    load: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Meta(
            description="The caller's load, from 0 (idle) to 1. It settles `act_if_idle` as `act` or `hold`."
        ),
    ] = None


class Place(Struct, gc=False):
    """A place, and the calibrated chance that it comes next."""

    cell: str
    probability: float


class Decision(Struct, kw_only=True, gc=False):
    """Whether to act on a user's prediction now. An estimate that has expired gives no places."""

    user: str
    task: Literal["next_cell", "next_place"]
    gate: Gate = "hold"
    reason: Reason
    prediction: str | None = None
    confidence: float | None = None
    expected_cost: Annotated[
        float | None,
        Meta(description="Of acting: (1 − `confidence`) × the miss cost, less what `load` spares."),
    ] = None
    places: Annotated[list[Place], Meta(description="The likeliest first.")] = []
    explore: float | None = None
    as_of: datetime | None = None
    expires: datetime | None = None


def decisions(
    engine: Engine, task: str, users: Sequence[str], terms: Sequence[Terms], now: int
) -> list[Decision]:
    """The decision for each of `users`, on the terms beside it, at the wall time `now`."""
    estimates = engine.estimates(users)
    row_of = {user: row for row, user in enumerate(estimates.user.tolist())}
    known = [(row_of[user], own) for user, own in zip(users, terms, strict=True) if user in row_of]
    made = iter(_of_known(estimates, task, known, now) if known else ())
    return [next(made) if user in row_of else held(user, task, "unknown_user") for user in users]


def held(user: str, task: str, reason: Reason) -> Decision:
    """The decision for a user of whom there is no estimate."""
    return Decision(user=user, task=task, reason=reason)  # type: ignore[arg-type]


def _costs(terms: Terms, settings: Settings) -> tuple[float, float, float]:
    """Of a miss and of holding, and the share of a miss that the load spares: NaN if no load is given."""
    return (
        settings.miss_cost if terms.miss_cost is None else terms.miss_cost,
        settings.hold_cost if terms.hold_cost is None else terms.hold_cost,
        np.nan if terms.load is None else settings.idle_discount * (1 - terms.load),
    )


def _of_known(estimates: Estimates, task: str, asked: list[tuple[int, Terms]], now: int) -> list[Decision]:
    """`asked` has a row of `estimates` for each decision."""
    settings, index = estimates.settings, TASKS.index(task)
    assert estimates.forecasts is not None and estimates.top_places is not None
    rows = np.array([row for row, _ in asked])
    miss, hold, spared = np.array([_costs(terms, settings) for _, terms in asked]).T
    confidence, n = estimates.column(task, "confidence")[rows], estimates.column(task, "n")[rows]
    expiries = estimates.expires[rows]
    gate = decide(confidence, n, miss, hold, settings.idle_discount)
    reasons: dict[Reason, np.ndarray] = {
        "expired": expiries <= now,
        "warming_up": warming_up(n),
        "no_prediction": np.isnan(confidence),
        "confident": gate == ACT,
        "uncertain": gate == HOLD,
        "borderline": np.isnan(spared),
        "too_busy": decide(confidence, n, miss, hold, spared) == HOLD,
        "idle_enough": np.ones(len(n), np.bool_),
    }
    names = list(reasons)
    made = []
    for user, first, as_of, expires, cells, chances, explore, cost in zip(
        estimates.user[rows].tolist(),
        np.array(list(reasons.values())).argmax(0).tolist(),
        estimates.as_of[rows].tolist(),
        expiries.tolist(),
        estimates.top_places[rows, index].tolist(),
        estimates.forecasts.probability[rows, index].tolist(),
        estimates.column(task, "explore")[rows].tolist(),
        ((1 - confidence) * miss * (1 - np.fmax(spared, 0))).tolist(),
        strict=True,
    ):
        decision = held(user, task, names[first])
        decision.gate = GATES.get(decision.reason, "hold")
        decision.as_of, decision.expires = _moment(as_of), _moment(expires)
        if decision.reason != "expired":
            decision.explore = explore
            decision.places = [
                Place(*each) for each in zip(cells, chances, strict=True) if each[0] is not None
            ]
        if decision.places:
            decision.prediction, decision.confidence, decision.expected_cost = cells[0], chances[0], cost
        made.append(decision)
    return made


def _moment(time: int) -> datetime:
    return EPOCH + timedelta(microseconds=time)
