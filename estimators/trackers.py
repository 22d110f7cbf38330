"""The automata of many users, advanced a batch at a time. The library, files and the stream all run this."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimators.automaton import CONVENTIONS, extend_inline, longest_repeat
from estimators.blocks import (
    Blocks,
    Directory,
    block_address,
    block_size,
    copy_bytes,
    prefetch_next_block,
    resize_block,
)
from estimators.compiled import Pointer, Record, inlined, kernel, part, pointer_to, record_view, widen
from estimators.counts import NUMBERING_WORDS, WORDS_PER_NUMBER, new_numbering, number_value
from estimators.heap import FIRST_OFFSET, allocate, clear_heap, words_used
from estimators.runs import NEXT_CELL, NOTHING, TASKS, Runs, Steps
from estimators.tallies import FIRST_CONTEXT, PER_CONTEXT, PLAN, TALLY, Need
from estimators.track import automaton_of, learn_optional, new_track, read_track, track_words

_USER_FIELDS = ("learned", "newest", "place_numbers", *TASKS)
_USER_WORDS = len(_USER_FIELDS)
_user = record_view(lambda word: np.dtype([(name, word) for name in _USER_FIELDS]))

# A heap needs worst-case room while it grows, about four times what it comes to use. So a small one rests
# at its true size and is copied to a workbench to grow. A large one keeps the room, which bounds the copying.
_LARGEST_COPIED = 1 << 17
_RESTING_STEP = 256
_WORKBENCH = 0


class Trackers:
    """Automata for owners 0, 1, 2 and so on, keeping what `needs` asks for."""

    def __init__(
        self,
        tasks: Sequence[str] = TASKS,
        needs: Need = Need.NOTHING,
        contexts: int = 0,
        convention: str = "thesis",
    ) -> None:
        indexes = [TASKS.index(task) for task in tasks]
        if not needs & (Need.CONTEXT_COUNTS | Need.MERGING | Need.SPLITTING):
            contexts = 0
        self._plan = np.array(
            [(min(indexes), max(indexes) + 1, needs, contexts, CONVENTIONS.index(convention))], PLAN
        )
        self._sequences = FIRST_CONTEXT + contexts * PER_CONTEXT if needs else 1
        empty, each = track_words(needs, contexts)
        self._empty_words = FIRST_OFFSET + _USER_WORDS + NUMBERING_WORDS + len(tasks) * empty
        self._words_each = WORDS_PER_NUMBER + len(tasks) * each
        self.blocks = Blocks()
        self._workbench = Blocks()

    def most_observations(self, wide: bool) -> int:
        """How many observations of one owner are sure to fit fields of that width."""
        return ((2**32 if wide else 2**16) - 1 - self._empty_words) // self._words_each

    def advance(
        self, runs: Runs, with_steps: bool = False, keep: bool = True
    ) -> tuple[NDArray[np.void], Steps]:
        """Learn the runs. Returns TALLY records shaped (runs, tasks, sequences), and steps if asked for.

        Without `keep`, an owner's state is forgotten once another owner's run begins.
        """
        count = len(runs.cell) if with_steps else 0
        steps = Steps(np.empty(len(runs.cell), np.int32), *np.empty((2, count, len(TASKS)), np.int32))
        tallies = np.zeros((len(runs.owner), len(TASKS), self._sequences), TALLY)
        directory = self.blocks.directory(int(runs.owner.max(initial=0)) + 1 if keep else 0)
        memory = (directory, self._workbench.directory(1), keep, self._empty_words, self._words_each)
        for word, chosen in ((np.uint16, ~runs.wide), (np.uint32, runs.wide)):
            if chosen.any():
                _advance(np.empty(0, word), memory, self._plan, runs, np.flatnonzero(chosen), tallies, steps)
        return tallies, steps


Memory = tuple[Directory, Directory, bool, int, int]


@kernel
def _advance(
    word: NDArray[Any],
    memory: Memory,
    plans: NDArray[np.void],
    runs: Runs,
    chosen: NDArray[np.int64],
    tallies: NDArray[np.void],
    steps: Steps,
) -> None:
    directory, workbench, keep, empty_words, words_each = memory
    plan = plans[0]
    first = 0
    while first < len(chosen):
        # Consecutive runs of one owner share one stay on the workbench.
        owner = runs.owner[chosen[first]]
        if keep:
            prefetch_next_block(directory, runs.owner, chosen[first])
        learned = used = 0
        if not runs.fresh[chosen[first]]:
            heap = pointer_to(block_address(directory, owner), word.dtype)
            learned, used = widen(_user(heap, FIRST_OFFSET).learned), words_used(heap) * word.itemsize
        end, longest, reading_only = first, 0, True
        while end < len(chosen) and runs.owner[chosen[end]] == owner:
            run = chosen[end]
            added = runs.bounds[run + 1] - runs.bounds[run] - 1
            learned = added if runs.fresh[run] else learned + added
            longest = max(longest, learned)
            reading_only &= added == 0 and not runs.fresh[run]
            end += 1
        room = (empty_words + words_each * max(longest, 1)) * word.itemsize
        room = max(room, used)

        in_place = reading_only or used > _LARGEST_COPIED
        if reading_only:
            address = block_address(directory, owner)
        elif in_place:
            address = _reserve(directory, owner, room)
        else:
            address = _reserve(workbench, _WORKBENCH, room)
            if used:
                copy_bytes(address, block_address(directory, owner), used)

        heap = pointer_to(address, word.dtype)
        for index in range(first, end):
            _run(heap, plan, runs, chosen[index], tallies, steps)

        if keep and not in_place:
            used = words_used(heap) * word.itemsize
            copy_bytes(resize_block(directory, owner, used + -used % _RESTING_STEP), address, used)
        first = end


@part
def _reserve(directory: Directory, owner: int, size: int) -> int:
    held = block_size(directory, owner)
    return resize_block(directory, owner, held if held >= size else max(size, held + held // 4))


@inlined
def _track_of(heap: Pointer, task: int) -> int:
    user = _user(heap, FIRST_OFFSET)
    return widen(user.next_cell if task == NEXT_CELL else user.next_place)


@inlined
def _run(heap: Pointer, plan: Record, runs: Runs, run: int, tallies: NDArray[np.void], steps: Steps) -> None:
    user = _user(heap, FIRST_OFFSET)
    if runs.fresh[run]:
        clear_heap(heap)
        allocate(heap, _USER_WORDS)
        user.place_numbers = new_numbering(heap)
        for task in range(plan.first_task, plan.end_task):
            track = new_track(heap, plan)
            if task == NEXT_CELL:
                user.next_cell = track
            else:
                user.next_place = track

    start, newest = runs.bounds[run], runs.bounds[run + 1] - 1
    symbol = NOTHING
    for index in range(start, newest + 1):
        if index == start or runs.cell[index] != runs.cell[index - 1]:
            symbol = number_value(heap, widen(user.place_numbers), widen(runs.cell[index]), index < newest)
        steps.symbol[index] = symbol

    for task in range(plan.first_task, plan.end_task):
        track = _track_of(heap, task)
        automaton = automaton_of(heap, track)
        # A symbol equal to this one is a stay, which the next-place task passes over.
        skipped = widen(user.newest) if user.learned and task != NEXT_CELL else NOTHING
        for index in range(start, newest + 1):
            symbol = widen(steps.symbol[index])
            pending = NOTHING if symbol == skipped else symbol
            if index == newest:
                read_track(heap, track, plan, pending, _values(runs, index), tallies[run, task])
            elif pending != NOTHING:
                extend_inline(heap, automaton, symbol)
                if plan.needs:
                    learn_optional(heap, track, plan, symbol, _values(runs, index))
                pending, skipped = NOTHING, NOTHING if task == NEXT_CELL else symbol
            if len(steps.follower):
                length, follower = longest_repeat(heap, automaton, pending)
                steps.repeat_length[index, task] = length
                steps.follower[index, task] = follower
    if newest > start:
        user.learned += newest - start
        user.newest = steps.symbol[newest - 1]


@inlined
def _values(runs: Runs, index: int) -> Pointer:
    return pointer_to(widen(runs.context.ctypes.data) + index * runs.context.strides[0], np.int32)
