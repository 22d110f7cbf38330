"""Several workers as one service."""

import signal

import pytest

from tests.chaos.traps import Dam
from tests.kafka.crowd import Crowd
from tests.kafka.site import PATIENCE, first_difference
from tests.serving import eventually, user_path

pytestmark = pytest.mark.kafka


def answers(worker, users):
    return {user: worker.estimate(user) for user in users}


def test_workers_share_the_load_and_any_answers_for_any_user(site):
    tokens = {f"{right}_token": f"the-{right}-token-of-the-test" for right in ("read", "write", "peer")}
    site.settings |= tokens | {"session_timeout": "10s"}
    first, second = site.start(2)
    crowd = Crowd()
    first.send(crowd.hours(15), token=tokens["write_token"])
    site.produce(crowd.hours(15))
    expected = site.expected(crowd.frame())
    site.await_published(expected)
    assert sorted(first.owned + second.owned) == [0, 1, 2, 3] and len(first.owned) == 2
    for worker in (first, second):
        found = {user: worker.estimate(user, token=tokens["read_token"]) for user in site.published()}
        assert first_difference(found, expected.to_dicts()) is None
        assert 0 < worker.metrics(token=tokens["read_token"])["streamproc_users"] < len(found)
        assert worker.estimate("nobody", token=tokens["read_token"]) is None


def test_a_standby_follows_and_takes_over(site):
    first, second = site.start(2)
    crowd = Crowd()
    site.produce(crowd.hours(30))
    expected = site.expected(crowd.frame())
    site.await_published(expected)
    assert second.assignment()[1] == first.owned
    eventually(lambda: second.metrics()["streamproc_standby_lag_segments"] == 0, PATIENCE, "the standby")
    first.kill()
    site.settle()
    assert first_difference(answers(second, site.published()), expected.to_dicts()) is None


def test_sigterm_publishes_commits_and_leaves(site):
    site.settings |= {"publish_every": "1h", "session_timeout": "20s"}
    worker = site.worker(forked=False).start()
    crowd = Crowd()
    site.produce(crowd.hours(30))
    eventually(lambda: worker.metrics()["streamproc_events_total"] == len(crowd.events), PATIENCE, "intake")
    assert not site.published()
    assert worker.stop() == 0
    assert first_difference(site.published(), site.expected(crowd.frame()).to_dicts()) is None
    assert site.waiting() == site.client.members(site.name) == site.client.members(f"{site.name}-intake") == 0
    assert "Traceback" not in worker.log and '"error"' not in worker.log


def test_a_worker_that_wakes_gives_no_stale_answer(site):
    sleeper, other = site.start(2)
    crowd = Crowd()
    site.produce(crowd.hours(10))
    site.await_published(site.expected(crowd.frame()))
    before = site.published()
    sleeper.process.send_signal(signal.SIGSTOP)
    site.produce(crowd.hours(10))
    site.await_published(site.expected(crowd.frame()))
    after = site.published()
    user = next(
        u for u in before if site.partition_of(u) in sleeper.owned and before[u]["as_of"] != after[u]["as_of"]
    )
    sleeper.process.send_signal(signal.SIGCONT)

    def answers_again():
        reply = sleeper.get(user_path(user))
        assert reply.status == 503 or reply.json()["as_of"] == after[user]["as_of"]
        return reply.status == 200

    eventually(answers_again, PATIENCE, "an answer")
    assert other.is_alive


def test_a_worker_is_not_ready_until_it_has_recovered(site):
    (worker,) = site.start()
    crowd = Crowd()
    worker.send(crowd.hours(10))
    site.await_published(site.expected(crowd.frame()))
    worker.stop()
    gate = site.folder / "gate"
    gate.touch()
    worker.prepare = Dam("recovering", gate)
    worker.start(ready=False)
    eventually(lambda: b"recovering" in worker.get("/readyz").body, PATIENCE, "recovery to start")
    assert worker.get("/healthz").status == 200
    assert worker.get(user_path("person-0001")).status == worker.get("/readyz").status == 503
    gate.unlink()
    assert worker.wait_ready().estimate("person-0001")["as_of"] == site.published()["person-0001"]["as_of"]


def test_records_that_faust_drops_are_read_again(site):
    crowd = Crowd()
    for _ in range(2):
        worker = site.worker()
        worker.prepare = drop_every_other_delivery
        worker.start()
        for _ in range(3):
            worker.send(crowd.hours(3))
        site.await_published(site.expected(crowd.frame()))
        assert worker.metrics()["streamproc_records_refetched_total"] > 0
        worker.stop()


def drop_every_other_delivery():
    from streamproc.kafka.group import Group

    deliver = Group._deliver

    async def lossy(self, message, offer):
        if message.offset % 2:
            await deliver(self, message, offer)

    Group._deliver = lossy
