"""Moves invented people through a square town, a step at a time.

Each follows a timetable of home, work and a weekly haunt, and leaves it for outings. An outing explores or
returns as in Song, Koren, Wang and Barabási, "Modelling the scaling properties of human mobility" (2010).
"""

import math

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import Record, kernel, part

SIDE = 128
"""Cells along one side of the town. A cell's number is row × SIDE + column."""

ROUTINE = np.dtype(
    [
        ("home", np.uint16),
        ("work", np.uint16),
        ("haunt", np.uint16),
        ("haunt_days", np.uint8),  # a bit for each weekday, Monday lowest
        ("work_days", np.uint8),
        ("leaves", np.float32),  # hour of the day
        ("works_for", np.float32),  # hours
        ("erratic", np.float32),  # from 0, clockwork, to 1
    ]
)
_REMEMBERED = 24
PERSON = np.dtype(
    [
        ("random", np.uint64),
        ("changes_at", np.float64),  # hours since a Monday's midnight, as are all times here
        ("out_until", np.float64),
        ("today", np.int32),
        ("delay", np.float32),  # of today's timetable
        ("explored", np.int32),
        ("cell", np.int32),
        ("places", np.uint16, _REMEMBERED),
        ("visits", np.float32, _REMEMBERED),
    ]
)

# An outing is to a new place with chance ρ·S^−γ, after S places.
_RHO, _GAMMA = 0.6, 0.21
_FIRST_WEEKEND_DAY = 5
_HAUNT_HOURS = 2.0


@part
def _uniform(person: Record) -> float:
    """The person's next number in [0, 1), from SplitMix64."""
    person.random += np.uint64(0x9E3779B97F4A7C15)
    bits = person.random
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@part
def _explore(person: Record) -> int:
    """Jump a heavy-tailed distance. The place takes the room of the least visited one in memory."""
    distance = 1.5 / (0.01 + _uniform(person)) ** 0.7
    angle = 2 * math.pi * _uniform(person)
    row = int(person.cell // SIDE + distance * math.sin(angle) + 0.5 + SIDE) % SIDE
    column = int(person.cell % SIDE + distance * math.cos(angle) + 0.5 + SIDE) % SIDE
    rarest = 0
    for index in range(_REMEMBERED):
        if person.visits[index] < person.visits[rarest]:
            rarest = index
    person.places[rarest] = row * SIDE + column
    person.visits[rarest] = 0
    person.explored += 1
    return rarest


@part
def _go_out(person: Record) -> None:
    """Explore, or return to a remembered place with a chance in proportion to its visits."""
    if person.explored == 0 or _uniform(person) < _RHO * float(person.explored) ** -_GAMMA:
        chosen = _explore(person)
    else:
        total = 0.0
        for index in range(_REMEMBERED):
            total += person.visits[index]
        chosen, left = 0, _uniform(person) * total
        while left >= person.visits[chosen] and chosen < _REMEMBERED - 1:
            left -= person.visits[chosen]
            chosen += 1
    person.visits[chosen] += 1
    person.cell = person.places[chosen]


@part
def _step(person: Record, routine: Record, now: float, hours: float, outdoors: float) -> None:
    day = int(now // 24)
    hour, weekday = now - 24 * day, day % 7
    if day != person.today:
        person.today = day
        person.delay = (_uniform(person) - 0.5) * (0.4 + 4 * routine.erratic)
    if now < person.out_until:
        return
    since_leaving = hour - routine.leaves - person.delay
    if routine.work_days >> weekday & 1 and 0 <= since_leaving < routine.works_for:
        planned, freedom = routine.work, 0.4
    elif routine.haunt_days >> weekday & 1 and 0 <= since_leaving - routine.works_for < _HAUNT_HOURS:
        planned, freedom = routine.haunt, 0.4
    elif hour < 7 or hour >= 23:
        planned, freedom = routine.home, 0.02 + 0.15 * routine.erratic
    else:
        planned, freedom = routine.home, 1.6 if weekday >= _FIRST_WEEKEND_DAY else 1.0
    outings = (0.01 + 1.6 * routine.erratic * routine.erratic) * freedom * outdoors * hours
    if _uniform(person) * (1 + outings) < outings:
        _go_out(person)
        person.out_until = now + 0.5 / (0.04 + _uniform(person)) ** 0.7
    else:
        person.cell = planned


@kernel
def walk(
    people: NDArray[np.void],
    routines: NDArray[np.void],
    times: NDArray[np.float64],
    hours: float,
    outdoors: NDArray[np.float64],
    cells: NDArray[np.uint16],
) -> None:
    """Fill `cells[step, person]` for steps of `hours` at `times`.

    `routines[person]` holds the routines before and after their change. `outdoors[step]` scales outings.
    """
    for number in range(len(people)):
        person = people[number]
        for step in range(len(times)):
            routine = routines[number, 1 if times[step] >= person.changes_at else 0]
            _step(person, routine, times[step], hours, outdoors[step])
            cells[step, number] = person.cell
