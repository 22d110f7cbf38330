"""Running things side by side."""

import asyncio
from collections.abc import Awaitable


async def until_first(*work: Awaitable[object]) -> None:
    """Run all of `work` until one ends, cancel the rest, and raise what any of them raised.

    Unlike a task group's, the exception comes unwrapped, so that a message for the user stays one.
    """
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
