"""Runs of observations in, forecasts out.

A forecast is made from what was learned before an observation and from a look at that observation, so it is
the same whether the observation is the newest or long settled. Counting is cheap and forecasting is not, so a
run forecasts only what it must: its result, what `hit_rate` covers, and outcomes not reported before.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.blocks import Blocks, Directory, prefetch_next_block
from estimators.compiled import Pointer, Record, inlined, kernel, pointer_to, record_view, widen
from estimators.measures import ENOUGH_OBSERVATIONS
from estimators.predictor.features import describe
from estimators.predictor.history import (
    SCORE_BYTES,
    History,
    Moment,
    header_of,
    history_at,
    learn,
    look,
    make_room,
    place_at,
    trim,
)
from estimators.predictor.lanes import LANES, bit_count, greatest_lane, load, where
from estimators.predictor.layout import NEW, OTHER, STAY, choice_space, feature_space
from estimators.predictor.network import chance_space, shipped_weights, weigh_choices
from estimators.runs import NEXT_CELL, NEXT_PLACE, NOTHING, TASKS, Runs, Steps

TOP = 3
SCORED = 24
"""How many of a task's latest forecasts `hit_rate` covers."""

_TASKS = len(TASKS)
_SCORES = np.dtype(
    [
        ("hits", np.int64, _TASKS),  # Shift registers.
        # The forecast after the last observation learned.
        ("cell", np.int32, _TASKS),
        ("confidence", np.float32, _TASKS),
        # The forecast after the one last looked at, which holds if that one comes again as it was.
        ("next_cell", np.int32, _TASKS),
        ("next_confidence", np.float32, _TASKS),
        ("looked_time", np.int64),
        ("looked_cell", np.int32),
    ],
    align=True,
)
assert _SCORES.itemsize == SCORE_BYTES
_scores = record_view(lambda _: _SCORES)


class Forecasts(NamedTuple):
    """Each run's forecasts for both tasks, and how the forecasts that the runs resolved turned out."""

    cell: NDArray[np.int32]
    """Shaped (runs, tasks, TOP): the likeliest first; NOTHING once there are no more candidates."""
    probability: NDArray[np.float64]
    """The chance of each of those; NaN for NOTHING."""
    hit_rate: NDArray[np.float64]
    """Shaped (runs, tasks); NaN before any outcome."""
    explore: NDArray[np.float64]

    # One entry for each forecast, past warming up, whose outcome was learned for the first time.
    outcome_task: NDArray[np.int8]
    outcome_confidence: NDArray[np.float64]
    outcome_hit: NDArray[np.bool_]
    outcome_run: NDArray[np.int64]


class Predictors:
    """The predictors of owners 0, 1, 2 and so on. `slot` is in microseconds; `weights` are `packed`."""

    def __init__(self, slot: int | None, weights: NDArray[np.float32] | None = None) -> None:
        self.blocks = Blocks()
        self._slot = slot or 0
        self._weights = shipped_weights() if weights is None else weights

    def advance(self, runs: Runs, steps: Steps) -> Forecasts:
        """Learn all of each run but its last observation, and forecast what follows that one."""
        count = len(runs.owner)
        room = _TASKS * int(np.maximum(np.diff(runs.bounds) - 1 - runs.replayed * runs.fresh, 0).sum())
        out = Forecasts(
            np.empty((count, _TASKS, TOP), np.int32),
            np.empty((count, _TASKS, TOP)),
            np.empty((count, _TASKS)),
            np.empty((count, _TASKS)),
            *(np.empty(room, kind) for kind in (np.int8, np.float64, np.bool_, np.int64)),  # type: ignore[arg-type]
        )
        directory = self.blocks.directory(int(runs.owner.max(initial=0)) + 1)
        resolved = _advance(directory, self._weights, self._slot, runs, steps, out)
        return Forecasts(*out[:4], *(column[:resolved] for column in out[4:]))  # type: ignore[arg-type]


