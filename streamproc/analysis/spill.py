"""Splits more events than memory holds into groups of whole users, through temporary files."""

import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from hashlib import blake2b
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from streamproc.events import Events

_FILES = 32
# Each user's file at a level is one byte of a hash. Past this level, what is left is a few very busy users.
_DEEPEST = 3
_BYTES_PER_VALUE = 14
"""As read, joined and then grouped by user."""
_BYTES_PER_NAME = 100
_BYTES_PER_RESULT = 1200
_LEAST_ROOM = 50_000_000


def by_whole_users(chunks: Iterable[Events], room: float, level: int = 0) -> Iterator[Events]:
    """All the events, read to the end first, in groups whose analysis takes about `room` bytes at most."""
    chunks, held, size, users = iter(chunks), deque[Events](), 0, set[str]()
    for chunk in chunks:
        held.append(chunk)
        size += _BYTES_PER_VALUE * (4 + len(chunk.context)) * len(chunk)
        size += _BYTES_PER_NAME * (len(chunk.user.names) + len(chunk.cell.names))
        users.update(chunk.user.names.tolist())
        if (
            size + _BYTES_PER_RESULT * len(users) > max(room, _LEAST_ROOM)
            and len(users) > 1
            and level < _DEEPEST
        ):
            users.clear()
            yield from _through_files(held, chunks, room, level)
            return
    users.clear()
    if held:
        yield Events.concat([held.popleft() for _ in range(len(held))])


def _through_files(held: deque[Events], rest: Iterator[Events], room: float, level: int) -> Iterator[Events]:
    with ExitStack() as stack:
        # The files have no name, so nobody else can open them, and they go however the process ends.
        files = [stack.enter_context(TemporaryFile()) for _ in range(_FILES)]
        while chunk := held.popleft() if held else next(rest, None):
            hashes = [
                blake2b(user.encode(), digest_size=_DEEPEST).digest()[level] for user in chunk.user.names
            ]
            homes = (np.array(hashes, np.uint8) % _FILES)[chunk.user.codes]
            order = homes.argsort(kind="stable")
            for file, rows in zip(
                files, np.split(order, homes[order].searchsorted(range(1, _FILES))), strict=True
            ):
                if len(rows):
                    pickle.dump(chunk.take(rows), file, pickle.HIGHEST_PROTOCOL)
        for file in files:
            yield from by_whole_users(_stored_in(file), room, level + 1)
            file.close()


def _stored_in(file: IO[bytes]) -> Iterator[Events]:
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)
