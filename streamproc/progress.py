"""A progress bar for long work. It stays out of logs and pipes, and out of the way of quick work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

lazy from numba.core import event
lazy from tqdm import tqdm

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

    _explain_compiling()
    with tqdm(
        desc=label, total=total, unit=f" {unit}", unit_scale=True, delay=_QUIET_SECONDS, leave=False
    ) as bar:
        yield bar.update


@cache
def _explain_compiling() -> None:
    """From now on, say so once if numba starts to compile, as no bar moves meanwhile."""

    class Listener(event.Listener):  # type: ignore[misc]
        notices = iter(["Compiling, which takes up to a minute. Later runs reuse the result."])

        def on_start(self, _event: object) -> None:
            for notice in self.notices:
                tqdm.write(notice, sys.stderr)

        def on_end(self, _event: object) -> None:
            pass

    event.register("numba:compile", Listener())