@kernel
def _advance(
    directory: Directory, packed: NDArray[np.float32], slot: int, runs: Runs, steps: Steps, out: Forecasts
) -> int:
    weights = pointer_to(widen(packed.ctypes.data), np.float32)
    features, places, chances = feature_space(), choice_space(), chance_space()
    resolved = 0
    for run in range(len(runs.owner)):
        prefetch_next_block(directory, runs.owner, run)
        first, newest = runs.bounds[run], runs.bounds[run + 1] - 1
        reported_from = first + (runs.replayed[run] if runs.fresh[run] else 0)
        moves, known, moves_scored_from = survey(runs, steps, first, newest)
        address = make_room(directory, runs.owner[run], runs.fresh[run], moves, known)
        history, scores = history_at(address), _scores(pointer_to(address, np.uint8), 0)
        if runs.fresh[run]:
            scores.looked_cell = NOTHING

        for index in range(first, newest + 1):
            now = look(history, runs, steps, index)
            for task in range(_TASKS):
                outcomes = _length(history, task)
                hits = scores.hits[task]
                if outcomes and (now.moved or task == NEXT_CELL):
                    hits = hits << 1 | (scores.cell[task] == now.cell)
                    if reported_from <= index < newest and outcomes >= ENOUGH_OBSERVATIONS:
                        out.outcome_task[resolved], out.outcome_run[resolved] = task, run
                        out.outcome_confidence[resolved] = scores.confidence[task]
                        out.outcome_hit[resolved] = hits & 1
                        resolved += 1
                elif outcomes:
                    outcomes -= 1
                if index < newest:
                    scores.hits[task] = hits
                else:
                    out.hit_rate[run, task] = bit_count(hits & (1 << SCORED) - 1) / min(outcomes, SCORED)

            wanted = index + 1 >= min(reported_from, newest - SCORED) or (
                index + 1 >= moves_scored_from and runs.cell[index + 1] != now.cell
            )
            remembered = index == first and scores.looked_cell == now.cell and scores.looked_time == now.time
            if index == newest or (wanted and not remembered):
                repeats = steps.repeat_length[index, NEXT_CELL], steps.repeat_length[index, NEXT_PLACE]
                possible = describe(history, now, slot, repeats, features, places)
                weigh_choices(weights, features, possible, chances)
                # The run's result holds earlier forecasts for a moment, until the last replaces them.
                _rank(history, now, places, possible, chances, TOP if index == newest else 1, out, run)
                _remember(scores, now, out, run)
            if index < newest:
                for task in range(_TASKS):
                    scores.cell[task] = scores.next_cell[task]
                    scores.confidence[task] = scores.next_confidence[task]
                learn(history, now, slot)
        if moves > 2:
            trim(directory, runs.owner[run])
    return resolved


@inlined
def survey(runs: Runs, steps: Steps, first: int, newest: int) -> tuple[int, int, int]:
    """At most how many moves a run has, how many places, and where the moves that `hit_rate` needs begin."""
    moves, symbol, scored_from = 1, steps.symbol[first], first
    for index in range(newest, first, -1):
        moves += runs.cell[index] != runs.cell[index - 1]
        symbol = max(symbol, steps.symbol[index])
        # One more than are scored, as the newest observation may yet turn out to be no move.
        scored_from = index if moves <= SCORED + 2 else scored_from
    return moves, widen(symbol) + 1, scored_from


@inlined
def _length(history: History, task: int) -> int:
    """How many observations of a task's sequence have been learned."""
    return widen(header_of(history).observations if task == NEXT_CELL else header_of(history).moves)


@inlined
def _rank(
    history: History,
    now: Moment,
    places: Pointer,
    possible: int,
    chances: Pointer,
    ranks: int,
    out: Forecasts,
    run: int,
) -> None:
    for task in range(_TASKS):
        left = possible & ~(1 << NEW | 1 << OTHER | (task == NEXT_PLACE) << STAY)
        out.explore[run, task] = chances[task * LANES + NEW]
        for rank in range(ranks):
            cell, chance = NOTHING, np.nan
            if left:
                choice = greatest_lane(where(left, load(chances, task * LANES), -1.0))
                cell = now.cell if choice == STAY else place_at(history, places[choice]).cell
                chance, left = chances[task * LANES + choice], left & ~(1 << choice)
            out.cell[run, task, rank], out.probability[run, task, rank] = cell, chance


@inlined
def _remember(scores: Record, now: Moment, out: Forecasts, run: int) -> None:
    scores.looked_cell, scores.looked_time = now.cell, now.time
    for task in range(_TASKS):
        scores.next_cell[task] = out.cell[run, task, 0]
        scores.next_confidence[task] = out.probability[run, task, 0]
