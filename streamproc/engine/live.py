"""The engine of the service: batches of events in, the estimates of changed users out.

Applying a batch only appends to logs. Automata catch up, or are rebuilt, when an estimate is asked for.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimators.blocks import grown
from streamproc.engine.batch import Batch, Erasures
from streamproc.engine.budget import Budget
from streamproc.engine.estimates import Estimates
from streamproc.engine.estimator import Estimator, Subjects
from streamproc.engine.log import IGNORED, OVERGROWN, REFUSED, Logs
from streamproc.engine.names import UNKNOWN, Names
from streamproc.engine.progress import PLAN, PROGRESS, plan_runs
from streamproc.engine.queue import UserQueue
from streamproc.engine.roster import Roster
from streamproc.engine.rows import Rows, settle, without_ping_pong
from streamproc.engine.slots import EARLIEST
from streamproc.errors import StreamprocError
from streamproc.events import Events, Labels
from streamproc.settings import Settings

_BYTES_PER_USER = 450
"""Outside blocks: the id, its entry in the table of names and a row in each array."""
_ROWS_PER_ESTIMATE = 50
"""An estimate costs about as much as learning this many rows."""
_ROWS_PER_PASS = 200_000
_SPARE_NAMES = 50_000


class Trail(NamedTuple):
    """One user's observations."""

    time: NDArray[np.int64]
    clock: NDArray[np.int32]
    """Local seconds since Monday began."""
    cell: NDArray[np.object_]


