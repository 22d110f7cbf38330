"""Writes the tables of docs/thesis.md: the thesis's printed figures, beside ours on the real traces.

python -m scripts.compare_with_thesis
"""

import re
import sys
from pathlib import Path

import polars as pl

import streamproc
from scripts.traces import FOLDER, TRACES

PAGE = Path(__file__).resolve().parents[1] / "docs" / "thesis.md"
CELL, PLACE = "next_cell", "next_place"
PROXIES = ("regularity", "stationarity", "diversity")

# What the thesis prints for its GPS and its CDR data set. Teixeira, Predictability in Human Mobility, 2021.
CORRELATIONS = {
    "whole": {
        (CELL, "regularity", "entropy"): (-0.55, -0.74),
        (CELL, "stationarity", "entropy"): (-0.88, -0.94),
        (CELL, "diversity", "entropy"): (0.69, 0.99),
        (CELL, "regularity", "stationarity"): (0.50, 0.63),
        (CELL, "regularity", "diversity"): (-0.25, -0.72),
        (CELL, "stationarity", "diversity"): (-0.75, -0.95),
        (PLACE, "regularity", "entropy"): (-0.80, -0.79),
        (PLACE, "diversity", "entropy"): (0.88, 0.98),
    },
    "routine": {
        (CELL, "regularity", "entropy"): (-0.46, -0.70),
        (CELL, "stationarity", "entropy"): (-0.78, -0.94),
        (CELL, "diversity", "entropy"): (0.54, 0.98),
        (CELL, "regularity", "stationarity"): (0.35, 0.58),
        (CELL, "regularity", "diversity"): (-0.17, -0.66),
        (CELL, "stationarity", "diversity"): (-0.74, -0.95),
        (PLACE, "regularity", "entropy"): (-0.41, -0.53),
        (PLACE, "diversity", "entropy"): (0.15, 0.84),
        (PLACE, "regularity", "diversity"): (0.25, -0.16),
    },
}
ADJUSTED_R2 = {
    "whole": {
        (CELL, "R"): (0.322, 0.566),
        (CELL, "S"): (0.763, 0.903),
        (CELL, "D"): (0.180, 0.492),
        (CELL, "RSD"): (0.770, 0.935),
        (PLACE, "RD"): (0.855, 0.913),
    },
    "routine": {
        (CELL, "RS"): (0.786, 0.939),
        (CELL, "RSD"): (0.783, 0.960),
        (CELL, "RSN"): (0.839, None),
        (CELL, "RSNB"): (0.849, None),
        (PLACE, "R"): (0.672, 0.735),
        (PLACE, "RN"): (0.723, 0.801),
        (PLACE, "RND"): (0.739, 0.852),
        (PLACE, "RNDB"): (0.750, 0.855),
    },
}
COMPONENTS = {
    (CELL, "novelty"): (None, None),
    (PLACE, "novelty"): (None, None),
    (PLACE, "most_novelty"): (None, 0.22),
    (CELL, "novelty_with_pi_max"): (None, None),
    (CELL, "predictability_gap"): (0.026, 0.130),
    (PLACE, "predictability_gap"): (0.135, 0.222),
}
# Without a context, given the weekday, and given the hour.
CONTEXTS = {
    (CELL, "ml"): ((6.01, 1.48, 1.18), (1.45, 1.13, 0.79)),
    (CELL, "miller_madow"): ((10.6, 1.61, 1.22), (7.86, 1.20, 0.91)),
    (CELL, "sg"): ((4.62, 1.48, 1.19), (2.66, 1.17, 0.84)),
    (CELL, "splitting"): ((0.34, 0.46, 0.90), (1.10, 1.42, 1.62)),
    (CELL, "merging"): ((0.34, 0.35, 0.50), (1.10, 1.27, 1.01)),
    (PLACE, "ml"): ((4.82, 3.80, 2.98), (2.39, 1.74, 0.59)),
    (PLACE, "miller_madow"): ((5.55, 4.17, 3.36), (8.80, 2.05, 1.02)),
    (PLACE, "sg"): ((5.55, 3.85, 3.07), (2.92, 1.87, 1.02)),
    (PLACE, "splitting"): ((1.36, 1.58, 1.96), (1.96, 1.87, 1.20)),
    (PLACE, "merging"): ((1.36, 1.43, 1.62), (1.96, 2.03, 1.62)),
}
# Regularity, stationarity and diversity, for the GPS data set.
GRIDS = {"200m": (0.885, 0.960, 0.907), "600m": (0.925, 0.974, 0.885), "1000m": (0.940, 0.981, 0.868)}


def text(value, decimals):
    if isinstance(value, tuple):
        return " / ".join(text(each, decimals) for each in value)
    if isinstance(value, float):
        return f"{value:z.{decimals}f}".replace("-", "−")
    return "" if value is None else f"{value:,}" if isinstance(value, int) else value


def markdown(headings, rows, decimals):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(text(cell, decimals) for cell in line)} |\n" for line in lines)


