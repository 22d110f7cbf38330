"""A progress bar for long work. It stays out of logs and pipes, and out of the way of quick work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], object]
_QUIET_SECONDS = 1.0


@contextmanager
def progress(
    label: str, total: int | None = None, unit: str = "events", shown: bool = True
) -> Iterator[Advance]:
    """Yield a function to call with each amount done. The bar is erased when the work ends."""
    if not (shown and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from tqdm import tqdm

    with tqdm(
        desc=label, total=total, unit=f" {unit}", unit_scale=True, delay=_QUIET_SECONDS, leave=False
    ) as bar:
        yield bar.update
