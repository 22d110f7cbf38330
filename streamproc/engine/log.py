"""Each user's log of events, at about five bytes an event: the truth from which all else is derived.

A row is the step from the time of the row before, then its labels, each as a variable-length integer.
Events are appended as they come. Settling reads the log from `resume` on and writes that part back, so an
in-order event costs O(1); a late one sets `resume` back to the start.
"""

import numpy as np
from numpy.typing import NDArray

from estimators.blocks import (
    Blocks,
    Directory,
    block_address,
    block_size,
    grown,
    prefetch_entry,
    resize_block,
)
from estimators.compiled import (
    AHEAD,
    Pointer,
    Record,
    inlined,
    kernel,
    part,
    pointer_to,
    prefetch,
    prefetch_item,
    widen,
)
from streamproc.engine.rows import Rows
from streamproc.engine.slots import EARLIEST, Timing, carried_slots, slot_start, window_start

LOG = np.dtype(
    [
        ("last_time", np.int64),  # Of the row appended last.
        ("newest_slot", np.int64),
        ("earliest", np.int64),  # Earlier events are before the window, or erased.
        ("resume_time", np.int64),  # Of the row before `resume`.
        ("resume_slot", np.int64),  # An event before this is late.
        ("length", np.int32),
        ("resume", np.int32),
        ("rows", np.int32),
        ("resume_rows", np.int32),
        ("settled_rows", np.int32),  # When it was last settled.
        ("observations", np.int32),  # At least this many.
    ]
)

IGNORED, APPENDED, OVERGROWN, REFUSED = range(4)
"""What became of an event. OVERGROWN: appended, and the log has enough unsettled rows to pay for settling."""

_MOST_TIME_BYTES, _MOST_LABEL_BYTES = 10, 5
_SECONDS, _MILLISECONDS, _MICROSECONDS = range(3)


class Logs:
    """The logs of users 0, 1, 2 and so on."""

    def __init__(self, timing: Timing, columns: int, most_observations: int) -> None:
        self.heads: NDArray[np.void] = np.zeros(0, LOG)
        self.blocks = Blocks()
        self._timing = timing
        self._columns = columns
        self._most_observations = most_observations

    def start(self, users: NDArray[np.int64], earliest: NDArray[np.int64]) -> None:
        """Give `users` empty logs that take no event before `earliest`."""
        self.blocks.release(users)
        self.heads = grown(self.heads, int(users.max()) + 1)
        self.heads[users] = 0
        self.heads["newest_slot"][users] = EARLIEST
        self.heads["earliest"][users] = earliest

    def append(
        self, users: NDArray[np.int64], time: NDArray[np.int64], labels: NDArray[np.int32], limited: bool
    ) -> NDArray[np.uint8]:
        """Append an event to the log of each of `users`, and tell what became of it."""
        fates = np.empty(len(users), np.uint8)
        most = self._most_observations if limited else 2**31
        _append(self.heads, self._directory, self._timing, most, users, time, labels, fates)
        return fates

    def rewind(self, users: NDArray[np.int64]) -> None:
        """Have the next settling cover the whole log."""
        for field in ("resume", "resume_rows", "resume_time"):
            self.heads[field][users] = 0

    def unread_rows(self, users: NDArray[np.int64]) -> NDArray[np.int64]:
        """How many rows `read` gives from `resume` on."""
        rows: NDArray[np.int64] = self.heads["rows"][users].astype(np.int64)
        rows -= self.heads["resume_rows"][users]
        return rows

    def read(self, users: NDArray[np.int64], whole: bool) -> Rows:
        """The rows of `users`: all, or those from `resume` on."""
        counts = self.heads["rows"][users].astype(np.int64) if whole else self.unread_rows(users)
        rows = Rows.empty(counts, self._columns)
        _read(self.heads, self._directory, users, whole, rows)
        return rows

    def write(self, users: NDArray[np.int64], settled: Rows, advance: bool) -> None:
        """Replace the rows from `resume` on. With `advance`, `resume` moves on to the newest row."""
        _write(self.heads, self._directory, self._timing, users, settled, advance)

    @property
    def _directory(self) -> Directory:
        return self.blocks.directory(len(self.heads))


@inlined
def _put(log: Pointer, offset: int, value: int) -> int:
    while value >= 0x80:
        log[offset] = value & 0x7F | 0x80
        value >>= 7
        offset += 1
    log[offset] = value
    return offset + 1


@inlined
def _get(log: Pointer, offset: int) -> tuple[int, int]:
    value = shift = 0
    while log[offset] >= 0x80:
        value |= (widen(log[offset]) & 0x7F) << shift
        shift += 7
        offset += 1
    return value | widen(log[offset]) << shift, offset + 1


