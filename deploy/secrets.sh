#!/bin/sh
# Writes new secrets to deploy/.env, for Compose or for `kubectl create secret --from-env-file`.
set -eu
file="$(dirname "$0")/.env"
if [ -e "$file" ]; then
    echo "$file exists, and is left as it is: stored state depends on its erasure key." >&2
    exit 1
fi
umask 077
for name in READ_TOKEN TRAIL_TOKEN WRITE_TOKEN ERASE_TOKEN METRICS_TOKEN PEER_TOKEN ERASURE_KEY; do
    secret=$(openssl rand -hex 24)
    echo "STREAMPROC_$name=$secret"
done > "$file"
echo "GRAFANA_PASSWORD=$(openssl rand -hex 12)" >> "$file"
echo "Wrote $file"
