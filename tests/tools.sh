# shellcheck shell=bash
# Finds or fetches the programs that tests/run.sh needs. Each provide_* function puts its programs
# on PATH, or fails. It expects deploy/packages.sh to be sourced and the checkout to be current.

KUBE_VERSION=1.34.3
KUBE_PROGRAMS=(kube-apiserver kube-controller-manager kube-scheduler kubectl)
NEWEST_RELEASE=1.37 # as in tests/peers/kubernetes/go.mod
GRPCURL_VERSION=1.9.3
HELM_VERSION=4.2.0
LLVM_VERSION=14
GO_VERSION=1.26.3
STATICCHECK_VERSION=2026.1
STATICCHECK_MODULE_VERSION=0.7.0 # the same release
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/snug

has_commands() {
    local name
    for name in "$@"; do
        has_command "$name" || return
    done
}

# cached NAME FETCH...: puts the cache's NAME/bin on PATH, first running `FETCH... FOLDER` if need
# be. The mark is written last, so that an interrupted fetch is not taken for a whole one.
cached() {
    local folder=$CACHE/$1
    shift
    mkdir -p "$CACHE" || return
    (
        flock 9 || exit
        [[ -e $folder/complete ]] && exit
        rm -rf "$folder" && "$@" "$folder" && touch "$folder/complete"
    ) 9>"$folder.lock" || return
    PATH=$folder/bin:$PATH
}

download() {
    curl --fail --silent --show-error --location --retry 2 --connect-timeout 20 "$@"
}

# download_checked URL FILE SHA256
download_checked() {
    echo "Downloading $1"
    download --create-dirs --output "$2" "$1" || return
    [[ $(sha256sum <"$2") == "$3  -" ]] && return
    echo "$1 does not match its checksum." >&2
    rm -f "$2"
    return 1
}

# from_conda PACKAGE... FOLDER
from_conda() {
    has_command micromamba || return
    echo "Installing ${*:1:$#-1} from conda-forge"
    micromamba create --yes --quiet --override-channels --channel conda-forge \
        --prefix "${!#}" "${@:1:$#-1}"
}

