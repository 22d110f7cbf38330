"""Sends events on as the service's own JSON, as fast as they are taken or at the pace of their times."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from streamproc.analysis.output import printable
from streamproc.ingest.rejects import Reject
from streamproc.progress import progress
from streamproc.settings.values import SECOND

Send = Callable[[pl.Series, pl.Series], Awaitable[Sequence[Reject]]]
"""Delivers events, given as their users and their JSON, and gives those that were refused."""

_FIELDS = ("user", "time", "cell", "lat", "lon")
_BATCH_ROWS = 20_000
_IN_FLIGHT = 3
_TICK_SECONDS = 0.05


@dataclass
class Delivery:
    """What the other side has answered for so far."""

    answered: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    _messages: dict[str, str] = field(default_factory=dict)
    """The first that was given for each reason."""

    @property
    def accepted(self) -> int:
        """Events that are durable there."""
        return self.answered - self.rejected.total()

    def add(self, events: int, rejects: Sequence[Reject]) -> None:
        """Count one answer."""
        self.answered += events
        for reject in rejects:
            self.rejected[reject.reason] += 1
            self._messages.setdefault(reject.reason, reject.message)

    def reasons(self) -> list[str]:
        """A line for each reason for which events were refused."""
        return [
            f"  {count:,} {reason}: {printable(self._messages[reason])}"
            for reason, count in self.rejected.most_common()
        ]


async def replay(frames: Iterable[pl.DataFrame], send: Send, speed: float | None, delivery: Delivery) -> None:
    """Send tables of events. With a `speed`, event time passes that many times faster than the clock.

    Columns other than an event's own go into its `context`. After a failure, `delivery` says how far it got.
    """
    if speed is None:
        total, batches = None, _as_read(frames)
    else:
        events = pl.concat(frames, how="diagonal").sort("time")
        total, batches = len(events), _paced(events, speed)
    room = asyncio.Semaphore(_IN_FLIGHT)

    async def deliver(batch: pl.DataFrame) -> None:
        delivery.add(len(batch), await send(batch["user"], _as_json(batch)))
        advance(len(batch))
        room.release()

    with progress("Sending", total) as advance:
        try:
            async with asyncio.TaskGroup() as deliveries:
                async for batch in batches:
                    await room.acquire()
                    deliveries.create_task(deliver(batch))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None


def keyed(produce: Callable[[Sequence[bytes], Sequence[bytes]], Awaitable[None]]) -> Send:
    """Send through a producer of keys and values. A topic refuses nothing; its reader does that later."""

    async def send(users: pl.Series, events: pl.Series) -> Sequence[Reject]:
        await produce(users.cast(pl.Binary).to_list(), events.cast(pl.Binary).to_list())
        return ()

    return send


async def _as_read(frames: Iterable[pl.DataFrame]) -> AsyncIterator[pl.DataFrame]:
    # A slow source must not hold up the requests that are under way.
    remaining = iter(frames)
    while (frame := await asyncio.to_thread(next, remaining, None)) is not None:
        for batch in frame.iter_slices(_BATCH_ROWS):
            yield batch


async def _paced(events: pl.DataFrame, speed: float) -> AsyncIterator[pl.DataFrame]:
    times = events["time"].dt.epoch("us").to_numpy()
    due = (times - times[:1]) / SECOND / speed
    started, sent = time.monotonic(), 0
    while sent < len(events):
        elapsed = time.monotonic() - started
        ready = min(int(np.searchsorted(due, elapsed, "right")), sent + _BATCH_ROWS)
        if ready > sent:
            yield events[sent:ready]
        if sent + _BATCH_ROWS > ready < len(events):
            await asyncio.sleep(max(_TICK_SECONDS, due[ready] - (time.monotonic() - started)))
        sent = ready


def _as_json(events: pl.DataFrame) -> pl.Series:
    """Times go as RFC 3339, which needs no guess at a unit, and coordinates go as they are."""
    used = [name for name in events.columns if events[name].null_count() < len(events)]
    fields = [pl.col(name) for name in used if name in _FIELDS]
    if contexts := [name for name in used if name not in _FIELDS]:
        fields.append(pl.struct(contexts).alias("context"))
    return events.select(pl.struct(fields).struct.json_encode()).to_series()
