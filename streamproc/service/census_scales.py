"""How the census rounds a value to a 16-bit level, and levels to the bins of histograms that add up.

Level 0 and bin 0 stand for no value. Bin b holds the values above low + (b − 1)·width, up to low + b·width;
the first and last bins also hold all that lies beyond them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

BINS = 200
_LEVEL_BITS = 7
LEVELS_IN_A_BIN = 1 << _LEVEL_BITS
TOP_LEVEL = 2**16 - LEVELS_IN_A_BIN

Counts = NDArray[np.int64]


class Scale(NamedTuple):
    """The range that a histogram covers."""

    low: float
    high: float

    @property
    def width(self) -> float:
        """Of one bin."""
        return (self.high - self.low) / BINS

    @property
    def levels_per_unit(self) -> float:
        """How many levels apart 0 and 1 are."""
        return BINS * LEVELS_IN_A_BIN / (self.high - self.low)

    def value(self, level: int) -> float | None:
        """What a level stands for, to three decimals."""
        return round(self.low + level / self.levels_per_unit, 3) if level else None

    def total(self, counts: Counts) -> NDArray[np.float64]:
        """The sum of each histogram's values, taking each at the middle of its bin."""
        return np.asarray(counts[..., 1:] @ (self.low + (np.arange(BINS) + 0.5) * self.width))

    def quantile(self, counts: Counts, share: float) -> NDArray[np.float64]:
        """The value that `share` of each histogram lies below, to a bin's width; NaN for an empty one."""
        held = counts[..., 1:]
        running = held.cumsum(-1)
        wanted = share * running[..., -1:]
        found = (running < wanted).sum(-1, keepdims=True)
        with np.errstate(invalid="ignore"):
            beyond = (np.take_along_axis(running, found, -1) - wanted) / np.take_along_axis(held, found, -1)
        return np.asarray(self.low + (found + 1 - beyond)[..., 0] * self.width)

    def rank(self, counts: Counts, value: float) -> float:
        """The share of a histogram that lies below `value`, taking half of those in its own bin."""
        own = int(bins_of(levels_of(value, self.low, self.levels_per_unit)))
        total = counts[1:].sum()
        return float((counts[1:own].sum() + counts[own] / 2) / total) if own and total else np.nan


SHARE, BITS = Scale(0, 1), Scale(-1, 9)
SCALES = {
    "pi_max": SHARE,
    "entropy": BITS,
    "routine_gap": BITS,
    "hit_rate": SHARE,
    "stationarity": SHARE,
    "regularity": SHARE,
    "diversity": SHARE,
}


def levels_of(values: ArrayLike, low: ArrayLike, levels_per_unit: ArrayLike) -> NDArray[np.uint16]:
    """The level of each value; 0 for NaN."""
    levels = np.ceil(np.subtract(values, low) * levels_per_unit).clip(1, TOP_LEVEL)
    return np.asarray(np.fmax(levels, 0).astype(np.uint16))


def bins_of(levels: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """The bin of each level."""
    return np.asarray(np.minimum((levels + (LEVELS_IN_A_BIN - 1)) >> _LEVEL_BITS, BINS), np.uint16)
