"""Works out a study's tables, writes its parts, and sets them on a page."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import jinja2
import numpy as np
import polars as pl
from markupsafe import Markup, escape

from streamproc.analysis.output import check_destination, printable, replacing, write_table
from streamproc.analysis.population.study import Study
from streamproc.analysis.report import describing, drawing, explaining, varying
from streamproc.analysis.report.parts import Findings, Part, shown, words
from streamproc.ingest.summary import counted
from streamproc.progress import progress
from streamproc.settings.values import duration_text

_PARTS = (
    describing.data,
    describing.predictability,
    describing.components,
    explaining.whole,
    explaining.routine,
    explaining.contexts,
    varying.slots,
    varying.grids,
    varying.sparsity,
    varying.settling,
    varying.backtest,
)
# A link to each picture's own data would double the page's size.
_SCRIPT = """
for (const link of document.querySelectorAll("figure a[download]")) {
  link.href = link.closest("figure").querySelector("img").src;
  link.hidden = false;
}
"""


@dataclass(frozen=True)
class Report:
    """A study's tables and parts."""

    findings: Findings
    parts: list[Part]

    @classmethod
    def of(
        cls, study: Study, name_users: bool = False, slots: Iterable[str] = (), grids: Iterable[str] = ()
    ) -> Report:
        """Do all the work. `slots` and `grids` replace the sweeps' own steps."""
        findings = Findings(study, _tables(study, list(slots), list(grids)), name_users)
        with drawing.styled():
            return cls(findings, [part(findings) for part in _PARTS])

    def html(self, title: str) -> str:
        """The page. It loads nothing from anywhere."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__name__.rpartition(".")[0], "."),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        environment.filters["base64"] = lambda text: b64encode(text.encode()).decode()
        environment.filters["signs"] = lambda text: escape(text).replace("Π_max", Markup("Π<sub>max</sub>"))
        return environment.get_template("page.html").render(
            title=printable(title),
            parts=self.parts,
            headlines=self._headlines(),
            settings=self._settings(),
            name_users=self.findings.name_users,
            version=version("streamproc"),
            script=Markup(_SCRIPT),
            script_hash=b64encode(sha256(_SCRIPT.encode()).digest()).decode(),
        )

    def save_figures(self, folder: Path) -> None:
        """Write each figure as an SVG file."""
        for figure in (figure for part in self.parts for figure in part.figures):
            with replacing(folder / f"{figure.name}.svg") as file:
                file.write(figure.svg.encode())

    def save_tables(self, folder: Path, inputs: Sequence[str] = ()) -> None:
        """Write each table as a CSV file, unless one would replace one of `inputs`."""
        study, tables, name_users = self.findings
        tables = {**tables, **({"users": study.users} if name_users else {})}
        for name in tables:
            check_destination(folder / f"{name}.csv", inputs)
        for name, table in tables.items():
            write_table(table if name_users else table.drop("user", strict=False), folder / f"{name}.csv")

    def _headlines(self) -> list[Sequence[str]]:
        study, tables, _ = self.findings
        limits = tables["summary"].filter(measure="pi_max")["task", "median"].rows()
        accuracies = tables["backtest"]["task", "accuracy"].rows()
        sizes = ((tables["selection"]["read"][0], "user"), (len(study.loaded.events), "event"))
        return [
            *(counted(count, noun).split() for count, noun in sizes),
            *((shown(value, ".0%"), f"median Π_max, {words(task)}") for task, value in limits),
            *((shown(value, ".0%"), f"accuracy, {words(task)}") for task, value in accuracies),
        ]

    def _settings(self) -> list[tuple[str, str]]:
        study = self.findings.study
        settings = study.settings
        durations = {"slot": "none", "window": "all", "hop": None, "carry": None, "ping_pong": None}
        texts = {
            name: duration_text(length) if (length := getattr(settings, name)) else unset
            for name, unset in durations.items()
        } | {
            "grid": settings.grid if study.loaded.on_grid else None,
            "timezone": settings.timezone,
            "convention": settings.convention,
        }
        if span := study.loaded.summary.span:
            first, last = (np.datetime64(time, "us").astype("M8[D]") for time in span)
            texts = {"period": f"{first} to {last}" if first < last else f"{first}"} | texts
        return [(words(name), text) for name, text in texts.items() if text]


def _tables(study: Study, slots: list[str], grids: list[str]) -> dict[str, pl.DataFrame]:
    plain: list[Callable[[], pl.DataFrame]] = [
        *(study.selection, study.summary, study.components, study.correlations, study.models),
        *(study.coefficients, study.outliers, study.contexts, study.sparsity_sweep, study.settling),
    ]
    work = {each.__name__: each for each in plain} | {"slot_sweep": lambda: study.slot_sweep(slots)}
    if grids or study.loaded.on_grid:
        work["grid_sweep"] = lambda: study.grid_sweep(grids)
    tables = {}
    with progress("Studying", len(work), "tables") as advance:
        for name, table in work.items():
            tables[name] = table()
            advance(1)
    scores = study.backtest()
    return tables | {"backtest": scores.summary, "reliability": scores.reliability}
