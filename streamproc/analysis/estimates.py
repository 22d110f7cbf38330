"""Each user's estimate from finished files or frames."""

import warnings
from collections.abc import Iterator
from typing import Any

import polars as pl

from streamproc.analysis.spill import by_whole_users
from streamproc.engine.budget import Budget
from streamproc.engine.estimates import Estimates, table_of
from streamproc.engine.fields import task_fields
from streamproc.engine.histories import Histories
from streamproc.errors import RejectedRowsWarning
from streamproc.events import Events
from streamproc.ingest.files import Reader
from streamproc.ingest.summary import Summary
from streamproc.progress import Advance
from streamproc.progress import progress as progress_bar
from streamproc.settings import Settings


def analyze(source: Any, /, *, progress: bool = False, **settings: Any) -> pl.DataFrame:
    """A row for each user and task, from a polars or pandas frame, a path or a list of paths.

    `settings` are the flags of `streamproc analyze`, such as `slot="30m"`, `tasks="next_cell"`,
    `measures=["entropy", "pi_max"]` or `context="hour"`. Bad rows are left out, with a RejectedRowsWarning.
    """
    chosen = Settings.of(**settings)
    task_fields(chosen)
    reader = Reader(source, chosen, progress)
    found = list(tables(reader, chosen, progress))
    warn_of_rejects(reader.summary)
    return found[0] if len(found) == 1 else pl.concat(found).sort("user", "task")


def tables(reader: Reader, settings: Settings, progress: bool) -> Iterator[pl.DataFrame]:
    """One table in order of user; or several, if the events do not fit in memory together."""
    groups = by_whole_users(reader, Budget(settings).room)
    events = next(groups, None)
    with progress_bar("Measuring", reader.summary.accepted, shown=progress) as advance:
        while events is not None:
            yield table_of(_estimates(events, settings, advance)).sort("user", maintain_order=True)
            del events
            events = next(groups, None)


def _estimates(events: Events, settings: Settings, advance: Advance) -> Iterator[Estimates]:
    histories = Histories(events, settings)
    for estimates in histories.estimates():
        yield estimates
        advance(len(events) * len(estimates) // len(histories))


def warn_of_rejects(summary: Summary) -> None:
    """Tell the caller of a public function about bad rows."""
    if summary.rejected:
        warnings.warn(str(summary), RejectedRowsWarning, stacklevel=3)
