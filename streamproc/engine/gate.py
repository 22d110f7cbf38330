"""Whether to act on a prediction [thesis 7.3]."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimators.measures import ENOUGH_OBSERVATIONS

DECISIONS = ("act", "act_if_idle", "hold")
ACT, ACT_IF_IDLE, HOLD = range(3)


def warming_up(n: ArrayLike) -> NDArray[np.bool_]:
    """Whether a sequence of `n` observations is too short to trust."""
    return np.asarray(n) < ENOUGH_OBSERVATIONS


def decide(
    confidence: ArrayLike, n: ArrayLike, miss_cost: ArrayLike, hold_cost: ArrayLike, idle_discount: ArrayLike
) -> NDArray[np.int64]:
    """Indexes into DECISIONS.

    Act if that is expected to cost less than holding; act if idle if it would once a miss costs
    `idle_discount` less; otherwise hold, as always while warming up or with no confidence (NaN).
    """
    expected_cost = np.where(warming_up(n), np.nan, (1 - np.asarray(confidence)) * miss_cost)
    when_idle = np.where(expected_cost * (1 - np.asarray(idle_discount)) < hold_cost, ACT_IF_IDLE, HOLD)
    return np.where(expected_cost < hold_cost, ACT, when_idle)
