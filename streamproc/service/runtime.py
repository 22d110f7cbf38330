"""What all the shards of one worker share."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Protocol

from streamproc.engine import Budget, Estimates
from streamproc.ingest.identity import fingerprint
from streamproc.service.metrics import Metrics
from streamproc.settings import Settings
from streamproc.settings.declare import flag
from streamproc.settings.values import duration_text
from streamproc.store.segment import Codec

# A request is read, handled and answered in separate passes of the event loop.
_PASSES_OF_A_REQUEST = 6
_SHORT_TURN, _LONG_TURN = 0.002, 0.008
_HURRY_SECONDS = 60


def wall_time() -> int:
    """Microseconds since the Unix epoch."""
    return time.time_ns() // 1000


class Watcher(Protocol):
    """Sees what the shards publish. Calls come on the event loop, and must be quick."""

    def published(self, shard: int, estimates: Estimates) -> None:
        """These users have changed. A shard that starts to answer here publishes all of its users."""

    def dropped(self, shard: int, users: Sequence[str]) -> None:
        """These users are erased or idle. Some may never have been published."""

    def released(self, shard: int) -> None:
        """The shard no longer answers here: forget its users."""


class Runtime:
    """Made once a process. `erasure_key` stands in for the setting of that name where it is not given."""

    def __init__(self, settings: Settings, erasure_key: str = "") -> None:
        self.settings = settings
        self.use_erasure_key(erasure_key)
        self.budget = Budget(settings)
        self.metrics = Metrics()
        self.watchers: list[Watcher] = []
        self.on_estimates: Callable[[Estimates], None] | None = None
        """Sees every estimate that is worked out, published or not. Set it before any shard is made."""
        self._turns = asyncio.Lock()
        self._hurried_until = 0.0

    def use_erasure_key(self, key: str) -> None:
        """Make markers with `key`, unless the settings give one. Call it before any shard is made."""
        self.marker_key = hashlib.blake2b((self.settings.erasure_key or key).encode()).digest()
        self.codec = Codec(_stored_settings(self.settings), self.settings.slot, self.marker_key)

    def hurry(self) -> None:
        """Note that somebody has asked for a decision, and will again."""
        self._hurried_until = time.monotonic() + _HURRY_SECONDS

    @property
    def turn_seconds(self) -> float:
        """How long a turn of publishing should take. Long ones cost less; short ones keep nobody waiting."""
        return _SHORT_TURN if time.monotonic() < self._hurried_until else _LONG_TURN

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wrap a few milliseconds of background work: requests that came meanwhile go before the next."""
        async with self._turns:
            yield
            await self.give_way()

    async def give_way(self) -> None:
        """Let the requests that have come be answered."""
        for _ in range(_PASSES_OF_A_REQUEST):
            await asyncio.sleep(0)


def _stored_settings(settings: Settings) -> dict[str, str]:
    """The settings that decide which rows are stored and what they say. The rest apply to any stored row."""
    values = {"slot": duration_text(settings.slot) if settings.slot else "none", **fingerprint(settings)}
    if settings.ping_pong:
        values["ping_pong"] = duration_text(settings.ping_pong)
    return {flag(name): value for name, value in values.items()}
