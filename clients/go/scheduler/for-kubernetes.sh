#!/bin/sh
# Runs a Go command on this module as it is for one release of Kubernetes, with the requirements in
# kubernetes/RELEASE.mod and the matching build tag. go.mod itself is for 1.34.
#
#     clients/go/scheduler/for-kubernetes.sh 1.37 go build -o "$PWD/build/bin/" ./cmd/snug-scheduler
set -eu
cd "$(dirname "$0")"

if [ $# -lt 2 ] || { [ "$1" != 1.34 ] && [ ! -e "kubernetes/$1.mod" ]; }; then
    echo "usage: $0 1.34$(for file in kubernetes/*.mod; do printf '|%s' "$(basename "$file" .mod)"; done) COMMAND..." >&2
    exit 2
fi
[ "$1" = 1.34 ] || export GOFLAGS="${GOFLAGS-} -modfile=kubernetes/$1.mod -tags=kubernetes$1"
shift
exec "$@"
