#!/usr/bin/env bash
# Builds snug, runs a benchmark and prints Markdown tables. See docs/performance.md, or --help.
#
#   bench/run.sh [NAME] [FLAG]...    NAME.py is a driver in this folder; without it, main.py
set -euo pipefail

GHZ_VERSION=0.121.0

cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."
source deploy/packages.sh
source tests/tools.sh

fetch_ghz() {
    echo "Building ghz $GHZ_VERSION"
    CGO_ENABLED=0 GOBIN=$1/bin go install -trimpath "github.com/bojand/ghz/cmd/ghz@v$GHZ_VERSION"
}

provide_suite() {
    require_packages wrk
    provide_go
    provide_grpcurl
    provide_kubernetes
    cached "ghz-$GHZ_VERSION" fetch_ghz
    # Not with the flags of tests/run.sh, which turn the optimiser off.
    CGO_ENABLED=0 GOWORK=off go build -C clients/go/scheduler -buildvcs=false -trimpath \
        -o "$PWD/build/bin/" ./cmd/snug-scheduler
}

benchmark=main
if [[ ${1-} == [a-z]* ]]; then
    benchmark=$1
    shift
fi
if [[ ! -f bench/$benchmark.py ]]; then
    echo "$0: there is no bench/$benchmark.py" >&2
    exit 2
fi
{
    provide_python
    if [[ ! " $* " =~ \ (-h|--help)\  ]]; then
        require_packages "${BUILD_PACKAGES[@]}"
        cmake --preset release
        cmake --build --preset release --parallel "$(nproc)" --target snugd snug
        [[ $benchmark != main ]] || provide_suite
        [[ $benchmark != dra ]] || { require_packages wrk && provide_kubernetes; }
    fi
} >&2
PYTHONPATH=tests/e2e exec python "bench/$benchmark.py" "$@"
