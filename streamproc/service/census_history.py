"""A worker's past, in steps that are aligned to the wall clock, so that the pasts of workers add up."""

import asyncio
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamproc.service.backend import Backend
from streamproc.service.census import Census, Outcomes, no_outcomes
from streamproc.service.census_roll import CHANGED, COLUMNS, STATE, STATES
from streamproc.service.census_scales import BINS
from streamproc.service.runtime import wall_time
from streamproc.settings.values import HOUR, MINUTE, SECOND

TICK = 2 * SECOND


class Period(NamedTuple):
    """A stretch of the past that is kept."""

    step: int
    steps: int


PERIODS = {
    "5m": Period(TICK, 150),
    "1h": Period(30 * SECOND, 120),
    "24h": Period(10 * MINUTE, 144),
    "14d": Period(2 * HOUR, 168),
}
FOLLOWED = ("pi_max", "entropy", "routine_gap", "hit_rate")
MOMENT = np.dtype(
    [
        ("workers", "<f8"),
        ("events", "<f8"),  # A second, as are rejects.
        ("rejects", "<f8"),
        ("lag", "<f8"),
        ("changed", "<f8"),
        ("states", "<f8", len(STATES)),
        ("counts", "<f8", (len(FOLLOWED), BINS + 1)),
    ]
)
"""One task in one step. It holds only doubles, so a view as such adds workers' moments."""

_FOLLOWED_COLUMNS = [COLUMNS.index(name) for name in FOLLOWED]


class _Ring:
    """Step s is in row s % steps. A step holds the population at its end, and the flows during it."""

    def __init__(self, period: Period, tasks: int) -> None:
        self.period = period
        self.moments = np.zeros((period.steps, tasks), MOMENT)
        self.outcomes = np.zeros((period.steps, *no_outcomes(tasks).shape), np.float32)
        self.newest: int | None = None
        self._covered = 0

    def add(self, now: int, elapsed: int, moment: NDArray[np.void], outcomes: Outcomes) -> None:
        step, steps = now // self.period.step, self.period.steps
        if self.newest is None or step > self.newest:
            # Steps that a busy worker missed get the rates of the whole gap.
            rows = (
                np.arange(step if self.newest is None else max(self.newest, step - steps) + 1, step + 1)
                % steps
            )
            self.moments[rows], self.outcomes[rows] = moment, 0
            self.newest, self._covered = step, 0
        row = self.newest % steps
        self._covered += elapsed
        before, self.moments[row] = self.moments[row].copy(), moment
        for rate in ("events", "rejects"):
            self.moments[row][rate] = before[rate] + (moment[rate] - before[rate]) * elapsed / self._covered
        self.outcomes[row] += outcomes


class History:
    """Samples a worker's census and intake. It lives in memory, and starts empty."""

    def __init__(self, backend: Backend, census: Census) -> None:
        self._backend = backend
        self._census = census
        self._rings = {name: _Ring(period, len(census.tasks)) for name, period in PERIODS.items()}
        self._sampled_at = wall_time()
        self._flows = np.zeros(2)
        self._outcomes = no_outcomes(len(census.tasks))

    async def run(self) -> None:
        """Take a sample at each tick, until cancelled."""
        while True:
            # Aiming past the tick allows for a timer that is a little early.
            await asyncio.sleep((TICK - wall_time() % TICK + TICK / 100) / SECOND)
            self.sample(wall_time())

    def sample(self, now: int) -> None:
        """Record the worker as it is."""
        metrics, counts = self._backend.runtime.metrics, self._census.counts()
        flows = np.array([metrics.accepted, metrics.rejected.total()], np.float64)
        elapsed = max(now - self._sampled_at, 1)
        moment = np.zeros(len(counts), MOMENT)
        moment["workers"], moment["lag"] = 1, self._backend.lag()
        moment["events"], moment["rejects"] = (flows - self._flows) * SECOND / elapsed
        moment["changed"] = counts[:, CHANGED, 1:].sum(1)
        moment["states"] = counts[:, STATE, 1 : 1 + len(STATES)]
        moment["counts"] = counts[:, _FOLLOWED_COLUMNS]
        for ring in self._rings.values():
            ring.add(now, elapsed, moment, self._census.outcomes - self._outcomes)
        self._sampled_at, self._flows, self._outcomes = now, flows, self._census.outcomes.copy()

    def moments(self, period: str, task: int, last: int) -> NDArray[np.void]:
        """The period's steps up to step `last`: zero before the first sample, and alike after the newest."""
        ring = self._rings[period]
        steps, newest = ring.period.steps, ring.newest or 0
        wanted = np.minimum(np.arange(last - steps, last) + 1, newest)
        moments: NDArray[np.void] = ring.moments[wanted % steps, task]
        moments[wanted <= newest - steps] = 0
        return moments

    def outcomes(self, period: str, task: int) -> Outcomes:
        """The sums over a period that ends now."""
        unsampled = self._census.outcomes[task] - self._outcomes[task]
        return np.asarray(self._rings[period].outcomes[:, task].sum(0, np.float64) + unsampled)

    def rate(self) -> float:
        """Events a second, over the last ten seconds."""
        recent = self.moments("5m", 0, self._sampled_at // TICK)[-10 * SECOND // TICK :]
        return float(recent["events"].sum() / max(recent["workers"].sum(), 1))
