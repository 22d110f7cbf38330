"""Compiles every kernel that the live engine can come to need, so that none is compiled while it serves."""

from dataclasses import replace

import numpy as np

from streamproc.engine.batch import Batch
from streamproc.engine.budget import Budget
from streamproc.engine.estimator import Estimator
from streamproc.engine.live import Engine
from streamproc.events import Events, Labels
from streamproc.settings import Settings


def warm_up(settings: Settings) -> None:
    """Takes some tens of seconds the first time, and under a second once the code is cached."""
    long_enough = Estimator(settings, keep=True).trackers.most_observations(wide=False) + 1
    slot = settings.slot or 1
    roomy = replace(
        settings, window=slot * long_enough, hop=None, max_users=1, max_observations=2 * long_enough
    )
    engine = Engine(roomy, Budget(roomy))
    for count in (2, long_enough):
        same = Labels.of(["warm-up"] * count)
        engine.apply(Batch(Events(same, np.arange(count) * slot, same)), revision=0)
        engine.publish(1).documents()
    engine.close()