def tables(studies):
    """Each table's name and Markdown."""

    def beside(labels, printed, ours, decimals):
        rows = [[*key, *theirs, *(ours(name, *key) for name in studies)] for key, theirs in printed.items()]
        return markdown([*labels, "Thesis GPS", "Thesis CDR", *studies], rows, decimals)

    def mean(name, task, measure):
        value = studies[name].users.filter(task=task)[measure].mean()
        return round(value) if measure in ("n", "distinct") else value

    def figure(name, task, measure):
        return studies[name].components().filter(task=task)[measure].item()

    sizes = {(CELL, "users"): (67, 2780), (PLACE, "users"): (67, 2780)}
    sizes |= dict.fromkeys([(CELL, "n"), (PLACE, "n"), (CELL, "distinct"), (CELL, "coverage")], (None, None))
    sizes |= {(CELL, "entropy"): (0.34, 1.10), (PLACE, "entropy"): (1.36, 1.96)}
    sizes |= dict.fromkeys([(CELL, "pi_max"), (PLACE, "pi_max")], (None, None))
    yield "data", beside(["Task", "Mean"], sizes, lambda *key: (figure if "users" in key else mean)(*key), 2)
    yield "components", beside(["Task", "Figure"], COMPONENTS, figure, 3)

    for component in ("whole", "routine"):

        def spearman(name, task, first, second, component=component):
            return (
                studies[name]
                .correlations()
                .filter(component=component, task=task, measure=first)[second]
                .item()
            )

        def r2(name, task, model, component=component):
            return (
                studies[name]
                .models()
                .filter(component=component, task=task, model=model)["adjusted_r2"]
                .item()
            )

        yield (
            f"{component} correlations",
            beside(["Task", "Measure", "With"], CORRELATIONS[component], spearman, 2),
        )
        yield f"{component} models", beside(["Task", "Model"], ADJUSTED_R2[component], r2, 3)

    rows = []
    for name, study in studies.items():
        for task, model in ((CELL, "RSD"), (PLACE, "RND")):
            users = study.fitted(model, task, "routine")
            outliers = users.filter("outlier")
            rows.append((name, task, model, len(outliers), outliers["n"].median(), users["n"].median()))
    headings = ["Data", "Task", "Model", "Outliers", "Their median length", "Everybody's"]
    yield "outliers", markdown(headings, rows, 0)

    contexts = {name: study.contexts() for name, study in studies.items()}

    def given(name, task, method):
        rows = contexts[name].filter(task=task, method=method).sort("context", descending=True)
        return rows["entropy_without"][0], *rows["entropy"]

    def control(name, task, context):
        row = contexts[name].filter(task=task, method="ml", context=context)
        return row["entropy", "entropy_shuffled", "too_short"].row(0)

    yield "contexts", beside(["Task", "Method"], CONTEXTS, given, 2)
    keys = [(task, context) for task in (CELL, PLACE) for context in ("weekday", "hour")]
    rows = [[*key, *(control(name, *key) for name in studies)] for key in keys]
    yield "shuffled", markdown(["Task", "Context", *studies], rows, 2)

    cabs = next(trace for trace in TRACES if trace.name == "sf_cabs")
    occupied = streamproc.study(cabs.path, context="occupied", **cabs.settings).contexts()
    occupied = occupied.filter(task=CELL).select("method", "entropy_without", "entropy", "helped")
    yield "occupied", markdown(["Method", "Without", "With", "Share of cabs helped"], occupied.rows(), 2)

    sweeps = [("Thesis GPS", f"grid {grid}", *proxies, None, None) for grid, proxies in GRIDS.items()]
    for name, study in studies.items():
        finest = "5m" if name == "sf_cabs" else "30m"
        steps = [("slot", study.slot_sweep([finest, "1h", "4h"])), ("kept", study.sparsity_sweep([1, 0.25]))]
        if study.loaded.on_grid:
            steps.insert(0, ("grid", study.grid_sweep(GRIDS)))
        for step, table in steps:
            figures = table.filter(task=CELL).select(
                pl.format(f"{step} {{}}", step), *PROXIES, "entropy", "pi_max"
            )
            sweeps += [(name, *row) for row in figures.rows()]
    yield (
        "sweeps",
        markdown(["Data", "Step", "Regularity", "Stationarity", "Diversity", "Entropy", "Π_max"], sweeps, 3),
    )

    rows = [
        (name, *row)
        for name, study in studies.items()
        for row in study.settling()
        .filter((pl.col("n") == 16) | (pl.col("n") == pl.col("n").max()), task=CELL)
        .select("n", "users", "novelty", "entropy", "pi_max", "change")
        .rows()
    ]
    yield (
        "settling",
        markdown(["Data", "First n", "Users", "Novelty", "Entropy", "Π_max", "Last doubling"], rows, 3),
    )


def updated(page):
    """`page` with the table under each `<!-- name -->` line worked out anew."""
    studies = {trace.name: streamproc.study(trace.path, **trace.settings) for trace in TRACES}
    for name, table in tables(studies):
        page, found = re.subn(rf"(<!-- {name} -->\n\n)(\|.*\n)+", rf"\g<1>{table}", page)
        if found != 1:
            raise ValueError(f"{PAGE.name} should have one table under <!-- {name} -->")
    return page


if __name__ == "__main__":
    if not all(trace.path.exists() for trace in TRACES):
        sys.exit(f"the real traces are not in {FOLDER}: set TRACES to their folder")
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
