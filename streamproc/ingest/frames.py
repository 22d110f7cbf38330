"""Tables with typed columns: polars, pandas and Arrow frames, and Parquet files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from operator import add
from typing import Any

import polars as pl

from streamproc.errors import StreamprocError
from streamproc.ingest.joining import assembled
from streamproc.ingest.layout import Columns
from streamproc.ingest.roles import Plan, plan, positional
from streamproc.ingest.table import SAMPLE_ROWS, Chunk
from streamproc.ingest.texts import Column
from streamproc.settings import Settings

_CHUNK_ROWS = 1 << 20


class _Typed:
    has_lines = False

    def __init__(self, names: list[str], head: Callable[[int], Column], settings: Settings) -> None:
        if settings.feed != "native":
            raise StreamprocError(f"--feed {settings.feed} reads JSON or Avro records, and this is a table")
        given = positional(settings)
        if len(given) > len(names):
            raise StreamprocError(f"--columns names {len(given)} columns, but there are {len(names)}")
        self.names = names = list(given or names)
        self._plan: Plan = plan(names, lambda index: _sample(head(index)), settings)
        self.description = self._plan.describe(names)
        self.time_format = self._plan.time_format

    def _chunk(self, first: int, rows: int, column: Callable[[int], Column]) -> Chunk:
        get = assembled(lambda role: [column(index) for index in self._plan.taken.get(role, ())])
        return Chunk(Columns(rows, get), partial(add, first))


class Polars(_Typed):
    """A DataFrame, or a LazyFrame that is read in slices. A struct's fields are columns with dotted names."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, settings: Settings) -> None:
        self._frame = frame
        with _refusing():
            self._paths = list(_paths(frame.collect_schema()))
            head = frame.head(SAMPLE_ROWS)
            sample = head.collect() if isinstance(head, pl.LazyFrame) else head
        names = [".".join(path) for path in self._paths]
        super().__init__(names, partial(self._column, sample), settings)

    def chunks(self) -> Iterator[Chunk]:
        """A DataFrame is in memory already, and is one chunk."""
        if isinstance(self._frame, pl.DataFrame):
            yield self._chunk(0, len(self._frame), partial(self._column, self._frame))
            return
        wanted = {self._paths[index][0] for indexes in self._plan.taken.values() for index in indexes}
        first = 0
        with _refusing():
            for part in self._frame.select(pl.selectors.by_name(wanted)).collect_batches(
                chunk_size=_CHUNK_ROWS
            ):
                yield self._chunk(first, len(part), partial(self._column, part))
                first += len(part)

    def _column(self, frame: pl.DataFrame, index: int) -> pl.Series:
        name, *fields = self._paths[index]
        column = frame.get_column(name)
        for field in fields:
            column = column.struct.field(field)
        return column


class Pandas(_Typed):
    """Only the columns in use are converted. The named levels of the index count as columns."""

    def __init__(self, frame: Any, settings: Settings) -> None:
        index = frame.index
        self._columns = [frame.iloc[:, at] for at in range(frame.shape[1])]
        for at, name in enumerate(index.names):
            level = index.get_level_values(at)
            if name is None and level.dtype.kind == "M":
                name = "time"
            if name is not None and name not in frame.columns:
                self._columns.append(level.to_series(index=range(len(level)), name=name))
        self._rows = len(frame)
        names = [str(column.name) for column in self._columns]
        super().__init__(names, lambda at: _from_pandas(self._columns[at].iloc[:SAMPLE_ROWS]), settings)

    def chunks(self) -> Iterator[Chunk]:
        """The frame is in memory already, and is one chunk."""
        yield self._chunk(0, self._rows, lambda index: _from_pandas(self._columns[index]))


def frame_table(frame: object, settings: Settings) -> Polars | Pandas:
    """The table for any kind of frame."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return Polars(frame, settings)
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return Pandas(frame, settings)
    if hasattr(frame, "__arrow_c_stream__"):
        return Polars(pl.DataFrame(frame), settings)
    raise StreamprocError(f"expected paths, or a polars, pandas or Arrow table, not {type(frame).__name__}")


def parquet_table(file: Any, partition: Mapping[str, str], settings: Settings) -> Polars:
    """The table of a Parquet file, given as a path or as bytes."""
    with _refusing():
        frame = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        own = frame.collect_schema()
    extra = [pl.lit(value).alias(name) for name, value in partition.items() if name not in own]
    return Polars(frame.with_columns(extra), settings)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise StreamprocError(f"it cannot be read: {str(error).splitlines()[0]}") from None


def _paths(schema: Mapping[str, Any], above: Sequence[str] = ()) -> Iterator[tuple[str, ...]]:
    for name, kind in schema.items():
        if isinstance(kind, pl.Struct):
            yield from _paths(kind.to_schema(), (*above, name))
        else:
            yield (*above, name)


def _sample(column: Column) -> list[str]:
    if isinstance(column, pl.Series) and column.dtype in (pl.Datetime, pl.Date):
        return []
    return [str(value) for value in column if value is not None]


def _from_pandas(column: Any) -> Column:
    """Objects of mixed types stay a list, so that a wrong one costs only its row."""
    held = getattr(column.dtype, "categories", column)
    if held.dtype != object:
        try:
            return pl.Series(column)
        except TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError:
            pass
    objects = column.astype(object)
    return objects.where(objects.notna(), None).tolist()  # type: ignore[no-any-return]
