#!/usr/bin/env bash
# Runs a command where it may start a kubelet without changing the machine:
#
#     tests/node/sandbox.sh pytest tests/e2e -m node
#
# The command gets new network, mount, PID, UTS, IPC and cgroup namespaces, with no route out.
# /dev, /run, /var/lib and /var/log are private there, and the machine's sysctls are read-only.
# Every process, mount, cgroup and file of the node goes when the command ends.
#
# With --online the command keeps the machine's network and /run, which building an image needs.
set -euo pipefail

NAMESPACES=(--mount --pid --uts --ipc)
CGROUPS=/sys/fs/cgroup
NEEDED_CONTROLLERS=(cpu cpuset memory pids)
NUMA_NODES=2
# The kubelet insists on these values. It is shown files that hold them.
declare -A SYSCTLS=(
    [vm/overcommit_memory]=1 [vm/panic_on_oom]=0 [kernel/panic]=10 [kernel/panic_on_oops]=1
    [kernel/keys/root_maxkeys]=1000000 [kernel/keys/root_maxbytes]=25000000
)

cannot() {
    echo "A real node cannot run here: $*." >&2
    exit 1
}

is_cgroup_v2() {
    [[ -e $CGROUPS/cgroup.controllers ]]
}

# Prints "CONTROLLERS PATH" for this process's place in each v1 hierarchy.
v1_hierarchies() {
    awk -F: '$2 != "" && $2 !~ /=/ { print $2, $3 }' /proc/self/cgroup
}

make_v1_cgroups() {
    local controllers path group file
    while read -r controllers path; do
        # A container sees its own cgroup at the top, under the path that the host knows it by.
        [[ -d $CGROUPS/$controllers$path ]] || path=
        group=$CGROUPS/$controllers$path/$name
        mkdir "$group" || cannot "$CGROUPS/$controllers is not writable"
        groups+=("$group")
        for file in cpuset.cpus cpuset.mems; do
            [[ ! -e $group/$file ]] || cat "$group/../$file" >"$group/$file"
        done
    done < <(v1_hierarchies)
}

# At the top, since any other cgroup that holds a process cannot give controllers to its children.
make_v2_cgroup() {
    local controller
    for controller in "${NEEDED_CONTROLLERS[@]}"; do
        grep -qw "$controller" $CGROUPS/cgroup.subtree_control && continue
        echo "+$controller" >$CGROUPS/cgroup.subtree_control ||
            cannot "the $controller controller cannot be enabled in $CGROUPS"
        enabled+=("$controller")
    done
    mkdir "$CGROUPS/$name" || cannot "$CGROUPS is not writable"
    groups+=("$CGROUPS/$name")
}

clean_up() {
    local group controller
    set +e
    trap '' INT TERM HUP
    [[ -z $child ]] || { kill -KILL "$child" && wait "$child"; } 2>/dev/null
    for group in "${groups[@]}"; do
        for _ in {1..300}; do # It is busy until the kernel has ended its last process.
            find "$group" -depth -type d -delete 2>/dev/null && break
            sleep 0.1
        done
        [[ ! -e $group ]] || echo "Could not remove $group." >&2
    done
    for controller in "${enabled[@]}"; do
        echo "-$controller" >$CGROUPS/cgroup.subtree_control
    done
    rm -rf --one-file-system "$state"
}

