"""Columns of integers as byte planes, which a general compressor shrinks far better than whole words."""

import msgspec
import numpy as np
from numpy.typing import NDArray


class Layout(msgspec.Struct, array_like=True, frozen=True):
    """A column is `least + step * digits`, summed from `first` on if it holds differences."""

    count: int
    first: int | None
    least: int
    step: int
    width: int
    """The number of planes; the k-th holds byte k of every row's digits."""


def to_planes(values: NDArray[np.integer], *, differences: bool = False) -> tuple[Layout, list[bytes]]:
    """Split a column. With `differences`, each row is stored as its distance from the one before."""
    column = values.astype(np.int64, copy=False)
    first = None
    if differences and len(column):
        first, column = int(column[0]), column[1:] - column[:-1]
    least, most = (int(column.min()), int(column.max())) if len(column) else (0, 0)
    if least == most:
        return Layout(len(column), first, least, 1, 0), []
    digits = (column - least).astype("<u8")
    step = _common_divisor(digits) if most - least > 0xFF else 1
    if step > 1:
        digits //= step
    width = (((most - least) // step).bit_length() + 7) // 8
    rows = digits.view(np.uint8).reshape(-1, 8)
    return Layout(len(column), first, least, step, width), [rows[:, k].tobytes() for k in range(width)]


def from_planes(layout: Layout, planes: memoryview) -> NDArray[np.int64]:
    """The column whose planes are the first `count * width` bytes of `planes`."""
    lead = layout.first is not None
    column = np.zeros(lead + layout.count, "<i8")
    digits = column[lead:]
    rows = digits.view(np.uint8).reshape(-1, 8)
    for k in range(layout.width):
        rows[:, k] = np.frombuffer(planes, np.uint8, layout.count, k * layout.count)
    if layout.step > 1:
        digits *= layout.step
    digits += layout.least
    if lead:
        column[0] = layout.first
        column.cumsum(out=column)
    return column


def _common_divisor(digits: NDArray[np.uint64]) -> int:
    # Euclid's algorithm is slow, and a few rows nearly always give its answer for all of them.
    guess = int(np.gcd.reduce(digits[:32]))
    if guess == 1 or (guess and np.array_equal(digits // guess * guess, digits)):
        return guess
    return int(np.gcd.reduce(digits))
