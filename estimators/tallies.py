"""What is kept for a user (the plan) and what is read from it (the tallies), from which measures follow."""

from enum import IntFlag

import numpy as np


class Need(IntFlag):
    """What a measure needs kept, beyond the task's own automaton."""

    NOTHING = 0
    COUNTS = 1
    ROUTINE = 2
    SUCCESSORS = 4
    CONTEXT_COUNTS = 8
    MERGING = 16
    SPLITTING = 32


PLAN = np.dtype(
    [
        ("first_task", np.int64),
        ("end_task", np.int64),
        ("needs", np.int64),
        ("contexts", np.int64),
        ("convention", np.int64),
    ]
)

TALLY = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("n", "distinct", "stays", "substrings", "lambda_sum", "entropy", "most_successors"),
            *("ml", "sg", "squared_counts"),
        )
    ]
)

# A task has a tally for each of these sequences, and then three for each context.
PLACES, ROUTINE, FIRST_CONTEXT = range(3)
VALUES, PAIRS, SPLIT, PER_CONTEXT = range(4)
