"""Plays requests through edge nodes of limited capacity, a slot at a time. See docs/offloading.md."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import kernel
from streamproc.engine.gate import ACT, HOLD

NOWHERE = -1
STAYED, FETCHED, HIT, MISSED = range(4)
"""How a request finds its session: in place, at the last node, sent here ahead, or sent elsewhere."""


class Requests(NamedTuple):
    """One for each observation, in time order. A user has at most one in a slot."""

    slot: NDArray[np.int64]
    user: NDArray[np.int32]
    node: NDArray[np.int32]
    moved: NDArray[np.bool_]


class Plan(NamedTuple):
    """After each request, where a policy would send the session ahead of the next move, and its gate."""

    target: NDArray[np.int32]
    gate: NDArray[np.int8]


class Nodes(NamedTuple):
    """Work counts requests in a slot. A migration is work for the node that receives it."""

    capacity: NDArray[np.float64]
    migration_cost: float
    full_at: float
    """The share of its capacity up to which a node takes sessions ahead."""
    idle_below: float
    """The same, for `act_if_idle`."""


class Outcomes(NamedTuple):
    """For each request."""

    found: NDArray[np.int8]
    work: NDArray[np.float64]
    """All that its node did in that slot."""
    sent_ahead: NDArray[np.bool_]


def play(requests: Requests, plan: Plan, nodes: Nodes) -> Outcomes:
    """Follow a plan."""
    count = len(requests.slot)
    outcomes = Outcomes(np.empty(count, np.int8), np.empty(count), np.zeros(count, np.bool_))
    ahead = np.full(requests.user.max() + 1, NOWHERE, np.int32)
    _play(requests, plan, nodes, (ACT, HOLD), ahead, np.zeros(len(nodes.capacity)), outcomes)
    return outcomes


@kernel
def _play(
    requests: Requests,
    plan: Plan,
    nodes: Nodes,
    gates: tuple[int, int],
    ahead: NDArray[np.int32],
    work: NDArray[np.float64],
    outcomes: Outcomes,
) -> None:
    act, hold = gates
    end = 0
    while end < len(requests.slot):
        start = end
        while end < len(requests.slot) and requests.slot[end] == requests.slot[start]:
            user, node, found = requests.user[end], requests.node[end], STAYED
            if requests.moved[end]:
                found = HIT if ahead[user] == node else FETCHED if ahead[user] == NOWHERE else MISSED
                ahead[user] = NOWHERE
            work[node] += 1.0 if found in (STAYED, HIT) else 1.0 + nodes.migration_cost
            outcomes.found[end] = found
            end += 1
        # Users come first: sessions are sent ahead only into the room that the slot's requests leave.
        for row in range(start, end):
            user, target, gate = requests.user[row], plan.target[row], plan.gate[row]
            if gate == hold or ahead[user] != target:
                ahead[user] = NOWHERE
                if gate != hold and target != NOWHERE:
                    share = nodes.full_at if gate == act else nodes.idle_below
                    if work[target] + nodes.migration_cost <= share * nodes.capacity[target]:
                        work[target] += nodes.migration_cost
                        ahead[user] = target
                        outcomes.sent_ahead[row] = True
        for row in range(start, end):
            outcomes.work[row] = work[requests.node[row]]
        for row in range(start, end):
            work[requests.node[row]] = 0.0
            if outcomes.sent_ahead[row]:
                work[plan.target[row]] = 0.0
