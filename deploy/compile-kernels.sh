#!/bin/sh
# Runs each kernel once, which leaves its machine code in NUMBA_CACHE_DIR.
set -eu
cd "$(mktemp -d)"
python -c "from streamproc.engine import warm_up; warm_up()"
streamproc generate --users 20 --out events.csv
for command in analyze backtest simulate; do
    streamproc "$command" events.csv > /dev/null
done