# outside online|offline COMMAND...
outside() {
    local status=0
    ((EUID == 0)) || cannot "it needs root"
    unshare --net --cgroup "${NAMESPACES[@]}" --fork true || cannot "new namespaces are not allowed"
    [[ $1 == online ]] || NAMESPACES+=(--net)
    state=$(mktemp -d -t snug-node-XXXXXX)
    name=${state##*/} groups=() enabled=() child=''
    trap clean_up EXIT
    if is_cgroup_v2; then make_v2_cgroup; else make_v1_cgroups; fi
    printf '%s\n' "${groups[@]}" >"$state/cgroups"
    setpriv --pdeathsig KILL unshare "${NAMESPACES[@]}" --fork --kill-child --mount-proc \
        --propagation private "$0" --enter "$state" "$@" <&0 &
    child=$!
    wait "$child" || status=$?
    child=''
    return "$status"
}

# Only PID 1 enters the cgroups. In v2, its parent would keep them from having children with limits.
enter() {
    local group
    while read -r group; do echo 0 >"$group/cgroup.procs"; done <"$1/cgroups"
    exec unshare --cgroup "$0" --inside "$@"
}

# mount_on FOLDER ARGUMENT...
mount_on() {
    mkdir -p "$1"
    mount --no-mtab "${@:2}" "$1"
}

# A privileged container is given every device that the node has.
mount_dev() {
    local dev=$state/dev
    mount_on "$dev" -t tmpfs -o mode=755 dev
    cp -a /dev/{null,zero,full,random,urandom,tty} "$dev"
    ln -s null "$dev/kmsg"
    ln -s pts/ptmx "$dev/ptmx"
    ln -s /proc/self/fd "$dev/fd"
    ln -s fd/0 "$dev/stdin"
    ln -s fd/1 "$dev/stdout"
    ln -s fd/2 "$dev/stderr"
    mount_on "$dev/pts" -t devpts -o newinstance,ptmxmode=666 pts
    mount_on "$dev/shm" -t tmpfs shm
    mkdir "$dev/mqueue"
    mount_on /dev --move "$dev"
}

# A cgroup mount made in here shows only the sandbox's own subtree.
mount_sys() {
    local version=1 controllers
    ! is_cgroup_v2 || version=2
    umount --no-mtab --lazy /sys
    mount_on /sys -t sysfs -o ro sysfs
    if ((version == 2)); then
        mount_on $CGROUPS -t cgroup2 cgroup2
        mkdir $CGROUPS/init
        echo 1 >$CGROUPS/init/cgroup.procs
        read -r controllers <$CGROUPS/cgroup.controllers
        echo "+${controllers// / +}" >$CGROUPS/cgroup.subtree_control
    else
        mount_on $CGROUPS -t tmpfs -o mode=755 cgroups
        while read -r controllers _; do
            mount_on "$CGROUPS/$controllers" -t cgroup -o "$controllers" cgroup
        done < <(v1_hierarchies)
    fi
}

# The Topology Manager has nothing to decide on a machine with one NUMA node.
mount_numa_nodes() {
    local index other cpu folder memory
    memory=$(awk '/^MemTotal/ { print $2 }' /proc/meminfo)
    for ((index = 0; index < NUMA_NODES; index++)); do
        folder=$state/numa/node$index
        mkdir -p "$folder"
        echo "Node $index MemTotal: $((memory / NUMA_NODES)) kB" >"$folder/meminfo"
        for ((other = 0; other < NUMA_NODES; other++)); do
            echo $((other == index ? 10 : 20))
        done | paste -s -d ' ' >"$folder/distance"
    done
    for cpu in /sys/devices/system/cpu/cpu[0-9]*; do
        ln -s "$cpu" "$state/numa/node$((${cpu##*cpu} % NUMA_NODES))"
    done
    mount_on /sys/devices/system/node --bind -o ro "$state/numa"
}

protect_sysctls() {
    local key shown
    mount_on /proc/sys --rbind /proc/sys
    mount_on /proc/sys -o remount,bind,ro
    for key in "${!SYSCTLS[@]}"; do
        shown=$state/${key//\//.}
        echo "${SYSCTLS[$key]}" >"$shown"
        mount --no-mtab --bind -o ro "$shown" "/proc/sys/$key"
    done
}

# Containers' layers lie there. Inside a container, that folder is often an overlay itself.
check_overlays() {
    local at=$state/overlay
    mkdir -p "$at"/{lower,upper,work}
    mount_on "$at/merged" -t overlay -o "lowerdir=$at/lower,upperdir=$at/upper,workdir=$at/work" overlay ||
        cannot "${state%/*} cannot hold an overlay file system: set TMPDIR to a folder on ext4 or XFS"
    umount --no-mtab "$at/merged"
}

# This is PID 1. It stays to reap orphans, and its end is the end of every process inside.
inside() {
    (($$ == 1)) || cannot "--inside is for this script's own use"
    local network=$2
    state=$1
    mkdir "$state"/{lib,log,tmp}
    chmod 1777 "$state/tmp"
    check_overlays
    if [[ $network == offline ]]; then
        mount_on /run -t tmpfs -o mode=755 run
        mount_on /proc/sys/net --bind /proc/sys/net # This namespace's own, so it stays writable.
        ip link set lo up
    fi
    mount_on /var/lib --bind "$state/lib"
    mount_on /var/log --bind "$state/log"
    [[ -d $PWD && -d $state ]] || cannot "the node would hide $PWD or $state"
    mount_dev
    mount_sys
    mount_numa_nodes
    protect_sysctls
    mount --no-mtab --make-rshared / # New peer groups, so nothing propagates to the machine.
    SNUG_NODE_SANDBOX=$network TMPDIR=$state/tmp "${@:3}"
    exit
}

case ${1-} in
'' | -h | --help)
    echo "usage: $0 [--online] COMMAND... | --check" >&2
    exit 2
    ;;
--check) outside online true ;;
--enter) enter "${@:2}" ;;
--inside) inside "${@:2}" ;;
--online) outside online "${@:2}" ;;
*) outside offline "$@" ;;
esac
