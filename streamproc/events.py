"""The batch of valid events that every source produces and the engine consumes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

MISSING = ""
"""The context value of an event that has none."""

Selection = NDArray[np.bool_] | NDArray[np.integer] | slice


@dataclass(frozen=True, slots=True)
class Labels:
    """A column of text, as distinct `names` and each row's index into them. A name may go unused."""

    names: NDArray[np.object_]
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """The column that holds `texts`."""
        numbers: dict[str, int] = {}
        codes = [numbers.setdefault(text, len(numbers)) for text in texts]
        return cls(np.fromiter(numbers, object, len(numbers)), np.array(codes, np.int32))

    @classmethod
    def concat(cls, parts: Sequence[Labels]) -> Self:
        """The rows of `parts`, one after another."""
        merged = cls.of([name for part in parts for name in part.names.tolist()])
        recodings = np.split(merged.codes, np.cumsum([len(part.names) for part in parts]))
        codes = [recoding[part.codes] for recoding, part in zip(recodings, parts, strict=False)]
        return cls(merged.names, np.concatenate(codes))

    def take(self, rows: Selection) -> Labels:
        """Some rows, with only the names that they use."""
        codes = self.codes[rows]
        used = np.zeros(len(self.names), np.bool_)
        used[codes] = True
        return Labels(self.names[used], (np.cumsum(used, dtype=np.int32) - 1)[codes])

    def texts(self) -> NDArray[np.object_]:
        """Each row's text."""
        return self.names[self.codes]


@dataclass(frozen=True, slots=True)
class Events:
    """Valid events in any order, repeats allowed. `time` is in microseconds since the Unix epoch."""

    user: Labels
    time: NDArray[np.int64]
    cell: Labels
    context: Mapping[str, Labels] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def of(
        cls,
        users: Sequence[str] = (),
        times: Sequence[int] = (),
        cells: Sequence[str] = (),
        context: Mapping[str, Sequence[str]] | None = None,
    ) -> Self:
        """Events from plain columns."""
        labelled = {name: Labels.of(values) for name, values in (context or {}).items()}
        return cls(Labels.of(users), np.array(times, np.int64), Labels.of(cells), labelled)

    @classmethod
    def concat(cls, parts: Sequence[Events]) -> Events:
        """The events of `parts`, one after another."""
        if len(parts) < 2:
            return parts[0] if parts else cls.of()
        contexts = dict.fromkeys(name for part in parts for name in part.context)
        return cls(
            Labels.concat([part.user for part in parts]),
            np.concatenate([part.time for part in parts]),
            Labels.concat([part.cell for part in parts]),
            {name: Labels.concat([part.context_of(name) for part in parts]) for name in contexts},
        )

    def context_of(self, name: str) -> Labels:
        """A context column; all missing if these events do not carry it."""
        return self.context.get(name) or Labels(np.array([MISSING], object), np.zeros(len(self), np.int32))

    def take(self, rows: Selection) -> Events:
        """Some of the events."""
        context = {name: column.take(rows) for name, column in self.context.items()}
        return Events(self.user.take(rows), self.time[rows], self.cell.take(rows), context)
