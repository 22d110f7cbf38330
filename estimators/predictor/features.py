"""Describes a moment, and the choices open in it, to the network.

Every feature is the logarithm of a smoothed count or ratio.
"""

from estimators.compiled import Pointer, inlined, part, widen
from estimators.predictor.candidates import describe_choices, nominate
from estimators.predictor.history import (
    DIAL,
    LOOK_BACK,
    MOVES_READ,
    WAS_NEW,
    WAS_RETURN,
    WAS_USUAL,
    History,
    Moment,
    header_of,
    place_at,
    registers,
    weekday_of,
)
from estimators.predictor.lanes import (
    LANES,
    WORD,
    bit_count,
    load,
    log2,
    store,
)
from estimators.predictor.layout import (
    CIRCUMSTANCES,
    COUNTS,
    FIRST_CANDIDATE,
    OTHER,
    choice_space,
    own_features,
)
from estimators.predictor.likenesses import Scan, compare, likeness_space

_SECOND, _HOUR, _DAY = 10**6, 3600 * 10**6, 86_400 * 10**6
_SATURDAY = 5


@part
def describe(
    history: History, now: Moment, slot: int, repeats: tuple[int, int], features: Pointer, places: Pointer
) -> int:
    """Fill in `features`, and the candidates' lanes of `places`. Returns a bit for each possible choice."""
    header = header_of(history)
    end = widen(header.logged) + now.moved
    scan = Scan(end, (min(end - LOOK_BACK, MOVES_READ) + WORD - 1) // WORD, likeness_space())
    elapsed = now.time - header.first_time if header.observations else _HOUR
    gap = now.time - header.time if header.observations else _HOUR
    mean_gap = elapsed // max(1, widen(header.observations))
    step = max(slot or min(gap, mean_gap), 1)
    dwell = 1 if now.moved else widen(header.dwell) + 1

    compare(history, now, scan, dwell, min(step, _DAY // 4) * DIAL // _DAY, features)
    trips = choice_space()
    choices, routes = nominate(history, now, scan, features, places, trips)
    known = max(widen(header.places), now.symbol + 1)
    others = known - 1 - (choices - FIRST_CANDIDATE)
    all_trips = describe_choices(history, now, scan, features, places, trips, choices)

    here, observations = place_at(history, now.place), widen(header.observations) + 1
    visits, moves = widen(here.visits) + now.moved, widen(header.moves) + now.moved
    moved, skipped, repeated = registers(header, now, slot)
    latest, recent = min(observations, 16), min(observations, WORD)
    traits = widen(history.traits[end - 1])
    counts = (
        observations + 0.0,
        moves + 0.0,
        observations - moves + 0.5,
        known + 0.0,
        others + 0.5,
        choices - FIRST_CANDIDATE + 1.0,
        dwell + 0.0,
        1.0 + now.moved,
        1.0 + (0 if now.moved else now.time - header.arrival_time) / step,
        widen(here.slots) + 1 - visits + 0.5,
        visits - 0.5,
        routes + 0.5,
        _odds(trips[FIRST_CANDIDATE], all_trips),
        bit_count(moved & 0xF) + 1.0,
        _odds(bit_count(moved & 0xFFFF), latest),
        _odds(bit_count(moved), recent),
    )
    circumstances = (
        _odds(bit_count(repeated & 0xFFFF), latest),
        _odds(bit_count(repeated), recent),
        bit_count(skipped & 0xF) + 1.0,
        (bit_count(skipped) + 1.0) / (recent + 1),
        min(max(gap / step, 1.0), 256.0),
        min(max(mean_gap / step, 1.0), 64.0),
        min(max(step, 60 * _SECOND), 4 * _HOUR) / _HOUR,
        min(repeats[0], 255) + 1.0,
        min(repeats[1], 63) + 1.0,
        1.0 + (now.cell_follower == now.symbol),
        1.0 + (traits & WAS_NEW > 0),
        1.0 + (traits & WAS_RETURN > 0),
        1.0 + (traits & WAS_USUAL > 0),
        1.0 + (history.traits[end - 2] & WAS_NEW > 0 and moves > 1),
        history.dwell[end - 1] + 1.0,
        1.0 + (weekday_of(now.clock) >= _SATURDAY),
    )
    for lane in range(LANES):
        features[COUNTS + lane], features[CIRCUMSTANCES + lane] = counts[lane], circumstances[lane]
    for index in range(0, own_features(choices), LANES):
        store(features, index, log2(load(features, index)))
    return ((1 << choices) - 1) & ~((others == 0) << OTHER)


@inlined
def _odds(count: int, trials: int) -> float:
    return (count + 0.5) / (trials - count + 0.5)
