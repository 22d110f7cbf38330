"""Measures users, as they are or with their observations sampled, thinned, cut short or shuffled."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamproc.engine.histories import Histories, Sequences
from streamproc.events import Events, Labels
from streamproc.settings import Settings

KEYS = ("user", "task")


def measure(events: Events, settings: Settings, measures: Iterable[str]) -> pl.DataFrame:
    """A row for each user and task: `coverage`, `n`, `distinct` and `measures`."""
    chunks = Histories(events, replace(settings, measures=tuple(measures))).estimates()
    unwanted = ("as_of", "window_start", "expires", "cell", "status")
    return pl.concat(chunk.table().drop(unwanted) for chunk in chunks)


def by_name(events: Events) -> Events:
    """The same events, with users numbered in the order of their ids, which is then the order of results."""
    order = pl.Series(events.user.names.tolist(), dtype=pl.String).arg_sort().to_numpy()
    numbers = order.argsort().astype(np.int32)
    return replace(events, user=Labels(events.user.names[order], numbers[events.user.codes]))


def of_task(users: pl.DataFrame, task: str, *columns: str) -> pl.DataFrame:
    """Some columns of a task's rows, without the cost of copying all the others."""
    return users.select(*dict.fromkeys(("task", *columns))).filter(task=task)


def lots(users: NDArray[np.object_]) -> NDArray[np.uint64]:
    """A number for each user that looks random, but follows from the id, not from the input's order."""
    return scrambled(np.fromiter((zlib.crc32(user.encode()) for user in users), np.uint64, len(users)))


def scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 finaliser: near numbers give unrelated ones."""
    numbers = (numbers ^ (numbers >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> np.uint64(31))


def sample_rows(events: Events, users: pl.Series, most_events: int | None) -> NDArray[np.bool_]:
    """The events of `users`, or of a random few of them who together reach about `most_events`."""
    names = events.user.names
    chosen = pl.Series(names.tolist(), dtype=pl.String).is_in(users.implode()).to_numpy(writable=True)
    counts = np.bincount(events.user.codes, minlength=len(names)) * chosen
    if most_events is not None and counts.sum() > most_events:
        order = np.argsort(lots(names))
        before = counts[order].cumsum() - counts[order]
        chosen[order[before >= most_events]] = False
    rows: NDArray[np.bool_] = chosen[events.user.codes]
    return rows


def thinned(events: Events, slot: int | None, share: float) -> Events:
    """The events of a random `share` of each user's slots. A smaller share keeps some of the same."""
    slots = (events.time // (slot or 1)).view(np.uint64)
    draws = scrambled(lots(events.user.names)[events.user.codes] + slots) >> np.uint64(11)
    return events.take(draws < share * 2**53)


def task_sequences(events: Events, settings: Settings, task: str) -> Iterator[Events]:
    """Chunks of a task's sequences, user after user, as events whose time is their index in the sequence.

    Their contexts are called `0`, `1`, …, in the order of `settings.context`. `as_given` measures them.
    """
    for sequences in Histories(events, settings).sequences():
        yield _task_sequence(sequences, task)


def as_given(settings: Settings, task: str, contexts: int = 0) -> Settings:
    """Settings under which what `task_sequences` gives is measured as it stands."""
    names = tuple(map(str, range(contexts)))
    return Settings(slot=None, tasks=(task,), context=names, convention=settings.convention)


def with_contexts_shuffled(sequences: Events) -> Events:
    """Each user's context values in a random order, so that they can say nothing about the places."""
    draws = scrambled(lots(sequences.user.names)[sequences.user.codes] + sequences.time.view(np.uint64))
    order = np.argsort(sequences.user.codes.astype(np.uint64) << np.uint64(32) | draws >> np.uint64(32))
    context = {name: Labels(each.names, each.codes[order]) for name, each in sequences.context.items()}
    return replace(sequences, context=context)


def _task_sequence(sequences: Sequences, task: str) -> Events:
    seen = sequences.observations
    owner = np.repeat(np.arange(len(sequences.user), dtype=np.int32), np.diff(seen.bounds))
    kept = np.ones(len(owner), np.bool_)
    if task == "next_place":
        kept[1:] = (seen.cell[1:] != seen.cell[:-1]) | (owner[1:] != owner[:-1])
    owner = owner[kept]
    counts = np.bincount(owner)
    index = np.arange(len(owner)) - np.repeat(counts.cumsum() - counts, counts)
    context = {
        str(number): Labels(np.arange(values.max(initial=0) + 1).astype(str).astype(object), values)
        for number, values in enumerate(seen.context[kept].T)
    }
    return Events(
        Labels(sequences.user, owner), index, Labels(sequences.cell_names, seen.cell[kept]), context
    )
