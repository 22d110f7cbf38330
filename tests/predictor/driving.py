"""Invented histories, and ways to feed them to the predictor."""

import numpy as np

from estimators.predictor import Predictors
from estimators.runs import Runs
from estimators.trackers import Trackers
from scripts.fit_predictor import corpus, invented
from scripts.fit_predictor.examples import User

HOUR = 3_600_000_000
RESULTS = ("cell", "probability", "hit_rate", "explore")


def hourly(cells):
    hours = np.arange(len(cells))
    return User(HOUR, np.asarray(cells, np.int32), hours * HOUR, (hours % 168 * 3600).astype(np.int32))


def assorted(count=2, longest=500):
    """Some users of every kind, none of whom the weights were fitted on."""
    return [
        user.part(0, longest) for kind in invented.KINDS for user in corpus.invented_users(kind, count, 99)
    ]


class Driver:
    """Automata and predictors that last from call to call."""

    def __init__(self, slot):
        self.trackers, self.predictors = Trackers(), Predictors(slot)

    def advance(self, user, fresh, replayed=0, owner=0):
        """Make one run of all of `user`."""
        one = (np.array([value]) for value in (owner, fresh, True, replayed))
        runs = Runs(*one, *user.runs()[4:])
        return self.predictors.advance(runs, self.trackers.advance(runs, with_steps=True)[1])


def rebuilt(user):
    """The forecast after all of `user`, from a rebuild."""
    return Driver(user.slot).advance(user, fresh=True, replayed=len(user.cell) - 1)


def assert_same(first, first_runs, second, second_runs):
    for name in RESULTS:
        np.testing.assert_array_equal(
            getattr(first, name)[first_runs], getattr(second, name)[second_runs], name
        )
