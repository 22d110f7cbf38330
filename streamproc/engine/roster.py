"""Who an engine holds: users come with their first event, and go when idle or erased."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from estimators.blocks import grown
from streamproc.engine.batch import MARKER_BYTES, marker
from streamproc.engine.names import UNKNOWN, Names
from streamproc.engine.slots import EARLIEST

_NOBODY = np.iinfo(np.int64).max
_MARKER = np.dtype((np.void, MARKER_BYTES))


class Roster:
    """Users' numbers, arrival times and erasure markers.

    `reset(users, earliest)` is called when all that is held of some users must go, and they may
    from then on have no event before `earliest`.
    """

    def __init__(
        self,
        idle_after: int | None,
        marker_key: bytes,
        reset: Callable[[NDArray[np.int64], NDArray[np.int64]], None],
    ) -> None:
        self.names = Names()
        self.arrived: NDArray[np.int64] = np.zeros(0, np.int64)
        self.erasures: dict[bytes, int] = {}
        self._markers: NDArray[np.void] = np.zeros(0, _MARKER)
        self._dropped: list[str] = []
        self._idle_after = idle_after
        self._marker_key = marker_key
        self._reset = reset

    def admit(
        self, ids: NDArray[np.object_], arrived: int | NDArray[np.int64], room: int
    ) -> NDArray[np.int64]:
        """Number distinct ids, and note their arrival. New users beyond `room` stay UNKNOWN."""
        users = self.names.find(ids)
        arrivals = np.broadcast_to(arrived, len(ids))
        if len(new := np.flatnonzero(users == UNKNOWN)[:room]):
            added = users[new] = self.names.add(ids[new])
            self.arrived = grown(self.arrived, self.names.end)
            self._markers = grown(self._markers, self.names.end)
            self.arrived[added] = arrivals[new]
            markers = b"".join([marker(user, self._marker_key) for user in ids[new].tolist()])
            self._markers[added] = np.frombuffer(markers, _MARKER)
            self._start_anew(added)
        held = users != UNKNOWN
        known, arrivals = users[held], arrivals[held]
        before = self.arrived[known]
        # Whether or not `expire` ran in between, as it has not when stored batches are replayed.
        if self._idle_after and (returned := arrivals - before >= self._idle_after).any():
            self._start_anew(known[returned])
        self.arrived[known] = np.maximum(before, arrivals)
        return users

    def idle(self, now: int) -> NDArray[np.int64]:
        """The users for whom nothing has arrived for too long."""
        latest = now - self._idle_after if self._idle_after else EARLIEST
        return np.flatnonzero(self.arrived[: self.names.end] <= latest)

    def marked(self, markers: Mapping[bytes, int]) -> tuple[NDArray[np.int64], list[bytes]]:
        """The users who have one of `markers`, and which."""
        halves = self._markers[: self.names.end].view(np.int64)[::2]
        wanted = np.frombuffer(b"".join(markers), np.int64)[::2]
        users = [
            user for user in np.flatnonzero(np.isin(halves, wanted)) if bytes(self._markers[user]) in markers
        ]
        return np.array(users, np.int64), [bytes(self._markers[user]) for user in users]

    def drop(self, users: NDArray[np.int64], tombstone: bool = True) -> None:
        """Forget users."""
        if len(users):
            if tombstone:
                self._dropped += self.names.texts[users].tolist()
            self._start_anew(users)
            self.names.forget(users)
            self.arrived[users] = _NOBODY
            self._markers[users] = np.zeros(1, _MARKER)

    def take_dropped(self) -> list[str]:
        """The ids that were dropped since the last call."""
        dropped, self._dropped = self._dropped, []
        return dropped

    def earliest(self, users: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each user, the first time that no erasure covers."""
        earliest = np.full(len(users), EARLIEST)
        if self.erasures:
            earliest[:] = [self.erasures.get(each, EARLIEST) + 1 for each in self._markers[users].tolist()]
        return earliest

    def _start_anew(self, users: NDArray[np.int64]) -> None:
        self._reset(users, self.earliest(users))
