#!/bin/sh
# Numba reads a cache only where it can also write, and the root file system may be read-only.
set -eu
mkdir -p "$NUMBA_CACHE_DIR"
cp -R "$(dirname "$0")/kernels/." "$NUMBA_CACHE_DIR"
exec streamproc "$@"
