"""The files behind what a user names: paths, folders and standard input, compressed or not."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from streamproc.errors import StreamprocError

STANDARD_INPUT = "-"
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY&": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_DATA_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".avro"}
_COMPRESSED_SUFFIXES = {".gz", ".bz2", ".xz"}


@dataclass
class Source:
    """One file. It can be read more than once, even if it came through a pipe."""

    name: str
    path: Path | None
    partition: dict[str, str] = field(default_factory=dict)
    """The columns that the folders above it stand for, as in day=2026-03-12/part-0.parquet."""
    _copy: IO[bytes] | None = None
    _file: IO[bytes] | None = None

    @property
    def size(self) -> int | None:
        """Its bytes on disk; None for a pipe."""
        return self.path.stat().st_size if self.path and self.path.is_file() else None

    @property
    def position(self) -> int:
        """How far into those bytes reading is."""
        return self._file.tell() if self._file and not self._file.closed else 0

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, decompressed."""
        try:
            with ExitStack() as stack:
                file = stack.enter_context(self._open_stored())
                self._file = self._file if self._file and not self._file.closed else file
                start = file.read(8)
                file.seek(0)
                unpack = next(
                    (each for magic, each in _COMPRESSIONS.items() if start.startswith(magic)), None
                )
                yield stack.enter_context(unpack(file)) if unpack else file
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
            raise StreamprocError(f"it is damaged or cut short: {error}") from None
        except OSError as error:
            raise StreamprocError(f"it cannot be read: {error.strerror or error}") from None

    def _open_stored(self) -> IO[bytes]:
        if self.path and self.path.is_file():
            return self.path.open("rb")
        if self._copy is None:
            # The copy has no name on disk, and goes when the process does.
            self._copy = tempfile.TemporaryFile()  # noqa: SIM115
            with self.path.open("rb") if self.path else nullcontext(sys.stdin.buffer) as pipe:
                shutil.copyfileobj(pipe, self._copy)
            self._copy.flush()
        return io.BufferedReader(_Cursor(self._copy))


class _Cursor(io.RawIOBase):
    """Reads a file from a position of its own."""

    def __init__(self, file: IO[bytes]) -> None:
        self._descriptor, self._position = file.fileno(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, os.fstat(self._descriptor).st_size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count


def find_sources(names: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """The files that `names` stand for. A folder stands for the data files in it, at any depth."""
    sources = []
    for name in (os.fspath(each) for each in names):
        path = Path(name).expanduser()
        if name == STANDARD_INPUT:
            sources.append(Source("standard input", None))
        elif path.is_dir():
            if not (files := sorted(file for file in path.rglob("*") if _is_data(file, path))):
                raise StreamprocError(f"{name} holds no CSV, JSON, Parquet or Avro file")
            sources += [Source(str(file), file, _partition(file.relative_to(path))) for file in files]
        elif path.exists():
            sources.append(Source(name, path))
        else:
            raise StreamprocError(f"there is no file or folder {name}")
    return sources


def pieces(stream: IO[bytes], encoding: str | None, size: int) -> Iterator[bytes]:
    """A text file as UTF-8, in pieces of about `size` bytes."""
    if encoding is None:
        yield from iter(lambda: stream.read(size), b"")
        return
    text = io.TextIOWrapper(stream, encoding)
    try:
        yield from (piece.encode() for piece in iter(lambda: text.read(size), ""))
    except UnicodeError:
        raise StreamprocError(f"it is not text in {encoding}: give another --encoding") from None


def _is_data(file: Path, folder: Path) -> bool:
    """Spark, editors and office programs keep files of their own beside the data."""
    if any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts):
        return False
    inner = Path(file.name.lower())
    inner = inner.with_suffix("") if inner.suffix in _COMPRESSED_SUFFIXES else inner
    wanted = inner.suffix in _DATA_SUFFIXES or inner.name.startswith("part-")
    return wanted and inner.stem not in ("readme", "license", "licence") and file.is_file()


def _partition(file: Path) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in file.parts[:-1])
    return {key: unquote(value) for key, paired, value in pairs if paired}
