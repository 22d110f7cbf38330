"""The users who wait to be published."""

import numpy as np
from numpy.typing import NDArray

from estimators.blocks import grown


class UserQueue:
    """First in, first out, with nobody in it twice."""

    def __init__(self) -> None:
        self._users: NDArray[np.int64] = np.zeros(0, np.int64)
        self._waiting: NDArray[np.bool_] = np.zeros(0, np.bool_)
        self._start = self._end = 0

    def __len__(self) -> int:
        return self._end - self._start

    def push(self, users: NDArray[np.int64]) -> None:
        """Add those of distinct `users` who are not waiting yet."""
        self._waiting = grown(self._waiting, int(users.max(initial=0)) + 1)
        new = users[~self._waiting[users]]
        self._waiting[new] = True
        if self._end + len(new) > len(self._users):
            self._users = grown(self._users[self._start : self._end], 2 * (len(self) + len(new)))
            self._start, self._end = 0, len(self)
        self._users[self._end : self._end + len(new)] = new
        self._end += len(new)

    def first(self, count: int) -> NDArray[np.int64]:
        """Up to `count` users from the front, who stay in the queue."""
        return self._users[self._start : min(self._end, self._start + count)]

    def pop(self, count: int) -> NDArray[np.int64]:
        """Take up to `count` users from the front."""
        users = self.first(count)
        self._waiting[users] = False
        self._start += len(users)
        return users
