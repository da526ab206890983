"""Writes a seeded cluster of mixed machines into a folder, for snugd --cluster."""

import argparse
import collections
import copy
import dataclasses
import functools
import itertools
import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.machines import MACHINES, Machine
from harness.objects import GPU, TOPOLOGY
from harness.support import Json
from workloads import DEDICATED, FIRST_VERSION, PRIORITIES, ZONE, Pod, Workload

PODS_A_NODE = 30
SHARE_TAKEN = 0.7
SHARE_DEDICATED = 0.05
HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
CLIQUE = "nvidia.com/gpu.clique"
NODES_A_CLIQUE = 18
ZONES = ("zone-a", "zone-b", "zone-c")
TEAMS = tuple(f"team-{index}" for index in range(20))
JOB_SIZES = (1, 1, 1, 2, 2, 4)
RESIDENT_CLASSES = ("batch", "standard", "standard", "production")
AGENTS = tuple(
    Workload(name, "kube-system", "DaemonSet", 100, 128, "system-node-critical", dedicated=True)
    for name in ("kube-proxy", "cni", "device-plugin", "node-exporter")
)
NODES_A_FILE = 100

_printout = functools.lru_cache(Machine.printout)


@dataclass
class Host:
    name: str
    machine: Machine
    zone: str
    dedicated: bool = False  # it has that taint
    taken: frozenset[int] = frozenset()
    pods: list[Pod] = field(default_factory=list)
    clique: str = ""

    @property
    def free(self) -> list[int]:
        return [gpu for gpu in range(self.machine.gpus) if gpu not in self.taken]

    @property
    def millicores(self) -> int:
        return 12_000 * self.machine.gpus

    @property
    def mebibytes(self) -> int:
        return 96 * 1024 * self.machine.gpus

    @functools.cached_property
    def room(self) -> tuple[int, int]:
        """The millicores and mebibytes that its pods leave."""
        return (
            self.millicores - sum(pod.workload.millicores for pod in self.pods),
            self.mebibytes - sum(pod.workload.mebibytes for pod in self.pods),
        )

    def as_json(self, version: int = FIRST_VERSION) -> Json:
        resources = {
            "cpu": f"{self.millicores}m",
            "memory": f"{self.mebibytes}Mi",
            "ephemeral-storage": "900Gi",
            "pods": "110",
            GPU: str(self.machine.gpus),
        }
        labels = {
            HOSTNAME: self.name,
            INSTANCE_TYPE: self.machine.name,
            ZONE: self.zone,
            "topology.kubernetes.io/region": "region-1",
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/os": "linux",
            "nvidia.com/gpu.present": "true",
        } | ({CLIQUE: self.clique} if self.clique else {})
        beat = {"lastHeartbeatTime": f"2025-03-01T00:00:{version % 60:02}Z"}
        conditions = [{"type": "Ready", "status": "True", "reason": "KubeletReady"} | beat] + [
            {"type": f"{kind}Pressure", "status": "False"} | beat
            for kind in ("Memory", "Disk", "PID")
        ]
        digits = "".join(filter(str.isdigit, self.name))
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": self.name,
                "uid": f"00000000-0000-4000-8000-{digits:0>12}",
                "resourceVersion": str(version),
                "creationTimestamp": "2025-01-01T00:00:00Z",
                "labels": labels,
                "annotations": {TOPOLOGY: _printout(self.machine)},
            },
            "spec": {"providerID": f"aws:///{self.zone}/i-{digits:0>17}"}
            | ({"taints": [DEDICATED]} if self.dedicated else {}),
            "status": {
                "capacity": resources,
                "allocatable": resources,
                "conditions": conditions,
                "addresses": [{"type": "Hostname", "address": self.name}],
                "nodeInfo": {
                    "kubeletVersion": "v1.34.3",
                    "operatingSystem": "linux",
                    "architecture": "amd64",
                },
            },
        }


