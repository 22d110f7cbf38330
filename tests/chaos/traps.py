"""Faults that a worker brings on itself at an exact point of its work, once the test has armed them."""

import asyncio
import signal
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

# Each point is a method, and the ending of the topic that its first argument must name, if any.
POINTS = {
    "writing packs": ("cluster.Cluster.append", "-packs"),
    "writing segments": ("cluster.Cluster.append", "-changelog"),
    "writing estimates": ("cluster.Cluster.append", "-out"),
    "committing packs": ("group.Group.commit", None),
    "purging packs": ("cluster.Cluster.purge", "-packs"),
    "purging segments": ("cluster.Cluster.purge", "-changelog"),
    "replacing segments": ("changelog.Changelog.delete", None),
    "recovering": ("changelog.Changelog._apply_stored", None),
}


@dataclass(frozen=True)
class Trap:
    """Sends the worker the signal `before` the point, and `after` it. `skip` passes are let through first."""

    point: str
    folder: Path
    before: int | None = None
    after: int | None = None
    skip: int = 0

    def arm(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "armed").touch()

    @property
    def struck_at(self):
        """The wall time at which it sprang, if it has."""
        path = self.folder / "struck"
        return float(path.read_text()) if path.exists() else None

    def __call__(self):
        passes = 0

        async def around(work):
            nonlocal passes
            passes += (self.folder / "armed").exists()
            if passes != self.skip + 1:
                return await work()
            passes += 1
            self._strike(self.before)
            result = await work()
            self._strike(self.after)
            return result

        _wrap(self.point, around)

    def _strike(self, number):
        if number:
            if not self.struck_at:
                (self.folder / "striking").write_text(str(time.time()))
                (self.folder / "striking").rename(self.folder / "struck")
            signal.raise_signal(number)


@dataclass(frozen=True)
class Dam:
    """Holds the worker up at a point for as long as the file `gate` exists."""

    point: str
    gate: Path

    def __call__(self):
        async def around(work):
            while self.gate.exists():
                await asyncio.sleep(0.05)
            return await work()

        _wrap(self.point, around)


def _wrap(point, around):
    path, ending = POINTS[point]
    module, owner, name = path.split(".")
    owner = getattr(import_module(f"streamproc.kafka.{module}"), owner)
    original = getattr(owner, name)

    async def wrapped(self, first, *rest):
        partition = next(iter(first)) if isinstance(first, dict) else first
        if ending and not partition.topic.endswith(ending):
            return await original(self, first, *rest)
        return await around(lambda: original(self, first, *rest))

    setattr(owner, name, wrapped)
