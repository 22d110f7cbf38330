"""Correlations and regressions, against the textbook's formulas and planted effects."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import streamproc
from streamproc.analysis.population import proxies
from streamproc.errors import StreamprocError
from tests.research.populations import frame_of, wanderers


@pytest.fixture(scope="module")
def study():
    return streamproc.study(frame_of(wanderers()), context="")


def column(study, component, task, name):
    prefix = "routine_" if component == "routine" and name != "baseline_entropy" else ""
    return study.users.filter(task=task)[prefix + name].to_numpy()


def planted(users=200, **given):
    """A table of independent measures, with `given` functions of it in place of some."""
    random = np.random.default_rng(1)
    names = ("regularity", "stationarity", "diversity", "baseline_entropy", "entropy")
    table = {name: random.random(users) for name in names} | {"n": random.integers(100, 90_000, users)}
    for name, formula in given.items():
        table[name] = formula(table) + np.zeros(users)
    table |= {f"routine_{name}": values for name, values in table.items()}
    return pl.DataFrame(table | {"user": [f"u{number}" for number in range(users)], "task": "next_cell"})


def fits_of(table, component="whole"):
    return {fit.model: fit for fit in proxies.fit_all(proxies.Component(table, component, "next_cell"))}


def test_every_correlation_is_scipys(study):
    table = study.correlations()
    assert len(table) == 2 * (4 + 3)
    for row in table.iter_rows(named=True):
        for other in (*proxies.PROXIES, "entropy"):
            if (row["task"], other) == ("next_place", "stationarity"):
                assert row[other] is None
                continue
            pair = (column(study, row["component"], row["task"], name) for name in (row["measure"], other))
            assert row[other] == pytest.approx(stats.spearmanr(*(each.round(12) for each in pair))[0])


def test_every_model_solves_the_normal_equations(study):
    assert study.models()["note"].count() == 0
    for model in study.models().iter_rows(named=True):
        component, task, name = (model[key] for key in proxies.MODEL_KEYS)
        y = column(study, component, task, "entropy")
        terms = [
            np.prod([column(study, component, task, each) for each in term.split("*")], axis=0)
            for term in model["terms"].split(" + ")
        ]
        x = np.column_stack([np.ones(len(y)), *terms])
        inverse, freedom = np.linalg.inv(x.T @ x), len(y) - x.shape[1]
        beta = inverse @ x.T @ y
        residuals = y - x @ beta
        variance = residuals @ residuals / freedom
        errors = np.sqrt(variance * inverse.diagonal())
        reach = stats.t.ppf(0.975, freedom) * errors

        found = study.coefficients().filter(component=component, task=task, model=name)
        assert model["adjusted_r2"] == pytest.approx(1 - variance / y.var(ddof=1))
        for figure, expected in {
            "coefficient": beta,
            "standard_error": errors,
            "low": beta - reach,
            "high": beta + reach,
            "p_value": 2 * stats.t.sf(abs(beta / errors), freedom),
        }.items():
            assert found[figure].to_numpy() == pytest.approx(expected, rel=1e-3)
        users = study.fitted(name, task, component)
        studentised = residuals / np.sqrt(variance * (1 - (x @ inverse @ x.T).diagonal()))
        assert users["fitted"].to_numpy() == pytest.approx(x @ beta, rel=1e-5)
        assert users["studentised"].to_numpy() == pytest.approx(studentised, abs=1e-3)
        assert model["outliers"] == (abs(studentised) > 3).sum()


def test_the_models_of_chapter_4_have_the_equations_terms(study):
    terms = dict(study.models().filter(component="whole")["source", "terms"].rows())
    assert (
        terms["Equation 4.4"] == "regularity + stationarity + diversity + regularity*stationarity*diversity"
    )
    assert terms["Equation 4.5"] == "regularity + diversity + regularity*diversity"


def test_planted_coefficients_come_back_and_an_exact_fit_has_no_outliers():
    def entropy(table):
        r, s, d = (table[name] for name in proxies.PROXIES)
        return 5 - 2 * r - 3 * s + 0.5 * d + 4 * r * s * d

    fit = fits_of(planted(entropy=entropy))["RSD"]
    assert [each[0] for each in fit.coefficients] == pytest.approx([5, -2, -3, 0.5, 4])
    assert fit.adjusted_r2 == pytest.approx(1)
    assert not fit.by_user()["outlier"].any()


def test_a_planted_outlier_is_found():
    def entropy(table):
        return 2 * table["stationarity"] + 0.1 * table["entropy"] + (np.arange(200) == 17)

    assert fits_of(planted(entropy=entropy))["S"].by_user().filter("outlier")["user"].to_list() == ["u17"]


def test_the_routines_product_term_takes_only_strongly_correlated_proxies():
    assert fits_of(planted(), "routine")["RSD"].terms == list(proxies.PROXIES)
    fits = fits_of(planted(diversity=lambda t: 1 - t["stationarity"] + 0.3 * t["diversity"]), "routine")
    assert fits["RSD"].terms[-1] == "stationarity*diversity"
    assert fits["RSN"].terms == ["regularity", "stationarity", "n"]


@pytest.mark.parametrize(
    ("table", "note"),
    [
        (planted(users=14), "it needs 15 users"),
        (planted(stationarity=lambda _: 0), "every user has the same stationarity"),
        (planted(entropy=lambda _: 2), "every user has the same entropy"),
        (planted(diversity=lambda t: 1 - t["regularity"]), "one term follows from the others"),
    ],
)
def test_a_model_that_cannot_be_fitted_says_why(table, note):
    fits = [fits_of(table)["RSD"]]
    assert proxies.models_table(fits)["note", "adjusted_r2", "outliers"].row(0) == (note, None, None)
    assert proxies.coefficients_table(fits).is_empty()
    assert fits[0].by_user().is_empty()


def test_an_unknown_model_is_refused(study):
    with pytest.raises(StreamprocError, match="no model 'RSD' of whole next_place"):
        study.fitted("RSD", "next_place")
