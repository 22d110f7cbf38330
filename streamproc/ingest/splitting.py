"""Finds the records in JSON text without parsing them, so that a broken one costs only itself.

The text may be one record a line, records spread over lines, or one array of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import Record, inlined, kernel

DEEPEST = 64
"""How far the objects and arrays of a record may nest."""

_QUOTE, _BACKSLASH, _NEWLINE, _SPACE, _COMMA, _COLON = b'"\\\n ,:'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY = b"{}[]"
_BYTE_ORDER_MARK = tuple("\ufeff".encode())
# The bit in which a square bracket differs from a curly one.
_CURLY = 0x20
_BETWEEN, _NESTED, _BARE = range(3)
_NUMBERS = ("mode", "depth", "start", "first_line", "line", "last", "previous", "length")
_FLAGS = ("begun", "in_array", "in_string", "escaped", "spread")
_STATE = np.dtype([(name, np.int64) for name in _NUMBERS] + [(name, np.bool_) for name in _FLAGS], align=True)
_MOST_AT_ONCE = 1 << 16


class Split(NamedTuple):
    """Records, and the line on which each starts."""

    records: list[bytes]
    lines: list[int]


class Splitter:
    """Takes text in pieces of any size. A record longer than `longest` bytes is cut off just past that."""

    def __init__(self, longest: int) -> None:
        self._longest = longest
        self._state = np.zeros(1, _STATE)
        self._unfinished = b""

    def feed(self, text: bytes, last: bool = False) -> Split:
        """The records that end in this piece."""
        split, at = Split([], []), 0
        while at < len(text) or last:
            found = np.empty((min(len(text) - at, _MOST_AT_ONCE) + 1, 3), np.int64)
            at, count = _split(np.frombuffer(text, np.uint8), at, last, self._state, found)
            starts, ends, lines = found[:count].T.tolist()
            records = [text[start:end] for start, end in zip(starts, ends, strict=True)]
            if records and starts[0] < 0:
                records[0], self._unfinished = self._extended(text[: ends[0]]), b""
            split.records.extend(records)
            split.lines.extend(lines)
            last &= self._state["mode"][0] != _BETWEEN or at < len(text)
        if self._state["mode"][0] != _BETWEEN:
            self._unfinished = self._extended(text[max(self._state["start"][0], 0) :])
            self._state["start"] = -1
        return split

    def _extended(self, text: bytes) -> bytes:
        return self._unfinished + text[: self._longest + 1 - len(self._unfinished)]


def too_deep(records: list[bytes], lengths: NDArray[np.int64]) -> list[int]:
    """Which records nest past the limit. A parser's own limit would depend on the stack that is left."""
    deep = np.zeros(len(records), np.bool_)
    _find_deep(np.frombuffer(b"".join(records), np.uint8), lengths, deep)
    return np.flatnonzero(deep).tolist()


@inlined
def _follow(state: Record, byte: int) -> None:
    """Keep track of strings and of depth."""
    if state.in_string:
        state.in_string = state.escaped or byte != _QUOTE
        state.escaped = byte == _BACKSLASH and not state.escaped
    elif byte == _QUOTE:
        state.in_string = True
    else:
        state.depth += (byte | _CURLY == _OPEN_OBJECT) - (byte | _CURLY == _CLOSE_OBJECT)


@inlined
def _ends_before(state: Record, byte: int) -> bool:
    """Whether the open record stops short of `byte`, as a bare value or as one that was cut off."""
    if byte == _NEWLINE:
        # A record whose first line is only its bracket is meant to go on.
        state.spread |= state.length == 1
        return bool(state.in_string or state.mode == _BARE)
    if state.mode == _BARE:
        return bool(state.in_array and not state.in_string and byte in (_COMMA, _CLOSE_ARRAY))
    if byte != _OPEN_OBJECT or state.previous != _NEWLINE:
        return False
    state.spread |= state.last == _OPEN_ARRAY
    return not (state.spread and (state.last == _OPEN_ARRAY or state.last == _COMMA or state.last == _COLON))


@inlined
def _step_between(state: Record, byte: int, at: int) -> None:
    if byte <= _SPACE or byte == _COMMA or byte in _BYTE_ORDER_MARK:
        return
    if byte == _OPEN_ARRAY and not state.begun:
        state.in_array = True
    elif byte == _CLOSE_ARRAY and state.in_array:
        state.in_array = False
    else:
        state.mode = _NESTED if byte | _CURLY == _OPEN_OBJECT else _BARE
        state.start, state.first_line = at, state.line + 1
        state.depth = state.length = 0
        state.in_string = state.escaped = state.spread = False
    state.begun = True


@inlined
def _close(state: Record, end: int, found: NDArray[np.int64], count: int) -> int:
    found[count, 0], found[count, 1], found[count, 2] = state.start, end, state.first_line
    state.mode = _BETWEEN
    return count + 1


@kernel
def _split(
    text: NDArray[np.uint8], at: int, last: bool, states: NDArray[np.void], found: NDArray[np.int64]
) -> tuple[int, int]:
    """Fill `found` with the start, end and line of records. Returns how far it got, and how many it found."""
    state: Record = states[0]
    count = 0
    while at < len(text) and count < len(found) - 1:
        byte = int(text[at])
        if state.mode != _BETWEEN and _ends_before(state, byte):
            count = _close(state, at, found, count)
        if state.mode == _BETWEEN:
            _step_between(state, byte, at)
        at += 1
        if state.mode != _BETWEEN:
            _follow(state, byte)
            if byte > _SPACE:
                state.last, state.length = byte, state.length + 1
            if state.mode == _NESTED and state.depth == 0:
                count = _close(state, at, found, count)
            elif state.in_string and not state.escaped:
                while (
                    at < len(text) and text[at] != _QUOTE and text[at] != _BACKSLASH and text[at] != _NEWLINE
                ):
                    at += 1
        state.line += byte == _NEWLINE
        state.previous = byte
    if last and at == len(text) and state.mode != _BETWEEN:
        count = _close(state, at, found, count)
    return at, count


@kernel
def _find_deep(joined: NDArray[np.uint8], lengths: NDArray[np.int64], deep: NDArray[np.bool_]) -> None:
    end = 0
    for row in range(len(lengths)):
        record = joined[end : end + lengths[row]]
        end += lengths[row]
        brackets = 0
        for at in range(len(record)):
            brackets += record[at] | _CURLY == _OPEN_OBJECT
        depth, in_string, at = 0, False, 0
        while brackets > DEEPEST and depth <= DEEPEST and at < len(record):
            in_string ^= record[at] == _QUOTE
            if not in_string:
                depth += (record[at] | _CURLY == _OPEN_OBJECT) - (record[at] | _CURLY == _CLOSE_OBJECT)
            at += 1 + (record[at] == _BACKSLASH)
        deep[row] = depth > DEEPEST
