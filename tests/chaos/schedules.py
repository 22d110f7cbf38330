"""The faults. Each schedule is given a `Run`, whose verdict follows it."""

import json
import time
from signal import SIGCONT, SIGKILL, SIGSTOP

from tests.chaos.traps import Dam

SCHEDULES = {}


def schedule(function):
    SCHEDULES[function.__name__] = function
    return function


@schedule
def kill(run):
    """kill -9 at any moment, twice."""
    run.start(run.random.choice([1, 2, 3]))
    with run.flowing():
        for _ in range(2):
            victim = run.random.choice([each for each in run.alive() if each.owned])
            run.strike(victim.kill, victim)
            run.pause()
            run.start()


@schedule
def kill_in_a_commit(run):
    """kill -9 just before or after one of the steps that make an event safe."""
    steps = ["writing packs", "writing segments", "committing packs", "purging packs", "writing estimates"]
    # The later steps come right after a publication, so the victim freezes there while more events arrive.
    moment = {run.random.choice(["before", "after"]): SIGSTOP}
    victim = run.trapped(run.random.choice(steps), skip=run.random.randrange(3), **moment)
    run.start()
    with run.flowing():
        victim.prepare.arm()
        run.until(lambda: victim.prepare.struck_at, "the trap")
        run.strike(victim.kill, victim)


@schedule
def stale_estimate(run):
    """A worker freezes as it publishes, past the session timeout, and its write lands after all is done."""
    # One that lives on would rejoin and publish all its users anew, which is the easier case.
    victim = run.trapped(
        "writing estimates", before=SIGSTOP, after=run.random.choice([SIGKILL, SIGKILL, None])
    )
    (other,) = run.start()
    with run.flowing():
        victim.prepare.arm()
        run.await_trap(victim)
        run.until(lambda: len(other.owned) == 4, "the other worker to take over")
        run.erase(other)
    run.converge()
    seen = len(run.client.tail(run.estimates))
    final = run.published()

    def stale_landed():
        late = [each for each in run.client.tail(run.estimates)[seen:] if each.value]
        return any(
            json.loads(each.value)["as_of"] != final.get(each.key.decode(), {}).get("as_of") for each in late
        )

    victim.process.send_signal(SIGCONT)
    run.until(stale_landed, "the stale write")


@schedule
def pause(run):
    """A worker freezes at any moment, or with segments to write or purge, and wakes in mid-stream."""
    point = run.random.choice([None, "writing segments", "replacing segments"])
    victim = run.trapped(point, before=SIGSTOP) if point else run.worker().start(ready=False)
    (other,) = run.start()
    with run.flowing():
        if point:
            victim.prepare.arm()
            if point == "replacing segments":
                run.erase(victim)
            run.await_trap(victim)
        else:
            run.strike(lambda: victim.process.send_signal(SIGSTOP), victim)
        run.until(lambda: len(other.owned) == 4 and other.is_ready(), "the other worker to take over")
        run.erase(other)
        run.pause()
        victim.process.send_signal(SIGCONT)
        run.settle()
        assert victim.is_alive, victim.log
    _recover_afresh(run)


@schedule
def join_and_leave(run):
    """Workers join, and others are sent SIGTERM, without waiting for the group to settle."""
    (leaving,) = run.start()
    with run.flowing():
        for _ in range(3):
            joining = run.worker()
            run.strike(lambda joining=joining: joining.start(ready=False))
            run.until(lambda joining=joining: joining.owned, "the new worker's partitions")
            run.pause()
            run.strike(lambda leaving=leaving: run.dismiss(leaving), leaving)
            leaving = joining


@schedule
def more_workers_than_partitions(run):
    """An owner is killed while other workers have nothing to do."""
    run.settings["partitions"] = run.random.choice([1, 2])
    workers = run.start(run.settings["partitions"] + 2)
    with run.flowing():
        assert sum(not each.owned for each in workers) >= 2
        victim = next(each for each in workers if each.owned)
        run.strike(victim.kill, victim)


