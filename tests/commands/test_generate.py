import json
import time

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from streamproc.analysis import generate
from streamproc.analysis.generate import Population
from streamproc.cli import main
from streamproc.events import Events
from streamproc.settings.values import DAY, HOUR, MINUTE

HOUR_OF_DAY = pl.col("time").dt.hour()
WEEKEND = pl.col("time").dt.weekday() > 5
USUAL_CELL = pl.col("cell").mode().min()


def run(*arguments):
    return CliRunner().invoke(main, ["generate", *map(str, arguments)])


def with_homes(frame):
    return frame.join(frame.filter(HOUR_OF_DAY < 5).group_by("user").agg(home=USUAL_CELL), on="user")


def test_a_seed_gives_one_file_that_is_in_the_past(monkeypatch):
    first = run("--users", 5, "--coordinates").stdout
    monkeypatch.setattr(time, "time_ns", lambda: 2 * 10**18)
    assert run("--users", 5, "--coordinates").stdout == first
    assert run("--users", 5, "--coordinates", "--seed", 1).stdout != first
    assert (
        Population(users=1, duration=3650 * DAY, every=DAY).frame()["time"].dt.epoch().max()
        < time.time() * 1e6
    )


def test_a_period_can_end_now():
    before = time.time()
    frame = pl.read_csv(
        run("--users", 120, "--duration", "2h", "--end", "now").stdout_bytes, try_parse_dates=True
    )
    assert before - 31 <= frame["time"].max().timestamp() <= time.time()


def test_each_user_reports_once_an_interval_in_time_order(monkeypatch):
    monkeypatch.setattr(generate, "_BLOCK_EVENTS", 100)
    population = Population(users=37, duration=DAY, every=20 * MINUTE)
    frame = population.frame()
    assert frame["time"].is_sorted()
    assert (
        len(frame)
        == population.size
        == frame.n_unique(["user", pl.col("time").dt.truncate("20m")])
        == 37 * 72
    )


def test_events_and_frames_agree_whatever_the_chunks():
    population = Population(users=30, duration=3 * DAY, weather=True, coverage=0.7)
    chunks = list(population.events(rows=100))
    events, frame = Events.concat(chunks), pl.concat(population.frames(rows=77))
    assert max(map(len, chunks)) == 100
    assert len(events) == pytest.approx(30 * 72 * 0.7, rel=0.05)
    assert np.array_equal(events.time, frame["time"].dt.epoch())
    for name, column in {"user": events.user, "cell": events.cell, **events.context}.items():
        assert column.texts().tolist() == frame[name].to_list()


def test_people_sleep_at_home_work_on_weekdays_and_differ():
    frame = with_homes(Population(users=300).frame()).with_columns(at_home=pl.col("cell") == pl.col("home"))
    assert frame.filter(HOUR_OF_DAY.is_between(2, 5))["at_home"].mean() > 0.9
    assert frame.filter(HOUR_OF_DAY == 13, ~WEEKEND)["at_home"].mean() < 0.25
    assert frame.filter(HOUR_OF_DAY == 13, WEEKEND)["at_home"].mean() > 0.45
    places = frame.group_by("user").agg(pl.col("cell").n_unique())["cell"]
    assert places.min() <= 4 and places.max() >= 30


def test_exploration_slows_and_return_is_preferential():
    frame = Population(users=100, duration=60 * DAY).frame()
    firsts = frame.unique(["user", "cell"], keep="first")["time"].dt.epoch()
    early, late = np.histogram(firsts, bins=2)[0]
    assert 0 < late < 0.7 * early
    stays = frame.filter((pl.col("cell") != pl.col("cell").shift()).over("user"))
    visits = stays.group_by("user", "cell").len().group_by("user").agg(pl.col("len").sort(descending=True))
    ranked = visits.filter(pl.col("len").list.len() > 40)["len"]
    assert ranked.list.get(3).mean() > 4 * ranked.list.get(20).mean()


@pytest.mark.parametrize("changing", [0, 0.3])
def test_the_asked_share_changes_routine(changing):
    population = Population(users=400, changing=changing, changes_between=(0.5, 0.5))
    nights = population.frame().filter(HOUR_OF_DAY < 5)
    homes = nights.group_by("user", pl.col("time").dt.epoch() < population.end - 7 * DAY).agg(USUAL_CELL)
    moved = homes.group_by("user").agg(pl.col("cell").n_unique() == 2)["cell"]
    assert moved.mean() == pytest.approx(changing, abs=0.05)


def test_rain_keeps_people_in():
    frame = with_homes(Population(users=200, duration=60 * DAY, weather=True).frame())
    evenings = frame.filter(HOUR_OF_DAY.is_between(21, 22))
    out = dict(evenings.group_by("weather").agg((pl.col("cell") != pl.col("home")).mean()).rows())
    assert out["rain"] < out["cloudy"] < out["clear"]


def test_json_lines_are_the_services_events(tmp_path):
    run("--users", 2, "--weather", "--out", tmp_path / "events.jsonl")
    text = (tmp_path / "events.jsonl").read_text()
    assert text == run("--users", 2, "--weather", "--jsonl").stdout
    event = json.loads(text.splitlines()[0])
    assert list(event) == ["user", "time", "cell", "context"] and list(event["context"]) == ["weather"]


def test_a_long_period_is_made_lazily():
    assert len(next(Population(duration=18_000 * DAY, every=HOUR).events(rows=10))) == 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--users", "0"], "--users cannot be '0'"),
        (["--end", "soon"], "expected 'now'"),
        (["--duration", "1m"], "no shorter than --every"),
        (["--end", "1970-01-02"], "before 1970"),
        (["--out", "events.txt"], "end its name in .csv"),
    ],
)
def test_bad_flags_get_one_message(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 1 and message in result.stderr
