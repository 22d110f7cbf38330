"""The parts that describe a population: its data, its predictability, and its novelty and routine."""

import polars as pl

from streamproc.analysis.population.measuring import KEYS, of_task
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
    Table,
    by_task,
    listed,
    nobody,
    shown,
    words,
)
from streamproc.ingest.summary import counted

FEWEST_FOR_A_FIGURE = 5
_NAMED = 10
_ESTIMATORS = {
    "_uniform": ("Uniform", "the number of places"),
    "_ml": ("Maximum likelihood", "how often each is visited"),
    "_miller_madow": ("Miller–Madow", "the same, corrected for bias"),
    "_sg": ("Schürmann–Grassberger", "the same, smoothed"),
    "": ("Entropy rate", "the order of visits too"),
    "_reachable": ("Reachable places", "the entropy rate, and which places follow which"),
}


def data(findings: Findings) -> Part:
    """How much was read, and who is left out."""
    study, selection = findings.study, findings.tables["selection"]
    part = Part("data", "The data", "3.2")
    first = of_task(study.everyone, study.settings.tasks[0], "n", "distinct", "coverage")
    read = f"{counted(len(study.loaded.events), 'event')} of {counted(len(first), 'user')}"
    n, distinct = (round(first[name].to_numpy().mean()) for name in ("n", "distinct"))
    unit = "observation" if study.settings.tasks[0] == "next_cell" else "stay"
    who = "The average user" if len(first) > 1 else "That user"
    part.finding = f"The data holds {read}. {who} has {counted(n, unit)} at {counted(distinct, 'place')}"
    if first["coverage"].count():
        part.finding += f", and is seen in {shown(first['coverage'].mean(), '.0%')} of their slots"
    part.finding += "."
    if reasons := study.loaded.summary.reasons.most_common():
        counts = listed(f"{count:,} {reason}" for reason, count in reasons)
        part.finding += f" Reading rejected {counted(study.loaded.summary.rejected, 'record')}: {counts}."
    if not len(study.users):
        part.finding += " That is too little for most of this report."
    elif len(short := selection.filter(pl.col("users") < pl.col("read"))):
        part.finding += f" The filters leave {by_task(short, 'users', lambda kept: counted(kept, 'user'))}."
    part.explanation = (
        "A user has one observation a time slot, and empty slots are skipped. Next cell is the task of "
        "predicting the next observation; next place is that of predicting where the next move goes, so its "
        "sequences have consecutive repeats removed."
    )
    if len(first) >= FEWEST_FOR_A_FIGURE:
        figures = [
            ("n", "Observations", "Length of each user’s sequence.", study.everyone),
            ("distinct", "Distinct places", "Places that each user visits; the same for both tasks.", first),
            ("coverage", "Coverage", "Share of a user’s slots that hold an observation.", first),
        ]
        part.figures = [
            Figure(f"distribution-{name}", caption, drawing.distribution(users, name, label))
            for name, label, caption, users in figures
            if users[name].count()
        ]
    columns = {
        "read": ("Users read", COUNT),
        "low_coverage": (f"Coverage under {study.min_coverage:.0%}", COUNT),
        "too_short": (f"Under {study.min_observations:,} observations", COUNT),
        "users": ("Users kept", COUNT),
    }
    if not study.min_coverage:
        del columns["low_coverage"]
    part.tables = [Table("Who is in this report", selection, TASK | columns)]
    return part


