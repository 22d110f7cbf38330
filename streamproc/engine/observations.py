"""Settled events as the sequences that are measured: slot starts, carried slots, local time and contexts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import kernel
from estimators.runs import Runs
from streamproc.engine.clock import utc_offsets
from streamproc.engine.rows import CELL, Rows, bounds_of
from streamproc.engine.slots import (
    Timing,
    carried_slots,
    slot_start,
    slot_start_after,
    timing_of,
    window_start,
)
from streamproc.settings import Settings
from streamproc.settings.values import DAY, HOUR, SECOND

_HOUR, _WEEKDAY = -1, -2
_EPOCH_WEEKDAY = 3


class Observations(NamedTuple):
    """User u's observations are those from bounds[u] up to bounds[u + 1]. See `Runs` for the columns."""

    bounds: NDArray[np.int64]
    cell: NDArray[np.int32]
    time: NDArray[np.int64]
    clock: NDArray[np.int32]
    context: NDArray[np.int32]
    event_time: NDArray[np.int64]
    """The time of the event behind the observation. It lies before `time` in a carried slot."""

    def runs(
        self,
        starts: NDArray[np.int64],
        ends: NDArray[np.int64],
        owner: NDArray[np.int64],
        fresh: NDArray[np.bool_],
        wide: NDArray[np.bool_],
        replayed: NDArray[np.int64],
    ) -> Runs:
        """Runs that each hold the observations from one of `starts` up to one of `ends`."""
        bounds = bounds_of(ends - starts)
        if bounds[-1] == len(self.cell) and (starts == bounds[:-1]).all():
            return Runs(owner, fresh, wide, replayed, bounds, self.cell, self.time, self.clock, self.context)
        chosen = np.repeat(starts - bounds[:-1], ends - starts) + np.arange(bounds[-1])
        cell, time, clock = self.cell[chosen], self.time[chosen], self.clock[chosen]
        return Runs(
            owner, fresh, wide, replayed, bounds, cell, time, clock, self.context.take(chosen, axis=0)
        )


class Observer:
    """Makes observations under some settings."""

    def __init__(self, settings: Settings) -> None:
        self.timing = timing_of(settings)
        self._zone = utc_offsets(settings.timezone)
        sources = {"hour": _HOUR, "weekday": _WEEKDAY}
        sources |= {name: CELL + 1 + index for index, name in enumerate(settings.context_columns)}
        self._context_sources = np.array([sources[name] for name in settings.context], np.int64)

    def counts(self, settled: Rows) -> NDArray[np.int64]:
        """How many observations each user has."""
        counts = settled.bounds[1:] - settled.bounds[:-1]
        if self.timing[0]["carry"]:
            _count_carried(settled, self.timing, counts)
        return counts

    def observe(self, settled: Rows) -> Observations:
        """The observations of events that stand one to a slot."""
        bounds = bounds_of(self.counts(settled))
        cell, clock = np.empty((2, bounds[-1]), np.int32)
        time, event_time = np.empty((2, bounds[-1]), np.int64)
        context = np.empty((bounds[-1], len(self._context_sources)), np.int32)
        observations = Observations(bounds, cell, time, clock, context, event_time)
        _observe(settled, self.timing, self._zone, self._context_sources, observations)
        return observations

    def window_starts(self, newest_slots: NDArray[np.int64]) -> NDArray[np.int64]:
        """The window's start for each of `newest_slots`."""
        starts = np.empty(len(newest_slots), np.int64)
        _window_starts(self.timing, newest_slots, starts)
        return starts


@kernel
def _window_starts(timings: Timing, newest_slots: NDArray[np.int64], starts: NDArray[np.int64]) -> None:
    for index in range(len(starts)):
        starts[index] = window_start(timings[0], newest_slots[index])


@kernel
def _count_carried(rows: Rows, timings: Timing, counts: NDArray[np.int64]) -> None:
    timing = timings[0]
    for user in range(len(counts)):
        for row in range(rows.bounds[user] + 1, rows.bounds[user + 1]):
            earlier, later = slot_start(timing, rows.time[row - 1]), slot_start(timing, rows.time[row])
            counts[user] += carried_slots(timing, earlier, later)


@kernel
def _observe(
    rows: Rows,
    timings: Timing,
    zone: tuple[NDArray[np.int64], NDArray[np.int64]],
    context_sources: NDArray[np.int64],
    observations: Observations,
) -> None:
    timing = timings[0]
    period_starts, offsets = zone
    period = index = slot = 0
    for user in range(len(rows.bounds) - 1):
        end = rows.bounds[user + 1]
        for row in range(rows.bounds[user], end):
            slot = slot_start_after(timing, slot - timing.slot, rows.time[row])
            carried = 0
            if timing.carry and row + 1 < end:
                carried = carried_slots(timing, slot, slot_start(timing, rows.time[row + 1]))
            for _ in range(1 + carried):
                while slot >= period_starts[period + 1]:
                    period += 1
                while slot < period_starts[period]:
                    period -= 1
                in_week = (slot + offsets[period] + _EPOCH_WEEKDAY * DAY) % (7 * DAY)
                observations.cell[index] = rows.labels[row, CELL]
                observations.time[index] = slot
                observations.event_time[index] = rows.time[row]
                observations.clock[index] = in_week // SECOND
                for context in range(len(context_sources)):
                    source = context_sources[context]
                    if source == _HOUR:
                        observations.context[index, context] = in_week % DAY // HOUR
                    elif source == _WEEKDAY:
                        observations.context[index, context] = in_week // DAY
                    else:
                        observations.context[index, context] = rows.labels[row, source]
                slot += timing.slot
                index += 1
