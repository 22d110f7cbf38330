"""What is said of a record that was not taken."""

from typing import Annotated, Literal, NamedTuple, get_args

from msgspec import Meta, Struct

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
