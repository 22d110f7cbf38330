"""The limit on predictability that Fano's inequality sets."""

import math
from typing import overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimators.compiled import kernel, part

_TOLERANCE = 1e-12
_MOST_STEPS = 100


@overload
def pi_max(entropy: float, distinct: float) -> float: ...
@overload
def pi_max(entropy: ArrayLike, distinct: ArrayLike) -> NDArray[np.float64]: ...
def pi_max(entropy: ArrayLike, distinct: ArrayLike) -> float | NDArray[np.float64]:
    """Π_max: the root in [1/N, 1] of S = H(Π) + (1 − Π)·log2(N − 1), for S bits and N distinct places.

    It is 1 if N = 1 or S ≤ 0, and 1/N if S ≥ log2 N. Arrays give an array, and NaN gives NaN.

    >>> round(pi_max(1.44, 4), 4)
    0.6692
    """
    entropies, sizes = np.broadcast_arrays(np.asarray(entropy, np.float64), np.asarray(distinct, np.float64))
    if (sizes < 1).any():
        raise ValueError("distinct must be at least 1")
    limits = solve(entropies.flatten(), sizes.flatten()).reshape(entropies.shape)
    return limits if limits.ndim else float(limits)


def solve(entropies: NDArray[np.float64], sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """`pi_max` of two columns of one length, unchecked."""
    limits = np.empty(len(entropies))
    _solve_all(np.ascontiguousarray(entropies), np.ascontiguousarray(sizes), limits)
    return limits


@kernel
def _solve_all(
    entropies: NDArray[np.float64], sizes: NDArray[np.float64], limits: NDArray[np.float64]
) -> None:
    for index in range(len(limits)):
        limits[index] = _solve(entropies[index], sizes[index])


@part
def _solve(bits: float, distinct: float) -> float:
    if math.isnan(bits + distinct):
        return math.nan
    if distinct <= 1 or bits <= 0:
        return 1.0
    if bits >= math.log2(distinct):
        return 1 / distinct
    # Newton's method on the error rate 1 − Π. The curve is concave, so from any start below 1 − exp(−S)
    # the first step lands between 0 and the root, and every later step climbs towards it.
    nats = bits * math.log(2)
    error = -0.6 * math.expm1(-nats)
    for step in range(_MOST_STEPS):
        kept = math.log1p(-error)
        better = (nats + kept) / (kept + math.log((distinct - 1) / error))
        if not better > error + _TOLERANCE and (step or not better > 0):
            break
        error = min(better, 1 - 1 / distinct)
    return 1 - error
