"""The same users measured again: at other slots, on other grids, with fewer observations [4.2.3]."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from streamproc.analysis.population.measuring import KEYS, as_given, measure, of_task, task_sequences
from streamproc.events import Events
from streamproc.settings import Settings
from streamproc.settings.values import DAY, HOUR, MINUTE, SECOND

SWEPT = ("stationarity", "regularity", "diversity", "entropy", "pi_max")
SHARES = (1.0, 0.75, 0.5, 0.25, 0.1)
_SLOTS = (
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 4, 8)),
    *(count * DAY for count in (1, 2, 7)),
)
_SIDES = sorted(first * 10**zeros for first in (1, 2, 3, 5) for zeros in range(7))
_FINER_SLOTS, _COARSER_SLOTS = 4, 4
_GRID_REACH = 5
_SHORTEST = 4


def slots_around(events: Events, settings: Settings) -> list[int]:
    """The slot in use and its round neighbours. Finer ones than the events' own pace would change nothing."""
    frame = pl.DataFrame({"user": events.user.codes, "time": events.time}).sort("user", "time")
    gaps = frame.select(pl.col("time").diff().filter(pl.col("user").diff() == 0)).filter(pl.col("time") > 0)
    pace = int(gaps.select(pl.col("time").median()).item() or settings.slot or HOUR)
    slot = settings.slot or pace
    finer = [each for each in _SLOTS if 0.8 * pace <= each < slot][-_FINER_SLOTS:]
    coarser = [each for each in _SLOTS if slot < each <= (settings.window or each)][:_COARSER_SLOTS]
    return [*finer, slot, *coarser]


def with_slot(settings: Settings, slot: int) -> Settings:
    """`settings` at another slot. A carry shorter than that slot would fill nothing."""
    return replace(settings, slot=slot, carry=settings.carry if (settings.carry or 0) >= slot else None)


def grids_around(grid: str) -> list[str]:
    """The grid in use and its round neighbours, from fine to coarse."""
    if grid.startswith("h3:"):
        level = int(grid.removeprefix("h3:"))
        return [f"h3:{each}" for each in range(min(level + 2, 15), max(level - 2, 0) - 1, -1)]
    side = int(grid.removesuffix("m"))
    near = {each for each in _SIDES if side / _GRID_REACH <= each <= side * _GRID_REACH}
    return [f"{each}m" for each in sorted({side, *near})]


def sweep(
    name: str, steps: Iterable[tuple[str | float, Events, Settings]], users: pl.DataFrame
) -> pl.DataFrame:
    """Means over `users` for each task and step. `name` is the column of the steps' labels."""
    parts = [
        measure(events, replace(settings, context=()), SWEPT)
        .join(users, KEYS, "semi")
        .group_by("task")
        .agg(pl.lit(label).alias(name), _COUNT, pl.col("coverage", "n", "distinct", *SWEPT).mean())
        for label, events, settings in steps
    ]
    return pl.concat(parts).sort("task", maintain_order=True)


_COUNT = pl.len().cast(pl.Int64).alias("users")


def settling(events: Events, settings: Settings, users: pl.DataFrame) -> pl.DataFrame:
    """Estimates from the first 4, 8, 16, … observations of the longer half of `users`.

    The users are the same at every length, so that a trend cannot come from who is left.
    """
    names = ("entropy", "pi_max", "novelty")
    parts = [measure(Events.of(), as_given(settings, settings.tasks[0]), names)]
    for task in settings.tasks:
        sizes = of_task(users, task, "user", "n")
        median = int(sizes.select(pl.col("n").quantile(0.5, "higher")).item() or 0)
        lengths = [2**power for power in range(median.bit_length()) if 2**power >= _SHORTEST]
        cohort = sizes.filter(pl.col("n") >= max(lengths, default=np.inf))
        for chunk in task_sequences(events, replace(settings, context=()), task):
            parts += [
                measure(chunk.take(chunk.time < length), as_given(settings, task), names).join(
                    cohort, KEYS, "semi"
                )
                for length in lengths
            ]
    limit = pl.col("pi_max")
    return (
        pl.concat(parts)
        .sort("task", "n", "user")
        .with_columns(change=limit.diff().abs().over(KEYS))
        .group_by("task", "n", maintain_order=True)
        .agg(
            _COUNT,
            pl.col(names).mean(),
            pi_max_p10=limit.quantile(0.1, "linear"),
            pi_max_p90=limit.quantile(0.9, "linear"),
            change=pl.col("change").median(),
        )
    )
