"""The parts that vary something: the slot, the grid, the sparsity, the length, and the gate."""

import polars as pl

from estimators.measures import ENOUGH_OBSERVATIONS
from streamproc.analysis.population.proxies import PROXIES
from streamproc.analysis.report import drawing
from streamproc.analysis.report.parts import (
    BITS,
    COUNT,
    PERCENT,
    SHARE,
    TASK,
    TEXT,
    USERS,
    Figure,
    Findings,
    Format,
    Part,
    Row,
    Table,
    by_task,
    listed,
    nobody,
    words,
)
from streamproc.ingest.summary import counted

_SETTLED = 0.01
_MEANS: dict[str, tuple[str, Format]] = {
    "n": ("Observations", COUNT),
    "distinct": ("Places", COUNT),
    **{name: (name.capitalize(), SHARE) for name in PROXIES},
    "entropy": ("Entropy, bits", BITS),
    "pi_max": ("Π_max", SHARE),
}


def slots(findings: Findings) -> Part:
    """The sweep over slots."""
    part = Part("slots", "Length of the slot", "4.2.3.1")
    part.explanation = (
        "The same users, measured again with other slots. A longer slot makes a sequence shorter and a move "
        "between observations likelier. Figures taken with different slots are not comparable."
    )
    return _sweep(
        part, findings, findings.tables["slot_sweep"], ("slot", "Slot"), "slots of {} to slots of {}"
    )


def grids(findings: Findings) -> Part:
    """The sweep over grids."""
    part = Part("grids", "Size of the cells", "4.2.3.2")
    if "grid_sweep" not in findings.tables:
        return part.cannot(
            "These places are named cells or areas. Only coordinates can be put on other grids."
        )
    part.explanation = (
        "The same users, measured again on other grids. A large cell is easier to predict, and a "
        "prediction of it is worth less."
    )
    return _sweep(
        part, findings, findings.tables["grid_sweep"], ("grid", "Grid"), "a grid of {} to one of {}"
    )


def sparsity(findings: Findings) -> Part:
    """The sweep over thinned data."""
    part = Part("sparsity", "Missing observations", "4.2.3.3")
    part.explanation = (
        "The same users, with observations dropped at random, as if from a sparser feed. Feeds that depend "
        "on calls or posts do not lose them at random, and may differ more."
    )
    table = findings.tables["sparsity_sweep"].with_columns(
        kept=pl.format("{}%", (100 * pl.col("kept")).round().cast(int))
    )
    return _sweep(
        part, findings, table, ("kept", "Observations kept"), "keeping {} of observations to keeping {}"
    )


def _sweep(part: Part, findings: Findings, table: pl.DataFrame, step: tuple[str, str], span: str) -> Part:
    if not len(table):
        return part.cannot(nobody(findings.study))
    name, label = step
    of_task = table.filter(task=table["task"][0])
    trusted = of_task.filter(pl.col("n") >= ENOUGH_OBSERVATIONS)
    told = table.join(trusted, name, "semi", maintain_order="left") if len(trusted) > 1 else table
    ends = [(group.row(0, named=True), group.row(-1, named=True)) for group in told.partition_by("task")]
    first, last = ends[0]
    if first[name] == last[name]:
        part.finding = (
            f"Only {first[name]} was tried: the mean Π_max there is {by_task(table, 'pi_max', '.0%')}."
        )
    else:
        changes = listed(f"{_moves(*pair, 'pi_max')} for {words(pair[0]['task'])}" for pair in ends)
        part.finding = f"From {span.format(first[name], last[name])}, the mean Π_max {changes}."
    if len(short := of_task.filter(pl.col("n") < ENOUGH_OBSERVATIONS)):
        part.finding += f" At {listed(short[name])}, the sequences are too short to trust."
    part.explanation += _sample_note(findings)
    part.figures = [
        Figure(f"sweep-{name}-pi_max", "Mean Π_max.", drawing.task_lines(table, step, ("pi_max", "Π_max"))),
        Figure(
            f"sweep-{name}-entropy",
            "Mean entropy.",
            drawing.task_lines(table, step, ("entropy", "Entropy (bits)")),
        ),
        Figure(
            f"sweep-{name}-proxies",
            f"The proxies for {words(first['task'])}.",
            drawing.measure_lines(of_task, step, PROXIES, "Mean"),
        ),
    ]
    part.tables = [
        Table("Means at each step", table, {**TASK, name: (label, TEXT), **USERS, **_MEANS}, folded=True)
    ]
    return part


def _moves(first: Row, last: Row, name: str) -> str:
    before, after = f"{first[name]:.0%}", f"{last[name]:.0%}"
    if before == after:
        return f"stays at {before}"
    return f"{'rises' if last[name] > first[name] else 'falls'} from {before} to {after}"


