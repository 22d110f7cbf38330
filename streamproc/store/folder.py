"""Segments in a local folder: journals that grow as events come, a snapshot, and a manifest of them."""

import errno
import fcntl
import logging
import os
import re
import secrets
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from streamproc.errors import StreamprocError
from streamproc.store.segment import (
    HEADER_BYTES,
    Codec,
    DamagedError,
    Segment,
    StoreFullError,
    damage,
    newer_format,
    segment_length,
)

log = logging.getLogger(__name__)

_FORMAT = 1
_MANIFEST = "manifest.json"
_OURS = re.compile(r"\d{12}\.(journal|segment)")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_UNWRITTEN = bytes(8)


class _Format(msgspec.Struct):
    format: int


class _Manifest(_Format):
    files: dict[str, int]
    """Each file that counts, with the number of its bytes that are known to have been written whole."""


class Folder:
    """The state of one embedded service, which locks it. Methods block.

    One thread at a time may use `append`, `undo` and `seal`, while another uses `put` and `delete`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = self._open("lock", "ab")
        except OSError as error:
            raise StreamprocError(
                f"cannot keep state in {path}: {error.strerror}; give another --state-dir"
            ) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise StreamprocError(
                f"{path} is in use by another streamproc: stop that one, or give another --state-dir"
            ) from None
        self._listing = threading.Lock()
        self._files: dict[str, int] = {}
        self._unlisted: dict[str, int] = {}
        self._journal: BinaryIO | None = None
        self._journal_name = ""
        self._before_append = 0
        self._last_number = 0

    def erasure_key(self) -> str:
        """This folder's own random key for erasure markers."""
        if not (self.path / "erasure.key").exists():
            self._replace("erasure.key", secrets.token_hex(32).encode())
        return (self.path / "erasure.key").read_text("latin-1").strip()

    def recover(self, codec: Codec) -> Iterator[tuple[Segment, str, int]]:
        """Each stored segment, with its key and size. Read them all before anything is written."""
        present = sorted(file.name for file in self.path.iterdir() if _OURS.fullmatch(file.name))
        files = self._read_manifest(bool(present))
        journals = [name for name in files if name.endswith(".journal")]
        for name in sorted(files, key=lambda name: (name in journals, name)):
            if name not in present:
                raise DamagedError(damage(str(self.path), f"{name} is missing"))
            for segment, size in self._read(name, files[name], codec, may_be_torn=name in journals[-1:]):
                yield segment, name, size
            files[name] = (self.path / name).stat().st_size
        # A merge that did not finish left these: either its output, or the input that it had replaced.
        for name in present:
            if name not in files:
                (self.path / name).unlink()
        self._files = files
        self._last_number = int(present[-1][:12]) if present else 0

    def append(self, data: bytes) -> str:
        """Add segments to the journal, and give its key once they are on disk."""
        with self._room():
            journal = self._journal or self._start_journal()
            self._before_append = self._files[self._journal_name]
            try:
                _write(journal, data)
            except OSError:
                self.undo()
                raise
        self._files[self._journal_name] += len(data)
        return self._journal_name

    def undo(self) -> None:
        """Take back the last `append`."""
        assert self._journal
        # A merge may have listed the longer length by now.
        shrinks = self._files[self._journal_name] > self._before_append
        self._files[self._journal_name] = self._before_append
        if shrinks:
            with self._room():
                self._list()
        self._journal.truncate(self._before_append)

    def seal(self) -> None:
        """Let the next `append` start a new journal."""
        if self._journal:
            self._journal.close()
            self._journal = None

    def put(self, data: bytes) -> str:
        """Write part of a snapshot. It counts once the files that it replaces are deleted."""
        name = self._new_name("segment")
        with self._room():
            try:
                with self._open(name, "xb") as file:
                    _write(file, data)
            except OSError:
                (self.path / name).unlink(missing_ok=True)
                raise
        self._unlisted[name] = len(data)
        return name

    def delete(self, names: Collection[str]) -> None:
        """In one step, make these files stop counting and all others that were `put` start to."""
        added = {name: size for name, size in self._unlisted.items() if name not in names}
        if added or not self._files.keys().isdisjoint(names):
            with self._room():
                self._list(added, names)
        self._unlisted = {}
        for name in names:
            (self.path / name).unlink()

    def close(self) -> None:
        """Note the journal's length, so that any later loss of its end shows as damage, and unlock."""
        try:
            if self._journal:
                self.seal()
                with self._room():
                    self._list()
        except StoreFullError:
            pass
        finally:
            self._lock.close()

    def _read_manifest(self, has_segments: bool) -> dict[str, int]:
        path = self.path / _MANIFEST
        if not path.exists():
            if has_segments:
                raise DamagedError(damage(str(self.path), f"{_MANIFEST} is missing"))
            self._list()
        try:
            text = path.read_bytes()
            if (found := msgspec.json.decode(text, type=_Format).format) > _FORMAT:
                raise newer_format(str(path), found, _FORMAT)
            return msgspec.json.decode(text, type=_Manifest).files
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise DamagedError(damage(str(path), str(error))) from None

    def _read(self, name: str, whole: int, codec: Codec, may_be_torn: bool) -> Iterator[tuple[Segment, int]]:
        path = self.path / name
        size = path.stat().st_size
        if size < whole:
            raise DamagedError(damage(str(path), f"it has {size} of its {whole} bytes"))
        with path.open("rb") as file:
            while (start := file.tell()) < size:
                place = f"{path} at byte {start}"
                length = HEADER_BYTES
                try:
                    header = file.read(HEADER_BYTES)
                    length = segment_length(header, place)
                    segment = codec.decode(header + file.read(length - HEADER_BYTES), place)
                except DamagedError:
                    file.seek(start)
                    if not (may_be_torn and start >= whole and _written_length(file.read()) < length):
                        raise
                    log.warning("%s was being written at a crash, and was never acknowledged: dropped", place)
                    os.truncate(path, start)
                    break
                yield segment, length
            # After a killed process the end may be in the page cache alone, and is about to count as whole.
            if may_be_torn:
                os.fsync(file.fileno())

    def _start_journal(self) -> BinaryIO:
        name = self._new_name("journal")
        journal = self._open(name, "ab")
        try:
            self._list({name: 0})
        except OSError:
            journal.close()
            (self.path / name).unlink()
            raise
        self._journal, self._journal_name = journal, name
        return journal

    def _new_name(self, suffix: str) -> str:
        with self._listing:
            self._last_number += 1
            return f"{self._last_number:012}.{suffix}"

    def _list(self, added: dict[str, int] | None = None, removed: Collection[str] = ()) -> None:
        with self._listing:
            gone = set(removed)
            files = {name: size for name, size in (self._files | (added or {})).items() if name not in gone}
            self._sync_folder()
            self._replace(_MANIFEST, msgspec.json.encode(_Manifest(_FORMAT, dict(sorted(files.items())))))
            self._files.update(added or {})
            for name in gone:
                self._files.pop(name, None)

    def _replace(self, name: str, data: bytes) -> None:
        with self._open(f"{name}.new", "wb") as file:
            _write(file, data)
        (self.path / f"{name}.new").replace(self.path / name)
        self._sync_folder()

    def _sync_folder(self) -> None:
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def _open(self, name: str, mode: str) -> BinaryIO:
        return open(self.path / name, mode, 0, opener=lambda path, flags: os.open(path, flags, 0o600))  # type: ignore[return-value]

    @contextmanager
    def _room(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise StoreFullError(f"no room in {self.path} ({error.strerror}): free some space") from None
            raise StreamprocError(f"cannot write to {self.path}: {error.strerror}") from None


def _write(file: BinaryIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    os.fsync(file.fileno())


def _written_length(tail: bytes) -> int:
    """After a power cut, a file may have its new length with zeros for the blocks that never arrived."""
    return len(tail.rstrip(b"\0") if tail.endswith(_UNWRITTEN) else tail)
