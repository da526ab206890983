#!/usr/bin/env bash
# Builds deploy/Dockerfile, unchanged, and an image of the stock kube-scheduler. Each goes into an
# archive that containerd can import:
#
#     tests/node/image.sh CACHE_FOLDER OUTPUT_FOLDER
#
# It asks no image registry. The base images are made from a debootstrap root and this machine's Go.
# Layers and compiler caches are kept, so a second build costs only what has changed.
set -euo pipefail

if (($# != 2)); then
    echo "usage: $0 CACHE_FOLDER OUTPUT_FOLDER" >&2
    exit 2
fi
# No mount outlives an interrupted build.
[[ ${SNUG_NODE_SANDBOX-} ]] || exec "$(dirname "$0")/sandbox.sh" --online "$0" "$@"

cache=$(realpath -m "$1") output=$(realpath -m "$2")
cd "$(dirname "$(realpath "$0")")/../.."
mkdir -p "$cache"/{ccache,tmp} "$output" "$(go env GOCACHE)"
exec 9>"$cache/lock"
flock 9
rm -f "$output"/{snug,kube-scheduler}.tar # Or a failed build would leave old ones to be tested.
export BUILDAH_ISOLATION=chroot TMPDIR=$cache/tmp

buildah() {
    command buildah --root "$cache/storage" --runroot "$cache/run" --storage-driver overlay "$@"
}

# The Dockerfile's Nth base image.
base() {
    awk '$1 == "FROM" { print $2 }' deploy/Dockerfile | sed -n "$1p"
}

make_debian() {
    local container suite=${1#*:}
    buildah inspect --type image "$1" &>/dev/null && return
    container=$(buildah from scratch)
    debootstrap --variant=minbase "${suite%-slim}" "$(buildah mount "$container")"
    buildah run "$container" apt-get clean
    buildah commit --quiet --rm "$container" "$1"
}

# derive IMAGE ARGUMENT...: builds the Containerfile that is on standard input.
derive() {
    buildah build --layers --pull-never --network host --tag "$1" --file - "${@:2}"
}

c_base=$(base 1) go_base=$(base 2) final_base=$(base 3)
make_debian "$final_base"
derive "$c_base" "$TMPDIR" <<END
FROM $final_base
RUN apt-get update && apt-get install --yes --no-install-recommends ccache
ENV CMAKE_C_COMPILER_LAUNCHER=ccache CCACHE_DIR=/cache/ccache
END
# With the caller's flags and cache, what the other tiers have compiled is not compiled again.
derive "$go_base" "$TMPDIR" <<END
FROM $final_base
ENV PATH=/cache/go/bin:/usr/bin:/bin GOCACHE=/cache/go-build GOMODCACHE=/cache/go-modules
ENV GOPROXY=off GOGC=400 GOFLAGS="$(go env GOFLAGS)"
END
go -C clients/go mod download
go -C clients/go/scheduler mod download

build=(
    buildah build --layers --pull-never --network host
    --file deploy/Dockerfile --ignorefile deploy/Dockerfile.dockerignore --build-arg KUBERNETES=1.34
    --volume "$cache/ccache:/cache/ccache" --volume "$(go env GOCACHE):/cache/go-build"
    --volume "$(go env GOROOT):/cache/go:ro" --volume "$(go env GOMODCACHE):/cache/go-modules:ro"
)
# A tag keeps a stage's layers from being pruned with those of earlier builds.
"${build[@]}" --target c --tag snug-c .
"${build[@]}" --target go --tag snug-go .
"${build[@]}" --tag snug:test .

scheduler=$(realpath "$(command -v kube-scheduler)")
derive kube-scheduler:test "${scheduler%/*}" <<END
FROM $final_base
COPY ${scheduler##*/} /usr/bin/kube-scheduler
END

buildah rmi --prune >/dev/null
for name in snug kube-scheduler; do
    buildah push --quiet "$name:test" "docker-archive:$output/$name.tar:localhost/$name:test"
done
