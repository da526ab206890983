"""The sections on gangs: how long one takes to decide, and how fast its pods are bound."""

import collections
import contextlib
import dataclasses
import json

import calls
import questions
import schedulers
from cluster import CLIQUE, Cluster
from harness.controlplane import control_plane
from harness.objects import GPU, REQUIRE
from harness.support import Json
from live import NAMESPACE, Live
from load import GrpcLoad
from scenarios import Scenario, Scenarios
from traffic import busy_hosts, flowing
from workloads import GANG_SIZE, Pod, Workload

MOST_MEMBERS = 1024
SEGMENT = 4
SINGLE = Workload("single", NAMESPACE, "Job", 2000, 8192, "standard", gpus=1)
PAIR = Workload("pair", NAMESPACE, "Job", 4000, 16384, "standard", gpus=2, require="nvlink")


def gang_size(cluster: Cluster) -> int:
    """A smaller cluster than the benchmark's own gets a smaller gang, so that it fits."""
    return min(MOST_MEMBERS, len(cluster.hosts) // 4 // SEGMENT * SEGMENT)


def _job(asking: Workload, size: int, annotations: Json) -> str:
    limits = {"cpu": f"{asking.millicores}m", "memory": f"{asking.mebibytes}Mi", GPU: asking.gpus}
    container = {"name": "main", "image": "none", "resources": {"limits": limits}}
    demand = {REQUIRE: asking.require} if asking.require else {}
    template = {
        "metadata": {"annotations": {GANG_SIZE: str(size)} | demand | annotations},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    spec = {"completionMode": "Indexed", "completions": size, "parallelism": size}
    head = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": asking.name}}
    return json.dumps(head | {"spec": spec | {"template": template}})


def _scenario(cluster: Cluster, words: str, asking: Workload, *, in_segments: bool) -> Scenario:
    size, hosts = gang_size(cluster), {host.name: host for host in cluster.hosts}
    busy = {host.name for host in busy_hosts(cluster)}

    def is_right(reply: Json, _index: int) -> bool:
        members = reply["gangs"][0]["members"]
        given = collections.Counter((m["node"], gpu) for m in members for gpu in m["gpus"])
        segments = {(m["rank"] // SEGMENT, hosts[m["node"]].clique) for m in members}
        return (
            len(given) == given.total() == size * asking.gpus
            and all(gpu in hosts[node].free for node, gpu in given if node not in busy)
            and all(questions.has_room(hosts[node], asking) for node, _ in given)
            and all(hosts[m["node"]].machine.meets(m["gpus"], asking.require) for m in members)
            and (not in_segments or len(segments) == size // SEGMENT)
        )

    rule = {"snug.scheduler/within": CLIQUE, "snug.scheduler/segment-size": str(SEGMENT)}
    load = GrpcLoad("gang", [{"manifest": _job(asking, size, rule if in_segments else {})}])
    return Scenario(f"gRPC PlaceGang, {size:,} pods {words}", load, is_right)


def decisions(cluster: Cluster, rounds: int) -> Json:
    scenarios = [
        Scenarios(cluster).grpc_best(),
        _scenario(cluster, "of 1 GPU in the fewest domains", SINGLE, in_segments=False),
        _scenario(cluster, f"of 2 GPUs on NVLink, {SEGMENT} to a clique", PAIR, in_segments=True),
    ]
    with calls.on_stand_in(cluster) as (rig, api), flowing(cluster, rig.daemon, api):
        return calls.measure(rig, scenarios, rounds)


def binds(cluster: Cluster, through: str, rounds: int) -> Json:
    """On a control plane of its own, since the other sections' nodes have no cliques."""
    size = gang_size(cluster)
    results: Json = {"size": size, "gang": [], "lone": []}
    with contextlib.ExitStack() as cleanup:
        live = Live(cleanup.enter_context(control_plane()), cluster, cleanup)
        scheduler = live.plugin if through == "plugin" else live.extender
        for index in range(rounds):
            for leg in ("lone", "gang")[:: -1 if index % 2 else 1]:
                workload = dataclasses.replace(
                    SINGLE,
                    name=f"{leg}-{index}",
                    scheduler=f"{through}-all",
                    gang_size=size if leg == "gang" else 0,
                )
                pods = [Pod(workload, serial) for serial in range(size)]
                with live.scheduled(scheduler, pods) as figures:
                    schedulers.check_placements(live, pods)
                    results[leg].append(figures)
    return results
