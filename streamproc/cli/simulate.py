"""`streamproc simulate`: play files over a network of edge nodes."""

from pathlib import Path
from typing import Any

import click

from streamproc.analysis.simulate_model import Network
from streamproc.cli.options import with_settings
from streamproc.cli.parsed import only, parsed_options, without
from streamproc.settings import Measuring, Reading, Settings
lazy from streamproc.analysis import simulate as simulating
lazy from streamproc.analysis.output import STANDARD_OUTPUT, check_destination, render, write_table
lazy from streamproc.ingest.files import read

_LEGEND = """Latencies are of all requests, but move_ms is of the first after a move.
overloaded is a share of requests. hits, misses and wasted migrations are counted per move."""


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--out", type=Path, metavar="FILE", help="Write the table too: .csv, .parquet or .jsonl.")
@parsed_options(Network)
@with_settings(
    without(Measuring, "measures", "context", "tasks"),
    Reading,
    only("miss_cost", "hold_cost", "idle_discount"),
)
def simulate(files: tuple[str, ...], out: Path | None, settings: Settings, **stated: Any) -> None:
    """Replay files over edge nodes, and compare ways of moving sessions ahead of their users.

    The policies are: never predict, always act, gate on Π_max, gate on the calibrated confidence, and an
    oracle. FILE is anything that `analyze` reads.
    """
    network = Network(**stated)
    check_destination(out, files)
    loaded = read(files, settings, progress=True)
    click.echo(loaded.summary, err=True)
    found = simulating.simulate(loaded.events, settings, network)
    if out:
        write_table(found.table, out)
    if out != STANDARD_OUTPUT:
        click.echo(
            f"{found.users:,} users make {found.requests:,} requests at {found.nodes:,} nodes, and move "
            f"{found.moves:,} times. Both gates hold for the {found.cold_moves / found.moves:.0%} of moves "
            f"that come while warming up.\n\n{render(found.table, decimals=2)}\n\n{_LEGEND}"
        )
