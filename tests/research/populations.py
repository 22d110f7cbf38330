"""Small populations whose sequences are known."""

import numpy as np
import polars as pl

MONDAY = 1_704_067_200
HOUR = 3600


def frame_of(sequences, step=HOUR, **contexts):
    """Events a `step` apart from midnight on a Monday. `sequences` and each context map users to lists."""
    rows = [
        (user, MONDAY + step * index, str(cell), *(str(each[user][index]) for each in contexts.values()))
        for user, cells in sequences.items()
        for index, cell in enumerate(cells)
        if cell is not None
    ]
    frame = pl.DataFrame(rows, ["user", "time", "cell", *contexts], orient="row")
    return frame.with_columns(pl.from_epoch("time").dt.replace_time_zone("UTC"))


def wanderers(users=40, seed=0):
    """Users who differ in length, in how long they stay and in how many places they know."""
    random = np.random.default_rng(seed)
    sequences = {}
    for number in range(users):
        length = random.integers(100, 200)
        visits = random.integers(random.integers(4, 30), size=length)
        stays = random.geometric(random.uniform(0.4, 0.9), length)
        sequences[f"person{number:03}"] = np.repeat(visits, stays)[:length].tolist()
    return sequences
