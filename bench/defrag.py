"""The section on moves: how long an answer takes, beside a plan for 1,000 pods."""

import json
from collections.abc import Callable

import calls
from cluster import Cluster
from harness.objects import GPU
from harness.support import Json
from load import GrpcLoad
from scenarios import Scenario

PLAN = "gRPC Plan, 1,000 pods"
WHOLE = 8


def _job(name: str, pods: int, gpus: int, *, is_gang: bool = False) -> str:
    limits = {"cpu": gpus, "memory": f"{8 * gpus}Gi", GPU: gpus}
    template = {
        "metadata": {"annotations": {"snug.scheduler/gang-size": str(pods)} if is_gang else {}},
        "spec": {
            "restartPolicy": "Never",
            "containers": [{"name": "main", "image": "none", "resources": {"limits": limits}}],
        },
    }
    head = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}}
    return json.dumps(head | {"spec": {"parallelism": pods, "template": template}})


def _plan(cluster: Cluster) -> Scenario:
    each = len(cluster.hosts) // 20
    manifest = "\n---\n".join(_job(f"job-{gpus}", each, gpus) for gpus in (1, 2, 3, 4))
    load = GrpcLoad("plan", [{"manifest": manifest}])
    return Scenario(PLAN, load, lambda reply, _: len(reply["existing"]) == 4 * each)


def _defrag(words: str, request: Json, achieves: Callable[[Json], bool]) -> Scenario:
    def is_right(reply: Json, _index: int) -> bool:
        given = [(each["to"], gpu) for each in reply["moves"] for gpu in each["toGpus"]]
        given += [(each["node"], gpu) for each in reply["placements"] for gpu in each["gpus"]]
        return bool(reply["moves"]) and len(given) == len(set(given)) and achieves(reply)

    return Scenario(f"gRPC Defrag, {words}", GrpcLoad("defrag", [request]), is_right)


def answers(cluster: Cluster, rounds: int) -> Json:
    """Each goal first takes the nodes that are free already, and then needs so many more."""
    free = [host for host in cluster.hosts if not host.taken]
    whole = sum(host.machine.gpus == WHOLE and not host.dedicated for host in free)
    many = len(cluster.hosts) // 50

    def start(words: str, more: int, *, is_gang: bool = False) -> Scenario:
        request = {"manifest": _job("whole", whole + more, WHOLE, is_gang=is_gang)}
        return _defrag(words, request, lambda reply: len(reply["starts"]) == whole + more)

    scenarios = [
        _plan(cluster),
        start("one more pod of 8 GPUs", 1),
        start(f"{many} more of them", many),
        start("the same as a gang", many, is_gang=True),
        _defrag(
            f"{many} more free nodes",
            {"free_nodes": len(free) + many},
            lambda reply: len(reply["freeNodes"]) == len(free) + many,
        ),
    ]
    with calls.on_stand_in(cluster) as (rig, _):
        return calls.measure(rig, scenarios, rounds)
