"""One engine, and the upkeep that both modes give it: publishing, expiry, and merging its segments."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

import numpy as np

from streamproc.engine import Engine, Estimates
from streamproc.engine.batch import Batch, marker
from streamproc.service.holdings import Holdings
from streamproc.service.runtime import Runtime, wall_time
from streamproc.service.tasks import until_first
from streamproc.settings.values import SECOND
from streamproc.store.segment import Segment, StoreFullError

log = logging.getLogger(__name__)

_FEWEST_USERS, _MOST_USERS = 16, 2048
_SNAPSHOT_ROWS = 65_536
_TOMBSTONES_AT_ONCE = 1000
_LONGEST_TICK = SECOND
_MERGE_RETRY = 5 * SECOND


class Store(Protocol):
    """Where a shard's segments are kept. Any exception but StoreFullError ends `Shard.run`."""

    async def seal(self) -> None:
        """From here on, add nothing to a key that the shard already holds."""

    async def put(self, segment: bytes) -> str:
        """Keep a merged segment under a key that no other writer uses, and give that key."""

    async def delete(self, keys: Collection[str]) -> None:
        """Forget keys, in the order they were held. All that was put must be durable before any goes."""


class Outlet(Protocol):
    """Where a shard's estimates go. Waiting in any of these slows publishing, and nothing queues up."""

    async def send(self, estimates: Estimates) -> None:
        """Queue estimates."""

    async def drop(self, users: Sequence[str]) -> None:
        """Queue tombstones, in order with the estimates."""

    async def flush(self) -> None:
        """Return once all that was queued is durable."""


def without(batch: Batch, refused: Sequence[tuple[int, str]]) -> Batch:
    """A live batch, less the rows that `Shard.apply` refused."""
    kept = np.ones(len(batch.events), np.bool_)
    kept[[row for row, _ in refused]] = False
    return Batch(batch.events.take(kept), batch.arrived, batch.erasures)


