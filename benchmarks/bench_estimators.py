"""The library on one sequence: `entropy` beside pydivsufsort, and `Tracker.update` beside River."""

import numpy as np
from pydivsufsort import longest_previous_factor
from river.stats import Var

from benchmarks.harness import alternate, heading, row, timed
from estimators import Tracker, entropy


def entropies():
    heading("`estimators.entropy`, ns a symbol", "Symbols", "Places", "streamproc", "pydivsufsort", "Lead")
    generator = np.random.default_rng(0)
    for length in (1000, 100_000, 1_000_000, 10_000_000):
        # Short sequences differ from call to call, or the processor would learn their branches.
        calls = max(1, 200_000 // length)
        for places in (1, 2, 100, 10_000, "100, with stays"):
            drawn = generator.integers(0, places if isinstance(places, int) else 100, (calls, length))
            if isinstance(places, str):
                moves = (generator.random((calls, length)) > 0.8).cumsum(axis=1)
                drawn = np.take_along_axis(drawn, moves - moves[:, :1], axis=1)
            sequences = drawn.astype(np.min_scalar_type(drawn.max()))
            figures = alternate(
                {
                    each: timed(lambda each=each, given=sequences: list(map(each, given)), 1e9 / drawn.size)
                    for each in (entropy, longest_previous_factor)
                },
                rounds=3,
                warm_up=length < 10_000_000,
            )
            ours, theirs = figures.values()
            row(f"{length:,}", places, ours, theirs, f"{theirs.median / ours.median:.1f}×")


def updates():
    columns = ("Calls", "`update` alone", "With the `profile` that does the work", "River `Var`", "Ratio")
    heading("`Tracker.update` from Python, ns a call", *columns)
    for calls in (10_000, 1_000_000):
        generator = np.random.default_rng(1)
        values = generator.zipf(1.5, calls)[(generator.random(calls) > 0.8).cumsum() - 1].tolist()

        def feed(statistic, read, values=values):
            for value in values:
                statistic.update(value)
            read(statistic)

        alone, ours, theirs = alternate(
            {
                "alone": timed(lambda feed=feed: feed(Tracker(), id), 1e9 / calls),
                "ours": timed(lambda feed=feed: feed(Tracker(), Tracker.profile), 1e9 / calls),
                "river": timed(lambda feed=feed: feed(Var(), Var.get), 1e9 / calls),
            }
        ).values()
        row(f"{calls:,}", alone, ours, theirs, f"{ours.median / theirs.median:.1f}×")

    heading("`Tracker.update` and then `profile`, µs", "Measures", "Time")
    for measures in ("entropy,pi_max", "all"):

        def read_each_time(measures=measures):
            tracker = Tracker(measures=measures)
            for value in values[:2000]:
                tracker.update(value)
                tracker.profile()

        row(measures, *alternate({"ours": timed(read_each_time, 1e6 / 2000)}).values())


def run():
    entropies()
    updates()
