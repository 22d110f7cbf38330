"""Opens a file of another model's predictions."""

from pathlib import Path

import polars as pl

from streamproc.errors import StreamprocError
from streamproc.ingest.dialect import find_dialect
from streamproc.ingest.sources import find_sources, pieces
from streamproc.settings import Settings

_COLUMNS = ("user", "task", "index", "time", "prediction", "actual", "confidence")
_HEAD_BYTES = 1 << 16
_PIECE_BYTES = 1 << 24


def read_columns(path: Path, settings: Settings) -> tuple[pl.DataFrame, bool]:
    """The columns that have a meaning here, and whether the file is a text table, which has no types."""
    try:
        with find_sources([path])[0].open() as stream:
            is_parquet = stream.read(4) == b"PAR1"
            stream.seek(0)
            data = stream.read() if is_parquet else b"".join(pieces(stream, settings.encoding, _PIECE_BYTES))
        untyped = False
        if is_parquet:
            table = pl.read_parquet(data)
        elif (data := data.removeprefix("\ufeff".encode()).lstrip())[:1] in (b"{", b"["):
            table = (pl.read_ndjson if data[:1] == b"{" else pl.read_json)(data, infer_schema_length=None)
        else:
            table, untyped = _delimited(data), True
    except pl.exceptions.PolarsError as error:
        raise StreamprocError(f"it cannot be read: {str(error).splitlines()[0]}") from None
    columns = {name.strip().lower(): table[name] for name in table.columns}
    if nested := [name for name in _COLUMNS if name in columns and columns[name].dtype.is_nested()]:
        raise StreamprocError(f"{nested[0]} holds lists or objects: give one value in each row")
    return pl.DataFrame({name: columns[name] for name in _COLUMNS if name in columns}), untyped


def _delimited(text: bytes) -> pl.DataFrame:
    lines = text[:_HEAD_BYTES].decode(errors="replace").split("\n")
    dialect = find_dialect(lines, Settings.of(columns="cell=prediction"))
    table = pl.read_csv(
        text,
        separator=dialect.separator,
        quote_char=dialect.quote,
        skip_lines=dialect.skip - 1,
        infer_schema=False,
        encoding="utf8-lossy",
    )
    return table.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