class Shard:
    """A standby only calls `apply` and `release`. One that answers for its users also has `run` going."""

    def __init__(self, runtime: Runtime, number: int = 0) -> None:
        self.runtime = runtime
        self.number = number
        self.engine = Engine(runtime.settings, runtime.budget, runtime.marker_key)
        self.engine.on_estimates = runtime.on_estimates
        self.holdings = Holdings(runtime.settings)
        self.revision = 0
        """The greatest revision applied."""
        self._changed_at: float | None = None
        self._publishing = asyncio.Lock()
        self._erased = asyncio.Event()
        self._users_at_once = _FEWEST_USERS

    def apply(
        self, segment: Segment, key: str, size: int, *, recovered: bool = False
    ) -> list[tuple[int, str]]:
        """Take in a segment that is stored under `key`. Gives the rows refused at a limit, with reasons.

        Those must not stay stored: what is `recovered` was acknowledged once, so no limit applies to it.
        """
        erased_before = self.engine.erased_rows
        refused = self.engine.apply(segment.batch, segment.revision, limited=not recovered)
        self.revision = max(self.revision, segment.revision)
        self._changed_at = self._changed_at or time.monotonic()
        written = segment.batch.arrived if isinstance(segment.batch.arrived, int) else wall_time()
        self.holdings.add(key, size, written, merged=segment.merged)
        if self.engine.erased_rows > erased_before or (segment.batch.erasures and not segment.merged):
            self.holdings.note_erasure(written)
            self._erased.set()
        return refused

    def release(self, key: str) -> None:
        """Note that another writer's merge has deleted a key."""
        self.holdings.remove([key])

    def erasure(self, user: str) -> Batch:
        """The batch that erases a user. Store and apply it before any other."""
        now = wall_time()
        erasures = self.engine.covering({marker(user, self.runtime.marker_key): now})
        return Batch(arrived=now, erasures=erasures)

    def close(self) -> None:
        """Free the engine's memory."""
        self.engine.close()

    async def run(self, store: Store, outlet: Outlet | None = None) -> None:
        """Publish every user, then keep publishing, expiring and merging until cancelled."""
        self.engine.republish()
        try:
            await until_first(
                self._keep_publishing(outlet),
                self._keep_merging(store, outlet),
                self._follow_erasures(outlet),
            )
        finally:
            for watcher in self.runtime.watchers:
                watcher.released(self.number)

    async def publish(self, outlet: Outlet | None = None) -> None:
        """Publish the users that have changed by now, and the tombstones that are owed."""
        async with self._publishing:
            changed_at, self._changed_at = self._changed_at, None
            await self._send_tombstones(outlet)
            left = self.engine.pending
            while left > 0 and self.engine.pending:
                async with self.runtime.turn():
                    # An erased user who has come back must not have the tombstone as their last word.
                    await self._send_tombstones(outlet)
                    left -= await self._publish_slice(outlet)
            if outlet:
                await outlet.flush()
            if changed_at:
                self.runtime.metrics.publish_delay.observe(time.monotonic() - changed_at)

    async def merge(self, store: Store, outlet: Outlet | None = None) -> None:
        """Replace all the segments held with a snapshot, which has no expired or erased row."""
        started = time.monotonic()
        await store.seal()
        written: list[str] = []
        try:
            with self.holdings.merging() as replaced:
                batches = self.engine.snapshot(_SNAPSHOT_ROWS)
                while batch := await self._next(batches):
                    encode = self.runtime.codec.encode
                    for data in await asyncio.to_thread(encode, batch, self.revision, merged=True):
                        written.append(await store.put(data))
                        self.holdings.add(written[-1], len(data), wall_time(), merged=True)
                # Once a user's rows are gone, no later owner of the shard would know a tombstone is owed.
                await self._flush_tombstones(outlet)
                await store.delete(replaced)
        except StoreFullError:
            await store.delete(written)
            self.holdings.remove(written)
            raise
        self.runtime.metrics.merge_seconds.observe(time.monotonic() - started)

    async def _publish_slice(self, outlet: Outlet | None) -> int:
        """Publish as many users as fit in a turn, going by what the last ones cost. Gives how many."""
        started = time.thread_time()
        limit, waiting = self._users_at_once, self.engine.pending
        estimates = self.engine.publish(limit)
        looked_at = waiting - self.engine.pending
        for watcher in self.runtime.watchers:
            watcher.published(self.number, estimates)
        if outlet:
            await outlet.send(estimates)
        self.runtime.metrics.published.inc(len(estimates))
        if looked_at < waiting:
            fitting = int(limit * self.runtime.turn_seconds / max(time.thread_time() - started, 1e-6))
            self._users_at_once = max(_FEWEST_USERS, min(fitting, 2 * limit, _MOST_USERS))
        return looked_at

    async def _next(self, batches: Iterator[Batch]) -> Batch | None:
        async with self.runtime.turn():
            return next(batches, None)

    async def _send_tombstones(self, outlet: Outlet | None) -> None:
        while dropped := self.engine.take_dropped():
            self.holdings.note_expiry(wall_time())
            self.runtime.metrics.dropped.inc(len(dropped))
            for start in range(0, len(dropped), _TOMBSTONES_AT_ONCE):
                users = dropped[start : start + _TOMBSTONES_AT_ONCE]
                for watcher in self.runtime.watchers:
                    watcher.dropped(self.number, users)
                if outlet:
                    await outlet.drop(users)
                await asyncio.sleep(0)

    async def _flush_tombstones(self, outlet: Outlet | None) -> None:
        async with self._publishing:
            await self._send_tombstones(outlet)
            if outlet:
                await outlet.flush()

    async def _follow_erasures(self, outlet: Outlet | None) -> None:
        """An erased user leaves the outputs at once, however long `--publish-every` is."""
        while await self._erased.wait():
            self._erased.clear()
            await self._flush_tombstones(outlet)

    async def _keep_publishing(self, outlet: Outlet | None) -> None:
        period = self.runtime.settings.publish_every / SECOND
        while True:
            started = time.monotonic()
            self.engine.expire(wall_time())
            await self.publish(outlet)
            await asyncio.sleep(max(0.0, started + period - time.monotonic()))

    async def _keep_merging(self, store: Store, outlet: Outlet | None) -> None:
        tick = min(_LONGEST_TICK, self.runtime.settings.erase_within // 10) / SECOND
        while True:
            await asyncio.sleep(tick)
            if self.holdings.merge_is_due(wall_time()):
                try:
                    await self.merge(store, outlet)
                except StoreFullError as error:
                    log.error("cannot merge segments: %s", error)
                    self.runtime.metrics.store_errors.inc()
                    await asyncio.sleep(_MERGE_RETRY / SECOND)
