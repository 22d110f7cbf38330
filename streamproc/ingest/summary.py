"""What reading found: which column was taken for what, and what became of each row."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np

from streamproc.errors import StreamprocError
from streamproc.ingest.ids import NOT_UTF8
from streamproc.ingest.places import NO_FIX
from streamproc.ingest.rejects import Fault, Faults, Reject
from streamproc.ingest.table import Chunk, Table
from streamproc.ingest.validation import Valid

_LISTED_OF_A_FAULT = 100
_FEWEST_THAT_SHOW_A_MISREADING = 10
_SHARE_THAT_SHOWS_AN_ENCODING = 0.001
_SHOWN_OF_A_MISREADING = 5
_SHOWN = 20
_LAYOUTS_SHOWN = 5


@dataclass
class Summary:
    """Printing it gives the account for people. It names no user or place."""

    accepted: int = 0
    ignored: int = 0
    """Reports of a feed that are not of a location."""
    faults: Counter[Fault] = field(default_factory=Counter)
    rejects: list[Reject] = field(default_factory=list)
    """The first rows of each fault."""
    layouts: dict[str, list[str]] = field(default_factory=dict)
    """For each choice of columns, the files read with it."""
    span: tuple[int, int] | None = None
    """The earliest and the latest time."""
    notes: list[str] = field(default_factory=list)

    @property
    def rejected(self) -> int:
        """How many rows were bad."""
        return self.faults.total()

    @property
    def reasons(self) -> Counter[str]:
        """How many rows were bad, by reason."""
        counts: Counter[str] = Counter()
        for fault, count in self.faults.items():
            counts[fault.reason] += count
        return counts

    def __str__(self) -> str:
        span = f", from {_moment(self.span[0])} to {_moment(self.span[1])} UTC" if self.span else ""
        lines = [f"Read {counted(self.accepted, 'event')}{span}; {self.rejected:,} rejected."]
        for layout, files in list(self.layouts.items())[:_LAYOUTS_SHOWN]:
            others = f" and {counted(len(files) - 1, 'more file')}" if len(files) > 1 else ""
            lines.append(f"  {files[0]}{others}: {layout}")
        if len(self.layouts) > _LAYOUTS_SHOWN:
            lines.append(f"  and {counted(len(self.layouts) - _LAYOUTS_SHOWN, 'more layout')}")
        lines += [f"  {note}" for note in self.notes]
        if self.ignored:
            lines.append(f"  Passed over {counted(self.ignored, 'report')} that told no location.")
        return "\n".join(map(_printable, lines + self.reject_lines()))

    def reject_lines(self, most: int = _SHOWN) -> list[str]:
        """The counts by reason, and the first bad rows, with one of every fault among them."""
        if not self.faults:
            return []
        firsts = {(reject.reason, reject.message): id(reject) for reject in reversed(self.rejects)}
        leading = set(firsts.values())
        chosen = {
            id(reject) for reject in sorted(self.rejects, key=lambda each: id(each) not in leading)[:most]
        }
        lines = [
            "Rejected: " + ", ".join(f"{count:,} {reason}" for reason, count in self.reasons.most_common())
        ]
        lines += [
            f"  {_place(each)}: {each.reason}: {each.message}" for each in self.rejects if id(each) in chosen
        ]
        if self.rejected > len(chosen):
            lines.append(f"  and {self.rejected - len(chosen):,} more")
        return lines


class FileAccount:
    """Adds one file's rows to a summary, and stops the reading if they show that the file is misread."""

    def __init__(self, summary: Summary, name: str, table: Table) -> None:
        self._summary, self._own = summary, Summary()
        self._name, self._table = name, table
        summary.layouts.setdefault(table.description, []).append(name)

    def add(self, chunk: Chunk, valid: Valid, faults: Faults) -> None:
        """Count a chunk. Raises StreamprocError."""
        columns, owners = chunk.columns, chunk.columns.owners
        counts = Counter(fault for _, fault in columns.unread)
        counts.update({fault: int(np.sum(faults.codes == code)) for fault, code in faults.kinds.items()})
        listed = faults.listed(_LISTED_OF_A_FAULT)
        bad = sorted(
            columns.unread + [(row if owners is None else int(owners[row]), each) for row, each in listed]
        )
        for summary in (self._own, self._summary):
            seen = summary.faults.copy()
            for record, fault in bad:
                seen[fault] += 1
                if seen[fault] <= _LISTED_OF_A_FAULT:
                    summary.rejects.append(self._reject(fault, chunk.position(record)))
            summary.faults += counts
            summary.accepted += len(valid.time)
            summary.ignored += columns.ignored
        if len(valid.time):
            ends = (int(valid.time.min()), int(valid.time.max()), *(self._summary.span or ()))
            self._summary.span = min(ends), max(ends)
        self._refuse_misread()

    def _reject(self, fault: Fault, position: int) -> Reject:
        line, index = (position, None) if self._table.has_lines else (None, position)
        return Reject(reason=fault.reason, message=fault.message, file=self._name, line=line, index=index)

    def _refuse_misread(self) -> None:
        own = self._own
        rows = own.accepted + own.rejected
        if own.faults[NOT_UTF8] > max(1, rows * _SHARE_THAT_SHOWS_AN_ENCODING):
            first = next(reject for reject in own.rejects if reject.message == NOT_UTF8.message)
            raise StreamprocError(f"{_place(first)}: {first.message}")
        # A device without a fix says nothing about the layout.
        telling = own.rejected - own.faults[NO_FIX]
        if telling >= _FEWEST_THAT_SHOW_A_MISREADING and telling > own.accepted:
            headline = (
                f"{self._name}: {own.rejected:,} of {rows:,} rows were rejected, so it was probably misread "
                f"as {self._table.description}. Check --columns and --time-format."
            )
            raise StreamprocError(
                "\n".join(map(_printable, [headline, *own.reject_lines(_SHOWN_OF_A_MISREADING)]))
            )


def counted(count: int, thing: str) -> str:
    """A number and its noun."""
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _place(reject: Reject) -> str:
    return f"{reject.file}, " + (f"line {reject.line}" if reject.line else f"row {reject.index} (from 0)")


def _moment(time: int) -> str:
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time):%Y-%m-%d %H:%M}"


def _printable(line: str) -> str:
    """A column's or a file's name must not drive the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
