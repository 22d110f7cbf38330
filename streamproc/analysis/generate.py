"""An invented population of any size, as time-ordered chunks of events."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamproc.analysis.generate_walk import PERSON, ROUTINE, SIDE, walk
from streamproc.errors import StreamprocError
from streamproc.events import Events, Labels
from streamproc.settings.values import DAY, HOUR, SECOND

DEFAULT_END = 1_736_121_600 * SECOND
"""Monday 2025-01-06, midnight UTC: fixed so that a seed gives one file, and past so that it is accepted."""

_A_MONDAY = -3 * DAY
_BLOCK_EVENTS = 500_000
_WEATHER = ("clear", "cloudy", "rain")
_WEATHER_CHANCES, _OUTDOORS = (0.45, 0.3, 0.25), np.array([1.3, 1.0, 0.3])
_SPELL, _SPELLS = 6 * HOUR, 4099
# Cells lie about 300 m apart, and a fix is up to about 10 m off.
_CORNER, _SPACING, _FIX_ERROR = (51.33, -0.40), (0.0027, 0.0043), 0.0001


class _Chunk(NamedTuple):
    user: NDArray[np.int32]
    time: NDArray[np.int64]
    cell: NDArray[np.int32]
    weather: NDArray[np.int32]


@dataclass(frozen=True, kw_only=True)
class Population:
    """Users `u1`, `u2`, …, from very regular to erratic, who keep UTC. Equal fields give equal events.

    Times and durations are microseconds. Memory grows with `users`, and not with `duration`.

    >>> Population(users=10, duration=2 * DAY).frame().shape
    (480, 3)
    """

    users: int = 1000
    duration: int = 14 * DAY
    end: int = DEFAULT_END
    """Every event is before this time."""
    every: int = HOUR
    """Each user reports once in each such interval since the Unix epoch."""
    seed: int = 0
    coverage: float = 1.0
    """The share of reports that are not lost."""
    changing: float = 0.0
    """The share of users who move house, change job and become more erratic."""
    changes_between: tuple[float, float] = (0.5, 0.85)
    """When they do, as shares of the period."""
    weather: bool = False
    """Add the town's weather as a context. Rain keeps people in."""
    coordinates: bool = False
    """Give frames `lat` and `lon` in place of `cell`."""

    def __post_init__(self) -> None:
        if self.users < 1 or not 0 < self.every <= self.duration:
            raise StreamprocError("a population needs a user, and a --duration no shorter than --every")
        if self.end < self.duration:
            raise StreamprocError("the period would start before 1970: shorten --duration or move --end")

    @property
    def start(self) -> int:
        """The start of the first interval."""
        return (self.end - self.duration) // self.every * self.every

    @property
    def size(self) -> int:
        """About how many events there are."""
        return round(self.users * self.coverage * (self.end - self.start) / self.every)

    def events(self, rows: int = _BLOCK_EVENTS) -> Iterator[Events]:
        """The events in time order, at most `rows` at a time."""
        users, cells = self._user_names().to_numpy(), _cell_names().to_numpy()
        weathers = np.array(_WEATHER, object)
        everything = slice(None)
        for chunk in self._chunks(rows):
            context = {"weather": Labels(weathers, chunk.weather)} if self.weather else {}
            events = Events(Labels(users, chunk.user), chunk.time, Labels(cells, chunk.cell), context)
            yield events.take(everything)

    def frames(self, rows: int = _BLOCK_EVENTS) -> Iterator[pl.DataFrame]:
        """The same as tables of `user`, `time`, `cell` (or `lat` and `lon`) and, if asked for, `weather`."""
        users, cells = self._user_names(), _cell_names()
        random = np.random.default_rng([self.seed, 1])
        for chunk in self._chunks(rows):
            columns = {
                "user": users[chunk.user],
                "time": pl.Series(chunk.time).cast(pl.Datetime("us", "UTC")),
            }
            if self.coordinates:
                errors = random.uniform(-_FIX_ERROR, _FIX_ERROR, (len(chunk.cell), 2))
                for axis, (name, index) in enumerate(
                    zip(("lat", "lon"), divmod(chunk.cell, SIDE), strict=True)
                ):
                    columns[name] = pl.Series(
                        (_CORNER[axis] + _SPACING[axis] * index + errors[:, axis]).round(6)
                    )
            else:
                columns["cell"] = cells[chunk.cell]
            if self.weather:
                columns["weather"] = pl.Series(_WEATHER)[chunk.weather]
            yield pl.DataFrame(columns)

    def frame(self) -> pl.DataFrame:
        """All of `frames`, as one table."""
        return pl.concat(self.frames(), rechunk=True)

    def _user_names(self) -> pl.Series:
        return "u" + pl.int_range(1, self.users + 1, eager=True).cast(pl.String)

    def _chunks(self, rows: int) -> Iterator[_Chunk]:
        """At least one chunk, so that a population with no events still has its columns."""
        for block in self._blocks():
            for first in range(0, max(1, len(block.time)), rows):
                yield _Chunk(*(column[first : first + rows] for column in block))  # type: ignore[arg-type]

    def _blocks(self) -> Iterator[_Chunk]:
        """Whole intervals. In each, users report in a new order, evenly spread, so nothing needs sorting."""
        random = np.random.default_rng(self.seed)
        people, routines = self._people(random)
        spells = random.choice(len(_WEATHER), _SPELLS, p=_WEATHER_CHANCES).astype(np.int32)
        offsets = (np.arange(self.users) * (self.every / self.users)).astype(np.int64) // SECOND * SECOND
        span = max(1, _BLOCK_EVENTS // self.users) * self.every
        for first in range(self.start, self.end, span):
            starts = np.arange(first, min(first + span, self.end), self.every)
            weather = spells[starts // _SPELL % _SPELLS]
            outdoors = _OUTDOORS[weather] if self.weather else np.ones(len(starts))
            cells = np.empty((len(starts), self.users), np.uint16)
            walk(people, routines, _hours(starts + self.every // 2), self.every / HOUR, outdoors, cells)
            order = random.permuted(
                np.broadcast_to(np.arange(self.users, dtype=np.int32), cells.shape), axis=1
            )
            block = _Chunk(
                order.ravel(),
                np.add.outer(starts, offsets).ravel(),
                np.take_along_axis(cells, order, axis=1).ravel().astype(np.int32),
                weather.repeat(self.users),
            )
            kept = block.time < self.end
            if self.coverage < 1:
                kept &= random.random(len(kept)) < self.coverage
            yield block if kept.all() else _Chunk(*(column[kept] for column in block))  # type: ignore[arg-type]

    def _people(self, random: np.random.Generator) -> tuple[NDArray[np.void], NDArray[np.void]]:
        routines = _routines(random, (self.users, 2))
        before, after = routines["erratic"].T
        after[:] = np.minimum(1, before + random.uniform(0.3, 0.6, self.users))
        people = np.zeros(self.users, PERSON)
        people["random"] = random.integers(2**64, size=self.users, dtype=np.uint64)
        people["cell"] = routines["home"][:, 0]
        change = self.start + random.uniform(*self.changes_between, self.users) * (self.end - self.start)
        people["changes_at"] = np.where(random.random(self.users) < self.changing, _hours(change), np.inf)
        return people, routines


def _routines(random: np.random.Generator, shape: tuple[int, int]) -> NDArray[np.void]:
    def around_centre(spread: float) -> NDArray[np.int64]:
        row, column = random.normal(SIDE / 2, spread * SIDE, (2, *shape)).astype(np.int64) % SIDE
        return np.asarray(row * SIDE + column)

    routines = np.zeros(shape, ROUTINE)
    routines["home"], routines["work"], routines["haunt"] = map(around_centre, (0.2, 0.08, 0.12))
    # Five-day weeks, part-timers, weekend shifts, and no job.
    routines["work_days"] = random.choice(
        [0b0011111, 0b0001101, 0b1111100, 0], shape, p=[0.66, 0.12, 0.1, 0.12]
    )
    routines["haunt_days"] = random.integers(128, size=shape) & random.integers(128, size=shape)
    routines["leaves"] = random.normal(8.5, 1.2, shape).clip(5, 12)
    routines["works_for"] = random.normal(8.5, 1.0, shape).clip(4, 10)
    routines["erratic"] = random.beta(1.1, 2.0, shape)
    return routines


def _hours(times: NDArray[np.int64] | NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((times - _A_MONDAY) / HOUR)


def _cell_names() -> pl.Series:
    return pl.Series([f"r{row}c{column}" for row in range(SIDE) for column in range(SIDE)])