kubernetes_from_release() {
    local architecture program url checksum
    architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    require_packages curl ca-certificates || return
    for program in "${KUBE_PROGRAMS[@]}"; do
        url=${KUBE_MIRROR:-https://dl.k8s.io/release}/v$KUBE_VERSION/bin/linux/$architecture/$program
        checksum=$(download "$url.sha256") &&
            download_checked "$url" "$1/bin/$program" "${checksum%% *}" &&
            chmod +x "$1/bin/$program" || return
    done
}

fetch_kubernetes() {
    from_conda "kubernetes-server=$KUBE_VERSION" "kubernetes-client=$KUBE_VERSION" "$1" ||
        kubernetes_from_release "$1"
}

# unpack_package PROGRAM PACKAGE FOLDER: installing the package would start a system service.
unpack_package() (
    mkdir -p "$3" && cd "$3" || exit
    if ! has_command apt-get; then
        echo "Install $1, which Debian has in $2." >&2
        exit 1
    fi
    update_package_lists
    apt-get -qq download "$2" && dpkg-deb --extract "$2"_*.deb . && rm "$2"_*.deb &&
        ln -s usr/bin bin
)

# Newer releases of Debian give promtool a package of its own.
fetch_promtool() {
    local package=prometheus
    has_command apt-get && update_package_lists
    apt-cache show promtool &>/dev/null && package=promtool
    unpack_package promtool "$package" "$1"
}

provide_promtool() {
    has_command promtool || cached promtool fetch_promtool
}

provide_kubernetes() {
    has_commands "${KUBE_PROGRAMS[@]}" || cached "kubernetes-$KUBE_VERSION" fetch_kubernetes || return
    has_command etcd || cached etcd unpack_package etcd etcd-server || return
    require_packages openssl && kube-apiserver --version
}

build_newest_kubernetes() {
    echo "Building Kubernetes $NEWEST_RELEASE, which takes about 13 CPU minutes"
    in_module tests/peers/kubernetes env GOBIN="$1/bin" go install tool
}

provide_newest_kubernetes() {
    cached "newest-kubernetes-$(sha256sum <tests/peers/kubernetes/go.mod | cut -c -12)" \
        build_newest_kubernetes
}

helm_from_release() {
    local platform url checksum
    platform=linux-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    url=${HELM_MIRROR:-https://get.helm.sh}/helm-v$HELM_VERSION-$platform.tar.gz
    require_packages curl ca-certificates && checksum=$(download "$url.sha256sum") &&
        download_checked "$url" "$1/bin/helm.tar.gz" "${checksum%% *}" &&
        tar -xzf "$1/bin/helm.tar.gz" -C "$1/bin" --strip-components 1 "$platform/helm" &&
        rm "$1/bin/helm.tar.gz"
}

fetch_helm() {
    from_conda "kubernetes-helm=$HELM_VERSION" "$1" || helm_from_release "$1"
}

provide_helm() {
    has_command helm || cached "helm-$HELM_VERSION" fetch_helm
}

# The tests of a cluster run under the chart's service accounts.
provide_cluster() {
    provide_kubernetes && provide_helm
}

grpcurl_from_go() {
    has_command go &&
        GOBIN=$1/bin go install "github.com/fullstorydev/grpcurl/cmd/grpcurl@v$GRPCURL_VERSION"
}

grpcurl_from_release() {
    local release archive checksum
    release=${GRPCURL_MIRROR:-https://github.com/fullstorydev/grpcurl/releases/download}
    release+=/v$GRPCURL_VERSION
    archive=grpcurl_${GRPCURL_VERSION}_linux_$(uname -m | sed s/aarch64/arm64/).tar.gz
    require_packages curl ca-certificates &&
        checksum=$(download "$release/grpcurl_${GRPCURL_VERSION}_checksums.txt" | grep -F "$archive") &&
        download_checked "$release/$archive" "$1/bin/$archive" "${checksum%% *}" &&
        tar -xzf "$1/bin/$archive" -C "$1/bin" grpcurl && rm "$1/bin/$archive"
}

fetch_grpcurl() {
    from_conda "grpcurl=$GRPCURL_VERSION" "$1" || grpcurl_from_go "$1" || grpcurl_from_release "$1"
}

provide_grpcurl() {
    has_command grpcurl || cached "grpcurl-$GRPCURL_VERSION" fetch_grpcurl
}

go_from_release() {
    local architecture url checksum
    architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    url=${GO_MIRROR:-https://dl.google.com/go}/go$GO_VERSION.linux-$architecture.tar.gz
    require_packages curl ca-certificates && checksum=$(download "$url.sha256") &&
        download_checked "$url" "$1/go.tar.gz" "${checksum%% *}" &&
        tar -xzf "$1/go.tar.gz" -C "$1" --strip-components 1 && rm "$1/go.tar.gz"
}

fetch_go() {
    from_conda "go-nocgo=$GO_VERSION" "$1" || go_from_release "$1"
}

# A release of staticcheck supports two of Go, so a newer Go will not do either.
provide_go() {
    [[ $(go version 2>/dev/null) =~ \ go1\.2[56][.\ ] ]] && return
    unset GOROOT
    cached "go-$GO_VERSION" fetch_go
}

fetch_staticcheck() {
    from_conda "staticcheck=$STATICCHECK_VERSION" "$1" ||
        GOBIN=$1/bin go install "honnef.co/go/tools/cmd/staticcheck@v$STATICCHECK_MODULE_VERSION"
}

provide_staticcheck() {
    cached "staticcheck-$STATICCHECK_VERSION-$(go env GOVERSION)" fetch_staticcheck
}

# Links clang-format or clang-tidy into build/llvm. Versions disagree, so the pinned one goes first.
provide_llvm() {
    local program=$1-$LLVM_VERSION
    if ! require_packages "$program"; then
        echo "Falling back on another version of $1, which may judge differently." >&2
        program=$1
        require_packages "$program" || return
    fi
    mkdir -p build/llvm && ln -sf "$(command -v "$program")" "build/llvm/$1" || return
    PATH=$PWD/build/llvm:$PATH
}

fetch_python() {
    require_packages python3-venv && python3 -m venv "$1" &&
        "$1/bin/python" -m pip install --quiet --disable-pip-version-check \
            --requirement tests/requirements.txt
}

# One virtual environment serves every checkout with the same Python and requirements.
provide_python() {
    local key
    has_command python3 || require_packages python3-venv || return
    key=$(python3 -c 'import sys; print(sys.base_prefix, sys.version)' |
        cat - tests/requirements.txt | sha256sum | cut -c -12)
    cached "python-$key" fetch_python && mkdir -p build && rm -rf build/venv &&
        ln -s "$CACHE/python-$key" build/venv
}
