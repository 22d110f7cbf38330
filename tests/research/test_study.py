"""A study's filters, shares, contexts and sweeps, against direct calculations and planted effects."""

from itertools import groupby
from statistics import mean, median

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import estimators
import streamproc
from streamproc.analysis.generate import Population
from streamproc.errors import StreamprocError
from streamproc.settings.values import DAY
from tests.research.populations import HOUR, frame_of, wanderers

SEQUENCES = wanderers(12)
TABLES = (
    *("selection", "summary", "components", "correlations", "models", "coefficients", "outliers"),
    *("contexts", "slot_sweep", "sparsity_sweep", "settling"),
)


def of_task(cells, task):
    return cells if task == "next_cell" else [cell for cell, _ in groupby(cells)]


@pytest.fixture(scope="module")
def study():
    return streamproc.study(frame_of(SEQUENCES))


def test_users_have_the_numbers_of_analyze(study):
    table = streamproc.analyze(frame_of(SEQUENCES), measures="all", context="hour,weekday")
    assert_frame_equal(study.users, table.select(study.users.columns), check_row_order=False)


@pytest.mark.parametrize("task", ["next_cell", "next_place"])
def test_shares_and_quantiles_are_those_of_the_sequences(study, task):
    sequences = [of_task(cells, task) for cells in SEQUENCES.values()]
    novelty = [len(set(cells)) / len(cells) for cells in sequences]
    shares = study.components().filter(task=task).row(0, named=True)
    assert (shares["novelty"], shares["routine"]) == pytest.approx((mean(novelty), 1 - mean(novelty)))
    assert shares["most_novelty"] == max(novelty)
    lengths = list(map(len, sequences))
    found = study.summary(["n"]).filter(task=task)["min", "median", "mean", "max"].row(0)
    assert found == pytest.approx((min(lengths), median(lengths), mean(lengths), max(lengths)))


def test_the_filters_leave_out_the_sparse_and_the_short():
    sequences = {
        "half": ["A", None, None, "B"] * 20,
        "sparse": ["A", None, None, None, "B"] * 20,
        "short": "AB" * 11,
        "still": "A" * 30,
    }
    study = streamproc.study(frame_of(sequences), min_coverage=0.5)
    kept = [("half", "next_cell"), ("half", "next_place"), ("still", "next_cell")]
    assert study.users["user", "task"].rows() == kept
    assert study.selection().rows() == [("next_cell", 4, 1, 1, 2), ("next_place", 4, 1, 2, 1)]
    for table in (study.contexts(), study.slot_sweep(), study.components()):
        assert set(table["task", "users"].rows()) == {("next_cell", 2), ("next_place", 1)}
    assert len(streamproc.study(frame_of(sequences), min_observations=1).users) == 8


