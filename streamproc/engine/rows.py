"""Events grouped by user, and the passes that settle them to one a slot within the window."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import allocating_kernel, inlined, kernel
from streamproc.engine.slots import Timing, slot_start, slot_start_after, window_start

CELL = 0
"""The column of `labels` that holds the cell. Context columns follow it."""

NameColumns = Sequence[NDArray[np.object_]]
"""For each column of `labels`, the text of each number."""


class Rows(NamedTuple):
    """User u's events are those from bounds[u] up to bounds[u + 1]. The passes here work in place."""

    bounds: NDArray[np.int64]
    time: NDArray[np.int64]
    labels: NDArray[np.int32]

    @classmethod
    def empty(cls, counts: NDArray[np.int64], columns: int) -> Rows:
        """Room for so many events of each user."""
        bounds = bounds_of(counts)
        return cls(bounds, np.empty(bounds[-1], np.int64), np.empty((bounds[-1], columns), np.int32))

    def used(self) -> Rows:
        """Without the room that a pass has freed at the end."""
        return Rows(self.bounds, self.time[: self.bounds[-1]], self.labels[: self.bounds[-1]])


def bounds_of(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each of consecutive groups starts, and where the last one ends."""
    bounds = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=bounds[1:])
    return bounds


def settle(rows: Rows, names: NameColumns, timing: Timing) -> Rows:
    """Drop what can never count again: events before the window, and those that lost their slot.

    The ping-pong filter may yet remove a slot's winner, so with it on, every distinct timestamp stays.
    """
    tied = _sort_by_time(rows)
    if len(tied):
        _let_greatest_win(rows, tied, names)
    _keep_latest(rows, timing, bool(timing[0]["ping_pong"]))
    return rows.used()


def without_ping_pong(settled: Rows, timing: Timing) -> Rows:
    """One event a slot, after the ping-pong filter if it is on."""
    if timing[0]["ping_pong"]:
        _drop_ping_pong(settled, timing[0]["ping_pong"])
        _keep_latest(settled, timing, False)
    return settled.used()


@allocating_kernel
def _sort_by_time(rows: Rows) -> NDArray[np.int64]:
    """Returns the rows that share their user and time with the row before, but not all their labels."""
    bounds, time, labels = rows
    tied = np.empty(len(time), np.int64)
    ties = 0
    for user in range(len(bounds) - 1):
        start, end = bounds[user], bounds[user + 1]
        backward = repeated = 0
        for row in range(start + 1, end):
            backward += time[row] < time[row - 1]
            repeated += time[row] == time[row - 1]
        if backward:
            order = np.argsort(time[start:end], kind="mergesort")
            old_time, old_labels = time[start:end].copy(), labels[start:end].copy()
            for index in range(end - start):
                time[start + index] = old_time[order[index]]
                for column in range(labels.shape[1]):
                    labels[start + index, column] = old_labels[order[index], column]
        for row in range(start + 1, end if backward or repeated else start):
            if time[row] == time[row - 1]:
                differs = False
                for column in range(labels.shape[1]):
                    differs |= labels[row, column] != labels[row - 1, column]
                if differs:
                    tied[ties] = row
                    ties += 1
    return tied[:ties]


def _let_greatest_win(rows: Rows, tied: NDArray[np.int64], names: NameColumns) -> None:
    """Among events of one time, leave the greatest cell name, and then the greatest contexts, last."""
    ranks = np.zeros_like(rows.labels)
    opens = np.ones(len(rows.time) + 1, np.bool_)
    opens[1:-1] = rows.time[1:] != rows.time[:-1]
    opens[rows.bounds] = True
    moment = opens[:-1].cumsum()
    contested = np.zeros(moment[-1] + 1, np.bool_)
    contested[moment[tied]] = True
    rivals = np.flatnonzero(contested[moment])
    for column, texts in enumerate(names):
        numbers, which = np.unique(rows.labels[rivals, column], return_inverse=True)
        ranks[rivals, column] = texts[numbers].argsort().argsort()[which]
    rows.labels[rivals] = rows.labels[rivals[np.lexsort((*ranks[rivals].T[::-1], moment[rivals]))]]


@inlined
def _move(rows: Rows, source: int, target: int) -> None:
    rows.time[target] = rows.time[source]
    for column in range(rows.labels.shape[1]):
        rows.labels[target, column] = rows.labels[source, column]


@kernel
def _keep_latest(rows: Rows, timings: Timing, every_timestamp: bool) -> None:
    timing = timings[0]
    bounds, time, _ = rows
    kept = start = slot = 0
    for user in range(len(bounds) - 1):
        end = bounds[user + 1]
        earliest = window_start(timing, slot_start(timing, time[end - 1])) if end > start else 0
        for row in range(start, end):
            slot = slot_start_after(timing, slot, time[row])
            beaten_before = time[row] + 1 if every_timestamp else slot + timing.slot
            if slot >= earliest and (row + 1 == end or time[row + 1] >= beaten_before):
                if row != kept:
                    _move(rows, row, kept)
                kept += 1
        bounds[user + 1], start = kept, end


@kernel
def _drop_ping_pong(rows: Rows, longest: int) -> None:
    """Drop each visit to B in A, B, A where the return comes at most `longest` after B began."""
    bounds, time, labels = rows
    kept = start = 0
    for user in range(len(bounds) - 1):
        first, end = kept, bounds[user + 1]
        while start < end:
            after = start + 1
            while after < end and labels[after, CELL] == labels[start, CELL]:
                after += 1
            returns = kept > first and after < end and labels[after, CELL] == labels[kept - 1, CELL]
            if not (returns and time[after] - time[start] <= longest):
                for row in range(start, after):
                    _move(rows, row, kept)
                    kept += 1
            start = after
        bounds[user + 1] = kept
