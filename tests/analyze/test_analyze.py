"""`analyze`, from Python and from the command line."""

import io

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import streamproc
from streamproc.analysis import spill
from streamproc.analysis.generate import Population
from streamproc.cli import main
from streamproc.ingest.files import read
from streamproc.settings import Settings
from streamproc.settings.values import DAY
from tests import naive

FRAME = Population(users=30, duration=3 * DAY, weather=True).frame()


def command(*arguments):
    return CliRunner().invoke(main, ["analyze", *map(str, arguments)], catch_exceptions=False)


def test_a_frame_follows_the_definitions():
    given = {"measures": "all", "context": ["hour", "weather"], "slot": "2h"}
    events = FRAME.select("user", pl.col("time").dt.epoch("us"), "cell", "weather").rows()
    expected = naive.estimates(events, Settings.of(**given))
    table = streamproc.analyze(FRAME, **given)
    assert table.select("user", "task").rows() == sorted(expected)
    for row in table.to_dicts():
        assert not naive.differences(row, expected[row["user"], row["task"]])


def test_a_real_trace_follows_the_definitions(trace):
    settings = Settings.of(**trace.settings, window="2d")
    events = read(trace.path, settings).events
    events = events.take(events.user.codes < 6)
    rows = zip(events.user.texts(), events.time.tolist(), events.cell.texts(), strict=True)
    table = streamproc.analyze(trace.path, **trace.settings, window="2d")
    for (user, task), expected in naive.estimates(rows, settings).items():
        assert not naive.differences(table.filter(user=user, task=task).row(0, named=True), expected)


def test_order_and_repeats_change_nothing(trace):
    frame = pl.read_parquet(trace.path)
    messy = pl.concat([frame, frame.sample(fraction=0.2, seed=1)]).sample(fraction=1, shuffle=True, seed=2)
    assert_frame_equal(
        streamproc.analyze(messy, **trace.settings),
        streamproc.analyze(frame, **trace.settings),
        check_exact=True,
    )


def test_every_source_gives_one_table(tmp_path):
    FRAME.write_csv(tmp_path / "a.csv")
    FRAME.write_ndjson(tmp_path / "a.jsonl")
    FRAME[:500].write_parquet(tmp_path / "a.parquet")
    FRAME[500:].write_parquet(tmp_path / "b.parquet")
    sources = [
        FRAME.to_pandas(),
        tmp_path / "a.csv",
        str(tmp_path / "a.jsonl"),
        list(tmp_path.glob("*.parquet")),
    ]
    for source in sources:
        assert_frame_equal(streamproc.analyze(source), streamproc.analyze(FRAME), check_exact=True)


def test_bad_rows_are_never_dropped_in_silence():
    spoilt = pl.concat([FRAME, FRAME[:1].with_columns(user=pl.lit(None, pl.String))])
    with pytest.warns(streamproc.RejectedRowsWarning, match="1 rejected"):
        assert_frame_equal(streamproc.analyze(spoilt), streamproc.analyze(FRAME))


@pytest.mark.parametrize(
    ("given", "message"),
    [({"slots": "1h"}, "did you mean 'slot'"), ({"measures": "pimax"}, "did you mean pi_max")],
)
def test_a_wrong_setting_is_named(given, message):
    with pytest.raises(streamproc.StreamprocError, match=message):
        streamproc.analyze(FRAME, **given)


def test_events_past_the_memory_limit_give_the_same_table(monkeypatch):
    expected = streamproc.analyze(FRAME, context="weather")
    monkeypatch.setattr(spill, "_LEAST_ROOM", 10_000)
    groups = list(spill.by_whole_users(Population(users=30, duration=3 * DAY).events(100), room=0))
    assert sorted(len(group.user.names) for group in groups) == [1] * 30
    assert_frame_equal(
        streamproc.analyze(FRAME, context="weather", memory_limit="1MB"), expected, check_exact=True
    )


def test_the_command_writes_the_table_and_gives_its_account_apart(tmp_path):
    FRAME.write_csv(tmp_path / "in.csv")
    piped = command(tmp_path / "in.csv", "--tasks", "next_place", "--measures", "entropy")
    assert "Read 2,160 events" in piped.stderr
    assert pl.read_csv(io.StringIO(piped.stdout)).columns[-4:] == ["status", "n", "distinct", "entropy"]
    assert command(tmp_path / "in.csv", "--out", tmp_path / "out.parquet").stdout == ""
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), streamproc.analyze(FRAME))


def test_the_command_never_overwrites_its_input(tmp_path):
    FRAME.write_csv(path := tmp_path / "in.csv")
    result = command(path, "--out", path)
    assert (result.exit_code, len(pl.read_csv(path))) == (1, len(FRAME))
    assert "also an input" in result.stderr
