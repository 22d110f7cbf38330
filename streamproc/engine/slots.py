"""The arithmetic of slots, windows and carrying, shared by every kernel that needs it."""

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import Record, inlined
from streamproc.settings import Settings

EARLIEST = -(2**61)
"""A time before any event's."""

# Microseconds. Without slots, each microsecond is one. A window, carry or ping-pong limit of 0 is off.
TIMING = np.dtype([(name, np.int64) for name in ("slot", "window", "hop", "carry", "ping_pong")])
Timing = NDArray[np.void]
"""An array of one TIMING record."""


def timing_of(settings: Settings) -> Timing:
    """The settings that kernels read."""
    values = (settings.slot or 1, settings.window, settings.window_hop, settings.carry, settings.ping_pong)
    return np.array([tuple(value or 0 for value in values)], TIMING)


@inlined
def slot_start(timing: Record, time: int) -> int:
    """The start of the slot that holds `time`."""
    return int(time - time % timing.slot)


@inlined
def slot_start_after(timing: Record, earlier_slot: int, time: int) -> int:
    """`slot_start`, without its division where `time` is in the slot that follows `earlier_slot`."""
    following: int = earlier_slot + timing.slot
    return following if following <= time < following + timing.slot else slot_start(timing, time)


@inlined
def window_start(timing: Record, newest_slot: int) -> int:
    """Where the window starts for a user whose newest slot starts at `newest_slot`."""
    if timing.window == 0:
        return EARLIEST
    return int((newest_slot - timing.window) // timing.hop * timing.hop)


@inlined
def carried_slots(timing: Record, earlier_slot: int, later_slot: int) -> int:
    """How many empty slots between two observed ones hold the earlier one's cell: all of them, or none."""
    gap = later_slot - earlier_slot - timing.slot
    return int(gap // timing.slot) if 0 < gap <= timing.carry else 0