def predictability(findings: Findings) -> Part:
    """Π_max, and how it depends on the estimator of entropy."""
    study, summary = findings.study, findings.tables["summary"]
    part = Part("predictability", "Predictability", "2.2.1, 4")
    if not len(users := study.users):
        short = study.everyone.group_by("task", maintain_order=True).agg(pl.col(_FIGURES).mean())
        part.tables = [Table("Means over the users read; for reference only", short, TASK | _FIGURES)]
        hint = " Below --min-observations, Π_max follows the length more than the user."
        return part.cannot(nobody(study) + hint * bool(findings.tables["selection"]["too_short"].sum()))
    limits = summary.filter(measure="pi_max")
    many = limits["users"].to_numpy().max() >= FEWEST_FOR_A_FIGURE
    whose = "The median user’s" if users["user"].n_unique() > 1 else "This user’s"
    part.finding = f"{whose} limit of predictability, Π_max, is {by_task(limits, 'median', '.0%')}."
    if many:
        first = limits.row(0, named=True)
        part.finding += f" For {words(first['task'])}, eight users in ten lie between "
        part.finding += f"{first['p10']:.0%} and {first['p90']:.0%}."
    part.explanation = (
        "Π_max is the accuracy that Fano’s inequality allows a predictor which knows only the user’s past "
        "places, given the entropy of their sequence. It describes a user. It is not the chance that a "
        "prediction is right: the last part measures that."
    )
    if many:
        task = limits["task"][0]
        estimators = {"uniform": "pi_max_uniform", "frequencies": "pi_max_ml", "entropy rate": "pi_max"}
        compared = of_task(users, task, *estimators.values()).select(**estimators).unpivot()
        part.figures = [
            Figure(
                "distribution-pi_max",
                "The limit of predictability.",
                drawing.distribution(users, "pi_max", "Π_max"),
            ),
            Figure(
                "distribution-entropy",
                "The entropy rate that sets the limit.",
                drawing.distribution(users, "entropy", "Entropy (bits)"),
            ),
            Figure(
                "distribution-estimators",
                f"The limit for {words(task)}, by each of Song et al.’s three entropies.",
                drawing.distribution(compared, "value", "Π_max", by="variable"),
            ),
        ]
    means = {(row["task"], row["measure"]): row["mean"] for row in summary.iter_rows(named=True)}
    rows = [
        (
            task,
            *texts,
            means.get((task, f"entropy{suffix}"), means[task, "entropy"]),
            means[task, f"pi_max{suffix}"],
        )
        for task in limits["task"]
        for suffix, texts in _ESTIMATORS.items()
    ]
    estimates = pl.DataFrame(rows, ["task", "estimator", "uses", "entropy", "pi_max"], orient="row")
    columns = {
        "estimator": ("Estimator", TEXT),
        "entropy": _FIGURES["entropy"],
        "pi_max": _FIGURES["pi_max"],
        "uses": ("What it uses", TEXT),
    }
    part.tables = [Table("Means by estimator", estimates, TASK | columns), _every_measure(summary, many)]
    if findings.name_users:
        ranked = (
            users.select(*KEYS, *_FIGURES)
            .sort("task", "pi_max", "user")
            .with_columns(rank=pl.int_range(pl.len()).over("task"))
        )
        ends = ranked.filter((pl.col("rank") < _NAMED) | (pl.col("rank") >= pl.len().over("task") - _NAMED))
        caption = "The least and the most predictable users"
        part.tables.append(Table(caption, ends, TASK | {"user": ("User", TEXT)} | _FIGURES, folded=True))
    return part


_FIGURES: dict[str, tuple[str, Format]] = {
    "n": ("Observations", COUNT),
    "distinct": ("Places", COUNT),
    "entropy": ("Entropy, bits", BITS),
    "pi_max": ("Π_max", SHARE),
}


def _every_measure(summary: pl.DataFrame, many: bool) -> Table:
    def figure(value: float) -> str:
        return format(value, COUNT if abs(value) >= 100 else SHARE)

    spread = {"min": "Least", "p10": "10%", "median": "Median", "p90": "90%", "max": "Most"} if many else {}
    columns = {name: (heading, figure) for name, heading in ({"mean": "Mean"} | spread).items()}
    return Table("Every measure", summary, {**TASK, "measure": ("Measure", TEXT), **columns}, folded=True)


def components(findings: Findings) -> Part:
    """The shares of novelty and routine, and the gaps."""
    study, shares = findings.study, findings.tables["components"]
    part = Part("routine", "Novelty and routine", "5.1, 5.2.1")
    if not len(shares):
        return part.cannot(nobody(study))
    gaps = listed(
        f"{shown(100 * gap, 'z.1f')} points for {words(task)}"
        for task, gap in shares["task", "predictability_gap"].rows()
    )
    part.finding = (
        f"The share of first visits is {by_task(shares, 'novelty', '.0%')}; the rest is routine. "
        f"A routine with no surprises would raise Π_max by {gaps}."
    )
    part.explanation = (
        "Novelty is each place’s first visit, which no history can predict. The gaps set a user against a "
        "baseline with as many observations and as much novelty, whose routine is to stay in one place. "
        "Short or periodic sequences can have a gap just under zero."
    )
    if shares["users"].to_numpy().max() >= FEWEST_FOR_A_FIGURE:
        figures = [
            ("novelty", "Novelty", "Share of observations that are first visits. Routine is one less this."),
            ("routine_gap", "Routine gap (bits)", "Entropy above the baseline’s."),
            ("predictability_gap", "Predictability gap", "Π_max below the baseline’s."),
        ]
        part.figures = [
            Figure(f"distribution-{name}", caption, drawing.distribution(study.users, name, label))
            for name, label, caption in figures
        ]
    columns = {
        "novelty": ("Novelty", PERCENT),
        "routine": ("Routine", PERCENT),
        "most_novelty": ("Most novelty", PERCENT),
        "entropy": ("Entropy, bits", BITS),
        "baseline_entropy": ("Baseline, bits", BITS),
        "routine_gap": ("Routine gap, bits", BITS),
        "predictability_gap": ("Predictability gap", SHARE),
    }
    part.tables = [Table("Means", shares, TASK | USERS | columns)]
    return part
