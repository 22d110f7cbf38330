"""What the batch kernels take: for each of many users, the observations that are new to their state."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TASKS = ("next_cell", "next_place")
NEXT_CELL, NEXT_PLACE = range(2)

NOTHING = -1
"""Stands where a symbol or a cell is expected and there is none."""


class Runs(NamedTuple):
    """Runs of observations. Each run yields one result: the state of its owner after its last observation.

    All of a run but its last observation is learned. The last is the newest slot, whose cell can still
    change, so it is only looked at, and the owner's next run starts with it again. No run is empty. Runs of
    one owner may follow one another, which is how a backtest reads a result after every observation.
    """

    # One entry a run.
    owner: NDArray[np.int64]
    fresh: NDArray[np.bool_]
    """Whether the run starts the window, so that what the owner has learned is discarded."""
    wide: NDArray[np.bool_]
    """Whether the owner's automata have 32-bit fields. It may change only in a fresh run."""
    replayed: NDArray[np.int64]
    """How many leading observations a fresh run learns for the second time."""
    bounds: NDArray[np.int64]
    """Run r holds the observations from bounds[r] up to bounds[r + 1]."""

    # One entry an observation.
    cell: NDArray[np.int32]
    """Any non-negative number for the place. No result may depend on which number a place has."""
    time: NDArray[np.int64]
    """The slot's start, in microseconds since the Unix epoch."""
    clock: NDArray[np.int32]
    """The slot's start, in local seconds since Monday began."""
    context: NDArray[np.int32]
    """Shaped (observations, contexts): any non-negative number for each value."""


class Steps(NamedTuple):
    """What the automata knew just after each observation of some runs."""

    symbol: NDArray[np.int32]
    """The place's number in order of first visit in the window, so a new place is one above all before."""
    repeat_length: NDArray[np.int32]
    """Shaped (observations, tasks): the length of the longest suffix that has also occurred earlier."""
    follower: NDArray[np.int32]
    """Shaped (observations, tasks): the symbol after that suffix's first occurrence, or NOTHING."""
