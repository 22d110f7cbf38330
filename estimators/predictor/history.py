"""What the predictor remembers of one user, in one block: a header, the latest moves, places and routes.

A *move* is a change of cell, and a *route* is a pair of places between which the user has moved.
"""

from typing import NamedTuple

import numpy as np

from estimators.blocks import Directory, block_address, block_size, copy_bytes, resize_block, zero_bytes
from estimators.compiled import Pointer, Record, inlined, part, pointer_to, record_view, widen
from estimators.runs import NEXT_CELL, NEXT_PLACE, NOTHING, TASKS, Runs, Steps

MOVES_READ = 1024
"""How far back forecasts look in the log of moves. The counts of places and routes cover the whole window."""
LOOK_BACK = 3
"""The longest run of places that a move's context holds. The log starts with so many blank entries."""
NOWHERE = 0xFFFF
FAVOURITES = 3
DIAL = 256
"""Times of day are kept in 256ths of a day, so that a byte wraps round at midnight."""
LONGEST_DWELL = 255

# A move's traits: the weekday on which it began, and which simple rules would have foreseen it.
WEEKDAY = 7
WAS_NEW, WAS_RETURN, WAS_USUAL, WAS_REPEAT, WAS_FAVOURITE = 8, 16, 32, 64, 128

_DAY_SECONDS = 86_400
_PLACE_RECORDS = 1 << 15
_MOST_ROUTES, _ROUTES_FROM_A_PLACE, _MOST_TRIPS = 0xFFFF, 16, 0xFFFF
_MOVES_DROPPED = 256
_LOG_LIMIT = LOOK_BACK + MOVES_READ + _MOVES_DROPPED + 2

_HEADER = np.dtype(
    [
        ("first_time", np.int64),
        ("time", np.int64),
        ("arrival_time", np.int64),
        # Shift registers, with the latest observation in the lowest bit.
        ("moved", np.int64),
        ("skipped", np.int64),
        ("repeated", np.int64),
        ("observations", np.uint32),
        ("moves", np.uint32),
        ("places", np.uint32),
        ("dwell", np.uint32),
        ("cell", np.int32),
        ("clock", np.int32),
        ("follower", np.int32, len(TASKS)),
        ("favourites", np.uint16, FAVOURITES),
        ("routes", np.uint16),
        ("logged", np.uint16),
        ("log_room", np.uint16),
        ("place_room", np.uint32),
    ],
    align=True,
)
_PLACE = np.dtype([("cell", np.int32), ("slots", np.uint32), ("visits", np.uint32), ("route", np.uint16)])
_ROUTE = np.dtype([("place", np.uint16), ("trips", np.uint16), ("next", np.uint16)])

SCORE_BYTES = 64
"""The start of the block is left to `scores`."""
_LOG_START, _PLACE_BYTES, _ROUTE_BYTES = SCORE_BYTES + _HEADER.itemsize, _PLACE.itemsize, _ROUTE.itemsize
_BYTE_COLUMNS, _MOVE_BYTES = 4, 6

_header, _place, _route = (record_view(lambda _, of=of: of) for of in (_HEADER, _PLACE, _ROUTE))  # type: ignore[misc]


class History(NamedTuple):
    """A user's block. The columns of the log have an entry for each move."""

    start: Pointer
    target: Pointer
    left_at: Pointer
    """The time of day of the last observation before the move."""
    arrived_at: Pointer
    dwell: Pointer
    """How many observations the stay before the move had."""
    traits: Pointer
    places: Pointer
    routes: Pointer


class Moment(NamedTuple):
    """An observation that is not yet learned, and how it stands to those before it."""

    cell: int
    symbol: int
    place: int
    moved: bool
    time: int
    clock: int
    cell_follower: int
    place_follower: int


@inlined
def place_of(symbol: int) -> int:
    """A symbol's record. Should a window hold more places than there are records, some share their counts."""
    return NOWHERE if symbol == NOTHING else symbol & (_PLACE_RECORDS - 1)


@inlined
def place_at(history: History, place: int) -> Record:
    """A place's cell, its counts, and the first of its routes, which are linked most used first."""
    return _place(history.places, widen(place) * _PLACE_BYTES)


@inlined
def route_at(history: History, route: int) -> Record:
    """Routes are numbered from 1; 0 ends a list."""
    return _route(history.routes, (widen(route) - 1) * _ROUTE_BYTES)


