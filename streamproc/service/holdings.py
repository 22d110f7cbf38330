"""Which stored segments a shard holds, and when it is time to merge them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from streamproc.settings import Settings
from streamproc.settings.values import DAY, SECOND

# Recovery pays for each segment as it does for this many more bytes.
_SEGMENT_WEIGHT = 1024
_LEAST_WORTH_MERGING = 1 << 20
_QUIET = 30 * SECOND
# Erasures wait about a hundred times as long as a merge takes, so that many share one.
_ERASURE_WAIT_PER_BYTE = 5


@dataclass(slots=True)
class _Held:
    size: int
    weight: int
    merged: bool


class Holdings:
    """The keys of a shard's segments. Several segments may share a key. Times are wall microseconds."""

    def __init__(self, settings: Settings) -> None:
        self.size = 0
        """Stored bytes."""
        self.erasure_since: int | None = None
        """When the oldest erasure was made whose rows may still be stored."""
        self._settings = settings
        self._held: dict[str, _Held] = {}
        self._weights = {True: 0, False: 0}
        self._untidy_since: int | None = None
        self._last_write = 0
        self._erasure_during_merge: int | None = None

    def __len__(self) -> int:
        return len(self._held)

    def add(self, key: str, size: int, written: int, *, merged: bool) -> None:
        """Hold a segment."""
        held = self._held.setdefault(key, _Held(0, 0, merged))
        held.size += size
        held.weight += size + _SEGMENT_WEIGHT
        self.size += size
        self._weights[held.merged] += size + _SEGMENT_WEIGHT
        if not merged:
            self._last_write = max(self._last_write, written)
            self.note_expiry(written)

    def remove(self, keys: Iterable[str]) -> None:
        """Let go of keys."""
        for key in keys:
            if held := self._held.pop(key, None):
                self.size -= held.size
                self._weights[held.merged] -= held.weight

    def note_expiry(self, time: int) -> None:
        """Note that the store may hold rows that have left their window."""
        self._untidy_since = _earliest(self._untidy_since, time)

    def note_erasure(self, time: int) -> None:
        """Note that the store may hold rows of an erased user."""
        self.erasure_since = _earliest(self.erasure_since, time)
        self._erasure_during_merge = _earliest(self._erasure_during_merge, time)

    def merge_is_due(self, now: int) -> bool:
        """Whether what came after the snapshot has outgrown it, or holds rows that must go."""
        snapshot, since = self._weights[True], self._weights[False]
        # When nothing arrives, a merge is in nobody's way, and a small gain is worth having.
        allowed = snapshot // 8 if now - self._last_write > _QUIET else max(snapshot, _LEAST_WORTH_MERGING)
        # Most of the stated time is left for the merge itself, and for a broker's compaction.
        erasure_wait = min(self._settings.erase_within // 4, self.size * _ERASURE_WAIT_PER_BYTE)
        return (
            since > allowed
            or (self.erasure_since is not None and now >= self.erasure_since + erasure_wait)
            or (
                self._untidy_since is not None
                and now >= self._untidy_since + (self._settings.window_hop or DAY)
            )
        )

    @contextmanager
    def merging(self) -> Iterator[list[str]]:
        """Give the keys that a merge replaces. If it succeeds, they go, with what was noted before it."""
        replaced = list(self._held)
        untidy_since, self._untidy_since, self._erasure_during_merge = self._untidy_since, None, None
        try:
            yield replaced
        except BaseException:
            self._untidy_since = untidy_since if untidy_since is not None else self._untidy_since
            raise
        self.remove(replaced)
        self.erasure_since = self._erasure_during_merge


def _earliest(known: int | None, time: int) -> int:
    return time if known is None else min(known, time)
