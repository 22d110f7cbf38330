"""Estimates from a finished set of events, by the same passes as the live engine's, on every core."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import kernel
from streamproc.engine.estimates import Estimates
from streamproc.engine.estimator import Estimator, Subjects
from streamproc.engine.observations import Observations, Observer
from streamproc.engine.rows import Rows, bounds_of, settle, without_ping_pong
from streamproc.errors import StreamprocError
from streamproc.events import Events
from streamproc.settings import Settings

_EVENTS_PER_CHUNK = 150_000
_STEPS_PER_CHUNK = 50_000


@dataclass(frozen=True)
class Sequences:
    """Some users' observations."""

    user: NDArray[np.object_]
    observations: Observations
    cell_names: NDArray[np.object_]


class Histories:
    """Events grouped by user. Methods yield chunks of whole users, in the order of `events.user.names`."""

    def __init__(self, events: Events, settings: Settings) -> None:
        self._events = events
        self._settings = settings
        self._columns = [events.cell, *map(events.context_of, settings.context_columns)]
        counts = np.zeros(len(events.user.names), np.int64)
        grouped = _count(events.user.codes, counts)
        self._users = np.flatnonzero(counts)
        self._bounds = bounds_of(counts[self._users])
        self._time, self._labels = events.time, [column.codes for column in self._columns]
        if not grouped:
            self._time = self._group(self._time, counts)
            self._labels = [self._group(column, counts) for column in self._labels]

    def __len__(self) -> int:
        """How many users there are."""
        return len(self._users)

    def sequences(self, windowed: bool = True) -> Iterator[Sequences]:
        """The observations in each user's last window, or in their whole history."""
        return self._map(lambda first, end: self._sequences(first, end, windowed), _EVENTS_PER_CHUNK)

    def estimates(self) -> Iterator[Estimates]:
        """Each user's estimate after all of their events."""
        return self._map(self._estimates, _EVENTS_PER_CHUNK)

    def stepwise(self) -> Iterator[tuple[Sequences, Estimates]]:
        """Whole histories, and for each observation in them, the estimate when it was the newest."""
        return self._map(self._stepwise, _STEPS_PER_CHUNK)

    def _group[Item: np.generic](self, column: NDArray[Item], counts: NDArray[np.int64]) -> NDArray[Item]:
        grouped = np.empty_like(column)
        _scatter(self._events.user.codes, bounds_of(counts), column, grouped)
        return grouped

    def _map[Result](self, work: Callable[[int, int], Result], size: int) -> Iterator[Result]:
        cuts = np.unique([0, *self._bounds.searchsorted(np.arange(0, self._bounds[-1], size)), len(self)])
        if len(cuts) <= 2:
            yield work(0, len(self))
            return
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        with ThreadPoolExecutor(cores) as pool:
            under_way: deque[Future[Result]] = deque()
            for first, end in pairwise(cuts.tolist()):
                under_way.append(pool.submit(work, first, end))
                if len(under_way) > 2 * cores:
                    yield under_way.popleft().result()
            while under_way:
                yield under_way.popleft().result()

    def _sequences(self, first: int, end: int, windowed: bool) -> Sequences:
        observer = Observer(self._settings)
        if not windowed:
            observer.timing["window"] = 0
        span = slice(self._bounds[first], self._bounds[end])
        labels = np.stack([column[span] for column in self._labels], 1)
        rows = Rows(self._bounds[first : end + 1] - span.start, self._time[span].copy(), labels)
        rows = settle(rows, [column.names for column in self._columns], observer.timing)
        users = self._events.user.names[self._users[first:end]]
        return Sequences(
            users, observer.observe(without_ping_pong(rows, observer.timing)), self._events.cell.names
        )

    def _estimates(self, first: int, end: int) -> Estimates:
        sequences = self._sequences(first, end, windowed=True)
        bounds = sequences.observations.bounds
        owners = np.arange(end - first)
        estimator = Estimator(self._settings, keep=False)
        return _estimate(
            estimator, sequences, owners, bounds[:-1], bounds[1:], np.ones(len(owners), np.bool_)
        )

    def _stepwise(self, first: int, end: int) -> tuple[Sequences, Estimates]:
        sequences = self._sequences(first, end, windowed=False)
        seen = sequences.observations
        owners = np.repeat(np.arange(end - first), np.diff(seen.bounds))
        estimator = Estimator(self._settings, keep=False, always_forecast=True)
        window_firsts = np.empty(len(owners), np.int64)
        _find_window_firsts(seen, estimator.observer.window_starts(seen.time), window_firsts)
        fresh = np.diff(window_firsts, prepend=-1) != 0
        return sequences, _estimate(
            estimator, sequences, owners, window_firsts, np.arange(len(owners)) + 1, fresh
        )


def _estimate(
    estimator: Estimator,
    sequences: Sequences,
    users: NDArray[np.int64],
    firsts: NDArray[np.int64],
    ends: NDArray[np.int64],
    fresh: NDArray[np.bool_],
) -> Estimates:
    """Estimate windows. One that is not `fresh` is the window before it with one more observation."""
    seen, counts = sequences.observations, ends - firsts
    if counts.max(initial=0) > (most := estimator.trackers.most_observations(wide=True)):
        raise StreamprocError(
            f"a user has over {most:,} observations: use a longer --slot or a shorter --window"
        )
    longest = np.zeros(len(sequences.user), np.int64)
    np.maximum.at(longest, users, counts)
    starts = np.where(fresh, firsts, ends - 2)
    # Users take turns at one owner's memory, which so stays in the processor's cache.
    runs = seen.runs(
        starts, ends, np.zeros_like(users), fresh, estimator.is_wide(longest)[users], (counts - 1) * fresh
    )
    as_of = np.maximum(seen.event_time[ends - 1], seen.time[ends - 1])
    subjects = Subjects(sequences.user[users], users, None, as_of, seen.time[firsts], counts)
    return estimator.estimate(runs, subjects, sequences.cell_names)


@kernel
def _count(users: NDArray[np.int32], counts: NDArray[np.int64]) -> bool:
    """Count each user's events. Returns whether they already stand together, in order."""
    grouped = True
    start = 0
    for row in range(1, len(users) + 1):
        if row == len(users) or users[row] != users[start]:
            counts[users[start]] += row - start
            grouped &= row == len(users) or users[row] > users[start]
            start = row
    return grouped


@kernel
def _scatter[Item: np.generic](
    users: NDArray[np.int32],
    cursors: NDArray[np.int64],
    column: NDArray[Item],
    grouped: NDArray[Item],
) -> None:
    for row in range(len(users)):
        grouped[cursors[users[row]]] = column[row]
        cursors[users[row]] += 1


@kernel
def _find_window_firsts(
    seen: Observations, window_starts: NDArray[np.int64], firsts: NDArray[np.int64]
) -> None:
    """Each window's first observation. A slot carried from before the window is not in it."""
    for user in range(len(seen.bounds) - 1):
        first = seen.bounds[user]
        for index in range(seen.bounds[user], seen.bounds[user + 1]):
            while first < index and (
                seen.time[first] < window_starts[index] or seen.event_time[first] < seen.time[first]
            ):
                first += 1
            firsts[index] = first
