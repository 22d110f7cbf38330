"""How far each user's automata have got, and whether that still holds for their observations as they now are.

A checksum of what was learned settles the question, so that a repeat, or a late event that loses its slot,
costs no rebuild and no new revision.
"""

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import inlined, kernel
from streamproc.engine.observations import Observations

PROGRESS = np.dtype(
    [
        ("learned", np.int64),  # Observations in the automata; 0 if there are none.
        ("learned_sum", np.uint64),
        ("first_slot", np.int64),
        ("newest_slot", np.int64),
        ("estimate_sum", np.uint64),  # Of all that the estimate depends on; 0 before the first.
        ("published_sum", np.uint64),
        ("revision", np.int64),
    ]
)

PLAN = np.dtype(
    [
        ("start", np.int64),
        ("replayed", np.int64),
        ("fresh", np.bool_),
        ("rebuilt", np.bool_),
        ("wanted", np.bool_),
    ],
    align=True,
)


@inlined
def _mix(checksum: np.uint64, value: int) -> np.uint64:
    mixed = (checksum ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return mixed ^ (mixed >> np.uint64(29))


@inlined
def _add(checksum: np.uint64, observations: Observations, index: int) -> np.uint64:
    checksum = _mix(_mix(checksum, observations.time[index]), observations.cell[index])
    for context in range(observations.context.shape[1]):
        checksum = _mix(checksum, observations.context[index, context])
    return checksum


@kernel
def plan_runs(
    progress: NDArray[np.void],
    revisions: NDArray[np.int64],
    users: NDArray[np.int64],
    whole: NDArray[np.bool_],
    observations: Observations,
    most_narrow: int,
    publishing: bool,
    plans: NDArray[np.void],
) -> None:
    """Plan each user's run, and record it as done.

    A user's observations are the `whole` window, or else start with the one that was newest last time.
    When `publishing`, a user whose estimate was published as it stands is not wanted, and is left as it was.
    """
    for index in range(len(users)):
        user, plan = progress[users[index]], plans[index]
        start, newest = observations.bounds[index], observations.bounds[index + 1] - 1
        checksum, learned = user.learned_sum, user.learned + newest - start
        plan.start = start
        if whole[index]:
            checksum, learned = np.uint64(0), newest - start
            user.first_slot = observations.time[start]
            plan.fresh = True
        same_width = (learned < most_narrow) == (user.learned < most_narrow)
        for position in range(start, newest):
            checksum = _add(checksum, observations, position)
            if whole[index]:
                if position - start + 1 == user.learned and checksum == user.learned_sum and same_width:
                    plan.start, plan.fresh = position + 1, False
                plan.replayed += user.estimate_sum == 0 or observations.time[position] < user.newest_slot
        if not plan.fresh:
            plan.replayed = 0

        estimate_sum = _mix(
            _add(checksum, observations, newest), observations.event_time[newest]
        ) | np.uint64(1)
        plan.wanted = not publishing or estimate_sum != user.published_sum
        plan.rebuilt = plan.wanted and plan.fresh and plan.replayed > 0 and user.estimate_sum != 0
        if estimate_sum != user.estimate_sum:
            user.revision = max(user.revision, revisions[users[index]]) + 1
        user.estimate_sum = estimate_sum
        user.newest_slot = observations.time[newest]
        if publishing:
            user.published_sum = estimate_sum
        if plan.wanted:
            user.learned, user.learned_sum = learned, checksum
        elif plan.fresh or plan.start < newest:
            user.learned = 0
