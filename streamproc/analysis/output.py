"""Writes tables to files, to standard output and to the terminal. Users' text stays text in all of them."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl
import polars.selectors as cs
lazy from pyarrow.parquet import ParquetWriter

from streamproc.errors import StreamprocError

STANDARD_OUTPUT = Path("-")
SUFFIXES = (".csv", ".parquet", ".jsonl")

_PIECE_ROWS = 250_000
_TEXT = cs.string(include_categorical=True) | cs.enum()
_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
# Control characters drive a terminal; the others break a line or reverse the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def check_destination(
    path: Path | None, inputs: Iterable[str | Path] = (), suffixes: tuple[str, ...] = SUFFIXES
) -> None:
    """Refuse, before any long work, a path that cannot be written or that is one of the `inputs`."""
    if path is None or path == STANDARD_OUTPUT:
        return
    if path.suffix.lower() not in suffixes:
        raise StreamprocError(f"cannot tell what to write to {path}: end its name in {' or '.join(suffixes)}")
    folder = path.resolve().parent
    if path.is_dir():
        raise StreamprocError(f"cannot write {path}: it is a folder")
    if not folder.is_dir():
        raise StreamprocError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise StreamprocError(f"cannot write {path}: permission denied")
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs):
        raise StreamprocError(f"{path} is also an input, and would be lost: write to another file")


def write_table(table: pl.DataFrame, path: Path | None) -> None:
    """Write `table` in the format that the path's suffix names; as CSV to standard output for None or `-`."""
    write_chunks([table], path)


def write_chunks(chunks: Iterable[pl.DataFrame], path: Path | None, suffix: str = ".csv") -> None:
    """Write one table that comes in one or more chunks. `suffix` is the format of standard output."""
    check_destination(path)
    if path is None or path == STANDARD_OUTPUT:
        sys.stdout.flush()
        _write(iter(chunks), sys.stdout.buffer, suffix)
        sys.stdout.buffer.flush()
        return
    with replacing(path) as file:
        _write(iter(chunks), file, path.suffix.lower())


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole, so that a failure leaves no half of one."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        with target.open("wb") as pipe:
            yield pipe
        return
    partial = target.with_name(f".{target.name[:100]}.{os.getpid()}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def spreadsheet_text(text: pl.Expr) -> pl.Expr:
    """Text as CSV output holds it: behind an apostrophe, if a spreadsheet would take it for a formula."""
    return text.cast(pl.String).str.replace(_FORMULA_START, "'${1}")


def _write(chunks: Iterator[pl.DataFrame], file: IO[bytes], suffix: str) -> None:
    if suffix == ".parquet":
        _write_parquet(chunks, file)
        return
    pieces = (
        piece for chunk in chunks for piece in (chunk.iter_slices(_PIECE_ROWS) if len(chunk) else [chunk])
    )
    for number, piece in enumerate(pieces):
        if file.isatty():
            piece = piece.with_columns(_TEXT.cast(pl.String).map_elements(printable, pl.String))
        # Python does the writing, as polars reports a closed pipe like any other fault.
        text = BytesIO()
        if suffix == ".jsonl":
            piece.write_ndjson(text)
        else:
            piece.with_columns(
                spreadsheet_text(_TEXT), cs.datetime(time_zone="*").dt.convert_time_zone("UTC")
            ).write_csv(text, include_header=number == 0, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
        file.write(text.getbuffer())


def _write_parquet(chunks: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    first, second = next(chunks), next(chunks, None)
    if second is None:
        first.write_parquet(file)
        return
    # Polars cannot append to a Parquet file.
    with ParquetWriter(file, first.clear().to_arrow().schema, compression="zstd") as writer:
        for chunk in chain([first, second], chunks):
            writer.write_table(chunk.to_arrow())


def printable(text: str) -> str:
    """`text` with each character that could drive a terminal spelt as its escape."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def render(table: pl.DataFrame, decimals: int = 3) -> str:
    """Every row and column of a small table, aligned for a terminal. A missing value is a dash."""
    columns = []
    for series in table.with_columns(cs.datetime().dt.to_string("%Y-%m-%d %H:%M:%S")):
        cells = [printable(series.name), *(_cell(value, decimals) for value in series)]
        width = max(map(len, cells))
        columns.append(
            [cell.rjust(width) if series.dtype.is_numeric() else cell.ljust(width) for cell in cells]
        )
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def _cell(value: object, decimals: int) -> str:
    match value:
        case None:
            return "-"
        case float():
            return f"{value:z,.{decimals}f}"
        case int() if not isinstance(value, bool):
            return f"{value:,}"
    return printable(str(value))
