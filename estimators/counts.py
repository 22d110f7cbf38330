"""Numbering and counting of symbols in a heap, and the entropies that depend on counts alone."""

import numpy as np

from estimators.compiled import Pointer, Record, inlined, part, record_view, widen
from estimators.heap import (
    WORDS_PER_ENTRY,
    allocate,
    find,
    insert,
    key_in,
    table_entries,
    table_slots,
    value_in,
)
from estimators.runs import NOTHING

# A numbering gives pairs of words the symbols 0, 1, 2… in order of first use. It is a table of tables.
_numbering = record_view(lambda word: np.dtype([("tables", word), ("size", word)]))
NUMBERING_WORDS = 2
WORDS_PER_NUMBER = 2 * WORDS_PER_ENTRY


@part
def new_numbering(heap: Pointer) -> int:
    """A numbering that has seen nothing."""
    return allocate(heap, NUMBERING_WORDS)


@part
def number_pair(heap: Pointer, numbering: int, first: int, second: int, keep: bool) -> int:
    """The pair's symbol. A new pair gets the next one, which is remembered only if `keep`."""
    header = _numbering(heap, numbering)
    inner = find(heap, widen(header.tables), first)
    table = widen(heap[inner]) if inner else 0
    found = find(heap, table, second)
    if found:
        return widen(heap[found]) - 1
    symbol = widen(header.size)
    if keep:
        header.size = symbol + 1
        table = insert(heap, table, second, symbol + 1)
        if inner:
            heap[inner] = table
        else:
            header.tables = insert(heap, widen(header.tables), first, table)
    return symbol


@inlined
def number_value(heap: Pointer, numbering: int, value: int, keep: bool) -> int:
    """`number_pair` for a 32-bit value, whose halves fit narrow words."""
    return number_pair(heap, numbering, value >> 16, value & 0xFFFF, keep)


@part
def count(heap: Pointer, counts: int, symbol: int) -> int:
    """Count a symbol in a table of counts. Returns the table, which may have moved."""
    found = find(heap, counts, symbol)
    if found:
        heap[found] += 1
        return counts
    return insert(heap, counts, symbol, 1)


@part
def read_counts(heap: Pointer, counts: int, appended: int, tally: Record) -> None:
    """Fill in a tally from counts, with `appended` counted too unless it is NOTHING. Takes O(distinct)."""
    slots = table_slots(heap, counts)
    is_new = appended != NOTHING and find(heap, counts, appended) == 0
    n = widen(appended != NOTHING)
    for slot in range(slots):
        n += value_in(heap, counts, slot)
    distinct = table_entries(heap, counts) + is_new
    tally.n = n
    tally.distinct = distinct
    tally.ml = tally.sg = tally.squared_counts = 0
    for slot in range(slots + is_new):
        visits = value_in(heap, counts, slot) if slot < slots else 1
        if visits:
            visits += slot < slots and key_in(heap, counts, slot) == appended
            share, smoothed = visits / n, (visits + 1 / distinct) / (n + 1)
            tally.ml -= share * np.log2(share)
            tally.sg -= smoothed * np.log2(smoothed)
            tally.squared_counts += visits * visits
