"""`streamproc generate`: write an invented population."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click
lazy import polars as pl

from streamproc.cli.parsed import parsed_option
from streamproc.settings.values import duration, number, whole
lazy from streamproc.analysis.generate import Population
lazy from streamproc.analysis.output import STANDARD_OUTPUT, write_chunks
lazy from streamproc.progress import progress


def _moment(text: str) -> int:
    if text.lower() == "now":
        return time.time_ns() // 1000
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("expected 'now', or a time such as 2025-03-01 or 2025-03-01T12:00Z") from None
    since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return since_epoch // timedelta(microseconds=1)


@click.command()
@click.option(
    "--out", type=Path, metavar="FILE", help="A .csv, .parquet or .jsonl file; else standard output."
)
@parsed_option("--users", "1000", whole(1, 20_000_000), "N", "How many people.")
@parsed_option("--duration", "14d", duration, "DURATION", "Length of the period.")
@parsed_option("--every", "1h", duration, "DURATION", "How often each person reports.")
@parsed_option(
    "--end",
    "2025-01-06",
    _moment,
    "TIME",
    "End of the period; 'now' for a service, whose gate holds on old events.",
)
@parsed_option("--seed", "0", whole(0, 2**64), "N", "The same seed and flags give the same file.")
@parsed_option("--coverage", "1", number(0, 1), "SHARE", "Share of reports that are not lost.")
@parsed_option("--changing", "0", number(0, 1), "SHARE", "Share of people who change routine partway.")
@click.option("--weather", is_flag=True, help="Add a weather context, which sways outings.")
@click.option("--coordinates", is_flag=True, help="Write lat and lon in place of cell.")
@click.option("--jsonl", is_flag=True, help="Write JSON Lines, not CSV, to standard output.")
def generate(out: Path | None, jsonl: bool, **fields: Any) -> None:
    """Write a seeded, invented population, in time order.

    People go from home to work and back, rest at weekends, explore, and return to places that they know.
    Some are like clockwork and some erratic.
    """
    population = Population(**fields)
    suffix = ".jsonl" if jsonl else ".csv"
    if out and out != STANDARD_OUTPUT:
        suffix = out.suffix.lower()
        if jsonl and suffix != ".jsonl":
            raise click.UsageError(f"--jsonl is for standard output: end the name of {out} in .jsonl instead")

    def frames() -> Iterator[pl.DataFrame]:
        with progress("Generating", population.size) as advance:
            for frame in population.frames():
                if population.weather and suffix == ".jsonl":
                    frame = frame.select(pl.exclude("weather"), context=pl.struct("weather"))
                yield frame
                advance(len(frame))

    write_chunks(frames(), out, suffix)
