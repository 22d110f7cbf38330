"""Groups cells into edge nodes by the handovers between them, so that cell names need carry no geography."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamproc.events import Events, Labels


def on_nodes(events: Events, cells_per_node: int) -> Events:
    """The events with each cell replaced by its node, which is named after the first of its cells."""
    if cells_per_node == 1:
        return events
    by_name = np.argsort(events.cell.names)
    cells = np.argsort(by_name).astype(np.int32)[events.cell.codes]
    leaders = _merge(_handovers(events, cells), len(by_name), cells_per_node)
    nodes = Labels(events.cell.names[by_name], leaders[cells]).take(slice(None))
    return Events(events.user, events.time, nodes)


def _handovers(events: Events, cells: NDArray[np.int32]) -> pl.DataFrame:
    """The pairs of cells that users pass between, the busiest first."""
    user, cell = pl.col("user"), pl.col("cell")
    return (
        pl.LazyFrame({"user": events.user.codes, "time": events.time, "cell": cells})
        .sort("user", "time", "cell")
        .unique(["user", "time"], keep="last", maintain_order=True)
        .with_columns(before=cell.shift())
        .filter(user == user.shift(), cell != pl.col("before"))
        .group_by(low=pl.min_horizontal(cell, "before"), high=pl.max_horizontal(cell, "before"))
        .len()
        .sort("len", "low", "high", descending=[True, False, False])
        .select("low", "high")
        .collect()
    )


def _merge(pairs: pl.DataFrame, cells: int, most: int) -> NDArray[np.int32]:
    """Each cell's leader, after joining the groups of each pair in turn where they fit in one node."""
    leader = list(range(cells))
    members = [[cell] for cell in leader]
    for one, other in pairs.iter_rows():
        kept, joining = sorted((leader[one], leader[other]))
        if kept != joining and len(members[kept]) + len(members[joining]) <= most:
            for cell in members[joining]:
                leader[cell] = kept
            members[kept] += members[joining]
    return np.array(leader, np.int32)
