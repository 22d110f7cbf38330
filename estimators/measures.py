"""Every measure, as a formula over tallies. Profiles, estimates, tables, schemas and docs follow from here.

Numbers in brackets are equations and sections of Teixeira, Predictability in Human Mobility (2021).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimators.fano import solve
from estimators.tallies import FIRST_CONTEXT, PAIRS, PER_CONTEXT, PLACES, ROUTINE, SPLIT, VALUES, Need

ENOUGH_OBSERVATIONS = 24
"""A shorter sequence is too short to trust."""

Column = NDArray[Any]


@dataclass(frozen=True)
class Measure:
    """A named figure. A float measure is NaN where it is undefined."""

    name: str
    meaning: str
    formula: Callable[[Values], Column]
    needs: Need = Need.NOTHING
    kind: type = float


class Values:
    """One task's measures for many sequences, each worked out when first asked for."""

    def __init__(self, tallies: NDArray[np.void], task: str, measures: dict[str, Measure]) -> None:
        self.tallies = tallies
        self.task = task
        self.places = tallies[:, PLACES]
        self._measures = measures
        self._columns: dict[str, Column] = {}

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            measure = self._measures[name]
            with np.errstate(divide="ignore", invalid="ignore"):
                self._columns[name] = measure.formula(self).astype(measure.kind)
        return self._columns[name]

    def limit(self, entropy: str) -> Column:
        """Π_max for one of the entropies."""
        return solve(self[entropy], self.places["distinct"])


def _baseline_entropy(values: Values) -> Column:
    n, distinct = values.places["n"], values.places["distinct"]
    routine = n - distinct + 1
    entropy: Column = n * np.log2(n) / (np.ceil(routine * routine / 4 + routine / 2) + distinct)
    return entropy


def _stationarity(values: Values, tally: Column) -> Column:
    return np.where(
        (tally["n"] > 1) & (values.task == "next_cell"), tally["stays"] / (tally["n"] - 1), np.nan
    )


def _regularity(tally: Column) -> Any:
    return 1 - tally["distinct"] / tally["n"]


def _diversity(tally: Column) -> Any:
    return tally["substrings"] / (tally["n"] * (tally["n"] + 1) / 2)


def _miller_madow(tally: Column) -> Any:
    return tally["ml"] + (tally["distinct"] - 1) / (2 * tally["n"] * np.log(2))


def _with_limit(suffix: str, meaning: str, formula: Callable[[Values], Column], needs: Need) -> list[Measure]:
    entropy = f"entropy_{suffix}"
    return [
        Measure(entropy, meaning, formula, needs),
        Measure(f"pi_max_{suffix}", f"Π_max for `{entropy}`.", lambda v: v.limit(entropy), needs),
    ]


_SIZES = [
    Measure("n", "Observations in the sequence.", lambda v: v.places["n"], kind=int),
    Measure("distinct", "Distinct places, N.", lambda v: v.places["distinct"], kind=int),
]
_USUAL = [
    Measure("entropy", "Entropy rate in bits, n·log n / ΣΛ [2.1].", lambda v: v.places["entropy"]),
    Measure("pi_max", "Fano's limit on accuracy, Π_max [2.3].", lambda v: v.limit("entropy")),
    Measure(
        "baseline_entropy",
        "Entropy of a user as novel, whose routine is one place: n·log n / (⌈k²/4 + k/2⌉ + N), "
        "k = n − N + 1 [5.2].",
        _baseline_entropy,
    ),
    Measure(
        "routine_gap",
        "`entropy` − `baseline_entropy`, in bits [5.3]. Short or periodic traces go slightly negative.",
        lambda v: v["entropy"] - v["baseline_entropy"],
    ),
    Measure(
        "predictability_gap",
        "Π_max for `baseline_entropy`, less `pi_max` [5.2.1].",
        lambda v: v.limit("baseline_entropy") - v["pi_max"],
    ),
    Measure(
        "stationarity",
        "Stays / (n − 1) [4.1.1]; null for `next_place` and for n = 1.",
        lambda v: _stationarity(v, v.places),
    ),
    Measure("regularity", "1 − N/n [4.1.2].", lambda v: _regularity(v.places)),
    Measure("novelty", "N/n, the share of first visits [5.1.3].", lambda v: v["distinct"] / v["n"]),
    Measure("diversity", "Distinct substrings / (n(n + 1)/2) [4.1.3].", lambda v: _diversity(v.places)),
]
_OPTIONAL = [
    Measure("lambda_sum", "ΣΛ, the sum of match lengths [2.1].", lambda v: v.places["lambda_sum"], kind=int),
    *_with_limit("uniform", "log N [4.1].", lambda v: np.log2(v.places["distinct"]), Need.NOTHING),
    *_with_limit(
        "ml", "Shannon entropy of the visit frequencies [4.2].", lambda v: v.places["ml"], Need.COUNTS
    ),
    *_with_limit(
        "miller_madow",
        "`entropy_ml` + (N − 1)/(2n·ln 2) [6.2].",
        lambda v: _miller_madow(v.places),
        Need.COUNTS,
    ),
    *_with_limit(
        "sg",
        "Schürmann–Grassberger: Shannon entropy of (count + 1/N)/(n + 1) [6.2].",
        lambda v: v.places["sg"],
        Need.COUNTS,
    ),
    Measure(
        "routine_n",
        "Length of the routine: the sequence without each place's first visit [5.2.2].",
        lambda v: v["n"] - v["distinct"],
        kind=int,
    ),
    Measure(
        "routine_entropy",
        "The routine's `entropy`.",
        lambda v: v.tallies[:, ROUTINE]["entropy"],
        Need.ROUTINE,
    ),
    Measure(
        "routine_regularity",
        "The routine's `regularity`.",
        lambda v: _regularity(v.tallies[:, ROUTINE]),
        Need.ROUTINE,
    ),
    Measure(
        "routine_stationarity",
        "The routine's `stationarity`.",
        lambda v: _stationarity(v, v.tallies[:, ROUTINE]),
        Need.ROUTINE,
    ),
    Measure(
        "routine_diversity",
        "The routine's `diversity`.",
        lambda v: _diversity(v.tallies[:, ROUTINE]),
        Need.ROUTINE,
    ),
    Measure(
        "pi_max_reachable",
        "Π_max with N replaced by the most successors that any place has had (Smith et al. 2014) [6.4.1].",
        lambda v: solve(v["entropy"], v.places["most_successors"]),
        Need.SUCCESSORS,
    ),
]

