"""The stated figures of a simulated edge network. This module imports nothing heavy, for `--help`."""

from collections.abc import Callable
from dataclasses import dataclass

from streamproc.errors import StreamprocError
from streamproc.settings.declare import optional, setting
from streamproc.settings.values import duration, names, number, whole

USUAL_CELLS_PER_NODE = 7
_MOST_LEVELS = 50


def _levels(parse: Callable[[str], float]) -> Callable[[str], tuple[float, ...]]:
    def parse_all(text: str) -> tuple[float, ...]:
        if len(levels := names(text) or ("",)) > _MOST_LEVELS:
            raise ValueError(f"expected at most {_MOST_LEVELS} numbers")
        return tuple(map(parse, levels))

    return parse_all


@dataclass(frozen=True, kw_only=True)
class Network:
    """Latencies are in microseconds."""

    cells_per_node: int | None = optional(
        whole(1, 1000),
        "N",
        f"Most cells that one node serves; {USUAL_CELLS_PER_NODE} if not given, or 1 with --areas.",
    )
    loads: tuple[float, ...] = setting(
        "0.3,0.6,0.9",
        _levels(number(0.001, 100)),
        "LIST",
        "Shares of its capacity that each node uses in a busy slot, with no prediction.",
    )
    capacity: tuple[float, ...] | None = optional(
        _levels(number(1)), "LIST", "Requests a slot that every node can serve, in place of --loads."
    )
    migration_cost: float = setting("2", number(0), "REQUESTS", "Work of receiving a session.")
    full_at: float = setting("0.8", number(0, 1), "SHARE", "Load up to which a node takes sessions ahead.")
    idle_below: float = setting("0.4", number(0, 1), "SHARE", "The same, when the gate says act_if_idle.")
    edge_latency: int = setting("5ms", duration, "DURATION", "Of a request at an empty node.")
    cloud_latency: int = setting("80ms", duration, "DURATION", "Of a request at an overloaded node.")
    fetch_latency: int = setting("40ms", duration, "DURATION", "Added after a move that nobody prepared.")
    miss_latency: int = setting(
        "60ms", duration, "DURATION", "Added after a move prepared at the wrong node."
    )

    def __post_init__(self) -> None:
        if self.cloud_latency <= self.edge_latency:
            raise StreamprocError("--cloud-latency must be longer than --edge-latency")
        if self.idle_below > self.full_at:
            raise StreamprocError("--idle-below cannot be over --full-at")
