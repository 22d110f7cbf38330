"""Times in any spelling, against Python's own calendar."""

import random
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest

from streamproc import StreamprocError
from streamproc.ingest.files import read
from streamproc.settings import Settings
from tests.ingest.reading import decode, load, micros, reasons, rows

_random = random.Random(0)
MINUTES = [
    datetime(2001, 1, 1, tzinfo=UTC) + timedelta(minutes=_random.randrange(13 * 10**6)) for _ in range(300)
]


def times(folder, texts, **settings):
    loaded = load(folder, "\n".join(["user\ttime\tcell", *(f"a\t{text}\tb" for text in texts)]), **settings)
    return loaded.events.time.tolist()


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d %H:%M",
        "%Y/%m/%d %H:%M:%S",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M:%S,000Z",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %H:%M:%S",
        "%-m/%-d/%y %-I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d-%b-%Y %H:%M",
        "%B %-d, %Y at %-I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
    ],
)
def test_spellings(tmp_path, pattern):
    wanted = [micros(each.isoformat()) for each in MINUTES]
    assert times(tmp_path, [each.strftime(pattern) for each in MINUTES]) == wanted


def test_rfc_3339_with_any_offset_and_fraction():
    generator = random.Random(1)
    texts = [
        (each + timedelta(microseconds=generator.randrange(6 * 10**7)))
        .astimezone(timezone(timedelta(minutes=15 * generator.randrange(-48, 56))))
        .isoformat(generator.choice("T "), generator.choice(["seconds", "milliseconds", "microseconds"]))
        for each in MINUTES
    ]
    decoded = decode([{"user": "a", "time": text, "cell": "b"} for text in texts])
    assert decoded.events.time.tolist() == list(map(micros, texts))


@pytest.mark.parametrize("in_a_second", [1, 10**3, 10**6, 10**9])
def test_unix_times_in_any_unit(tmp_path, in_a_second):
    seconds = [int(each.timestamp()) for each in MINUTES]
    given, wanted = [each * in_a_second for each in seconds], [each * 10**6 for each in seconds]
    assert times(tmp_path, given) == wanted
    assert decode([{"user": "a", "time": each, "cell": "b"} for each in given]).events.time.tolist() == wanted
    frame = pl.DataFrame({"time": given}).with_columns(user=1, cell=1)
    assert read(frame, Settings()).events.time.tolist() == wanted


@pytest.mark.parametrize(
    "time",
    [
        "2025-02-29T00:00:00Z",
        "2025-13-01T00:00:00Z",
        "2025-01-01T25:00:00Z",
        "1969-12-31T23:59:59Z",
        -5,
        1e300,
    ],
)
def test_an_impossible_time_is_rejected(time):
    assert reasons(decode([{"user": "a", "time": time, "cell": "b"}])) == [(0, "bad_time")]


def test_the_last_row_of_the_last_file_can_tell_day_from_month(tmp_path):
    (tmp_path / "a.csv").write_text("user,time,cell\n" + "a,03/04/2026 10:00,b\n" * 5000)
    for last, first in (("13/04/2026", "2026-04-03"), ("04/13/2026", "2026-03-04")):
        (tmp_path / "b.csv").write_text(f"user,time,cell\na,{last} 10:00,b\n")
        assert read(tmp_path, Settings()).events.time[0] == micros(f"{first}T10:00")


def test_dates_of_both_orders_are_refused(tmp_path):
    with pytest.raises(StreamprocError, match=r"both day first .* and month first"):
        times(tmp_path, ["13/04/2026 10:00", "04/13/2026 10:00"])


def test_a_record_never_has_its_day_and_month_guessed():
    event = {"user": "a", "time": "03/04/2026 10:00", "cell": "b"}
    assert reasons(decode([event])) == [(0, "bad_time")]
    assert rows(decode([event], time_format="month-first").events)[0][1] == micros("2026-03-04T10:00")


@pytest.mark.parametrize(
    ("text", "time_format"),
    [("03/04/2026 12:00", "day-first"), ("46115,5", "excel"), ("2026.093 12h00", "%Y.%j %Hh%M")],
)
def test_a_stated_format(tmp_path, text, time_format):
    assert times(tmp_path, [text], time_format=time_format) == [micros("2026-04-03T12:00")]


def test_the_zone_applies_only_to_times_that_name_none(tmp_path):
    texts = ["2026-01-10 12:00", "2026-07-10 12:00", "2026-07-10T12:00:00Z", "1783684800"]
    wanted = ["2026-01-10T11:00", "2026-07-10T10:00", "2026-07-10T12:00", "2026-07-10T12:00"]
    assert times(tmp_path, texts, timezone="Europe/Paris") == list(map(micros, wanted))


def test_a_time_that_the_clocks_skip_or_repeat_is_not_guessed():
    texts = ["2025-03-30 02:30", "2025-10-26 02:30", "2025-10-26 03:30"]
    decoded = decode([{"user": "a", "time": text, "cell": "b"} for text in texts], timezone="Europe/Paris")
    assert reasons(decoded) == [(0, "bad_time"), (1, "bad_time")]
