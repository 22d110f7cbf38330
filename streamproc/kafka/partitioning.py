"""Which partition a key belongs to, as Kafka's own clients reckon it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from estimators.compiled import kernel

_SEED = 0x9747B28C
_MIX = 0x5BD1E995
_WORD = 0xFFFFFFFF


def partitions_of(keys: Sequence[bytes], count: int) -> NDArray[np.int32]:
    """Each key's partition, of `count`."""
    lengths = np.fromiter(map(len, keys), np.int64, len(keys))
    hashes = np.empty(len(keys), np.int32)
    _murmur2(np.frombuffer(b"".join(keys), np.uint8), lengths, hashes)
    return hashes % np.int32(count)


def rows_by_partition(partitions: NDArray[np.int32]) -> dict[int, NDArray[np.intp]]:
    """The rows that fall in each partition that has any, in their order."""
    order = np.argsort(partitions.astype(np.uint16), kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(partitions)))
    return {partition: rows for partition, rows in enumerate(groups) if len(rows)}


@kernel
def _murmur2(data: NDArray[np.uint8], lengths: NDArray[np.int64], hashes: NDArray[np.int32]) -> None:
    at = 0
    for key in range(len(lengths)):
        end = at + lengths[key]
        state = _SEED ^ lengths[key]
        while at < end:
            word, taken = 0, min(4, end - at)
            for byte in range(taken):
                word |= (data[at + byte] & 0xFF) << 8 * byte
            at += taken
            if taken == 4:
                word = word * _MIX & _WORD
                state = (state * _MIX ^ (word ^ word >> 24) * _MIX) & _WORD
            else:
                state = (state ^ word) * _MIX & _WORD
        state = (state ^ state >> 13) * _MIX & _WORD
        hashes[key] = (state ^ state >> 15) & _WORD >> 1
