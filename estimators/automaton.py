"""The incremental suffix automaton of one sequence, with the sums that entropy and diversity need.

Let L(j) be the length of the longest suffix of the first j symbols that also occurs wholly before that
suffix starts. Then ΣΛ = n + L(1) + … + L(n − 1). As L(j) ≤ L(j − 1) + 1, a cursor on the automaton follows
it, and appending a symbol takes amortised O(1).
"""

import numpy as np

from estimators.compiled import Pointer, Record, inlined, part, record_view
from estimators.heap import (
    WORDS_PER_ENTRY,
    allocate,
    copy_table,
    find,
    insert,
    table_entries,
    table_slots,
    value_in,
)
from estimators.runs import NOTHING

CONVENTIONS = ("thesis", "scikit-mobility", "fastmob")
_THESIS, _SCIKIT_MOBILITY, _FASTMOB = range(3)

# Every state but the last has an edge, and holds its first one inline: `symbol` leads to `target`.
_STATE_FIELDS = ("length", "link", "first_end", "symbol", "target", "other_edges")
_STATE_WORDS = len(_STATE_FIELDS)
_TARGET = _STATE_FIELDS.index("target")
_state = record_view(lambda word: np.dtype([(name, word) for name in _STATE_FIELDS]))

# `match` is L(n), and the suffix of that length belongs to the state `cursor`.
_SUMS = ("match_sum", "substrings")
_FIELDS = ("root", "last", "cursor", "match", "previous_match", "newest", "stays")
_HEADER_WORDS = 4 * len(_SUMS) + len(_FIELDS)
_header = record_view(
    lambda word: np.dtype([(name, np.int64) for name in _SUMS] + [(name, word) for name in _FIELDS])
)

WORDS_WHEN_EMPTY = _HEADER_WORDS + _STATE_WORDS
WORDS_PER_SYMBOL = 2 * _STATE_WORDS + WORDS_PER_ENTRY
"""There are at most 2n states, and at most n edges beyond each state's first."""


@part
def new_automaton(heap: Pointer) -> int:
    """The automaton of the empty sequence."""
    automaton = allocate(heap, _HEADER_WORDS)
    header = _header(heap, automaton)
    header.root = header.last = header.cursor = allocate(heap, _STATE_WORDS)
    return automaton


@inlined
def _edge(heap: Pointer, state: int, symbol: int) -> int:
    """The offset of the word that holds where `symbol` leads from `state`, or 0. Not for the last state."""
    if _state(heap, state).symbol == symbol:
        return state + _TARGET
    return find(heap, np.int64(_state(heap, state).other_edges), symbol)


@inlined
def _link(heap: Pointer, state: int) -> int:
    return int(np.int64(_state(heap, state).link))


@inlined
def _length(heap: Pointer, state: int) -> int:
    return int(np.int64(_state(heap, state).length))


@inlined
def _split(heap: Pointer, source: int, symbol: int, original: int) -> int:
    """Move the short strings of `original`, those reached from `source` and its suffixes, to a clone."""
    clone = allocate(heap, _STATE_WORDS)
    old, new = _state(heap, original), _state(heap, clone)
    new.length = _length(heap, source) + 1
    new.link = old.link
    new.first_end = old.first_end
    new.symbol = old.symbol
    new.target = old.target
    new.other_edges = copy_table(heap, np.int64(old.other_edges))
    old.link = clone
    while source:
        edge = _edge(heap, source, symbol)
        if heap[edge] != original:
            break
        heap[edge] = clone
        source = _link(heap, source)
    return clone


@inlined
def _follow_match(heap: Pointer, header: Record, symbol: int, repeat: int, n: int) -> None:
    """Move the cursor to L(n), given the state of the longest suffix that repeats, overlapping or not."""
    cursor, match = repeat, _length(heap, repeat)
    if np.int64(_state(heap, repeat).first_end) + match > n:
        cursor, match = np.int64(header.cursor), np.int64(header.match)
        if match and match <= _length(heap, _link(heap, cursor)):
            cursor = _link(heap, cursor)  # A clone took the cursor's string.
        cursor, match = np.int64(heap[_edge(heap, cursor, symbol)]), match + 1
        while np.int64(_state(heap, cursor).first_end) + match > n:
            match = max(n - np.int64(_state(heap, cursor).first_end), _length(heap, _link(heap, cursor)))
            if match == _length(heap, _link(heap, cursor)):
                cursor = _link(heap, cursor)
    header.previous_match = header.match
    header.cursor = cursor
    header.match = match
    header.match_sum += match


