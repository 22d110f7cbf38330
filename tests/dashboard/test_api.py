import math
from collections import Counter
from itertools import groupby

import jsonschema
import numpy as np
import pytest

from streamproc.service.census import CONFIDENCE, FORECASTS, HITS, Census
from streamproc.web.dashboard import finding
from streamproc.web.dashboard.explanation import explain
from tests import naive
from tests.dashboard.town import NOW, USERS, all_pages, events, mover
from tests.service.hosting import Hosted, commuter, hourly
from tests.serving import eventually, user_path

TASKS = ("next_cell", "next_place")
READ, TRAIL, WRITE = (f"{right}-0123456789abcdef" for right in ("read", "trail", "write"))
SUMMARIES = [f"/v1/population{rest}" for rest in ("", "/history", "/calibration", "/users")]


@pytest.fixture(scope="module")
def estimates(town):
    return {user: town.estimate(user) for user in {event["user"] for event in events()}}


def warm(estimates, task):
    return {user: each[task] for user, each in estimates.items() if each[task]["status"] == "ok"}


@pytest.mark.parametrize("task", TASKS)
def test_the_summary_agrees_with_each_users_estimate(town, estimates, task):
    summary, warmed = town.get(f"/v1/population?task={task}").json(), warm(estimates, task)
    assert (summary["users"], summary["events"], summary["changed"]) == (USERS, len(events()), 1)
    gates = Counter(each["gate"] for each in warmed.values()) + Counter(warming_up=USERS - len(warmed))
    assert Counter(summary["gates"]) == gates
    for name in ("pi_max", "entropy", "routine_gap"):
        found, values = summary["distributions"][name], [each[name] for each in warmed.values()]
        assert sum(found["counts"]) == len(values)
        assert abs(found["mean"] - np.mean(values)) <= found["width"] / 2
        for key, share in (("p10", 0.1), ("median", 0.5), ("p90", 0.9)):
            assert abs(found[key] - np.quantile(values, share, method="inverted_cdf")) <= found["width"]


def test_history_comes_to_the_present_figures(town):
    summary = town.get("/v1/population").json()

    def has_caught_up():
        history = town.get("/v1/population/history?period=5m").json()
        return (
            history["bands"]["pi_max"]["median"][-1:] == [summary["distributions"]["pi_max"]["median"]]
            and history
        )

    history = eventually(has_caught_up)
    assert {gate: counts[-1] for gate, counts in history["gates"].items()} == summary["gates"]
    assert (history["users"][-1], history["changed"][-1], history["workers"][-1]) == (USERS, 1, 1)
    assert sum(history["events_per_second"]) > 0
    assert set(np.diff(history["time"])) <= {history["step"]}


def test_metrics_give_the_same_census(town, estimates):
    metrics, warmed = town.metrics(), warm(estimates, "next_cell").values()
    for bound in ("0.5", "0.85", "1.0", "+Inf"):
        below = sum(each["pi_max"] <= float(bound) for each in warmed)
        assert metrics[f'streamproc_pi_max_bucket{{le="{bound}",task="next_cell"}}'] == below
    acting = sum(each["gate"] == "act" for each in warmed)
    assert metrics['streamproc_gate_users{gate="act",task="next_cell"}'] == acting
    assert metrics["streamproc_routine_changed_users"] == 1
    top = town.get("/v1/population/calibration").json()["reliability"][-1]
    forecasts, hits, confidence = (
        metrics[f'streamproc_{name}_total{{bin="1.0",task="next_cell"}}']
        for name in ("forecasts", "forecast_hits", "forecast_confidence")
    )
    assert forecasts == top["forecasts"] > 0
    assert (hits / forecasts, confidence / forecasts) == pytest.approx(
        (top["accuracy"], top["confidence"]), abs=1e-4
    )


