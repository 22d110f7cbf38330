from datetime import UTC, datetime
from statistics import fmean

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from streamproc.analysis.backtest import backtest
from streamproc.analysis.backtest_steps import steps
from streamproc.analysis.generate import Population
from streamproc.engine import histories
from streamproc.events import Events
from streamproc.ingest.files import read
from streamproc.settings import Settings
from streamproc.settings.values import DAY, HOUR, MINUTE
from tests.commands.running import refusal, run
from tests.serving import Service

TASKS = ("next_cell", "next_place")
PEOPLE = Population(users=8, duration=16 * DAY, every=30 * MINUTE, coverage=0.7, seed=3).frame()
PREDICTED = ("prediction", "confidence", "pi_max", "gate", "explore")


def events_of(frame):
    return Events.of(frame["user"], frame["time"].dt.epoch("us"), frame["cell"])


def steps_of(frame, **settings):
    return pl.concat(steps(events_of(frame), Settings.of(**settings))).sort("user", "task", "index")


def hourly(cells, user="u"):
    times = pl.Series(np.arange(len(cells)) * HOUR + 20_000 * DAY).cast(pl.Datetime("us", "UTC"))
    return pl.DataFrame({"user": user, "time": times, "cell": list(cells)})


def test_there_is_a_row_for_each_observation_after_the_first():
    found = steps_of(pl.concat([hourly("AABAAC"), hourly("Z", "once")]))
    assert found.select("task", "index", pl.col("time").dt.hour(), "actual").rows() == [
        *(("next_cell", index, index, cell) for index, cell in enumerate("ABAAC", 1)),
        ("next_place", 1, 2, "B"),
        ("next_place", 2, 3, "A"),
        ("next_place", 3, 5, "C"),
    ]
    assert found.filter(task="next_place")["prediction"][0] is None


