"""One trace, saved in the ways that people save files, always gives the same numbers."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import subprocess
import sys

import fastavro
import polars as pl
import pytest

import streamproc
from streamproc.ingest import delimited, record_files
from streamproc.ingest.files import read
from streamproc.settings import Settings
from tests.commands.running import refusal, run
from tests.ingest.layouts import AVRO_SCHEMA
from tests.ingest.reading import INPUTS, load, micros, rows

EXPECTED = json.loads((INPUTS / "expected.json").read_text())
FLAGS = {"headerless-newest-first.tsv": "--columns=user,time,lat,lon,cell", "amf.jsonl": "--feed=amf"}
CSV, LINES = ((INPUTS / f"clean.{kind}").read_text() for kind in ("csv", "jsonl"))
HEADER, *BODY = CSV.splitlines()
RECORDS = list(map(json.loads, LINES.splitlines()))
CLEAN = [(each["user"], micros(each["time"]), each["cell"]) for each in RECORDS]


@pytest.mark.parametrize("name", sorted({path.name for path in INPUTS.iterdir()} - {"expected.json"}))
def test_every_layout_gives_the_expected_estimates(name):
    result = run("analyze", INPUTS / name, *filter(None, [FLAGS.get(name)]))
    table = pl.read_csv(result.stdout_bytes, schema_overrides={"user": pl.String})
    assert table.select("user", "task").rows() == [
        (user, task) for user in EXPECTED for task in EXPECTED[user]
    ]
    for row in table.iter_rows(named=True):
        wanted = EXPECTED[row["user"]][row["task"]]
        assert {field: row[field] for field in wanted} == pytest.approx(wanted, abs=1e-9)
    assert f"; {8 if '8-bad' in name else 0} rejected." in result.stderr


def test_each_bad_row_has_its_file_line_and_reason():
    path = INPUTS / "shuffled-repeated-8-bad.jsonl"
    summary, lines = read(path, Settings()).summary, path.read_text().split("\n")
    assert {reject.file for reject in summary.rejects} == {str(path)}
    assert {lines[reject.line - 1]: reject.reason for reject in summary.rejects} == {
        '{"user":"7","time":"2026-03-': "malformed",
        '{"user":"7","time":"2099-01-01T00:00:00Z","cell":"23"}': "future_time",
        '{"user":"","time":"2026-03-13T05:59:59Z","cell":"23"}': "missing_field",
        '{"user":"7","time":"soon","cell":"23"}': "bad_time",
        '{"user":"7","time":"2026-03-13T05:59:59Z"}': "missing_field",
        "null": "wrong_type",
        '{"user":"7","time":"2026-03-13T05:59:59Z","lat":148.2,"lon":2.3}': "bad_coordinates",
        '{"user":"7","time":"2026-03-13T05:59:59Z","lat":0,"lon":0}': "bad_coordinates",
    }


def test_the_summary_says_which_column_was_taken_for_what():
    summary = str(read(INPUTS / "date-and-time-apart.csv", Settings()).summary)
    assert "user=User_ID, time=Time, date=date, cell=loc_ID" in summary
    assert "%d/%m/%Y" in summary and "taken as UTC" in summary


def avro_container():
    stream = io.BytesIO()
    fastavro.writer(
        stream, AVRO_SCHEMA, [dict(zip(("user", "time", "cell"), row, strict=True)) for row in CLEAN]
    )
    return stream.getvalue()


SAVED = {
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "aligned": CSV.replace(",", "   "),
    "padded": CSV.replace(",", " , "),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "returns alone": CSV.replace("\n", "\r"),
    "no last newline": CSV.rstrip(),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CSV.splitlines()),
    "title and empty rows": "Sightings, March\n\n,,\n" + CSV.replace("\n", "\n,,\n\n"),
    "other names": "\n".join(["IMSI,Time Stamp (UTC),Cell-ID", *BODY]),
    "index column": "\n".join([f",{HEADER}", *(f"{at},{line}" for at, line in enumerate(BODY))]),
    "notes of two lines": "\n".join([f"{HEADER},note", *(f'{line},"a, ""b""\nc"' for line in BODY)]),
    "cells as floats": "\n".join([HEADER, *(f"{line}.0" for line in BODY)]),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(LINES.encode()),
    "json array": json.dumps(RECORDS, indent=2),
    "json spread over lines": "\n".join(json.dumps(each, indent=1) for each in RECORDS),
    "json from windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "json with other keys": "\n".join(
        json.dumps({"who": {"imsi": user}, "ts": time // 1000, "cell_id": cell}) for user, time, cell in CLEAN
    ),
    "avro": avro_container(),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("piece", [None, 301])
def test_the_way_that_a_file_was_saved_changes_nothing(tmp_path, monkeypatch, name, piece):
    if piece:
        monkeypatch.setattr(delimited, "BLOCK_BYTES", piece)
        monkeypatch.setattr(record_files, "PIECE_BYTES", piece)
    loaded = load(tmp_path, SAVED[name], "no-suffix")
    assert (rows(loaded.events), loaded.summary.rejected) == (CLEAN, 0)


@pytest.mark.parametrize("seed", range(10))
def test_any_ids_that_the_csv_module_writes_come_back(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    generator, text = random.Random(seed), io.StringIO()

    def name():
        return "x" + "".join(generator.choices("ab,;\"' |é", k=generator.randrange(6))) + "y"

    written = [(name(), 1_773_274_140 + at, name()) for at in range(200)]
    quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    writer = csv.writer(text, delimiter=generator.choice(",;\t|"), quoting=quoting)
    writer.writerows([("user", "time", "cell"), *written])
    assert rows(load(tmp_path, text.getvalue()).events) == [(u, t * 10**6, c) for u, t, c in written]


def test_a_broken_row_costs_only_itself(tmp_path):
    broken = [
        '7,"2026-03-12T00:00:00Z,23',
        "7,2026-03-12T00:00:00Z,Rue A, 4",
        "7,2026-02-30T00:00:00Z,23",
        "7",
    ]
    loaded = load(tmp_path, "\n".join([HEADER, *BODY[:5], *broken, *BODY[5:]]))
    assert rows(loaded.events) == CLEAN
    assert [(reject.line, reject.reason) for reject in loaded.summary.rejects] == [
        (7, "malformed"),
        (8, "malformed"),
        (9, "bad_time"),
        (10, "missing_field"),
    ]


def test_several_files_a_folder_and_a_pipe(tmp_path):
    (tmp_path / "deep").mkdir()
    (first := tmp_path / "a.csv").write_text("\n".join([HEADER, *BODY[:50]]))
    (second := tmp_path / "deep" / "b.jsonl.gz").write_bytes(
        gzip.compress("\n".join(LINES.splitlines()[50:]).encode())
    )
    for other in ("README.txt", "_SUCCESS", "~$a.csv", "photo.png"):
        (tmp_path / other).write_text("not events")
    assert rows(read(tmp_path, Settings()).events) == rows(read([first, second], Settings()).events) == CLEAN

    command = [sys.executable, "-m", "streamproc", "analyze", "-"]
    piped = subprocess.run(command, input=gzip.compress(CSV.encode()), capture_output=True, check=True)
    assert piped.stdout == run("analyze", tmp_path).stdout_bytes


def test_folders_of_partitioned_parquet_stand_for_columns(tmp_path):
    pl.DataFrame(RECORDS).write_parquet(tmp_path, partition_by="user")
    assert sorted(rows(read(tmp_path, Settings()).events)) == sorted(CLEAN)


def test_another_encoding_is_named_and_then_read(tmp_path):
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(streamproc.StreamprocError, match="--encoding"):
            load(tmp_path, CSV.encode(encoding))
        assert rows(load(tmp_path, CSV.encode(encoding), encoding=encoding).events) == CLEAN


def test_columns_can_be_mapped_and_joined(tmp_path):
    text = "who,at,lac,ci,sky\na,2026-03-12T00:00:00Z,12,7,rain\na,2026-03-12T01:00:00Z,1,27,\n"
    loaded = load(tmp_path, text, columns="user=who,time=at,cell=lac+ci,weather=sky", context="weather")
    assert [row[2:] for row in rows(loaded.events)] == [("12-7", "rain"), ("1-27", "")]


def table(header, row, count=30):
    return "\n".join([header, *(row.format(at=at) for at in range(count))])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table("uid,imsi,time,cell", "a,b,1773274140,c"), "--columns user=uid"),
        (table("user,time,place,lat,lon", "a,1773274140,c,1,1"), "--columns cell=place"),
        (table("id,time,cell", "{at},1773274140,c"), "may number the rows"),
        (table("a,1773274140,c", "a,1773274140,c"), "--columns user,time,lat,lon"),
        (table("user,time,cell", "a,03/04/2026 10:{at:02},c"), "--time-format day-first"),
        (table("user,time,cell", "a,10:{at:02},c"), "--columns date=NAME"),
        (table("user,time,cell", "a,46093.{at},c"), "--time-format excel"),
        (table("user,time,lat,lon", "a,1773274140,139.7,35.6"), "probably misread"),
        (table("user,time,cell", "2.08E+14,1773274140,c"), "export it as text"),
        ("user,time,cell\n", "no usable event"),
        ("", "no usable event"),
        (gzip.compress(CSV.encode())[:-30], "cut short"),
        (b"PK\3\4 a workbook", "save the sheet as CSV"),
        ((INPUTS / "amf.jsonl").read_bytes(), "--feed amf"),
    ],
    ids=range(14),
)
def test_what_cannot_be_told_stops_with_the_cause(tmp_path, content, cause):
    (path := tmp_path / "events.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    message = refusal("analyze", path)
    assert cause in message and "events.csv" in message
