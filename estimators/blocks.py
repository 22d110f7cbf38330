"""One block of raw memory for each owner, with no Python object for any of them.

Blocks come from the C library's allocator, which already joins and reuses the gaps that a million
growing users leave behind them.
"""

import mmap
import weakref
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

from estimators.compiled import inlined, kernel, part, prefetch, prefetch_item

BLOCK = np.dtype([("address", np.int64), ("size", np.int64)])
Directory = NDArray[np.void]
"""An array of BLOCK. Entry 0 is no block, but holds the sum of all sizes; owner o's block is entry o + 1."""


def _from_libc(name: str, signature: str) -> Callable[..., int]:
    parsed = numba.core.sigutils.normalize_signature(signature)
    return cast(Callable[..., int], numba.types.ExternalFunction(name, parsed[1](*parsed[0])))


_realloc = _from_libc("realloc", "voidptr(voidptr, int64)")
_free = _from_libc("free", "void(voidptr)")
_memmove = _from_libc("memmove", "voidptr(voidptr, voidptr, int64)")
_memset = _from_libc("memset", "voidptr(voidptr, int32, int64)")
_madvise = _from_libc("madvise", "int32(voidptr, int64, int32)")

# A large automaton is read all over, and with small pages most of its time goes on looking them up.
_LARGE_BLOCK = 4 << 20
_HUGE_PAGES = getattr(mmap, "MADV_HUGEPAGE", mmap.MADV_NORMAL)
_PAGE = mmap.PAGESIZE
_CACHE_LINE, _MOST_PREFETCHED = 64, 8192


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _address(_typing: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], context.get_value_type(numba.types.int64))

    return numba.types.int64(pointer), generate


@part
def copy_bytes(target: int, source: int, count: int) -> None:
    """Copy between two addresses."""
    _memmove(target, source, count)


@part
def zero_bytes(target: int, count: int) -> None:
    """Clear memory from an address on."""
    _memset(target, np.int32(0), count)


@part
def block_address(directory: Directory, owner: int) -> int:
    """Where the owner's block is; 0 if it has none."""
    return directory[owner + 1].address  # type: ignore[no-any-return]


@part
def block_size(directory: Directory, owner: int) -> int:
    """The bytes in the owner's block."""
    return directory[owner + 1]["size"]  # type: ignore[no-any-return]


@inlined
def prefetch_entry(directory: Directory, owner: int) -> None:
    """Ask for the memory that says where the owner's block is."""
    prefetch_item(directory, owner + 1)


@inlined
def prefetch_next_block(directory: Directory, owners: NDArray[np.int64], index: int) -> None:
    """Ask for the block of the owner after `owners[index]`, so that it comes while this one is worked on."""
    if index + 1 < len(owners) and owners[index + 1] != owners[index]:
        prefetch_entry(directory, owners[min(index + 2, len(owners) - 1)])
        block = directory[owners[index + 1] + 1]
        for offset in range(0, min(block["size"], _MOST_PREFETCHED), _CACHE_LINE):
            prefetch(block.address + offset)


@part
def resize_block(directory: Directory, owner: int, size: int) -> int:
    """Give the owner a block of `size` > 0 bytes that starts as its last one did, and return its address."""
    block = directory[owner + 1]
    if size != block["size"]:
        address: int = _address(_realloc(block.address, size))
        if address == 0:
            raise MemoryError
        if size >= _LARGE_BLOCK:
            _madvise(address - address % _PAGE, size + address % _PAGE, np.int32(_HUGE_PAGES))
        directory[0]["size"] += size - block["size"]
        block.address = address
        block["size"] = size
    return block_address(directory, owner)


@kernel
def _release(directory: Directory, owners: NDArray[np.int64]) -> None:
    for owner in owners:
        block = directory[owner + 1]
        _free(block.address)
        directory[0]["size"] -= block["size"]
        block.address = 0
        block["size"] = 0


def grown[Item: np.generic](array: NDArray[Item], length: int) -> NDArray[Item]:
    """`array` if it has `length` rows, or else a copy with room to spare, filled up with zeros."""
    if len(array) >= length:
        return array
    longer = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


class Blocks:
    """The blocks of owners 0, 1, 2 and so on. They are freed with this object."""

    def __init__(self) -> None:
        self._current = [np.zeros(1, BLOCK)]
        weakref.finalize(self, _release_all, self._current).atexit = False

    def directory(self, owners: int) -> Directory:
        """The directory to hand to a kernel that touches owners below `owners`."""
        self._current[0] = grown(self._current[0], owners + 1)
        return self._current[0]

    def release(self, owners: NDArray[np.int64]) -> None:
        """Free the blocks that `owners` have."""
        if len(owners):
            _release(self.directory(int(owners.max()) + 1), owners)

    def owners(self) -> NDArray[np.int64]:
        """Those who have a block."""
        return np.flatnonzero(self._current[0]["size"][1:])

    @property
    def bytes(self) -> int:
        """The sum of all blocks' sizes."""
        return int(self._current[0]["size"][0])


def _release_all(current: list[Directory]) -> None:
    _release(current[0], np.arange(len(current[0]) - 1))