@pytest.mark.parametrize("settings", [{}, {"window": "3d"}, {"slot": "none"}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_changing_later_events_changes_no_earlier_prediction(settings, seed):
    random = np.random.default_rng(seed)
    cut = PEOPLE["time"].dt.truncate("1h")[int(random.integers(len(PEOPLE) // 3, len(PEOPLE) // 2))]
    later = pl.col("time") >= cut
    # Other places, some never seen, and fewer of them; the times of the slots that remain stay as they were.
    changed = PEOPLE.with_columns(
        cell=pl.when(later)
        .then(pl.col("cell").shuffle(seed) + pl.Series(random.choice(["", "x"], len(PEOPLE))))
        .otherwise("cell")
    ).filter(~later | pl.Series(random.random(len(PEOPLE)) < 0.5))

    def until_first_change(frame):
        """With the prediction of each user's first changed cell, which was made before the change."""
        just_before = (pl.col("task") == "next_cell") & (later.cum_sum().over("user", "task") == 1)
        return (
            steps_of(frame, **settings)
            .filter(~later | just_before)
            .select("user", "task", "index", *PREDICTED)
        )

    assert len(until_first_change(PEOPLE)) > 1000
    assert_frame_equal(until_first_change(PEOPLE), until_first_change(changed), check_exact=True)
    assert not steps_of(PEOPLE, **settings)["prediction"].equals(steps_of(changed, **settings)["prediction"])


@pytest.mark.parametrize("window", ["all", "2d"])
def test_the_live_service_and_the_backtest_agree(tmp_path, window):
    settings = {"window": window, "timezone": "Asia/Tokyo", "miss_cost": 15}
    people = PEOPLE.filter(pl.col("user") < "u4", pl.col("time") < datetime(2024, 12, 28, tzinfo=UTC))
    expected = steps_of(people, **settings)
    compared, standing = 0, {}
    with Service(tmp_path, **settings) as service:
        for (slot,), arriving in people.group_by(pl.col("time").dt.truncate("1h"), maintain_order=True):
            for step in expected.filter(time=slot).to_dicts():
                live = standing[step["user"]][step["task"]]
                assert [live[name] for name in PREDICTED] == [step[name] for name in PREDICTED]
                compared += 1
            service.send(arriving.write_ndjson().encode())
            standing |= {user: service.estimate(user) for user in arriving["user"].unique()}
    assert compared == len(expected) > 400
    assert {"act", "hold"} <= set(expected["gate"])


def calibration_error(pairs):
    bins = [[pair for pair in pairs if min(int(pair[0] * 10), 9) == each] for each in range(10)]
    return sum(abs(sum(chance - hit for chance, hit in each)) for each in bins) / len(pairs)


def scores_by_definition(rows, miss_cost, hold_cost):
    def cost(acts):
        return fmean(
            (row["prediction"] != row["actual"]) * miss_cost if row["prediction"] and acts(row) else hold_cost
            for row in rows
        )

    def pairs(name):
        return [(row[name] or 0, row["prediction"] == row["actual"]) for row in rows]

    return {
        "users": len({row["user"] for row in rows}),
        "scored": len(rows),
        "accuracy": fmean(row["prediction"] == row["actual"] for row in rows),
        "pi_max": fmean(row["pi_max"] for row in rows),
        "calibration_error": calibration_error(pairs("confidence")),
        "calibration_error_pi_max": calibration_error(pairs("pi_max")),
        "calibration_error_explore": calibration_error([(row["explore"] or 0, row["novel"]) for row in rows]),
        "cost_never": hold_cost,
        "cost_always": cost(lambda row: True),
        "cost_pi_max": cost(lambda row: row["n"] >= 24 and (1 - row["pi_max"]) * miss_cost < hold_cost),
        "cost_confidence": cost(lambda row: row["gate"] == "act"),
        "acted": fmean(row["gate"] == "act" for row in rows),
    }


@pytest.mark.parametrize(("window", "miss_cost", "hold_cost"), [("all", 20, 10), ("4d", 9, 3)])
def test_scores_are_those_of_the_definitions(monkeypatch, window, miss_cost, hold_cost):
    given = {"window": window, "miss_cost": miss_cost, "hold_cost": hold_cost}
    scored = steps_of(PEOPLE, **given).filter(pl.col("index") >= 24)
    monkeypatch.setattr(histories, "_STEPS_PER_CHUNK", 1000)
    found = backtest(events_of(PEOPLE), Settings.of(**given))
    for task in TASKS:
        expected = scores_by_definition(scored.filter(task=task).to_dicts(), miss_cost, hold_cost)
        assert found.summary.filter(task=task).select(*expected).to_dicts() == [pytest.approx(expected)]
        for each in found.reliability.filter(task=task, forecast="confidence").to_dicts():
            chance = pl.col("confidence").fill_null(0)
            rows = scored.filter(chance.is_between(each["low"], each["high"], "left"), task=task)
            assert (each["count"], each["observed"]) == (len(rows), pytest.approx(rows["hit"].mean()))


def test_a_place_is_novel_again_once_it_has_left_the_window():
    cells = "X" + "AB" * 4 + "X" + "AB" * 40 + "X"
    for window, expected in (("all", [1, 2]), ("1d", [1, 2, 90])):
        found = steps_of(pl.concat([hourly(cells, "another"), hourly(cells)]), window=window)
        assert found.filter("novel", user="u", task="next_cell")["index"].to_list() == expected


def test_an_observation_after_a_long_gap_is_marked_as_expired():
    found = steps_of(hourly("A" * 10)[[0, 1, 3, 7, 8]], tasks="next_cell")
    assert found["expired"].to_list() == [False, False, True, False]


def test_pi_max_overstates_accuracy_on_real_traces_and_the_confidence_does_not(trace):
    settings = Settings.of(**trace.settings)
    for row in backtest(read([trace.path], settings).events, settings).summary.to_dicts():
        assert row["pi_max"] > row["accuracy"] + 0.05
        assert row["calibration_error"] < row["calibration_error_pi_max"] / 3
        assert row["cost_confidence"] < row["cost_pi_max"]


def test_the_command_prints_scores_and_writes_every_prediction(tmp_path):
    PEOPLE.write_csv(source := tmp_path / "events.csv")
    printed = run(
        "backtest", source, "--predictions", tmp_path / "p.parquet", "--out", tmp_path / "s.csv"
    ).stdout
    columns = ("user", "task", "index", "time", "prediction", "actual", "confidence", "pi_max", "gate")
    expected = steps_of(PEOPLE).select(columns).cast({"gate": pl.String})
    assert_frame_equal(pl.read_parquet(tmp_path / "p.parquet"), expected, check_row_order=False)
    summary = pl.read_csv(tmp_path / "s.csv")
    assert summary["task"].to_list() == list(TASKS)
    for figure in summary.select("accuracy", "calibration_error", "cost_pi_max", "cost_confidence").row(1):
        assert f"{figure:.3f}" in printed
    assert " 0.2-0.3 " in printed
    assert printed == run("backtest", source).stdout


def test_predictions_on_standard_output_keep_formulas_as_text(tmp_path):
    hourly(["=1+1", "@x", "=1+1"], "+4477").write_csv(source := tmp_path / "events.csv")
    result = run("backtest", source, "--predictions", "-", "--tasks", "next_place")
    written = pl.read_csv(result.stdout_bytes)
    assert written.select("user", "prediction", "actual").row(1) == ("'+4477", "'=1+1", "'=1+1")
    assert "nothing to score" in result.stderr


def test_outputs_cannot_replace_inputs_or_each_other(tmp_path):
    PEOPLE.write_csv(source := tmp_path / "events.csv")
    assert "also an input" in refusal("backtest", source, "--predictions", source)
    assert "own file" in refusal("backtest", source, "--predictions", "-", "--out", "-")
