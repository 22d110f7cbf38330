"""What reading costs: each feed's records, frames, and files of 1 and 10 million rows."""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import orjson
import polars as pl

from benchmarks.harness import alternate, heading, row, show, timed
from streamproc.analysis.generate import Population
from streamproc.ingest.files import read
from streamproc.ingest.records import Decoder
from streamproc.settings import Settings
from streamproc.settings.values import DAY, HOUR
from tests.ingest.layouts import LAYOUTS, as_json, native

FETCH = 10_000
NOW = time.time_ns() // 1000
# Each reading of a file is a process of its own, so that its peak memory is its own.
READER = """
import json, sys, time, polars as pl, psutil
from streamproc.ingest.files import Reader, read
from streamproc.settings import Settings
how, small, path = sys.argv[1:]
def work(path):
    if how == "polars":
        readers = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}
        return len(readers[path.split(".")[-1]](path))
    return len(read(path, Settings()).events) if how == "whole" else sum(map(len, Reader(path, Settings())))
work(small)
before, wall, cpu = psutil.Process().memory_info().rss, time.perf_counter(), time.process_time()
rows = work(path)
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
peak = next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([rows, wall, cpu, peak - before]))
"""


def feeds(folder):
    """Fetches in which nearly every record is of another user, as on a busy topic."""
    trace = Population(users=100_000, duration=HOUR).frame().sample(fraction=1.0, shuffle=True, seed=0)
    points = Population(users=50_000, duration=HOUR, coordinates=True).frame()
    plain = LAYOUTS["native"].values(trace.head(50_000))
    cases = {
        name: (layout.values(trace.head(50_000)), layout.settings(folder)) for name, layout in LAYOUTS.items()
    }
    cases["native, coordinates"] = (points.write_ndjson().encode().splitlines(), {})
    cases["native, coordinates, h3:9"] = (cases["native, coordinates"][0], {"grid": "h3:9"})
    cases["native, pseudonyms"] = (plain, {"pseudonym_key": "k" * 32})
    cases["native, 1% bad"] = ([value[:-9] if at % 100 == 0 else value for at, value in enumerate(plain)], {})

    def decode(decoder, values):
        for start in range(0, len(values), FETCH):
            decoded = decoder.records(values[start : start + FETCH], NOW)
            assert len(decoded.events) >= 0.99 * FETCH

    def only_parse(values):
        for value in values:
            orjson.loads(value)

    heading(
        f"Records to events, in fetches of {FETCH:,}: CPU µs a record",
        "Feed",
        "Bytes",
        "Ours",
        "orjson.loads alone",
    )
    for name, (values, settings) in cases.items():
        measure = partial(timed, scale=1e6 / len(values), clock=time.process_time)
        contenders = {"ours": measure(partial(decode, Decoder(Settings.of(**settings)), values))}
        if name in LAYOUTS and name != "avro":
            contenders["parse"] = measure(partial(only_parse, values))
        figures = alternate(contenders)
        row(name, sum(map(len, values)) // len(values), figures["ours"], figures.get("parse", ""))

    decoder, body = Decoder(Settings()), as_json(native("u1", NOW, "A17"))
    one = timed(lambda: [decoder.body(body, NOW) for _ in range(1000)], 1e3, time.process_time)
    print(f"\nA request of one event takes {alternate({'one': one})['one']} µs to decode.")


def frames():
    text = Population(users=10_000, duration=14 * DAY).frame().sort("user", "time")
    numbered = text.with_columns(pl.col("user", "cell").rank("dense").cast(pl.Int64))
    cases = {
        "polars, integer ids": numbered,
        "polars, text ids": text,
        "polars, text ids, in time order": text.sort("time"),
        "polars, 15-digit text ids": numbered.with_columns(
            (pl.col("user") + 208_010 * 10**9).cast(pl.String)
        ),
        "polars, coordinates": Population(users=10_000, duration=14 * DAY, coordinates=True).frame(),
        "pandas, integer ids": numbered.to_pandas(),
        "pandas, text ids": text.to_pandas(),
    }
    heading(f"A frame of {len(text):,} rows to events: ns a row", "Frame", "Wall", "CPU")
    for name, frame in cases.items():
        measure = partial(timed, partial(read, frame, Settings()), 1e9 / len(frame))
        figures = alternate({"wall": measure(), "cpu": measure(time.process_time)})
        row(name, figures["wall"], figures["cpu"])


def files(folder):
    whole = Population(users=30_000, duration=14 * DAY).frame().head(10**7)
    stamp = "%Y-%m-%dT%H:%M:%SZ"
    writers = {
        "csv": lambda frame, path: frame.write_csv(path, datetime_format=stamp),
        "day-first.csv": lambda frame, path: frame.write_csv(path, datetime_format="%d/%m/%Y %H:%M:%S"),
        "jsonl": lambda frame, path: frame.with_columns(pl.col("time").dt.strftime(stamp)).write_ndjson(path),
        "parquet": lambda frame, path: frame.write_parquet(path),
    }
    columns = (
        "Wall ns a row",
        "CPU ns a row",
        "Peak MB",
        "Peak MB, in chunks",
        "polars alone, wall ns a row",
    )
    heading("A file to events; polars alone leaves text times as text", "File", "Rows", *columns)
    for suffix, write in writers.items():
        small, path = folder / f"small.{suffix}", folder / f"large.{suffix}"
        write(whole.gather_every(1000), small)
        for rows in (10**6, 10**7):
            write(whole.gather_every(len(whole) // rows), path)
            ours, chunks, alone = (
                in_process(how, small, path, rows) for how in ("whole", "chunks", "polars")
            )
            row(suffix, f"{rows:,}", *ours, chunks[2], alone[0])
        path.unlink()


def in_process(how, small, path, rows):
    printed = subprocess.run(
        [sys.executable, "-c", READER, how, small, path], capture_output=True, check=True
    )
    found, wall, cpu, memory = json.loads(printed.stdout)
    assert found == rows
    return show(wall / rows * 1e9), show(cpu / rows * 1e9), show(memory / 1e6)


def run():
    with tempfile.TemporaryDirectory() as folder:
        feeds(Path(folder))
        frames()
        files(Path(folder))
