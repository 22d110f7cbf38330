"""One shard's users as they were last published: a row of levels each, and histograms of all the rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from estimators.blocks import grown
from streamproc.engine import Estimates
from streamproc.engine.gate import DECISIONS, warming_up
from streamproc.service.census_scales import (
    BINS,
    LEVELS_IN_A_BIN,
    SCALES,
    SHARE,
    Counts,
    bins_of,
    levels_of,
)

STATES = (*DECISIONS, "warming_up")
COLUMNS = (*SCALES, "changed", "state")
"""`changed` has a value only for users whose routine has just changed. State s of STATES is in bin s + 1."""
PI_MAX, CHANGED, STATE = map(COLUMNS.index, ("pi_max", "changed", "state"))

_VALUE_SCALES = (*SCALES.values(), SHARE)
_LOWS = np.array([[scale.low] for scale in _VALUE_SCALES], np.float64)
_LEVELS_PER_UNIT = np.array([[scale.levels_per_unit] for scale in _VALUE_SCALES])
_LEAST_UNFAMILIAR, _TIMES_NOVELTY = 0.5, 2


def no_counts(tasks: int) -> Counts:
    """Empty histograms, shaped (tasks, columns, bins)."""
    return np.zeros((tasks, len(COLUMNS), BINS + 1), np.int64)


def routine_change(estimates: Estimates) -> NDArray[np.float64]:
    """The share of the last three days spent at places not seen before them; NaN unless it is a change.

    It is one if it is at least half, and at least twice the window's novelty, so that those who always
    explore are left out.
    """
    unfamiliar = estimates.unfamiliar
    assert unfamiliar is not None
    least = np.maximum(_LEAST_UNFAMILIAR, _TIMES_NOVELTY * estimates.column("next_cell", "novelty"))
    return np.where(unfamiliar >= least, unfamiliar, np.nan)


class Roll:
    """Rows go by `Estimates.number`, and a row of zeros is nobody's. With both tasks, 46 bytes a user."""

    def __init__(self, tasks: Sequence[str]) -> None:
        self.counts = no_counts(len(tasks))
        """Bin 0 of each histogram means nothing."""
        self.levels: NDArray[np.uint16] = np.zeros((0, len(tasks), len(COLUMNS)), np.uint16)
        self.ids: NDArray[np.object_] = np.zeros(0, object)
        self._hashes: NDArray[np.uint16] = np.zeros(0, np.uint16)
        self._leaving: set[str] = set()
        self._tasks = tasks
        self._first_bins = np.arange(0, self.counts.size, BINS + 1).reshape(len(tasks), -1)

    def enter(self, estimates: Estimates) -> None:
        """Put users' new estimates in place of their old ones."""
        self.settle()
        numbers = estimates.number
        end = int(numbers.max(initial=-1)) + 1
        self.levels, self.ids, self._hashes = (
            grown(self.levels, end),
            grown(self.ids, end),
            grown(self._hashes, end),
        )
        old, new = self.levels.take(numbers, 0), self._levels_of(estimates)
        if len(newcomers := np.flatnonzero(old[:, 0, STATE] == 0)):
            self.ids[numbers[newcomers]] = ids = estimates.user[newcomers]
            self._hashes[numbers[newcomers]] = _hashes(ids.tolist())
        self.levels[numbers] = new
        self.counts += self._counted(new) - self._counted(old)

    def strike(self, users: Sequence[str]) -> None:
        """Have `settle` remove these users. A map from ids to rows would double the roll's size."""
        self._leaving.update(users)

    def settle(self) -> None:
        """Remove the users who were struck, in one pass."""
        if self._leaving:
            suspect = np.zeros(2**16, np.bool_)
            suspect[_hashes(list(self._leaving))] = True
            rows = np.flatnonzero(suspect[self._hashes])
            rows = rows[np.fromiter(map(self._leaving.__contains__, self.ids[rows].tolist()), np.bool_)]
            self.counts -= self._counted(self.levels[rows])
            self.levels[rows], self.ids[rows], self._hashes[rows] = 0, 0, 0
            self._leaving.clear()

    def _levels_of(self, estimates: Estimates) -> NDArray[np.uint16]:
        levels = np.empty((len(self._tasks), len(COLUMNS), len(estimates)), np.uint16)
        change = routine_change(estimates)
        for of_task, task in zip(levels, self._tasks, strict=True):
            values = [*(estimates.column(task, name) for name in SCALES), change]
            of_task[:STATE] = levels_of(values, _LOWS, _LEVELS_PER_UNIT)
            warming = warming_up(estimates.column(task, "n"))
            of_task[:CHANGED] *= ~warming
            state = np.where(warming, len(DECISIONS), estimates.decisions(task))
            of_task[STATE] = (state + 1) * LEVELS_IN_A_BIN
        return np.ascontiguousarray(levels.transpose(2, 0, 1))

    def _counted(self, levels: NDArray[np.uint16]) -> Counts:
        places = (bins_of(levels) + self._first_bins).ravel()
        return np.bincount(places, minlength=self.counts.size).reshape(self.counts.shape)


def _hashes(ids: Sequence[str]) -> NDArray[np.uint16]:
    return np.fromiter(map(hash, ids), np.int64, len(ids)).astype(np.uint16)
