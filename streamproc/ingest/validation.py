"""The one path from columns to events, which every source takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streamproc.events import MISSING, Events, Labels
from streamproc.ingest import places
from streamproc.ingest.areas import read_areas
from streamproc.ingest.identity import pseudonymiser
from streamproc.ingest.ids import IdRule, mapped, rows_missing
from streamproc.ingest.layout import Columns, context_role
from streamproc.ingest.overlap import together
from streamproc.ingest.places import Degrees
from streamproc.ingest.rejects import Fault, Faults
from streamproc.ingest.texts import Column
from streamproc.ingest.times import TimeReader
from streamproc.settings import Settings
from streamproc.settings.values import duration_text

Points = tuple[Degrees, Degrees]

_ROWS_WORTH_A_THREAD = 1 << 19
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
    points: Points | None
    context: Mapping[str, Labels]

    def take(self, rows: NDArray[np.int64]) -> Valid:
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
        self,
        columns: Columns,
        clock: TimeReader,
        now: int,
        keep_points: bool = False,
        contexts: Sequence[str] | None = None,
    ) -> tuple[Valid, Faults]:
        """The good rows, and what is wrong with the others. `contexts` replace those of the settings."""
        contexts = self._contexts if contexts is None else contexts
        faults, place_faults = Faults(columns.rows), Faults(columns.rows)
        if not columns.rows:
            nothing = Labels.of(())
            empty = Valid(
                None, nothing, np.zeros(0, np.int64), nothing, None, dict.fromkeys(contexts, nothing)
            )
            return empty, faults
        who_and_when = partial(self._who_and_when, columns, clock, now, faults)
        where = partial(self._where, columns, keep_points, place_faults)
        if columns.rows < _ROWS_WORTH_A_THREAD:
            (user, time), (cell, points) = who_and_when(), where()
        else:
            (user, time), (cell, points) = together(who_and_when, where)
        faults.absorb(place_faults)
        context = {name: self._ids(columns, context_role(name), faults) for name in contexts}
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
            user = mapped(user, pseudonymiser(key))
        return Events(user, valid.time, cell, valid.context)

    def _ids(self, columns: Columns, role: str, faults: Faults) -> Labels:
        column = columns.get(role)
        if column is None or (
            isinstance(column, list) and column[0] is None and column.count(None) == len(column)
        ):
            return Labels(np.array([MISSING], object), np.zeros(columns.rows, np.int32))
        return IdRule(role, self._settings.max_id_length, columns.untyped).labels(column, faults)

    def _who_and_when(
        self, columns: Columns, clock: TimeReader, now: int, faults: Faults
    ) -> tuple[Labels, NDArray[np.int64]]:
        user = self._ids(columns, "user", faults)
        if (nobody := rows_missing(user)) is not None:
            faults.mark(nobody, _NO_USER)
        time = clock.read(_values(columns, "time"), faults)
        if columns.age is not None:
            time = np.maximum(np.maximum(time, 0) - columns.age, 0)
        if time.max() > now + self._settings.max_skew:
            faults.mark(time > now + self._settings.max_skew, self._future)
        return user, time

    def _where(
        self, columns: Columns, keep_points: bool, faults: Faults
    ) -> tuple[Labels | None, Points | None]:
        """A given cell wins, and its row's coordinates then need not be valid."""
        named = self._ids(columns, "cell", faults)
        cell = None if len(named.names) == 1 and named.names[0] == MISSING else named
        unnamed = rows_missing(cell) if cell else None
        needed = cell is None or unnamed is not None
        if not needed and not (keep_points and columns.get("lat") is not None):
            return cell, None
        points = places.degrees(_values(columns, "lat")), places.degrees(_values(columns, "lon"))
        if needed:
            places.check_points(*points, unnamed, faults)
        return cell, points

    def _cells(self, valid: Valid) -> Labels:
        if valid.points is None:
            return valid.cell or Labels.of(())
        lat, lon = valid.points
        if valid.cell is None:
            return places.cells(lat, lon, self._settings.grid)
        if (unnamed := rows_missing(valid.cell)) is None:
            return valid.cell
        both = Labels.concat([valid.cell, places.cells(lat[unnamed], lon[unnamed], self._settings.grid)])
        rows = np.arange(len(lat))
        rows[unnamed] = np.arange(len(lat), len(both.codes))
        return both.take(rows)


def _values(columns: Columns, role: str) -> Column:
    column = columns.get(role)
    return [None] * columns.rows if column is None else column
