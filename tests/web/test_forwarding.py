"""Two workers' HTTP layers. Which worker has which user is fixed here; the tests on Kafka move them."""

from contextlib import ExitStack
from itertools import islice

import pytest

from streamproc.service.embedded import Embedded
from tests.service.hosting import Hosted, commuter, hourly
from tests.serving import user_path
from tests.web.streams import opened
from tests.web.test_access import TOKEN_SETTINGS, TOKENS

READ = {"token": TOKENS["read"]}
FAR = "b/é?#%20{x}"


class Half(Embedded):
    """Has the users whose ids start with its letter."""

    letter = other = ""

    def locate(self, user):
        return super().locate(user) if user[:1] in ("", self.letter) else self.other

    def peers(self):
        return [self.other] if self.other else []


@pytest.fixture
def pair(tmp_path):
    """Gives the first worker, the second, and a way to stop the second."""
    with Hosted(tmp_path / "a", Half, **TOKEN_SETTINGS) as near, ExitStack() as stack:
        far = stack.enter_context(Hosted(tmp_path / "b", Half, **TOKEN_SETTINGS))
        near.backend.letter, near.backend.other = "a", far.url
        far.backend.letter, far.backend.other = "b", near.url
        near.send(commuter("a1"), token=TOKENS["write"])
        far.send(commuter(FAR), token=TOKENS["write"])
        yield near, far, stack.close


def test_any_worker_answers_for_any_user(pair):
    near, far, _ = pair
    for path in (user_path(FAR), user_path(FAR) + "/gate?miss_cost=900&task=next_cell", "/v1/users/b404"):
        there, here = far.get(path, **READ), near.get(path, **READ)
        assert (here.status, here.json()) == (there.status, there.json())
    assert near.estimate(FAR, **READ)["user"] == FAR

    assert near.request("DELETE", user_path(FAR), **READ).status == 403
    reply = near.request("DELETE", user_path(FAR), token=TOKENS["erase"])
    assert (reply.status, reply.headers["Streamproc-Held"]) == (204, "true")
    assert far.estimate(FAR, **READ) is None


def test_a_batch_spans_workers_and_holds_those_of_a_missing_one(pair):
    near, _, stop_far = pair

    def reasons():
        reply = near.post("/v1/gate", {"users": [FAR, "a1", "b404"], "miss_cost": 1}, **READ)
        return [(each["user"], each["reason"]) for each in reply.json()["decisions"]]

    assert reasons() == [(FAR, "confident"), ("a1", "confident"), ("b404", "unknown_user")]
    stop_far()
    assert reasons() == [(FAR, "unavailable"), ("a1", "confident"), ("b404", "unavailable")]
    reply = near.get(user_path(FAR), **READ)
    assert (reply.status, reply.headers["Retry-After"]) == (503, "1")


def test_a_request_never_goes_round_in_a_circle(pair):
    near, far, _ = pair
    assert near.get("/v1/users/c1", **READ).status == 503
    assert (
        far.metrics(**READ)[
            'streamproc_http_requests_total{method="GET",route="/v1/users/{user}",status="503"}'
        ]
        == 1
    )


def test_a_worker_with_another_peer_token_is_named(pair, tmp_path):
    near, _, _ = pair
    with Hosted(tmp_path / "c", **TOKEN_SETTINGS | {"peer_token": "x" * 20}) as stranger:
        near.backend.other = stranger.url
        reply = near.get("/v1/users/b1", **READ)
    assert reply.status == 503
    assert "peer token" in reply.json()["error"]


def test_one_stream_covers_both_workers_and_ends_when_one_leaves(pair):
    near, far, stop_far = pair
    near.publish()
    far.publish()
    with opened(near, "snapshot=true", **READ) as events:
        assert {data["user"] for _, data in islice(events, 2)} == {"a1", FAR}
        far.send(hourly("b2", "AB"), token=TOKENS["write"])
        far.publish()
        assert next(events) == ("estimate", far.estimate("b2", **READ))
        stop_far()
        assert list(events) == []
