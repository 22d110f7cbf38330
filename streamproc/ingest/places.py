"""From coordinates to cells, on a square or a hexagonal grid."""

import math
import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
lazy import h3

from estimators.compiled import inlined, kernel, pointer_to
from streamproc.events import Labels
from streamproc.ingest.distinct import distinct_numbers
from streamproc.ingest.ids import NO_VALUE
from streamproc.ingest.rejects import Fault, Faults
from streamproc.ingest.texts import Column, address_of, as_text_series

Degrees = NDArray[np.float64]

METRES_A_DEGREE = 111_320
_SQUARE = re.compile(r"([1-9]\d{0,7})m:(-?\d{1,9}):(-?\d{1,9})")
_HEXAGON = re.compile(r"8[0-9a-f]{14}")
_NO_PLACE = Fault("missing_field", "there is no cell, and no lat and lon")
_NOT_A_NUMBER = Fault("wrong_type", "lat or lon is not a number")
_OUT_OF_RANGE = Fault("bad_coordinates", "lat is not within ±90, or lon not within ±180")
NO_FIX = Fault("bad_coordinates", "lat and lon are both 0, which devices report when they have no fix")
# Stands for a value that is not a number. It is out of range, and no source gives it by chance.
_UNREADABLE = -1.2345e300
_REMEMBERED_ROWS = 4096


def degrees(column: Column) -> Degrees:
    """A column of coordinates, with NaN where there is none."""
    if isinstance(column, list) and set(map(type, column)) <= {float, type(None)}:
        return np.array(column, np.float64)
    if isinstance(column, pl.Series) and column.dtype.is_numeric():
        return np.ascontiguousarray(column.cast(pl.Float64).to_numpy())
    column = as_text_series(column)
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        text = pl.first().str.strip_chars().str.replace(",", ".", literal=True)
        text = text.str.replace("^−", "-").str.strip_suffix("°")
        number = text.cast(pl.Float64, strict=False).fill_null(_UNREADABLE)
        numbers = column.to_frame().select(pl.when(~text.is_in([*NO_VALUE, ""])).then(number)).to_series()
    return np.ascontiguousarray(numbers.to_numpy())


def check_points(lat: Degrees, lon: Degrees, needed: NDArray[np.bool_] | None, faults: Faults) -> None:
    """Mark the rows without a usable point, among those that need one: all, unless `needed` says."""
    if needed is None and not _count_unusable(address_of(lat), address_of(lon), len(lat)):
        return
    for bad, fault in (
        ((lat == _UNREADABLE) | (lon == _UNREADABLE), _NOT_A_NUMBER),
        (np.isnan(lat) | np.isnan(lon), _NO_PLACE),
        (~usable(lat, lon) & ((lat != 0) | (lon != 0)), _OUT_OF_RANGE),
        (~usable(lat, lon), NO_FIX),
    ):
        faults.mark(bad if needed is None else bad & needed, fault)


def usable(lat: Any, lon: Any) -> Any:
    """Whether a point, or each of an array's, is on the Earth and is not (0, 0)."""
    return (np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0))


def cells(lat: Degrees, lon: Degrees, grid: str) -> Labels:
    """The cell of each usable point. A square is named SIZE:ROW:COLUMN, and a hexagon by its H3 index."""
    if grid.startswith("h3:"):
        return _hexagons(lat, lon, int(grid.removeprefix("h3:")))
    squares = np.empty((len(lat), 2), np.int32)
    widths = np.full((_REMEMBERED_ROWS, 2), np.nan)
    _find_squares(address_of(lat), address_of(lon), float(grid.removesuffix("m")), widths, squares)
    codes, firsts = distinct_numbers(squares.view(np.int64)[:, 0])
    names = [f"{grid}:{row}:{column}" for row, column in zip(*squares[firsts].T.tolist(), strict=True)]
    return Labels(np.fromiter(names, object, len(names)), codes)


def centre(cell: str) -> tuple[float, float] | None:
    """The latitude and longitude of the middle of a grid's cell; None for any other place.

    >>> [round(degrees, 4) for degrees in centre("200m:27190:857")], centre("A17")
    ([48.8511, 2.3413], None)
    """
    if square := _SQUARE.fullmatch(cell):
        size, row, column = map(int, square.groups())
        lat = (row + 0.5) * size / METRES_A_DEGREE
        lon = (column + 0.5) * size / (METRES_A_DEGREE * math.cos(math.radians(lat)))
        return max(-90.0, min(lat, 90.0)), max(-180.0, min(lon, 180.0))
    if _HEXAGON.fullmatch(cell) and h3.is_valid_cell(cell):
        lat, lon = h3.cell_to_latlng(cell)
        return lat, lon
    return None


def _hexagons(lat: Degrees, lon: Degrees, resolution: int) -> Labels:
    codes, firsts = distinct_numbers(np.stack((lat, lon), 1))
    points = zip(lat[firsts].tolist(), lon[firsts].tolist(), strict=True)
    hexagons = Labels.of([h3.latlng_to_cell(north, east, resolution) for north, east in points])
    return Labels(hexagons.names, hexagons.codes[codes])


_usable = inlined(usable)


@kernel
def _count_unusable(lat: int, lon: int, rows: int) -> int:
    count = 0
    for row in range(rows):
        count += not _usable(pointer_to(lat, np.float64)[row], pointer_to(lon, np.float64)[row])
    return count


@kernel
def _find_squares(lat: int, lon: int, size: float, widths: Degrees, squares: NDArray[np.int32]) -> None:
    """`widths` remembers the cosine of recent rows, which costs more than all the rest."""
    for index in range(len(squares)):
        row = math.floor(pointer_to(lat, np.float64)[index] * METRES_A_DEGREE / size)
        slot = row & (_REMEMBERED_ROWS - 1)
        if widths[slot, 0] != row:
            widths[slot, 0] = row
            widths[slot, 1] = math.cos(math.radians((row + 0.5) * size / METRES_A_DEGREE))
        east = pointer_to(lon, np.float64)[index] * METRES_A_DEGREE
        squares[index, 0], squares[index, 1] = row, math.floor(east * widths[slot, 1] / size)
