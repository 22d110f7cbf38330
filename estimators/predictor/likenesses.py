"""Compares the moves in a user's log with the present.

A *likeness* is a set of past moves, such as those made from here or at this time of day, held as bits. So
counting a place's moves in all sixteen likenesses takes a few instructions for every 64 moves. Only
differences between times of day are used, so a wrong time zone does little harm.
"""

from typing import NamedTuple

from numba import int64

from estimators.compiled import Pointer, bit_length, inlined, widen
from estimators.predictor.history import (
    DIAL,
    LONGEST_DWELL,
    LOOK_BACK,
    MOVES_READ,
    NOWHERE,
    WAS_FAVOURITE,
    WAS_NEW,
    WAS_REPEAT,
    WAS_RETURN,
    WAS_USUAL,
    WEEKDAY,
    History,
    Moment,
    on_dial,
    weekday_of,
)
from estimators.predictor.lanes import (
    LANES,
    WORD,
    between,
    matching,
    overlaps,
    spanning_arcs,
    spread,
    stack_space,
    store,
)
from estimators.predictor.layout import HABITS, OF_HERE, OF_NEW, OF_USUAL, OTHER, TOTALS, own_features

(
    ANY,
    LATEST,
    RECENT,
    FROM_HERE,
    RECENTLY_FROM_HERE,
    ORDER_2,
    ORDER_3,
    LED_HERE,
    SECOND_FROM_HERE,
    FROM_PREVIOUS,
    AT_THIS_HOUR,
    AT_THIS_PART_OF_DAY,
    FROM_HERE_AT_THIS_PART,
    AT_THIS_HOUR_OF_WEEK,
    SPANNING_NEXT_SLOT,
    AFTER_LIKE_STAY,
) = range(LANES)

_LATEST_MOVES = -1 << (WORD - 12)

likeness_space = stack_space(int64, MOVES_READ // WORD * LANES)
_habit_space = stack_space(int64, LANES)


class Scan(NamedTuple):
    """The log up to `end`, in `words` of 64 moves: the latest word first, its latest move in the top bit."""

    end: int
    words: int
    likenesses: Pointer


@inlined
def word_start(scan: Scan, word: int) -> int:
    """A word may start before the log, where the block has other bytes. Likenesses have no bits there."""
    return scan.end - WORD * (word + 1)


@inlined
def compare(history: History, now: Moment, scan: Scan, dwell: int, step: int, features: Pointer) -> None:
    """Find the likenesses, and count in them what does not depend on the candidate."""
    target, traits = history.target, history.traits
    previous, earlier = widen(target[scan.end - 2]), widen(target[scan.end - 3])
    dial, weekday, dwell = on_dial(now.clock), weekday_of(now.clock), min(dwell, LONGEST_DWELL)
    slot_reach = max(step // 2 + 1, DIAL // 96)
    hour_reach, part_reach = max(step + 1, DIAL // 24 + 1), max(step + 1, DIAL // 8 + 1)
    like_dwell = dwell + dwell // 8
    habits = _habit_space()
    totals = of_here = of_new = of_usual = of_habits = spread(0.0)
    for word in range(scan.words):
        start, likeness = word_start(scan, word), word * LANES
        held = -1 << max(LOOK_BACK - start, 0)
        finished = held if word else held & ~(-1 << WORD - 1)
        recent = 0 if word else held
        to_here = between(target, start, now.place, 0)
        from_here = held & between(target, start - 1, now.place, 0)
        order_2 = from_here & between(target, start - 2, previous, 0)
        this_slot = held & between(history.left_at, start, dial - slot_reach, 2 * slot_reach)
        this_hour = held & between(history.left_at, start, dial - hour_reach, 2 * hour_reach)
        this_part = held & between(history.left_at, start, dial - part_reach, 2 * part_reach)
        this_weekday = matching(traits, start, WEEKDAY, weekday)
        spanning = finished & spanning_arcs(
            history.arrived_at, history.left_at, start, dial + step, slot_reach
        )
        as_long = held & between(history.dwell, start, dwell, min(like_dwell, LONGEST_DWELL) - dwell)
        longer = held & ~between(history.dwell, start, 0, min(like_dwell, LONGEST_DWELL))
        like_stay = between(history.dwell, start, dwell - dwell // 3, min(dwell, LONGEST_DWELL - dwell))

        sets = scan.likenesses
        sets[likeness + ANY] = held
        sets[likeness + LATEST] = recent & _LATEST_MOVES
        sets[likeness + RECENT] = recent
        sets[likeness + FROM_HERE] = from_here
        sets[likeness + RECENTLY_FROM_HERE] = from_here & recent
        sets[likeness + ORDER_2] = order_2
        sets[likeness + ORDER_3] = order_2 & between(target, start - 3, earlier, 0)
        sets[likeness + LED_HERE] = finished & between(target, start + 1, now.place, 0)
        sets[likeness + SECOND_FROM_HERE] = held & between(target, start - 2, now.place, 0)
        sets[likeness + FROM_PREVIOUS] = held & between(target, start - 1, previous, 0)
        sets[likeness + AT_THIS_HOUR] = this_hour
        sets[likeness + AT_THIS_PART_OF_DAY] = this_part
        sets[likeness + FROM_HERE_AT_THIS_PART] = from_here & this_part
        sets[likeness + AT_THIS_HOUR_OF_WEEK] = finished & this_hour & this_weekday
        sets[likeness + SPANNING_NEXT_SLOT] = spanning
        sets[likeness + AFTER_LIKE_STAY] = from_here & like_stay

        returned = held & matching(traits, start, WAS_RETURN, WAS_RETURN)
        repeated = held & matching(traits, start, WAS_REPEAT, WAS_REPEAT)
        habits[0], habits[1] = as_long, longer
        habits[2], habits[3] = from_here & as_long, from_here & longer
        habits[4], habits[5] = order_2 & as_long, order_2 & longer
        habits[6], habits[7] = this_slot, from_here & this_slot
        habits[8], habits[9] = from_here & this_slot & this_weekday, to_here & spanning & this_weekday
        habits[10], habits[11], habits[12] = returned, returned & from_here, returned & recent & _LATEST_MOVES
        habits[13], habits[14] = repeated, repeated & recent & _LATEST_MOVES
        habits[15] = held & matching(traits, start, WAS_FAVOURITE, WAS_FAVOURITE)

        totals = totals + overlaps(sets, likeness, -1)
        of_here = of_here + overlaps(sets, likeness, to_here)
        of_new = of_new + overlaps(sets, likeness, matching(traits, start, WAS_NEW, WAS_NEW))
        of_usual = of_usual + overlaps(sets, likeness, matching(traits, start, WAS_USUAL, WAS_USUAL))
        of_habits = of_habits + overlaps(habits, 0, -1)
    store(features, TOTALS, totals + 1.0)
    store(features, OF_HERE, of_here + 0.5)
    store(features, OF_NEW, (of_new + 0.5) / (totals - of_new + 0.5))
    store(features, OF_USUAL, (of_usual + 0.5) / (totals - of_usual + 0.5))
    store(features, HABITS, of_habits + 0.5)
    store(features, own_features(OTHER), totals - of_here)


@inlined
def latest_target(scan: Scan, history: History, likeness: int) -> int:
    """Where the latest move of a likeness went."""
    for word in range(scan.words):
        bits = scan.likenesses[word * LANES + likeness]
        if bits:
            return widen(history.target[word_start(scan, word) + bit_length(bits) - 1])
    return NOWHERE
