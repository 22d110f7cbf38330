"""The way in for files, folders, standard input and frames."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from streamproc.errors import StreamprocError
from streamproc.events import MISSING, Events
from streamproc.ingest import places
from streamproc.ingest.formats import open_table
from streamproc.ingest.frames import frame_table
from streamproc.ingest.ids import as_series
from streamproc.ingest.overlap import ahead
from streamproc.ingest.sources import Source, find_sources
from streamproc.ingest.spellings import order_of
from streamproc.ingest.summary import FileAccount, Summary, counted
from streamproc.ingest.table import Chunk, Table
from streamproc.ingest.texts import as_text_series
from streamproc.ingest.times import TimeReader
from streamproc.ingest.validation import Valid, Validator
from streamproc.progress import progress as progress_bar
from streamproc.settings import Settings

_PATTERNS_SHOWN = 3


class Loaded(NamedTuple):
    """Everything that some sources hold."""

    events: Events
    summary: Summary
    on_grid: Callable[[str], Events] | None
    """The same events on another grid. None unless points were kept, and every place came from one."""


class _Opened(NamedTuple):
    source: Source
    table: Table
    contexts: tuple[str, ...]

    def chunks(self) -> Iterator[tuple[Chunk, int]]:
        """Each chunk, and how many of the file's bytes have been read with it."""
        with _in(self.source):
            for chunk in self.table.chunks():
                yield chunk, self.source.position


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
        return replace(events, cell=places.cells(lat, lon, settings.changed(grid=grid).grid))

    return Loaded(events, reader.summary, on_grid)


class Reader:
    """Reads sources once, a chunk at a time, in memory that does not grow with their size.

    `summary` is complete when the last chunk is out. With `progress`, a terminal shows a bar. With
    `every_context`, the keys that the first records have under `context` are read without being asked for.
    """

    def __init__(
        self, sources: Any, settings: Settings, progress: bool = False, every_context: bool = False
    ) -> None:
        self.summary = Summary()
        self.validator = Validator(settings)
        self._settings, self._progress = settings, progress
        self._order = cache(lambda: order_of(self._time_columns()))
        self._opened: list[_Opened] = []
        named = [sources] if isinstance(sources, str | os.PathLike) else sources
        is_files = isinstance(named, list | tuple) and all(isinstance(n, str | os.PathLike) for n in named)
        self._sources = find_sources(named) if is_files else [Source("the frame", None)]
        for source in self._sources:
            with _in(source):
                own = settings
                table = open_table(source, own) if is_files else frame_table(sources, own)
                if table and every_context and (nested := _nested_contexts(table)):
                    own = replace(settings, context=tuple(dict.fromkeys(settings.context + nested)))
                    table = open_table(source, own) if is_files else frame_table(sources, own)
            if table:
                self._opened.append(_Opened(source, table, own.context_columns))

    @property
    def size(self) -> int | None:
        """The bytes that the files take on disk; None with a pipe or a frame."""
        sizes = [source.size for source in self._sources]
        return None if None in sizes else sum(size or 0 for size in sizes)

    def __iter__(self) -> Iterator[Events]:
        """The events, in the order of the files."""
        return map(self.validator.events, self.rows())

    def frames(self) -> Iterator[pl.DataFrame]:
        """The good rows with ids and places as given: user, time, cell, lat, lon and each context."""
        for valid in self.rows(keep_points=True):
            columns = {
                "user": as_series(valid.user),
                "time": pl.Series(valid.time).cast(pl.Datetime("us", "UTC")),
                **({"cell": as_series(valid.cell)} if valid.cell else {}),
            }
            if valid.points:
                usable = places.usable(*valid.points)
                for name, degrees in zip(("lat", "lon"), valid.points, strict=True):
                    columns[name] = pl.Series(np.where(usable, degrees, np.nan), nan_to_null=True)
            contexts = {name: as_series(each) for name, each in valid.context.items() if name not in columns}
            yield pl.DataFrame(columns | contexts)

    def rows(self, keep_points: bool = False) -> Iterator[Valid]:
        """The good rows, before they are put on the grid. Raises StreamprocError if a file looks misread."""
        clocks, unseen = [], set(self._settings.context_columns)
        with progress_bar("Reading", self.size, "bytes", shown=self._progress) as advance:
            for opened in self._opened:
                source, table, contexts = opened
                clocks.append(clock := TimeReader(table.time_format, self._settings.timezone, self._order))
                account, done = FileAccount(self.summary, source.name, table), 0
                for chunk, position in ahead(opened.chunks()):
                    now = time.time_ns() // 1000
                    valid, faults = self.validator.check(chunk.columns, clock, now, keep_points, contexts)
                    account.add(chunk, valid, faults)
                    unseen -= {name for name in unseen if any(valid.context[name].names != MISSING)}
                    advance(max(position - done, 0))
                    done = max(position, done)
                    if len(valid.time):
                        yield valid
                advance(max((source.size or 0) - done, 0))
        self._finish(clocks, unseen)

    def _finish(self, clocks: list[TimeReader], unseen_contexts: set[str]) -> None:
        summary, settings = self.summary, self._settings
        name = self._sources[0].name if len(self._sources) == 1 else f"the {len(self._sources)} files"
        if not summary.accepted:
            details = str(summary).partition("\n")[2] if summary.rejected or summary.ignored else ""
            raise StreamprocError(f"there is no usable event in {name}\n{details}".rstrip())
        if unseen_contexts:
            raise StreamprocError(f"--context names '{min(unseen_contexts)}', which no event in {name} has")
        if patterns := list(dict.fromkeys(pattern for clock in clocks for pattern in clock.patterns)):
            summary.notes.append(f"Times were read as {' and '.join(patterns[:_PATTERNS_SHOWN])}.")
        if any(clock.used_zone for clock in clocks):
            summary.notes.append(f"Times that name no zone were taken as {settings.timezone} (--timezone).")
        if (outside := self.validator.outside_areas) == summary.accepted:
            raise StreamprocError(f"--areas {settings.areas} lists none of the cells in {name}")
        if outside:
            summary.notes.append(f"{counted(outside, 'event')} kept a cell that --areas does not list.")

    def _time_columns(self) -> Iterator[tuple[str, pl.Series]]:
        """Reads the times of every source once more: the last row may be the one that tells their order."""
        for opened in self._opened:
            for chunk, _ in ahead(opened.chunks()):
                times = chunk.columns.get("time")
                typed = isinstance(times, pl.Series) and (
                    times.dtype.is_numeric() or times.dtype.is_temporal()
                )
                if times is not None and not typed:
                    yield opened.source.name, as_text_series(times)


@contextmanager
def _in(source: Source) -> Iterator[None]:
    try:
        yield
    except StreamprocError as error:
        raise StreamprocError(f"{source.name}: {error}") from None


def _nested_contexts(table: Table) -> tuple[str, ...]:
    paths = (name.split(".") for name in table.names)
    return tuple(path[1] for path in paths if len(path) == 2 and path[0] == "context")
