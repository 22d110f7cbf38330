"""An endless, seeded stream in which every event matters to some user's final estimate."""

import random

import polars as pl

_START = 1_700_000_000 // 3600 * 3600


class Crowd:
    """People come, move about for some hours and fall silent. Some events are late, and some are repeated."""

    def __init__(self, seed=0, size=40):
        self.events = []
        """All that were given out."""
        self._random = random.Random(seed)
        self._present = [f"person-{n:04}" for n in range(size)]
        self._born = size
        self._hour = 0
        self._late = []

    def hours(self, count=1):
        """The next events."""
        draw, given = self._random.random, []
        for _ in range(count):
            self._hour += 1
            if draw() < 0.3:
                self._present[int(draw() * len(self._present))] = f"person-{self._born:04}"
                self._born += 1
            due, self._late = self._late, []
            for user in self._present:
                time = _START + self._hour * 3600 + int(draw() * 3600)
                due.append(
                    {"user": user, "time": time, "cell": f"mast-{self._hour // 5 % 3 + int(draw() ** 4 * 6)}"}
                )
            for event in due:
                (self._late if draw() < 0.1 else given).append(event)
                if draw() < 0.1:
                    self._late.append(event)
        self.events += given
        return given

    def frame(self, without=()):
        return pl.DataFrame([event for event in self.events if event["user"] not in without])