class Engine:
    """The users of one partition. It is synchronous, and reads no clock."""

    def __init__(self, settings: Settings, budget: Budget | None = None, marker_key: bytes = b"") -> None:
        self.settings = settings
        self.rebuilds = 0
        self.evictions = 0
        self.erased_rows = 0
        """How many events erasure markers have removed or kept out."""
        self.on_estimates: Callable[[Estimates], None] | None = None
        """Sees what `estimates` gives, which holds outcomes that `publish` will not give again."""
        self._estimator = Estimator(settings, keep=True)
        # Late events can take a log past the limit until it is next settled.
        if 2 * settings.max_observations > (most := self._estimator.trackers.most_observations(wide=True)):
            raise StreamprocError(f"with these measures, --max-observations can be at most {most // 2}")
        self._timing = self._estimator.observer.timing
        self._logs = Logs(self._timing, 1 + len(settings.context_columns), settings.max_observations)
        idle_after = settings.window and settings.window + (settings.window_hop or 0)
        self._roster = Roster(idle_after, marker_key, self._reset)
        self._names = Names()
        self._sweep_at = _SPARE_NAMES
        self._progress: NDArray[np.void] = np.zeros(0, PROGRESS)
        self._touched_in: NDArray[np.int64] = np.zeros(0, np.int64)
        self._queue = UserQueue()
        self._budget = budget or Budget(settings)
        self._budget.engines.add(self)

    def __len__(self) -> int:
        return len(self._roster.names)

    def __contains__(self, user: str) -> bool:
        return bool(self._roster.names.find(np.array([user], object))[0] != UNKNOWN)

    def users(self) -> NDArray[np.object_]:
        """The ids of all who are held."""
        return self._roster.names.texts[self._roster.names.in_use()]

    @property
    def bytes(self) -> int:
        """About how much memory this engine holds."""
        named = len(self) + len(self._names) // 3
        return self._logs.blocks.bytes + self._estimator.bytes + _BYTES_PER_USER * named

    @property
    def pending(self) -> int:
        """How many users `publish` has yet to look at."""
        return len(self._queue)

    def apply(self, batch: Batch, revision: int, limited: bool = True) -> list[tuple[int, str]]:
        """Take a batch, and return the rows refused at a limit, each with its reason.

        `revision` should grow from batch to batch. Recovery is not `limited`, as it may lose nothing.
        """
        if batch.erasures:
            self._erase(batch.erasures, revision)
        events = batch.events
        if not len(events):
            return []
        room = self._budget.room_for_users() if limited else len(events.user.names)
        named = self._roster.admit(events.user.names, batch.arrived, room)
        rows = np.arange(len(events))
        users, refused = named[events.user.codes], []
        if (named == UNKNOWN).any():
            refused = [(row, "too_many_users") for row in rows[users == UNKNOWN].tolist()]
            rows = rows[users != UNKNOWN]
            named, users, events = named[named != UNKNOWN], users[rows], events.take(rows)

        columns = [events.cell, *map(events.context_of, self.settings.context_columns)]
        labels = np.stack(
            [self._names.number(each.names).astype(np.int32)[each.codes] for each in columns], 1
        )
        fates = self._logs.append(users, np.ascontiguousarray(events.time), labels, limited)
        if self._roster.erasures and (ignored := fates == IGNORED).any():
            self.erased_rows += int((events.time[ignored] < self._roster.earliest(users[ignored])).sum())
        refused += [(row, "window_full") for row in rows[fates == REFUSED].tolist()]

        if (fates == IGNORED).any() or len(users) < len(named) or not self._logs.heads["rows"][named].all():
            held = self._logs.heads["rows"][named] > 0
            self._roster.drop(named[~held], tombstone=False)
            named = named[held]
        self._touch(named, revision)
        if (overgrown := fates == OVERGROWN).any():
            for some in self._in_passes(np.unique(users[overgrown])):
                self._logs.write(some, self._settled(some, whole=False), advance=False)
        if len(self._names) > self._sweep_at:
            self._sweep_names()
        self._evict_to_fit()
        return sorted(refused)

    def publish(self, limit: int) -> Estimates:
        """The estimates that changed, among the `limit` users who have waited longest.

        Fewer are looked at if they have much to learn, so that the time that a call takes stays even.
        """
        waiting = self._queue.first(limit)
        work = (self._rows_to_learn(waiting) + _ROWS_PER_ESTIMATE).cumsum()
        users = self._queue.pop(min(len(waiting), 1 + int(work.searchsorted(2 * _ROWS_PER_ESTIMATE * limit))))
        return self._estimate(users[self._logs.heads["rows"][users] > 0], publishing=True)

    def republish(self) -> None:
        """Have `publish` give every user's estimate again."""
        self._progress["published_sum"] = 0
        self._queue.push(self._roster.names.in_use())

    def estimates(self, users: Sequence[str]) -> Estimates:
        """The current estimates of those of `users` who are known, once each, in the order given."""
        numbers = self._roster.names.find(np.fromiter(dict.fromkeys(users), object))
        estimates = self._estimate(numbers[numbers != UNKNOWN], publishing=False)
        if self.on_estimates:
            self.on_estimates(estimates)
        return estimates

    def trail(self, user: str) -> Trail | None:
        """A user's window, if the user is known."""
        numbers = self._roster.names.find(np.array([user], object))
        if numbers[0] == UNKNOWN:
            return None
        seen = self._estimator.observer.observe(
            without_ping_pong(self._settled(numbers, whole=True), self._timing)
        )
        return Trail(seen.time, seen.clock, self._names.texts[seen.cell])

    def expire(self, now: int) -> None:
        """Drop the users for whom nothing has arrived for a window and a hop."""
        self._roster.drop(self._roster.idle(now))

    def take_dropped(self) -> list[str]:
        """The ids dropped since the last call. Send their tombstones before what `publish` gives next."""
        dropped = np.fromiter(dict.fromkeys(self._roster.take_dropped()), object)
        # One who came back is still owed the tombstone, and then an estimate again.
        returned = self._roster.names.find(dropped)
        self._progress["published_sum"][returned[returned != UNKNOWN]] = 0
        self._queue.push(returned[returned != UNKNOWN])
        return list(dropped)

    def covering(self, erasures: Erasures) -> Erasures:
        """`erasures`, each reaching at least to its user's newest event."""
        covered = dict(erasures)
        users, markers = self._roster.marked(erasures)
        rows = self._settled(users, whole=True)
        for marker, newest in zip(markers, rows.time[rows.bounds[1:] - 1].tolist(), strict=True):
            covered[marker] = max(covered[marker], newest)
        return covered

    def snapshot(self, max_rows: int) -> Iterator[Batch]:
        """Batches of all that this engine held when the first was asked for, less what has gone since."""
        users = self._roster.names.in_use()
        erasures = iter(list(self._roster.erasures.items()))
        while markers := dict(islice(erasures, max(1, max_rows // 8))):
            yield Batch(erasures=markers)
        for some in self._in_passes(users, max_rows):
            some = some[self._logs.heads["rows"][some] > 0]
            rows = self._settled(some, whole=True)
            user = Labels(
                self._roster.names.texts[some],
                np.repeat(np.arange(len(some), dtype=np.int32), np.diff(rows.bounds)),
            )
            cell, *context = (
                Labels(self._names.texts[: self._names.end], column).take(slice(None))
                for column in rows.labels.T
            )
            events = Events(
                user, rows.time, cell, dict(zip(self.settings.context_columns, context, strict=True))
            )
            if len(events) > max_rows:
                arrived = int(self._roster.arrived[some[0]])
                yield from (
                    Batch(events.take(slice(at, at + max_rows)), arrived)
                    for at in range(0, len(events), max_rows)
                )
            elif len(events):
                yield Batch(events, self._roster.arrived[some])

    def close(self) -> None:
        """Free the users' memory now, without waiting for the garbage collector."""
        self._roster.drop(self._roster.names.in_use(), tombstone=False)
        self._budget.engines.discard(self)

    def _reset(self, users: NDArray[np.int64], earliest: NDArray[np.int64]) -> None:
        self._logs.start(users, earliest)
        self._estimator.release(users)
        self._progress = grown(self._progress, len(self._logs.heads))
        self._touched_in = grown(self._touched_in, len(self._logs.heads))
        self._progress[users] = 0

    def _touch(self, users: NDArray[np.int64], revision: int) -> None:
        self._touched_in[users] = np.maximum(self._touched_in[users], revision)
        self._queue.push(users)

    def _settled(self, users: NDArray[np.int64], whole: bool) -> Rows:
        rows = self._logs.read(users, whole)
        return settle(rows, [self._names.texts] * rows.labels.shape[1], self._timing)

    def _in_passes(
        self, users: NDArray[np.int64], most_rows: int = _ROWS_PER_PASS
    ) -> Iterator[NDArray[np.int64]]:
        """`users` in groups of at most so many rows; a user with more stands alone."""
        while len(users):
            rows = self._logs.heads["rows"][users[: most_rows // 16 + 1]].cumsum()
            count = max(1, int(rows.searchsorted(most_rows, "right")))
            yield users[:count]
            users = users[count:]

    def _rows_to_learn(self, users: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.where(
            self._progress["learned"][users], self._logs.unread_rows(users), self._logs.heads["rows"][users]
        )

    def _estimate(self, users: NDArray[np.int64], publishing: bool) -> Estimates:
        estimator, progress = self._estimator, self._progress
        learned = progress["learned"][users]
        widens = estimator.is_wide(self._logs.heads["observations"][users]) != estimator.is_wide(learned + 1)
        self._logs.rewind(users if self.settings.ping_pong else users[(learned == 0) | widens])
        whole = self._logs.heads["resume"][users] == 0
        rows = self._settled(users, whole=False)
        self._logs.write(users, rows, advance=not self.settings.ping_pong)
        seen = estimator.observer.observe(without_ping_pong(rows, self._timing))

        plans = np.zeros(len(users), PLAN)
        most_narrow = estimator.trackers.most_observations(wide=False)
        plan_runs(progress, self._touched_in, users, whole, seen, most_narrow, publishing, plans)
        self.rebuilds += int(np.count_nonzero(plans["rebuilt"]))
        wanted = np.flatnonzero(plans["wanted"])
        users, ends, done = users[wanted], seen.bounds[1:][wanted], progress[users[wanted]]
        counts = done["learned"] + 1
        starts, fresh, replayed = (plans[name][wanted] for name in ("start", "fresh", "replayed"))
        runs = seen.runs(starts, ends, users, fresh, estimator.is_wide(counts), replayed)
        ids, as_of = self._roster.names.texts[users], seen.event_time[ends - 1]
        subjects = Subjects(ids, users, done["revision"], as_of, done["first_slot"], counts)
        estimates = estimator.estimate(runs, subjects, self._names.texts)
        if self._budget.excess_bytes() > 0:
            # Users come round in turn, so the ones just served are the last to be needed again.
            self._evict(users)
        return estimates

    def _evict(self, users: NDArray[np.int64]) -> None:
        self._estimator.release(users)
        self._progress["learned"][users] = 0
        self.evictions += len(users)

    def _evict_to_fit(self) -> None:
        """Make room for logs that have grown."""
        if (derived := self._estimator.bytes) and (excess := self._budget.excess_bytes()) > 0:
            holders = self._estimator.trackers.blocks.owners()
            # Evicting a little more than is needed keeps this scan rare.
            self._evict(holders[: int(len(holders) * (excess / derived + 0.01)) + 1])

    def _erase(self, erasures: Erasures, revision: int) -> None:
        known = self._roster.erasures
        newer = {marker: until for marker, until in erasures.items() if until > known.get(marker, EARLIEST)}
        known |= newer
        for user, marker in zip(*self._roster.marked(newer), strict=True):
            one = np.array([user])
            rows = self._logs.read(one, whole=True)
            later = rows.time > newer[marker]
            self.erased_rows += len(later) - int(later.sum())
            if later.any():
                self._reset(one, np.array([newer[marker] + 1]))
                self._logs.append(
                    one.repeat(later.sum()), rows.time[later], rows.labels[later], limited=False
                )
                self._touch(one, revision)
            else:
                self._roster.drop(one)

    def _sweep_names(self) -> None:
        """Forget the cells and context values that no log holds."""
        unused = np.zeros(self._names.end, np.bool_)
        unused[self._names.in_use()] = True
        for some in self._in_passes(self._roster.names.in_use()):
            unused[self._logs.read(some, whole=True).labels] = False
        self._names.forget(np.flatnonzero(unused))
        self._sweep_at = 2 * len(self._names) + _SPARE_NAMES + self._logs.blocks.bytes // 1000
