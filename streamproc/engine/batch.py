"""What the engine is fed and what is stored of it: events, when they arrived, and erasure markers."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamproc.events import Events

MARKER_BYTES = 16
Erasures = Mapping[bytes, int]
"""For a user's `marker`, the event time up to which nothing of theirs may be kept."""


@dataclass(frozen=True, slots=True)
class Batch:
    """Applying a batch twice changes nothing."""

    events: Events = field(default_factory=Events.of)
    arrived: int | NDArray[np.int64] = 0
    """Wall time in microseconds, for the whole batch or for each of `events.user.names`."""
    erasures: Erasures = field(default_factory=dict)


def marker(user: str, key: bytes) -> bytes:
    """What stands for an erased user in place of the id. `key` has at most 64 bytes."""
    return hashlib.blake2b(user.encode(), key=key, digest_size=MARKER_BYTES).digest()