def test_costs_and_reliability_follow_from_the_outcomes(service):
    # 100 forecasts at 90% with 80 hits, 50 at 60% with 30, and 50 at 20% with 5.
    [census] = (watcher for watcher in service.backend.runtime.watchers if isinstance(watcher, Census))
    outcomes = census.outcomes[0]
    for place, figures in {179: (100, 80, 90), 119: (50, 30, 30), 39: (50, 5, 10)}.items():
        outcomes[[FORECASTS, HITS, CONFIDENCE], place] = figures
    found = service.get("/v1/population/calibration").json()
    assert (found["forecasts"], found["accuracy"], found["confidence"]) == (200, 0.575, 0.65)
    assert (found["calibration_error"], found["threshold"]) == (0.075, 0.5)
    assert found["reliability"][8] == {
        "low": 0.8,
        "high": 0.9,
        "forecasts": 100,
        "confidence": 0.9,
        "accuracy": 0.8,
    }
    assert (found["never"], found["always"]) == ({"acted": 0, "cost": 10}, {"acted": 1, "cost": 8.5})
    assert found["gate"] == found["running_gate"] == {"acted": 0.75, "cost": 6.5}
    assert [found["cost_by_threshold"][step] for step in (0, 100, 150, 200)] == [8.5, 6.5, 7, 10]

    trial = service.get("/v1/population/calibration?miss_cost=40").json()
    assert (trial["threshold"], trial["gate"]) == (0.75, {"acted": 0.5, "cost": 9})
    assert trial["running_gate"] == {"acted": 0.75, "cost": 10.5}
    for query, acted in {"miss_cost=0": 1, "hold_cost=0": 0, "miss_cost=0&hold_cost=0": 0}.items():
        trial = service.get(f"/v1/population/calibration?{query}").json()
        assert (trial["gate"]["acted"], trial["threshold"]) == (acted, 1 - acted)


@pytest.mark.parametrize(("order", "sign"), [("most_predictable", -1), ("least_predictable", 1)])
@pytest.mark.parametrize("task", TASKS)
def test_pages_list_everyone_once_in_order(town, estimates, monkeypatch, task, order, sign):
    monkeypatch.setattr(finding, "_ROWS_IN_A_TURN", 23)
    (users, last), warmed = all_pages(town, f"task={task}&order={order}&limit=7"), warm(estimates, task)
    assert sorted(each["user"] for each in users) == sorted(estimates)
    assert last["total"] == USERS
    limits = [each["pi_max"] for each in users[: len(warmed)]]
    assert limits == sorted(limits, key=lambda limit: sign * limit)
    assert {each["gate"] for each in users[len(warmed) :]} == {"warming_up"}
    for listed in users[: len(warmed)]:
        wanted = {
            name: warmed[listed["user"]][name]
            for name in ("pi_max", "entropy", "routine_gap", "hit_rate", "gate")
        }
        assert {name: listed[name] for name in wanted} == pytest.approx(wanted, abs=1e-3)


def test_users_who_tie_are_not_lost_between_pages(service):
    service.send([event for twin in range(10) for event in commuter(f"twin{twin}", end=NOW)])
    service.publish()
    assert len({each["user"] for each in all_pages(service, "limit=3")[0]}) == 10
    assert service.get("/v1/population/users?limit=10").json()["next"] is None


def test_search_ignores_case_and_puts_an_exact_match_first(town):
    for order in ("most_predictable", "least_predictable"):
        found = [each["user"] for each in all_pages(town, f"search=u1&limit=4&order={order}")[0]]
        assert (found[0], sorted(found[1:])) == ("u1", [f"u1{digit}" for digit in range(10)])
    assert [each["user"] for each in all_pages(town, "search=ANDER")[0]] == ["wanderer"]
    assert all_pages(town, "search=nobody")[1]["total"] == 0
    assert [(each["user"], each["changed"]) for each in all_pages(town, "order=changed")[0]] == [
        ("mover", 0.8)
    ]


