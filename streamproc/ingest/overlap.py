"""Work for a second core. Polars, the kernels and decompression all release the interpreter's lock."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor


def together[First, Second](first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """Both results, worked out at the same time."""
    with ThreadPoolExecutor(1) as thread:
        other = thread.submit(second)
        return first(), other.result()


def ahead[First](items: Iterator[First]) -> Iterator[First]:
    """The same items, each made while the one before it is in use. No item may be None."""
    with ThreadPoolExecutor(1) as thread:
        item = next(items, None)
        while item is not None:
            following = thread.submit(next, items, None)
            yield item
            item = following.result()
