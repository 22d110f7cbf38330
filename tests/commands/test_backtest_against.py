import gzip

import polars as pl
import pytest

from streamproc.analysis.backtest import backtest
from streamproc.analysis.backtest_rival import Rival
from streamproc.analysis.output import write_table
from streamproc.engine import histories
from streamproc.settings import Settings
from tests.commands.running import refusal, run
from tests.commands.test_backtest import PEOPLE, events_of, steps_of

# Ids that a careless reader would take for numbers, and a spreadsheet for formulas.
IDS = {"u1": "007", "u2": "7", "u3": "+4477", "u4": "Zoë"}
EVENTS = PEOPLE.with_columns(pl.col("user").replace(IDS), cell=pl.col("cell").rank("dense").cast(pl.String))
KEYS = ("user", "task", "index", "time")


@pytest.fixture(scope="module")
def ours():
    return steps_of(EVENTS)


@pytest.fixture(scope="module")
def theirs(ours):
    """Right on every third observation, and sure of it."""
    right = pl.col("index") % 3 == 0
    return ours.select(
        *KEYS, prediction=pl.when(right).then("actual").otherwise(pl.lit("0")), confidence=right * 0.75
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    EVENTS.write_parquet(path := tmp_path_factory.mktemp("against") / "events.parquet")
    return path


def compare(path, **given):
    settings = Settings.of(**given)
    return backtest(events_of(EVENTS), settings, Rival(path, settings)).against


def test_both_models_are_scored_on_the_observations_that_the_rival_predicts(
    tmp_path, monkeypatch, ours, theirs
):
    monkeypatch.setattr(histories, "_STEPS_PER_CHUNK", 1000)
    some = (pl.col("user") != "7") & (pl.col("index") % 2 == 0)
    theirs.filter(some).reverse().write_parquet(path := tmp_path / "model.parquet")
    for task in ("next_cell", "next_place"):
        shared = ours.filter(some, pl.col("index") >= 24, task=task)
        own, rival = compare(path).filter(task=task).to_dicts()
        share = (shared["index"] % 3 == 0).mean()
        assert (own["model"], own["scored"]) == ("streamproc", len(shared))
        assert own["accuracy"] == pytest.approx(shared["hit"].mean())
        assert rival == pytest.approx(
            {
                "task": task,
                "model": "model.parquet",
                "scored": len(shared),
                "accuracy": share,
                "pi_max": shared["pi_max"].mean(),
                "calibration_error": 0.25 * share,
                "cost_always": 20 * (1 - share),
                "cost_confidence": 10 * (1 - share),
            }
        )


def as_a_spreadsheet(table, path):
    saved = table.drop("time").rename(lambda name: f"{name.title()} ")
    text = saved.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n", include_bom=True)
    path.write_bytes(text.encode() + b";;;;\r\n\r\n")


SAVED = {
    "own.csv": write_table,
    "own.jsonl": write_table,
    "by-index.parquet": lambda table, path: table.drop("time").write_parquet(path),
    "event-times.csv": lambda table, path: (
        table.drop("index").with_columns(pl.col("time").dt.epoch("s") + 600).write_csv(path)
    ),
    "pandas.csv": lambda table, path: table.cast({"prediction": pl.Float64}).to_pandas().to_csv(path),
    "numbers.json": lambda table, path: table.cast({"prediction": pl.Int32}).write_json(path),
    "spreadsheet.csv": as_a_spreadsheet,
    "twice.tsv.gz": lambda table, path: path.write_bytes(
        gzip.compress(pl.concat([table, table]).write_csv(separator="\t").encode())
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_way_that_a_file_was_saved_changes_nothing(tmp_path, theirs, name):
    theirs.write_parquet(clean := tmp_path / "clean.parquet")
    SAVED[name](theirs, tmp_path / name)
    expected = compare(clean).drop("model").to_dicts()
    assert compare(tmp_path / name).drop("model").to_dicts() == list(map(pytest.approx, expected))


@pytest.mark.parametrize("env", [{}, {"STREAMPROC_PSEUDONYM_KEY": "sixteen-letters-or-more"}])
def test_our_own_predictions_are_level_with_ours(tmp_path, source, env):
    run("backtest", source, "--predictions", own := tmp_path / "own.csv", env=env)
    printed = run("backtest", source, "--against", own, env=env).stdout
    rows = [line.split() for line in printed.partition("Against")[2].splitlines()[2:6]]
    assert rows[0][2:] == rows[1][2:] != rows[2][2:] == rows[3][2:]
    assert printed.count("level with streamproc") == printed.count("does not pass") == 2


def test_a_model_with_no_task_or_confidence_can_pass_the_limit(tmp_path, source, ours):
    perfect = ours.filter(task="next_place").select("user", "index", prediction="actual")
    perfect.write_csv(path := tmp_path / "perfect.csv")
    assert "--tasks" in refusal("backtest", source, "--against", path)
    assert (
        "above Π_max, so it passes"
        in run("backtest", source, "--against", path, "--tasks", "next_place").stdout
    )
    rival = compare(path, tasks="next_place").row(1, named=True)
    assert (rival["accuracy"], rival["calibration_error"], rival["cost_confidence"]) == (1, None, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "cannot be read"),
        ("user,task,index,prediction\n", "predicts none"),
        ("user,task,index,prediction\nnobody,next_cell,30,1\n", "predicts none"),
        ("user,task,index,guess\n7,next_cell,30,1\n", "no column 'prediction'"),
        ("user,task,index,prediction\n7,next_cell,30,1\n7,next,31,1\n", "prediction 2: task is neither"),
        ("user,task,index,prediction\n7,next_cell,30.5,1\n", "index is not a whole number"),
        ("user,task,index,prediction\n,next_cell,30,1\n", "user is missing"),
        ("user,task,time,prediction\n7,next_cell,soon,1\n", "time is no real date"),
        ("user,task,index,prediction,confidence\n7,next_cell,30,1,85\n", "confidence is not from 0 to 1"),
        ("user,task,index,prediction,confidence\n7,next_cell,30,1,high\n", "confidence is not from 0 to 1"),
        ("user,task,index,prediction\n7,next_cell,30,1\n7,next_cell,30,2\n", "prediction 2: another row"),
        ("user,task,index,prediction,actual\n7,next_cell,30,1,elsewhere\n", "`actual` is not"),
        ('{"user": "7", "task": "next_cell", "index": 30, "prediction": ["1", "2"]}', "one value"),
    ],
)
def test_a_file_that_cannot_be_scored_is_refused_with_the_cause(tmp_path, source, text, cause):
    (path := tmp_path / "model.csv").write_text(text)
    assert cause in refusal("backtest", source, "--against", path, "--predictions", tmp_path / "p.csv")
    assert not (tmp_path / "p.csv").exists()
