"""Plays requests through edge nodes of limited capacity, a slot at a time. docs/offloading.md has the model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import kernel

HOLD, ACT_IF_IDLE, ACT = range(3)
NOWHERE = -1
STAYED, FETCHED, HIT, MISSED = range(4)
"""How a request finds its session: in place, at the last node, copied here ahead, or copied elsewhere."""


class Requests(NamedTuple):
    """One for each observation, in time order. `slot` never falls, and a user has one request in a slot."""

    slot: NDArray[np.int64]
    user: NDArray[np.int32]
    node: NDArray[np.int32]
    moved: NDArray[np.bool_]


class Plan(NamedTuple):
    """At each request, where a policy would copy the session ahead of the user's next move, and how keenly."""

    target: NDArray[np.int32]
    gate: NDArray[np.int8]


class Outcomes(NamedTuple):
    """For each request, how it found its session, and all the work that its node had in that slot."""

    found: NDArray[np.int8]
    work: NDArray[np.float64]


def play(
    requests: Requests, plan: Plan, capacity: NDArray[np.float64], migration_cost: float, idle_below: float
) -> Outcomes:
    """Follow a plan. Work and `capacity` count requests a slot; a migration costs the node that receives it."""
    outcomes = Outcomes(np.empty(len(requests.slot), np.int8), np.empty(len(requests.slot)))
    copies = np.full(requests.user.max() + 1, NOWHERE, np.int32)
    _play(requests, plan, capacity, migration_cost, idle_below, copies, np.zeros(len(capacity)), outcomes)
    return outcomes


@kernel
def _play(
    requests: Requests,
    plan: Plan,
    capacity: NDArray[np.float64],
    migration_cost: float,
    idle_below: float,
    copies: NDArray[np.int32],
    work: NDArray[np.float64],
    outcomes: Outcomes,
) -> None:
    end = 0
    while end < len(requests.slot):
        start = end
        while end < len(requests.slot) and requests.slot[end] == requests.slot[start]:
            user, node, found = requests.user[end], requests.node[end], STAYED
            if requests.moved[end]:
                found = HIT if copies[user] == node else FETCHED if copies[user] == NOWHERE else MISSED
                copies[user] = NOWHERE
            work[node] += 1.0 if found in (STAYED, HIT) else 1.0 + migration_cost
            outcomes.found[end] = found
            end += 1
        # Users come first: copies get only the room that the slot's requests leave.
        for row in range(start, end):
            if plan.gate[row] != HOLD:
                target = plan.target[row]
                room = capacity[target] * (1.0 if plan.gate[row] == ACT else idle_below)
                if work[target] + migration_cost <= room:
                    work[target] += migration_cost
                    copies[requests.user[row]] = target
        for row in range(start, end):
            outcomes.work[row] = work[requests.node[row]]
        for row in range(start, end):
            work[requests.node[row]] = 0.0
            if plan.gate[row] != HOLD:
                work[plan.target[row]] = 0.0
