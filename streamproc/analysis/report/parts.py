"""What a page is made of, and how figures are put into words."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from streamproc.analysis.output import printable
from streamproc.analysis.population.study import Study

Row = dict[str, Any]
Format = str | Callable[[Any], str]

COUNT, BITS, SHARE, PERCENT = ",.0f", "z.2f", "z.3f", "z.1%"
TEXT = ""


class Findings(NamedTuple):
    """A study, with each of its tables worked out once."""

    study: Study
    tables: Mapping[str, pl.DataFrame]
    name_users: bool


class Figure(NamedTuple):
    """A picture. `name` is that of its file, less `.svg`."""

    name: str
    caption: str
    svg: str


class Cell(NamedTuple):
    """A table's cell. `heat` runs from −1 to 1 and tints it."""

    text: str
    numeric: bool
    heat: float | None = None


@dataclass
class Table:
    """Some columns of `frame`, each with its heading and format. A folded table opens on a click."""

    caption: str
    frame: pl.DataFrame
    columns: Mapping[str, tuple[str, Format]]
    folded: bool = False
    heated: tuple[str, ...] = ()

    def headings(self) -> list[Cell]:
        """The first row."""
        return [Cell(heading, self._numeric(name)) for name, (heading, _) in self.columns.items()]

    def rows(self) -> list[list[Cell]]:
        """The other rows. Leading labels that repeat the row above are left blank."""
        rows, above = [], dict[str, Any]()
        for row in self.frame.iter_rows(named=True):
            cells, repeats = [], True
            for name, (_, how) in self.columns.items():
                repeats = repeats and not self._numeric(name) and above.get(name) == row[name]
                text = "" if repeats else shown(row[name], how)
                cells.append(Cell(text, self._numeric(name), row[name] if name in self.heated else None))
            rows.append(cells)
            above = row
        return rows

    def _numeric(self, name: str) -> bool:
        return self.frame.schema[name].is_numeric()


@dataclass
class Part:
    """A section. `finding` says what the data shows, or, if it is not `supported`, why it cannot."""

    name: str
    title: str
    source: str
    finding: str = ""
    explanation: str = ""
    supported: bool = True
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)

    def cannot(self, reason: str) -> Part:
        """This part, as one that the data does not support."""
        self.finding, self.supported = reason, False
        return self


def shown(value: Any, how: Format) -> str:
    """A value as a reader sees it."""
    if value is None:
        return "–"
    text = how(value) if callable(how) else format(value, how)
    return printable(text) if isinstance(value, str) else text.replace("-", "−")


def words(name: str) -> str:
    """One of our own names, such as `next_cell`, as it stands in a sentence."""
    return name.replace("_", " ").replace("*", " × ")


def listed(items: Iterable[str]) -> str:
    """Such as `a, b and c`."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def by_task(table: pl.DataFrame, column: str, how: Format) -> str:
    """Such as `0.85 for next cell and 0.63 for next place`."""
    return listed(f"{shown(value, how)} for {words(task)}" for task, value in table["task", column].rows())


def nobody(study: Study) -> str:
    """Why a study has no users."""
    if not study.selection()["too_short"].sum():
        best = shown(study.everyone["coverage"].max(), ".0%")
        return f"No user reaches the --min-coverage of {study.min_coverage:.0%}: the highest is {best}."
    among = " with enough coverage" if study.min_coverage else ""
    return f"No user{among} has the {study.min_observations:,} observations that this needs."


TASK = {"task": ("Task", words)}
USERS = {"users": ("Users", COUNT)}
