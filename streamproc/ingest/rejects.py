"""What is said of a record that was not taken."""

from typing import Annotated, Literal, NamedTuple, get_args

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from streamproc.settings import Settings

Reason = Literal[
    "malformed",
    "missing_field",
    "wrong_type",
    "bad_id",
    "bad_time",
    "future_time",
    "bad_coordinates",
    "too_large",
    "too_deep",
    "unknown_schema",
    "too_many_users",
    "window_full",
]
REASONS: tuple[Reason, ...] = get_args(Reason)
LONGEST_EXCERPT = 500


class Reject(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A record that was not taken: why, and where it stood."""

    reason: Annotated[Reason, Meta(description="The kind of fault.")]
    message: Annotated[str, Meta(description="The cause, for people. It holds no user id or place.")]
    index: Annotated[int, Meta(description="Position in the request or table, from 0.")] | None = None
    file: str | None = None
    line: Annotated[int, Meta(description="Line of the file, from 1.")] | None = None
    topic: str | None = None
    partition: int | None = None
    offset: int | None = None
    record: Annotated[str, Meta(description="The record's start; absent under pseudonyms.")] | None = None


class Fault(NamedTuple):
    """Why a record is bad."""

    reason: Reason
    message: str


def excerpt(record: bytes | None, settings: Settings) -> str | None:
    """The text that a reject may carry. Under pseudonyms it would give the user's id away."""
    if record is None or settings.pseudonym_key:
        return None
    text = bytes(memoryview(record)[:LONGEST_EXCERPT]).decode(errors="replace")
    return text + "…" if len(record) > LONGEST_EXCERPT else text


class Faults:
    """The first fault found in each row of a batch."""

    def __init__(self, rows: int) -> None:
        self.kinds: dict[Fault, int] = {}
        """Each fault's code, from 1."""
        self.codes = np.zeros(rows, np.int32)
        """0 for a good row."""

    def __bool__(self) -> bool:
        return bool(self.kinds)

    def mark(self, rows: NDArray[np.bool_] | NDArray[np.integer], fault: Fault) -> None:
        """Give `fault` to those of `rows` that have none yet."""
        numbers = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        if len(numbers := numbers[self.codes[numbers] == 0]):
            self.codes[numbers] = self.kinds.setdefault(fault, len(self.kinds) + 1)

    def absorb(self, later: Faults) -> None:
        """Take over the marks of a later check of the same rows."""
        for fault, code in later.kinds.items():
            self.mark(later.codes == code, fault)

    def listed(self, most: int | None = None) -> list[tuple[int, Fault]]:
        """The bad rows in order, with at most `most` of each fault."""
        found = [(np.flatnonzero(self.codes == code)[:most], fault) for fault, code in self.kinds.items()]
        return sorted((row, fault) for rows, fault in found for row in rows.tolist())
