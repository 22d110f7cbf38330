"""The incremental suffix automaton of one sequence, with the sums that entropy and diversity need.

Let L(j) be the length of the longest suffix of the first j symbols that also occurs wholly before that
suffix starts. Then ΣΛ = n + L(1) + … + L(n − 1). As L(j) ≤ L(j − 1) + 1, a cursor on the automaton follows
it, and appending a symbol takes amortised O(1).

Only states whose strings have repeated are stored. Any other is a *leaf*, known by the one position where
its strings end: its only edge is the next symbol of the sequence, and leads to the next leaf.
"""

import numpy as np

from estimators.compiled import Pointer, Record, inlined, largest_item, part, record_view, widen
from estimators.heap import (
    WORDS_PER_ENTRY,
    allocate,
    copy_table,
    find,
    insert,
    reserve,
    table_entries,
    table_slots,
    value_in,
    words_used,
)
from estimators.runs import NOTHING
from estimators.tape import TAPE_WORDS_PER_SYMBOL, TAPE_WORDS_WHEN_EMPTY, append_to_tape, read_tape

CONVENTIONS = ("thesis", "scikit-mobility", "fastmob")
_THESIS, _SCIKIT_MOBILITY, _FASTMOB = range(3)

# A state holds its first edge inline: `symbol` leads to `target`.
_STATE_FIELDS = ("length", "link", "first_end", "symbol", "target", "other_edges")
_STATE_WORDS = len(_STATE_FIELDS)
_TARGET = _STATE_FIELDS.index("target")
_state = record_view(lambda word: np.dtype([(name, word) for name in _STATE_FIELDS]))

# `repeat` is the state of the longest suffix that has occurred before, overlapping or not.
# `match` is L(n), and the suffix of that length belongs to the state `cursor`.
_SUMS = ("match_sum", "substrings")
_FIELDS = ("n", "tape", "root", "repeat", "cursor", "match", "previous_match", "newest", "stays")
_SUM_WORDS = 4
_HEADER_WORDS = _SUM_WORDS * len(_SUMS) + len(_FIELDS)
_header = record_view(
    lambda word: np.dtype([(name, np.int64) for name in _SUMS] + [(name, word) for name in _FIELDS])
)

WORDS_WHEN_EMPTY = _SUM_WORDS + _HEADER_WORDS + _STATE_WORDS + TAPE_WORDS_WHEN_EMPTY
WORDS_PER_SYMBOL = _STATE_WORDS + WORDS_PER_ENTRY + TAPE_WORDS_PER_SYMBOL + 1
"""There are at most n stored states and n edges beyond each one's first. A leaf's name takes an offset."""


@part
def new_automaton(heap: Pointer) -> int:
    """The automaton of the empty sequence."""
    reserve(heap, -words_used(heap) % _SUM_WORDS)  # A sum that straddles two cache lines is slow to write.
    automaton = allocate(heap, _HEADER_WORDS + _STATE_WORDS)
    header = _header(heap, automaton)
    header.root = header.cursor = automaton + _HEADER_WORDS
    return automaton


@inlined
def _leaf(heap: Pointer, end: int) -> int:
    """Leaves are named by offsets that count down from the greatest, and so are never allocated."""
    return largest_item(heap) - end


@inlined
def _end_of(heap: Pointer, leaf: int) -> int:
    return largest_item(heap) - leaf


@inlined
def _is_leaf(heap: Pointer, state: int) -> bool:
    return state >= words_used(heap)


@inlined
def _edge(heap: Pointer, state: int, symbol: int) -> int:
    """The offset of the word that holds where `symbol` leads from a stored state, or 0."""
    if _state(heap, state).symbol == symbol:
        return state + _TARGET
    return find(heap, widen(_state(heap, state).other_edges), symbol)


@inlined
def _link(heap: Pointer, state: int) -> int:
    return widen(_state(heap, state).link)


@inlined
def _length(heap: Pointer, state: int) -> int:
    return widen(_state(heap, state).length)


@inlined
def _first_end(heap: Pointer, state: int) -> int:
    return widen(_state(heap, state).first_end)


@inlined
def _split(heap: Pointer, header: Record, source: int, symbol: int, edge: int) -> int:
    """Move the strings that `symbol` makes of `source` and its suffixes from the edge's target to a clone."""
    original = widen(heap[edge])
    clone = reserve(heap, _STATE_WORDS)
    new = _state(heap, clone)
    new.length = _length(heap, source) + 1
    if _is_leaf(heap, original):
        end = _end_of(heap, original)
        new.first_end = end
        new.symbol = read_tape(heap, widen(header.tape), end)
        new.target = _leaf(heap, end + 1)
        new.other_edges = 0
    else:
        old = _state(heap, original)
        new.first_end = old.first_end
        new.symbol = old.symbol
        new.target = old.target
        new.other_edges = copy_table(heap, widen(old.other_edges))
        old.link = clone
    # The first edge that leads elsewhere leads to the original's suffix link, which a leaf does not keep.
    link = original
    while link == original:
        heap[edge] = clone
        source = _link(heap, source)
        if source:
            edge = _edge(heap, source, symbol)
            link = widen(heap[edge])
        else:
            link = widen(header.root)
    new.link = link
    return clone


