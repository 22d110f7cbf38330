"""A user's heap: one run of 16- or 32-bit words that holds all of their automata, and hash tables in it.

Everything is named by its offset, so a heap can be moved or copied whole. Offset 0 means none. Nothing
checks for room: whoever owns the heap sizes it for the worst case, from the WORDS_* bounds.
"""

from estimators.compiled import Pointer, bit_length, inlined, part, widen

_TOP = 0
_FREE_TABLES = 1
_REUSED_SIZES = 7
FIRST_OFFSET = _FREE_TABLES + _REUSED_SIZES
"""What the first allocation returns."""

WORDS_PER_ENTRY = 11
"""A table has under 5/2 slots of two words an entry, and the tables it outgrew are together no larger."""

# A table is its count of entries, then a power of two of (key, value) slots. Value 0 marks an empty one.
_FIRST_KEY = 1
_FIRST_VALUE = 2
_SLOT_WORDS = 2


@part
def clear_heap(heap: Pointer) -> None:
    """Make the heap empty."""
    for offset in range(FIRST_OFFSET):
        heap[offset] = 0
    heap[_TOP] = FIRST_OFFSET


@inlined
def words_used(heap: Pointer) -> int:
    """The heap's length."""
    return widen(heap[_TOP])


@inlined
def reserve(heap: Pointer, words: int) -> int:
    """The offset of `words` new words, with whatever was there."""
    offset = words_used(heap)
    heap[_TOP] = offset + words
    return offset


@part
def allocate(heap: Pointer, words: int) -> int:
    """The offset of `words` new words, all zero."""
    offset = reserve(heap, words)
    for index in range(offset, offset + words):
        heap[index] = 0
    return offset


@inlined
def _size_class(entries: int) -> int:
    """Log2 of the slots for so many entries. Up to two fill their table; more leave about a fifth."""
    return bit_length(entries - 1 + (entries >> 2))


@inlined
def table_entries(heap: Pointer, table: int) -> int:
    """How many keys a table holds."""
    return widen(heap[table]) if table else 0


@inlined
def table_slots(heap: Pointer, table: int) -> int:
    """How many slots to pass over to meet every entry."""
    return 1 << _size_class(table_entries(heap, table)) if table else 0


@inlined
def key_in(heap: Pointer, table: int, slot: int) -> int:
    """The key in a slot that is not empty."""
    return widen(heap[table + _FIRST_KEY + _SLOT_WORDS * slot])


@inlined
def value_in(heap: Pointer, table: int, slot: int) -> int:
    """The value in a slot; 0 if it is empty."""
    return widen(heap[table + _FIRST_VALUE + _SLOT_WORDS * slot])


@inlined
def _home_slot(key: int, slots: int) -> int:
    return (key * 0x9E3779B1 >> 24) & (slots - 1)


@inlined
def find(heap: Pointer, table: int, key: int) -> int:
    """The offset of the value under `key`, or 0."""
    slots = table_slots(heap, table)
    slot = _home_slot(key, slots)
    for _ in range(slots):
        if value_in(heap, table, slot) == 0:
            break
        if key_in(heap, table, slot) == key:
            return table + _FIRST_VALUE + _SLOT_WORDS * slot
        slot = (slot + 1) & (slots - 1)
    return 0


@inlined
def _place(heap: Pointer, table: int, slots: int, key: int, value: int) -> None:
    slot = _home_slot(key, slots)
    while value_in(heap, table, slot):
        slot = (slot + 1) & (slots - 1)
    heap[table + _FIRST_KEY + _SLOT_WORDS * slot] = key
    heap[table + _FIRST_VALUE + _SLOT_WORDS * slot] = value


@inlined
def _reserve_table(heap: Pointer, size_class: int) -> int:
    """Room for a table, with whatever was there. The first word of a free table links to the next."""
    if size_class < _REUSED_SIZES and heap[_FREE_TABLES + size_class]:
        table = widen(heap[_FREE_TABLES + size_class])
        heap[_FREE_TABLES + size_class] = heap[table]
    else:
        table = reserve(heap, _FIRST_KEY + (_SLOT_WORDS << size_class))
    return table


@part
def insert(heap: Pointer, table: int, key: int, value: int) -> int:
    """Add a key that is not there, with a value above 0. Returns the table, which may have moved."""
    entries = table_entries(heap, table)
    slots = table_slots(heap, table)
    size_class = _size_class(entries + 1)
    if 1 << size_class > slots:
        outgrown, table = table, _reserve_table(heap, size_class)
        for index in range(_SLOT_WORDS << size_class):
            heap[table + _FIRST_KEY + index] = 0
        for slot in range(slots):
            moved = value_in(heap, outgrown, slot)
            if moved:
                _place(heap, table, 1 << size_class, key_in(heap, outgrown, slot), moved)
        if outgrown and _size_class(entries) < _REUSED_SIZES:
            heap[outgrown] = heap[_FREE_TABLES + _size_class(entries)]
            heap[_FREE_TABLES + _size_class(entries)] = outgrown
    _place(heap, table, 1 << size_class, key, value)
    heap[table] = entries + 1
    return table


@inlined
def copy_table(heap: Pointer, table: int) -> int:
    """A new table with the same entries."""
    if table == 0:
        return 0
    size_class = _size_class(table_entries(heap, table))
    copy = _reserve_table(heap, size_class)
    for index in range(_FIRST_KEY + (_SLOT_WORDS << size_class)):
        heap[copy + index] = heap[table + index]
    return copy
