"""Settings that bound what one worker holds."""

from dataclasses import dataclass

from streamproc.settings.declare import optional, setting
from streamproc.settings.values import size, whole


@dataclass(frozen=True, kw_only=True)
class Capacity:
    """A worker's limits"""

    memory_limit: int | None = optional(
        size,
        "SIZE",
        "To stay under this, the service evicts automata and analyze spills to temporary files. "
        "60% of the machine's or container's memory if not given.",
    )
    max_users: int = setting("5000000", whole(1), "N", "Users in one worker; events of more are refused.")
    max_observations: int = setting(
        "500000", whole(1, 10_000_000), "N", "Observations in one user's window; more are refused."
    )
