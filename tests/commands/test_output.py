import csv
import io
import stat
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from streamproc import progress as progress_module
from streamproc.analysis.output import check_destination, render, write_chunks, write_table
from streamproc.errors import StreamprocError

FORMULAS = ["=1+1", "+4412", "-2:3", "@SUM(A1)", "\t=1", "\r=1", "  =1"]
TABLE = pl.DataFrame(
    {
        "user": ["007", "Zoë", 'a,"b"\nc'],
        "time": [datetime(2025, 1, 2, 3, 4, 5, micro, UTC) for micro in (0, 1, 500_000)],
        "entropy": [-0.25, None, 1 / 3],
    }
)
READERS = {
    ".csv": lambda path: pl.read_csv(path, schema=TABLE.schema),
    ".jsonl": lambda path: pl.read_ndjson(path, schema=TABLE.schema),
    ".parquet": pl.read_parquet,
}


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize(
    "chunks", [[TABLE], [TABLE.clear()], [TABLE.clear(), TABLE[:1], TABLE.clear(), TABLE[1:]]]
)
def test_chunks_read_back_as_one_table(tmp_path, suffix, chunks):
    path = tmp_path / f"out{suffix.upper()}"
    write_chunks(chunks, path)
    assert READERS[suffix](path).equals(pl.concat(chunks))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum([*FORMULAS, "a=b"])])
def test_formulas_stay_text_in_csv_alone(tmp_path, capsysbinary, kind):
    table = pl.DataFrame({"user": pl.Series([*FORMULAS, "a=b"], dtype=kind), "gap": -1.5})
    write_table(table, None)
    rows = list(csv.reader(io.StringIO(capsysbinary.readouterr().out.decode(), newline="")))
    assert rows[1:] == [[user, "-1.5"] for user in [*(f"'{text}" for text in FORMULAS), "a=b"]]
    write_table(table, tmp_path / "out.jsonl")
    assert pl.read_ndjson(tmp_path / "out.jsonl")["user"].to_list() == [*FORMULAS, "a=b"]


def test_a_failure_leaves_the_old_file_and_a_success_keeps_its_mode(tmp_path):
    def failing():
        yield TABLE
        raise StreamprocError("stopped")

    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(StreamprocError, match="stopped"):
        write_chunks(failing(), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
    write_table(TABLE, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.xlsx", "end its name in"),
        ("no/out.csv", "no folder"),
        ("in.csv", "an input"),
        ("d.csv", "a folder"),
    ],
)
def test_bad_destinations_are_refused(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").touch()
    Path("d.csv").mkdir()
    with pytest.raises(StreamprocError, match=message):
        check_destination(Path(name), ["-", tmp_path / "in.csv"])


def test_rendering_aligns_and_disarms():
    table = pl.DataFrame({"user": ["a\x1b[2J\n\u202e", None], "n": [1200, 3], "gap": [-0.0001, 12.5]})
    assert render(table).splitlines() == [
        "user                  n     gap",
        "a\\x1b[2J\\n\\u202e  1,200   0.000",
        "-                     3  12.500",
    ]


def test_a_closed_pipe_ends_a_command_quietly():
    command = [sys.executable, "-m", "streamproc", "generate"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"user,time,cell\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("terminal", "quiet", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_progress_shows_only_for_long_work_on_a_terminal(monkeypatch, terminal, quiet, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress_module, "_QUIET_SECONDS", quiet)
    with progress_module.progress("Reading", 10) as advance:
        advance(5)
    assert ("Reading" in stream.getvalue()) == shown
