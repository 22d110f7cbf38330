"""What the weights are fitted on: invented users of many kinds, and the users of the real traces."""

from itertools import pairwise

import numpy as np

from estimators.measures import ENOUGH_OBSERVATIONS
from estimators.runs import NEXT_PLACE, TASKS
from scripts.fit_predictor import invented
from scripts.fit_predictor.examples import User, examples_of, joined
from streamproc.engine.histories import Histories
from streamproc.ingest.files import read
from streamproc.settings import Settings

INVENTED_USERS = 12_000
_SECOND = 1_000_000
_EPOCH_WEEKDAY = 3
_EXAMPLES_A_USER, _EXAMPLES_A_TRACE = 90, 60_000
_WINDOW = 336


def invented_users(kind, count, seed):
    """Some are given no slot, as with `--slot none`."""
    users = []
    for index, (slot, slots, cells) in enumerate(invented.users(kind, count, seed)):
        seconds = slots.astype(np.int64) * slot
        clock = (seconds + _EPOCH_WEEKDAY * invented.DAY) % invented.WEEK
        known_slot = int(slot) * _SECOND if index % 10 else 0
        users.append(User(known_slot, cells.astype(np.int32), seconds * _SECOND, clock.astype(np.int32)))
    return [user for user in users if len(user.cell) > 2]


def real_users(trace):
    """A trace's users, in the order of their ids, observed as `backtest` observes them."""
    settings, users = Settings.of(**trace.settings), {}
    for chunk in Histories(read(trace.path, settings).events, settings).sequences():
        seen = chunk.observations
        whole = User(settings.slot, seen.cell, seen.time, seen.clock)
        users |= zip(chunk.user, (whole.part(*span) for span in pairwise(seen.bounds)), strict=True)
    return [users[name] for name in sorted(users)]


def _sample(random, user, count, moving=None):
    """About `count` of a user's forecasts, weighted to stand for all of them.

    Moves are rarer than stays and harder, so they are drawn more often. For next_place, the weight
    goes to the last slot of each stay, where the forecast meets its outcome.
    `moving` is the share of slots with a move among all users; given it, one who moves more counts for more.
    """
    leaving = user.moves()[1:]
    share = moving or max(leaving.mean(), 0.1)
    weight = np.ones((len(leaving), len(TASKS)))
    weight[:, NEXT_PLACE] = leaving / share
    lengths = np.stack([np.arange(len(leaving)), user.moves().cumsum()[:-1]], 1)
    weight[lengths < ENOUGH_OBSERVATIONS - 4] *= 0.3
    chance = np.minimum(1, count * weight.sum(axis=1) / weight.sum())
    chosen = np.flatnonzero(random.random(len(chance)) < chance)
    return examples_of(user, chosen, weight[chosen] / chance[chosen, None] * count / len(chance))


def _weighing(examples, total):
    return examples._replace(weight=examples.weight * np.float32(total / examples.weight.sum()))


def from_invented(users_by_kind):
    """Examples of total weight 1."""
    random = np.random.default_rng(0)
    return joined(
        _weighing(
            joined(_sample(random, user, min(_EXAMPLES_A_USER, len(user.cell))) for user in users),
            invented.KINDS[kind],
        )
        for kind, users in users_by_kind.items()
    )


def from_trace(users):
    """Examples of total weight 1, from whole histories and from windows of the service's default length."""
    random = np.random.default_rng(0)
    windows = [
        user.part(start, start + _WINDOW)
        for user in users
        for start in range(_WINDOW // 2, len(user.cell) - _WINDOW, 2 * _WINDOW)
    ]
    share = min(1, _EXAMPLES_A_TRACE / sum(len(user.cell) for user in users + windows))
    moving = np.concatenate([user.moves() for user in users]).mean()
    return _weighing(
        joined(_sample(random, user, share * len(user.cell), moving) for user in users + windows), 1
    )


def mixed(made_up, traces, real_share=0.12):
    """All the examples, with an equal weight for each trace."""
    return joined(
        [_weighing(made_up, 1 - real_share), *(_weighing(each, real_share / len(traces)) for each in traces)]
    )