@part
def extend(heap: Pointer, automaton: int, symbol: int) -> None:
    """Append a symbol."""
    header = _header(heap, automaton)
    previous = _state(heap, np.int64(header.last))
    n = np.int64(previous.length) + 1
    last = allocate(heap, _STATE_WORDS)
    previous.symbol = symbol
    previous.target = last

    repeat = np.int64(header.root)
    source = np.int64(previous.link)
    while source:
        edge = _edge(heap, source, symbol)
        if edge:
            repeat = np.int64(heap[edge])
            if _length(heap, repeat) != _length(heap, source) + 1:
                repeat = _split(heap, source, symbol, repeat)
            break
        state = _state(heap, source)
        state.other_edges = insert(heap, np.int64(state.other_edges), symbol, last)
        source = np.int64(state.link)

    state = _state(heap, last)
    state.length = state.first_end = n
    state.link = repeat
    header.last = last
    header.substrings += n - _length(heap, repeat)
    header.stays += (n > 1) & (header.newest == symbol)
    header.newest = symbol
    _follow_match(heap, header, symbol, repeat, n)


@part
def longest_repeat(heap: Pointer, automaton: int, appended: int) -> tuple[int, int]:
    """The length of the longest suffix that has occurred before, and the symbol that first followed it.

    The sequence is read as if `appended` stood at its end, unless that is NOTHING.
    """
    last = np.int64(_header(heap, automaton).last)
    source = _link(heap, last)
    if appended == NOTHING:
        if source and _length(heap, source):
            return _length(heap, source), int(np.int64(_state(heap, source).symbol))
        return 0, NOTHING
    while source:
        edge = _edge(heap, source, appended)
        if edge:
            target = np.int64(heap[edge])
            return _length(heap, source) + 1, appended if target == last else np.int64(
                _state(heap, target).symbol
            )
        source = _link(heap, source)
    return 0, NOTHING


@inlined
def _successors(heap: Pointer, automaton: int, state: int) -> int:
    has_first = state != _header(heap, automaton).last
    return int(has_first + table_entries(heap, np.int64(_state(heap, state).other_edges)))


@part
def read_automaton(heap: Pointer, automaton: int, appended: int, convention: int, tally: Record) -> None:
    """Fill in a tally's counts and entropy, as if `appended` stood at the end, unless that is NOTHING."""
    header = _header(heap, automaton)
    n = _length(heap, np.int64(header.last))
    repeat, _ = longest_repeat(heap, automaton, appended)
    tally.distinct = _successors(heap, automaton, np.int64(header.root))
    tally.stays = header.stays
    if appended == NOTHING:
        earlier_matches, previous_match = header.match_sum - np.int64(header.match), header.previous_match
        earlier_substrings = header.substrings - (n - repeat)
    else:
        earlier_matches, previous_match = header.match_sum, header.match
        earlier_substrings = header.substrings
        tally.distinct += repeat == 0
        tally.stays += n > 0 and header.newest == appended
        n += 1
    if convention == _FASTMOB:
        # Matches may overlap, and each suffix that did not repeat was a new substring.
        earlier_matches = n * (n - 1) // 2 - earlier_substrings
    elif convention == _SCIKIT_MOBILITY:
        # One more for the last symbol, and for each position whose match runs up to it.
        earlier_matches += np.int64(previous_match) + 1 + (n == 1)
    tally.n = n
    tally.substrings = earlier_substrings + n - repeat
    tally.lambda_sum = n + earlier_matches
    tally.entropy = n * np.log2(n) / tally.lambda_sum if n else np.nan


@part
def most_successors(heap: Pointer, automaton: int, appended: int) -> int:
    """The most distinct symbols that have followed any one symbol. Takes O(distinct symbols)."""
    header = _header(heap, automaton)
    if header.last == header.root:
        return 0
    root = _state(heap, np.int64(header.root))
    others = np.int64(root.other_edges)
    most = _successors(heap, automaton, np.int64(root.target))
    for slot in range(table_slots(heap, others)):
        state = value_in(heap, others, slot)
        if state:
            most = max(most, _successors(heap, automaton, state))
    if appended != NOTHING and longest_repeat(heap, automaton, appended)[0] < 2:
        newest = np.int64(heap[_edge(heap, np.int64(header.root), np.int64(header.newest))])
        most = max(most, _successors(heap, automaton, newest) + 1)
    return most
