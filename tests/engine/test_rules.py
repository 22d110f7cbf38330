"""An estimate is a function of one user's events and the settings, and of nothing else."""

import json
import random

import pytest

from streamproc.engine import Budget
from streamproc.engine.histories import Histories
from streamproc.settings import Settings
from tests import naive
from tests.engine.streams import (
    HOUR,
    MINUTE,
    START,
    Service,
    columns,
    disordered,
    finished,
    hourly,
    random_events,
    rows,
)

VARIANTS = [
    {},
    {"window": "2d"},
    {"window": "30h", "hop": "50m", "slot": "30m"},
    {"window": "2d", "carry": "2h"},
    {"slot": "none", "window": "1d"},
    {"slot": "20m", "ping_pong": "25m"},
    {"slot": "none", "ping_pong": "2m", "window": "2d"},
    {"window": "2d", "ping_pong": "1h", "carry": "3h"},
    {"window": "3d", "measures": "all", "context": "hour,weekday,weather", "timezone": "Europe/Paris"},
    {"measures": "all", "context": "weather", "carry": "4h", "tasks": "next_place", "convention": "fastmob"},
    {"measures": "entropy,pi_max", "tasks": "next_place"},
]


@pytest.fixture(params=VARIANTS, ids=lambda given: ",".join(f"{key}={value}" for key, value in given.items()))
def settings(request):
    return Settings.of(**request.param)


@pytest.mark.parametrize("seed", range(3))
def test_a_finished_history_follows_the_definitions(settings, seed):
    generator = random.Random(seed)
    events = random_events(generator)
    found, expected = finished(disordered(generator, events), settings), naive.estimates(events, settings)
    assert found.keys() == expected.keys()
    for key, row in found.items():
        assert not naive.differences(row, expected[key]), key


@pytest.mark.parametrize("seed", range(6))
def test_the_live_engine_equals_a_file_at_every_stop(settings, seed):
    generator = random.Random(seed)
    events = disordered(generator, random_events(generator))
    budget = Budget(settings.changed(memory_limit="1MB" if seed == 5 else None))
    service, sent = Service(settings, budget=budget), 0
    while sent < len(events):
        count = generator.choice([1, 1, 2, 5, 40])
        assert service.apply(events[sent : sent + count]) == []
        sent += count
        match generator.randrange(5):
            case 0:
                assert service.settled() == finished(events[:sent], settings)
            case 1:
                service.publish(limit=1)
            case 2:
                service.engine.estimates(["u0", "u2"])
    assert service.settled() == finished(events, settings)
    assert bool(service.engine.evictions) == (seed == 5)


@pytest.mark.parametrize("seed", range(2))
def test_a_snapshot_restores_everything(settings, seed):
    generator = random.Random(seed)
    events = disordered(generator, random_events(generator))
    before, after = Service(settings), Service(settings)
    before.apply(events[:150])
    before.publish(limit=2)
    for batch in before.engine.snapshot(max_rows=40):
        assert len(batch.events) <= 40
        after.engine.apply(batch, 1, limited=False)
    after.apply(events[150:])
    assert after.settled() == finished(events, settings)


@pytest.mark.parametrize("given", [{}, {"window": "1d"}, {"window": "1d", "carry": "3h"}, {"slot": "none"}])
def test_stepwise_estimates_are_those_of_each_prefix(given):
    settings = Settings.of(**given)
    events = random_events(random.Random(3), users=2, each=150)
    checked = 0
    for _, estimates in Histories(columns(events), settings).stepwise():
        for row in estimates.table().to_dicts()[::5]:
            known = [event for event in events if naive.moment(event[1]) <= row["as_of"]]
            expected = finished(known, settings)[row["user"], row["task"]]
            if expected["as_of"] == row["as_of"]:  # Not a carried slot.
                assert row == expected
                checked += 1
    assert checked > 20


def test_a_window_that_outgrows_narrow_fields_and_shrinks_again():
    settings = Settings.of(slot="1m", window="3d", hop="1d")
    generator = random.Random(1)
    times = [*range(5000), *range(9000, 9100)]
    events = [("busy", START + minute * MINUTE, str(generator.randrange(50)), "") for minute in times]
    service = Service(settings)
    for end in range(150, len(events) + 1, 150):
        service.apply(events[end - 150 : end])
        assert service.settled() == finished(events[:end], settings)


def test_many_users_in_chunks_on_threads():
    settings = Settings.of()
    one = random_events(random.Random(2), users=1, each=300)
    events = [(f"u{user}", *event[1:]) for event in one for user in range(400_000 // len(one))]
    expected, found = finished(one, settings), finished(events, settings)
    assert len(found) == 2 * (400_000 // len(one))
    assert all(row | {"user": "u0"} == expected["u0", task] for (_, task), row in found.items())


def test_a_slot_keeps_the_greatest_time_and_then_the_greatest_cell():
    events = [("u", START + 5, "b", ""), ("u", START + 5, "a", ""), ("u", START + 4, "z", "")]
    assert finished(events, Settings.of())["u", "next_cell"]["cell"] == "b"


def test_times_before_1970_and_far_ahead():
    settings = Settings.of(window="2d", context="hour,weekday", timezone="Asia/Kathmandu")
    events = hourly("old", "ABCAB" * 20, -50 * HOUR) + hourly("far", "ABCAB" * 20, 7 * 10**15)
    service = Service(settings)
    service.apply(events)
    for key, expected in naive.estimates(events, settings).items():
        assert not naive.differences(service.settled()[key], expected)


def test_documents_hold_what_the_table_holds():
    service = Service(Settings.of(context="weather"))
    service.apply(hourly('Zoë "7"', "ABCAB" * 6))
    estimates = service.engine.publish(1)
    document = json.loads(*estimates.documents())
    assert (document["schema"], document["user"], document["as_of"]) == (1, 'Zoë "7"', "2024-03-22T11:00:00Z")
    for (_, task), row in rows(estimates).items():
        assert document[task] == {name: row[name] for name in document[task]}
        assert document[task]["status"] == "ok"
