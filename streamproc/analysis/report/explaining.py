"""The parts that explain entropy: by the proxies, for whole sequences and routines, and by context."""

import polars as pl

from estimators.measures import ENOUGH_OBSERVATIONS
from streamproc.analysis.population.contexts import without_context
from streamproc.analysis.population.proxies import FEWEST_USERS, OUTLYING, PROXIES, STRONG
from streamproc.analysis.report import drawing
from streamproc.analysis.report.describing import FEWEST_FOR_A_FIGURE
from streamproc.analysis.report.parts import (
    BITS,
    COUNT,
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
    shown,
    words,
)
from streamproc.ingest.summary import counted

# The models that the thesis plots, and, where one cannot be fitted, what stands in for it.
_PLOTTED = {"whole": ("RSD", "RD", "S", "R", "D"), "routine": ("RSD", "RS", "RND", "RD", "R")}
_LISTED_OUTLIERS = 10
_METHODS = {
    "ml": "Maximum likelihood",
    "miller_madow": "Miller–Madow",
    "sg": "Schürmann–Grassberger",
    "splitting": "Sequence splitting",
    "merging": "Sequence merging",
}
_LEAST_GAIN = 0.02
"""Bits. A context that saves less is not said to help."""
_MODEL: dict[str, tuple[str, Format]] = {**TASK, "model": ("Model", TEXT)}


def whole(findings: Findings) -> Part:
    """The proxies against the entropy of whole sequences."""
    part = Part("proxies", "What explains entropy", "4.2")
    part.explanation = (
        "Regularity (R) is the share of observations at places seen before, stationarity (S) the share of "
        "steps that stay put, and diversity (D) the share of sub-sequences that are distinct. Each model is "
        "a least-squares fit of entropy with an intercept; adjusted R² is the share of the differences "
        "between users that it explains."
    )
    if _explain(part, findings, "whole", "entropy").supported:
        users = findings.study.users
        part.figures[:0] = [
            Figure(
                f"scatter-{name}",
                f"Entropy against {name}. {_dots(users)}",
                drawing.scatter(users, (name, name.capitalize()), ("entropy", "Entropy (bits)")),
            )
            for name in PROXIES
            if users[name].count()
        ]
    return part


def routine(findings: Findings) -> Part:
    """The same for sequences without their first visits."""
    part = Part("routine-proxies", "What explains the routine", "5.2.2, 5.2.3")
    part.explanation = (
        "Here every measure is of the routine alone: the sequence without each place’s first visit. N is the "
        "routine’s length and B the baseline entropy. A model’s product term multiplies those of its proxies "
        f"whose correlation with another is beyond ±{STRONG}."
    )
    return _explain(part, findings, "routine", "the routine’s entropy")


def _dots(users: pl.DataFrame) -> str:
    sampled = users["task"].value_counts()["count"].to_numpy().max() > drawing.MOST_DOTS
    return f"A dot is one of {drawing.MOST_DOTS:,} users drawn at random." if sampled else "A dot is a user."


def _explain(part: Part, findings: Findings, component: str, what: str) -> Part:
    study = findings.study
    if not len(study.users):
        return part.cannot(nobody(study))
    correlations, models, coefficients, outliers = (
        findings.tables[name].filter(component=component)
        for name in ("correlations", "models", "coefficients", "outliers")
    )
    if (most := int(models["users"].to_numpy().max())) < FEWEST_USERS:
        return part.cannot(
            f"Correlations and regressions compare users, and need {FEWEST_USERS} of them. "
            f"This data has {counted(most, 'user')} to compare."
        )
    fitted = models.filter(pl.col("note").is_null())
    preference = pl.col("model").replace_strict(
        _PLOTTED[component], range(len(_PLOTTED[component])), default=None
    )
    plotted = fitted.sort("task", preference, nulls_last=True).unique(
        "task", keep="first", maintain_order=True
    )
    if not len(plotted):
        return part.cannot(f"No model can be fitted: {models['note'][0]}.")
    correlations = correlations.filter(pl.col("users") >= FEWEST_USERS)
    closest = correlations.filter(pl.col("measure") != "entropy", task=plotted["task"][0]).drop_nulls(
        "entropy"
    )
    part.finding = f"Of the differences in {what} between users, the proxies explain "
    part.finding += by_task(plotted, "adjusted_r2", lambda r2: f"{max(r2, 0):.0%}") + "."
    for row in closest.top_k(1, by=pl.col("entropy").abs()).iter_rows(named=True):
        part.finding += (
            f" For {words(row['task'])}, {row['measure']} follows entropy most closely "
            f"(Spearman {shown(row['entropy'], BITS)})."
        )
    for task, model, r2 in plotted["task", "model", "adjusted_r2"].rows():
        users = study.fitted(model, task, component)
        caption = f"Model {model} for {words(task)}, adjusted R² {shown(r2, SHARE)}. {_dots(users)}"
        svg = drawing.scatter(
            users, ("entropy", "Actual entropy (bits)"), ("fitted", "Fitted entropy (bits)"), True
        )
        part.figures.append(Figure(f"fitted-{component}-{task}", caption, svg))
    measures = (*PROXIES, "entropy")
    matrix = {"measure": ("Measure", TEXT)} | {name: (name.capitalize(), BITS) for name in measures}
    part.tables = [
        Table("Spearman correlations", correlations, TASK | matrix, heated=measures),
        _models(models),
        _coefficients(coefficients),
    ]
    if len(outliers := outliers.join(plotted, ["task", "model"], "semi", maintain_order="left")):
        part.tables.append(_outliers(outliers, findings.name_users))
    return part