def test_an_erased_user_leaves_at_once_and_a_restart_keeps_the_rest(tmp_path):
    with Hosted(tmp_path, publish_every="1h") as service:
        service.send(mover("gone") + mover("stays"))
        service.publish()
        assert service.get("/v1/population").json()["changed"] == 2
        assert service.request("DELETE", user_path("gone")).status == 204
        eventually(lambda: service.get("/v1/population").json()["users"] == 1)
        assert [each["user"] for each in all_pages(service)[0]] == ["stays"]
        assert [service.get(f"/v1/users/gone/{part}").status for part in ("profile", "trail")] == [404, 404]
        before = service.get("/v1/population").json()
    with Hosted(tmp_path) as service:
        service.publish()
        after = service.get("/v1/population").json()
    assert (after["changed"], after["distributions"]) == (1, before["distributions"])


@pytest.mark.parametrize("task", TASKS)
def test_a_profile_follows_the_definitions_through_the_window(town, estimates, task):
    profile, estimate = town.get(f"/v1/users/u7/profile?task={task}").json(), estimates["u7"][task]
    assert profile["measures"] == {name: estimate[name] for name in profile["measures"]}
    assert profile["places"][0] == {"cell": estimate["prediction"], "probability": estimate["confidence"]}
    assert (profile["gate"], profile["expired"]) == (estimate["gate"], False)
    limits = [each["pi_max"] for each in warm(estimates, task).values()]
    below = [np.mean(np.array(limits) < estimate["pi_max"] + shift) for shift in (-0.005, 0.005)]
    assert below[0] <= profile["ranks"]["pi_max"] <= below[1]
    own, course = [event for event in events() if event["user"] == "u7"], profile["course"]
    assert (course["n"][-1], len(course["n"]) <= 120) == (estimate["n"], True)
    for point in range(len(course["n"]) - 1, -1, -12):
        cells = [event["cell"] for event in own if event["time"] < course["time"][point] + 3600]
        cells = cells if task == "next_cell" else [cell for cell, _ in groupby(cells)]
        entropy = naive.entropy(cells)
        assert course["entropy"][point] == pytest.approx(entropy, abs=1e-4)
        assert course["pi_max"][point] == pytest.approx(naive.pi_max(entropy, len(set(cells))), abs=1e-4)


def test_a_window_too_long_for_narrow_fields_has_a_course_and_a_cut_trail(tmp_path):
    with Hosted(tmp_path, slot="none") as service:
        service.send(
            [{"user": "u", "time": NOW - tick, "cell": f"c{tick * tick % 17}"} for tick in range(40_000)]
        )
        profile, trail = (service.get(f"/v1/users/u/{part}").json() for part in ("profile", "trail"))
    assert profile["course"]["entropy"][-1] == pytest.approx(profile["measures"]["entropy"], abs=1e-4)
    assert (trail["total"], len(trail["observations"]), trail["slot"]) == (40_000, 5000, None)
    assert not any(each["first_visit"] for each in trail["observations"])


def test_a_trail_is_in_the_services_zone_with_first_visits_marked(tmp_path):
    with Hosted(tmp_path, timezone="Europe/Paris") as service:
        # The clocks went forward at 01:00 UTC.
        service.send(hourly("u", "abac", 1_711_850_400))
        trail = service.get("/v1/users/u/trail").json()
        assert service.get("/v1/users/u/profile").json()["expired"]
    assert [tuple(each.values()) for each in trail["observations"]] == [
        ("2024-03-31T00:00:00+01:00", "a", True),
        ("2024-03-31T01:00:00+01:00", "b", True),
        ("2024-03-31T03:00:00+02:00", "a", False),
        ("2024-03-31T04:00:00+02:00", "c", True),
    ]


