"""Holds a service's estimates to `analyze`'s."""

from datetime import datetime

import polars as pl

import streamproc


def bodies(frame, rows):
    """A table of events as NDJSON, so many rows to a request."""
    frame = frame.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ"))
    return [part.write_ndjson().encode() for part in frame.iter_slices(rows)]


def differences(service, frame, **settings):
    """The users whose estimate in the service is not exactly what `analyze` makes of `frame`."""
    expected = streamproc.analyze(frame, **{"window": "14d", **settings})
    assert len(expected) == 2 * frame["user"].n_unique()
    found = {}
    for (user,), rows in expected.group_by("user"):
        estimate = service.estimate(user)
        for row in rows.iter_rows(named=True):
            if (served := estimate and _row(estimate, row["task"])) != row:
                found[user] = (served, row)
    return found


def _row(estimate, task):
    row = {name: value for name, value in estimate.items() if not isinstance(value, dict)}
    del row["schema"], row["revision"]
    times = {name: datetime.fromisoformat(row[name]) for name in ("as_of", "window_start", "expires")}
    return row | times | {"task": task} | estimate[task]
