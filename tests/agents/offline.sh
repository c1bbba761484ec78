#!/bin/sh
# Runs a command with no network but loopback, where the system allows that.
set -eu

for flags in "--net" "--net --map-current-user --keep-caps"; do
    # shellcheck disable=SC2086
    if unshare $flags ip link set lo up 2>/dev/null; then
        exec unshare $flags sh -c 'ip link set lo up && exec "$@"' sh "$@"
    fi
done
echo "note: no network namespace here, so only their settings keep the CLIs offline" >&2
exec "$@"
