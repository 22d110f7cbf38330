"""The native event, as producers write it."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

Id = str | int | float
Time = str | int | float
ContextValue = str | int | float | bool | None


class Event(Struct, kw_only=True, gc=False):
    """One user seen in one place. It needs `cell`, or `lat` and `lon`; other keys are ignored."""

    user: Annotated[Id, Meta(description="Who was seen. Ids are text: 007 is not 7, but 7.0 is.")]
    time: Annotated[Time, Meta(description="RFC 3339, or Unix time in s, ms, µs or ns.")]
    cell: Annotated[Id | None, Meta(description="Where. It wins over coordinates.")] | UnsetType = UNSET
    lat: Annotated[float, Meta(ge=-90, le=90, description="Degrees north.")] | UnsetType | None = UNSET
    lon: Annotated[float, Meta(ge=-180, le=180, description="Degrees east.")] | UnsetType | None = UNSET
    context: (
        Annotated[dict[str, ContextValue], Meta(description="Values that --context can name.")]
        | UnsetType
        | None
    ) = UNSET