@schedule
def idle_standby(run):
    """A standby has nothing to fetch for longer than the poll interval, and is then needed."""
    run.settings |= {"partitions": 1, "standbys": 1, "session_timeout": "4s", "broker_timeout": "12s"}
    workers = run.start(3)
    run.feed(20)
    run.converge()
    time.sleep(13)
    assert run.client.members(run.name) == 3
    with run.flowing():
        victim = next(each for each in workers if each.owned)
        standby = next(each for each in workers if each.assignment()[1])
        run.strike(victim.kill, victim)
        run.until(lambda: standby.owned, "the standby to take over")


@schedule
def broker_restart(run):
    """The broker is killed or stopped, and started again. The workers must ride it out."""
    run.settings["broker_timeout"] = "150s"
    run.start(2)
    with run.flowing():
        run.restart_broker(lambda: run.feed(3), run.struck)
        run.settle()


@schedule
def kill_in_recovery(run):
    """The worker that takes over from a killed one is killed before it has read the changelog."""
    (first,) = run.start()
    with run.flowing():
        run.until(lambda: _stored(run) > 30, "some segments")
        run.strike(first.kill, first)
        second = run.trapped("recovering", before=SIGKILL, skip=run.random.randrange(1, 20))
        second.prepare.arm()
        run.await_trap(second)
        assert "ready at" not in second.log
        run.start()


@schedule
def kill_in_a_merge(run):
    """kill -9 when a snapshot is queued, written or in force, and what it replaces is not yet dealt with."""
    point, moment = run.random.choice(
        [("replacing segments", "before"), ("purging segments", "before"), ("purging segments", "after")]
    )
    victim = run.trapped(point, **{moment: SIGKILL})
    run.start()
    with run.flowing():
        victim.prepare.arm()
        # An erasure brings on a merge.
        run.erase(victim)
        run.await_trap(victim)
        starts = run.client.starts(run.topics()[run.changelog])
        assert moment == "after" or not all(starts.values())
    _recover_afresh(run)


@schedule
def failed_changelog_write(run):
    """The broker refuses segments. The workers must exit without committing the packs that they came from."""
    workers = run.start(run.random.choice([1, 2]))
    config = {"cleanup.policy": "delete", "retention.ms": "-1", "max.message.bytes": "100"}
    with run.flowing():
        run.client.configure(run.changelog, config)
        for worker in workers:
            assert worker.process.wait(150) > 0
            assert f"Kafka refused to write to {run.changelog}" in worker.log, worker.log
            assert "Traceback" not in worker.log, worker.log
            run.struck(time.time(), worker)
        packs = run.topics()[run.packs]
        assert sum(run.client.committed(run.name).values()) < sum(run.client.ends(packs).values())
        # A worker that starts puts the topic right.
        run.start()


@schedule
def slow_output(run):
    """The estimates topic takes no writes for a while. Intake must slow down, and memory must not fill."""
    worker = run.worker()
    worker.prepare = Dam("writing estimates", gate := run.folder / "gate")
    worker.start()
    with run.flowing():
        run.strike(gate.touch)
        run.until(
            lambda: 'paused_seconds_total{cause="output"}' in worker.get("/metrics").body.decode(), "a pause"
        )
        packs = run.topics()[run.packs]
        run.pause()
        written = sum(run.client.ends(packs).values())
        run.feed(50)
        time.sleep(1)
        # Each partition may have had its nudge.
        assert sum(run.client.ends(packs).values()) <= written + 2 * len(packs)
        run.until(lambda: worker.metrics()["streamproc_lag_events"] > 1500, "the lag to show")
        gate.unlink()


def _stored(run):
    return sum(run.client.ends(run.topics()[run.changelog]).values())


def _recover_afresh(run):
    """Replace every worker, so that the final answers come from the changelog alone."""
    run.converge()
    for worker in run.alive():
        run.dismiss(worker)
    run.start()
    run.feed()
