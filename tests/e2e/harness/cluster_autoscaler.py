"""A stand-in for Cluster Autoscaler that counts as it does, around its real expander client.

It knows a pod's GPUs, its required node affinity and its safe-to-evict mark, and nothing else.
"""

import itertools
import json
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness.api import Api
from harness.objects import GPU, node
from harness.support import Json, find_tool

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def _gpus(pod: Json) -> int:
    return int(pod["spec"]["containers"][0]["resources"].get("limits", {}).get(GPU, 0))


def _selects(pod: Json, host: Json) -> bool:
    def holds(each: Json) -> bool:
        listed = host["metadata"]["labels"].get(each["key"]) in each["values"]
        return {"In": listed, "NotIn": not listed}[each["operator"]]

    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    return required is None or any(
        all(map(holds, term["matchExpressions"])) for term in required["nodeSelectorTerms"]
    )


def _is_unschedulable(pod: Json) -> bool:
    return any(c.get("reason") == "Unschedulable" for c in pod["status"].get("conditions", []))


class ClusterAutoscaler:
    def __init__(self, api: Api, ca: Path, expander: str, templates: Mapping[str, Json]) -> None:
        self._api, self._templates = api, templates
        self._client = [find_tool("expander-client"), str(ca), expander]
        self._numbers = itertools.count(1)

    def _fits(self, pod: Json, host: Json) -> bool:
        name = host["metadata"]["name"]
        used = sum(_gpus(each) for each in self._api.pods() if each["spec"].get("nodeName") == name)
        return _selects(pod, host) and used + _gpus(pod) <= int(host["status"]["allocatable"][GPU])

    def _nodes(self) -> list[Json]:
        return list(self._api.get("/api/v1/nodes")["items"])

    def best_groups(self, pods: list[Json]) -> list[str]:
        """What the expander leaves of the groups that would hold any of the pods."""
        options = []
        for group, template in self._templates.items():
            if held := [pod for pod in pods if self._fits(pod, template)]:
                size = int(template["status"]["allocatable"][GPU])
                count = -(-sum(map(_gpus, held)) // size)
                options.append({"id": group, "count": count, "node": template, "pods": held})
        return subprocess.check_output(self._client, input=json.dumps(options), text=True).split()

    def scale_up(self) -> str | None:
        """Adds a node to one group, for the pods that fit no node by counting."""
        hosts, waiting = self._nodes(), filter(_is_unschedulable, self._api.pods())
        pods = [pod for pod in waiting if not any(self._fits(pod, host) for host in hosts)]
        group = next(iter(self.best_groups(pods)), None) if pods else None
        if group is not None:
            template = self._templates[group]
            labels, offered = template["metadata"]["labels"], template["status"]["allocatable"]
            name = f"{group}-{next(self._numbers)}"
            labels = {**labels, "kubernetes.io/hostname": name}
            self._api.create(node(name, labels=labels, allocatable=offered))
        return group

    def would_drain(self, name: str) -> bool:
        """Whether scale-down finds another node for each of its pods."""
        others = [host for host in self._nodes() if host["metadata"]["name"] != name]
        return all(
            pod["metadata"].get("annotations", {}).get(SAFE_TO_EVICT) != "false"
            and any(self._fits(pod, host) for host in others)
            for pod in self._api.pods()
            if pod["spec"].get("nodeName") == name
        )
