#!/bin/sh
# Runs each kernel once, which leaves its machine code in NUMBA_CACHE_DIR.
set -eu
cd "$(mktemp -d)"
python -c "
from streamproc.settings import Settings
from streamproc.web.server import warm_up
warm_up(Settings())"
streamproc generate --users 20 --out events.csv
for command in analyze backtest simulate; do
    streamproc "$command" events.csv > /dev/null
done
