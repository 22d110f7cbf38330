"""The fields of an estimate. Its JSON type, its schema, a table's columns and the docs follow from them."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal

import msgspec

from estimators.measures import ENOUGH_OBSERVATIONS, USUAL, all_measures, choose, context_measures
from streamproc.errors import StreamprocError
from streamproc.settings import Settings

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Field:
    """A field's name, its Python type and what it means."""

    name: str
    kind: Any
    meaning: str


USER_FIELDS = (
    Field("user", str, "The user's id."),
    Field("as_of", datetime, "The time of the user's newest event."),
    Field("revision", int, "Grows with each change to this user. Of two estimates, keep the higher."),
    Field("window_start", datetime, "Where the window starts; with `--window all`, the first slot's start."),
    Field("expires", datetime, "`as_of` plus `--valid-for`. From then on, treat `gate` as `hold`."),
    Field(
        "coverage",
        float | None,
        "The share of slots with an observation, from the window's first observation to its newest; "
        "null with `--slot none`.",
    ),
    Field("cell", str, "The newest observation's cell."),
)
TASK = Field("task", str, "In a table, the task that the row is of.")
STATUS = Field(
    "status", Literal["ok", "warming_up"], f"`warming_up` below {ENOUGH_OBSERVATIONS} observations."
)
FORECAST_FIELDS = (
    Field("prediction", str | None, "The likeliest next observation; null while there is no candidate."),
    Field("confidence", float | None, "The calibrated chance that `prediction` is right."),
    Field(
        "hit_rate", float | None, "Recent accuracy, each prediction scored before its outcome was learned."
    ),
    Field("explore", float | None, "The calibrated chance that the next observation is new to the window."),
    Field("gate", Literal["act", "act_if_idle", "hold"], "Whether to act on `prediction`, at the set costs."),
)
TASK_MEANINGS = {
    "next_cell": "Of the sequence of observations.",
    "next_place": "Of the sequence with consecutive repeats removed.",
}


def task_fields(settings: Settings) -> tuple[Field, ...]:
    """The fields under each task, as `--measures` and `--context` choose them."""
    known = {
        name: Field(name, measure.kind | None if measure.kind is float else measure.kind, measure.meaning)
        for name, measure in all_measures(settings.context).items()
    } | {field.name: field for field in FORECAST_FIELDS}
    default = [*USUAL, *context_measures(settings.context), *(field.name for field in FORECAST_FIELDS)]
    try:
        return (STATUS, *(known[name] for name in choose(settings.measures, list(known), default)))
    except ValueError as error:
        raise StreamprocError(f"--measures: {error}") from None


@cache
def document_types(tasks: tuple[str, ...], fields: tuple[Field, ...]) -> tuple[type, type]:
    """The msgspec types of an estimate, and of the part of it under each task."""

    def struct(name: str, members: tuple[Field, ...]) -> type:
        typed = [
            (f"field_{index}", Annotated[member.kind, msgspec.Meta(description=member.meaning)])
            for index, member in enumerate(members)
        ]
        # A context's name, and so a field's, need not be an identifier.
        names = {f"field_{index}": member.name for index, member in enumerate(members)}
        return msgspec.defstruct(name, typed, rename=names, gc=False)

    task = struct("TaskEstimate", fields)
    schema = Field("schema", Literal[1], "The version of this layout.")
    parts = (Field(name, task, TASK_MEANINGS[name]) for name in tasks)
    return struct("Estimate", (schema, *USER_FIELDS, *parts)), task
