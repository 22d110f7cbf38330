"""`streamproc report`: explain a population on one page."""

from pathlib import Path

import click

from streamproc.cli.options import with_settings
from streamproc.cli.parsed import only, parsed_option, without
from streamproc.settings import Measuring, Reading, Settings
from streamproc.settings.declare import declarations
from streamproc.settings.values import duration, names, number, whole
lazy from streamproc.analysis.output import STANDARD_OUTPUT, check_destination, replacing
lazy from streamproc.analysis.population.study import Study, check_coverage
lazy from streamproc.analysis.report.page import Report
lazy from streamproc.ingest.files import read

_FOLDER = click.Path(file_okay=False, writable=True, path_type=Path)


def _slots(text: str) -> tuple[str, ...]:
    return tuple(name for name in names(text) if duration(name))


def _grids(text: str) -> tuple[str, ...]:
    return tuple(map(declarations(Reading)["grid"].parse, names(text)))


def _sample(text: str) -> int | None:
    return None if text.lower() == "all" else whole(1, 2**62)(text)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--out", type=Path, required=True, metavar="FILE", help="The page to write, ending in .html.")
@click.option("--figures", type=_FOLDER, metavar="DIR", help="Also save each figure here, as SVG.")
@click.option("--tables", type=_FOLDER, metavar="DIR", help="Also save each table here, as CSV.")
@click.option("--title", help="The page's heading; the name of --out if not given.")
@click.option(
    "--name-users", is_flag=True, help="Name the outliers, and the most and least predictable users."
)
@parsed_option(
    "--min-coverage", "0", number(0, 1), "SHARE", "Leave out users with less coverage; the thesis has 0.5."
)
@parsed_option("--min-observations", "24", whole(1), "N", "Leave out shorter sequences.")
@parsed_option("--sweep-slots", None, _slots, "LIST", "Slots to compare; those around --slot if not given.")
@parsed_option("--sweep-grids", None, _grids, "LIST", "Grids to compare; those around --grid if not given.")
@parsed_option(
    "--sample",
    "1000000",
    _sample,
    "EVENTS",
    "Sweeps, settling and the backtest use whole users, drawn at random, up to this many events; or 'all'.",
)
@with_settings(
    without(Measuring, "measures"), Reading, only("miss_cost", "hold_cost"), context="hour,weekday"
)
def report(
    files: tuple[str, ...],
    out: Path,
    figures: Path | None,
    tables: Path | None,
    title: str | None,
    name_users: bool,
    min_coverage: float,
    min_observations: int,
    sweep_slots: tuple[str, ...] | None,
    sweep_grids: tuple[str, ...] | None,
    sample: int | None,
    settings: Settings,
) -> None:
    """Explain a population's predictability on one self-contained page.

    It has the analyses of Teixeira's Predictability in Human Mobility: distributions, novelty and routine,
    correlations, regressions, context and sweeps, and a backtest. FILE is anything that `analyze` reads.
    """
    check_destination(out, files, (".html", ".htm"))
    check_coverage(min_coverage, settings)
    loaded = read(files, settings, keep_points=True, progress=True)
    click.echo(loaded.summary, err=True)
    for folder in filter(None, (figures, tables)):
        folder.mkdir(parents=True, exist_ok=True)
    study = Study(loaded, settings, min_coverage, min_observations, sample)
    made = Report.of(study, name_users, sweep_slots or (), sweep_grids or ())
    if figures:
        made.save_figures(figures)
    if tables:
        made.save_tables(tables, files)
    if out == STANDARD_OUTPUT:
        click.echo(made.html(title or "Population").encode())
        return
    with replacing(out) as file:
        file.write(made.html(title or out.stem).encode())
    click.echo(f"Wrote {out}", err=True)
