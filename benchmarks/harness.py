"""Runs contenders in turn, so that a slow moment of the machine falls on all of them, and prints tables."""

import statistics
import time
from dataclasses import dataclass


@dataclass
class Figure:
    """The values that one contender gave, one a round."""

    values: list[float]

    @property
    def median(self):
        return statistics.median(self.values)

    def __str__(self):
        return f"{show(self.median)} ({show(min(self.values))}–{show(max(self.values))})"


def show(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def alternate(contenders, rounds=5, warm_up=True):
    """Call each of `contenders` (name: function that returns its measurement) once a round."""
    if warm_up:
        for contender in contenders.values():
            contender()
    figures = {name: Figure([]) for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            figures[name].values.append(contender())
    return figures


def timed(work, scale=1.0, clock=time.perf_counter):
    """A contender that measures the seconds that `work()` takes, times `scale`."""

    def contender():
        start = clock()
        work()
        return (clock() - start) * scale

    return contender


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(
        "|",
        " | ".join(show(cell) if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )
