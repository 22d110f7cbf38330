"""`streamproc backtest`: score the service's predictions on files."""

from pathlib import Path

import click
lazy import polars as pl

from streamproc.cli.options import READABLE_FILE, with_settings
from streamproc.cli.parsed import without
from streamproc.errors import StreamprocError
from streamproc.settings import Gating, Measuring, Reading, Settings
lazy from estimators.measures import ENOUGH_OBSERVATIONS
lazy from streamproc.analysis.backtest import Backtest, Scores
lazy from streamproc.analysis.backtest_rival import Rival
lazy from streamproc.analysis.backtest_steps import steps
lazy from streamproc.analysis.output import (
    STANDARD_OUTPUT,
    check_destination,
    render,
    write_chunks,
    write_table,
)
lazy from streamproc.ingest.files import read


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--predictions", type=Path, metavar="FILE", help="Write every prediction: .parquet, .csv, .jsonl."
)
@click.option(
    "--against",
    type=READABLE_FILE,
    help="Score another model too: a table of user, task, index or time, prediction and maybe confidence.",
)
@click.option("--out", type=Path, metavar="FILE", help="Write the scores as a table, a row a task.")
@with_settings(without(Measuring, "measures", "context"), Reading, Gating)
def backtest(
    files: tuple[str, ...],
    predictions: Path | None,
    against: Path | None,
    out: Path | None,
    settings: Settings,
) -> None:
    """Replay files through the service's predictor, and score its accuracy, calibration and gate.

    Each observation is predicted from those before it, and scored from each user's 25th on. FILE is anything
    that `analyze` reads.
    """
    for path in (predictions, out):
        check_destination(path, [*files, *filter(None, [against])])
    if predictions and out and predictions.resolve() == out.resolve():
        raise StreamprocError("--predictions and --out are two tables: give each its own file")
    rival = Rival(against, settings) if against else None
    loaded = read(files, settings, progress=True)
    click.echo(loaded.summary, err=True)

    scores = Scores(settings, rival)
    if predictions:
        write_chunks(scores.predictions(loaded.events), predictions)
    else:
        for chunk in steps(loaded.events, settings):
            scores.add(chunk)
    found = scores.tables()
    if out:
        write_table(found.summary, out)
    unscored = [
        f"{task}: nothing to score, as no user has over {ENOUGH_OBSERVATIONS} observations. "
        "A shorter --slot or a finer --grid gives more."
        for task in settings.tasks
        if task not in found.summary["task"]
    ]
    click.echo("\n\n".join(_sections(found, settings) + unscored), err=STANDARD_OUTPUT in (predictions, out))


def _sections(found: Backtest, settings: Settings) -> list[str]:
    def section(title: str, table: pl.DataFrame, *names: str, **renamed: str) -> str:
        return f"{title}\n{render(table.select(*names, **renamed))}"

    if not len(summary := found.summary):
        return []
    sections = [
        section(
            "Accuracy, beside the mean Π_max and confidence",
            summary,
            *("task", "users", "scored", "accuracy", "pi_max", "confidence", "accuracy_top_3", "expired"),
        ),
        section(
            "Calibration error (0 is perfect)",
            summary,
            "task",
            confidence="calibration_error",
            pi_max="calibration_error_pi_max",
            explore="calibration_error_explore",
        ),
        section(
            f"Mean cost (a miss costs {settings.miss_cost:g}, holding {settings.hold_cost:g}, a hit 0)",
            summary,
            "task",
            never="cost_never",
            always="cost_always",
            gate_on_pi_max="cost_pi_max",
            gate_on_confidence="cost_confidence",
            acted="acted",
        ),
        section(
            "Reliability of the confidence",
            found.reliability.filter(forecast="confidence").with_columns(
                bin=pl.format("{}-{}", "low", "high")
            ),
            *("task", "bin", "count"),
            confidence="stated",
            accuracy="observed",
        ),
    ]
    if found.against is not None:
        sections.append(f"Against the other model, where it predicts\n{render(found.against)}")
        pairs = zip(found.against[::2].to_dicts(), found.against[1::2].to_dicts(), strict=True)
        sections.append("\n".join(_verdict(ours, theirs) for ours, theirs in pairs))
    return sections


def _verdict(ours: dict[str, float], theirs: dict[str, float]) -> str:
    """The test of [7.3]: a complex model pays only if it beats the limit of simple ones."""

    def beside(figure: float) -> str:
        points = round(100 * (theirs["accuracy"] - figure), 1)
        return f"{abs(points)} points {'above' if points > 0 else 'below'}" if points else "level with"

    passes = "passes" if theirs["accuracy"] > theirs["pi_max"] else "does not pass"
    return (
        f"{ours['task']}: it is {beside(ours['accuracy'])} streamproc and {beside(ours['pi_max'])} Π_max, "
        f"so it {passes} the limit of simple predictors."
    )
