#!/usr/bin/env bash
# Runs a command on a network of its own that has only loopback, since Karpenter listens on every
# interface. It needs root, or a system that allows user namespaces.
set -euo pipefail

export SNUG_ISOLATED=1
# shellcheck disable=SC2016  # the inner shell expands it
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