def _sample_note(findings: Findings) -> str:
    study = findings.study
    if study.sampled_users == study.users["user"].n_unique():
        return ""
    return f" This part uses {counted(study.sampled_users, 'user')} drawn at random; --sample sets how many."


def settling(findings: Findings) -> Part:
    """Estimates as sequences grow."""
    study, table = findings.study, findings.tables["settling"]
    part = Part("settling", "How estimates settle", "3.2.4, 6.4.1")
    if not len(study.users):
        return part.cannot(nobody(study))
    if not len(latest := table.drop_nulls("change").unique("task", keep="last", maintain_order=True)):
        return part.cannot("The sequences are too short to show a trend: that takes 8 observations.")
    moves = listed(
        f"{100 * change:.1f} points for {words(task)} (from {n // 2:,} to {n:,} observations)"
        for task, n, change in latest["task", "n", "change"].rows()
    )
    settled = (latest["change"] < _SETTLED).all()
    verdict = "Estimates have nearly settled" if settled else "Estimates still depend on length"
    part.finding = f"{verdict}: the last doubling moves a typical Π_max by {moves}."
    part.explanation = (
        "Each point uses only the first so many observations of the same users: those whose sequences reach "
        "the last point. The estimator converges slowly, so compare users only at like lengths."
    ) + _sample_note(findings)
    ordered, step = table.sort("n", "task"), ("n", "Observations")
    part.figures = [
        Figure(
            "settling-pi_max",
            "Mean Π_max. The band holds eight users in ten.",
            drawing.task_lines(ordered, step, ("pi_max", "Π_max"), ("pi_max_p10", "pi_max_p90")),
        ),
        Figure(
            "settling-entropy",
            "Mean entropy.",
            drawing.task_lines(ordered, step, ("entropy", "Entropy (bits)")),
        ),
        Figure(
            "settling-novelty",
            "Mean share of first visits.",
            drawing.task_lines(ordered, step, ("novelty", "Novelty")),
        ),
    ]
    columns = {name: _MEANS[name] for name in ("entropy", "pi_max")} | {
        "novelty": ("Novelty", PERCENT),
        "change": ("Median move of Π_max", SHARE),
    }
    part.tables = [
        Table("Means at each length", table, {**TASK, "n": _MEANS["n"], **USERS, **columns}, folded=True)
    ]
    return part


def backtest(findings: Findings) -> Part:
    """The predictor's accuracy and calibration, beside Π_max."""
    study, scores = findings.study, findings.tables["backtest"]
    part = Part("backtest", "Predictions in practice", "7.3")
    if not len(study.users):
        return part.cannot(nobody(study))
    if not len(scores):
        return part.cannot(
            f"Predictions are scored after {ENOUGH_OBSERVATIONS} observations, and no user has more."
        )
    of_confidence, of_limit = (
        listed(f"{100 * error:.1f}" for error in scores[name])
        for name in ("calibration_error", "calibration_error_pi_max")
    )
    part.finding = (
        f"The predictor’s accuracy is {by_task(scores, 'accuracy', '.0%')}. Its confidence is off by "
        f"{of_confidence} points on average; Π_max, read as a confidence, is off by {of_limit}."
    )
    settings = study.settings
    part.explanation = (
        f"Each observation after a user’s first {ENOUGH_OBSERVATIONS} is predicted from those before it, as "
        f"the service would. Acting on a wrong prediction costs {settings.miss_cost:g}, holding back "
        f"{settings.hold_cost:g}, and acting on a right one nothing. A gate acts where its chance makes that "
        "the cheaper choice."
    ) + _sample_note(findings)
    part.figures = [
        Figure(
            f"reliability-{task}",
            f"Reliability for {words(task)}. True chances lie on the diagonal; larger marks count more.",
            drawing.reliability(
                findings.tables["reliability"].filter(task=task),
                {"confidence": "confidence", "pi_max": "Π_max"},
            ),
        )
        for task in scores["task"]
    ]
    accuracy = {
        "scored": ("Predictions", COUNT),
        "accuracy": ("Accuracy", SHARE),
        "accuracy_top_3": ("In top three", SHARE),
        "confidence": ("Mean confidence", SHARE),
        "pi_max": ("Mean Π_max", SHARE),
        "calibration_error": ("Error of confidence", SHARE),
        "calibration_error_pi_max": ("Error of Π_max", SHARE),
    }
    costs = {
        "cost_never": ("Never act", BITS),
        "cost_always": ("Always act", BITS),
        "cost_pi_max": ("Gate on Π_max", BITS),
        "cost_confidence": ("Gate on confidence", BITS),
        "acted": ("Share acted on", PERCENT),
    }
    part.tables = [
        Table("Accuracy and calibration", scores, TASK | USERS | accuracy),
        Table("Mean cost of a prediction", scores, TASK | costs),
    ]
    return part
