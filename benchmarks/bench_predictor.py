"""What the predictor adds to the service: time for each event, and memory for each user.

The engine runs with its default window of 14 days and hourly slots. Once the windows are full, every user
reports and is published each hour for two days, which takes in one hop of the window and so one rebuild of
every user. That is the dearest case, a forecast for every event.
"""

import time

import numpy as np

from benchmarks.harness import Figure, heading, row
from estimators.predictor import Predictors
from streamproc.analysis.generate import Population
from streamproc.engine import Batch, Engine
from streamproc.events import Events, Labels
from streamproc.settings import Settings
from streamproc.settings.values import DAY, HOUR

_WINDOW, _HOP, _ROUNDS = 14 * DAY, 2 * DAY, 3


class _TimedPredictors(Predictors):
    seconds = 0.0

    def advance(self, runs, steps):
        start = time.thread_time()
        forecasts = super().advance(runs, steps)
        self.seconds += time.thread_time() - start
        return forecasts


def _generated(users):
    events = Events.concat(list(Population(users=users, duration=_WINDOW + (1 + _ROUNDS) * _HOP).events()))
    return events.take(np.argsort(events.time, kind="stable"))


def _restless(users):
    """Users who move in nearly every slot, among a few hundred places: the most work and the most memory."""
    events = _generated(users)
    cells = (np.random.default_rng(0).zipf(1.2, len(events)) % 400).astype(np.int32)
    return Events(events.user, events.time, Labels(np.arange(400).astype(str).astype(object), cells))


def _serve(engine, events, revision):
    engine.apply(Batch(events), revision)
    while engine.pending:
        engine.publish(2000)


def _measure(name, events):
    settings = Settings.of(window="14d")
    engine = Engine(settings)
    timed = engine._estimator._predictors
    timed.__class__ = _TimedPredictors
    hours = events.time.searchsorted(np.arange(events.time[0] // HOUR, events.time[-1] // HOUR + 2) * HOUR)
    filled, hop = (_WINDOW + _HOP) // HOUR, _HOP // HOUR
    _serve(engine, events.take(slice(hours[filled])), 0)
    predictor, whole, sizes = Figure([]), Figure([]), []
    for first in range(filled, filled + _ROUNDS * hop, hop):
        batches = [events.take(slice(*hours[hour : hour + 2])) for hour in range(first, first + hop)]
        timed.seconds, start = 0.0, time.thread_time()
        for hour, batch in enumerate(batches, first):
            _serve(engine, batch, hour)
            sizes.append((timed.blocks.bytes, engine.bytes))
        count = sum(map(len, batches)) / 1e6
        whole.values.append((time.thread_time() - start) / count)
        predictor.values.append(timed.seconds / count)
    own, held = np.mean(sizes, axis=0) / len(engine)
    row(
        name,
        f"{len(engine):,}",
        predictor,
        whole,
        engine.rebuilds / len(engine),
        own,
        held,
        f"{own / held:.0%}",
    )
    engine.close()


def run():
    heading(
        "The predictor's cost, rebuilds included",
        *("Users", "Count", "Predictor, CPU µs an event", "Whole engine, CPU µs an event", "Rebuilds a user"),
        *("Predictor, bytes a user", "Whole engine, bytes a user", "Predictor's share of memory"),
    )
    _measure("generated", _generated(2000))
    _measure("generated", _generated(50_000))
    _measure("restless", _restless(10_000))


if __name__ == "__main__":
    run()
