"""Columns of text as compiled code reads them: Arrow's string views, which polars holds already.

A view is 16 bytes. It starts with the text's length; a short text follows in place, and a longer one is
given by its first four bytes, the number of a buffer and an offset into that.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from estimators.compiled import Pointer, inlined, kernel, pointer_to

Column = pl.Series | list[Any]
"""Values as a source has them, not yet checked: a table's column, or what records hold under one key."""

LONGEST_IN_PLACE = 12
_VIEW_BYTES = 16


class Texts(NamedTuple):
    """Addresses of the views and of their buffers, which stay valid while `owner` lives."""

    views: int
    buffers: NDArray[np.int64]
    rows: int
    owner: object


def texts_of(column: Column) -> Texts:
    """View a column of strings; a null reads as empty. Raises TypeError for a list of other things."""
    if isinstance(column, list):
        return _joined(column)
    filled = column.fill_null("") if column.has_nulls() else column
    array = filled.to_arrow(compat_level=pl.CompatLevel.newest())
    _, views, *buffers = array.buffers()
    addresses = np.array([buffer.address if buffer else 0 for buffer in buffers], np.int64)
    return Texts(views.address + array.offset * _VIEW_BYTES, addresses, len(array), array)


def as_text_series(column: Column) -> pl.Series:
    """Any column as text, with null for nothing."""
    if isinstance(column, pl.Series):
        if column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null) or column.dtype.is_numeric():
            return column.cast(pl.String)
        column = column.to_list()
    try:
        if set(map(type, column)) <= {str, type(None)}:
            return pl.Series(column, dtype=pl.String)
    except UnicodeError:
        pass
    texts = (None if value is None else str(value).encode(errors="replace").decode() for value in column)
    return pl.Series(list(texts), dtype=pl.String)


def address_of(array: NDArray[Any]) -> int:
    """Where a contiguous array starts. Kernels that take this are compiled once, whatever its flags."""
    return int(array.ctypes.data)


@inlined
def text_at(views: int, buffers: NDArray[np.int64], row: int) -> tuple[int, int]:
    """The address and the length of a row's UTF-8."""
    view = views + row * _VIEW_BYTES
    fields = pointer_to(view, np.int32)
    length = int(fields[0])
    return view + 4 if length <= LONGEST_IN_PLACE else buffers[fields[2]] + fields[3], length


def _joined(values: list[str]) -> Texts:
    joined = "\0".join([*values, ""]).encode(errors="surrogatepass")
    views, buffers = np.zeros((len(values), 4), np.int32), np.empty(1, np.int64)
    if address := _view_joined(np.frombuffer(joined, np.uint8), views, buffers):
        return Texts(address, buffers, len(values), (joined, views))
    # A text holds the separator. Any other control character makes it just as invalid.
    return _joined([value.replace("\0", "\1") for value in values])


@kernel
def _view_joined(joined: NDArray[np.uint8], views: NDArray[np.int32], buffers: NDArray[np.int64]) -> int:
    """Returns the address of the views; 0 if there are more texts than views."""
    buffers[0] = joined.ctypes.data
    first = np.int64(views.ctypes.data)
    start = 0
    for row in range(len(views)):
        end = start
        while joined[end]:
            end += 1
        views[row, 0] = end - start
        in_place: Pointer = pointer_to(first + row * _VIEW_BYTES + 4, np.uint8)
        for index in range(end - start if end - start <= LONGEST_IN_PLACE else 4):
            in_place[index] = joined[start + index]
        if end - start > LONGEST_IN_PLACE:
            views[row, 3] = start
        start = end + 1
    return int(first) if start == len(joined) else 0
