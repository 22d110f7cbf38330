"""The way in for files, folders, standard input and frames."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from streamproc.errors import StreamprocError
from streamproc.events import MISSING, Events, Labels
from streamproc.ingest import places
from streamproc.ingest.formats import open_table
from streamproc.ingest.frames import frame_table
from streamproc.ingest.ids import NOT_UTF8
from streamproc.ingest.rejects import Fault, Faults, Reject
from streamproc.ingest.sources import Source, find_sources
from streamproc.ingest.spellings import order_of
from streamproc.ingest.summary import LISTED_OF_A_FAULT, Summary, counted
from streamproc.ingest.table import Chunk, Table
from streamproc.ingest.times import TimeReader
from streamproc.ingest.validation import Valid, Validator
from streamproc.progress import progress as progress_bar
from streamproc.settings import Settings

_FRAME = "the frame"
_FEWEST_THAT_SHOW_A_MISREADING = 10
_SHARE_THAT_SHOWS_AN_ENCODING = 0.001


class Loaded(NamedTuple):
    """Everything that some sources hold."""

    events: Events
    summary: Summary
    on_grid: Callable[[str], Events] | None
    """The same events on another grid. None unless points were kept, and every place came from one."""


def read(sources: Any, settings: Settings, keep_points: bool = False, progress: bool = False) -> Loaded:
    """Read a frame, a path or several paths into memory. Raises StreamprocError if nothing is usable."""
    reader = Reader(sources, settings, progress)
    parts, points = [], []
    for valid in reader.rows():
        parts.append(reader.validator.events(valid))
        points.append(valid.points if keep_points and valid.cell is None and not settings.areas else None)
    events = Events.concat(parts)
    if not all(points):
        return Loaded(events, reader.summary, None)
    lat, lon = np.concatenate([pair for pair in points if pair], axis=1)

    def on_grid(grid: str) -> Events:
        cells = places.cells(lat, lon, settings.changed(grid=grid).grid)
        return Events(events.user, events.time, cells, events.context)

    return Loaded(events, reader.summary, on_grid)


class Reader:
    """Reads sources once, a chunk at a time, in memory that does not grow with their size.

    `summary` is complete when the last chunk is out. With `progress`, a terminal shows a bar.
    """

    def __init__(self, sources: Any, settings: Settings, progress: bool = False) -> None:
        self.summary = Summary()
        self.validator = Validator(settings)
        self._settings, self._progress = settings, progress
        self._order = cache(self._find_order)
        self._tables: list[tuple[Source, Table]] = []
        named = [sources] if isinstance(sources, str | os.PathLike) else sources
        if isinstance(named, list | tuple) and all(isinstance(name, str | os.PathLike) for name in named):
            found = find_sources(named)
            self._names = [source.name for source in found]
            for source in found:
                with _in(source):
                    self._tables += [(source, table)] if (table := open_table(source, settings)) else []
        else:
            self._names = [_FRAME]
            with _in(frame := Source(_FRAME, None)):
                self._tables.append((frame, frame_table(sources, settings)))

    @property
    def size(self) -> int | None:
        """The bytes that the files take on disk; None with a pipe or a frame."""
        sizes = [source.size for source, _ in self._tables]
        return None if None in sizes else sum(size or 0 for size in sizes)

    def __iter__(self) -> Iterator[Events]:
        """The events, in the order of the files."""
        return map(self.validator.events, self.rows())

    def frames(self) -> Iterator[pl.DataFrame]:
        """The good rows with ids and places as given: user, time, cell, lat, lon and each context."""
        for valid in self.rows(keep_points=True):
            columns = {
                "user": _series(valid.user),
                "time": pl.Series(valid.time).cast(pl.Datetime("us", "UTC")),
                **({"cell": _series(valid.cell)} if valid.cell else {}),
            }
            if valid.points:
                usable = places.usable(*valid.points)
                for name, degrees in zip(("lat", "lon"), valid.points, strict=True):
                    columns[name] = pl.Series(np.where(usable, degrees, np.nan), nan_to_null=True)
            yield pl.DataFrame({name: _series(labels) for name, labels in valid.context.items()} | columns)

    def rows(self, keep_points: bool = False) -> Iterator[Valid]:
        """The good rows, before they are put on the grid. Raises StreamprocError if a file looks misread."""
        patterns: dict[str, None] = {}
        used_zone = False
        bar = progress_bar("Reading", self.size, "bytes") if self._progress else nullcontext(lambda _: None)
        with bar as advance:
            for source, table in self._tables:
                self.summary.layouts.setdefault(table.description, []).append(source.name)
                clock = TimeReader(table.time_format, self._settings.timezone, self._order)
                own, done = Summary(), 0
                for chunk in _chunks(source, table):
                    valid, faults = self.validator.check(
                        chunk.columns, clock, time.time_ns() // 1000, keep_points
                    )
                    self._count(own, source, table, chunk, valid, faults)
                    _refuse_misread(own, source, table)
                    advance(step := max(source.position - done, 0))
                    done += step
                    if len(valid.time):
                        yield valid
                advance(max((source.size or 0) - done, 0))
                patterns |= clock.patterns
                used_zone |= clock.used_zone
        self._finish(patterns, used_zone)

    def _count(
        self, own: Summary, source: Source, table: Table, chunk: Chunk, valid: Valid, faults: Faults
    ) -> None:
        summary, columns = self.summary, chunk.columns
        counts = Counter(fault for _, fault in columns.unread)
        counts.update(
            {fault: int(np.count_nonzero(faults.codes == code)) for fault, code in faults.kinds.items()}
        )
        owners = columns.owners
        bad = [
            (row if owners is None else int(owners[row]), fault)
            for row, fault in faults.listed(LISTED_OF_A_FAULT)
        ]
        listed: Counter[Fault] = Counter()
        for record, fault in sorted(bad + columns.unread):
            listed[fault] += 1
            if own.faults[fault] + listed[fault] <= LISTED_OF_A_FAULT:
                position = {"line" if table.has_lines else "index": chunk.position(record)}
                reject = Reject(reason=fault.reason, message=fault.message, file=source.name, **position)  # type: ignore[arg-type]
                own.rejects.append(reject)
                if summary.faults[fault] + listed[fault] <= LISTED_OF_A_FAULT:
                    summary.rejects.append(reject)
        for each in (own, summary):
            each.faults += counts
            each.accepted += len(valid.time)
            each.ignored += columns.ignored
        if len(valid.time):
            ends = (int(valid.time.min()), int(valid.time.max()), *(summary.span or ()))
            summary.span = min(ends), max(ends)

    def _finish(self, patterns: dict[str, None], used_zone: bool) -> None:
        summary = self.summary
        if not summary.accepted:
            names = self._names[0] if len(self._names) == 1 else f"the {len(self._names)} files"
            details = str(summary).partition("\n")[2] if summary.rejected or summary.ignored else ""
            raise StreamprocError(f"there is no usable event in {names}\n{details}".rstrip())
        if patterns:
            summary.notes.append(f"Times were read as {' and '.join(list(patterns)[:3])}.")
        if used_zone:
            summary.notes.append(
                f"Times that name no zone were taken as {self._settings.timezone} (--timezone)."
            )
        if (outside := self.validator.outside_areas) == summary.accepted:
            raise StreamprocError(f"--areas {self._settings.areas} lists none of the events' cells")
        if outside:
            summary.notes.append(
                f"{counted(outside, 'event')} in cells that --areas does not list kept the cell."
            )

    def _find_order(self) -> str | None:
        """Reads the times of every source once more: the last row may be the one that tells."""

        def columns() -> Iterator[tuple[str, pl.Series]]:
            for source, table in self._tables:
                for chunk in _chunks(source, table):
                    times = chunk.columns.get("time")
                    if isinstance(times, list):
                        times = pl.Series(
                            [each if isinstance(each, str) else "" for each in times], dtype=pl.String
                        )
                    if times is not None and times.dtype in (pl.String, pl.Categorical, pl.Enum):
                        yield source.name, times.cast(pl.String)

        return order_of(columns())


@contextmanager
def _in(source: Source) -> Iterator[None]:
    try:
        yield
    except StreamprocError as error:
        raise StreamprocError(f"{source.name}: {error}") from None


def _chunks(source: Source, table: Table) -> Iterator[Chunk]:
    with _in(source):
        yield from table.chunks()


def _refuse_misread(own: Summary, source: Source, table: Table) -> None:
    rows = own.accepted + own.rejected
    if own.faults[NOT_UTF8] > max(1, rows * _SHARE_THAT_SHOWS_AN_ENCODING):
        line = next(reject.line for reject in own.rejects if reject.message == NOT_UTF8.message)
        raise StreamprocError(f"{source.name}, line {line}: {NOT_UTF8.message}")
    # A device without a fix says nothing about the layout.
    telling = own.rejected - own.faults[places.NO_FIX]
    if telling >= _FEWEST_THAT_SHOW_A_MISREADING and telling > own.accepted:
        headline = (
            f"{source.name}: {own.rejected:,} of {rows:,} rows were rejected, so it was probably misread as "
            f"{table.description}. Check --columns and --time-format."
        )
        raise StreamprocError("\n".join([headline, *own.reject_lines()[:6]]))


def _series(labels: Labels) -> pl.Series:
    names = pl.Series([None if name == MISSING else name for name in labels.names.tolist()], dtype=pl.String)
    return names.gather(labels.codes)
