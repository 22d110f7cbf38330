"""A record means the same in a topic, a request and a file, and a bad one costs only itself."""

import hmac
import json
import random

import pytest

from streamproc.ingest.records import Decoder
from streamproc.settings import Settings
from tests.ingest.reading import NOW, decode, load, reasons, rows

SECONDS = NOW // 10**6
GOOD = {"user": "a", "time": SECONDS, "cell": "b"}
BAD = [
    (b'{"user": "a", "time"', "malformed"),
    (b'{"user": "\xff", "time": 1, "cell": "b"}', "malformed"),
    (b"17", "wrong_type"),
    ({"time": SECONDS, "cell": "b"}, "missing_field"),
    (GOOD | {"time": None}, "missing_field"),
    (GOOD | {"cell": " "}, "missing_field"),
    (GOOD | {"user": True}, "wrong_type"),
    (GOOD | {"cell": ["b"]}, "wrong_type"),
    (GOOD | {"time": {}}, "wrong_type"),
    (GOOD | {"user": "a\0b"}, "bad_id"),
    (GOOD | {"user": "a" * 257}, "bad_id"),
    (GOOD | {"user": 1e17}, "bad_id"),
    (GOOD | {"time": "2999-01-01T00:00:00Z"}, "future_time"),
    (GOOD | {"cell": None, "lat": 91, "lon": 0}, "bad_coordinates"),
    (GOOD | {"cell": None, "lat": 0, "lon": 0.0}, "bad_coordinates"),
    (GOOD | {"cell": None, "lat": "north", "lon": 1}, "wrong_type"),
    (GOOD | {"note": "x" * 10**6}, "too_large"),
    (b'{"note": ' + b"[" * 5000 + b"]" * 5000 + b"}", "too_deep"),
]


def as_bytes(record):
    return record if isinstance(record, bytes) else json.dumps(record).encode()


@pytest.mark.parametrize(("bad", "reason"), BAD, ids=range(len(BAD)))
@pytest.mark.parametrize("neighbours", [1, 20])
def test_every_way_in_rejects_alike(tmp_path, bad, reason, neighbours):
    values = list(map(as_bytes, [*[GOOD] * neighbours, bad, *[GOOD] * neighbours]))
    kept = [("a", NOW, "b")] * 2 * neighbours
    for decoded in (decode(values), Decoder(Settings()).body(b"\n".join(values), NOW)):
        assert (rows(decoded.events), reasons(decoded)) == (kept, [(neighbours, reason)])
    loaded = load(tmp_path, b"\n".join(values))
    assert rows(loaded.events) == kept
    assert [(reject.line, reject.reason) for reject in loaded.summary.rejects] == [(neighbours + 1, reason)]


def test_an_empty_value_or_two_objects_in_one_move_no_other_record():
    decoded = decode([None, b"", as_bytes(GOOD) * 2, GOOD | {"user": "last"}])
    assert reasons(decoded) == [(0, "malformed"), (1, "malformed"), (2, "malformed")]
    assert (rows(decoded.events), decoded.sources.tolist()) == ([("last", NOW, "b")], [3])


@pytest.mark.parametrize("seed", range(5))
def test_a_batch_is_its_records_one_by_one_however_they_are_damaged(seed):
    generator, values = random.Random(seed), []
    kinds = [
        GOOD,
        GOOD | {"user": 7, "time": "2026-03-12T00:09:00Z"},
        {"user": "é", "time": 5.5, "lat": 1.5, "lon": 2},
    ]
    for _ in range(300):
        value = bytearray(as_bytes(generator.choice(kinds)))
        for _ in range(generator.randrange(3)):
            value[generator.randrange(len(value))] = generator.choice(b'"{}[],:0 9e-.\\\xff\0')
        values.append(bytes(value))
    decoder = Decoder(Settings())
    together, alone = decoder.records(values, NOW), [decoder.records([value], NOW) for value in values]
    assert rows(together.events) == [row for each in alone for row in rows(each.events)]
    assert reasons(together) == [(at, why) for at, each in enumerate(alone) for _, why in reasons(each)]
    assert len(together.events) > 50 < len(together.rejects)


@pytest.mark.parametrize("copies", [1, 10])
def test_ids_are_text(copies):
    given = [2367, 2367.0, "2367", " 2367 ", "007", 7, 1.5, "Zoe\u0308", "Zoë", 2**70]
    wanted = ["2367"] * 4 + ["007", "7", "1.5", "Zoë", "Zoë", str(2**70)]
    decoded = decode([GOOD | {"user": each, "cell": each} for each in given * copies])
    assert rows(decoded.events) == [(each, NOW, each) for each in wanted * copies]


def test_the_skew_is_a_limit_to_the_second():
    assert reasons(decode([GOOD | {"time": SECONDS + ahead} for ahead in (600, 601)])) == [(1, "future_time")]


def test_nested_fields_and_contexts():
    records = [
        {"who": {"id": "a"}, "at": SECONDS, "point": [2.3414, 48.8512], "context": {"weather": "rain"}},
        {"who": {"id": "a"}, "at": SECONDS, "point": [2.3414, 48.8512]},
        {"who": "a", "at": SECONDS, "point": [2.3414, 48.8512]},
    ]
    decoded = decode(records, columns="user=who.id,time=at,lon=point.0,lat=point.1", context="weather")
    assert rows(decoded.events) == [("a", NOW, "200m:27190:857", weather) for weather in ("rain", "")]
    assert reasons(decoded) == [(2, "wrong_type")]


def test_a_pseudonym_is_the_documented_hash_and_rejects_then_quote_nothing():
    decoded = decode([GOOD, GOOD | {"time": "soon"}], pseudonym_key="k" * 16)
    assert rows(decoded.events)[0][0] == "p-" + hmac.new(b"k" * 16, b"a", "sha256").hexdigest()[:32]
    assert decoded.rejects[0].record is None
    assert "soon" in decode([GOOD | {"time": "soon"}]).rejects[0].record
