"""Predicts what most often followed the current place among a user's latest observations."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.blocks import Blocks, Directory, resize_block
from estimators.compiled import Pointer, kernel, part, pointer_to
from estimators.runs import NEXT_CELL, NOTHING, Runs, Steps

TOP = 3
_KEPT = 32


class Forecasts(NamedTuple):
    """Each run's forecasts for both tasks, and how the forecasts that the runs resolved turned out."""

    cell: NDArray[np.int32]
    probability: NDArray[np.float64]
    hit_rate: NDArray[np.float64]
    explore: NDArray[np.float64]
    outcome_task: NDArray[np.int8]
    outcome_confidence: NDArray[np.float64]
    outcome_hit: NDArray[np.bool_]
    outcome_run: NDArray[np.int64]


@part
def _rank(log: Pointer, count: int, cell: NDArray[np.int32], probability: NDArray[np.float64]) -> None:
    start = max(0, count - _KEPT)
    for rank in range(TOP):
        cell[rank], probability[rank] = NOTHING, np.nan
        best = 0.0
        for candidate in range(start, count):
            place = log[candidate % _KEPT]
            votes = total = 0.0
            for index in range(start + 1, count):
                weight = 1.0 if log[(index - 1) % _KEPT] == log[(count - 1) % _KEPT] else 0.05
                total += weight
                votes += weight * (log[index % _KEPT] == place)
            taken = (rank > 0 and place == cell[0]) or (rank > 1 and place == cell[1])
            if votes > best and not taken:
                best, cell[rank], probability[rank] = votes, place, votes / (total + 1)


@kernel
def _advance(directory: Directory, runs: Runs, steps: Steps, out: Forecasts) -> None:
    for run in range(len(runs.owner)):
        address = resize_block(directory, runs.owner[run], 8 * (_KEPT + 2))
        last = runs.bounds[run + 1] - 1
        for task in range(2):
            log = pointer_to(address + 4 * task * (_KEPT + 2), np.int32)
            count = 0 if runs.fresh[run] else log[_KEPT]
            for index in range(runs.bounds[run], last + 1):
                log[_KEPT] = count
                if task == NEXT_CELL or count == 0 or log[(count - 1) % _KEPT] != runs.cell[index]:
                    log[_KEPT + 1] = log[count % _KEPT]
                    log[count % _KEPT] = runs.cell[index]
                    count += 1
            _rank(log, count, out.cell[run, task], out.probability[run, task])
            if count > log[_KEPT]:
                log[log[_KEPT] % _KEPT] = log[_KEPT + 1]
            out.explore[run, task] = min(1.0, (steps.symbol[last] + 1) / (count + 1))


class Predictors:
    """The predictors of owners 0, 1, 2 and so on."""

    def __init__(self, slot: int | None) -> None:
        self.blocks = Blocks()

    def advance(self, runs: Runs, steps: Steps) -> Forecasts:
        """Learn all of each run but its last observation, and forecast what follows that one."""
        count = len(runs.owner)
        out = Forecasts(
            np.empty((count, 2, TOP), np.int32),
            np.empty((count, 2, TOP)),
            np.full((count, 2), np.nan),
            np.empty((count, 2)),
            np.empty(0, np.int8),
            np.empty(0),
            np.empty(0, np.bool_),
            np.empty(0, np.int64),
        )
        _advance(self.blocks.directory(int(runs.owner.max(initial=0)) + 1), runs, steps, out)
        return out
