"""`make chaos [ARGS="--runs 100 --seed 0 kill pause"]`: seeded faults on real Apache Kafka."""

import argparse
import logging
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

from scripts.broker import BrokerError
from tests.chaos.run import MissedError, Restarts, Run
from tests.chaos.schedules import SCHEDULES, broker_restart
from tests.kafka.site import eager_broker


def play(broker, folders, name, seed, restarts=None, may_miss=True):
    """Whether a run passed. If not, its workers' logs are kept."""
    started, folder = time.monotonic(), folders / f"{name}-{seed}"
    try:
        with Run(broker, folder, seed, restarts) as run:
            SCHEDULES[name](run)
            run.verdict()
    except Exception as error:
        # A trap can spring just after a publication. A restart is shared, so it cannot be played again.
        if isinstance(error, MissedError) and may_miss and not restarts:
            print(f"missed {name}, seed {seed}: no work was unfinished, so it is played again", flush=True)
            shutil.rmtree(folder)
            return play(broker, folders, name, seed, may_miss=False)
        again = f'make chaos ARGS="--runs 1 --seed {seed} {name}"'
        print(
            f"FAILED {name}, seed {seed}; logs in {folder}; again with {again}\n{traceback.format_exc()}",
            flush=True,
        )
        return False
    shutil.rmtree(folder)
    print(f"passed {name}, seed {seed}, in {time.monotonic() - started:.0f} s", flush=True)
    return True


def play_all(broker, folder, runs, at_once):
    """Give each run's outcome. Those that restart the broker go last, and share restarts."""
    restarting = [run for run in runs if run[0] == broker_restart.__name__]
    others = [run for run in runs if run not in restarting]
    with ThreadPoolExecutor(at_once) as pool:
        yield from zip(others, pool.map(lambda run: play(broker, folder, *run), others), strict=True)
        for start, how in zip(range(0, len(restarting), at_once), cycle([signal.SIGKILL, signal.SIGTERM])):
            some = restarting[start : start + at_once]
            restarts = Restarts(broker, len(some), how)
            playing = [pool.submit(play, broker, folder, *run, restarts) for run in some]
            yield from zip(some, (each.result() for each in playing), strict=True)


def main():
    parser = argparse.ArgumentParser(prog="make chaos", description=__doc__)
    parser.add_argument("schedules", nargs="*", metavar="SCHEDULE", help=", ".join(SCHEDULES))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the first run; the rest count on from it")
    parser.add_argument("--at-once", type=int, default=4)
    given = parser.parse_args()
    if unknown := set(given.schedules) - SCHEDULES.keys():
        parser.error(f"no schedule {', '.join(sorted(unknown))}; choose from {', '.join(SCHEDULES)}")
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    runs = list(zip(cycle(given.schedules or SCHEDULES), range(given.seed, given.seed + given.runs)))
    logs, passed = Path(tempfile.mkdtemp(prefix="streamproc-chaos-")), Counter()
    try:
        with tempfile.TemporaryDirectory(prefix="streamproc-kafka-") as data, eager_broker(data) as broker:
            for (name, _), outcome in play_all(broker, logs, runs, given.at_once):
                passed[name] += outcome
    except BrokerError as error:
        sys.exit(f"Error: {error}")
    print("\n| Schedule | Runs | Passed |\n|---|---|---|")
    for name, count in Counter(name for name, _ in runs).items():
        print(f"| {name} | {count} | {passed[name]} |")
    print(f"\n{passed.total()} of {len(runs)} runs passed.")
    if passed.total() < len(runs):
        sys.exit(1)
    logs.rmdir()


if __name__ == "__main__":
    main()
