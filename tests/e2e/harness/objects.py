"""Nodes and pods, valid both for the API server and for a --cluster file."""

from collections.abc import Collection, Mapping
from pathlib import Path

import yaml

from harness.machines import Machine
from harness.support import Json

GPU = "nvidia.com/gpu"
PERCENT = "snug.scheduler/gpu-percent"
TOPOLOGY = "snug.scheduler/topology"
REQUIRE = "snug.scheduler/require"
GPUS = "snug.scheduler/gpus"


def node(
    name: str,
    machine: Machine | None = None,
    *,
    allocatable: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    spec: Json | None = None,
) -> Json:
    """A Ready node with the machine's GPUs, or with none."""
    resources = {"cpu": "64", "memory": "512Gi", "pods": "110"}
    topology = {}
    if machine is not None:
        resources[GPU] = str(machine.gpus)
        topology[TOPOLOGY] = machine.printout()
    resources.update(allocatable or {})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/hostname": name, **(labels or {})},
            "annotations": {**topology, **(annotations or {})},
        },
        "spec": spec or {},
        "status": {
            "capacity": dict(resources),
            "allocatable": resources,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    }


def pod(
    name: str,
    gpus: int = 0,
    require: str = "",
    *,
    namespace: str = "default",
    uid: str = "",
    requests: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    spec: Json | None = None,
) -> Json:
    """A pending pod. The API server gives it a uid; without one, pass `uid` to bind it."""
    limits = {GPU: str(gpus)} if gpus else {}
    resources = {"requests": {"cpu": "100m", **limits, **(requests or {})}, "limits": limits}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": namespace,
            **({"uid": uid} if uid else {}),
            "labels": dict(labels or {}),
            "annotations": {**({REQUIRE: require} if require else {}), **(annotations or {})},
        },
        "spec": {
            "containers": [{"name": "main", "image": "none", "resources": resources}],
            **(spec or {}),
        },
    }


def holder(name: str, node_name: str, gpus: Collection[int], *, spec: Json | None = None) -> Json:
    """A pod that is already bound, and holds exactly these GPUs."""
    return pod(
        name,
        len(gpus),
        annotations={GPUS: ",".join(map(str, sorted(gpus)))},
        spec={"nodeName": node_name, **(spec or {})},
    )


def share(
    name: str, percent: int, on: tuple[str, int] | None = None, *, spec: Json | None = None
) -> Json:
    """A pod that asks for a percent of one GPU; with `on`, bound to that node and GPU."""
    made = pod(name, spec=spec)
    made["spec"]["containers"][0]["resources"]["limits"] = {PERCENT: str(percent)}
    if on is not None:
        made["spec"]["nodeName"] = on[0]
        made["metadata"]["annotations"][GPUS] = str(on[1])
    return made


def owned(made: Json, kind: str = "ReplicaSet", name: str = "", **annotations: str) -> Json:
    """The pod, running, with a controller that has its name unless another is given."""
    name = name or made["metadata"]["name"]
    owner = {"kind": kind, "name": name, "uid": name, "controller": True}
    made["metadata"]["ownerReferences"] = [owner]
    made["metadata"]["annotations"] |= annotations
    made["status"] = {"phase": "Running"}
    return made


def budget(name: str, labels: Mapping[str, str], *, allowed: int) -> Json:
    """A PodDisruptionBudget with its status, since no controller runs to work that out."""
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": dict(labels)}, "minAvailable": 1},
        "status": {"disruptionsAllowed": allowed, "observedGeneration": 1},
    }


def gpus_of(bound: Json) -> list[int]:
    """The GPUs in a pod's annotation, or none."""
    text = bound["metadata"].get("annotations", {}).get(GPUS, "")
    return [int(index) for index in text.split(",") if index]


def write_cluster(path: Path, *objects: Json) -> Path:
    """A file for --cluster."""
    path.write_text(yaml.safe_dump_all(objects))
    return path
