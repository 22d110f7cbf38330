"""The service without a broker: one shard, whose segments are in a local folder."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from streamproc.engine.batch import Batch
from streamproc.events import Events
from streamproc.service.backend import UnavailableError
from streamproc.service.runtime import Runtime, wall_time
from streamproc.service.shard import Shard, without
from streamproc.service.tasks import until_first
from streamproc.settings import Settings
from streamproc.store.folder import Folder
from streamproc.store.segment import Segment, StoreFullError

log = logging.getLogger(__name__)

Refusals = list[tuple[int, str]]

# As many as the engine takes in within a few milliseconds.
_COMMIT_ROWS = 8192
_START_SECONDS = 20
_RECOVERY_TURN_SECONDS = 0.05


@dataclass(slots=True)
class _Waiting:
    events: Events
    done: asyncio.Future[Refusals] = field(default_factory=asyncio.Future)


class Embedded:
    """A `Backend`, and its shard's `Store`. Events are on disk before the engine sees them.

    Requests that arrive during one write share the next, so that many small ones cost few syncs.
    """

    def __init__(self, settings: Settings) -> None:
        self._folder = Folder(Path(settings.state_dir).expanduser())
        self.runtime = Runtime(settings, settings.erasure_key or self._folder.erasure_key())
        self._shard: Shard | None = None
        self._recovered = asyncio.Event()
        self._waiting: list[_Waiting] = []
        self._has_work = asyncio.Event()
        self._writing = asyncio.Lock()
        self._disk_is_full = False
        self._failure: asyncio.Future[None] = asyncio.Future()
        self._journal_thread = ThreadPoolExecutor(1, "journal")
        self._merge_thread = ThreadPoolExecutor(1, "merge")

    async def run(self, url: str, stopping: asyncio.Event) -> None:
        """Recover the folder, and serve until `stopping` is set."""
        shard = Shard(self.runtime)
        try:
            await until_first(self._work(shard), stopping.wait(), self._failure)
        finally:
            self._shard = None
            for waiting in self._waiting:
                _settle(waiting.done, UnavailableError("the service is stopping"))
            self._journal_thread.shutdown()
            self._merge_thread.shutdown()
            self._folder.close()
            shard.close()

    def not_ready(self) -> str | None:
        """Why there are no answers yet."""
        return None if self._shard else "the stored state is being read"

    def lag(self) -> int:
        """The events that wait for the disk."""
        return sum(len(waiting.events) for waiting in self._waiting)

    def locate(self, user: str) -> Shard:
        """The one shard."""
        if not self._shard:
            raise UnavailableError("the service is starting or stopping")
        return self._shard

    def shards(self) -> Sequence[Shard]:
        """The one shard, once it is recovered."""
        return [self._shard] if self._shard else []

    def peers(self) -> Sequence[str]:
        """There are none."""
        return ()

    async def ingest(self, events: Events) -> Refusals:
        """Store and apply events."""
        if not self._recovered.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._recovered.wait(), _START_SECONDS)
        refused: Refusals = []
        for start in range(0, len(events), _COMMIT_ROWS):
            self.locate("")
            waiting = _Waiting(
                events if len(events) <= _COMMIT_ROWS else events.take(slice(start, start + _COMMIT_ROWS))
            )
            self._waiting.append(waiting)
            self._has_work.set()
            refused += [(start + row, reason) for row, reason in await waiting.done]
        return refused

    async def erase(self, user: str) -> None:
        """Store and apply a user's marker."""
        async with self._writing:
            shard = self.locate(user)
            await self._commit(shard, shard.erasure(user))

    async def seal(self) -> None:
        """Start a new journal, once all that is in this one has reached the engine."""
        async with self._writing:
            self._folder.seal()

    async def put(self, segment: bytes) -> str:
        """Write part of a snapshot."""
        return await _on(self._merge_thread, lambda: self._folder.put(segment))

    async def delete(self, keys: Collection[str]) -> None:
        """Put the snapshot in place of these files."""
        await _on(self._merge_thread, lambda: self._folder.delete(keys))

    async def _work(self, shard: Shard) -> None:
        breathed = time.monotonic()
        for segment, key, size in self._folder.recover(self.runtime.codec):
            shard.apply(segment, key, size, recovered=True)
            if time.monotonic() - breathed > _RECOVERY_TURN_SECONDS:
                async with self.runtime.turn():
                    breathed = time.monotonic()
        shard.engine.expire(wall_time())
        log.info("%s holds %d users in %d bytes", self._folder.path, len(shard.engine), shard.holdings.size)
        self._shard = shard
        self._recovered.set()
        await until_first(shard.run(self), self._keep_committing(shard))

    async def _keep_committing(self, shard: Shard) -> None:
        while await self._has_work.wait():
            async with self._writing:
                group = self._next_group()
                try:
                    batch = Batch(Events.concat([waiting.events for waiting in group]), wall_time())
                    refused = await self._commit(shard, batch)
                except (StoreFullError, UnavailableError) as error:
                    for waiting in group:
                        _settle(waiting.done, error)
                else:
                    start = 0
                    for waiting in group:
                        end = start + len(waiting.events)
                        _settle(
                            waiting.done, [(row - start, why) for row, why in refused if start <= row < end]
                        )
                        start = end
                del self._waiting[: len(group)]
                if not self._waiting:
                    self._has_work.clear()

    def _next_group(self) -> list[_Waiting]:
        rows = 0
        for count, waiting in enumerate(self._waiting):
            rows += len(waiting.events)
            if rows > _COMMIT_ROWS:
                return self._waiting[:count]
        return self._waiting[:]

    async def _commit(self, shard: Shard, batch: Batch) -> Refusals:
        revision = shard.revision + 1
        try:
            key, size = await self._append(batch, revision)
            async with self.runtime.turn():
                refused = shard.apply(Segment(batch, revision), key, size)
            if refused:
                await _on(self._journal_thread, self._folder.undo)
                await self._append(without(batch, refused), revision)
        except StoreFullError as error:
            self.runtime.metrics.store_errors.inc()
            if not self._disk_is_full:
                log.error("refusing events: %s", error)
            self._disk_is_full = True
            raise
        except Exception as error:
            # What is on disk is now unknown, and only a restart finds out.
            _settle(self._failure, error)
            raise UnavailableError("the service cannot store events, and is stopping") from None
        if self._disk_is_full:
            log.info("there is room again: taking events")
        self._disk_is_full = False
        return refused

    async def _append(self, batch: Batch, revision: int) -> tuple[str, int]:
        async with self.runtime.turn():
            data = b"".join(self.runtime.codec.encode(batch, revision))
        return await _on(self._journal_thread, lambda: self._folder.append(data)), len(data)


def _on[T](thread: ThreadPoolExecutor, work: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(thread, work)


def _settle[T](future: asyncio.Future[T], outcome: T | Exception) -> None:
    if future.done():
        return
    if isinstance(outcome, Exception):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)
