import asyncio
import itertools
import random
import re
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
import pytest

from tests.service.hosting import HOUR, Hosted, commuter, hourly

PAGE = (Path(__file__).parents[2] / "docs" / "gate.md").read_text()


def example(name):
    """A program of the docs page."""
    return re.search(rf"```python\n(# {name}\n.*?)```", PAGE, re.DOTALL)[1]


def defined_by(name):
    names = {"__name__": "example"}
    exec(example(name), names)
    return names


def crowd():
    """Users from steady to erratic, and one each who is stale and new."""
    rng = random.Random(1)
    events = commuter("stale", end=int(time.time()) - 3 * HOUR) + hourly("new", "AAAA")
    for k in range(60):
        cells = [rng.choice("ABCDEF") if rng.random() < k / 50 else "AAAB"[at % 4] for at in range(150)]
        events += hourly(f"u{k}", cells)
    return events


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Hosted(tmp_path_factory.mktemp("gate")) as hosted:
        hosted.send(crowd() + commuter("steady"))
        yield hosted


USERS = ["stale", "new", "nobody", *(f"u{k}" for k in range(60))]


def ask(service, users=USERS, **terms):
    return service.post("/v1/gate", {"users": users, **terms}).json()["decisions"]


def test_a_steady_user_is_acted_on_with_the_estimates_own_figures(service):
    estimate = service.estimate("steady")
    decision = service.get("/v1/users/steady/gate?miss_cost=30&load=0.4").json()
    assert (decision["gate"], decision["reason"], decision["prediction"]) == ("act", "confident", "home")
    for name in ("prediction", "confidence", "explore"):
        assert decision[name] == estimate["next_cell"][name]
    assert (decision["as_of"], decision["expires"]) == (estimate["as_of"], estimate["expires"])
    assert decision["expected_cost"] == pytest.approx((1 - decision["confidence"]) * 30 * 0.85)
    assert [place["cell"] for place in decision["places"]] == ["home", "work"]


def test_the_stale_the_new_and_the_unknown_are_held_even_when_a_miss_is_free(service):
    assert service.estimate("stale")["next_cell"]["gate"] == "act"
    stale, new, nobody = ask(service, USERS[:3], miss_cost=0, load=0)
    assert (stale["gate"], stale["reason"], stale["prediction"], stale["places"]) == (
        "hold",
        "expired",
        None,
        [],
    )
    assert (new["gate"], new["reason"]) == ("hold", "warming_up")
    assert (nobody["gate"], nobody["reason"]) == ("hold", "unknown_user")


def test_an_act_turns_to_hold_when_the_estimate_expires(tmp_path):
    with Hosted(tmp_path, valid_for="1h") as service:
        service.send(commuter("u", end=time.time() - HOUR + 1))
        assert service.get("/v1/users/u/gate").json()["gate"] == "act"
        time.sleep(1)
        assert service.get("/v1/users/u/gate").json()["reason"] == "expired"


def test_without_terms_the_gate_is_the_published_one(service):
    for task in ("next_cell", "next_place"):
        for decision in ask(service, USERS[3:], task=task):
            assert decision["gate"] == service.estimate(decision["user"])[task]["gate"]


def test_the_documented_consumer_applies_the_same_rule(service):
    should_act = defined_by("consumer.py")["should_act"]
    estimates = [service.estimate(user) for user in USERS]
    reasons = set()
    for task, miss_cost, load in itertools.product(("next_cell", "next_place"), (13, 20, 60), (0, 0.5, 1)):
        terms = {"task": task, "miss_cost": miss_cost, "hold_cost": 9, "load": load}
        decisions = ask(service, **terms)
        assert [each["gate"] for each in decisions] == [
            "act" if should_act(estimate, **terms) else "hold" for estimate in estimates
        ]
        reasons |= {each["reason"] for each in decisions}
    assert reasons >= {"confident", "idle_enough", "too_busy", "uncertain"}


def test_the_batch_form_gives_the_single_forms_answers_in_order(service):
    users = [*reversed(USERS), "u1", 7]
    singly = [service.get(f"/v1/users/{user}/gate?task=next_place&hold_cost=12").json() for user in users]
    assert ask(service, users, task="next_place", hold_cost=12) == singly
    assert ask(service, []) == []


@pytest.mark.parametrize(
    "query",
    ["load=2", "load=nan", "miss_cost=-1", "miss_cost=inf", "hold_cost=x", "task=soon", "miss-cost=5"],
)
def test_bad_terms_are_refused_by_name(service, query):
    reply = service.get(f"/v1/users/steady/gate?{query}")
    assert reply.status == 400
    assert query.partition("=")[0] in reply.json()["error"]


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b"[" * 100_000, {"users": ["u"] * 10_001}], ids=range(5)
)
def test_a_bad_batch_is_refused(service, body):
    assert service.post("/v1/gate", body).status == 400


def test_the_documented_list_has_the_share_of_new_places_that_explore_gives(service):
    mix, rng = defined_by("mix.py")["mix"], random.Random(2)
    familiar, new = ["old"] * 5, ["new"] * 5
    for explore in (0, 0.03, 0.5, 1):
        lists = [mix(familiar, new, explore, 5, rng) for _ in range(4000)]
        assert {len(each) for each in lists} == {5}
        assert sum(each.count("new") for each in lists) / 20_000 == pytest.approx(explore, abs=0.01)
    assert mix(["old"], new, 0, 3) == ["old", "new", "new"]
    assert mix(familiar, ["new"], 1, 3) == ["old", "old", "new"]

    program = [sys.executable, "-c", example("mix.py"), service.url, "u30"]
    shown = subprocess.run(program, capture_output=True, text=True, check=True).stdout
    assert abs(shown.count("new-") - 10 * service.estimate("u30")["next_place"]["explore"]) < 1


def test_single_questions_that_come_together_each_get_their_own_terms(service):
    rng = random.Random(2)
    paths = [
        f"/v1/users/{rng.choice(USERS[:12])}/gate?task={rng.choice(['next_cell', 'next_place'])}"
        f"&miss_cost={rng.randrange(60)}{rng.choice(['', '&load=0', '&load=0.7'])}"
        for _ in range(300)
    ]

    async def all_at_once():
        async with aiohttp.ClientSession(service.url, connector=aiohttp.TCPConnector(limit=0)) as session:
            return [await reply.json() for reply in await asyncio.gather(*map(session.get, paths))]

    assert asyncio.run(all_at_once()) == [service.get(path).json() for path in paths]
