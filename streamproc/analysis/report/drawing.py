"""The report's kinds of figure, as SVG. Their size does not grow with the population.

Only our own words are drawn: text from the data stays in the page, where it is escaped.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import StringIO
from typing import Any

import matplotlib.style
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter, StrMethodFormatter

from streamproc.analysis.report.parts import words

MOST_DOTS = 1000
_MOST_STEPS = 200
_COLOURS = {"next_cell": "#1f63ad", "next_place": "#d9730d"}
# Dashes and markers tell series apart in print, and for readers who cannot by colour.
_DASHES = {"next_cell": "-", "next_place": (0, (4, 1.5))}
_SERIES = (("#12856a", "o"), ("#8a4fb0", "s"), ("#55606e", "^"))
_GREY, _RED, _INK = "#8b94a1", "#c7254e", "#39424e"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "streamproc",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "mathtext.default": "regular",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e9ecf0",
    "legend.frameon": False,
    "lines.linewidth": 1.7,
    "lines.markersize": 4,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), _INK),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 0),
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw within this, so that a user's own matplotlib settings change nothing."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def distribution(users: pl.DataFrame, measure: str, label: str, by: str = "task") -> str:
    """The share of users at or below each value of `measure`, with a line for each value of `by`."""
    axes = _axes(label, "Users at or below")
    for number, ((name,), group) in enumerate(
        users.select(by, measure).drop_nulls().group_by(by, maintain_order=True)
    ):
        values = np.sort(group[measure].to_numpy())
        ranks = np.unique(np.linspace(0, len(values) - 1, _MOST_STEPS).round().astype(int))
        look = _of_task(name) if by == "task" else {"color": _SERIES[number][0], "label": name}
        axes.step([values[0], *values[ranks]], [0, *(ranks + 1) / len(values)], where="post", **look)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if users.schema[measure].is_integer():
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return _svg(axes)


def scatter(users: pl.DataFrame, x: tuple[str, str], y: tuple[str, str], diagonal: bool = False) -> str:
    """A dot for each of a sample of users. `x` and `y` are a column and its label. An `outlier` is red."""
    axes = _axes(x[1], y[1])
    columns = users.select("task", pl.col("^outlier$"), x=x[0], y=y[0]).drop_nulls()
    for (task,), group in columns.group_by("task", maintain_order=True):
        dots = group.sample(min(len(group), MOST_DOTS), seed=0)
        size, alpha = (5, 0.75) if len(dots) < 100 else (3, 0.4)
        look: dict[str, Any] = {"linestyle": "", "markeredgewidth": 0}
        axes.plot(dots["x"], dots["y"], marker="o", ms=size, alpha=alpha, **_of_task(task) | look)
        if "outlier" in dots and len(far := dots.filter("outlier")):
            axes.plot(far["x"], far["y"], marker="D", ms=5, color=_RED, label="outlier", **look)
    if diagonal:
        _diagonal(axes)
    return _svg(axes)


def task_lines(table: pl.DataFrame, x: tuple[str, str], y: tuple[str, str], band: Sequence[str] = ()) -> str:
    """A line for each task over the steps of `x`, evenly spaced, with the range between `band` shaded."""
    axes = _axes(x[1], y[1])
    steps = _steps(axes, table[x[0]])
    for (task,), group in table.group_by("task", maintain_order=True):
        at = [steps.index(step) for step in group[x[0]]]
        axes.plot(at, group[y[0]], marker="o", **_of_task(task))
        if band:
            axes.fill_between(at, group[band[0]], group[band[1]], color=_COLOURS[task], alpha=0.13, lw=0)
    return _svg(axes)


def measure_lines(table: pl.DataFrame, x: tuple[str, str], measures: Sequence[str], label: str) -> str:
    """A line for each of `measures` over the steps of `x`."""
    axes = _axes(x[1], label)
    _steps(axes, table[x[0]])
    for name, (colour, marker) in zip(measures, _SERIES, strict=False):
        if table[name].count():
            axes.plot(table[name].to_numpy(), color=colour, marker=marker, label=name)
    return _svg(axes)


def reliability(bins: pl.DataFrame, forecasts: Mapping[str, str]) -> str:
    """Accuracy against the chance stated, for each of `forecasts`. A dot's area grows with its count."""
    axes = _axes("Chance stated", "Share that came true")
    for (name, label), (colour, marker) in zip(forecasts.items(), _SERIES, strict=False):
        used = bins.filter(forecast=name)
        axes.plot(
            used["stated"], used["observed"], color=colour, marker=marker, ms=3, lw=1.2, label=_signs(label)
        )
        areas = 240 * used["count"] / used["count"].sum()
        axes.scatter(
            used["stated"], used["observed"], areas.to_numpy(), colour, marker=marker, alpha=0.5, lw=0
        )
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    _diagonal(axes)
    return _svg(axes)


def _axes(x: str, y: str) -> Axes:
    axes = Figure((3.7, 2.9)).add_axes((0.17, 0.155, 0.79, 0.735), xlabel=_signs(x), ylabel=_signs(y))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axis.set_minor_locator(NullLocator())
    return axes


def _signs(label: str) -> str:
    return label.replace("Π_max", r"$\Pi_{max}$")


def _of_task(task: str) -> dict[str, Any]:
    return {"color": _COLOURS[task], "linestyle": _DASHES[task], "label": words(task)}


def _steps(axes: Axes, column: pl.Series) -> list[Any]:
    steps = column.unique(maintain_order=True).to_list()
    every = (len(steps) + 6) // 7
    axes.set_xticks(range(0, len(steps), every), [str(step) for step in steps[::every]])
    return steps


def _diagonal(axes: Axes) -> None:
    ends = (min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1]))
    axes.plot(ends, ends, color=_GREY, linestyle=":", linewidth=1.1, zorder=1)
    axes.set(xlim=ends, ylim=ends)


def _svg(axes: Axes) -> str:
    spacing = {"columnspacing": 0.7, "handlelength": 1.5, "handletextpad": 0.35, "borderaxespad": 0.1}
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.legend(loc="upper right", bbox_to_anchor=(0.98, 0.995), ncols=4, fontsize=9, **spacing)
    text = StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    # Indentation and millionths of a point would double the page's size.
    return re.sub(r"(\.\d\d)\d{3,}(?=[\s\")])", r"\1", re.sub(r"\n\s+", " ", svg[svg.index("<svg") :]))