ALWAYS = tuple(measure.name for measure in _SIZES)
USUAL = tuple(measure.name for measure in _USUAL)


def _given_context(index: int, name: str) -> list[Measure]:
    def tally(values: Values, sequence: int) -> Column:
        return values.tallies[:, FIRST_CONTEXT + index * PER_CONTEXT + sequence]

    def conditional(
        method: str, entropy: Callable[[Column], Column], needs: Need, source: str
    ) -> list[Measure]:
        return _with_limit(
            f"{method}_{name}",
            f"H(place, {name}) − H({name}), each by {source}.",
            lambda v: entropy(tally(v, PAIRS)) - entropy(tally(v, VALUES)),
            needs,
        )

    counts = Need.CONTEXT_COUNTS
    return [
        *conditional("ml", lambda t: t["ml"], counts, "`entropy_ml` [6.1]"),
        *conditional("miller_madow", _miller_madow, counts, "`entropy_miller_madow` [6.1]"),
        *conditional("sg", lambda t: t["sg"], counts, "`entropy_sg` [6.1]"),
        *conditional("merging", lambda t: t["entropy"], Need.MERGING, "`entropy` [6.3]"),
        *_with_limit(
            f"splitting_{name}",
            f"Length-weighted mean `entropy` of the sub-sequence for each value of {name} [6.3.1].",
            lambda v: tally(v, SPLIT)["entropy"],
            Need.SPLITTING,
        ),
        Measure(
            f"distinct_{name}",
            f"Distinct values of {name}.",
            lambda v: tally(v, VALUES)["distinct"],
            counts,
            int,
        ),
        Measure(
            f"n_{name}",
            f"Observations behind the figures given {name}: its sub-sequences' length-weighted mean length.",
            lambda v: tally(v, VALUES)["squared_counts"] / v["n"],
            counts,
        ),
        Measure(
            f"too_short_{name}",
            f"Whether `n_{name}` is under {ENOUGH_OBSERVATIONS}. Sub-sequences so short look predictable "
            "whatever the user does [6.4.1].",
            lambda v: v[f"n_{name}"] < ENOUGH_OBSERVATIONS,
            counts,
            bool,
        ),
    ]


def context_measures(contexts: Sequence[str]) -> dict[str, Measure]:
    """The measures that are conditional on `contexts`."""
    return {each.name: each for index, name in enumerate(contexts) for each in _given_context(index, name)}


def all_measures(contexts: Sequence[str] = ()) -> dict[str, Measure]:
    """Every measure by name, in the order in which they are shown."""
    return {measure.name: measure for measure in (*_SIZES, *_USUAL, *_OPTIONAL)} | context_measures(contexts)


def needs_of(measures: Iterable[Measure]) -> Need:
    """What must be kept to give all of `measures`."""
    return reduce(or_, (measure.needs for measure in measures), Need.NOTHING)


def choose(words: Sequence[str], known: Sequence[str], default: Sequence[str]) -> list[str]:
    """The names among `known` that `words` ask for: names, `all`, `default`, `+name` and `-name`.

    A list that has only changes makes them to the default.
    """
    groups = {"all": known, "default": default} | {name: [name] for name in known}
    chosen = set(default if all(word.startswith(("+", "-")) for word in words) else ())
    for word in words:
        name = word.lstrip("+-")
        if (group := groups.get(name, groups.get(name.lower()))) is None:
            near = get_close_matches(name, list(groups), 3) or list(groups)
            raise ValueError(f"there is no measure '{name}'; did you mean {' or '.join(near)}?")
        chosen = chosen - set(group) if word.startswith("-") else chosen | set(group)
    return [name for name in known if name in chosen or name in ALWAYS]
