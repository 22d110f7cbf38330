import time
from contextlib import ExitStack
from itertools import islice

from streamproc.web import stream
from tests.service.hosting import HOUR, Hosted, hourly
from tests.serving import eventually
from tests.web.streams import opened

MANY = 6000


def everyone(service, hour):
    """One more event for each of many users, and a publication."""
    moment = int(time.time()) - (9 - hour) * HOUR
    service.send([{"user": f"u{k}", "time": moment, "cell": f"c{hour}"} for k in range(MANY)])
    service.publish()


def test_changes_and_erasures_are_pushed(tmp_path):
    with Hosted(tmp_path, publish_every="20ms") as service, opened(service) as events:
        service.send(hourly("line\u2028break", "AB"))
        assert next(events) == ("estimate", service.estimate("line\u2028break"))
        service.request("DELETE", "/v1/users/line%E2%80%A8break")
        assert next(events) == ("dropped", {"user": "line\u2028break"})


def test_a_reader_may_choose_users_and_begin_with_a_snapshot(service):
    service.send([*hourly("a", "A"), *hourly("b", "B"), *hourly("c", "C")])
    service.publish()
    with opened(service, "user=a&user=c&user=d&snapshot=true") as events:
        assert [data["user"] for _, data in islice(events, 2)] == ["a", "c"]
        service.send([*hourly("b", "XY"), *hourly("d", "XY")])
        service.publish()
        assert next(events)[1]["user"] == "d"


def test_a_reader_that_waits_holds_nothing_up_and_still_gets_each_last_estimate(service):
    with opened(service) as events:
        for hour in range(6):
            everyone(service, hour)
        assert service.metrics()["streamproc_estimates_published_total"] >= 6 * MANY
        current, count = set(), 0
        while len(current) < MANY:
            _, estimate = next(events)
            count += 1
            if estimate["cell"] == "c5":
                current.add(estimate["user"])
        assert count < 4 * MANY


def test_a_reader_that_stalls_is_dropped(service, monkeypatch):
    monkeypatch.setattr(stream, "_STALL_SECONDS", 0.2)
    with opened(service):
        hours = iter(range(9))
        eventually(
            lambda: everyone(service, next(hours)) or service.metrics()["streamproc_stream_overflows_total"]
        )
        eventually(lambda: service.metrics()["streamproc_stream_readers"] == 0)


def test_readers_are_limited_and_one_who_leaves_frees_a_place(service):
    with ExitStack() as readers:
        for _ in range(stream.MOST_READERS):
            readers.enter_context(opened(service))
        assert service.get("/v1/estimates/stream").status == 429
    eventually(lambda: service.metrics()["streamproc_stream_readers"] == 0)


def test_streams_end_with_the_service(tmp_path):
    with ExitStack() as reader:
        with Hosted(tmp_path) as service:
            events = reader.enter_context(opened(service))
        assert list(events) == []
