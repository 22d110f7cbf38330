"""The memory and the number of users that a worker's engines share."""

from pathlib import Path
from typing import Protocol
from weakref import WeakSet

import psutil

from streamproc.settings import Settings

_DEFAULT_SHARE = 0.6
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_FIXED_BYTES = 550_000_000
"""The interpreter, the libraries, compiled code and batches in flight."""
_ALLOCATOR_OVERHEAD = 1.15


class _Holder(Protocol):
    @property
    def bytes(self) -> int: ...
    def __len__(self) -> int: ...


class Budget:
    """Tells engines when to evict automata and when to refuse new users."""

    def __init__(self, settings: Settings) -> None:
        self.limit = settings.memory_limit or int(_DEFAULT_SHARE * _machine_memory())
        self.room = (self.limit - _FIXED_BYTES) / _ALLOCATOR_OVERHEAD
        """The bytes that are left for users' data."""
        self.engines: WeakSet[_Holder] = WeakSet()
        self._most_users = settings.max_users

    def excess_bytes(self) -> float:
        """How far the engines are over the limit; negative if they are under it."""
        return sum(engine.bytes for engine in self.engines) - self.room

    def room_for_users(self) -> int:
        """How many more users the worker may take."""
        return max(0, self._most_users - sum(map(len, self.engines)))


def _machine_memory() -> int:
    container = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(int(psutil.virtual_memory().total), int(container) if container.isdigit() else 2**62)
