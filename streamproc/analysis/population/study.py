"""A population, measured once, and every table that the thesis draws from one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from estimators.measures import ENOUGH_OBSERVATIONS, all_measures
from streamproc.analysis.backtest import Backtest, backtest
from streamproc.analysis.estimates import warn_of_rejects
from streamproc.analysis.population import proxies, sweeps
from streamproc.analysis.population.contexts import contexts_table
from streamproc.analysis.population.measuring import by_name, measure, of_task, sample_rows, thinned
from streamproc.errors import StreamprocError
from streamproc.events import Events
from streamproc.ingest.files import Loaded, read
from streamproc.settings import Settings
from streamproc.settings.measuring import CLOCK_CONTEXTS
from streamproc.settings.values import duration_text, names

_QUANTILES = {"min": 0, "p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9, "max": 1}


def study(
    source: Any,
    *,
    min_coverage: float = 0.0,
    min_observations: int = ENOUGH_OBSERVATIONS,
    sample: int | None = None,
    **settings: object,
) -> Study:
    """Measure the users of a frame, a file or a list of files, for the tables of `Study`.

    `settings` are those of `analyze`, but every measure is given and `context` defaults to hour and weekday.
    Users are left out below `min_coverage` [3.2.2], and from a task in which they have under
    `min_observations`. With `sample`, the sweeps, `settling` and `backtest` use a random set of whole users
    who have about that many events.
    """
    if "measures" in settings:
        raise StreamprocError("a study has every measure: leave `measures` out")
    chosen = Settings.of(context=CLOCK_CONTEXTS).changed(**settings)
    check_coverage(min_coverage, chosen)
    loaded = read(source, chosen, keep_points=True)
    warn_of_rejects(loaded.summary)
    return Study(loaded, chosen, min_coverage, min_observations, sample)


def check_coverage(min_coverage: float, settings: Settings) -> None:
    """Refuse a filter on coverage that cannot be applied."""
    if not 0 <= min_coverage <= 1:
        raise StreamprocError(f"--min-coverage cannot be '{min_coverage}': expected a number from 0 to 1")
    if min_coverage and not settings.slot:
        raise StreamprocError("--min-coverage is a share of slots, so it cannot go with --slot none")


class Study:
    """Each method gives a polars table, which docs/report.md describes. `study` makes one of these."""

    def __init__(
        self,
        loaded: Loaded,
        settings: Settings,
        min_coverage: float = 0.0,
        min_observations: int = ENOUGH_OBSERVATIONS,
        sample: int | None = None,
    ) -> None:
        if sample is not None and sample < 1:
            raise StreamprocError(f"--sample cannot be '{sample}': expected a positive number of events")
        self.loaded = loaded
        self.settings = settings
        self.min_coverage = min_coverage
        self.min_observations = min_observations
        self._most_sampled = sample
        self.everyone = measure(by_name(loaded.events), settings, all_measures(settings.context))
        """Every measure for each user and task, before the filters."""
        self._covered = pl.col("coverage").fill_null(1) >= min_coverage
        self._long = pl.col("n") >= min_observations
        self.users = self.everyone.filter(self._covered, self._long)
        """The rows of `everyone` that pass the filters. All other tables are about these."""

    def __repr__(self) -> str:
        return f"<Study of {self.users['user'].n_unique():,} users>"

    def selection(self) -> pl.DataFrame:
        """For each task, how many users were read, left out by each filter, and kept."""
        counts = self.everyone.group_by("task").agg(
            read=pl.len(),
            low_coverage=(~self._covered).sum(),
            too_short=(self._covered & ~self._long).sum(),
            users=(self._covered & self._long).sum(),
        )
        return counts.cast({pl.UInt32: pl.Int64}).sort("task")

    def summary(self, measures: Sequence[str] | None = None) -> pl.DataFrame:
        """The mean and quantiles of `measures`, or of all, for each task [3.2.4, 5.2.1]."""
        known = self.users.columns[2:]
        if unknown := [name for name in measures or () if name not in known]:
            raise StreamprocError(f"there is no measure '{unknown[0]}': see the columns of `users`")
        rows = []
        for task in self.settings.tasks:
            for name in measures or known:
                if len(values := of_task(self.users, task, name)[name].drop_nulls().cast(float).to_numpy()):
                    quantiles = np.quantile(values, list(_QUANTILES.values()))
                    rows.append((task, name, len(values), values.mean(), *quantiles))
        schema = {"task": str, "measure": str, "users": int} | dict.fromkeys(("mean", *_QUANTILES), float)
        return pl.DataFrame(rows, schema, orient="row")

    def components(self) -> pl.DataFrame:
        """For each task, the mean shares of novelty and routine [5.1.3], and the routine's gaps [5.2.1]."""
        return (
            self.users.group_by("task")
            .agg(
                pl.len().cast(pl.Int64).alias("users"),
                pl.col("novelty").mean(),
                pl.col("regularity").mean().alias("routine"),
                pl.col("novelty").max().alias("most_novelty"),
                pl.col("entropy", "baseline_entropy", "routine_gap", "predictability_gap").mean(),
                pl.corr("novelty", "pi_max", method="spearman").fill_nan(None).alias("novelty_with_pi_max"),
            )
            .sort("task")
        )

    def correlations(self) -> pl.DataFrame:
        """Spearman matrices of proxies and entropy, for whole sequences and routines [Tables 4.1, 5.3]."""
        return pl.concat(component.correlations() for component in self._components)

    def models(self) -> pl.DataFrame:
        """The regressions of entropy on the proxies, with their adjusted R² [Tables 4.2, 5.4, 5.5]."""
        return proxies.models_table(self._fits)

    def coefficients(self) -> pl.DataFrame:
        """Each model's coefficients, with standard errors, 95% intervals and p-values."""
        return proxies.coefficients_table(self._fits)

    def fitted(self, model: str, task: str = "next_cell", component: str = "whole") -> pl.DataFrame:
        """Each user's actual and fitted entropy under one of `models` [Figures 4.2, 4.3, 5.5, 5.6]."""
        for fit in self._fits:
            if fit.key == (component, task, model):
                return fit.by_user()
        raise StreamprocError(f"there is no model '{model}' of {component} {task}: see `models()`")

    def outliers(self) -> pl.DataFrame:
        """The users whom each model misses by over three standard errors, the worst first [5.2.3.1]."""
        return pl.concat(
            fit.by_user().filter("outlier").drop("outlier").sort(-pl.col("studentised").abs(), "user")
            for fit in self._fits
        )

    def contexts(self) -> pl.DataFrame:
        """Mean entropy with and without each context, by all five methods [Tables 6.1, 6.2]."""
        return contexts_table(self.users, self.loaded.events, self.settings)

    def slot_sweep(self, slots: Iterable[object] | None = None) -> pl.DataFrame:
        """Mean measures at each of `slots`, such as `["5m", "1h"]`, or around the slot in use [4.2.3.1]."""
        given = [Settings.of(slot=slot).slot for slot in _listed(slots)]
        if None in given:
            raise StreamprocError("a sweep over slots cannot include 'none': give durations")
        lengths = sorted(set(filter(None, given))) or sweeps.slots_around(self._sample, self.settings)
        steps = (
            (duration_text(slot), self._sample, sweeps.with_slot(self.settings, slot)) for slot in lengths
        )
        return sweeps.sweep("slot", steps, self.users)

    def grid_sweep(self, grids: Iterable[object] | None = None) -> pl.DataFrame:
        """Mean measures on each of `grids`, such as `["200m", "1km"]`, or around the one in use [4.2.3.2]."""
        if (on_grid := self.loaded.on_grid) is None:
            raise StreamprocError("a sweep over grids needs coordinates, and these events name their places")
        given = dict.fromkeys(Settings.of(grid=grid).grid for grid in _listed(grids))
        steps = (
            (grid, on_grid(grid).take(self._sampled), self.settings)
            for grid in given or sweeps.grids_around(self.settings.grid)
        )
        return sweeps.sweep("grid", steps, self.users)

    def sparsity_sweep(self, shares: Sequence[float] = sweeps.SHARES) -> pl.DataFrame:
        """Mean measures when only each of `shares` of the observed slots is kept, at random [4.2.3.3]."""
        if not shares or not all(0 < share <= 1 for share in shares):
            raise StreamprocError("a sweep over sparsity needs shares above 0 and at most 1")
        steps = (
            (float(share), thinned(self._sample, self.settings.slot, share), self.settings)
            for share in shares
        )
        return sweeps.sweep("kept", steps, self.users)

    def settling(self) -> pl.DataFrame:
        """How entropy, Π_max and novelty move as the same users' sequences double in length [3.2.4]."""
        return sweeps.settling(self._sample, self.settings, self.users)

    def backtest(self) -> Backtest:
        """The predictor's accuracy, calibration and cost on these users, beside Π_max [7.3]."""
        return backtest(self._sample, replace(self.settings, context=()))

    @cached_property
    def sampled_users(self) -> int:
        """How many users stand behind the sweeps, `settling` and `backtest`."""
        return len(self._sample.user.names)

    @cached_property
    def _sampled(self) -> NDArray[np.bool_]:
        return sample_rows(self.loaded.events, self.users["user"], self._most_sampled)

    @cached_property
    def _sample(self) -> Events:
        return self.loaded.events.take(self._sampled)

    @cached_property
    def _components(self) -> list[proxies.Component]:
        tasks = self.settings.tasks
        return [proxies.Component(self.users, name, task) for name in proxies.COMPONENTS for task in tasks]

    @cached_property
    def _fits(self) -> list[proxies.Fit]:
        return [fit for component in self._components for fit in proxies.fit_all(component)]


def _listed(items: Iterable[object] | None) -> Iterable[object]:
    return names(items) if isinstance(items, str) else items or ()
