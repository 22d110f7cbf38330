"""What knowing a context does to a population's entropy [Tables 6.1 and 6.2]."""

from itertools import product

import polars as pl

from streamproc.analysis.population.measuring import (
    KEYS,
    as_given,
    measure,
    of_task,
    task_sequences,
    with_contexts_shuffled,
)
from streamproc.events import Events
from streamproc.settings import Settings

COUNTING_METHODS = ("ml", "miller_madow", "sg")
METHODS = (*COUNTING_METHODS, "splitting", "merging")
_NOISE = 1e-9
_SCHEMA = (
    dict.fromkeys(("task", "context", "method"), str)
    | {"users": int}
    | dict.fromkeys(("entropy_without", "entropy", "entropy_shuffled", "pi_max_without", "pi_max"), float)
    | dict.fromkeys(("helped", "values", "n", "too_short"), float)
)


def without_context(figure: str, method: str) -> str:
    """The name of a method's `entropy` or `pi_max` when there is no context."""
    return f"{figure}_{method}" if method in COUNTING_METHODS else figure


def contexts_table(users: pl.DataFrame, events: Events, settings: Settings) -> pl.DataFrame:
    """Means over `users` for each task, context and method."""
    rows = []
    for task in settings.tasks if settings.context else ():
        if not len(kept := of_task(users, task, "user")):
            continue
        shuffled = _shuffled(events, settings, task).join(kept, KEYS, "semi")
        for (number, context), method in product(enumerate(settings.context), METHODS):
            columns = {
                "entropy_without": without_context("entropy", method),
                "entropy": f"entropy_{method}_{context}",
                "pi_max_without": without_context("pi_max", method),
                "pi_max": f"pi_max_{method}_{context}",
                "values": f"distinct_{context}",
                "n": f"n_{context}",
                "too_short": f"too_short_{context}",
            }
            means = (
                users.select("task", **columns)
                .filter(task=task)
                .select(pl.col(columns), helped=pl.col("entropy") < pl.col("entropy_without") - _NOISE)
                .mean()
                .row(0, named=True)
            )
            if method in COUNTING_METHODS:
                means["entropy_shuffled"] = shuffled[f"entropy_{method}_{number}"].mean()
            rows.append({"task": task, "context": context, "method": method, "users": len(kept), **means})
    return pl.DataFrame(rows, _SCHEMA)


def _shuffled(events: Events, settings: Settings, task: str) -> pl.DataFrame:
    """The control: counting finds that any context helps, the more so the more values it has."""
    plain = as_given(settings, task, len(settings.context))
    names = [f"entropy_{method}_{number}" for number in plain.context for method in COUNTING_METHODS]
    chunks = task_sequences(events, settings, task)
    return pl.concat(measure(with_contexts_shuffled(chunk), plain, names) for chunk in chunks)