@pytest.mark.parametrize(
    ("ranks", "sentence"),
    [
        (
            (0.926, 0.8, 0.9, 0.5),
            "Easier to predict than 92% of users: "
            "this user keeps to known places and stays put for long spells.",
        ),
        (
            (0.25, math.nan, 0.8, 0.9),
            "Harder to predict than 75% of users: "
            "this user seldom repeats a route, but keeps to known places.",
        ),
        ((0.5, 0.5, 0.6, 0.4), "About as predictable as most users, with no habit that stands out."),
        ((0.5, 0.1, 0.5, 0.5), "About as predictable as most users, though this user is often on the move."),
    ],
)
def test_the_sentence_names_the_habits_that_stand_out(ranks, sentence):
    named = dict(zip(("pi_max", "stationarity", "regularity", "diversity"), ranks, strict=True))
    assert explain(100, 1000, named) == sentence
    assert explain(23, 1000, named).startswith("Too early")
    assert explain(100, 9, named).startswith("Too few")


def test_summaries_need_the_read_token_and_a_trail_its_own(tmp_path):
    with Hosted(tmp_path, read_token=READ, trail_token=TRAIL, write_token=WRITE) as service:
        service.send(commuter("u"), token=WRITE)

        def statuses(path):
            return [service.get(path, token=token).status for token in (None, WRITE, READ, TRAIL)]

        for path in (*SUMMARIES, "/v1/population/share", "/v1/users/u/profile"):
            assert statuses(path) == [401, 403, 200, 200], path
        assert statuses("/v1/users/u/trail") == [401, 403, 403, 200]
        assert statuses("/") == statuses("/assets/main.js") == [200] * 4


def test_under_pseudonyms_a_reader_cannot_search_by_real_id(tmp_path):
    tokens = {"read_token": f"{READ} {WRITE}", "write_token": WRITE}
    with Hosted(tmp_path, pseudonym_key="k" * 32, **tokens) as service:
        service.send(commuter("alice@example.com"), token=WRITE)
        service.publish()
        assert all_pages(service, "search=alice@example.com", token=READ)[0] == []
        [found] = all_pages(service, "search=alice@example.com", token=WRITE)[0]
        assert "alice" not in found["user"]
        [again] = all_pages(service, f"search={found['user'][:-3]}", token=READ)[0]
        assert again["user"] == found["user"]


@pytest.mark.parametrize(
    "path",
    [
        "/v1/population?task=last_cell",
        "/v1/population/history?period=1y",
        "/v1/population/calibration?miss_cost=-1",
        "/v1/population/calibration?hold_cost=nan",
        "/v1/population/users?after=ffffffffffffffff",
        "/v1/population/users?limit=501",
        "/v1/users/u1/trail?limit=0",
    ],
)
def test_a_bad_query_is_refused(town, path):
    reply = town.get(path)
    assert (reply.status, reply.json()["error"][:22]) == (400, "the query is not valid")


def test_a_service_with_one_task_and_few_measures_still_has_a_census(tmp_path):
    with Hosted(tmp_path, tasks="next_place", measures="entropy") as service:
        service.send(hourly("u", "abc" * 20))
        service.publish()
        assert service.get("/v1/population").json()["distributions"]["pi_max"]["median"] > 0.8
        assert service.get("/v1/users/u/profile").json()["places"][0]["cell"] == "a"
        assert "--tasks" in service.get("/v1/population?task=next_cell").json()["error"]


def test_only_the_pages_own_files_are_served(town):
    assert "default-src 'none'" in town.get("/").headers["Content-Security-Policy"]
    for path in ("/assets/../page.py", "/assets/%2e%2e/page.py", "/assets/missing.js"):
        assert town.get(path).status == 404


def test_replies_fit_the_openapi_file_with_users_and_without(town, service):
    document = town.get("/openapi.json").json()
    asked = [(host, path, path) for host in (town, service) for path in SUMMARIES] + [
        (town, f"/v1/users/{user}/{part}", f"/v1/users/{{user}}/{part}")
        for user in ("mover", "newcomer")
        for part in ("profile", "trail")
    ]
    for host, path, pattern in asked:
        schema = document["paths"][pattern]["get"]["responses"]["200"]["content"]["application/json"][
            "schema"
        ]
        jsonschema.validate(host.get(path).json(), schema | {"components": document["components"]})
