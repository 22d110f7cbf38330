"""A growing sequence of words in a heap: pages, and a list of them that doubles when it is full."""

from estimators.compiled import Pointer, inlined, widen
from estimators.heap import reserve

_PAGE_BITS = 5
_PAGE_WORDS = 1 << _PAGE_BITS

TAPE_WORDS_WHEN_EMPTY = _PAGE_WORDS + 4
TAPE_WORDS_PER_SYMBOL = 2
"""One for the symbol, and less than one for its share of every list that there has been."""


@inlined
def _offset(heap: Pointer, tape: int, index: int) -> int:
    return widen(heap[tape + (index >> _PAGE_BITS)]) + (index & (_PAGE_WORDS - 1))


@inlined
def read_tape(heap: Pointer, tape: int, index: int) -> int:
    """The word at a 0-based index."""
    return widen(heap[_offset(heap, tape, index)])


@inlined
def append_to_tape(heap: Pointer, tape: int, length: int, word: int) -> int:
    """Append to a tape of `length` words. Returns the tape, which may have moved."""
    if length & (_PAGE_WORDS - 1) == 0:
        pages = length >> _PAGE_BITS
        if pages & (pages - 1) == 0:
            outgrown, tape = tape, reserve(heap, max(1, 2 * pages))
            for page in range(pages):
                heap[tape + page] = heap[outgrown + page]
        heap[tape + pages] = reserve(heap, _PAGE_WORDS)
    heap[_offset(heap, tape, length)] = word
    return tape