def node_name(index: int) -> str:
    """All have one length, which a stencil needs."""
    octets = (100 + index // 150**power % 150 for power in (2, 1, 0))
    return "ip-10-{}-{}-{}.ec2.internal".format(*octets)


class Cluster:
    """Each node has a load of its own, so that a few are empty, many full, the rest fragmented."""

    def __init__(self, nodes: int, seed: int) -> None:
        self.seed = seed
        self._chance = random.Random(seed)
        self._serials = itertools.count()
        self.services = [self._service(index) for index in range(max(8, nodes // 4))]
        self._jobs = {
            size: [self._job(size, index) for index in range(40)] for size in sorted(set(JOB_SIZES))
        }
        self.hosts = [self._host(index) for index in range(nodes)]
        self.names = [host.name for host in self.hosts]

    def with_cliques(self) -> "Cluster":
        """A copy in which like machines of a zone are joined, as in racks."""
        other = copy.copy(self)
        seen: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)

        def clique(host: Host) -> str:
            kind = f"{host.zone}.{host.machine.name}"
            return f"{kind}.{next(seen[kind]) // NODES_A_CLIQUE}"

        other.hosts = [dataclasses.replace(host, clique=clique(host)) for host in self.hosts]
        return other

    def pods(self) -> Iterator[Pod]:
        return (pod for host in self.hosts for pod in host.pods)

    @functools.cached_property
    def fillers(self) -> list[Pod]:
        """More pods, which take every GPU that is free."""
        return [pod for host in self.hosts for pod in self._holders(host, host.free)]

    def write(self, folder: Path, *, full: bool = False) -> None:
        def save(name: str, items: Iterable[bytes]) -> None:
            listing = b'{"apiVersion":"v1","kind":"List","items":[\n%b\n]}' % b",\n".join(items)
            (folder / f"{name}.json").write_bytes(listing)

        save("classes", (json.dumps(each).encode() for each in priority_classes()))
        for start in range(0, len(self.hosts), NODES_A_FILE):
            hosts = self.hosts[start : start + NODES_A_FILE]
            nodes = [json.dumps(host.as_json()).encode() for host in hosts]
            save(f"nodes-{start:06}", nodes + [pod.as_text() for h in hosts for pod in h.pods])
        if full:
            save("rest", (pod.as_text() for pod in self.fillers))

    def _service(self, index: int) -> Workload:
        choice = self._chance.choice
        size = choice((50, 100, 100, 250, 500, 1000)), choice((128, 256, 512, 1024, 2048, 4096))
        return Workload(
            f"web-{index}", choice(TEAMS), "ReplicaSet", *size, choice(RESIDENT_CLASSES)
        )

    def _job(self, gpus: int, index: int) -> Workload:
        choice = self._chance.choice
        size = gpus * choice((2000, 4000, 6000)), gpus * 1024 * choice((16, 32, 64))
        name = f"train-{gpus}-{index}"
        return Workload(name, choice(TEAMS), "Job", *size, choice(RESIDENT_CLASSES), gpus)

    def _holders(self, host: Host, gpus: list[int]) -> Iterator[Pod]:
        while gpus:
            size = self._chance.choice([size for size in JOB_SIZES if size <= len(gpus)])
            held, gpus = ",".join(map(str, gpus[:size])), gpus[size:]
            yield Pod(self._chance.choice(self._jobs[size]), next(self._serials), host.name, held)

    def _host(self, index: int) -> Host:
        chance = self._chance
        machine = chance.choice(MACHINES)
        load = chance.betavariate(2 * SHARE_TAKEN, 2 * (1 - SHARE_TAKEN))
        taken = [gpu for gpu in range(machine.gpus) if chance.random() < load]
        dedicated = chance.random() < SHARE_DEDICATED
        host = Host(node_name(index), machine, chance.choice(ZONES), dedicated, frozenset(taken))
        host.pods += self._holders(host, taken)
        services = chance.choices(self.services, k=PODS_A_NODE - len(AGENTS) - len(host.pods))
        host.pods += (Pod(each, next(self._serials), host.name) for each in (*AGENTS, *services))
        return host


def priority_classes() -> list[Json]:
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    return [kind | {"metadata": {"name": name}, "value": at} for name, at in PRIORITIES.items()]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser("bench/run.sh cluster", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new or empty one")
    parser.add_argument("--nodes", type=positive, default=5000, help="5000 unless given")
    parser.add_argument("--seed", type=int, default=1, help="1 unless given")
    parser.add_argument("--full", action="store_true", help="take every GPU, for preemption")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if any(options.folder.iterdir()):
        parser.error(f"{options.folder} is not empty")
    Cluster(options.nodes, options.seed).write(options.folder, full=options.full)


if __name__ == "__main__":
    main()