@inlined
def _pack_step(step: int) -> int:
    """A step in time as a natural number: its size in the coarsest unit that fits, its sign, the unit."""
    size, unit = abs(step), _MICROSECONDS
    if size % 1_000_000 == 0:
        size, unit = size // 1_000_000, _SECONDS
    elif size % 1000 == 0:
        size, unit = size // 1000, _MILLISECONDS
    return size << 3 | (4 if step < 0 else 0) | unit


@inlined
def _unpack_step(packed: int) -> int:
    unit = packed & 3
    size = (packed >> 3) * (1_000_000 if unit == _SECONDS else 1000 if unit == _MILLISECONDS else 1)
    return -size if packed & 4 else size


@part
def _make_room(directory: Directory, user: int, length: int) -> int:
    return resize_block(directory, user, length + length // 8 + 48)


@inlined
def _add_row(
    head: Record, directory: Directory, user: int, time: int, labels: NDArray[np.int32], row: int
) -> None:
    address = block_address(directory, user)
    longest = head.length + _MOST_TIME_BYTES + _MOST_LABEL_BYTES * labels.shape[1]
    if longest > block_size(directory, user):
        address = _make_room(directory, user, longest)
    log = pointer_to(address, np.uint8)
    offset = _put(log, widen(head.length), _pack_step(time - head.last_time))
    for column in range(labels.shape[1]):
        offset = _put(log, offset, widen(labels[row, column]))
    head.length = offset
    head.last_time = time
    head.rows += 1


@inlined
def _prefetch_ends(
    heads: NDArray[np.void], directory: Directory, users: NDArray[np.int64], index: int
) -> None:
    """Ask for the heads of the users far after `users[index]`, and for the logs' ends of those nearer."""
    near, far = users[min(index + AHEAD, len(users) - 1)], users[min(index + 2 * AHEAD, len(users) - 1)]
    prefetch_item(heads, far)
    prefetch_item(heads, far + 1)  # A head mostly ends in the cache line where the next one starts.
    prefetch_entry(directory, far)
    prefetch(block_address(directory, near) + heads[near].length)


@kernel
def _append(
    heads: NDArray[np.void],
    directory: Directory,
    timings: Timing,
    most_observations: int,
    users: NDArray[np.int64],
    times: NDArray[np.int64],
    labels: NDArray[np.int32],
    fates: NDArray[np.uint8],
) -> None:
    timing = timings[0]
    for row in range(len(users)):
        _prefetch_ends(heads, directory, users, row)
        head, time = heads[users[row]], times[row]
        if time < head.earliest:
            fates[row] = IGNORED
            continue
        slot = slot_start(timing, time)
        hops = slot > head.newest_slot and window_start(timing, slot) > window_start(timing, head.newest_slot)
        opens = slot != head.newest_slot or timing.ping_pong != 0
        added = 1 + carried_slots(timing, head.newest_slot, slot)
        if opens and not hops and head.observations + added > most_observations:
            fates[row] = REFUSED
            continue
        if hops:
            head.earliest = max(head.earliest, window_start(timing, slot))
            head.observations = 1
        elif slot > head.newest_slot:
            head.observations += added
        head.newest_slot = max(head.newest_slot, slot)
        if hops or time < head.resume_slot:
            head.resume = head.resume_rows = head.resume_time = 0
        _add_row(head, directory, users[row], time, labels, row)
        fates[row] = OVERGROWN if head.rows > head.settled_rows + head.settled_rows // 2 + 64 else APPENDED


@kernel
def _read(
    heads: NDArray[np.void], directory: Directory, users: NDArray[np.int64], whole: bool, rows: Rows
) -> None:
    for index in range(len(users)):
        _prefetch_ends(heads, directory, users, index)
        head = heads[users[index]]
        log = pointer_to(block_address(directory, users[index]), np.uint8)
        offset, time = (0, 0) if whole else (widen(head.resume), head.resume_time)
        for row in range(rows.bounds[index], rows.bounds[index + 1]):
            step, offset = _get(log, offset)
            time += _unpack_step(step)
            rows.time[row] = time
            for column in range(rows.labels.shape[1]):
                label, offset = _get(log, offset)
                rows.labels[row, column] = label


@kernel
def _write(
    heads: NDArray[np.void],
    directory: Directory,
    timings: Timing,
    users: NDArray[np.int64],
    rows: Rows,
    advance: bool,
) -> None:
    for index in range(len(users)):
        user = users[index]
        head = heads[user]
        head.length, head.rows, head.last_time = head.resume, head.resume_rows, head.resume_time
        newest = rows.bounds[index + 1] - 1
        for row in range(rows.bounds[index], newest + 1):
            if advance and row == newest:
                head.resume, head.resume_rows, head.resume_time = head.length, head.rows, head.last_time
                head.resume_slot = slot_start(timings[0], rows.time[row])
            _add_row(head, directory, user, rows.time[row], rows.labels, row)
        head.settled_rows = head.rows
        head.observations = max(head.observations, head.rows)
        if block_size(directory, user) > 2 * head.length + 256:
            _make_room(directory, user, widen(head.length))
