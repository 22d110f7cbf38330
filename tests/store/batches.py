"""Batches to store, and a way to compare them."""

import numpy as np

from streamproc.engine.batch import Batch
from streamproc.events import Events
from streamproc.settings.values import HOUR
from streamproc.store.segment import Codec

CODEC = Codec({"--slot": "1h", "--grid": "200m"}, HOUR, b"key")


def one_event(user, time=0):
    return Batch(Events.of([user], [time], ["A"]), 5)


def plain(*batches):
    """Rows of (user, time, cell, contexts, arrival), and markers."""
    rows, erasures = [], {}
    for batch in batches:
        events = batch.events
        arrived = np.broadcast_to(batch.arrived, len(events.user.names))[events.user.codes]
        contexts = [
            {name: column.names[column.codes[row]] for name, column in events.context.items()}
            for row in range(len(events))
        ]
        rows += zip(
            events.user.texts(), events.time.tolist(), events.cell.texts(), contexts, arrived, strict=True
        )
        erasures |= batch.erasures
    return rows, erasures
