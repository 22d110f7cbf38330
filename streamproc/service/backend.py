"""What the HTTP handlers need of either mode."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from streamproc.errors import StreamprocError
from streamproc.events import Events
from streamproc.service.runtime import Runtime
from streamproc.service.shard import Shard

LIMITS = {
    "too_many_users": "this worker holds as many users as --max-users allows",
    "window_full": "this user's window holds as many observations as --max-observations allows",
}
"""What a reject says, for each reason for which the engine refuses an event."""


class UnavailableError(StreamprocError):
    """The request cannot be served now, and may be sent again. The message names no user."""


class Backend(Protocol):
    """Embedded mode, or one Kafka worker. Any method but `run` may raise UnavailableError."""

    runtime: Runtime

    async def run(self, url: str, stopping: asyncio.Event) -> None:
        """Recover, work until `stopping` is set, then flush and let go. An exception ends the process.

        `url` is where peers reach this worker. The kernels are compiled by now.
        """

    def not_ready(self) -> str | None:
        """Why this worker's answers are not current; None if they are."""

    def lag(self) -> int:
        """The events that wait for this worker."""

    async def ingest(self, events: Events) -> list[tuple[int, str]]:
        """Make events durable. Gives the rows known to be refused at a limit, with their reasons."""

    async def erase(self, user: str) -> None:
        """Erase a user that `locate` finds here. On return the marker is durable and the user is unknown."""

    def locate(self, user: str) -> Shard | str:
        """The shard that answers for a user, or the URL of the peer that has it."""

    def shards(self) -> Sequence[Shard]:
        """The shards that answer here; standbys are not among them."""

    def peers(self) -> Sequence[str]:
        """The URLs of the other workers."""
