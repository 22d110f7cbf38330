"""The offloading study of [7.3]: what each way of trusting predictions does to an edge network's latency."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from estimators.runs import TASKS
from streamproc.analysis.backtest_steps import gate_on, moves, stepwise
from streamproc.analysis.simulate_model import USUAL_CELLS_PER_NODE, Network
from streamproc.analysis.simulate_network import HIT, MISSED, NOWHERE, Nodes, Outcomes, Plan, Requests, play
from streamproc.analysis.simulate_nodes import on_nodes
from streamproc.engine.gate import ACT, HOLD, warming_up
from streamproc.errors import StreamprocError
from streamproc.events import Events
from streamproc.progress import progress
from streamproc.settings import Settings

_TASK = "next_place"
_BUSY_QUANTILE = 0.95


@dataclass(frozen=True)
class Simulation:
    """What was played, and how it went."""

    users: int
    nodes: int
    requests: int
    moves: int
    cold_moves: int
    """Moves made while the user was warming up, when both gates hold."""
    table: pl.DataFrame
    """A row for each load (or capacity) and policy. Latencies are in milliseconds."""


def simulate(events: Events, settings: Settings, network: Network) -> Simulation:
    """Play the events under each policy, at each load."""
    if not settings.slot:
        raise StreamprocError("a node's capacity is counted by the slot, so --slot cannot be 'none'")
    events = on_nodes(events, network.cells_per_node or (1 if settings.areas else USUAL_CELLS_PER_NODE))
    steps = _steps(events, settings)
    requests = Requests(*(steps[name].to_numpy() for name in Requests._fields))
    if not requests.moved.any():
        raise StreamprocError(
            "nobody moves between nodes, so there is nothing to predict: "
            "try fewer --cells-per-node, a finer --grid or a shorter --slot"
        )
    plans = _plans(steps)

    def nodes(capacity: NDArray[np.float64]) -> Nodes:
        return Nodes(capacity, network.migration_cost, network.full_at, network.idle_below)

    ones = np.ones(len(events.cell.names))
    if network.capacity:
        varied, capacities = "capacity", {each: each * ones for each in network.capacity}
    else:
        busy = _busy_work(requests, play(requests, plans["never"], nodes(ones)), len(ones))
        varied, capacities = "load", {load: busy / load for load in network.loads}
    rows = []
    with progress("Simulating", len(capacities) * len(plans), "runs") as advance:
        for level, capacity in capacities.items():
            for policy, plan in plans.items():
                outcomes = play(requests, plan, nodes(capacity))
                rows.append(
                    {varied: level, "policy": policy} | _figures(requests, outcomes, capacity, network)
                )
                advance(1)
    return Simulation(
        users=steps["user"].n_unique(),
        nodes=steps["node"].n_unique(),
        requests=len(steps),
        moves=int(requests.moved.sum()),
        cold_moves=int(steps["cold"].sum()),
        table=pl.DataFrame(rows),
    )


def _steps(events: Events, settings: Settings) -> pl.DataFrame:
    """A row for each observation, with the estimate that it leaves. Within a slot, users go by their ids."""
    chunks = []
    names: list[str] = []
    for sequences, estimates in stepwise(events, settings):
        assert estimates.forecasts is not None
        seen, n = sequences.observations, estimates.column(_TASK, "n")
        moved = moves(seen)
        columns = {
            "slot": seen.time,
            "user": (len(names) + estimates.number).astype(np.int32),
            "node": seen.cell,
            "moved": moved,
            "cold": moved & np.roll(warming_up(n), 1),
            "prediction": estimates.forecasts.cell[:, TASKS.index(_TASK), 0].copy(),
            "next_node": _next_nodes(seen.cell, moved, estimates.number),
        } | {
            name: gate_on(estimates.column(_TASK, name), n, settings).astype(np.int8)
            for name in ("pi_max", "confidence")
        }
        chunks.append(pl.DataFrame(columns))
        names += sequences.user.tolist()
    ranks = pl.Series(names, dtype=pl.String).rank("ordinal")
    return pl.concat(chunks).sort("slot", pl.lit(ranks).gather("user"))


def _next_nodes(
    node: NDArray[np.int32], moved: NDArray[np.bool_], user: NDArray[np.int64]
) -> NDArray[np.int32]:
    """Where each observation's user goes next; NOWHERE in their last stay."""
    following = np.append(np.flatnonzero(moved), -1)[moved.cumsum()]
    return np.where((following >= 0) & (user[following] == user), node[following], np.int32(NOWHERE))


def _plans(steps: pl.DataFrame) -> dict[str, Plan]:
    prediction, act = steps["prediction"].to_numpy(), np.full(len(steps), ACT, np.int8)
    plans = {
        "never": (prediction, np.full(len(steps), HOLD, np.int8)),
        "always": (prediction, act),
        "pi_max": (prediction, steps["pi_max"]),
        "confidence": (prediction, steps["confidence"]),
        "oracle": (steps["next_node"], act),
    }
    # Copies are all writable, and so one compiled kernel serves them.
    return {policy: Plan(*map(np.array, columns)) for policy, columns in plans.items()}


def _busy_work(requests: Requests, unaided: Outcomes, nodes: int) -> NDArray[np.float64]:
    """Each node's work in a busy slot, with no prediction."""
    found = (
        pl.LazyFrame({"node": requests.node, "slot": requests.slot, "work": unaided.work})
        .unique(["node", "slot"])
        .group_by("node")
        .agg(pl.col("work").quantile(_BUSY_QUANTILE, "higher"))
        .collect()
    )
    busy = np.ones(nodes)
    busy[found["node"].to_numpy()] = found["work"].to_numpy()
    return busy


def _figures(
    requests: Requests, outcomes: Outcomes, capacity: NDArray[np.float64], network: Network
) -> dict[str, float]:
    # A node shares its processor, and sheds requests to the cloud until it is no slower than the cloud.
    spare = 1 - outcomes.work / capacity[requests.node]
    least_spare = network.edge_latency / network.cloud_latency
    waits = (0, network.fetch_latency, 0, network.miss_latency)
    latency = (network.edge_latency / np.maximum(spare, least_spare) + np.take(waits, outcomes.found)) / 1000
    found, move_count = np.bincount(outcomes.found, minlength=len(waits)), requests.moved.sum()
    p95, p99 = np.quantile(latency, [0.95, 0.99], method="inverted_cdf")
    return {
        "mean_ms": latency.mean(),
        "p95_ms": p95,
        "p99_ms": p99,
        "move_ms": latency[requests.moved].mean(),
        "overloaded": (spare <= least_spare).mean(),
        "hits": found[HIT] / move_count,
        "misses": found[MISSED] / move_count,
        "wasted": (outcomes.sent_ahead.sum() - found[HIT]) / move_count,
    }
