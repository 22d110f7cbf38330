"""`analyze` beside fastmob on frames and beside polars on a file, and how long commands take to start."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from fastmob.measures.individual import trajectory_predictability

import streamproc
from benchmarks.harness import alternate, heading, row, timed
from scripts.traces import TRACES
from streamproc.analysis.generate import Population
from streamproc.settings.values import HOUR

COMMAND = Path(sys.executable).with_name("streamproc")
LIKE_FASTMOB = {"tasks": "next_cell", "measures": "entropy,pi_max"}


def frames():
    heading(
        "`streamproc.analyze` on a frame, entropy and Π_max, ns a row",
        *("Users × rows", "Frame", "streamproc", "fastmob", "Lead"),
    )
    for users, each in ((10_000, 336), (100, 10_000)):
        by_time = Population(users=users, duration=each * HOUR).frame()
        by_user = by_time.sort("user", "time")
        numbered = by_user.with_columns(pl.col("user", "cell").rank("dense").cast(pl.Int64))
        layouts = {
            "text ids, in order of time": by_time,
            "text ids, in order of user": by_user,
            "integer ids, in order of user": numbered,
            "the same, in pandas": numbered.to_pandas(),
        }
        for name, frame in layouts.items():

            def ours(frame=frame):
                return streamproc.analyze(frame, convention="fastmob", **LIKE_FASTMOB)

            def theirs(frame=frame):
                return trajectory_predictability(frame, "user", "cell", "time")

            np.testing.assert_allclose(np.sort(ours()["entropy"]), np.sort(theirs()["real_entropy"]))
            first, second = alternate(
                {work: timed(work, 1e9 / len(frame)) for work in (ours, theirs)}
            ).values()
            row(f"{users:,} × {each:,}", name, first, second, f"{second.median / first.median:.1f}×")


def real_traces():
    heading(
        "`streamproc.analyze` on the real traces, ms", "Trace", "Defaults", "All measures, hour and weekday"
    )
    for trace in (trace for trace in TRACES if trace.path.exists()):
        choices = ({}, {"measures": "all", "context": "hour,weekday"})
        works = (
            lambda more=more, trace=trace: streamproc.analyze(trace.path, **trace.settings, **more)
            for more in choices
        )
        row(trace.name, *alternate({work: timed(work, 1e3) for work in works}).values())


def process(*command, **environment):
    return timed(
        lambda: subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    )


def large_file(folder):
    path, out = folder / "large.csv", folder / "out.parquet"
    subprocess.run([COMMAND, "generate", "--users", "29762", "--out", path], check=True, capture_output=True)
    analyze = (COMMAND, "analyze", path, "--out", out)
    figures = alternate(
        {
            "polars reads it, with its times": process(
                sys.executable, "-c", f"import polars; polars.read_csv('{path}', try_parse_dates=True)"
            ),
            "polars reads it, times as text": process(
                sys.executable, "-c", f"import polars; polars.read_csv('{path}')"
            ),
            "`analyze`, entropy and Π_max": process(*analyze, "--measures", LIKE_FASTMOB["measures"]),
            "`analyze`, defaults": process(*analyze),
            "`analyze`, defaults, spilling (`--memory-limit 800MB`)": process(
                *analyze, "--memory-limit", "800MB"
            ),
        },
        rounds=3,
    )
    heading("A CSV of 10 million rows, seconds for the whole process", "Work", "Time", "Against polars")
    for name, figure in figures.items():
        row(name, figure, f"{figure.median / next(iter(figures.values())).median:.1f}×")


def start_up(folder):
    Population(users=10).frame().write_csv(small := folder / "small.csv")
    heading("Start-up, seconds", "Command", "Time")
    warm = {
        "`--help`": process(COMMAND, "--help"),
        "a small `analyze`, warm": process(COMMAND, "analyze", small),
    }
    for name, figure in alternate(warm).items():
        row(name, figure)
    row("a small `analyze`, cold", process(COMMAND, "analyze", small, NUMBA_CACHE_DIR=str(folder))())


def run():
    frames()
    real_traces()
    with TemporaryDirectory() as folder:
        large_file(Path(folder))
        start_up(Path(folder))
