"""How far regularity, stationarity and diversity explain entropy: correlations and regressions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.stats import rankdata
from statsmodels.regression.linear_model import OLS

PROXIES = ("regularity", "stationarity", "diversity")
COMPONENTS = ("whole", "routine")
STRONG = 0.5
"""A Spearman coefficient beyond this is a strong correlation [4.2.1]."""
OUTLYING = 3.0
"""A user whose studentised residual is beyond this is an outlier."""
FEWEST_USERS = 10
_USERS_PER_COEFFICIENT = 3

MODEL_KEYS = ("component", "task", "model")
_LETTERS = {"R": "regularity", "S": "stationarity", "D": "diversity", "N": "n", "B": "baseline_entropy"}
# Each model is named by its terms' letters, and has the place where the thesis gives it.
MODELS = {
    ("whole", "next_cell"): {"R": "Table 4.2", "S": "Table 4.2", "D": "Table 4.2", "RSD": "Equation 4.4"},
    ("whole", "next_place"): {"R": "4.2.2", "D": "4.2.2", "RD": "Equation 4.5"},
    ("routine", "next_cell"): {"RS": "Equation 5.4", "RSD": "Equation 5.5"}
    | dict.fromkeys(("RSN", "RSNB", "RSDN", "RSDNB"), "5.2.3.1"),
    ("routine", "next_place"): dict.fromkeys(("R", "RD", "RN", "RND", "RNDB"), "Table 5.5"),
}


def proxies_of(task: str) -> tuple[str, ...]:
    """The proxies that are defined for a task."""
    return PROXIES if task == "next_cell" else ("regularity", "diversity")


class Component:
    """One task's users with the measures of their whole sequences or routines, under plain names."""

    def __init__(self, users: pl.DataFrame, name: str, task: str) -> None:
        self.name, self.task = name, task
        self.measures = (*proxies_of(task), "entropy")
        prefix = "routine_" if name == "routine" else ""
        columns = {each: prefix + each for each in ("n", *self.measures)}
        plain = users.select("task", "user", "baseline_entropy", **columns)
        self.users = plain.filter(task=task).drop_nulls()
        # Rounding lets values tie that are equal but for the last bits of their arithmetic.
        ranks = rankdata(self.users.select(self.measures).to_numpy().round(12), axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.spearman = (
                np.corrcoef(ranks.T) if len(ranks) > 2 else np.full((len(self.measures),) * 2, np.nan)
            )

    def correlations(self) -> pl.DataFrame:
        """The Spearman matrix. A measure that is the same for everybody has nulls."""
        columns = dict(zip(self.measures, self.spearman, strict=True))
        undefined = np.full(len(self.measures), np.nan)
        return pl.DataFrame(
            {"component": self.name, "task": self.task, "users": len(self.users), "measure": self.measures}
            | {name: columns.get(name, undefined) for name in (*PROXIES, "entropy")}
        ).fill_nan(None)

    def terms(self, model: str) -> list[tuple[str, ...]]:
        """A model's terms, each the product of some measures."""
        singles = [_LETTERS[letter] for letter in model]
        proxies = [name for name in self.measures if name in singles]
        if self.name == "routine":
            # μ of [5.4] multiplies only those proxies that are strongly correlated with another.
            index = self.measures.index
            pairs = [
                pair for pair in combinations(proxies, 2) if abs(self.spearman[*map(index, pair)]) > STRONG
            ]
            proxies = [name for name in proxies if any(name in pair for pair in pairs)]
        return [(name,) for name in singles] + ([tuple(proxies)] if len(proxies) > 1 else [])


@dataclass
class Fit:
    """One regression of entropy, with an intercept. `note` says why, if it could not be fitted."""

    component: Component
    model: str
    terms: list[str]
    note: str | None = None
    r2: float | None = None
    adjusted_r2: float | None = None
    coefficients: list[tuple[float, ...]] = field(default_factory=list)
    fitted: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    studentised: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    @property
    def key(self) -> tuple[str, str, str]:
        """Its component, task and model."""
        return self.component.name, self.component.task, self.model

    def by_user(self) -> pl.DataFrame:
        """Each user's actual and fitted entropy."""
        return self.component.users.head(len(self.fitted)).select(
            *(pl.lit(value).alias(name) for name, value in zip(MODEL_KEYS, self.key, strict=True)),
            *("user", "n", "entropy"),
            fitted=pl.Series(self.fitted),
            studentised=pl.Series(self.studentised),
            outlier=pl.Series(np.abs(self.studentised) > OUTLYING),
        )


def fit_all(component: Component) -> Iterator[Fit]:
    """The thesis's models of this component and task."""
    return (_fit(component, model) for model in MODELS[component.name, component.task])


def _fit(component: Component, model: str) -> Fit:
    terms, users = component.terms(model), component.users
    fit = Fit(component, model, ["*".join(term) for term in terms])
    if len(users) < (fewest := max(FEWEST_USERS, _USERS_PER_COEFFICIENT * (len(terms) + 1))):
        fit.note = f"it needs {fewest} users"
        return fit
    for name in ("entropy", *(term[0] for term in terms)):
        if np.ptp(users[name].to_numpy()) < 1e-12:
            fit.note = f"every user has the same {name}"
            return fit
    products = [users.select(term).to_numpy().prod(axis=1) for term in terms]
    design = np.column_stack([np.ones(len(users)), *products])
    # Counts in thousands stand beside shares, and would hide them from the test of rank.
    scale = np.maximum(np.abs(design).max(axis=0), np.finfo(float).tiny)
    regression = OLS(users["entropy"].to_numpy(), design / scale, hasconst=True)
    if np.linalg.matrix_rank(regression.exog) < len(scale):
        fit.note = "one term follows from the others"
        return fit
    found = regression.fit()
    with np.errstate(divide="ignore", invalid="ignore"):
        fit.r2, fit.adjusted_r2, fit.fitted = found.rsquared, found.rsquared_adj, found.fittedvalues
        low, high = found.conf_int().T / scale
        columns = (found.params / scale, found.bse / scale, low, high, found.pvalues)
        studentised = found.get_influence().resid_studentized_internal
    fit.coefficients = list(zip(*columns, strict=True))
    # In an exact fit, residuals are only rounding, and a user alone on a term has none.
    fit.studentised = np.nan_to_num(studentised, posinf=0, neginf=0) * (np.abs(found.resid) > 1e-9)
    return fit


def models_table(fits: Sequence[Fit]) -> pl.DataFrame:
    """A row for each model."""
    rows = [
        (
            *fit.key,
            MODELS[fit.key[:2]][fit.model],
            " + ".join(fit.terms),
            len(fit.component.users),
            fit.r2,
            fit.adjusted_r2,
            None if fit.note else int((np.abs(fit.studentised) > OUTLYING).sum()),
            fit.note,
        )
        for fit in fits
    ]
    schema = dict.fromkeys((*MODEL_KEYS, "source", "terms"), str) | {
        "users": int,
        "r2": float,
        "adjusted_r2": float,
        "outliers": int,
        "note": str,
    }
    return pl.DataFrame(rows, schema, orient="row")


def coefficients_table(fits: Sequence[Fit]) -> pl.DataFrame:
    """A row for each term of each model that was fitted."""
    rows = [
        (*fit.key, term, *figures)
        for fit in fits
        for term, figures in zip(("intercept", *fit.terms), fit.coefficients, strict=False)
    ]
    figures = dict.fromkeys(("coefficient", "standard_error", "low", "high", "p_value"), float)
    return pl.DataFrame(rows, dict.fromkeys((*MODEL_KEYS, "term"), str) | figures, orient="row").fill_nan(
        None
    )
