"""The one path from columns to events, which every source takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streamproc.events import MISSING, Events, Labels
from streamproc.ingest import places
from streamproc.ingest.areas import read_areas
from streamproc.ingest.identity import pseudonym
from streamproc.ingest.ids import IdRule, mapped, rows_named
from streamproc.ingest.layout import Columns, context_role
from streamproc.ingest.places import Degrees
from streamproc.ingest.rejects import Fault, Faults
from streamproc.ingest.texts import Column
from streamproc.ingest.times import TimeReader
from streamproc.settings import Settings
from streamproc.settings.values import duration_text

_NO_USER = Fault("missing_field", "user is missing or empty")


@dataclass(frozen=True)
class Valid:
    """The good rows, with ids and places still as the source gave them."""

    rows: NDArray[np.int64] | None
    """Which rows these were; None for all."""
    user: Labels
    time: NDArray[np.int64]
    cell: Labels | None
    """MISSING where only a point is given; None if that is so of every row."""
    points: tuple[Degrees, Degrees] | None
    context: Mapping[str, Labels]

    def take(self, rows: NDArray[np.int64]) -> "Valid":
        """Some of the rows."""
        return Valid(
            rows,
            self.user.take(rows),
            self.time[rows],
            self.cell and self.cell.take(rows),
            self.points and (self.points[0][rows], self.points[1][rows]),
            {name: column.take(rows) for name, column in self.context.items()},
        )


class Validator:
    """Applies rules 6 and 7: what ids, times and places mean, and which rows are bad."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._contexts = settings.context_columns
        self._areas = read_areas(settings.areas, settings.encoding) if settings.areas else None
        skew = duration_text(settings.max_skew)
        self._future = Fault("future_time", f"time is ahead of the clock by more than --max-skew, {skew}")
        self.outside_areas = 0
        """Events so far whose cell is not in the table of areas, and so is a place of its own."""

    def check(
        self, columns: Columns, clock: TimeReader, now: int, keep_points: bool = False
    ) -> tuple[Valid, Faults]:
        """The good rows, and what is wrong with the others."""
        faults = Faults(columns.rows)
        if not columns.rows:
            nothing = Labels.of(())
            contexts = dict.fromkeys(self._contexts, nothing)
            return Valid(None, nothing, np.zeros(0, np.int64), nothing, None, contexts), faults

        def values(role: str) -> Column:
            column = columns.get(role)
            return [None] * columns.rows if column is None else column

        def ids(role: str, column: Column) -> Labels:
            return IdRule(role, self._settings.max_id_length, columns.untyped).labels(column, faults)

        user = ids("user", values("user"))
        if (nobody := rows_named(user, MISSING)) is not None:
            faults.mark(nobody, _NO_USER)
        time = clock.read(values("time"), faults)
        if columns.age is not None:
            time = np.maximum(np.maximum(time, 0) - columns.age, 0)
        if time.max() > now + self._settings.max_skew:
            faults.mark(time > now + self._settings.max_skew, self._future)

        named = columns.get("cell")
        cell = None if named is None else ids("cell", named)
        if cell and len(cell.names) == 1 and cell.names[0] == MISSING:
            cell = None
        unnamed = rows_named(cell, MISSING) if cell else None
        points = None
        if cell is None or unnamed is not None:
            points = places.degrees(values("lat")), places.degrees(values("lon"))
            places.check_points(*points, unnamed, faults)
        elif keep_points and (lat := columns.get("lat")) is not None:
            points = places.degrees(lat), places.degrees(values("lon"))

        context = {name: ids(role := context_role(name), values(role)) for name in self._contexts}
        valid = Valid(None, user, time, cell, points, context)
        return valid.take(np.flatnonzero(faults.codes == 0)) if faults else valid, faults

    def events(self, valid: Valid) -> Events:
        """Put points on the grid, cells in their areas, and pseudonyms in place of ids."""
        user, cell = valid.user, self._cells(valid)
        if (areas := self._areas) is not None:
            outside = np.array([name not in areas for name in cell.names.tolist()], np.bool_)
            self.outside_areas += int(np.count_nonzero(outside[cell.codes]))
            cell = mapped(cell, lambda name: areas.get(name, name))
        if key := self._settings.pseudonym_key:
            user = mapped(user, partial(pseudonym, key=key))
        return Events(user, valid.time, cell, valid.context)

    def _cells(self, valid: Valid) -> Labels:
        if valid.points is None:
            return valid.cell or Labels.of(())
        lat, lon = valid.points
        if valid.cell is None:
            return places.cells(lat, lon, self._settings.grid)
        if (unnamed := rows_named(valid.cell, MISSING)) is None:
            return valid.cell
        both = Labels.concat([valid.cell, places.cells(lat[unnamed], lon[unnamed], self._settings.grid)])
        rows = np.arange(len(lat))
        rows[unnamed] = np.arange(len(lat), len(both.codes))
        return both.take(rows)
