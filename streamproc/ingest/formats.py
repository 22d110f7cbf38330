"""Tells a file's format by its first bytes, as names often mislead and a pipe has none."""

import io
import re

from streamproc.errors import StreamprocError
from streamproc.ingest.delimited import Delimited
from streamproc.ingest.frames import parquet_table
from streamproc.ingest.record_files import AvroFile, JsonFile
from streamproc.ingest.sources import Source, pieces
from streamproc.ingest.table import Table
from streamproc.settings import Settings

_HEAD_BYTES = 1 << 17
_SPREADSHEET = "a spreadsheet or a zip archive: save the sheet as CSV, or unpack it"
_UNREADABLE = {
    b"PK\3\4": _SPREADSHEET,
    b"\xd0\xcf\x11\xe0": _SPREADSHEET,
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard: pipe it in, as in `zstdcat FILE | streamproc analyze -`",
}
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?[\s\x1e]*(\{|\[\s*(\{|\]|$))")
_JSON_LINE = re.compile(rb'^\s*\{\s*"[^"\n]*"\s*:')
_FIRST_LINES = 20


def open_table(source: Source, settings: Settings) -> Table | None:
    """The table in a file; None if the file is empty."""
    with source.open() as stream:
        start = stream.read(8)
        stream.seek(0)
        if start.startswith(b"PAR1"):
            stored = source.size is not None and isinstance(stream, io.BufferedReader)
            return parquet_table(source.path if stored else stream.read(), source.partition, settings)
        if start.startswith(b"Obj\1"):
            return AvroFile(source, settings)
        for magic, what in _UNREADABLE.items():
            if start.startswith(magic):
                raise StreamprocError(f"it is {what}")
        head = next(pieces(stream, settings.encoding, _HEAD_BYTES), b"")
    if b"\0" in head[:64]:
        raise StreamprocError("it is not UTF-8 text: save it as UTF-8, or give --encoding, such as utf-16")
    if len(head) < _HEAD_BYTES and not head.decode("utf-8-sig", "replace").strip():
        return None
    # The first records of a JSON file may be broken, or be comments.
    lines = [line for line in head.split(b"\n", _FIRST_LINES)[:_FIRST_LINES] if line.strip()]
    if _JSON_START.match(head) or any(map(_JSON_LINE.match, lines)):
        return JsonFile(source, settings)
    return Delimited(source, head, settings)
