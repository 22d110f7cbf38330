"""Names the places that may come next, and describes each by its past."""

from numba import int64, uint16

from estimators.compiled import Pointer, bit_length, inlined, widen
from estimators.predictor.history import (
    MOVES_READ,
    NOWHERE,
    History,
    Moment,
    header_of,
    place_at,
    place_of,
    route_at,
)
from estimators.predictor.lanes import (
    LANES,
    WORD,
    between,
    bit_count,
    load,
    overlaps,
    spread,
    stack_space,
    store,
)
from estimators.predictor.layout import (
    AGE,
    AGE_FROM_HERE,
    CHOICES,
    FIRST_CANDIDATE,
    IS_CELL_FOLLOWER,
    IS_FAVOURITE,
    IS_LATEST_OF_HOUR,
    IS_LATEST_OF_WEEK,
    IS_LATEST_ORDER_2,
    IS_OTHER,
    IS_PLACE_FOLLOWER,
    IS_PREVIOUS,
    IS_USUAL,
    MEAN_DWELL,
    OTHER,
    TOTALS,
    TRIP_SHARE,
    TRIPS,
    VISIT_SHARE,
    VISITS,
    own_features,
)
from estimators.predictor.likenesses import (
    ANY,
    AT_THIS_HOUR_OF_WEEK,
    FROM_HERE,
    LED_HERE,
    ORDER_2,
    SPANNING_NEXT_SLOT,
    Scan,
    latest_target,
    word_start,
)

_RULES = 18
_NO_FLAG = TRIPS  # Written over once the candidates are known.
_name_space, _rule_space = stack_space(uint16, WORD), stack_space(int64, _RULES + 1)


@inlined
def _first_naming(named: Pointer, place: int) -> int:
    """The first rule that names a place; _RULES if none does."""
    bits = between(named, 0, place, 0) | 1 << _RULES
    return int(bit_count((bits - 1) & ~bits))


@inlined
def nominate(
    history: History, now: Moment, scan: Scan, features: Pointer, places: Pointer, trips: Pointer
) -> tuple[int, int]:
    """Give a lane to each place that a rule names, and find its `trips` from here.

    Returns how many choices there are, and how many routes from here.
    """
    named, flags, choice_of = _name_space(), _rule_space(), _rule_space()
    favourites, route = header_of(history).favourites, widen(place_at(history, now.place).route)
    named[0], named[1] = now.place, NOWHERE
    for rule in range(2, 6):
        named[rule], flags[rule] = NOWHERE, IS_USUAL if rule == 2 else _NO_FLAG
        if route:
            named[rule], route = route_at(history, route).place, widen(route_at(history, route).next)
    named[6], flags[6] = history.target[scan.end - 2], IS_PREVIOUS
    named[7], flags[7] = place_of(now.place_follower), IS_PLACE_FOLLOWER
    named[8], flags[8] = latest_target(scan, history, ORDER_2), IS_LATEST_ORDER_2
    named[9], flags[9] = favourites[0], IS_FAVOURITE
    named[10], flags[10] = latest_target(scan, history, AT_THIS_HOUR_OF_WEEK), IS_LATEST_OF_WEEK
    named[11], flags[11] = latest_target(scan, history, SPANNING_NEXT_SLOT), IS_LATEST_OF_HOUR
    named[12], flags[12] = favourites[1], _NO_FLAG
    named[13], flags[13] = place_of(now.cell_follower), IS_CELL_FOLLOWER
    named[14], flags[14] = history.target[scan.end - 3], _NO_FLAG
    named[15], flags[15] = latest_target(scan, history, FROM_HERE), _NO_FLAG
    named[16], flags[16] = favourites[2], _NO_FLAG
    named[17], flags[17] = latest_target(scan, history, LED_HERE), _NO_FLAG

    for choice in range(OTHER, CHOICES + 1):
        store(features, own_features(choice) + LANES, spread(1.0))
        trips[choice] = 0
    features[own_features(OTHER) + IS_OTHER] = 2.0
    # What gets no lane goes to a spare one after the last, which spares the loop any branch.
    choice_of[0] = choice_of[1] = choice_of[_RULES] = CHOICES
    choices = FIRST_CANDIDATE
    for rule in range(2, _RULES):
        first = _first_naming(named, named[rule])
        choice_of[rule] = choices
        choice_of[rule] = choice_of[first]
        places[choices] = named[rule]
        features[own_features(choice_of[rule]) + flags[rule]] = 2.0
        choices = min(choices + (first == rule), CHOICES)

    route, routes = widen(place_at(history, now.place).route), 0
    while route:
        record = route_at(history, route)
        trips[choice_of[_first_naming(named, record.place)]] += record.trips
        route, routes = widen(record.next), routes + 1
    trips[OTHER] = trips[CHOICES]
    return choices, routes


@inlined
def describe_choices(
    history: History,
    now: Moment,
    scan: Scan,
    features: Pointer,
    places: Pointer,
    trips: Pointer,
    choices: int,
) -> int:
    """Describe the candidates, and OTHER by what they leave. Returns the number of trips from here."""
    all_trips = 0
    for choice in range(OTHER, CHOICES):
        all_trips += trips[choice]
    here = place_at(history, now.place)
    all_visits = widen(header_of(history).moves) - widen(here.visits)
    other_slots = widen(header_of(history).observations) - widen(here.slots)
    other_visits, other_counts = all_visits, load(features, own_features(OTHER))
    totals = load(features, TOTALS)
    for choice in range(choices - 1, OTHER - 1, -1):
        counts, age, age_from_here = other_counts, 16, 16
        visits, slots = other_visits, other_slots
        if choice != OTHER:
            counts, age, age_from_here = spread(0.0), MOVES_READ, MOVES_READ
            for word in range(scan.words - 1, -1, -1):
                bits = between(history.target, word_start(scan, word), places[choice], 0)
                counts = counts + overlaps(scan.likenesses, word * LANES, bits)
                from_here = bits & scan.likenesses[word * LANES + FROM_HERE]
                bits &= scan.likenesses[word * LANES + ANY]
                age = WORD * (word + 1) - bit_length(bits) if bits else age
                age_from_here = WORD * (word + 1) - bit_length(from_here) if from_here else age_from_here
            record = place_at(history, places[choice])
            visits, slots = widen(record.visits), widen(record.slots)
            other_counts = other_counts - counts
            other_visits, other_slots = other_visits - visits, other_slots - slots
        own, share = own_features(choice), (visits + 0.5) / (all_visits + 1)
        store(features, own, (counts + share) / totals)
        features[own + TRIP_SHARE] = (trips[choice] + share) / (all_trips + 1)
        features[own + TRIPS] = trips[choice] + 0.5
        features[own + VISIT_SHARE] = share
        features[own + VISITS] = visits + 0.5
        features[own + MEAN_DWELL] = (slots + 1) / (visits + 1)
        features[own + AGE] = (age + 1) / 16
        features[own + AGE_FROM_HERE] = (age_from_here + 1) / 64
    return all_trips
