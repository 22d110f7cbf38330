#!/usr/bin/env bash
# Installs the committed project as a user would, from a wheel and from its git URL, and runs the demo with each.
set -euo pipefail
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
uv=$repository/.venv/bin/uv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$repository" clone
"$uv" build --quiet --wheel --out-dir dist clone
for source in dist/*.whl "git+file://$repository"; do
    echo "== $source"
    "$uv" venv --quiet --clear --python "$repository/.venv/bin/python" environment
    "$uv" pip install --quiet --python environment "$source"
    environment/bin/streamproc demo --port 0 --stop-after 10s
done
