#!/usr/bin/env bash
# Builds snug, starts snugd on a sample cluster, and places a few pods and gangs.
set -euo pipefail

usage() {
    cat <<END
Usage: $0 [--serve]

Builds snug and places a few pods on a sample cluster. It needs no Kubernetes and no GPU.
  --serve   then keep snugd running on its default ports, until Ctrl-C
With SNUG_BIN set, the programs in that folder are used and nothing is built.
END
}

fail() {
    echo "quickstart: $1" >&2
    [[ ! -s ${2-} ]] || tail -n 40 "$2" >&2
    exit 1
}

build() {
    require_packages "${BUILD_PACKAGES[@]}"
    echo "Building snug, which takes a minute the first time."
    { cmake --preset release && cmake --build --preset release --parallel "${JOBS:-$(nproc)}"; } \
        &>"$scratch/build.log" || fail "the build failed:" "$scratch/build.log"
}

clean_up() {
    if [[ -n $snugd_pid ]]; then
        kill "$snugd_pid" 2>/dev/null || true
        wait "$snugd_pid" || true
    fi
    rm -rf "$scratch"
}

# call PATH [CURL_OPTION]...
call() {
    curl --disable --silent --show-error --fail-with-body --noproxy '*' --max-time 30 \
        "${@:2}" "http://$http$1"
}

# post PATH JSON
post() {
    local reply
    reply=$(call "$1" --header 'Content-Type: application/json' --data-binary @- <<<"$2") ||
        fail "POST $1 failed: $reply"
    echo "$reply"
}

# address_of PROTOCOL: where snugd's log says that it listens.
address_of() {
    jq -rR --arg protocol "$1" \
        'fromjson? | select(.msg == "listening" and .protocol == $protocol).address' "$log"
}

# start_snugd [FLAG]...
start_snugd() {
    : >"$log"
    "$bin/snugd" --cluster "$sample/cluster.yaml" --cluster "$sample/cliques.yaml" "$@" &>>"$log" &
    snugd_pid=$!
    for _ in {1..300}; do
        kill -0 "$snugd_pid" 2>/dev/null || fail "snugd did not start:" "$log"
        http=$(address_of http) grpc=$(address_of grpc)
        [[ -n $http && -n $grpc ]] && call /readyz &>/dev/null && return
        sleep 0.1
    done
    fail "snugd did not become ready:" "$log"
}

node_names() {
    awk '$1 == "kind:" { kind = $2 } kind == "Node" && $1 == "name:" { print $2 }' \
        "$sample/cluster.yaml" "$sample/cliques.yaml" | jq -cRn '[inputs]'
}

# place_over_http POD.json: what kube-scheduler does. Filter, prioritize, bind.
place_over_http() {
    local request filtered scores='[]' bound
    request=$(jq --argjson nodes "$(node_names)" '{Pod: ., NodeNames: $nodes}' "$1")
    filtered=$(post /filter "$request")
    if [[ $(jq '.NodeNames | length' <<<"$filtered") == 0 ]]; then
        echo "fits nowhere"
    else
        request=$(jq --argjson kept "$filtered" '.NodeNames = $kept.NodeNames' <<<"$request")
        scores=$(post /prioritize "$request" | jq 'sort_by(-.Score)')
        request=$(jq --argjson scores "$scores" '.Pod.metadata |
            {PodName: .name, PodNamespace: .namespace, Node: $scores[0].Host}' <<<"$request")
        bound=$(post /bind "$request")
        [[ -z $(jq -r '.Error // ""' <<<"$bound") ]] || fail "the bind was refused: $bound"
        jq -r --argjson scores "$scores" '"bound to \($scores[0].Host), " +
            (if .GPUs[1] then "GPUs " else "GPU " end) + (.GPUs | join(","))' <<<"$bound"
    fi
    jq -r --argjson scores "$scores" '
        ($scores[1:][] | [.Host, "fits, but scores \(.Score) against \($scores[0].Score)"]),
        (.FailedNodes + .FailedAndUnresolvableNodes // {} | to_entries[] | [.key, .value])
        | "  \((.[0] + "        ")[:8])  \(.[1])"' <<<"$filtered"
}

# The cliques' nodes get one line for each answer that they share.
fold_cliques() {
    sed 's/^  nvl-[ab][12]/  nvl-* /' | awk '!seen[$0]++'
}

# place POD WHAT_IT_NEEDS. JSON goes over HTTP, and YAML over gRPC through the C client's example.
place() {
    if [[ $1 == *.json ]]; then
        printf '\n%s needs %s (HTTP): ' "${1%.*}" "$2"
        place_over_http "$sample/pods/$1" | fold_cliques
    else
        printf '\n%s needs %s (gRPC): ' "${1%.*}" "$2"
        "$bin/snug-place" "$grpc" "$sample/pods/$1" | fold_cliques
    fi
}

# place_gang JOB.yaml WHAT_IT_NEEDS: asks where all of its pods would go. Having to wait is no error.
place_gang() {
    printf '\n%s needs %s (gRPC): ' "${1%.*}" "$2"
    "$bin/snug-place" --gang "$grpc" "$sample/gangs/$1" || (($? == 1))
}

describe_cluster() {
    cat <<END

snugd serves $sample/cluster.yaml and cliques.yaml:
  a100-1    8 GPUs on NVLink; 0 to 3 are busy
  h100-1    8 GPUs on NVLink; tainted for one team
  a40-1     4 GPUs in two NVLink pairs; 0 and 2 are busy
  l40s-1    8 GPUs on PCIe, four to a NUMA node; 1 is busy
  cpu-1     no GPUs
  nvl-*     two cliques, a and b, of two nodes with 4 GPUs; tainted; one of nvl-a2's is busy
END
}

keep_serving() {
    cat <<END

snugd is running until Ctrl-C. From $PWD, try:
  $(printf %q "$bin")/snug-place $grpc $sample/pods/notebook.yaml
  jq '{Pod: ., NodeNames: ["a100-1", "a40-1"]}' $sample/pods/sweep.json |
    curl -s --data-binary @- http://$http/filter | jq
  grpcurl -plaintext $grpc describe snug.v1.Extender
END
    trap 'exit 0' INT TERM
    wait "$snugd_pid" || fail "snugd stopped:" "$log"
}

case $#:${1-} in
0:) addresses=(--http 127.0.0.1:0 --grpc 127.0.0.1:0) ;;
1:--serve) addresses=() ;;
1:-h | 1:--help) usage && exit ;;
*) usage >&2 && exit 2 ;;
esac

bin=${SNUG_BIN:+$(realpath "$SNUG_BIN")}
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."
source deploy/packages.sh
sample=deploy/sample snugd_pid=''
scratch=$(mktemp -d)
log=$scratch/snugd.log
trap clean_up EXIT

require_packages curl jq
[[ -n $bin ]] || build
bin=${bin:-build/bin}
start_snugd "${addresses[@]}"
describe_cluster
place finetune.json "2 GPUs on NVLink"
place inference.json "1 GPU"
place render.yaml "4 GPUs on one NUMA node"
place pretrain.yaml "8 GPUs on NVLink, and tolerates the taint"
place sweep.json "4 GPUs on NVLink"
place_gang train.yaml "2 pods of 4 GPUs at once, in one clique"
place_gang scale-up.yaml "3 such pods"
if [[ ${1-} == --serve ]]; then
    keep_serving
else
    printf '\nTo keep snugd running and make calls of your own, add --serve.\n'
fi
