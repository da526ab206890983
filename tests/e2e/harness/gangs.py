"""Gangs of pods, and a cluster of NVLink cliques for them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from harness.api import Api
from harness.objects import GPU, gpus_of, node, pod
from harness.support import Json, wait_for

CLIQUE = "nvidia.com/gpu.clique"
GANG, SIZE, WITHIN, SEGMENT, PLAN, COMMIT = (
    f"snug.scheduler/{name}"
    for name in ("gang", "gang-size", "within", "segment-size", "gang-plan", "gang-commit")
)
LWS = "leaderworkerset.sigs.k8s.io/"
NODE_GPUS = 4
PATIENCE = 60  # seconds


@dataclass
class Gang:
    """Its members are named NAME-RANK."""

    name: str
    size: int
    gpus: int = NODE_GPUS
    annotations: Mapping[str, str] = field(default_factory=dict)
    spec: Json = field(default_factory=dict)
    style: str = "snug"

    def member(self, rank: int, **spec: object) -> Json:
        size = str(self.size)
        labels, annotations = {
            "snug": (
                {"batch.kubernetes.io/job-completion-index": str(rank)},
                {GANG: self.name, SIZE: size},
            ),
            "lws": (
                {
                    LWS + "name": self.name,
                    LWS + "group-index": "0",
                    LWS + "worker-index": str(rank),
                },
                {LWS + "size": size},
            ),
            "kueue": (
                {"kueue.x-k8s.io/pod-group-name": self.name},
                {"kueue.x-k8s.io/pod-group-total-count": size},
            ),
            "none": ({}, {}),
        }[self.style]
        return pod(
            f"{self.name}-{rank}",
            self.gpus,
            labels={"app": self.name, **labels},
            annotations={**annotations, **self.annotations},
            spec={"terminationGracePeriodSeconds": 0, **self.spec, **spec},
        )

    def members(self) -> list[Json]:
        return [self.member(rank) for rank in range(self.size)]


def owned(made: Json, kind: str, name: str) -> Json:
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
    made["metadata"]["ownerReferences"] = [owner]
    return made


def clique_of(node_name: str) -> str:
    return node_name.split("-")[0]


def create_all(api: Api, objects: Iterable[Json]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(api.create, objects))


class Fleet:
    """Nodes named cCLIQUE-INDEX. The cliques take turns, so the order of creation is no help."""

    def __init__(self, api: Api, cliques: int, nodes_each: int) -> None:
        self.api = api
        self.nodes = [f"c{c}-{i}" for i in range(nodes_each) for c in range(cliques)]
        self.gpus = NODE_GPUS * len(self.nodes)
        gpus = {GPU: str(NODE_GPUS)}
        create_all(
            api, (node(n, allocatable=gpus, labels={CLIQUE: clique_of(n)}) for n in self.nodes)
        )

    def look(self) -> "Listing":
        return Listing(self.api.pods(), self.nodes)

    def await_bound(self, gang: Gang, count: int | None = None) -> list[str]:
        """The nodes of its members by rank, once so many are bound; by default, all."""
        wanted = gang.size if count is None else count

        def listing() -> Listing | None:
            now = self.look()
            return now if len(now.nodes_of(gang)) == wanted else None

        found = wait_for(listing, f"{wanted} pods of {gang.name} to be bound", PATIENCE, 0.05)
        return found.nodes_of(gang)

    def await_refusal(self, name: str, words: str) -> None:
        """Until `kubectl describe pod` shows these words."""

        def shows() -> bool:
            conditions = self.api.pod(name)["status"].get("conditions", [])
            return any(words in each.get("message", "") for each in conditions)

        wait_for(shows, f"{name} to say {words!r}", PATIENCE, 0.05)

    def await_event(self, reason: str) -> Json:
        def find() -> Json | None:
            events = self.api.get("/api/v1/namespaces/default/events")["items"]
            return next((each for each in events if each["reason"] == reason), None)

        return wait_for(find, f"a {reason} Event", PATIENCE, 0.05)

    def remove(self, gang: Gang) -> None:
        self.api.request(
            "DELETE",
            f"/api/v1/namespaces/default/pods?gracePeriodSeconds=0&labelSelector=app%3D{gang.name}",
        )


class Listing:
    """The pods at one moment. Making it fails if a GPU was given twice."""

    def __init__(self, pods: Iterable[Json], nodes: Iterable[str]) -> None:
        self.free = {name: set(range(NODE_GPUS)) for name in nodes}
        self.pods = {each["metadata"]["name"]: each for each in pods}
        self.where = {name: each["spec"].get("nodeName") for name, each in self.pods.items()}
        for name, where in self.where.items():
            if where:
                held = set(gpus_of(self.pods[name]))
                assert held <= self.free[where], f"{name} has GPUs {held} on {where}"
                self.free[where] -= held

    def nodes_of(self, gang: Gang) -> list[str]:
        """Of its bound members, by rank."""
        ranked = sorted(
            (int(name.split("-")[1]), where)
            for name, where in self.where.items()
            if where and name.split("-")[0] == gang.name
        )
        return [where for _, where in ranked]

    def room(self, gpus: int) -> Counter[str]:
        """How many pods of that size each clique would still take."""
        room: Counter[str] = Counter()
        for name, free in self.free.items():
            room[clique_of(name)] += len(free) // gpus
        return room
