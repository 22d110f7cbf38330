"""Checks `convention=` against the installed scikit-mobility and fastmob, and times all three.

scikit-mobility needs libraries too old for ours, and a Python for which they have builds.
"""

import json
import subprocess
import time
from functools import partial

import numpy as np
import polars as pl

import estimators
import streamproc
from benchmarks.environments import python_with
from benchmarks.harness import alternate, heading, row, timed

REQUIREMENTS = ("scikit-mobility==1.3.1", "numpy<2", "shapely<2", "scipy<1.12", "setuptools<80")
SEQUENCES = 1000
# fastmob solves for Π_max to about 1e-7.
TOLERANCES = {"pi_max": 1e-6}
TOLERANCE = 1e-9
SIZES = ((1, 336), (1, 2000), (1, 10_000), (1, 100_000), (300, 336), (10_000, 336))
# Users × observations²: its time grows at least so, and is about half a minute at this.
MOST_WORK_FOR_SCIKIT_MOBILITY = 10**8

_SCIKIT_MOBILITY = """
import json, sys, time
import pandas as pd, skmob
from skmob.measures.individual import random_entropy, real_entropy, uncorrelated_entropy

replies = []
for columns in json.load(sys.stdin):
    frame = pd.DataFrame(columns).assign(lng=0.0, datetime=lambda f: pd.to_datetime(f.time, unit="s"))
    frame = skmob.TrajDataFrame(frame.assign(lat=frame.cell / 1000), user_id="user")
    start = time.process_time()
    found = {"entropy": real_entropy(frame, show_progress=False)}
    seconds = time.process_time() - start
    found["entropy_uniform"] = random_entropy(frame, show_progress=False)
    found["entropy_ml"] = uncorrelated_entropy(frame, show_progress=False)
    replies.append({"seconds": seconds} | {name: each.iloc[:, 1].tolist() for name, each in found.items()})
json.dump(replies, sys.stdout)
"""


def scikit_mobility(frames):
    """For each frame, scikit-mobility's entropies by user, and the CPU seconds that `real_entropy` took."""
    # The measures never import igraph, which would be built from source for minutes.
    python = python_with("scikit-mobility", "3.11", REQUIREMENTS, excluded=["python-igraph"])
    columns = json.dumps([frame.to_dict(as_series=False) for frame in frames])
    command = [python, "-W", "ignore", "-c", _SCIKIT_MOBILITY]
    return json.loads(
        subprocess.run(command, input=columns, text=True, stdout=subprocess.PIPE, check=True).stdout
    )


def walk(random, length, places, stay):
    """Stays of geometric length, at places of falling popularity."""
    visits = np.minimum(random.zipf(1.5, length), places)
    return np.repeat(visits, random.geometric(1 - stay, length))[:length]


def random_sequences(random):
    """Uniform, sticky, periodic and nearly periodic sequences, and every length from one up."""
    for index in range(SEQUENCES):
        length = index // 8 + 1 if index < 80 else random.integers(1, 150)
        places = random.choice([1, 2, 3, 5, 10, 50], p=[0.02, 0.28, 0.2, 0.2, 0.15, 0.15])
        uniform = random.integers(places, size=length)
        periodic = np.resize(uniform[: random.integers(1, 9)], length)
        noisy = np.where(random.random(length) < 0.05, uniform, periodic)
        yield (uniform, walk(random, length, places, 0.8), periodic, noisy)[index % 4]


def frame_of(sequences):
    return pl.DataFrame(
        {
            "user": np.repeat(np.arange(len(sequences)), list(map(len, sequences))),
            "time": np.concatenate([1_000_000_000 + 3600 * np.arange(len(each)) for each in sequences]),
            "cell": np.concatenate(sequences),
        }
    )


def for_fastmob(frame):
    return frame.select(uid="user", datetime=pl.from_epoch("time"), location_id="cell")


def check():
    """Print how far each peer is from us, and return whether all that should agree do."""
    import fastmob
    from fastmob.measures.individual import trajectory_predictability

    sequences = list(random_sequences(np.random.default_rng(0)))
    frame = frame_of(sequences)
    visits = for_fastmob(frame)
    peers = {
        "scikit-mobility": scikit_mobility([frame])[0],
        "fastmob": {
            "entropy": fastmob.real_entropy(visits).sort("uid")["real_entropy"],
            "pi_max": trajectory_predictability(visits, "uid", "location_id", "datetime").sort("uid")[
                "predictability"
            ],
        },
    }
    heading(
        f"Agreement on {SEQUENCES:,} random sequences",
        *("Peer", "Our call", "convention", "Equal", "Largest difference"),
    )
    agreed = True
    for peer, theirs in peers.items():
        table = streamproc.analyze(frame, tasks="next_cell", measures="all", convention=peer)
        table = table.sort(pl.col("user").cast(int))
        ours = [("streamproc.analyze", peer, name, table[name]) for name in theirs if name != "seconds"]
        for convention in (peer, "thesis"):
            entropies = [estimators.entropy(each, convention) for each in sequences]
            ours.append(("estimators.entropy", convention, "entropy", entropies))
        for call, convention, name, values in ours:
            difference = np.abs(np.array(values) - np.array(theirs[name]))
            equal = int((difference < TOLERANCES.get(name, TOLERANCE)).sum())
            row(peer, f"`{call}`, {name}", convention, f"{equal:,}", f"{difference.max():.2g}")
            # The thesis's convention must differ, or these sequences could not tell conventions apart.
            agreed &= (equal == SEQUENCES) == (convention == peer)
    return agreed


def race():
    import fastmob

    random = np.random.default_rng(1)
    frames = {size: frame_of([walk(random, size[1], 50, 0.8) for _ in range(size[0])]) for size in SIZES}
    slow = [size for size in SIZES if size[0] * size[1] ** 2 <= MOST_WORK_FOR_SCIKIT_MOBILITY]
    replies = dict(zip(slow, scikit_mobility([frames[size] for size in slow]), strict=True))
    heading(
        "Entropy from a table, CPU ms (scikit-mobility runs once)",
        *(
            "Users × observations",
            "scikit-mobility",
            "Ours, its convention",
            "fastmob",
            "Ours, its convention",
        ),
    )
    for size, frame in frames.items():
        ours = partial(streamproc.analyze, frame, tasks="next_cell", measures="entropy")
        work = {name: partial(ours, convention=name) for name in ("scikit-mobility", "fastmob")}
        work["peer"] = partial(fastmob.real_entropy, for_fastmob(frame))
        figures = alternate({name: timed(each, 1000, time.process_time) for name, each in work.items()})
        row(
            f"{size[0]:,} × {size[1]:,}",
            replies[size]["seconds"] * 1000 if size in replies else "not run",
            *(figures[name] for name in ("scikit-mobility", "peer", "fastmob")),
        )


def run():
    agreed = check()
    race()
    if not agreed:
        raise SystemExit("a convention does not match its peer")
