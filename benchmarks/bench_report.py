"""Times `streamproc report` as a user runs it, and weighs its page."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import alternate, heading, row, timed
from scripts.traces import TRACES
from streamproc.analysis.generate import Population
from streamproc.analysis.output import write_chunks
from streamproc.settings.values import HOUR

MANY_USERS = 1_000_000


def report(source, out, flags=()):
    """Run the command, and return its use of resources."""
    command = [sys.executable, "-m", "streamproc", "report", source, "--out", out, *flags]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"the report on {source} failed")
    return usage


def run():
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "page.html")
        heading("`streamproc report` (target: under 20 s a trace)", "Trace", "Seconds", "Page, MB")
        for trace in (trace for trace in TRACES if trace.path.exists()):
            flags = [f"--{name}={value}" for name, value in trace.settings.items()]
            work = timed(lambda trace=trace, flags=flags: report(trace.path, page, flags))
            # Only the first trace needs a warm-up, for the compiler's cache.
            seconds = alternate({"report": work}, rounds=3, warm_up=trace == TRACES[0])["report"]
            row(trace.name, seconds, page.stat().st_size / 1e6)

        heading(
            "A generated population (target: a page under 5 MB)",
            *("Users", "Events", "Seconds", "CPU seconds", "Peak memory, GB", "Page, MB"),
        )
        population = Population(users=MANY_USERS, duration=30 * HOUR)
        write_chunks(population.frames(), source := Path(folder, "events.parquet"))
        start = time.perf_counter()
        # So short a period has few moves: without the flag, the next-place parts would have nobody to draw.
        usage = report(source, page, ["--min-observations=2"])
        row(
            *(f"{MANY_USERS:,}", f"{population.size:,}", time.perf_counter() - start),
            *(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6, page.stat().st_size / 1e6),
        )
