"""The small network that turns features into a chance for each choice, for both tasks at once.

The shared features make a *context*. It scores staying and a new place, and sets how each other choice is
scored: a bias for that choice's hidden layer, and how far each of its own features is trusted.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from itertools import accumulate
from math import prod

import numpy as np
from numba import float32
from numpy.typing import NDArray

from estimators.compiled import Pointer, inlined, part
from estimators.predictor.lanes import (
    LANES,
    Lanes,
    at_least,
    greatest,
    layer,
    load,
    spread,
    stack_space,
    starting_at,
    store,
    total,
    where,
)
from estimators.predictor.layout import OTHER, OWN, SHARED, STAY, own_features
from estimators.runs import NEXT_CELL, NEXT_PLACE, TASKS

CONTEXT, HIDDEN = 2 * LANES, OWN
TRUST, PLAIN_SCORES, STEERING = HIDDEN, HIDDEN + OWN, HIDDEN + OWN + LANES
"""What the context gives: the hidden bias, the trust, and each task's scores for the choices before OTHER."""

SHAPES = {
    "context": (SHARED, CONTEXT),
    "context_bias": (CONTEXT,),
    "steering": (CONTEXT, STEERING),
    "steering_bias": (STEERING,),
    "hidden": (OWN, HIDDEN),
    "output": (len(TASKS), HIDDEN),
    "direct": (len(TASKS), OWN),
}
_CONTEXT, _CONTEXT_BIAS, _STEERING, _STEERING_BIAS, _HIDDEN, _OUTPUT, _DIRECT, _SIZE = accumulate(
    map(prod, SHAPES.values()), initial=0
)
WEIGHTS_FILE = files(__package__) / "weights.npz"

_TASKS = len(TASKS)
_LEAST_SCORE = -16.0
_context_layer, _steering_layer = layer(SHARED, CONTEXT), layer(CONTEXT, STEERING)
_hidden_layer = layer(OWN, HIDDEN)
_layer_space = stack_space(float32, STEERING)
chance_space = stack_space(float32, _TASKS * LANES)


def packed(weights: Mapping[str, NDArray[np.float32]]) -> NDArray[np.float32]:
    """The weights as `weigh_choices` reads them, starting on a cache line."""
    space = np.empty(_SIZE + LANES, np.float32)
    start = -space.ctypes.data // space.itemsize % LANES
    return np.concatenate([weights[name].ravel() for name in SHAPES], out=space[start : start + _SIZE])


@cache
def shipped_weights() -> NDArray[np.float32]:
    """The weights that `python -m scripts.fit_predictor fit` makes."""
    with WEIGHTS_FILE.open("rb") as file:
        return packed(np.load(file))


@inlined
def _exp(exponent: Lanes) -> Lanes:
    """For exponents from _LEAST_SCORE to 0, by squaring the series of a 64th of each."""
    small = exponent * (1 / 64)
    power = ((small * (1 / 6) + 0.5) * small + 1.0) * small + 1.0
    for _ in range(6):
        power = power * power
    return power


@inlined
def _score(weights: Pointer, task: int, own: Pointer, steering: Pointer, hidden: Pointer) -> float:
    score = spread(0.0)
    for column in range(0, OWN, LANES):
        score = score + at_least(load(hidden, column), 0.0) * load(weights, _OUTPUT + task * HIDDEN + column)
        trust = load(steering, TRUST + column) + load(weights, _DIRECT + task * OWN + column)
        score = score + load(own, column) * trust
    return total(score)  # type: ignore[no-any-return]


@part
def weigh_choices(weights: Pointer, features: Pointer, possible: int, chances: Pointer) -> None:
    """Fill in sixteen `chances` for each task. Those of the `possible` choices sum to 1; the rest are 0."""
    context, steering, hidden = _layer_space(), _layer_space(), _layer_space()
    _context_layer(features, starting_at(weights, _CONTEXT), starting_at(weights, _CONTEXT_BIAS), context)
    for column in range(0, CONTEXT, LANES):
        store(context, column, at_least(load(context, column), 0.0))
    _steering_layer(context, starting_at(weights, _STEERING), starting_at(weights, _STEERING_BIAS), steering)
    for task in range(_TASKS):
        for choice in range(OTHER):
            chances[task * LANES + choice] = steering[PLAIN_SCORES + task * OTHER + choice]

    choice = OTHER
    while possible >> choice:
        own = starting_at(features, own_features(choice))
        _hidden_layer(own, starting_at(weights, _HIDDEN), steering, hidden)
        chances[NEXT_CELL * LANES + choice] = _score(weights, NEXT_CELL, own, steering, hidden)
        chances[NEXT_PLACE * LANES + choice] = _score(weights, NEXT_PLACE, own, steering, hidden)
        choice += 1

    for task in range(_TASKS):
        allowed = possible if task == NEXT_CELL else possible & ~(1 << STAY)
        scores = where(allowed, load(chances, task * LANES), -np.inf)
        odds = where(allowed, _exp(at_least(scores - greatest(scores), _LEAST_SCORE)), 0.0)
        store(chances, task * LANES, odds / total(odds))
