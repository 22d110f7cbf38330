"""One task's sequence for one user: its automaton, and what the optional measures keep beside it."""

import numpy as np
from numpy.typing import NDArray

from estimators.automaton import (
    WORDS_PER_SYMBOL,
    WORDS_WHEN_EMPTY,
    extend,
    longest_repeat,
    most_successors,
    new_automaton,
    read_automaton,
)
from estimators.compiled import Pointer, Record, inlined, part, record_view, widen
from estimators.counts import (
    NUMBERING_WORDS,
    WORDS_PER_NUMBER,
    count,
    new_numbering,
    number_pair,
    number_value,
    read_counts,
)
from estimators.heap import WORDS_PER_ENTRY, allocate, find, insert, key_in, table_slots, value_in
from estimators.runs import NOTHING
from estimators.tallies import FIRST_CONTEXT, PAIRS, PER_CONTEXT, PLACES, ROUTINE, SPLIT, VALUES, Need

# A track is followed in the heap by one record for each context.
_TRACK_FIELDS = ("places", "routine", "visits")
_CONTEXT_FIELDS = ("value_numbers", "pair_numbers", "value_counts", "pair_counts", "values", "pairs", "split")
_TRACK_WORDS, _CONTEXT_WORDS = len(_TRACK_FIELDS), len(_CONTEXT_FIELDS)
_track = record_view(lambda word: np.dtype([(name, word) for name in _TRACK_FIELDS]))
_context = record_view(lambda word: np.dtype([(name, word) for name in _CONTEXT_FIELDS]))

_COUNTS, _ROUTINE, _SUCCESSORS = int(Need.COUNTS), int(Need.ROUTINE), int(Need.SUCCESSORS)
_CONTEXT_COUNTS, _MERGING, _SPLITTING = int(Need.CONTEXT_COUNTS), int(Need.MERGING), int(Need.SPLITTING)


def track_words(needs: Need, contexts: int) -> tuple[int, int]:
    """The most words that a track takes: when empty, and for each observation."""
    empty = _TRACK_WORDS + 2 * WORDS_WHEN_EMPTY
    empty += contexts * (_CONTEXT_WORDS + 2 * NUMBERING_WORDS + 2 * WORDS_WHEN_EMPTY)
    costs = {
        Need.COUNTS: WORDS_PER_ENTRY,
        Need.ROUTINE: WORDS_PER_SYMBOL,
        Need.CONTEXT_COUNTS: contexts * 2 * WORDS_PER_ENTRY,
        Need.MERGING: contexts * 2 * WORDS_PER_SYMBOL,
        Need.SPLITTING: contexts * (WORDS_PER_ENTRY + WORDS_WHEN_EMPTY + WORDS_PER_SYMBOL),
    }
    optional = sum(words for need, words in costs.items() if need in needs)
    return empty, WORDS_PER_SYMBOL + contexts * 2 * WORDS_PER_NUMBER + optional


@inlined
def _context_of(heap: Pointer, track: int, index: int) -> Record:
    return _context(heap, track + _TRACK_WORDS + index * _CONTEXT_WORDS)


@inlined
def automaton_of(heap: Pointer, track: int) -> int:
    """The automaton of the task's own sequence."""
    return widen(_track(heap, track).places)


@part
def new_track(heap: Pointer, plan: Record) -> int:
    """A track that has seen nothing."""
    track = allocate(heap, _TRACK_WORDS + plan.contexts * _CONTEXT_WORDS)
    _track(heap, track).places = new_automaton(heap)
    if plan.needs & _ROUTINE:
        _track(heap, track).routine = new_automaton(heap)
    for index in range(plan.contexts):
        context = _context_of(heap, track, index)
        context.value_numbers = new_numbering(heap)
        context.pair_numbers = new_numbering(heap)
        if plan.needs & _MERGING:
            context.values = new_automaton(heap)
            context.pairs = new_automaton(heap)
    return track


@part
def learn_optional(heap: Pointer, track: int, plan: Record, symbol: int, values: Pointer) -> None:
    """Keep the rest in step, once the task's automaton has taken an observation with these `values`."""
    header = _track(heap, track)
    if plan.needs & _COUNTS:
        header.visits = count(heap, widen(header.visits), symbol)
    if plan.needs & _ROUTINE and longest_repeat(heap, automaton_of(heap, track), NOTHING)[0]:
        extend(heap, widen(header.routine), symbol)
    for index in range(plan.contexts):
        context = _context_of(heap, track, index)
        value, pair = _number(heap, context, symbol, widen(values[index]), True)
        if plan.needs & _CONTEXT_COUNTS:
            context.value_counts = count(heap, widen(context.value_counts), value)
            context.pair_counts = count(heap, widen(context.pair_counts), pair)
        if plan.needs & _MERGING:
            extend(heap, widen(context.values), value)
            extend(heap, widen(context.pairs), pair)
        if plan.needs & _SPLITTING:
            found = find(heap, widen(context.split), value)
            if found:
                automaton = widen(heap[found])
            else:
                automaton = new_automaton(heap)
                context.split = insert(heap, widen(context.split), value, automaton)
            extend(heap, automaton, symbol)


@part
def _number(heap: Pointer, context: Record, symbol: int, given: int, keep: bool) -> tuple[int, int]:
    """The symbols of a context's value, and of its pair with the place."""
    if symbol == NOTHING:
        return NOTHING, NOTHING
    value = number_value(heap, widen(context.value_numbers), given, keep)
    return value, number_pair(heap, widen(context.pair_numbers), value, symbol, keep)


@part
def read_track(
    heap: Pointer, track: int, plan: Record, symbol: int, values: Pointer, tallies: NDArray[np.void]
) -> None:
    """Fill in the tallies as if one more observation had been learned, unless `symbol` is NOTHING."""
    header = _track(heap, track)
    places = automaton_of(heap, track)
    read_automaton(heap, places, symbol, plan.convention, tallies[PLACES])
    if plan.needs & _COUNTS:
        read_counts(heap, widen(header.visits), symbol, tallies[PLACES])
    if plan.needs & _SUCCESSORS:
        tallies[PLACES].most_successors = most_successors(heap, places, symbol)
    if plan.needs & _ROUTINE:
        revisit = symbol if longest_repeat(heap, places, symbol)[0] else NOTHING
        read_automaton(heap, widen(header.routine), revisit, plan.convention, tallies[ROUTINE])
    for index in range(plan.contexts):
        context = _context_of(heap, track, index)
        first = FIRST_CONTEXT + index * PER_CONTEXT
        value, pair = _number(heap, context, symbol, widen(values[index]), False)
        if plan.needs & _CONTEXT_COUNTS:
            read_counts(heap, widen(context.value_counts), value, tallies[first + VALUES])
            read_counts(heap, widen(context.pair_counts), pair, tallies[first + PAIRS])
        if plan.needs & _MERGING:
            read_automaton(heap, widen(context.values), value, plan.convention, tallies[first + VALUES])
            read_automaton(heap, widen(context.pairs), pair, plan.convention, tallies[first + PAIRS])
        if plan.needs & _SPLITTING:
            split, tally = widen(context.split), tallies[first + SPLIT]
            # A value seen for the first time adds a sub-sequence of one, whose entropy is 0.
            weighted = 0.0
            for slot in range(table_slots(heap, split)):
                automaton = value_in(heap, split, slot)
                if automaton:
                    appended = symbol if key_in(heap, split, slot) == value else NOTHING
                    read_automaton(heap, automaton, appended, plan.convention, tally)
                    weighted += tally.n * tally.entropy
            tally.entropy = weighted / tallies[PLACES].n
