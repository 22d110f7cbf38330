"""A plain sentence on what makes a user easy or hard to predict, from their ranks in the population."""

import math
from collections.abc import Mapping

from estimators.measures import ENOUGH_OBSERVATIONS

# What a proxy metric [thesis 4.1] says of a user when it makes prediction easy, and when hard.
_HABITS = {
    "stationarity": ("stays put for long spells", "is often on the move"),
    "regularity": ("keeps to known places", "often goes somewhere new"),
    "diversity": ("repeats the same routes", "seldom repeats a route"),
}
_FEWEST_TO_COMPARE = 10
_MARKED = 1 / 6
"""How far from the median a rank must be to be worth a word: the top and bottom thirds are."""


def explain(observations: int, population: int, ranks: Mapping[str, float]) -> str:
    """`ranks` gives, for Π_max and each proxy, the share of the `population` whose value is lower, or NaN."""
    if observations < ENOUGH_OBSERVATIONS:
        return (
            f"Too early to say: that takes {ENOUGH_OBSERVATIONS} observations, and there are {observations}."
        )
    if population < _FEWEST_TO_COMPARE:
        return f"Too few users to compare with: that takes {_FEWEST_TO_COMPARE} who have warmed up."
    ease = {name: (ranks[name] - 0.5) * (-1 if name == "diversity" else 1) for name in _HABITS}
    marked = sorted((name for name in ease if abs(ease[name]) >= _MARKED), key=lambda name: -abs(ease[name]))
    easing = [_HABITS[name][0] for name in marked if ease[name] > 0]
    hindering = [_HABITS[name][1] for name in marked if ease[name] < 0]
    rank = ranks["pi_max"]
    if rank >= 0.5 + _MARKED:
        verdict, causes, despite = f"Easier to predict than {_percent(rank)} of users", easing, hindering
    elif rank <= 0.5 - _MARKED:
        verdict, causes, despite = f"Harder to predict than {_percent(1 - rank)} of users", hindering, easing
    else:
        verdict, causes, despite = "About as predictable as most users", easing, hindering
    habits = ", but ".join(_listed(group) for group in (causes, despite) if group)
    if not habits:
        return f"{verdict}, with no habit that stands out."
    return f"{verdict}{':' if causes else ', though'} this user {habits}."


def _percent(share: float) -> str:
    return f"{math.floor(100 * share)}%" if share < 1 else "99%"


def _listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
