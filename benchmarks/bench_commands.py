"""`generate`, `backtest`, `simulate` and `replay`, on the real traces and at one and ten times a usual size.

Each command runs in this process from file to file, so start-up is left out. A cost that rises with the size
would be a fault. `replay` is timed alone: the service's work is in another process.
"""

import tempfile
import time
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

import polars as pl

from benchmarks.harness import alternate, heading, row, timed
from scripts.broker import Broker, missing_tool
from scripts.traces import TRACES
from streamproc.cli import main
from streamproc.settings.declare import flag
from tests.serving import Service

ROUNDS = 3
POPULATIONS = {
    "300 users, 14 days": ("--users", 300),
    "3,000 users, 14 days": ("--users", 3000),
    "300 users, 140 days": ("--users", 300, "--duration", "140d"),
    "1 user, 1,000 days by the minute": ("--users", 1, "--duration", "1000d", "--every", "1m"),
}
COLUMNS = (
    "generate",
    "backtest",
    "with --predictions",
    "with --against",
    "simulate",
    "replay, HTTP",
    "replay, Kafka",
)


def command(*arguments):
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        main(list(map(str, arguments)), standalone_mode=False)


def measure(name, source, flags, folder, broker, generating=None, warm_up=False):
    events, predictions = len(pl.read_parquet(source)), folder / "predictions.parquet"
    with Service(tempfile.mkdtemp(dir=folder)) as service:
        commands = (
            generating and ("generate", *generating, "--out", folder / "again.parquet"),
            ("backtest", source, *flags),
            ("backtest", source, *flags, "--predictions", predictions),
            ("backtest", source, *flags, "--against", predictions),
            ("simulate", source, *flags),
            ("replay", source, "--to", service.url),
            broker and ("replay", source, "--to", f"kafka://{broker.address}"),
        )
        contenders = {
            column: timed(partial(command, *arguments), 1e6 / events, time.process_time)
            for column, arguments in zip(COLUMNS, commands, strict=True)
            if arguments
        }
        figures = alternate(contenders, ROUNDS if events < 500_000 else 1, warm_up)
    row(name, f"{events:,}", *(figures.get(column, "") for column in COLUMNS))


def run():
    heading("Commands: CPU µs an event", "Input", "Events", *COLUMNS)
    with tempfile.TemporaryDirectory() as name, nullcontext() if missing_tool() else Broker(name) as broker:
        folder = Path(name)
        for number, (title, generating) in enumerate(POPULATIONS.items()):
            command("generate", *generating, "--out", source := folder / "events.parquet")
            flags = ("--slot", "1m") if "--every" in generating else ()
            measure(title, source, flags, folder, broker, generating, warm_up=number == 0)
        for trace in TRACES:
            if trace.path.exists():
                flags = [part for key, value in trace.settings.items() for part in (flag(key), value)]
                measure(trace.name, trace.path, flags, folder, broker)


if __name__ == "__main__":
    run()
