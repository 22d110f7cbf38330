"""A generated population for the dashboard's tests, and a few people whose habits are known."""

from streamproc.analysis.generate import Population
from streamproc.settings.values import DAY, SECOND
from tests.service.hosting import commuter, hourly

NOW = 1_736_074_800
"""11:00 UTC on a Sunday, so a user's last three days have 60 observations."""
FRESH = {"valid_for": "36500d"}
CROWD = 60
USERS = CROWD + 4


def mover(user):
    """Someone who moved house and changed job two days ago."""
    return hourly(user, (["home"] * 14 + ["work"] * 10) * 10 + (["flat"] * 14 + ["shop"] * 10) * 2, NOW)


def crowd():
    return Population(users=CROWD, duration=12 * DAY, end=NOW * SECOND, seed=3).frame()


def events():
    generated = [{**event, "time": int(event["time"].timestamp())} for event in crowd().to_dicts()]
    named = [
        *commuter("commuter", end=NOW),
        *mover("mover"),
        *hourly("wanderer", [f"p{step * step % 211}" for step in range(200)], NOW),
        *hourly("newcomer", ["a", "b", "a"], NOW),
    ]
    return sorted(generated + named, key=lambda event: event["time"])


def settle(service, **options):
    """Send the town to a hosted service, a day at a time, so that forecasts meet their outcomes."""
    everything = events()
    for start in range(0, len(everything), 24 * USERS):
        assert not service.send(everything[start : start + 24 * USERS], **options)["rejected"]
        service.publish()
    return service


def all_pages(service, query="", **options):
    """Every listed user, and the last page."""
    users, after = [], ""
    while True:
        page = service.get(f"/v1/population/users?{query}{after}", **options).json()
        users += page["users"]
        if not page["next"]:
            return users, page
        after = f"&after={page['next']}"
