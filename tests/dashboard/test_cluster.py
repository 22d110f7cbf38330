"""Two workers on real Kafka, against one service that holds everyone."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.town import FRESH, USERS, all_pages, events
from tests.kafka.fixtures import broker, site  # noqa: F401
from tests.kafka.site import PATIENCE
from tests.serving import eventually

pytestmark = [pytest.mark.kafka, pytest.mark.browser]

TOTALS = ("users", "events", "gates", "changed", "distributions")


def totals(service, task="next_cell"):
    summary = service.get(f"/v1/population?task={task}").json()
    return {name: summary[name] for name in TOTALS}


def ranking(service, query):
    """Users who tie may come in either order."""
    users = all_pages(service, f"limit=9&{query}")[0]
    return [each["pi_max"] for each in users], {each["user"]: each | {"cursor": None} for each in users}


def test_two_workers_add_up_to_one_and_a_missing_worker_shows(site, town, page):  # noqa: F811
    # The group must not notice the loss before the page has.
    first, second = site.start(2, session_timeout="120s", broker_timeout="6m", **FRESH)
    site.produce([*events(), b"not an event"])
    wanted = totals(town)
    eventually(lambda: totals(first) == wanted, PATIENCE, "the totals")

    for worker in (first, second):
        assert totals(worker, "next_place") == totals(town, "next_place")
        for query in ("order=least_predictable", "order=changed", "search=u1"):
            assert ranking(worker, query) == ranking(town, query)
        for path in ("/v1/users/mover/profile", "/v1/users/mover/trail"):
            assert worker.get(path).json() == town.get(path).json()
    summary = first.get("/v1/population").json()
    own, other = summary["workers"]
    assert (own["url"], other["url"], summary["rejects"]) == (first.url, second.url, {"malformed": 1})
    assert 0 < own["users"] == USERS - other["users"] < USERS
    eventually(lambda: first.get("/v1/population/history").json()["users"][-1:] == [USERS])

    page.goto(first.url)
    users = page.locator('[data-tile="Users"] .figure')
    expect(users).to_have_text(str(USERS))
    second.kill()
    expect(page.locator("#alerts")).to_contain_text(f"Worker missing. {second.url} does not answer")
    expect(page.get_by_role("row", name=f"127.0.0.1:{second.port}")).to_contain_text("Missing")
    expect(users).to_have_text(str(own["users"]))
    for part in ("history", "calibration", "users"):
        assert first.get(f"/v1/population/{part}").json()["missing"] == [second.url]
