"""Another model's predictions, lined up with the observations that they are about."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from estimators.measures import ENOUGH_OBSERVATIONS
from estimators.runs import TASKS
from streamproc.analysis.backtest_file import read_columns
from streamproc.analysis.output import printable, spreadsheet_text
from streamproc.errors import StreamprocError
from streamproc.ingest.identity import is_pseudonym, kept_id
from streamproc.ingest.ids import NO_VALUE, IdRule, mapped
from streamproc.ingest.rejects import Fault, Faults
from streamproc.ingest.times import TimeReader
from streamproc.settings import Settings


class Rival:
    """A table of `user`, `task`, `prediction`, and the `time` or `index` of the observation predicted.

    `confidence` is optional. So is `actual`, which is checked against the events.
    """

    def __init__(self, path: Path, settings: Settings) -> None:
        self.name = printable(path.name)
        self._settings = settings
        self._matched = 0
        try:
            table, untyped = read_columns(path, settings)
        except StreamprocError as error:
            raise StreamprocError(f"{self.name}: {error}") from None
        self.has_confidence = "confidence" in table.columns
        self._position = "time" if "time" in table.columns else "index"
        self._rows = self._checked(table, untyped).sort("user")

    def beside(self, steps: pl.DataFrame) -> pl.DataFrame:
        """Those of some whole users' steps that the model predicts, with what it said."""
        steps = steps.with_columns(spreadsheet_text(pl.col("user", "actual")))
        users, known = steps["user"].unique(), self._rows["user"]
        starts, ends = (known.search_sorted(users, side).cast(pl.Int64) for side in ("left", "right"))
        theirs = self._rows[pl.int_ranges(starts, ends, eager=True).explode().drop_nulls()]
        both = steps.join(theirs, ["user", "task", self._position])
        if len(astray := both.filter(pl.col("rival_actual") != pl.col("actual"))):
            raise self._refusal(
                astray["row"][0],
                f"`actual` is not what the events have at that {self._position}; "
                "use the --slot, --grid and other settings that the model was run with",
            )
        self._matched += len(both)
        return both.with_columns(rival_hit=pl.col("rival_prediction").eq_missing(pl.col("actual")))

    def check_used(self) -> None:
        """Refuse a file that had nothing to do with the events."""
        if not self._matched:
            raise StreamprocError(
                f"{self.name} predicts none of the scored observations: its user, task and {self._position} "
                f"must be as --predictions writes them, with an index of {ENOUGH_OBSERVATIONS} or more"
            )

    def _checked(self, table: pl.DataFrame, untyped: bool) -> pl.DataFrame:
        """Ids are kept as CSV output writes them, so that a table made from that output matches too."""
        settings, faults = self._settings, Faults(len(table))
        if missing := [name for name in ("user", self._position, "prediction") if name not in table.columns]:
            raise StreamprocError(
                f"{self.name} has no column '{missing[0]}': it needs user, task, index or time, prediction"
            )
        if "task" not in table.columns and len(settings.tasks) > 1:
            raise StreamprocError(f"{self.name} has no column 'task': add one, or name its task with --tasks")
        if not len(table):
            self.check_used()

        def ids(name: str, role: str) -> pl.Expr:
            if name not in table.columns:
                return pl.lit(None, pl.String)
            labels = IdRule(role, settings.max_id_length, untyped).labels(table[name], faults)
            if role == "user":
                labels = mapped(labels, lambda user: user if is_pseudonym(user) else kept_id(user, settings))
            names = pl.Series([each or None for each in labels.names.tolist()], dtype=pl.String)
            return pl.lit(pl.select(spreadsheet_text(pl.lit(names))).to_series().gather(labels.codes))

        def number(name: str, what: str, fits: Callable[[pl.Series], pl.Series]) -> pl.Series:
            given = table[name] if table[name].dtype.is_numeric() else _as_text(table[name])
            found = given.cast(pl.Float64, strict=False).fill_nan(None)
            unread = found.is_null() & ~given.cast(pl.String).is_in(NO_VALUE).fill_null(True)
            faults.mark(
                (unread | ~fits(found).fill_null(True)).to_numpy(),
                Fault("wrong_type", f"{name} is not {what}"),
            )
            return found

        if self._position == "time":
            times = TimeReader(settings.time_format, settings.timezone).read(table["time"], faults)
            position = pl.Series(times - times % (settings.slot or 1)).cast(pl.Datetime("us", "UTC"))
        else:
            index = number("index", "a whole number", lambda found: found.is_not_null() & (found % 1 == 0))
            position = index.cast(pl.Int64, strict=False)
        task = pl.lit(settings.tasks[0])
        if "task" in table.columns:
            tasks = _as_text(table["task"]).str.to_lowercase().str.replace("-", "_")
            unknown = ~tasks.is_in(TASKS).fill_null(False)
            faults.mark(unknown.to_numpy(), Fault("wrong_type", f"task is neither {' nor '.join(TASKS)}"))
            task = pl.lit(tasks)
        rows = pl.select(
            position.alias(self._position),
            user=ids("user", "user"),
            task=task,
            rival_prediction=ids("prediction", "cell"),
            rival_actual=ids("actual", "cell"),
            rival_confidence=number("confidence", "from 0 to 1", lambda found: found.is_between(0, 1))
            if self.has_confidence
            else pl.lit(None, pl.Float64),
        )
        faults.mark(rows["user"].is_null().to_numpy(), Fault("missing_field", "user is missing"))
        if faults:
            row, fault = faults.listed(1)[0]
            raise self._refusal(row, fault.message)
        said = rows.columns
        rows, key = rows.with_row_index("row"), pl.struct("user", "task", self._position)
        if len(rows.unique(["user", "task", self._position])) < len(rows):
            rows = rows.unique(said, keep="first", maintain_order=True)
            if len(again := rows.filter(~key.is_first_distinct())):
                raise self._refusal(again["row"][0], "another row says otherwise of the same observation")
        return rows

    def _refusal(self, row: int, cause: str) -> StreamprocError:
        return StreamprocError(f"{self.name}, prediction {row + 1:,}: {cause}")


def _as_text(column: pl.Series) -> pl.Series:
    """Without padding, and with a decimal comma as a point. Empty text is null."""
    return column.cast(pl.String, strict=False).str.strip_chars().str.replace(",", ".").replace("", None)
