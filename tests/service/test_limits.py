import gzip
import json
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.service.hosting import Hosted, hourly
from tests.serving import Service

MAX_BODY = 16_000_000
HEADROOM = 600_000_000
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A service with the default limits, which may allocate only so much more than it starts with."""
    with Service(tmp_path_factory.mktemp("limits")) as service:
        service.send(hourly("bystander", "AB" * 20))
        process = psutil.Process(service.process.pid)
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + HEADROOM,) * 2)
        yield service
        assert service.estimate("bystander")["next_cell"]["n"] == 40
        assert "MemoryError" not in service.log


def test_a_body_over_the_limit_is_refused_before_it_is_sent(capped):
    reply = capped.post("/v1/events", b"", headers={"Content-Length": str(10**12)})
    assert (reply.status, "--max-body" in reply.json()["error"]) == (413, True)


def test_bodies_that_inflate_past_the_limit_are_refused(capped):
    inflating = gzip.compress(b" " * 10_000_000) * 200
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(
            lambda path: capped.post(path, inflating, headers=GZIP), ["/v1/events", "/v1/gate"] * 8
        )
        assert {reply.status for reply in replies} == {413}


@pytest.mark.parametrize(
    "body", [b"1\n" * (MAX_BODY // 2), b"[" + b"1," * (MAX_BODY // 2 - 2) + b"1]"], ids="la"
)
def test_a_body_of_millions_of_tiny_records_is_refused(capped, body):
    assert capped.post("/v1/events", body).status == 413


def test_a_full_body_of_bad_records_gets_a_reply_of_bounded_size(capped):
    count = MAX_BODY // 32
    reply = capped.post("/v1/events", b'{"user":"nobody","cell":"here"}\n' * count)
    assert (reply.status, reply.body.count(b'"missing_field"')) == (200, count)
    assert len(reply.body) < 4 * MAX_BODY


def test_a_record_past_a_limit_costs_only_itself(capped):
    [good] = hourly("u", "A")
    nested = json.dumps(good | {"context": {"x": 0}}).replace(": 0", ": " + "[" * 200_000 + "]" * 200_000)
    records = [json.dumps(good | {"pad": "x" * 2_000_000}), nested, json.dumps(good | {"user": "u" * 257})]
    for body in ("\n".join([*records, json.dumps(good)]), f"[{','.join([*records, json.dumps(good)])}]"):
        receipt = capped.send(body.encode())
        assert [each["reason"] for each in receipt["rejected"]] == ["too_large", "too_deep", "bad_id"]
        assert receipt["accepted"] == 1


def test_a_long_address_is_refused(capped):
    assert capped.get("/v1/users/" + "u" * 50_000).status == 400


def test_what_is_refused_at_a_limit_does_not_come_back_after_a_restart(tmp_path):
    start = int(time.time()) - 1000
    busy = [{"user": "busy", "time": start + k, "cell": "A"} for k in range(150)]
    with Hosted(tmp_path, slot="none", max_users=2, max_observations=100) as service:
        receipt = service.send([*busy, *hourly("second", "AB"), *hourly("third", "A")])
        assert [each["reason"] for each in receipt["rejected"]] == ["window_full"] * 50 + ["too_many_users"]
        assert receipt["accepted"] == 102
    with Hosted(tmp_path, slot="none") as service:
        assert service.estimate("busy")["next_cell"]["n"] == 100
        assert service.estimate("second")
        assert service.estimate("third") is None
