"""How much of each user's last few days was spent at places that the window did not hold before them."""

import numpy as np
from numpy.typing import NDArray

from estimators.blocks import grown
from estimators.compiled import Record, inlined, kernel
from estimators.measures import ENOUGH_OBSERVATIONS
from estimators.runs import Runs, Steps
from streamproc.settings.values import DAY

RECENT_DAYS = 3
"""The UTC day of the newest observation, and those just before it."""

# Entry d of each array looks back to the start of the day that is d before `day`.
_LOOKOUT = np.dtype(
    [
        ("day", np.int32),
        ("observations", np.int32),
        ("places", np.int32),
        ("observations_before", np.int32, RECENT_DAYS),
        ("places_before", np.int32, RECENT_DAYS),
        ("elsewhere_since", np.int32, RECENT_DAYS),
    ]
)


class Unfamiliarity:
    """The state of owners 0, 1, 2 and so on."""

    def __init__(self) -> None:
        self._lookouts: NDArray[np.void] = np.zeros(0, _LOOKOUT)

    def advance(self, runs: Runs, steps: Steps) -> NDArray[np.float64]:
        """Each run's share; NaN unless the window has enough observations, and most of them, from before."""
        self._lookouts = grown(self._lookouts, int(runs.owner.max(initial=0)) + 1)
        shares = np.empty(len(runs.owner))
        _advance(self._lookouts, np.zeros(2, _LOOKOUT), runs, steps.symbol, shares)
        return shares


@kernel
def _advance(
    lookouts: NDArray[np.void],
    spare: NDArray[np.void],
    runs: Runs,
    symbols: NDArray[np.int32],
    shares: NDArray[np.float64],
) -> None:
    for run in range(len(shares)):
        owner, newest = runs.owner[run], runs.bounds[run + 1] - 1
        if runs.fresh[run]:
            lookouts[owner] = spare[0]
        for index in range(runs.bounds[run], newest):
            _observe(lookouts[owner], runs.time[index] // DAY, symbols[index])
        spare[1] = lookouts[owner]
        now = spare[1]
        _observe(now, runs.time[newest] // DAY, symbols[newest])
        before = now.observations_before[RECENT_DAYS - 1]
        since = now.observations - before
        enough = before >= max(since, ENOUGH_OBSERVATIONS)
        shares[run] = now.elsewhere_since[RECENT_DAYS - 1] / since if enough else np.nan


@inlined
def _observe(lookout: Record, day: int, symbol: int) -> None:
    for _ in range(min(day - lookout.day, RECENT_DAYS)):
        for back in range(RECENT_DAYS - 1, 0, -1):
            lookout.observations_before[back] = lookout.observations_before[back - 1]
            lookout.places_before[back] = lookout.places_before[back - 1]
            lookout.elsewhere_since[back] = lookout.elsewhere_since[back - 1]
        lookout.observations_before[0] = lookout.observations
        lookout.places_before[0] = lookout.places
        lookout.elsewhere_since[0] = 0
    lookout.day = day
    lookout.observations += 1
    # Places are numbered in order of first visit.
    lookout.places = max(lookout.places, symbol + 1)
    for back in range(RECENT_DAYS):
        lookout.elsewhere_since[back] += symbol >= lookout.places_before[back]
