"""Numbers the distinct values of a column, so that all further work on them is done once a value."""

import secrets
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import inlined, kernel, part, pointer_to
from streamproc.ingest.texts import LONGEST_IN_PLACE, Texts, address_of, text_at

# Unknown to senders, so that they cannot choose ids that collide. No result depends on it.
_SEED = np.uint64(secrets.randbits(64))
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_FIRST_ROOM = 1 << 14
_SLOTS_A_VALUE = 4
# A value that has come this often in a row will likely go on, as in a table sorted by user.
_LONG_RUN = 16
_NO_BUFFERS = np.zeros(0, np.int64)
_WORD, _PAIR, _VIEW = range(3)


class Distinct(NamedTuple):
    """Values are numbered as they first appear."""

    codes: NDArray[np.int32]
    firsts: NDArray[np.int32]
    """The first row of each value."""


def distinct_texts(texts: Texts) -> Distinct:
    """Number a column of text, in O(bytes)."""
    return _distinct(texts.views, texts.buffers, _VIEW, texts.rows)


def distinct_numbers(numbers: NDArray[Any]) -> Distinct:
    """Number a column of 8-byte numbers, or of pairs of them, by their bits."""
    packed = np.ascontiguousarray(numbers)
    return _distinct(address_of(packed), _NO_BUFFERS, _WORD if packed.ndim == 1 else _PAIR, len(packed))


def _distinct(address: int, buffers: NDArray[np.int64], kind: int, rows: int) -> Distinct:
    codes, firsts = np.empty(rows, np.int32), np.empty(rows, np.int32)
    room = min(1 << rows.bit_length(), _FIRST_ROOM)
    row = count = 0
    while row < rows:
        slots, keys = np.zeros(room * _SLOTS_A_VALUE, np.int32), np.empty((room, 2), np.uint64)
        row, count = _number(address, buffers, kind, _SEED, slots, keys, codes, firsts, row, count)
        room *= 4
    return Distinct(codes, firsts[:count])


@inlined
def _mix(state: Any, word: Any) -> Any:
    product = (state ^ word) * _ODD
    return product ^ (product >> _HALF)


@inlined
def _key(address: int, buffers: NDArray[np.int64], kind: int, seed: Any, row: int) -> tuple[Any, Any, bool]:
    """Two words that equal values share, and whether unequal ones may share them too."""
    words = pointer_to(address, np.uint64)
    if kind == _WORD:
        return words[row], seed, False
    if kind == _PAIR or words[2 * row] & _LOW_HALF <= np.uint64(LONGEST_IN_PLACE):
        return words[2 * row], words[2 * row + 1], False
    start, length = text_at(address, buffers, row)
    digest = _mix(seed, pointer_to(start + length - 8, np.uint64)[0])
    for offset in range(0, length - 8, 8):
        digest = _mix(_mix(digest, seed), pointer_to(start + offset, np.uint64)[0])
    return words[2 * row], digest, True


@inlined
def _same_text(views: int, buffers: NDArray[np.int64], row: int, other_row: int) -> bool:
    """Compare long texts of one length."""
    start, length = text_at(views, buffers, row)
    other, _ = text_at(views, buffers, other_row)
    same = pointer_to(start + length - 8, np.uint64)[0] == pointer_to(other + length - 8, np.uint64)[0]
    for offset in range(0, length - 8, 8):
        same &= pointer_to(start + offset, np.uint64)[0] == pointer_to(other + offset, np.uint64)[0]
    return bool(same)


@part
def _number_run(
    address: int, buffers: NDArray[np.int64], kind: int, codes: NDArray[np.int32], first: int
) -> int:
    """Give a row's code to the rows after it that are the same, and return how many they are."""
    words, width = pointer_to(address, np.uint64), 1 if kind == _WORD else 2
    low, high, code = words[first * width], words[first * width + width - 1], codes[first]
    long = kind == _VIEW and low & _LOW_HALF > np.uint64(LONGEST_IN_PLACE)
    row = first + 1
    while row < len(codes) and words[row * width] == low:
        if words[row * width + width - 1] != high and not (long and _same_text(address, buffers, row, first)):
            break
        codes[np.uint64(row)] = code
        row += 1
    return row - first - 1


@kernel
def _number(
    address: int,
    buffers: NDArray[np.int64],
    kind: int,
    seed: Any,
    slots: NDArray[np.int32],
    keys: NDArray[np.uint64],
    codes: NDArray[np.int32],
    firsts: NDArray[np.int32],
    start: int,
    known: int,
) -> tuple[int, int]:
    """Fill an empty table with the `known` values, then go on from row `start` until it is full."""
    mask, one = np.uint64(len(slots) - 1), np.uint64(1)
    last_low = last_high = one
    count = streak = step = 0
    while start + step - known < len(codes):
        row = start + step - known if step >= known else int(firsts[step])
        step += 1
        low, high, inexact = _key(address, buffers, kind, seed, row)
        slot = (_mix(_mix(seed, low), high) * _ODD >> _HALF) & mask
        while slots[slot]:
            code = np.uint32(slots[slot] - 1)
            alike = keys[code, 0] == low and keys[code, 1] == high
            if alike and (not inexact or _same_text(address, buffers, row, firsts[code])):
                break
            slot = (slot + one) & mask
        if not slots[slot]:
            if count == len(keys):
                return row, count
            keys[count, 0], keys[count, 1], firsts[count] = low, high, row
            count += 1
            slots[slot] = count
        codes[np.uint64(row)] = slots[slot] - 1
        streak = (streak + 1) * ((step > known) & (low == last_low) & (high == last_high))
        last_low, last_high = low, high
        if streak == _LONG_RUN:
            step += _number_run(address, buffers, kind, codes, row)
    return len(codes), count
