"""Users' histories, and the forecasts in them as examples, described by the service's own kernels."""

from typing import NamedTuple

import numpy as np

from estimators.blocks import Blocks
from estimators.compiled import kernel
from estimators.predictor.features import describe
from estimators.predictor.history import history_at, learn, look, make_room
from estimators.predictor.layout import (
    CHOICES,
    FEATURES,
    FIRST_CANDIDATE,
    NEW,
    OTHER,
    STAY,
    choice_space,
    feature_space,
    own_features,
)
from estimators.predictor.online import survey
from estimators.runs import NEXT_CELL, NEXT_PLACE, NOTHING, Runs
from estimators.trackers import Trackers


class User(NamedTuple):
    """One history. The columns are those of `Runs`, and `slot` is in microseconds, or 0 for none."""

    slot: int
    cell: np.ndarray
    time: np.ndarray
    clock: np.ndarray

    def part(self, start, end):
        return User(self.slot, self.cell[start:end], self.time[start:end], self.clock[start:end])

    def runs(self, bounds=None, rows=slice(None)):
        """Some of the observations as runs of one owner, of which the first is fresh."""
        bounds = np.array([0, len(self.cell)]) if bounds is None else bounds
        owner, cell = np.zeros(len(bounds) - 1, np.int64), self.cell[rows]
        wide = np.full(len(owner), len(self.cell) > Trackers().most_observations(wide=False))
        fresh, context = np.arange(len(owner)) == 0, np.empty((len(cell), 0), np.int32)
        return Runs(owner, fresh, wide, owner, bounds, cell, self.time[rows], self.clock[rows], context)

    def moves(self):
        """Whether each observation begins a stay."""
        return np.diff(self.cell, prepend=NOTHING) != 0

    def next_indexes(self):
        """Shaped (observations, tasks): where the task's next observation is; the length if there is none."""
        arrivals = np.append(np.flatnonzero(self.moves()), len(self.cell))
        return np.stack([np.arange(len(self.cell)) + 1, arrivals[self.moves().cumsum()]], 1)


class Examples(NamedTuple):
    """Forecasts to learn from. `label` and `weight` are shaped (examples, tasks)."""

    features: np.ndarray
    possible: np.ndarray
    label: np.ndarray
    weight: np.ndarray


def steps_of(runs):
    return Trackers().advance(runs, with_steps=True, keep=False)[1]


def described(user, chosen):
    """The features, candidates and possible choices after the `chosen` observations; and all symbols."""
    runs, blocks = user.runs(), Blocks()
    steps = steps_of(runs)
    features = np.zeros((len(chosen), FEATURES), np.float32)
    places, possible = np.full((len(chosen), CHOICES), NOTHING), np.empty(len(chosen), np.int64)
    _describe(blocks.directory(1), user.slot, runs, steps, chosen, features, places, possible)
    return features, places, (possible[:, None] >> np.arange(CHOICES) & 1).astype(bool), steps.symbol


def examples_of(user, chosen, weight):
    """The forecasts after the `chosen` observations, none of which is the user's last."""
    features, places, possible, symbol = described(user, chosen)
    following = user.next_indexes()[chosen]
    actual = np.append(symbol, NOTHING)[following]
    label = np.where(actual > np.maximum.accumulate(symbol)[chosen, None], NEW, OTHER)
    named = places[:, None, FIRST_CANDIDATE:] == actual[:, :, None]
    label = np.where(named.any(2), FIRST_CANDIDATE + named.argmax(2), label)
    label[actual == symbol[chosen, None]] = STAY
    label[actual == NOTHING] = NEW
    return Examples(features, possible, label, (weight * (actual != NOTHING)).astype(np.float32))


def joined(parts):
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _describe(directory, slot, runs, steps, chosen, all_features, all_places, all_possible):
    features, places = feature_space(), choice_space()
    moves, known, _ = survey(runs, steps, 0, len(runs.cell) - 1)
    history = history_at(make_room(directory, 0, True, moves, known))
    row = 0
    for index in range(len(runs.cell)):
        now = look(history, runs, steps, index)
        if row < len(chosen) and chosen[row] == index:
            repeats = steps.repeat_length[index, NEXT_CELL], steps.repeat_length[index, NEXT_PLACE]
            all_possible[row] = describe(history, now, slot, repeats, features, places)
            choices = OTHER + 1
            while all_possible[row] >> choices:
                all_places[row, choices] = places[choices]
                choices += 1
            for feature in range(own_features(choices)):
                all_features[row, feature] = features[feature]
            row += 1
        learn(history, now, slot)
