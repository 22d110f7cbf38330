"""Estimates of many users as columns, which become a table or JSON documents."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from estimators.measures import Column, Measure, Values
from estimators.predictor import Forecasts
from estimators.runs import NOTHING, TASKS
from streamproc.engine.fields import SCHEMA_VERSION, TASK, USER_FIELDS, Field, document_types
from streamproc.engine.gate import DECISIONS, decide, warming_up
from streamproc.settings import Settings
from streamproc.settings.values import HOUR

_EPOCH = datetime.fromtimestamp(0, UTC)
_STATUSES = np.array(["ok", "warming_up"], object)
_DECISIONS = np.array(DECISIONS, object)


@dataclass
class Estimates:
    """One entry a user in every array. Times are microseconds since the Unix epoch."""

    settings: Settings
    fields: tuple[Field, ...]
    measures: dict[str, Measure]

    user: NDArray[np.object_]
    number: NDArray[np.int64]
    """A small number for each user, distinct within one engine, and reused after that user is dropped."""
    revision: NDArray[np.int64] | None
    """None outside the service."""
    as_of: NDArray[np.int64]
    window_start: NDArray[np.int64]
    coverage: NDArray[np.float64]
    cell: NDArray[np.object_]
    tallies: NDArray[np.void]
    unfamiliar: NDArray[np.float64] | None
    """The share of the last few days spent at places new to the window. None outside the service."""
    forecasts: Forecasts | None
    top_places: NDArray[np.object_] | None
    """The names of `forecasts.cell`, shaped (users, tasks, places); None where there is no place."""
    _values: dict[str, Values] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.user)

    @property
    def expires(self) -> NDArray[np.int64]:
        """When each estimate goes stale."""
        slot = self.settings.slot
        return self.as_of + (self.settings.valid_for or (2 * slot if slot else HOUR))

    def column(self, task: str, name: str) -> Column:
        """A field under a task. Default measures and the gate's fields are there even if not published."""
        index = TASKS.index(task)
        if task not in self._values:
            self._values[task] = Values(self.tallies[:, index], task, self.measures)
        if name in self.measures:
            return self._values[task][name]
        if name == "status":
            return _STATUSES[warming_up(self.column(task, "n")).astype(np.intp)]
        if name == "gate":
            return _DECISIONS[self.decisions(task)]
        assert self.forecasts is not None and self.top_places is not None
        return {
            "prediction": self.top_places[:, index, 0],
            "confidence": self.forecasts.probability[:, index, 0],
            "hit_rate": self.forecasts.hit_rate[:, index],
            "explore": self.forecasts.explore[:, index],
        }[name]

    def decisions(self, task: str) -> NDArray[np.int64]:
        """The gate at the set costs, as indexes into DECISIONS."""
        costs = (self.settings.miss_cost, self.settings.hold_cost, self.settings.idle_discount)
        return decide(self.column(task, "confidence"), self.column(task, "n"), *costs)

    def structs(self) -> list[Any]:
        """Each estimate as an object that msgspec encodes."""
        estimate, part = document_types(self.settings.tasks, self.fields)
        columns = [
            map(_EPOCH.__add__, getattr(self, each.name).view("m8[us]").tolist())
            if each.kind is datetime
            else getattr(self, each.name).tolist()
            for each in USER_FIELDS
        ]
        for task in self.settings.tasks:
            columns.append(
                map(part, *(self.column(task, each.name).tolist() for each in self.fields), strict=True)
            )
        return list(map(estimate, repeat(SCHEMA_VERSION), *columns))

    def documents(self) -> list[bytes]:
        """Each estimate as JSON."""
        return list(map(msgspec.json.Encoder().encode, self.structs()))

    def table(self) -> pl.DataFrame:
        """A row for each user and task."""
        return table_of([self])

    def table_columns(self) -> dict[Field, Column]:
        """The columns of `table`."""
        tasks = self.settings.tasks
        user, *others = (each for each in USER_FIELDS if getattr(self, each.name) is not None)
        return {
            user: self.user.repeat(len(tasks)),
            TASK: np.tile(np.array(tasks, object), len(self)),
            **{each: getattr(self, each.name).repeat(len(tasks)) for each in others},
            **{
                each: np.stack([self.column(task, each.name) for task in tasks], 1).ravel()
                for each in self.fields
            },
        }


def table_of(parts: Iterable[Estimates]) -> pl.DataFrame:
    """One table of one or more parts."""

    def series(each: Field, column: Column) -> pl.Series:
        if column.dtype == object:
            return pl.Series(each.name, column.tolist(), pl.String)
        found = pl.Series(each.name, column, nan_to_null=True)
        return found.cast(pl.Datetime("us", "UTC")) if each.kind is datetime else found

    found = [part.table_columns() for part in parts]
    return pl.DataFrame(
        [series(each, np.concatenate([part.pop(each) for part in found])) for each in list(found[0])]
    )


def names_of(cells: NDArray[np.int32], names: NDArray[np.object_]) -> NDArray[np.object_]:
    """The names of cells; None for NOTHING."""
    found = names[cells]
    found[cells == NOTHING] = None
    return found