def test_context_means_are_those_of_each_users_profile(study):
    table = study.contexts()
    assert len(table) == 2 * 2 * 5
    hours = np.arange(200)
    clock = {"hour": hours % 24, "weekday": hours // 24 % 7}
    for (task,), rows in table.group_by("task"):
        profiles = [
            vars(estimators.profile(cells, task=task, context={k: v[: len(cells)] for k, v in clock.items()}))
            for cells in SEQUENCES.values()
        ]
        for row in rows.iter_rows(named=True):
            plain = "entropy" if row["method"] in ("splitting", "merging") else f"entropy_{row['method']}"
            given = f"entropy_{row['method']}_{row['context']}"
            assert row["entropy_without"] == pytest.approx(mean(each[plain] for each in profiles))
            assert row["entropy"] == pytest.approx(mean(each[given] for each in profiles))
            assert row["helped"] == pytest.approx(mean(each[given] < each[plain] for each in profiles))
            assert row["too_short"] == pytest.approx(mean(p[f"too_short_{row['context']}"] for p in profiles))


def test_shuffling_tells_a_planted_context_from_a_meaningless_one():
    random = np.random.default_rng(0)
    places, noise = ({f"u{n}": random.integers(k, size=300).tolist() for n in range(20)} for k in (8, 40))
    weather = {user: [cell % 2 for cell in cells] for user, cells in places.items()}
    frame = frame_of(places, weather=weather, noise=noise)
    table = streamproc.study(frame, context="weather,noise", tasks="next_cell").contexts().filter(method="ml")
    real, meaningless = table.to_dicts()
    for row in (real, meaningless):
        assert row["entropy_without"] - row["entropy"] > 0.7
    assert real["entropy_shuffled"] - real["entropy"] == pytest.approx(1, abs=0.05)
    assert meaningless["entropy_shuffled"] == pytest.approx(meaningless["entropy"], abs=0.05)


@pytest.mark.parametrize("name", ["slot", "grid"])
def test_a_sweeps_step_is_analyze_at_that_setting(name):
    frame = Population(users=12, duration=10 * DAY, coordinates=True).frame()
    steps = {"slot": ["1h", "3h"], "grid": ["300m", "5000m", "h3:6"]}[name]
    study = streamproc.study(frame, context="", min_observations=1, carry="2h")
    table = getattr(study, f"{name}_sweep")(steps)
    assert table[name].to_list() == steps * 2
    figures = ("n", "distinct", "regularity", "diversity", "entropy", "pi_max")
    for row in table.iter_rows(named=True):
        users = streamproc.analyze(frame, tasks=row["task"], **{name: row[name]})
        assert [row[each] for each in figures] == pytest.approx(users.select(figures).mean().row(0))


def test_default_steps_surround_the_settings_and_stop_at_the_datas_pace():
    frame = frame_of(SEQUENCES, step=HOUR // 4).with_columns(lat=pl.col("cell").cast(int) / 500, lon=1.0)
    study = streamproc.study(frame.drop("cell"), tasks="next_cell", window="6h", min_observations=1)
    assert study.slot_sweep()["slot"].to_list() == ["15m", "30m", "1h", "2h", "4h"]
    assert study.grid_sweep()["grid"].to_list() == ["50m", "100m", "200m", "300m", "500m", "1000m"]


def test_thinning_drops_whole_slots():
    stays = {f"u{number}": np.repeat(np.arange(100), 40).tolist() for number in range(10)}
    study = streamproc.study(frame_of(stays, step=HOUR // 4), tasks="next_cell", context="")
    table = study.sparsity_sweep([1, 0.5, 0.2])
    assert table["n"].to_list() == pytest.approx([1000, 500, 200], rel=0.06)
    assert table["stationarity"].to_list() == pytest.approx([0.9, 0.8, 0.55], abs=0.03)


def test_settling_measures_prefixes_of_the_same_users(study):
    for (task,), table in study.settling().group_by("task"):
        sequences = [of_task(cells, task) for cells in SEQUENCES.values()]
        cohort = [cells for cells in sequences if len(cells) >= table["n"].max()]
        assert len(cohort) >= len(sequences) / 2
        assert table["n"].to_list() == [4 * 2**power for power in range(len(table))]
        for row in table[1:].iter_rows(named=True):
            half, whole = (
                [estimators.profile(c[:n]).pi_max for c in cohort] for n in (row["n"] // 2, row["n"])
            )
            assert row["users"] == len(cohort)
            assert row["pi_max"] == pytest.approx(mean(whole))
            assert row["change"] == pytest.approx(median(np.abs(np.subtract(whole, half))))


def test_a_sample_is_of_whole_users_and_no_table_depends_on_the_inputs_order():
    frame = frame_of(wanderers(30))
    one, other = (
        streamproc.study(each, sample=1500)
        for each in (frame, frame.sample(fraction=1, shuffle=True, seed=0))
    )
    sampled = one.sparsity_sweep([1]).row(0, named=True)
    assert 1500 <= sampled["users"] * sampled["n"] < 1700
    assert sampled["coverage"] == 1
    assert one.components()["users"].to_list() == [30, 30]
    assert one.backtest().summary["users"][0] == sampled["users"] == one.sampled_users
    for name in TABLES:
        assert_frame_equal(getattr(one, name)(), getattr(other, name)())


def test_bad_rows_are_not_dropped_in_silence():
    with pytest.warns(streamproc.RejectedRowsWarning):
        assert streamproc.study(frame_of({"u": ["A", "B", "", "A"]})).everyone["n"][0] == 3


def test_a_study_of_nobody_has_the_usual_columns(study):
    empty = streamproc.study(frame_of({"u": "ABA"}))
    assert empty.users.is_empty()
    for name in TABLES:
        assert getattr(empty, name)().schema == getattr(study, name)().schema, name


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: streamproc.study(frame, min_coverage=50), "from 0 to 1"),
        (lambda frame: streamproc.study(frame, min_coverage=0.5, slot="none"), "share of slots"),
        (lambda frame: streamproc.study(frame, measures="entropy"), "every measure"),
        (lambda frame: streamproc.study(frame, sample=0), "positive number"),
        (lambda frame: streamproc.study(frame).grid_sweep(), "needs coordinates"),
        (lambda frame: streamproc.study(frame).slot_sweep(["none"]), "give durations"),
        (lambda frame: streamproc.study(frame).sparsity_sweep([2]), "at most 1"),
        (lambda frame: streamproc.study(frame).summary(["entrpy"]), "no measure 'entrpy'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(StreamprocError, match=message):
        call(frame_of({"u": "ABA"}))
