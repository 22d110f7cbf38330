"""What the live engine publishes, rebuilds, drops and refuses."""

import random

from streamproc.engine import Budget
from streamproc.engine.batch import marker
from streamproc.settings import Settings
from tests.engine.streams import HOUR, MINUTE, START, Service, finished, hourly

DAY = 24 * HOUR
WEEK = Settings.of(window="7d")


def test_only_changed_users_are_published():
    service = Service(WEEK)
    service.apply(hourly("a", "ABAB") + hourly("b", "CDCD"))
    assert service.publish() == ["a", "b"]
    service.apply(hourly("a", "ABAB") + hourly("b", "CDCDC"))
    assert service.publish() == ["b"]
    assert service.publish() == []
    service.engine.republish()
    assert service.publish() == ["a", "b"]


def test_reading_an_estimate_does_not_stand_for_publishing_it():
    service = Service(WEEK)
    service.apply(hourly("a", "ABAB"))
    assert service.engine.estimates(["nobody", "a", "a"]).user.tolist() == ["a"]
    assert service.publish() == ["a"]


def test_only_a_change_to_the_past_costs_a_rebuild():
    service = Service(WEEK)
    for event in hourly("a", "ABCABCABD", START + MINUTE):
        service.apply([event, (*event[:2], "Z", "")])
        service.publish()
    service.apply([("a", START, "loses", "")])
    service.publish()
    assert service.engine.rebuilds == 0
    service.apply([("a", START + 2 * MINUTE, "wins", "")])
    service.publish()
    assert service.engine.rebuilds == 1


def test_a_shuffled_backfill_is_rebuilt_once_a_publish():
    events = hourly("a", "ABCABD" * 25)
    random.Random(0).shuffle(events)
    service = Service(WEEK)
    service.apply(events[:10])
    service.publish()
    for event in events[10:]:
        service.apply([event])
    assert service.settled() == finished(events, WEEK)
    assert service.engine.rebuilds == 1


def test_an_idle_user_is_dropped_after_a_window_and_a_hop_of_wall_time():
    service = Service(WEEK)
    service.apply(hourly("idle", "AB") + hourly("busy", "AB"), arrived=DAY)
    service.apply(hourly("busy", "AB"), arrived=2 * DAY)
    service.engine.expire(9 * DAY - 1)
    assert service.engine.take_dropped() == []
    service.engine.expire(9 * DAY)
    assert service.engine.take_dropped() == ["idle"]
    assert service.engine.users().tolist() == ["busy"]
    assert service.engine.trail("idle") is None


def test_a_replay_forgets_what_idleness_dropped():
    service = Service(WEEK)
    service.apply(hourly("a", "ABAB"), arrived=DAY)
    service.apply(later := hourly("a", "CD", START + DAY), arrived=9 * DAY)
    assert service.settled() == finished(later, WEEK)


def test_an_erasure_keeps_out_what_came_before_it_and_nothing_after():
    service = Service(WEEK, marker_key=b"key")
    old, new, other = hourly("a", "ABAB"), hourly("a", "CD", START + DAY), hourly("b", "AB")
    service.apply(old + other)
    service.publish()
    service.apply(erasures=service.engine.covering({marker("a", b"key"): START}))
    service.apply(old)
    assert "a" not in service.engine
    assert service.engine.erased_rows == 8
    assert service.settled() == finished(other, WEEK)

    restored = Service(WEEK, marker_key=b"key")
    for batch in service.engine.snapshot(100):
        restored.engine.apply(batch, 1)
    restored.apply(old + new)
    assert restored.settled() == finished(new + other, WEEK)


def test_an_erasure_applied_after_later_events_keeps_them():
    service = Service(WEEK)
    service.apply(hourly("a", "ABAB") + (new := hourly("a", "CD", START + DAY)))
    service.publish()
    service.apply(erasures={marker("a", b""): START + DAY - 1})
    assert service.settled() == finished(new, WEEK)


def test_users_past_the_limit_are_refused_across_engines_but_not_in_recovery():
    settings = WEEK.changed(max_users=2)
    budget = Budget(settings)
    first, second = Service(settings, budget=budget), Service(settings, budget=budget)
    first.apply(hourly("a", "A"))
    assert second.apply(hourly("b", "A") + hourly("c", "AB")) == [
        (1, "too_many_users"),
        (2, "too_many_users"),
    ]
    assert second.apply(hourly("b", "AB")) == []
    assert second.apply(hourly("c", "AB"), limited=False) == []
    assert second.publish() == ["b", "c"]


def test_a_full_window_refuses_only_new_observations_of_that_user():
    settings = WEEK.changed(max_observations=3)
    service = Service(settings)
    events = hourly("a", "ABCD") + hourly("b", "AB")
    assert service.apply(events) == [(3, "window_full")]
    assert service.settled() == finished(events[:3] + events[4:], settings)
    assert service.apply(hourly("a", "AB", START + 30 * DAY)) == []


def test_memory_levels_off_even_if_nothing_is_ever_published():
    service, sizes = Service(Settings.of(window="1d")), []
    for day in range(240):
        start = START + day * DAY
        service.apply(
            [
                event
                for user in range(30)
                for event in hourly(str(user), [f"{day}-{user}-{hour}" for hour in range(24)], start)
            ]
        )
        sizes.append(service.engine.bytes)
    assert max(sizes[120:]) < 1.2 * max(sizes[:120])
    assert service.engine.trail("7").cell[-1] == "239-7-23"


def test_closing_frees_the_memory():
    service = Service(WEEK)
    service.apply(hourly("a", "ABAB"))
    service.publish()
    service.engine.close()
    assert service.engine.bytes == 0


def test_nothing_in_gives_nothing_out():
    service = Service(WEEK)
    assert service.apply([]) == []
    assert service.engine.publish(10).documents() == []
    assert list(service.engine.snapshot(10)) == []
    assert service.engine.covering({marker("a", b""): 5}) == {marker("a", b""): 5}
    assert finished([], WEEK) == {}
