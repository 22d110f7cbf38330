"""A worker's whole population: histograms of its users, and how their forecasts turned out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from estimators.runs import TASKS
from streamproc.engine import Estimates
from streamproc.service.census_roll import Roll, no_counts
from streamproc.service.census_scales import BINS, SHARE, Counts, bins_of, levels_of

FORECASTS, HITS, CONFIDENCE, LIMIT = range(4)
"""What is summed over the forecasts in each bin of confidence. LIMIT is their users' Π_max."""
Outcomes = NDArray[np.float64]


def no_outcomes(tasks: int) -> Outcomes:
    """Shaped (tasks, sums, bins). There is no bin for no value."""
    return np.zeros((tasks, LIMIT + 1, BINS))


def in_tenths(outcomes: Outcomes) -> Outcomes:
    """The same sums in ten bins."""
    return np.asarray(outcomes.reshape(*outcomes.shape[:-1], 10, -1).sum(-1))


class Census:
    """A `Watcher`. The figures of several workers add up to those of one that held all their users."""

    def __init__(self, tasks: Sequence[str]) -> None:
        self.tasks = tasks
        self.outcomes = no_outcomes(len(tasks))
        """Since the process began."""
        self._rolls: dict[int, Roll] = {}

    def published(self, shard: int, estimates: Estimates) -> None:
        """Count users anew."""
        if len(estimates):
            if shard not in self._rolls:
                self._rolls[shard] = Roll(self.tasks)
            self._rolls[shard].enter(estimates)
            self.scored(estimates)

    def scored(self, estimates: Estimates) -> None:
        """Count the outcomes that making these estimates brought to light."""
        forecasts = estimates.forecasts
        if forecasts is None or not len(forecasts.outcome_task):
            return
        for sums, task in zip(self.outcomes, self.tasks, strict=True):
            own = np.flatnonzero(forecasts.outcome_task == TASKS.index(task))
            confidence = forecasts.outcome_confidence[own]
            bins = bins_of(levels_of(confidence, SHARE.low, SHARE.levels_per_unit)).astype(np.intp)
            limits = estimates.column(task, "pi_max")[forecasts.outcome_run[own]]
            for total, weights in zip(
                sums, (None, forecasts.outcome_hit[own], confidence, limits), strict=True
            ):
                total += np.bincount(bins, weights, BINS + 1)[1:]

    def dropped(self, shard: int, users: Sequence[str]) -> None:
        """Forget users."""
        if shard in self._rolls:
            self._rolls[shard].strike(users)

    def released(self, shard: int) -> None:
        """Forget a shard."""
        self._rolls.pop(shard, None)

    def rolls(self) -> dict[int, Roll]:
        """Each shard's roll, up to date."""
        for roll in self._rolls.values():
            roll.settle()
        return dict(self._rolls)

    def counts(self) -> Counts:
        """Histograms of all users, shaped (tasks, columns, bins)."""
        return sum((roll.counts for roll in self.rolls().values()), no_counts(len(self.tasks)))
