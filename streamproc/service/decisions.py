"""The gate at a caller's own costs and load, with the reason for each answer."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from estimators.runs import TASKS
from streamproc.engine import Engine, Estimates
from streamproc.engine.gate import ACT, HOLD, decide, warming_up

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


def decisions(engine: Engine, users: Sequence[str], terms: Terms, now: int) -> dict[str, Decision]:
    """The decision for each of `users`, at the wall time `now`."""
    task = terms.task or engine.settings.tasks[0]
    estimates = engine.estimates(users)
    found = {each.user: each for each in _of_known(estimates, task, terms, now)} if len(estimates) else {}
    return {user: found.get(user) or held(user, task, "unknown_user") for user in users}


def held(user: str, task: str, reason: Reason) -> Decision:
    """The decision for a user of whom there is no estimate."""
    return Decision(user=user, task=task, reason=reason)  # type: ignore[arg-type]


def _of_known(estimates: Estimates, task: str, terms: Terms, now: int) -> list[Decision]:
    settings, index = estimates.settings, TASKS.index(task)
    assert estimates.forecasts is not None and estimates.top_places is not None
    miss = settings.miss_cost if terms.miss_cost is None else terms.miss_cost
    hold = settings.hold_cost if terms.hold_cost is None else terms.hold_cost
    spared = 0 if terms.load is None else settings.idle_discount * (1 - terms.load)
    confidence, n = estimates.column(task, "confidence"), estimates.column(task, "n")
    gate = decide(confidence, n, miss, hold, settings.idle_discount)
    reasons: dict[Reason, np.ndarray] = {
        "expired": estimates.expires <= now,
        "warming_up": warming_up(n),
        "no_prediction": np.isnan(confidence),
        "confident": gate == ACT,
        "uncertain": gate == HOLD,
        "borderline": np.full(len(n), terms.load is None),
        "too_busy": decide(confidence, n, miss, hold, spared) == HOLD,
        "idle_enough": np.ones(len(n), np.bool_),
    }
    names = list(reasons)
    made = []
    for user, first, as_of, expires, cells, chances, explore in zip(
        estimates.user.tolist(),
        np.array(list(reasons.values())).argmax(0).tolist(),
        estimates.as_of.tolist(),
        estimates.expires.tolist(),
        estimates.top_places[:, index].tolist(),
        estimates.forecasts.probability[:, index].tolist(),
        estimates.column(task, "explore").tolist(),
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
            decision.prediction, decision.confidence = cells[0], chances[0]
            decision.expected_cost = (1 - chances[0]) * miss * (1 - spared)
        made.append(decision)
    return made


def _moment(time: int) -> datetime:
    return EPOCH + timedelta(microseconds=time)
