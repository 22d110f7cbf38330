import re

import pytest

from streamproc.errors import StreamprocError
from streamproc.settings import Settings
from streamproc.settings.serving import RIGHTS
from streamproc.web.access import check_exposure
from streamproc.web.app import ROUTES
from tests.service.hosting import Hosted, hourly

TOKENS = {right: f"{right}-0123456789abcdef" for right in RIGHTS}
TOKEN_SETTINGS = {f"{right}_token": token for right, token in TOKENS.items()}
GRANTED_BY = {
    "read": {"read", "trail", "peer"},
    "trail": {"trail", "peer"},
    "write": {"write"},
    "erase": {"erase", "peer"},
    "metrics": {"metrics", "read", "trail", "peer"},
}


def test_every_route_takes_exactly_the_tokens_that_grant_its_right(tmp_path):
    with Hosted(tmp_path, **TOKEN_SETTINGS) as service:
        for route in ROUTES:
            # An unknown parameter ends a stream before it starts, and after its token was checked.
            path = re.sub(r"{.*?}", "x", route.path) + "?unknown=1"

            def status(token, route=route, path=path):
                return service.request(route.method, path, token=token).status

            if route.right is None:
                assert not route.path.startswith(("/v1", "/metrics")), route.path
                assert status(None) not in (401, 403), route.path
                continue
            assert {status(token) for token in (None, "wrong", TOKENS[route.right][:-1], "é")} == {401}
            let_in = {right for right, token in TOKENS.items() if status(token) != 403}
            assert let_in == GRANTED_BY[route.right], route.path


def test_a_right_with_no_token_is_granted_to_nobody(tmp_path):
    with Hosted(tmp_path, write_token=f"{TOKENS['write']} second-0123456789abcdef") as service:
        for token in (TOKENS["write"], "second-0123456789abcdef"):
            assert service.send(hourly("u", "A"), token=token)["accepted"] == 1
        for header in ("Bearer ", "Bearer None", ""):
            assert service.get("/v1/users/u", headers={"Authorization": header}).status == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:6066"},
        {"Host": "localhost.example"},
        {"Host": "127.0.0.1.example"},
        {"Host": "rebound.example", "Origin": "http://rebound.example", "Sec-Fetch-Site": "same-origin"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
    ids=str,
)
def test_other_sites_pages_can_neither_read_write_nor_erase(service, headers):
    service.send(hourly("u", "A"))
    assert service.get("/v1/users/u", headers=headers).status == 403
    assert service.post("/v1/events", hourly("v", "A"), headers=headers).status == 403
    assert service.request("DELETE", "/v1/users/u", headers=headers).status == 403
    assert service.estimate("u")
    assert not service.estimate("v")


def test_own_pages_and_allowed_names_are_let_in(tmp_path):
    with Hosted(tmp_path, allowed_hosts="Proxy.example") as service:
        for host in ("localhost:6066", "[::1]:6066", "127.0.0.1:6066", "proxy.example"):
            headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
            assert service.send(hourly("u", "A"), headers=headers)["accepted"] == 1
        link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
        assert service.get("/openapi.json", headers=link).status == 200


def test_only_loopback_may_go_without_tokens():
    for host in ("0.0.0.0", "::", "192.0.2.1", "worker.example"):
        with pytest.raises(StreamprocError, match="STREAMPROC_READ_TOKEN"):
            check_exposure(Settings.of(host=host))
        check_exposure(Settings.of(host=host, read_token=TOKENS["read"]))


def test_a_weak_token_is_refused_without_being_shown():
    with pytest.raises(StreamprocError, match="STREAMPROC_READ_TOKEN needs at least 16") as refusal:
        Settings.of(read_token="hunter2")
    assert "hunter2" not in str(refusal.value)
    assert TOKENS["read"] not in repr(Settings.of(**TOKEN_SETTINGS))


def test_under_pseudonyms_a_reader_cannot_find_out_whose_is_whose(tmp_path):
    both = "both-0123456789abcdef"
    tokens = TOKEN_SETTINGS | {
        name: f"{TOKEN_SETTINGS[name]} {both}" for name in ("read_token", "write_token")
    }
    with Hosted(tmp_path, pseudonym_key="k" * 32, **tokens) as service:
        service.send(hourly("alice", "AB"), token=TOKENS["write"])
        pseudonym = service.estimate("alice", token=both)["user"]
        assert "alice" not in pseudonym
        assert service.estimate("alice", token=TOKENS["read"]) is None
        assert pseudonym not in service.get("/v1/users/alice/gate", token=TOKENS["read"]).body.decode()
        assert service.estimate(pseudonym, token=TOKENS["read"])["cell"] == "B"
        service.request("DELETE", "/v1/users/alice", token=TOKENS["erase"])
        assert service.estimate(pseudonym, token=TOKENS["read"]) is None
