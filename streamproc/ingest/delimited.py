"""CSV and its kin. Polars parses blocks of lines as text, and `validation` says what the text means."""

import re
from collections.abc import Iterator
from functools import partial
from operator import add

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamproc.errors import StreamprocError
from streamproc.ingest.dialect import SPACES, find_dialect
from streamproc.ingest.joining import assembled
from streamproc.ingest.layout import Columns
from streamproc.ingest.rejects import Fault
from streamproc.ingest.roles import plan
from streamproc.ingest.sources import Source, pieces
from streamproc.ingest.table import SAMPLE_ROWS, Chunk
from streamproc.settings import Settings

BLOCK_BYTES = 30_000_000
_LINES_IN_A_VALUE = 200
_SPARE_COLUMNS = 2
_TOO_MANY = Fault(
    "malformed", "the row has more values than there are columns: quote those that hold the separator"
)
_OPEN_QUOTE = Fault("malformed", "a quote is opened and not closed")
_TOO_LONG = Fault("too_large", f"the line is over {BLOCK_BYTES:,} bytes")
# Stands for a line break within a value: a control character too, but one that keeps a row on one line.
_INNER_BREAK = b"\x0b"


class Delimited:
    """A text table. `head` is its start, in UTF-8."""

    has_lines = True

    def __init__(self, source: Source, head: bytes, settings: Settings) -> None:
        if settings.feed != "native":
            raise StreamprocError(f"--feed {settings.feed} reads JSON or Avro records, and this is not JSON")
        self._source, self._encoding = source, settings.encoding
        self._returns_only = head.count(b"\r") > 2 * head.count(b"\n") + 1
        lines = self._with_newlines(head).decode("utf-8-sig", "replace").split("\n")[:SAMPLE_ROWS]
        self._dialect = dialect = find_dialect(lines, settings)
        rows = [dialect.fields(line) for line in lines[dialect.skip :]]

        def sample(index: int) -> list[str]:
            return [row[index] for row in rows if index < len(row) and row[index].strip()]

        self._plan = plan(dialect.names, sample, settings)
        self.names = dialect.names
        self.description = self._plan.describe(dialect.names)
        self.time_format = self._plan.time_format
        self._wanted = sorted({index for indexes in self._plan.taken.values() for index in indexes})
        self._separator = b"\t" if dialect.separator == SPACES else dialect.separator.encode()
        self._quote = dialect.quote.encode()
        between, quote = re.escape(self._separator), self._quote
        value = b"(?:%s(?:[^%s]|%s%s)*+%s|[^%s%s\n]*+)" % (*[quote] * 6, between)
        self._well_formed = re.compile(b"%s(?:%s%s)*+\r?" % (value, between, value)).fullmatch

    def chunks(self) -> Iterator[Chunk]:
        """Read the rows. Row i of a block is always its line i."""
        line = 1
        for block in self._blocks():
            while line <= self._dialect.skip and len(block) > 1:
                block, line = block[block.index(b"\n", 1) :], line + 1
            if not block:
                yield Chunk(Columns(0, {}.get, unread=[(0, _TOO_LONG)]), partial(add, line))  # type: ignore[arg-type]
                line += 1
            elif len(block) > 1:
                lines, columns = self._columns(block)
                yield Chunk(columns, partial(add, line))
                line += lines

    def _with_newlines(self, text: bytes) -> bytes:
        return text.replace(b"\r", b"\n") if self._returns_only else text

    def _blocks(self) -> Iterator[bytes]:
        """Whole lines, after a newline that keeps polars from taking a first row such as x^ for zlib.

        A line that is too long gives an empty block.
        """
        rest, skipping = b"", False
        with self._source.open() as stream:
            for number, piece in enumerate(pieces(stream, self._encoding, BLOCK_BYTES)):
                piece = self._with_newlines(piece if number else piece.removeprefix("\ufeff".encode()))
                if skipping:
                    _, found, piece = piece.partition(b"\n")
                    skipping = not found
                if end := self._last_row_end(rest, piece):
                    yield b"".join((b"\n", rest, memoryview(piece)[:end]))
                    rest = b""
                rest += piece[end:]
                if len(rest) > BLOCK_BYTES:
                    rest, skipping = b"", True
                    yield b""
        if rest:
            yield b"\n" + rest.removesuffix(b"\n") + b"\n"

    def _last_row_end(self, before: bytes, piece: bytes) -> int:
        """Just past the last newline outside quotes; past the very last, if a stray quote hides that."""
        last = end = piece.rfind(b"\n") + 1
        if self._quote not in piece and self._quote not in before:
            return last
        quotes = before.count(self._quote) + piece.count(self._quote, 0, end)
        for _ in range(_LINES_IN_A_VALUE):
            if quotes % 2 == 0 or not end:
                break
            start = piece.rfind(b"\n", 0, end - 1) + 1
            quotes, end = quotes - piece.count(self._quote, start, end), start
        return end if quotes % 2 == 0 and (end or len(before) + len(piece) <= BLOCK_BYTES) else last

    def _columns(self, block: bytes) -> tuple[int, Columns]:
        if self._dialect.separator == SPACES:
            block = re.sub(rb'("[^"\n]*")|(?<![^\n])[ \t]+|[ \t]+(?=\r?\n)|([ \t]+)', _as_tab, block)
        unread: list[tuple[int, Fault]] = []
        if (frame := self._parse_regular(block)) is None:
            block, unread = self._repaired(block)
            frame = self._parse(block)
        lines, owners = len(frame), None
        spare = [frame.get_column(name) for name in frame.columns[len(self._wanted) :]]
        first = frame.get_column(str(self._plan.taken["time"][0]))
        dropped = self._empty_rows(block, _blank_rows(first), lines)
        for column in spare:
            if column.null_count() < lines:
                extra = ~dropped
                extra[_blank_rows(column)] = False
                unread += [(row, _TOO_MANY) for row in np.flatnonzero(extra).tolist()]
                dropped |= extra
        if dropped.any():
            frame, owners = frame.filter(~dropped), np.flatnonzero(~dropped)
        taken = self._plan.taken
        get = assembled(lambda role: [frame.get_column(str(at)) for at in taken.get(role, ())], untyped=True)
        return lines, Columns(len(frame), get, owners, unread, untyped=True)

    def _empty_rows(self, block: bytes, candidates: NDArray[np.int64], lines: int) -> NDArray[np.bool_]:
        empty = np.zeros(lines, np.bool_)
        if len(candidates):
            ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            spans = zip(ends[candidates].tolist(), ends[candidates + 1].tolist(), strict=True)
            filler = b" \t\r\n\x1a" + self._separator + self._quote
            empty[candidates] = [not block[start:end].strip(filler) for start, end in spans]
        return empty

    def _parse_regular(self, block: bytes) -> pl.DataFrame | None:
        """None if quotes make polars see anything but a row a line."""
        if self._quote not in block:
            return self._parse(block)
        if self._separator + b" " + self._quote in block or b"\n " + self._quote in block:
            return None
        try:
            frame = self._parse(block)
        except pl.exceptions.PolarsError:
            return None
        return frame if len(frame) == block.count(b"\n") - 1 else None

    def _parse(self, block: bytes) -> pl.DataFrame:
        width = len(self._dialect.names)
        return pl.read_csv(
            block,
            has_header=False,
            skip_lines=1,
            separator=self._separator.decode(),
            quote_char=self._dialect.quote if self._quote in block else None,
            schema={str(index): pl.String for index in range(width + _SPARE_COLUMNS)},
            columns=[*self._wanted, *range(width, width + _SPARE_COLUMNS)],
            encoding="utf8" if block.isascii() else "utf8-lossy",
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )

    def _repaired(self, block: bytes) -> tuple[bytes, list[tuple[int, Fault]]]:
        """Put each row on one well-quoted line, and leave empty the lines that it took or that are broken."""
        lines, unread, quote = block[1:].split(b"\n"), [], self._quote
        for at, line in enumerate(lines):
            if quote not in line or self._well_formed(line):
                continue
            if line.count(quote) % 2 and (end := self._end_of_row(lines, at)):
                lines[at:end] = [_INNER_BREAK.join(lines[at:end]), *[b""] * (end - at - 1)]
                continue
            # A marker after the line shows whether a value is still open at its end.
            *values, marker = self._dialect.fields(
                line.decode(errors="replace").rstrip() + self._dialect.separator + "$"
            ) or [""]
            if marker != "$":
                values = []
                unread.append((at, _OPEN_QUOTE))
            quoted = (quote + value.encode().replace(quote, quote * 2) + quote for value in values)
            lines[at] = self._separator.join(quoted)
        return b"\n" + b"\n".join(lines), unread

    def _end_of_row(self, lines: list[bytes], first: int) -> int | None:
        """Where a row ends whose quoted values hold line breaks."""
        for end in range(first + 1, min(first + _LINES_IN_A_VALUE, len(lines))):
            if lines[end].count(self._quote) % 2:
                return end + 1 if self._well_formed(b"\n".join(lines[first : end + 1])) else None
        return None


def _as_tab(match: re.Match[bytes]) -> bytes:
    return match[1] or (b"\t" if match[2] else b"")


def _blank_rows(column: pl.Series) -> NDArray[np.int64]:
    """Only what sorts before "!" can be blank, and that is quicker to see."""
    rows = (column < "!").fill_null(True).arg_true()
    blank = (column.gather(rows).str.strip_chars(" \t\r\x1a").str.len_bytes() == 0).fill_null(True)
    return rows.filter(blank).to_numpy().astype(np.int64)
