"""One chaos run: a service, a stream that flows while faults strike, and the verdict."""

import json
import random
import threading
import time
from contextlib import contextmanager
from datetime import datetime

from tests.chaos.traps import Trap
from tests.kafka.crowd import Crowd
from tests.kafka.site import PATIENCE, Site
from tests.serving import eventually, user_path

_FEED_EVERY = 0.15


class MissedError(Exception):
    """All ended well, but a fault struck when there was nothing left to do. Such a run proves nothing."""


class Run(Site):
    """The window holds everything, so a single lost event shows in the end."""

    def __init__(self, broker, folder, seed, restart_broker):
        super().__init__(broker, folder, window="all", publish_every="700ms", erase_within="20s")
        self.random = random.Random(seed)
        self.restart_broker = restart_broker
        self.settings["standbys"] = self.random.choice([0, 1, 1])
        self._crowd = Crowd(seed)
        self._feeding = threading.Lock()
        self._sent = []
        self._strikes = []
        self._erased = set()
        self._may_end = set()

    def feed(self, hours=1):
        with self._feeding:
            events = self._crowd.hours(hours)
            self.produce(events)
            self._sent.append((time.time(), events))

    @contextmanager
    def flowing(self):
        """Events keep coming inside the block."""
        done, failures = threading.Event(), []

        def keep_feeding():
            try:
                while not done.wait(_FEED_EVERY):
                    self.feed()
            except Exception as error:
                failures.append(error)

        feeder = threading.Thread(target=keep_feeding, daemon=True)
        feeder.start()
        try:
            self.pause()
            yield
            self.pause()
        finally:
            done.set()
            feeder.join()
        assert not failures, failures

    def pause(self):
        time.sleep(self.random.uniform(0.3, 1.2))

    def strike(self, fault, victim=None):
        """Call `fault` just after more events were sent. The victim must have work undone."""
        owned = victim and victim.owned
        self.feed(3)
        self.struck(time.time(), victim, owned)
        fault()

    def struck(self, when, victim=None, owned=None):
        self._strikes.append((when, owned or (victim and victim.owned)))
        self._may_end.add(victim)

    def dismiss(self, worker):
        self._may_end.add(worker)
        assert worker.stop() == 0, worker.log

    def trapped(self, point, **signals):
        """Start a worker with a trap in it."""
        worker = self.worker()
        worker.prepare = Trap(point, worker.folder, **signals)
        return worker.start(ready=False)

    def await_trap(self, worker):
        self.struck(
            self.until(lambda: worker.prepare.struck_at, f"the trap at {worker.prepare.point}"), worker
        )

    def erase(self, owner):
        """Erase one of a worker's users. Their events go on coming, and are all from before the erasure."""
        user = self.user_of(owner)
        self._erased.add(user)
        self.until(lambda: owner.request("DELETE", user_path(user)).status < 300, "the erasure")
        return user

    def user_of(self, owner):
        def published():
            return sorted(user for user in self.published() if self.partition_of(user) in owner.owned)

        return self.random.choice(self.until(published, "a user of that worker"))

    def until(self, condition, what):
        return eventually(lambda: condition() or time.sleep(0.08), PATIENCE, what)

    def converge(self):
        self.await_published(self.expected(self._crowd.frame(without=self._erased)))

    def verdict(self):
        """Raise unless all ended well, and every fault struck unfinished work."""
        self.converge()
        self.until(lambda: self.waiting() == 0, "all to be committed")
        self.settle()
        # Nothing may have come after the right answers.
        self.converge()
        for worker in self.workers:
            assert worker.is_alive or worker in self._may_end, f"a worker ended by itself:\n{worker.log}"
            assert worker.log.count("owning partitions") < 12, f"the group kept rebalancing:\n{worker.log}"
            assert "person-" not in worker.log and "mast-" not in worker.log, worker.log
        assert self._strikes
        if not all(self._was_unfinished(when, partitions) for when, partitions in self._strikes):
            raise MissedError

    def _was_unfinished(self, when, partitions):
        """Whether an event that Kafka had acknowledged by then was not yet in any estimate."""
        reflected = {}
        for record in self.client.tail(self.estimates):
            if record.value and record.timestamp < when * 1000:
                as_of = datetime.fromisoformat(json.loads(record.value)["as_of"]).timestamp()
                reflected[record.key.decode()] = max(as_of, reflected.get(record.key.decode(), 0))
        return any(
            event["time"] > reflected.get(event["user"], 0)
            for acknowledged, events in self._sent
            for event in events
            if acknowledged <= when and event["user"] not in self._erased
            if not partitions or self.partition_of(event["user"]) in partitions
        )


class Restarts:
    """Restarts a broker once all of the runs that share it are waiting for that."""

    def __init__(self, broker, runs, how):
        self._broker = broker
        self._how = how
        self._gathered = threading.Barrier(runs, timeout=2 * PATIENCE)
        self._fed = threading.Barrier(runs, self._restart, timeout=2 * PATIENCE)
        self._stopped_at = None

    def __call__(self, feed, struck):
        self._gathered.wait()
        feed()
        self._fed.wait()
        struck(self._stopped_at)

    def _restart(self):
        self._stopped_at = time.time()
        self._broker.stop(self._how)
        self._broker.start()