@inlined
def _follow_match(heap: Pointer, header: Record, symbol: int, repeat: int, n: int) -> None:
    """Move the cursor to L(n)."""
    cursor, match = repeat, _length(heap, repeat)
    if _first_end(heap, cursor) + match > n:
        if header.match + 1 < match:
            cursor, match = widen(header.cursor), widen(header.match)
            if match and match <= _length(heap, _link(heap, cursor)):
                cursor = _link(heap, cursor)  # A clone took the cursor's string.
            cursor, match = widen(heap[_edge(heap, cursor, symbol)]), match + 1
        while _first_end(heap, cursor) + match > n:
            match = max(n - _first_end(heap, cursor), _length(heap, _link(heap, cursor)))
            if match == _length(heap, _link(heap, cursor)):
                cursor = _link(heap, cursor)
    header.previous_match = header.match
    header.cursor = cursor
    header.match = match
    header.match_sum += match


@part
def extend(heap: Pointer, automaton: int, symbol: int) -> None:
    """Append a symbol."""
    extend_inline(heap, automaton, symbol)


@inlined
def extend_inline(heap: Pointer, automaton: int, symbol: int) -> None:
    """`extend` without the call, for the one loop that nearly all symbols pass through."""
    header = _header(heap, automaton)
    n = widen(header.n) + 1
    header.tape = append_to_tape(heap, widen(header.tape), n - 1, symbol)
    repeat, source = widen(header.root), widen(header.repeat)
    if n == 1:
        _state(heap, repeat).symbol = symbol
        _state(heap, repeat).target = _leaf(heap, n)
    while source:
        edge = _edge(heap, source, symbol)
        if edge:
            repeat = widen(heap[edge])
            if _is_leaf(heap, repeat) or _length(heap, repeat) != _length(heap, source) + 1:
                repeat = _split(heap, header, source, symbol, edge)
            break
        state = _state(heap, source)
        state.other_edges = insert(heap, widen(state.other_edges), symbol, _leaf(heap, n))
        source = widen(state.link)

    header.n = n
    header.repeat = repeat
    header.substrings += n - _length(heap, repeat)
    header.stays += (n > 1) & (header.newest == symbol)
    header.newest = symbol
    _follow_match(heap, header, symbol, repeat, n)


@part
def longest_repeat(heap: Pointer, automaton: int, appended: int) -> tuple[int, int]:
    """The length of the longest suffix that has occurred before, and the symbol that first followed it.

    The sequence is read as if `appended` stood at its end, unless that is NOTHING.
    """
    header = _header(heap, automaton)
    source = widen(header.repeat)
    if appended == NOTHING:
        if source and _length(heap, source):
            return _length(heap, source), widen(_state(heap, source).symbol)
        return 0, NOTHING
    while source:
        edge = _edge(heap, source, appended)
        if edge:
            target, follower = widen(heap[edge]), appended
            if not _is_leaf(heap, target):
                follower = widen(_state(heap, target).symbol)
            elif _end_of(heap, target) < header.n:
                follower = read_tape(heap, widen(header.tape), _end_of(heap, target))
            return _length(heap, source) + 1, follower
        source = _link(heap, source)
    return 0, NOTHING


@inlined
def _successors(heap: Pointer, header: Record, state: int) -> int:
    if _is_leaf(heap, state):
        return int(_end_of(heap, state) < header.n)
    return 1 + table_entries(heap, widen(_state(heap, state).other_edges))


@part
def read_automaton(heap: Pointer, automaton: int, appended: int, convention: int, tally: Record) -> None:
    """Fill in a tally's counts and entropy, as if `appended` stood at the end, unless that is NOTHING."""
    header = _header(heap, automaton)
    n = widen(header.n)
    repeat, _ = longest_repeat(heap, automaton, appended)
    tally.distinct = _successors(heap, header, widen(header.root)) if n else 0
    tally.stays = header.stays
    if appended == NOTHING:
        earlier_matches, previous_match = header.match_sum - widen(header.match), header.previous_match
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
        earlier_matches += widen(previous_match) + 1 + (n == 1)
    tally.n = n
    tally.substrings = earlier_substrings + n - repeat
    tally.lambda_sum = n + earlier_matches
    tally.entropy = n * np.log2(n) / tally.lambda_sum if n else np.nan


@part
def most_successors(heap: Pointer, automaton: int, appended: int) -> int:
    """The most distinct symbols that have followed any one symbol. Takes O(distinct symbols)."""
    header = _header(heap, automaton)
    if header.n == 0:
        return 0
    root = _state(heap, widen(header.root))
    others = widen(root.other_edges)
    most = _successors(heap, header, widen(root.target))
    for slot in range(table_slots(heap, others)):
        state = value_in(heap, others, slot)
        if state:
            most = max(most, _successors(heap, header, state))
    if appended != NOTHING and longest_repeat(heap, automaton, appended)[0] < 2:
        newest = widen(heap[_edge(heap, widen(header.root), widen(header.newest))])
        most = max(most, _successors(heap, header, newest) + 1)
    return most
