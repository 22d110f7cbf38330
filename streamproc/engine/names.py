"""Small numbers for texts, reused once a text is forgotten.

A dict would wait for memory four times in a row for each text. Here a batch of texts waits together: a
table of hashes suggests each one's number, and the texts are then compared.
"""

import numpy as np
from numpy.typing import NDArray

from estimators.blocks import grown
from estimators.compiled import AHEAD, kernel, prefetch_item

UNKNOWN = -1

_ENTRY = np.dtype([("tag", np.int32), ("number", np.int32)])
_NO_TAG = -1
_TAG_BITS = 31


class Names:
    """A two-way map between texts and numbers."""

    def __init__(self) -> None:
        self.texts: NDArray[np.object_] = np.zeros(1, object)
        """Each number's text. Entries of numbers that are not in use hold no text."""
        self.end = 0
        """Every number in use is below this."""
        self._table = _empty_table(0)
        self._room = 0
        self._clashing: dict[str, int] = {}
        """The few whose entry another text had taken."""
        self._free: list[int] = []

    def __len__(self) -> int:
        return self.end - len(self._free)

    def find(self, texts: NDArray[np.object_]) -> NDArray[np.int64]:
        """Each text's number, or UNKNOWN."""
        numbers = self._table["number"][self._entries(_tags(texts), claim=False)].astype(np.int64)
        if (missed := (numbers == UNKNOWN) | (self.texts[numbers] != texts)).any():
            numbers[missed] = [self._clashing.get(text, UNKNOWN) for text in texts[missed].tolist()]
        return numbers

    def add(self, texts: NDArray[np.object_]) -> NDArray[np.int64]:
        """Number distinct texts that are not known yet."""
        reused = min(len(texts), len(self._free))
        added = [self._free.pop() for _ in range(reused)]
        added += range(self.end, self.end + len(texts) - reused)
        self.end += len(texts) - reused
        self.texts = grown(self.texts, self.end)
        numbers = np.array(added, np.int64)
        self.texts[numbers] = texts

        if len(texts) > self._room:
            self._renew_table()
        self._room -= len(texts)
        entries, held = self._entries(_tags(texts), claim=True), self._table["number"]
        vacant = held[entries] == UNKNOWN
        held[entries[vacant]] = numbers[vacant]
        clashed = held[entries] != numbers
        self._clashing.update(zip(texts[clashed].tolist(), numbers[clashed].tolist(), strict=True))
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
        texts, held = self.texts[numbers], self._table["number"]
        entries = self._entries(_tags(texts), claim=False)
        own = held[entries] == numbers
        held[entries[own]] = UNKNOWN
        for text in texts[~own].tolist():
            del self._clashing[text]
        self.texts[numbers] = 0
        self._free += numbers.tolist()

    def _entries(self, tags: NDArray[np.int64], claim: bool) -> NDArray[np.int64]:
        entries = np.empty(len(tags), np.int64)
        _probe(self._table, tags, claim, entries)
        return entries

    def _renew_table(self) -> None:
        """Drop the entries of forgotten texts, and leave the table at most half full until the next time."""
        kept = self._table[self._table["number"] != UNKNOWN]
        self._table = _empty_table(3 * len(self))
        self._table["number"][self._entries(kept["tag"].astype(np.int64), claim=True)] = kept["number"]
        self._room = len(self._table) // 2 - len(kept)


def _empty_table(least: int) -> NDArray[np.void]:
    return np.full(1 << least.bit_length(), np.array((_NO_TAG, UNKNOWN), _ENTRY))


def _tags(texts: NDArray[np.object_]) -> NDArray[np.int64]:
    """Python keys its hash anew in each process, so nobody can choose ids that clash."""
    return np.fromiter(map(hash, texts.tolist()), np.int64, len(texts)) & (1 << _TAG_BITS) - 1


@kernel
def _probe(table: NDArray[np.void], tags: NDArray[np.int64], claim: bool, entries: NDArray[np.int64]) -> None:
    """Find the entry that has each tag, or else the empty one that would."""
    mask = len(table) - 1
    for row in range(len(tags)):
        prefetch_item(table, tags[min(row + AHEAD, len(tags) - 1)] & mask)
        entry = tags[row] & mask
        while table[entry].tag != tags[row] and table[entry].tag != _NO_TAG:
            entry = entry + 1 & mask
        if claim:
            table[entry].tag = tags[row]
        entries[row] = entry
