"""Native events, and any JSON whose fields `--columns` maps. Only those fields are ever decoded."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec

from streamproc.errors import StreamprocError
from streamproc.ingest.joining import assembled
from streamproc.ingest.layout import Columns, context_role
from streamproc.ingest.roles import JOIN, positional, stated
from streamproc.settings import Settings

KAFKA_KEY, KAFKA_TIMESTAMP = ENVELOPE = ("kafka:key", "kafka:timestamp")

Path = tuple[str, ...]
Getter = Callable[[list[Any]], list[Any]]


class Mapped:
    """A layout with one event a record. `found` has the dotted paths that a file's own keys suggest."""

    def __init__(self, settings: Settings, found: Mapping[str, list[str]] | None = None) -> None:
        if found is None and positional(settings):
            raise StreamprocError(
                "records have no order of columns: give --columns as pairs, such as user=imsi"
            )
        given = {role: [part.strip() for part in name.split(JOIN)] for role, name in stated(settings).items()}
        own = ("user", "time") if "lat" in given or "lon" in given else ("user", "time", "cell")
        names = {role: [role] for role in (*own, "lat", "lon")} | given | dict(found or {})
        # Each role is made of parts, and each part is the first of its paths that a record has.
        self._roles = {role: [_paths(part) for part in parts] for role, parts in names.items()}
        for name in settings.context_columns:
            if context_role(name) not in given:
                seen = [path for paths in self._roles.get(context_role(name), ()) for path in paths]
                self._roles[context_role(name)] = [
                    list(dict.fromkeys([("context", name), *_paths(name), *seen]))
                ]
        paths = {path for parts in self._roles.values() for part in parts for path in part}
        self.wanted = {name for name in ENVELOPE if (name,) in paths}
        """What is needed of a Kafka record besides its value."""
        self.time_format = "unix-ms" if names["time"] == [KAFKA_TIMESTAMP] else settings.time_format
        try:
            self.record, steps = _struct(paths - {(name,) for name in ENVELOPE})
        except ValueError:
            raise StreamprocError("a JSON key with a quote or a backslash in it cannot be mapped") from None
        self._getters = {path: _getter(*step) for path, step in steps.items()}

    def columns(self, records: list[Any], envelope: Mapping[str, list[Any]]) -> Columns:
        """The events in decoded records."""

        def values(path: Path) -> list[Any]:
            if path in self._getters:
                return self._getters[path](records)
            return envelope.get(path[0]) or [None] * len(records)

        def first_of(paths: list[Path]) -> list[Any]:
            column = values(paths[0])
            for path in paths[1:]:
                if not all(column):
                    column = [b if a is None else a for a, b in zip(column, values(path), strict=True)]
            return column

        return Columns(len(records), assembled(lambda role: [*map(first_of, self._roles.get(role, ()))]))

    def parts(self, record: bytes) -> list[bytes]:
        """None: a record is one event."""
        return []


def leaves(value: object, path: Path = ()) -> Iterable[tuple[str, object]]:
    """The dotted path and the value of everything in a record that is not an object or a short array."""
    if isinstance(value, dict) or (path and isinstance(value, list) and 0 < len(value) <= 3):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, str(key)))
    elif path:
        yield ".".join(path), value


def _paths(name: str) -> list[Path]:
    """Dots lead into objects and arrays, unless the key itself has them."""
    return list(dict.fromkeys([tuple(name.removeprefix("$.").split(".")), (name,)]))


def _struct(paths: set[Path]) -> tuple[type, dict[Path, tuple[Path, Path]]]:
    """A type with only `paths`. For each: the attributes to follow, and then the keys in an untyped value."""
    fields: list[tuple[str, Any, None]] = []
    steps: dict[Path, tuple[Path, Path]] = {}
    keys = {}
    for key in sorted({path[0] for path in paths}):
        attribute = f"field_{len(fields)}"
        keys[attribute] = key
        rests = {path[1:] for path in paths if path[0] == key}
        kind: Any = Any
        inner: dict[Path, tuple[Path, Path]] = {rest: ((), rest) for rest in rests}
        if all(rest and not rest[0].isdecimal() for rest in rests):
            kind, inner = _struct(rests)
            kind |= None
        fields.append((attribute, kind, None))
        steps |= {(key, *rest): ((attribute, *typed), untyped) for rest, (typed, untyped) in inner.items()}
    return msgspec.defstruct("Record", fields, rename=keys, gc=False), steps


def _getter(attributes: Path, keys: Path) -> Getter:
    straight = attrgetter(".".join(attributes))

    def get(records: list[Any]) -> list[Any]:
        try:
            values = list(map(straight, records))
        except AttributeError:
            values = records
            for attribute in attributes:
                values = [getattr(value, attribute, None) for value in values]
        for key in keys:
            values = list(map(partial(_item, key, int(key) if key.isdecimal() else None), values))
        return values

    return get


def _item(key: str, index: int | None, value: object) -> object:
    if isinstance(value, list):
        return value[index] if index is not None and index < len(value) else None
    return value.get(key) if isinstance(value, dict) else None