@inlined
def on_dial(clock: int) -> int:
    """The time of day."""
    return int(np.uint32(clock) * np.uint64(DIAL) // np.uint64(_DAY_SECONDS) & np.uint64(DIAL - 1))


@inlined
def weekday_of(clock: int) -> int:
    """0 is Monday."""
    return clock // _DAY_SECONDS


@inlined
def _header_at(address: int) -> Record:
    return _header(pointer_to(address, np.uint8), SCORE_BYTES)


@inlined
def header_of(history: History) -> Record:
    """Totals, and what is kept of the last observation learned."""
    return _header(history.start, SCORE_BYTES)


@inlined
def history_at(address: int) -> History:
    """The block at an address."""
    header = _header_at(address)
    log, room = address + _LOG_START, widen(header.log_room)
    places = log + room * _MOVE_BYTES
    return History(
        pointer_to(address, np.uint8),
        pointer_to(log + _BYTE_COLUMNS * room, np.uint16),
        pointer_to(log, np.uint8),
        pointer_to(log + room, np.uint8),
        pointer_to(log + 2 * room, np.uint8),
        pointer_to(log + 3 * room, np.uint8),
        pointer_to(places, np.uint8),
        pointer_to(places + widen(header.place_room) * _PLACE_BYTES, np.uint8),
    )


@inlined
def _size(log_room: int, place_room: int, routes: int) -> int:
    return _LOG_START + log_room * _MOVE_BYTES + place_room * _PLACE_BYTES + routes * _ROUTE_BYTES


@inlined
def _ample(needed: int) -> int:
    return (needed + needed // 16 + 4) & -2


@part
def make_room(directory: Directory, owner: int, fresh: bool, moves: int, places: int) -> int:
    """The address of the owner's block, ready for `moves` more moves and for `places` in all."""
    logged, routes, old_log, old_places, held = LOOK_BACK, 0, 0, 0, 0
    if not fresh:
        header, held = _header_at(block_address(directory, owner)), block_size(directory, owner)
        logged, routes = widen(header.logged), widen(header.routes)
        old_log, old_places = widen(header.log_room), widen(header.place_room)
    entries, places = min(logged + moves + 1, _LOG_LIMIT), min(places, _PLACE_RECORDS)
    log_room = old_log if entries <= old_log else min(_ample(entries), _LOG_LIMIT + 1)
    place_room = old_places if places <= old_places else _ample(places)
    most_routes = min(routes + moves, place_room * min(place_room, _ROUTES_FROM_A_PLACE), _MOST_ROUTES)
    if _size(log_room, place_room, most_routes) > held:
        held = _size(log_room, place_room, _ample(most_routes))
    address = resize_block(directory, owner, held)

    if fresh:
        zero_bytes(address, _LOG_START)
    elif log_room != old_log or place_room != old_places:
        # Last part first, as each goes further up.
        old, new = address + _size(old_log, old_places, 0), address + _size(log_room, place_room, 0)
        copy_bytes(new, old, routes * _ROUTE_BYTES)
        copy_bytes(address + _size(log_room, 0, 0), address + _size(old_log, 0, 0), old_places * _PLACE_BYTES)
        for column in range(_BYTE_COLUMNS, 0, -1):
            log, width = address + _LOG_START, 1 + (column == _BYTE_COLUMNS)
            copy_bytes(log + column * log_room, log + column * old_log, width * logged)
    header = _header_at(address)
    header.logged, header.log_room, header.place_room = logged, log_room, place_room
    if fresh:
        header.cell = header.follower[NEXT_CELL] = header.follower[NEXT_PLACE] = NOTHING
        for index in range(LOOK_BACK):
            history_at(address).target[index] = NOWHERE
        for index in range(FAVOURITES):
            header.favourites[index] = NOWHERE
    return address


@inlined
def trim(directory: Directory, owner: int) -> None:
    """Give back the room for routes that a long run did not need."""
    header = _header_at(block_address(directory, owner))
    size = _size(widen(header.log_room), widen(header.place_room), _ample(widen(header.routes) + 2))
    if size < block_size(directory, owner):
        resize_block(directory, owner, size)


@inlined
def favourite(history: History, here: int) -> int:
    """The most visited place but `here`."""
    favourites = header_of(history).favourites
    return widen(favourites[1] if favourites[0] == here else favourites[0])


@inlined
def look(history: History, runs: Runs, steps: Steps, index: int) -> Moment:
    """Take in an observation without learning it. A move is written just past the log's end."""
    header = header_of(history)
    cell, symbol, clock = (
        widen(runs.cell[index]),
        widen(steps.symbol[index]),
        widen(runs.clock[index]),
    )
    place, moved = place_of(symbol), cell != header.cell
    if moved:
        entry, left = widen(header.logged), widen(header.clock) if header.observations else clock
        origin = widen(history.target[entry - 1])
        traits = weekday_of(left) | WAS_RETURN * (history.target[entry - 2] == place)
        traits |= WAS_REPEAT * (header.follower[NEXT_PLACE] == symbol)
        traits |= WAS_FAVOURITE * (favourite(history, origin) == place)
        if header.observations and place_at(history, origin).route:
            traits |= WAS_USUAL * (route_at(history, place_at(history, origin).route).place == place)
        if symbol >= header.places:
            traits |= WAS_NEW
            if symbol == place:
                record = place_at(history, place)
                record.slots = record.visits = record.route = 0
        history.target[entry], history.traits[entry] = place, traits
        history.left_at[entry], history.arrived_at[entry] = on_dial(left), on_dial(clock)
        history.dwell[entry] = min(widen(header.dwell), LONGEST_DWELL)
    followers = widen(steps.follower[index, NEXT_CELL]), widen(steps.follower[index, NEXT_PLACE])
    return Moment(cell, symbol, place, moved, runs.time[index], clock, followers[0], followers[1])


@inlined
def registers(header: Record, now: Moment, slot: int) -> tuple[int, int, int]:
    """The header's `moved`, `skipped` and `repeated`, with `now` shifted in."""
    skipped = header.observations > 0 and 0 < slot < now.time - header.time
    repeated = header.follower[NEXT_CELL] == now.symbol
    return header.moved << 1 | now.moved, header.skipped << 1 | skipped, header.repeated << 1 | repeated


@inlined
def learn(history: History, now: Moment, slot: int) -> None:
    """Count the observation that was last looked at."""
    header, record = header_of(history), place_at(history, now.place)
    header.moved, header.skipped, header.repeated = registers(header, now, slot)
    if now.moved:
        if header.observations:
            _count_trip(history, widen(history.target[widen(header.logged) - 1]), now.place)
        else:
            header.first_time = now.time
        record.cell = now.cell
        record.visits += 1
        _rank_favourite(history, now.place)
        header.places = max(widen(header.places), now.symbol + 1)
        header.cell, header.arrival_time, header.dwell = now.cell, now.time, 0
        header.moves += 1
        header.logged += 1
        if header.logged + 2 > _LOG_LIMIT:
            _drop_oldest_moves(history)
    record.slots += 1
    header.dwell += 1
    header.observations += 1
    header.time, header.clock = now.time, now.clock
    header.follower[NEXT_CELL], header.follower[NEXT_PLACE] = now.cell_follower, now.place_follower


@inlined
def _drop_oldest_moves(history: History) -> None:
    header_of(history).logged -= _MOVES_DROPPED
    for entry in range(widen(header_of(history).logged)):
        later = entry + _MOVES_DROPPED
        history.target[entry], history.traits[entry] = history.target[later], history.traits[later]
        history.left_at[entry], history.arrived_at[entry] = history.left_at[later], history.arrived_at[later]
        history.dwell[entry] = history.dwell[later]


@inlined
def _rank_favourite(history: History, place: int) -> None:
    favourites, visits, displaced = header_of(history).favourites, place_at(history, place).visits, place
    for rank in range(FAVOURITES):
        holder = widen(favourites[rank])
        if displaced != place or holder == NOWHERE or place_at(history, holder).visits <= visits:
            favourites[rank], displaced = displaced, holder
            if holder == place or holder == NOWHERE:  # noqa: SIM109
                break


@inlined
def _count_trip(history: History, origin: int, target: int) -> None:
    """Keep the routes in order of trips, the latest used first among equals.

    A full list hands its last route on, trips and all (Space-Saving), so a newly common route can rise.
    """
    header, source = header_of(history), place_at(history, origin)
    route, last, first_equal, length = widen(source.route), 0, widen(source.route), 0
    while route:
        if route_at(history, route).trips != route_at(history, first_equal).trips:
            first_equal = route
        last, length = route, length + 1
        if route_at(history, route).place == target:
            break
        route = widen(route_at(history, route).next)
    if not route and length < _ROUTES_FROM_A_PLACE and header.routes < _MOST_ROUTES:
        header.routes += 1
        added = route_at(history, header.routes)
        added.place, added.trips, added.next = target, 1, 0
        if not last:
            source.route = header.routes
            return
        route_at(history, last).next = header.routes
        if route_at(history, last).trips == 1:
            added.place, route_at(history, first_equal).place = route_at(history, first_equal).place, target
    elif last:
        risen = route_at(history, first_equal)
        route_at(history, last).place = risen.place
        risen.place = target
        risen.trips += 1
        route = widen(source.route) if risen.trips == _MOST_TRIPS else 0
        while route:
            route_at(history, route).trips -= route_at(history, route).trips >> 1
            route = widen(route_at(history, route).next)
