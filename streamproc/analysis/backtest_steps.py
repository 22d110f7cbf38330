"""Sets each observation beside the estimate that stood just before it came."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from estimators.runs import NOTHING, TASKS
from streamproc.engine import Estimates
from streamproc.engine.gate import DECISIONS, decide
from streamproc.engine.histories import Histories, Sequences
from streamproc.engine.observations import Observations
from streamproc.events import Events
from streamproc.progress import progress
from streamproc.settings import Settings

_DECISIONS = pl.Series(DECISIONS, dtype=pl.Enum(DECISIONS))


def stepwise(events: Events, settings: Settings) -> Iterator[tuple[Sequences, Estimates]]:
    """`Histories.stepwise`, with a progress bar, and none of the work of measures that no gate reads."""
    histories = Histories(events, settings.changed(measures="pi_max", context=""))
    with progress("Predicting", len(histories), "users") as advance:
        for sequences, estimates in histories.stepwise():
            yield sequences, estimates
            advance(len(sequences.user))


def steps(events: Events, settings: Settings) -> Iterator[pl.DataFrame]:
    """For each task, a row for each observation after a user's first. A chunk holds whole users."""
    cells = pl.Series(events.cell.names.tolist(), dtype=pl.String)
    for sequences, estimates in stepwise(events, settings):
        users = pl.Series(sequences.user.tolist(), dtype=pl.String)
        novel = _new_to_window(sequences.observations, estimates.column("next_cell", "n"))
        yield pl.concat(
            _of_task(task, sequences.observations, estimates, users, cells, novel) for task in settings.tasks
        )


def gate_on(chance: NDArray[np.float64], n: NDArray[np.int64], settings: Settings) -> NDArray[np.int64]:
    """The service's gate, had it `chance` for its confidence."""
    return decide(chance, n, settings.miss_cost, settings.hold_cost, settings.idle_discount)


def moves(seen: Observations) -> NDArray[np.bool_]:
    """Whether each observation is in another cell than its user's last."""
    moved: NDArray[np.bool_] = np.diff(seen.cell, prepend=NOTHING) != 0
    moved[seen.bounds[:-1]] = False
    return moved


def _of_task(
    task: str,
    seen: Observations,
    estimates: Estimates,
    users: pl.Series,
    cells: pl.Series,
    novel: NDArray[np.bool_],
) -> pl.DataFrame:
    assert estimates.forecasts is not None
    follows = moves(seen) if task == "next_place" else np.diff(estimates.number, prepend=-1) == 0
    rows = np.flatnonzero(follows)
    before, user, counted = rows - 1, estimates.number[rows], follows.cumsum()
    places = estimates.forecasts.cell[before, TASKS.index(task)]
    right = places == seen.cell[rows, None]
    n, confidence, pi_max, explore = (
        estimates.column(task, name)[before] for name in ("n", "confidence", "pi_max", "explore")
    )
    columns = {
        "user": users.gather(user),
        "task": pl.repeat(task, len(rows), dtype=pl.String, eager=True),
        "index": counted[rows] - counted[seen.bounds[user]],
        "time": pl.Series(seen.time[rows]).cast(pl.Datetime("us", "UTC")),
        "prediction": cells.gather(pl.Series(places[:, 0]).replace(NOTHING, None)),
        "actual": cells.gather(seen.cell[rows]),
        "confidence": confidence,
        "pi_max": pi_max,
        "gate": _DECISIONS.gather(gate_on(confidence, n, estimates.settings)),
        "n": n,
        "explore": explore,
        "hit": right[:, 0],
        "listed": right.any(axis=1),
        "novel": novel[rows],
        "expired": seen.event_time[rows] > estimates.expires[before],
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _new_to_window(seen: Observations, window_lengths: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each observation's cell is missing from the window that ends just before it."""
    order = np.argsort(seen.cell, kind="stable")
    again = seen.cell[order[1:]] == seen.cell[order[:-1]]
    last_visit = np.full(len(order), -1)
    last_visit[order[1:][again]] = order[:-1][again]
    return np.asarray(last_visit < np.arange(len(order)) - np.roll(window_lengths, 1))
