import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.hosting import Hosted, hourly
from tests.serving import user_path


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def test_an_object_an_array_and_lines_are_all_seen_by_the_next_read(service):
    events = hourly("u", "ABCABCA")
    bodies = [
        (json.dumps(events[0], indent=2).encode(), {}, 1),
        (json.dumps(events[1:3], indent=2).encode(), {}, 3),
        (lines(events[3:5]), {}, 5),
        (gzip.compress(lines(events[5:])), {"Content-Encoding": "gzip"}, 7),
    ]
    for body, headers, total in bodies:
        assert service.send(body, headers=headers)["rejected"] == []
        assert service.estimate("u")["next_cell"]["n"] == total


def test_a_bad_record_costs_only_itself(service):
    good, later = hourly("u", "AB")
    bad = [{"user": "u"}, good | {"time": "2026-02-30T00:00:00Z"}, good | {"time": good["time"] + 86_400}]
    receipt = service.send(lines([good, *bad]) + b"{nonsense\n" + lines([later]))
    assert receipt["accepted"] == 2
    assert [(each["index"], each["reason"]) for each in receipt["rejected"]] == [
        (1, "missing_field"),
        (2, "bad_time"),
        (3, "future_time"),
        (4, "malformed"),
    ]
    assert service.estimate("u")["next_cell"]["n"] == 2
    assert service.metrics()['streamproc_rejects_total{reason="bad_time"}'] == 1


@pytest.mark.parametrize(
    "user", ["007", "Zoë", "a/b", "a%2Fb", "a b+c", "{x}", "..", "a?b#c", "<b>", "u/gate"]
)
def test_any_id_can_be_read_gated_and_erased(service, user):
    service.send(hourly(user, "AB") + hourly("7", "C"))
    assert service.estimate(user)["user"] == user
    assert service.get(user_path(user) + "/gate").json()["reason"] == "warming_up"
    assert service.request("DELETE", user_path(user)).status == 204
    assert service.estimate(user) is None
    assert service.estimate("7")["cell"] == "C"


def test_requests_that_share_a_write_each_get_their_own_refusals(tmp_path):
    with Hosted(tmp_path, max_users=30) as service, ThreadPoolExecutor(16) as pool:
        service.send([hourly(f"old{k}", "A")[0] for k in range(30)])

        def send(k):
            return service.send([{}, *hourly(f"old{k}", "A" * k), *hourly(f"new{k}", "A")])

        for k, receipt in enumerate(pool.map(send, range(30))):
            assert receipt["accepted"] == k
            found = [(each["index"], each["reason"]) for each in receipt["rejected"]]
            assert found == [(0, "missing_field"), (k + 1, "too_many_users")]


def test_a_body_that_is_cut_short_stores_nothing(service):
    body = lines(hourly("u", "AB"))
    with socket.create_connection(("127.0.0.1", service.port)) as connection:
        head = f"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body) + 9}\r\n\r\n"
        connection.sendall(head.encode() + body)
    reply = service.post("/v1/events", body, headers={"Content-Encoding": "gzip"})
    assert reply.status == 400
    assert service.estimate("u") is None


def test_wrong_paths_and_methods_are_explained(service):
    assert "openapi.json" in service.get("/v2/users").json()["error"]
    reply = service.get("/v1/events")
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")
