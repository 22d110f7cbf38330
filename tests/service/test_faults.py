"""What befalls a real process."""

import http.client
import resource
import threading
import time
from contextlib import suppress

import psutil
import pytest

from streamproc.analysis.generate import Population
from streamproc.errors import StreamprocError
from streamproc.settings.values import DAY
from tests.service.comparing import bodies, differences
from tests.service.hosting import Hosted, hourly
from tests.serving import Service, eventually

FRAME = Population(users=40, duration=20 * DAY).frame()
BODIES = bodies(FRAME, 40)


def interrupted(service, left, fault):
    """Send from several threads, and let `fault` strike midway. Gives the unacknowledged bodies."""
    acknowledged = set()

    def send(some):
        with suppress(OSError, http.client.HTTPException):
            for body in some:
                if service.post("/v1/events", body).status != 200:
                    return
                acknowledged.add(body)
                if len(acknowledged) >= 60:
                    midway.set()

    midway = threading.Event()
    senders = [threading.Thread(target=send, args=(left[k::4],)) for k in range(4)]
    for sender in senders:
        sender.start()
    assert midway.wait(60)
    fault()
    for sender in senders:
        sender.join()
    assert len(acknowledged) < len(left), "the fault came too late to strike unfinished work"
    return [body for body in left if body not in acknowledged]


def test_nothing_acknowledged_is_lost_to_kill_9_a_torn_segment_or_sigterm(tmp_path):
    with Service(tmp_path, publish_every="50ms") as service:
        left = interrupted(service, BODIES, service.kill)
        journal = max(service.state.glob("*.journal"))
        with journal.open("ab") as file:
            file.write(journal.read_bytes()[:40])
        service.start()
        assert "never acknowledged" in service.log
        assert differences(service, FRAME)

        statuses = []
        left = interrupted(service, left, lambda: statuses.append(service.stop()))
        assert statuses == [0]
        assert '"error"' not in service.log
    with Hosted(tmp_path) as service:
        for body in left:
            service.send(body)
        assert not differences(service, FRAME)


def test_a_full_disk_refuses_events_keeps_answering_and_recovers(tmp_path):
    with Service(tmp_path) as service:
        process, unlimited = psutil.Process(service.process.pid), resource.RLIM_INFINITY
        process.rlimit(resource.RLIMIT_FSIZE, (20_000, unlimited))
        replies = [service.post("/v1/events", body) for body in BODIES[:150]]
        refused = [body for body, reply in zip(BODIES, replies, strict=False) if reply.status == 507]
        assert {reply.status for reply in replies} == {200, 507}
        assert service.estimate("u1")["next_cell"]["n"] == 150 - len(refused)
        assert service.metrics()["streamproc_store_errors_total"] == len(refused)
        assert "no room in" in service.log

        process.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
        service.send(b"".join(refused + BODIES[150:]))
    with Hosted(tmp_path) as service:
        assert not differences(service, FRAME)


def test_a_second_process_on_the_folder_or_the_port_is_refused(tmp_path):
    with Hosted(tmp_path) as first:
        first.send(hourly("u", "AB"))
        for settings, cause in (({}, "in use by another streamproc"), ({"port": first.port}, "--port")):
            printed = Service(tmp_path, **settings).refusal()
            assert cause in printed
            assert "Traceback" not in printed
        assert first.send(hourly("u", "ABC"))["accepted"] == 3


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"slot": "30m"}, "with --slot 1h, and this run has --slot 30m"),
        ({"grid": "1km"}, "with --grid 200m, and this run has --grid 1000m"),
        ({"pseudonym_key": "k" * 32}, "pseudonym"),
    ],
)
def test_other_stored_settings_are_refused_and_the_state_is_kept(tmp_path, changed, message):
    with Hosted(tmp_path) as service:
        service.send(hourly("u", "AB"))
    with pytest.raises(StreamprocError, match=f"{message}.*--state-dir"), Hosted(tmp_path, **changed):
        pass
    with Hosted(tmp_path, window="7d", measures="entropy") as service:
        assert service.estimate("u")["next_cell"]["n"] == 2


def test_a_service_is_alive_but_not_ready_until_its_state_is_read(tmp_path):
    with Hosted(tmp_path) as service:
        service.send(hourly("u", "AB"))
    service = Service(tmp_path)
    try:
        service.start(ready=False)
        seen = []
        while not seen or seen[-1] != 200:
            assert service.get("/healthz").status == 200
            ready = service.is_ready()
            seen.append(service.get("/v1/users/u").status)
            assert seen[-1] == 200 or not ready
            time.sleep(0.01)
        assert set(seen) == {503, 200}
    finally:
        service.kill()


def test_a_write_that_fails_for_another_reason_ends_the_service(tmp_path):
    with Service(tmp_path) as service:
        service.state.rename(tmp_path / "moved")
        assert service.post("/v1/events", hourly("u", "A")).status == 503
        assert service.process.wait(30) == 1
        assert "cannot write to" in service.log


def test_idle_users_are_dropped_and_leave_the_stored_state(tmp_path):
    settings = {"slot": "100ms", "window": "700ms", "publish_every": "20ms", "erase_within": "1s"}
    with Hosted(tmp_path, **settings) as service:
        service.send(hourly("u", "A"))
        assert service.estimate("u")
        eventually(lambda: service.estimate("u") is None)
        eventually(lambda: service.metrics()["streamproc_stored_bytes"] == 0)
