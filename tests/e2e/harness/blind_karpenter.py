"""A stand-in for Karpenter that counts GPUs, and knows neither priorities nor links.

It buys for unschedulable pods, and takes every NodeClaim, whoever made it, a step further on each
pass: an instance, a Node without GPUs, then the GPUs.
"""

import contextlib
import itertools
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor

import yaml

from harness.api import Api, ApiError
from harness.objects import GPU, node
from harness.support import ROOT, Json, wait_for

CRDS = ROOT / "tests" / "data" / "karpenter-crds.yaml"
POOLS = "/apis/karpenter.sh/v1/nodepools"
CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"
POOL = "karpenter.sh/nodepool"
TYPE = "node.kubernetes.io/instance-type"
GPUS_OF_TYPE = {"g5.12xlarge": 4, "g5.48xlarge": 8, "p4d.24xlarge": 8, "p4de.24xlarge": 8}


def install_crds(api: Api) -> None:
    def served() -> bool:
        with contextlib.suppress(ApiError):
            return "items" in api.get(POOLS) and "items" in api.get(CLAIMS)
        return False

    for crd in yaml.safe_load_all(CRDS.read_text()):
        api.create(crd)
    wait_for(served, "the CRDs to be served")


def allowed(spec: Json, key: str) -> list[str]:
    """The values that every In requirement on the key allows, in the order of the first."""
    lists = [r["values"] for r in spec["requirements"] if (r["key"], r["operator"]) == (key, "In")]
    return [value for value in lists[0] if all(value in other for other in lists)]


def _gpus(pod_spec: Json) -> int:
    return int(pod_spec["containers"][0]["resources"].get("limits", {}).get(GPU, 0))


def _selects(pod_spec: Json, pool: str) -> bool:
    return bool(pod_spec.get("nodeSelector", {}).get(POOL, pool) == pool)


def _waits(pod: Json) -> bool:
    reasons = [condition.get("reason") for condition in pod["status"].get("conditions", [])]
    return "Unschedulable" in reasons and not pod["status"].get("nominatedNodeName")


class BlindKarpenter:
    def __init__(self, api: Api, sold_out: Collection[str] = ()) -> None:
        self.bought: list[Json] = []  # every claim that got an instance
        self.refused: list[Json] = []
        self._api = api
        self._sold_out = sold_out
        self._numbers = itertools.count(1)

    @contextlib.contextmanager
    def running(self) -> Iterator["BlindKarpenter"]:
        stop = threading.Event()

        def loop() -> None:
            while not stop.wait(0.4):
                self._provision()
                for claim in self._api.get(CLAIMS)["items"]:
                    self._advance(claim)

        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(loop)
            try:
                yield self
            finally:
                stop.set()
                done.result()

    def _provision(self) -> None:
        daemons = self._api.get("/apis/apps/v1/daemonsets")["items"]
        pods = [pod for pod in self._api.pods() if "ownerReferences" not in pod["metadata"]]

        def room(pool: str, instance_type: str) -> int:
            specs = [daemon["spec"]["template"]["spec"] for daemon in daemons]
            return GPUS_OF_TYPE[instance_type] - sum(_gpus(s) for s in specs if _selects(s, pool))

        free = {}
        for claim in self._api.get(CLAIMS)["items"]:
            name, pool = claim["metadata"]["name"], claim["metadata"]["labels"][POOL]
            used = sum(_gpus(p["spec"]) for p in pods if p["spec"].get("nodeName") == f"ip-{name}")
            free[name, pool] = room(pool, allowed(claim["spec"], TYPE)[0]) - used

        def host_for(spec: Json) -> tuple[str, str] | None:
            for host, gpus in free.items():
                if _selects(spec, host[1]) and gpus >= _gpus(spec):
                    return host
            for pool in self._api.get(POOLS)["items"]:
                name = pool["metadata"]["name"]
                for kind in allowed(pool["spec"]["template"]["spec"], TYPE):
                    if _selects(spec, name) and room(name, kind) >= _gpus(spec):
                        host = self.claim(pool, kind), name
                        free[host] = room(name, kind)
                        return host
            return None

        for pod in filter(_waits, pods):
            if host := host_for(pod["spec"]):
                free[host] -= _gpus(pod["spec"])

    def claim(self, pool: Json, instance_type: str) -> str:
        name, template = f"blind-{next(self._numbers)}", pool["spec"]["template"]
        labels = {**template["metadata"]["labels"], POOL: pool["metadata"]["name"]}
        narrowed = {"key": TYPE, "operator": "In", "values": [instance_type]}
        spec = {**template["spec"], "requirements": [*template["spec"]["requirements"], narrowed]}
        claim = {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "spec": spec}
        self._api.post(CLAIMS, {**claim, "metadata": {"name": name, "labels": labels}})
        return name

    def _advance(self, claim: Json) -> None:
        name, status = claim["metadata"]["name"], claim.get("status", {})
        instance_type = allowed(claim["spec"], TYPE)[0]
        change: Json
        if instance_type in self._sold_out:
            self.refused.append(claim)
            self._api.delete(f"{CLAIMS}/{name}")
            return
        if "providerID" not in status:
            self.bought.append(claim)
            self._api.patch(f"{CLAIMS}/{name}", {"metadata": {"labels": {TYPE: instance_type}}})
            change = {"providerID": f"blind:///{name}"}
        elif "nodeName" not in status:
            spec = {"providerID": status["providerID"], "taints": claim["spec"].get("taints", [])}
            inherited = {key: claim["metadata"].get(key) for key in ("labels", "annotations")}
            self._api.post("/api/v1/nodes", node(f"ip-{name}", spec=spec, **inherited))
            change = {"nodeName": f"ip-{name}"}
        elif "conditions" not in status:
            gpus = {GPU: str(GPUS_OF_TYPE[instance_type])}
            devices = {"status": {"capacity": gpus, "allocatable": gpus}}
            self._api.patch(f"/api/v1/nodes/ip-{name}/status", devices)
            since = claim["metadata"]["creationTimestamp"]
            condition = {"type": "Initialized", "status": "True", "lastTransitionTime": since}
            change = {"conditions": [condition]}
        else:
            return
        self._api.patch(f"{CLAIMS}/{name}/status", {"status": change})
