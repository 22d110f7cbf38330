"""What reading found: which column was taken for what, and what became of each row."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from streamproc.ingest.rejects import Fault, Reject

LISTED_OF_A_FAULT = 100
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

    def reject_lines(self) -> list[str]:
        """The counts by reason, and the first bad rows, with one of every fault among them."""
        if not self.faults:
            return []
        firsts = {(reject.reason, reject.message): id(reject) for reject in reversed(self.rejects)}
        leading = set(firsts.values())
        chosen = {
            id(reject) for reject in sorted(self.rejects, key=lambda each: id(each) not in leading)[:_SHOWN]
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
