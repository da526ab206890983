# shellcheck shell=bash
# What the node tier needs. It expects deploy/packages.sh and tests/tools.sh to be sourced.

CDI_CONTAINERD=1.7 # the first release with CDI
CDI_DEBIAN=trixie  # the first Debian that has it

# Makes apt look at a newer Debian, on the same mirror, without changing the machine's sources.
use_newer_debian() {
    local mirror
    # shellcheck disable=SC2016  # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    [[ $mirror ]] && mkdir -p "$1/lists/partial" || return
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $CDI_DEBIAN main" \
        >"$1/sources.list"
    cat >"$1/apt.conf" <<END
Dir::Etc::SourceList "$1/sources.list";
Dir::Etc::SourceParts "-";
Dir::State::Lists "$1/lists";
Dir::Cache "$1";
END
    export APT_CONFIG=$1/apt.conf
    apt-get -qq update
}

fetch_containerd() (
    local version
    update_package_lists
    version=$(apt-cache show --no-all-versions containerd | sed -n 's/^Version: //p')
    dpkg --compare-versions "$version" ge $CDI_CONTAINERD || use_newer_debian "$1/apt" || exit
    unpack_package containerd containerd "$1" && rm -rf "$1/apt"
)

fetch_cni_plugins() {
    unpack_package "the CNI plugins" containernetworking-plugins "$1" && ln -sfn usr/lib/cni "$1/bin"
}

# Debian 12 has busybox in /bin, and later releases in /usr/bin.
fetch_busybox() {
    mkdir -p "$1" && unpack_package busybox busybox-static "$1/package" &&
        install -D "$(find "$1/package" -type f -name busybox -executable)" "$1/bin/busybox"
}

# The machine's own containerd and busybox are passed over: they may lack CDI, or not be static.
provide_node() {
    tests/node/sandbox.sh --check && provide_cluster &&
        require_packages iproute2 nftables runc buildah debootstrap debian-archive-keyring &&
        cached containerd fetch_containerd && cached cni-plugins fetch_cni_plugins &&
        cached busybox fetch_busybox || return
    has_commands kubelet kube-proxy || cached "kubernetes-node-$KUBE_VERSION" fetch_kubelet
}

fetch_kubelet() {
    # shellcheck disable=SC2034  # kubernetes_from_release reads it
    local KUBE_PROGRAMS=(kubelet kube-proxy)
    from_conda "kubernetes-node=$KUBE_VERSION" "$1" || kubernetes_from_release "$1"
}

build_image() {
    tests/node/image.sh "$CACHE/image" build/images
}
