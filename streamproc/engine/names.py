"""Small numbers for texts, reused once a text is forgotten."""

from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from estimators.blocks import grown

UNKNOWN = -1


class Names:
    """A two-way map between texts and numbers."""

    def __init__(self) -> None:
        self.texts: NDArray[np.object_] = np.zeros(1, object)
        """Each number's text. Entries of numbers that are not in use hold no text."""
        self.end = 0
        """Every number in use is below this."""
        self._numbers: dict[str, int] = {}
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self._numbers)

    def find(self, texts: NDArray[np.object_]) -> NDArray[np.int64]:
        """Each text's number, or UNKNOWN."""
        return np.fromiter(map(self._numbers.get, texts.tolist(), repeat(UNKNOWN)), np.int64, len(texts))

    def add(self, texts: NDArray[np.object_]) -> NDArray[np.int64]:
        """Number distinct texts that are not known yet."""
        reused = min(len(texts), len(self._free))
        added = [self._free.pop() for _ in range(reused)]
        added += range(self.end, self.end + len(texts) - reused)
        self.end += len(texts) - reused
        self.texts = grown(self.texts, self.end)
        numbers = np.array(added, np.int64)
        self.texts[numbers] = texts
        self._numbers.update(zip(texts.tolist(), added, strict=True))
        return numbers

    def number(self, texts: NDArray[np.object_]) -> NDArray[np.int64]:
        """The number of each of distinct texts, new or not."""
        numbers = self.find(texts)
        if (new := numbers == UNKNOWN).any():
            numbers[new] = self.add(texts[new])
        return numbers

    def in_use(self) -> NDArray[np.int64]:
        """Every number that has a text."""
        used = np.ones(self.end, np.bool_)
        used[self._free] = False
        return np.flatnonzero(used)

    def forget(self, numbers: NDArray[np.int64]) -> None:
        """Free distinct numbers."""
        for text in self.texts[numbers].tolist():
            del self._numbers[text]
        self.texts[numbers] = 0
        self._free += numbers.tolist()
