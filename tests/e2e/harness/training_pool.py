"""The pool that the provisioner's tests buy nodes for, and the pods that want it."""

from typing import Any

from harness.api import Api
from harness.karpenter import POOL
from harness.machines import BRIDGED_PAIRS_8
from harness.objects import GPU, holder, node, pod
from harness.support import Json, wait_for

HELD = "snug.scheduler/held"
TOLERANT = {"tolerations": [{"key": GPU, "operator": "Exists"}]}
REFUSED = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


def placeholder() -> Json:
    """Takes all 8 GPUs of every training node, at the lowest priority."""
    spec = {**TOLERANT, "priorityClassName": "idle", "nodeSelector": {POOL: "training"}}
    template = {"metadata": {"labels": {"app": "idle"}}, "spec": pod("", 8, spec=spec)["spec"]}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "placeholder"},
        "spec": {"selector": {"matchLabels": {"app": "idle"}}, "template": template},
    }


def job(
    name: str, gpus: int = 8, require: str = "", pool: str = "training", **options: Any
) -> Json:
    return pod(name, gpus, require, spec={**TOLERANT, "nodeSelector": {POOL: pool}}, **options)


def leave_pending(api: Api, *pods: Json) -> None:
    """As a scheduler would, where the test has none."""
    for each in pods:
        api.create({**each, "status": REFUSED})


def jobs(count: int) -> list[Json]:
    return [job(f"job-{i}") for i in range(count)]


def scatter(api: Api) -> None:
    """A node with two free GPUs that no NVLink joins."""
    api.create(node("scattered", BRIDGED_PAIRS_8, labels={POOL: "training"}))
    api.create(holder("holder", "scattered", [2, 3, 4, 5, 6, 7]))


def nodes(api: Api) -> dict[str, Json]:
    return {each["metadata"]["name"]: each for each in api.get("/api/v1/nodes")["items"]}


def annotations(obj: Json) -> dict[str, str]:
    return dict(obj["metadata"].get("annotations", {}))


def wait_until_bound(api: Api, names: list[str]) -> list[Json]:
    """Meanwhile it plays the kubelet, who ends the pods that are preempted."""

    def bound() -> bool:
        pods = {each["metadata"]["name"]: each for each in api.pods()}
        for name, each in pods.items():
            if "deletionTimestamp" in each["metadata"]:
                api.delete_pod(name)
        return all("nodeName" in pods[name]["spec"] for name in names)

    wait_for(bound, f"{names} to be bound", 90, 0.1)
    return [api.pod(name) for name in names]
