"""Seeded streams of events, and an engine driven as the service drives it."""

from streamproc.engine import Batch, Engine
from streamproc.engine.histories import Histories
from streamproc.events import Events

MINUTE = 60_000_000
HOUR = 60 * MINUTE
START = 1_711_000_800_000_000  # Ten days before Europe's clocks went forward.


def random_events(generator, users=4, each=120):
    """`(user, time, cell, weather)` in order of time, with ties, bursts and long gaps."""
    events = []
    for user in range(users):
        time, cell = START + generator.randrange(HOUR), "c0"
        places = generator.choice([2, 5, 30])
        for _ in range(generator.randint(1, each)):
            time += generator.choice([0, 1, 1000, MINUTE, 20 * MINUTE, HOUR, HOUR, HOUR, 3 * HOUR])
            time += 90 * HOUR * (generator.random() < 0.01)
            cell = cell if generator.random() < 0.4 else f"c{generator.randrange(places)}"
            events.append((f"u{user}", time, cell, generator.choice(["sun", "rain", ""])))
    return sorted(events, key=lambda event: event[1])


def disordered(generator, events):
    """In order, a little late, or shuffled; with a fifth repeated."""
    lateness = generator.choice([0, 5 * HOUR, 10_000 * HOUR])
    events = events + generator.sample(events, len(events) // 5)
    return sorted(events, key=lambda event: event[1] + generator.random() ** 4 * lateness)


def hourly(user, cells, start=START):
    return [(user, start + index * HOUR, cell, "") for index, cell in enumerate(cells)]


def columns(events):
    users, times, cells, weather = zip(*events, strict=True) if events else [()] * 4
    return Events.of(users, times, cells, {"weather": weather})


def rows(estimates):
    """Table rows by user and task."""
    return {(row["user"], row["task"]): row for row in estimates.table().to_dicts()}


def finished(events, settings):
    """What a file of these events gives."""
    return {
        key: row
        for chunk in Histories(columns(events), settings).estimates()
        for key, row in rows(chunk).items()
    }


class Service:
    """An engine, and the last word that it has published on each user."""

    def __init__(self, settings, **options):
        self.engine = Engine(settings, **options)
        self.revision = 0
        self.revisions = {}
        self.published = {}

    def apply(self, events=(), arrived=0, erasures=None, **options):
        self.revision += 1
        return self.engine.apply(Batch(columns(events), arrived, erasures or {}), self.revision, **options)

    def publish(self, limit=1000):
        """Returns the users that were published."""
        dropped = set(self.engine.take_dropped())
        self.published = {key: row for key, row in self.published.items() if key[0] not in dropped}
        estimates = self.engine.publish(limit)
        for key, row in rows(estimates).items():
            revision = row.pop("revision")
            assert revision > self.revisions.get(key, 0) or self.published.get(key, row) == row
            self.revisions[key], self.published[key] = revision, row
        return estimates.user.tolist()

    def settled(self):
        self.publish()
        while self.engine.pending:
            self.publish()
        return self.published
