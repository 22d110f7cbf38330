"""Whether the gate is right: recent forecasts against what then happened, and what acting on them cost."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from estimators.measures import ENOUGH_OBSERVATIONS
from streamproc.engine.gate import ACT, decide
from streamproc.service.census import Outcomes, in_tenths
from streamproc.web.dashboard.shares import Missing, PeriodQuery, Task, gather, rounded, task_of
from streamproc.web.routes import Call, Route

Cost = Annotated[float, Meta(ge=0, le=1e12)]


class CalibrationQuery(PeriodQuery, kw_only=True):
    """With the costs to reckon in."""

    miss_cost: Annotated[Cost | None, Meta(description="`--miss-cost` if not given.")] = None
    hold_cost: Annotated[Cost | None, Meta(description="`--hold-cost` if not given.")] = None


class Tenth(Struct):
    """The forecasts with a confidence above `low`, up to `high`."""

    low: float
    high: float
    forecasts: int
    confidence: Annotated[float | None, Meta(description="Their mean.")]
    accuracy: float | None


class Policy(Struct):
    """What one way of deciding would have done with the forecasts."""

    acted: Annotated[float | None, Meta(description="The share that it acts on.")]
    cost: Annotated[float | None, Meta(description="For each forecast. A hit costs nothing.")]


class Calibration(Struct):
    """The forecasts whose outcomes came within the period, each scored before its outcome was learned."""

    task: Task
    forecasts: int
    accuracy: float | None
    confidence: Annotated[float | None, Meta(description="The mean over the forecasts.")]
    pi_max: Annotated[float | None, Meta(description="The mean of their users' limits.")]
    calibration_error: Annotated[float | None, Meta(description="Expected, over the ten tenths.")]
    reliability: list[Tenth]
    miss_cost: float
    hold_cost: float
    threshold: Annotated[float, Meta(description="At these costs, the gate acts above this confidence.")]
    never: Policy
    always: Policy
    gate: Annotated[Policy, Meta(description="At these costs.")]
    running_gate: Annotated[Policy, Meta(description="At the service's own threshold, paying these costs.")]
    cost_by_threshold: Annotated[
        list[float | None], Meta(description="Of acting above each confidence from 0 to 1, in even steps.")
    ]
    missing: Missing


async def get_calibration(call: Call) -> Calibration:
    """Confidence against hits, and the gate's cost against never and always acting.

    Give other costs to see what another threshold would have done. The service is not changed.
    """
    query, settings = call.query, call.settings
    gathered = await gather(call, query.period)
    miss_cost = settings.miss_cost if query.miss_cost is None else query.miss_cost
    hold_cost = settings.hold_cost if query.hold_cost is None else query.hold_cost
    with np.errstate(divide="ignore", invalid="ignore"):
        return _calibration(call, gathered.outcomes(), miss_cost, hold_cost, gathered.missing)


def _calibration(
    call: Call, outcomes: Outcomes, miss_cost: float, hold_cost: float, missing: list[str]
) -> Calibration:
    forecasts, hits, confidence, limits = outcomes
    total = forecasts.sum()
    extra_for_acting = (forecasts - hits) * miss_cost - forecasts * hold_cost

    def policy(acts: np.ndarray | bool) -> Policy:
        cost = hold_cost + (extra_for_acting * acts).sum() / total
        return Policy(rounded((forecasts * acts).sum() / total), rounded(cost, 6))

    def gate(miss_cost: float, hold_cost: float) -> Policy:
        return policy(decide(confidence / forecasts, ENOUGH_OBSERVATIONS, miss_cost, hold_cost, 0) == ACT)

    tenths = in_tenths(outcomes).T
    return Calibration(
        task=task_of(call),
        forecasts=int(total),
        accuracy=rounded(hits.sum() / total),
        confidence=rounded(confidence.sum() / total),
        pi_max=rounded(limits.sum() / total),
        calibration_error=rounded(np.abs(in_tenths(hits - confidence)).sum() / total),
        reliability=[
            Tenth(index / 10, (index + 1) / 10, int(count), rounded(stated / count), rounded(right / count))
            for index, (count, right, stated, _) in enumerate(tenths)
        ],
        miss_cost=miss_cost,
        hold_cost=hold_cost,
        threshold=rounded(1 - hold_cost / miss_cost) if miss_cost > hold_cost else float(not hold_cost),
        never=policy(False),
        always=policy(True),
        gate=gate(miss_cost, hold_cost),
        running_gate=gate(call.settings.miss_cost, call.settings.hold_cost),
        cost_by_threshold=rounded(hold_cost + np.append(extra_for_acting[::-1].cumsum()[::-1], 0) / total, 6),
        missing=missing,
    )


ROUTES = [
    Route("GET", "/v1/population/calibration", get_calibration, "read", Calibration, query=CalibrationQuery)
]
