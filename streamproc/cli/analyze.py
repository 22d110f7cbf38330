"""`streamproc analyze`: each user's estimate from files."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import click
lazy import polars as pl

from streamproc.cli.options import with_settings
from streamproc.cli.parsed import only
from streamproc.settings import Gating, Measuring, Reading, Settings
lazy from streamproc.analysis.estimates import tables
lazy from streamproc.analysis.output import check_destination, render, write_chunks
lazy from streamproc.engine.fields import task_fields
lazy from streamproc.ingest.files import Reader

_PREVIEW_ROWS = 20
_PREVIEWED = (
    "user",
    "task",
    "n",
    "distinct",
    "entropy",
    "pi_max",
    "routine_gap",
    "prediction",
    "confidence",
    "gate",
)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--out",
    type=Path,
    metavar="FILE",
    help="Write the table to .csv, .parquet or .jsonl. Without it, a pipe gets CSV and a terminal a preview.",
)
@with_settings(Measuring, Reading, Gating, only("memory_limit"))
def analyze(files: tuple[str, ...], out: Path | None, settings: Settings) -> None:
    """Measure each user in files: a row for each user and task.

    FILE is CSV, JSON Lines or Parquet, gzipped or not; a folder of them; or - for standard input.
    """
    check_destination(out, files)
    task_fields(settings)
    reader = Reader(files, settings, progress=True)
    rest = tables(reader, settings, progress=True)
    found = chain([next(rest)], rest)
    click.echo(reader.summary, err=True)
    if out is None and sys.stdout.isatty():
        _preview(found)
    else:
        write_chunks(found, out)


def _preview(found: Iterator[pl.DataFrame]) -> None:
    first = next(found)
    rows = len(first) + sum(map(len, found))
    shown = first.head(_PREVIEW_ROWS).select(name for name in _PREVIEWED if name in first.columns)
    click.echo(f"\n{render(shown)}\n")
    click.echo(
        f"{len(shown)} of {rows:,} rows and {shown.width} of {first.width} columns. "
        "--out FILE writes them all, and --out - prints them."
    )
