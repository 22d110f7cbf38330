"""Fits and scores the predictor. It needs the real traces: see docs/predictor.md."""

from functools import cache

import click
import numpy as np

from estimators.predictor.network import WEIGHTS_FILE, packed
from estimators.runs import TASKS
from scripts.fit_predictor import corpus, invented
from scripts.fit_predictor.scoring import Score, score, stepwise
from scripts.fit_predictor.training import train
from scripts.traces import TRACES

STEPS = 60_000
FOLDS = 4

real_users = cache(corpus.real_users)


@cache
def made_up():
    return corpus.from_invented(
        {
            kind: corpus.invented_users(kind, round(corpus.INVENTED_USERS * share), seed=0)
            for kind, share in invented.KINDS.items()
        }
    )


def fitted(users_by_trace):
    return train(corpus.mixed(made_up(), [corpus.from_trace(users) for users in users_by_trace]), STEPS)


def show(title, forecasts_of):
    """Print a table of scores. `forecasts_of(trace)` gives the forecasts for each of a trace's users."""
    click.echo(f"\n{title}\n\n| trace | task | {' | '.join(Score._fields)} |")
    click.echo("|---" * (2 + len(Score._fields)) + "|")
    scores = []
    for trace in TRACES:
        forecasts = forecasts_of(trace)
        for number, task in enumerate(TASKS):
            scores.append(found := score(real_users(trace), forecasts, number))
            figures = " | ".join(f"{value:.3f}" for value in found[1:])
            click.echo(f"| {trace.name} | {task} | {found.forecasts:,} | {figures} |")
    columns = Score(*np.transpose(scores))
    click.echo(
        f"\nMean accuracy {columns.accuracy.mean():.4f}, summed cost {columns.cost.sum():.2f}, "
        f"worst calibration error {columns.calibration.max():.4f}"
    )


@click.group(help=__doc__)
def main():
    if missing := [trace.path.name for trace in TRACES if not trace.path.exists()]:
        raise click.ClickException(f"set TRACES to the folder that holds {', '.join(missing)}")


@main.command()
def fit():
    """Write the weights that ship, fitted on the invented users and on all real ones."""
    with WEIGHTS_FILE.open("wb") as file:
        np.savez(file, **fitted(map(real_users, TRACES)))


@main.command()
def shipped():
    """Score the weights that ship, on the users that they were fitted on."""
    show("The shipped weights", lambda trace: list(map(stepwise, real_users(trace))))


@main.command()
def other_users():
    """Score each user with weights that were fitted without that quarter of the users."""
    weights = [
        packed(
            fitted(
                [user for at, user in enumerate(real_users(each)) if at % FOLDS != fold] for each in TRACES
            )
        )
        for fold in range(FOLDS)
    ]
    show(
        "Users left out of the fit",
        lambda trace: [stepwise(user, weights[at % FOLDS]) for at, user in enumerate(real_users(trace))],
    )


@main.command()
def other_traces():
    """Score each trace with weights that were fitted without any of it."""

    def forecasts_of(trace):
        weights = packed(fitted(real_users(each) for each in TRACES if each != trace))
        return [stepwise(user, weights) for user in real_users(trace)]

    show("Traces left out of the fit", forecasts_of)


main()
