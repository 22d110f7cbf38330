"""Runs of observations in, estimates out: the automata and the predictor, as the settings ask for them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.measures import all_measures, needs_of
from estimators.predictor import Predictors
from estimators.runs import TASKS, Runs
from estimators.trackers import Trackers
from streamproc.engine.estimates import Estimates, names_of
from streamproc.engine.fields import FORECAST_FIELDS, task_fields
from streamproc.engine.observations import Observer
from streamproc.engine.unfamiliar import Unfamiliarity
from streamproc.settings import Settings


class Subjects(NamedTuple):
    """Whose window each run ends, and that window's extent."""

    user: NDArray[np.object_]
    number: NDArray[np.int64]
    revision: NDArray[np.int64] | None
    as_of: NDArray[np.int64]
    first_slot: NDArray[np.int64]
    observations: NDArray[np.int64]


class Estimator:
    """Derived state for many owners. Without `keep`, it lasts only until another owner's run begins."""

    def __init__(self, settings: Settings, *, keep: bool, always_forecast: bool = False) -> None:
        self.observer = Observer(settings)
        self._settings = settings
        self._keep = keep
        self._fields = task_fields(settings)
        self._measures = all_measures(settings.context)
        forecasts = keep or always_forecast or not set(FORECAST_FIELDS).isdisjoint(self._fields)
        needs = needs_of(self._measures[each.name] for each in self._fields if each.name in self._measures)
        # The predictor reads both tasks' automata.
        tasks = TASKS if forecasts else settings.tasks
        self.trackers = Trackers(tasks, needs, len(settings.context), settings.convention)
        self._predictors = Predictors(settings.slot) if forecasts else None
        self._unfamiliarity = Unfamiliarity() if keep else None
        self._blocks = [self.trackers.blocks, *([self._predictors.blocks] if self._predictors else [])]

    @property
    def bytes(self) -> int:
        """What all owners' state takes."""
        return sum(blocks.bytes for blocks in self._blocks)

    def is_wide(self, observations: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether a window of so many observations needs wide fields."""
        return observations > self.trackers.most_observations(wide=False)

    def release(self, owners: NDArray[np.int64]) -> None:
        """Discard the state of `owners`. Their next runs must be fresh."""
        for blocks in self._blocks:
            blocks.release(owners)

    def estimate(self, runs: Runs, subjects: Subjects, cell_names: NDArray[np.object_]) -> Estimates:
        """Learn the runs, and give an estimate for each."""
        tallies, steps = self.trackers.advance(runs, self._predictors is not None, self._keep)
        forecasts = self._predictors.advance(runs, steps) if self._predictors else None
        newest = runs.bounds[1:] - 1
        newest_slot, slot = runs.time[newest], self._settings.slot
        slots = (newest_slot - subjects.first_slot) // slot + 1 if slot else np.nan
        return Estimates(
            self._settings,
            self._fields,
            self._measures,
            user=subjects.user,
            number=subjects.number,
            revision=subjects.revision,
            as_of=subjects.as_of,
            window_start=self.observer.window_starts(newest_slot)
            if self._settings.window
            else subjects.first_slot,
            coverage=subjects.observations / slots,
            cell=cell_names[runs.cell[newest]],
            tallies=tallies,
            unfamiliar=self._unfamiliarity.advance(runs, steps) if self._unfamiliarity else None,
            forecasts=forecasts,
            top_places=None if forecasts is None else names_of(forecasts.cell, cell_names),
        )