def _models(models: pl.DataFrame) -> Table:
    columns: dict[str, tuple[str, Format]] = {
        "adjusted_r2": ("Adjusted R²", SHARE),
        **USERS,
        "outliers": ("Outliers", COUNT),
        "terms": ("Terms", words),
        "source": ("In the thesis", TEXT),
    }
    if models["note"].count():
        columns["note"] = ("Why not fitted", TEXT)
    return Table("Regressions", models, _MODEL | columns)


def _coefficients(coefficients: pl.DataFrame) -> Table:
    def figure(value: float) -> str:
        return format(value, "z,.3f" if abs(value) >= 0.01 else "z.2g")

    columns: dict[str, tuple[str, Format]] = {
        "term": ("Term", words),
        "coefficient": ("Coefficient", figure),
        "standard_error": ("Standard error", figure),
        "p_value": ("p-value", lambda p: "< 0.001" if p < 0.001 else f"{p:.3f}"),
    }
    return Table("Coefficients and p-values", coefficients, _MODEL | columns, folded=True)


def _outliers(outliers: pl.DataFrame, name_users: bool) -> Table:
    columns = {
        **({"user": ("User", TEXT)} if name_users else {}),
        "n": ("Observations", COUNT),
        "entropy": ("Entropy, bits", BITS),
        "fitted": ("Fitted, bits", BITS),
        "studentised": ("Studentised residual", "+.1f"),
    }
    worst = outliers.filter(pl.int_range(pl.len()).over("task") < _LISTED_OUTLIERS)
    caption = f"Outliers: users missed by over {OUTLYING:g} standard errors"
    caption += f" (the worst {len(worst)} of {len(outliers):,})" * (len(worst) < len(outliers))
    return Table(caption, worst, _MODEL | columns, folded=True)


def contexts(findings: Findings) -> Part:
    """Entropy given each context."""
    study, table = findings.study, findings.tables["contexts"]
    part = Part("context", "Context", "6")
    if not study.settings.context:
        return part.cannot("No context was asked for. Give --context hour,weekday or the name of a column.")
    if not len(table):
        return part.cannot(nobody(study))
    task = table["task"][0]
    of_task = table.filter(task=task)
    part.finding = _context_finding(of_task)
    part.explanation = (
        "The first three methods count visits and ignore their order. By counting, even a meaningless "
        "context seems to help, so “Shuffled” gives the entropy with each user’s context values in a random "
        "order. Splitting and merging keep the order of visits but need long sequences: their estimates "
        "often rise, though a context cannot add to true entropy. “Too short” is the share of users whose "
        f"sub-sequences have under {ENOUGH_OBSERVATIONS} observations."
    )
    if of_task["users"][0] >= FEWEST_FOR_A_FIGURE:
        gains = of_task.filter(method="ml").select(
            "context", gain=pl.col("entropy_shuffled") - pl.col("entropy")
        )
        best = gains["context"][gains["gain"].arg_max() or 0]
        part.figures = [
            Figure(
                f"context-{method}",
                f"{_METHODS[method]}, given “{shown(best, TEXT)}”. Below the diagonal, it helps. "
                + _dots(study.users),
                drawing.scatter(
                    study.users,
                    (without_context("entropy", method), "Entropy without context (bits)"),
                    (f"entropy_{method}_{best}", "Entropy with context (bits)"),
                    diagonal=True,
                ),
            )
            for method in ("ml", "splitting", "merging")
        ]
    columns: dict[str, tuple[str, Format]] = {
        "context": ("Context", TEXT),
        "method": ("Method", _METHODS.__getitem__),
        "entropy_without": ("Without, bits", BITS),
        "entropy": ("With, bits", BITS),
        "entropy_shuffled": ("Shuffled, bits", BITS),
        "pi_max_without": ("Π_max without", SHARE),
        "pi_max": ("Π_max with", SHARE),
        "helped": ("Users helped", ".0%"),
        "too_short": ("Too short", ".0%"),
    }
    part.tables = [Table("Mean entropy with and without each context", table, TASK | columns)]
    return part


def _context_finding(of_task: pl.DataFrame) -> str:
    def named(rows: list[Row]) -> str:
        return listed(f"“{shown(row['context'], TEXT)}”" for row in rows)

    counting = of_task.filter(method="ml").with_columns(gain=pl.col("entropy_shuffled") - pl.col("entropy"))
    best = counting.sort("gain", descending=True, maintain_order=True).row(0, named=True)
    finding = f"For {words(best['task'])}, "
    if best["gain"] < _LEAST_GAIN:
        finding += "no context says more about where a user is than its own values do when shuffled."
    else:
        finding += (
            f"knowing {named([best])} lowers the entropy of visit counts from "
            f"{best['entropy_without']:.2f} to {best['entropy']:.2f} bits; with its values shuffled, it "
            f"would be {best['entropy_shuffled']:.2f}."
        )
    merging = of_task.filter(method="merging")
    lower = merging.filter(pl.col("entropy") < pl.col("entropy_without") - _LEAST_GAIN).to_dicts()
    finding += " Once the order of visits counts too, by merging, "
    finding += f"the estimate falls with {named(lower)}." if lower else "no context lowers the estimate."
    if short := merging.filter(pl.col("too_short") > 0.5).to_dicts():
        finding += f" For most users, the sub-sequences by {named(short)} are too short to trust."
    return finding
