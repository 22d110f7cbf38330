"""The measures of one sequence, whole or as it grows."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import count
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimators.automaton import CONVENTIONS
from estimators.measures import Measure, Values, all_measures, choose, needs_of
from estimators.runs import TASKS, Runs
from estimators.trackers import Trackers

Symbols = Iterable[Hashable] | NDArray[Any]


class Profile(SimpleNamespace):
    """A sequence's measures, as attributes; None where one is undefined. `vars(profile)` gives a dict."""


def entropy(sequence: Symbols, convention: str = "thesis") -> float:
    """The entropy rate in bits, n·log2 n / ΣΛ, in O(n) time and memory.

    >>> round(entropy("HWHWSHWHWR"), 3)
    1.444
    """
    bits: float | None = profile(sequence, measures=("entropy",), convention=convention).entropy
    if bits is None:
        raise ValueError("an empty sequence has no entropy")
    return bits


def profile(
    sequence: Symbols,
    *,
    task: str = "next_cell",
    measures: Sequence[str] = ("all",),
    context: Mapping[str, Symbols] | None = None,
    convention: str = "thesis",
) -> Profile:
    """The measures of a sequence of hashable symbols, or of a numpy array.

    `task="next_place"` first removes consecutive repeats. `context` names sequences of the same length.

    >>> found = profile("HHWWHHWW", context={"shift": "nnddnndd"})
    >>> found.distinct, round(found.stationarity, 2), found.entropy_ml, found.entropy_ml_shift
    (2, 0.57, 1.0, 0.0)
    """
    context = context or {}
    measurer = _Measurer(task, measures, tuple(context), convention)
    cells = _numbered(sequence)
    values = np.empty((len(cells), len(context)), np.int32)
    for index, (name, column) in enumerate(context.items()):
        if len(numbers := _numbered(column)) != len(cells):
            raise ValueError(f"context '{name}' has {len(numbers)} values for {len(cells)} observations")
        values[:, index] = numbers
    return measurer.profile(measurer.advance(cells, values, keep=False))


class Tracker:
    """The measures of a growing sequence. Each symbol costs amortised O(1). The options are `profile`'s.

    >>> tracker = Tracker()
    >>> for place in "HWHWSHWHWR":
    ...     tracker.update(place)
    >>> round(tracker.profile().pi_max, 3)
    0.668
    """

    def __init__(
        self,
        *,
        task: str = "next_cell",
        measures: Sequence[str] = ("all",),
        context: Sequence[str] = (),
        convention: str = "thesis",
    ) -> None:
        self._measurer = _Measurer(task, measures, tuple(context), convention)
        self._contexts = len(context)
        self._numbers = _new_numbering()
        # Crossing into compiled code costs far more than a symbol does, so symbols wait here to be asked for.
        self._waiting: list[int] = []
        self._waiting_values: list[int] = []

    def update(self, symbol: Hashable, *context: Hashable) -> None:
        """Append an observation, with one value for each of the tracker's contexts."""
        number = self._numbers[symbol]
        if context or self._contexts:
            if len(context) != self._contexts:
                raise ValueError(f"expected {self._contexts} context values, not {len(context)}")
            self._waiting_values += [self._numbers[value] for value in context]
        self._waiting.append(number)

    def profile(self) -> Profile:
        """The measures of all that was appended."""
        cells = np.fromiter(self._waiting, np.int32, len(self._waiting))
        values = np.array(self._waiting_values, np.int32).reshape(len(cells), self._contexts)
        tallies = self._measurer.advance(cells, values, keep=True)
        # The newest observation was only looked at, and starts the next run.
        del self._waiting[:-1], self._waiting_values[: -self._contexts]
        return self._measurer.profile(tallies)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Tracker cannot be pickled or copied: keep the sequence, and feed it to a new one")


class _Measurer:
    """One owner's automata, with the measures chosen for it."""

    def __init__(
        self, task: str, measures: Sequence[str], contexts: tuple[str, ...], convention: str
    ) -> None:
        for name, given, known in (("task", task, TASKS), ("convention", convention, CONVENTIONS)):
            if given not in known:
                raise ValueError(f"{name} must be one of {', '.join(known)}, not {given!r}")
        self._task = task
        words = measures.split(",") if isinstance(measures, str) else measures
        self._known, self._chosen = _chosen_measures(tuple(words), contexts)
        self._trackers = Trackers([task], needs_of(self._chosen), len(contexts), convention)
        self._learned = 0

    def advance(
        self, cells: NDArray[np.int32], values: NDArray[np.int32], keep: bool
    ) -> NDArray[np.void] | None:
        if not len(cells):
            return None
        if self._learned + len(cells) > (most := self._trackers.most_observations(wide=True)):
            raise ValueError(f"a sequence may have at most {most:,} symbols with these measures")
        zero, unused = np.zeros(1, np.int64), np.empty(0, np.int64)
        fresh, wide, bounds = np.array([self._learned == 0]), np.array([True]), np.array([0, len(cells)])
        runs = Runs(zero, fresh, wide, zero, bounds, cells, unused, unused.astype(np.int32), values)
        self._learned += len(cells) - 1
        return self._trackers.advance(runs, keep=keep)[0][:, TASKS.index(self._task)]

    def profile(self, tallies: NDArray[np.void] | None) -> Profile:
        if tallies is None:
            return Profile(**{measure.name: 0 if measure.kind is int else None for measure in self._chosen})
        values = Values(tallies, self._task, self._known)
        figures = {measure.name: values[measure.name].item() for measure in self._chosen}
        return Profile(**{name: figure if figure == figure else None for name, figure in figures.items()})


@cache
def _chosen_measures(
    words: tuple[str, ...], contexts: tuple[str, ...]
) -> tuple[dict[str, Measure], list[Measure]]:
    known = all_measures(contexts)
    return known, [known[name] for name in choose(words, list(known), list(known))]


def _new_numbering() -> defaultdict[Hashable, int]:
    return defaultdict(count().__next__)


def _numbered(sequence: Symbols) -> NDArray[np.int32]:
    """A number for each symbol, equal where the symbols are."""
    if hasattr(sequence, "__array__") and (given := np.asarray(sequence)).dtype != object:
        if given.ndim != 1:
            raise ValueError("expected an array of one dimension; give rows, such as coordinates, as tuples")
        if given.dtype.kind in "iu" and len(given) and given.min() >= 0 and given.max() < 2**31:
            return given.astype(np.int32)
        return np.unique(given, return_inverse=True)[1].astype(np.int32)
    return np.fromiter(map(_new_numbering().__getitem__, sequence), np.int32)
