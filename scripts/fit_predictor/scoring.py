"""Scores weights by running the service's own predictor over whole histories, an observation at a time."""

from typing import NamedTuple

import numpy as np

from estimators.measures import ENOUGH_OBSERVATIONS
from estimators.predictor import Predictors
from estimators.runs import NEXT_PLACE, NOTHING
from scripts.fit_predictor.examples import steps_of

MISS_COST, HOLD_COST = 20, 10


class Score(NamedTuple):
    """`bias` is mean confidence less accuracy; the other figures after `cost` are calibration errors."""

    forecasts: int
    accuracy: float
    cost: float
    calibration: float
    bias: float
    explore: float
    top_three: float
    any_slot: float
    """Of the confidence in every slot, and not only in the last of a stay."""


def stepwise(user, weights=None):
    """The forecasts that stood when each observation was the newest."""
    count = len(user.cell)
    runs = user.runs(np.append(0, 2 * np.arange(count) + 1), np.arange(2 * count - 1) // 2)
    return Predictors(user.slot, weights).advance(runs, steps_of(runs))


def calibration_error(chance, happened):
    """The expected calibration error over ten equal bins."""
    bins = np.minimum((chance * 10).astype(int), 9)
    return np.abs(np.bincount(bins, chance - happened)).sum() / len(chance)


def outcomes(user, forecasts, task, every_slot=False):
    """Chances, whether each came true, `explore` and whether the place was new, past warming up.

    next_place is forecast in every slot of a stay, and meets its outcome in the last.
    """
    following, moves = user.next_indexes()[:, task], user.moves()
    seen = moves.cumsum() if task == NEXT_PLACE else np.arange(len(moves)) + 1
    scored = (following < len(moves)) & (seen >= ENOUGH_OBSERVATIONS)
    if task == NEXT_PLACE and not every_slot:
        scored &= np.roll(moves, -1)
    new = np.zeros(len(moves), bool)
    new[np.unique(user.cell, return_index=True)[1]] = True
    cells = forecasts.cell[scored, task]
    chances = np.where(cells == NOTHING, 0, forecasts.probability[scored, task])
    actual = following[scored]
    return chances, cells == user.cell[actual, None], forecasts.explore[scored, task], new[actual]


def score(users, forecasts, task):
    """The figures of one task over all of `users`."""

    def pooled(every_slot):
        parts = [outcomes(user, made, task, every_slot) for user, made in zip(users, forecasts, strict=True)]
        return map(np.concatenate, zip(*parts, strict=True))

    chances, hits, explore, new = pooled(every_slot=False)
    all_chances, all_hits, _, _ = pooled(every_slot=True)
    confidence, hit = chances[:, 0], hits[:, 0]
    acts = (1 - confidence) * MISS_COST < HOLD_COST
    return Score(
        len(hit),
        hit.mean(),
        np.where(acts, MISS_COST * ~hit, HOLD_COST).mean(),
        calibration_error(confidence, hit),
        confidence.mean() - hit.mean(),
        calibration_error(explore, new),
        calibration_error(chances.sum(axis=1), hits.any(axis=1)),
        calibration_error(all_chances[:, 0], all_hits[:, 0]),
    )
