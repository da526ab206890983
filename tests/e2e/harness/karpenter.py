"""The real Karpenter with its fake cloud, and the kubelets that its Nodes lack."""

import contextlib
import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from harness.api import Api, ApiError, refusal
from harness.controlplane import ControlPlane
from harness.objects import GPU, PERCENT
from harness.support import Json, find_tool, free_ports, wait_for

POOLS = "/apis/karpenter.sh/v1/nodepools"
CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"
CLASSES = "/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses"
POOL = "karpenter.sh/nodepool"
TYPE = "node.kubernetes.io/instance-type"
ZONE = "topology.kubernetes.io/zone"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
ZONES = ["zone-a", "zone-b"]
SHARES_DELAY = "example.com/shares-delay"  # a node label: the seconds from GPUs to shares

# Cores, GiB, GPUs and price.
TYPES = {
    "g4dn.xlarge": (4, 16, 1, 0.526),
    "g5.xlarge": (4, 16, 1, 1.006),
    "g5.12xlarge": (48, 192, 4, 5.672),
    "p4d.24xlarge": (96, 1152, 8, 21.96),
    "rig": (64, 512, 4, 9.0),
}
_GPUS_DELAY = 2
_NOT_READY = "node.kubernetes.io/not-ready"


def install_crds(api: Api, *files: Path) -> None:
    for file in files:
        for crd in yaml.safe_load_all(file.read_text()):
            api.create(crd)
    wait_for(lambda: not refusal(api.get, POOLS) and not refusal(api.get, CLAIMS), "the CRDs")


def _resources(instance_type: str) -> dict[str, str]:
    cores, memory, gpus, _ = TYPES[instance_type]
    return {"cpu": str(cores), "memory": f"{memory}Gi", "pods": "110", GPU: str(gpus)}


def _instance_type(name: str) -> Json:
    def offering(zone: str) -> Json:
        labels = {"karpenter.sh/capacity-type": "on-demand", ZONE: zone}
        required = [{"key": k, "operator": "In", "values": [v]} for k, v in labels.items()]
        return {"Price": TYPES[name][3], "Requirements": required}

    return {
        "name": name,
        "architecture": "amd64",
        "operatingSystems": ["linux"],
        "resources": _resources(name),
        "offerings": [offering(zone) for zone in ZONES],
    }


class KarpenterPlane(ControlPlane):
    """A new Node is tainted until it is Ready, as the fake cloud's are born with their GPUs."""

    _disabled_admission = "ServiceAccount,StorageObjectInUseProtection"


class Kubelets:
    """Each Node gets Ready, then its GPUs, then shares. Pods run once bound, and end at once."""

    def __init__(self, api: Api) -> None:
        self.launched: dict[str, Json] = {}  # every Node that there has been, by name
        self._api = api
        self._born: dict[str, float] = {}

    def step(self) -> None:
        for node in self._api.get("/api/v1/nodes")["items"]:
            with contextlib.suppress(ApiError):  # it has changed or gone, so the next step decides
                self._advance_node(node)
        for pod in self._api.pods():
            with contextlib.suppress(ApiError):
                self._advance_pod(pod)

    def _advance_node(self, node: Json) -> None:
        meta = node["metadata"]
        name, path = meta["name"], f"/api/v1/nodes/{meta['name']}"
        self.launched[name] = node
        age = time.monotonic() - self._born.setdefault(name, time.monotonic())
        resources = _resources(meta["labels"][TYPE])
        gpus, shares_delay = resources.pop(GPU), int(meta["labels"].get(SHARES_DELAY, 0))
        if age >= _GPUS_DELAY:
            resources[GPU] = gpus
        if age >= _GPUS_DELAY + shares_delay:
            resources[PERCENT] = str(100 * int(gpus))
        status, taints = node["status"], node["spec"].get("taints", [])
        if "conditions" not in status or status["capacity"].keys() != resources.keys():
            amounts = {GPU: None, **resources}
            ready = [{"type": "Ready", "status": "True", "reason": "KubeletReady"}]
            change = {"capacity": amounts, "allocatable": amounts, "conditions": ready}
            self._api.patch(f"{path}/status", {"status": change})
        elif any(taint["key"] == _NOT_READY for taint in taints):
            spec = {"taints": [taint for taint in taints if taint["key"] != _NOT_READY]}
            unchanged = {"resourceVersion": meta["resourceVersion"]}
            self._api.patch(path, {"metadata": unchanged, "spec": spec})

    def _advance_pod(self, pod: Json) -> None:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        if "deletionTimestamp" in pod["metadata"]:
            self._api.delete_pod(name, namespace)
        elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
            path = f"/api/v1/namespaces/{namespace}/pods/{name}/status"
            self._api.patch(path, {"status": {"phase": "Running"}})


@contextlib.contextmanager
def karpenter(cluster: KarpenterPlane) -> Iterator[Kubelets]:
    """Runs it, with the node class "default"."""
    if "SNUG_ISOLATED" not in os.environ:
        raise RuntimeError("Karpenter listens on every interface; use tests/peers/isolate.sh")
    program = Path(find_tool("karpenter"))
    install_crds(cluster.api, *program.parent.parent.glob("crds/*.yaml"))
    wait_for(lambda: not refusal(cluster.api.get, CLASSES), "the node class's CRD")
    node_class = {"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass"}
    spec = {"nodeRegistrationDelay": "2s"}
    cluster.api.post(CLASSES, {**node_class, "metadata": {"name": "default"}, "spec": spec})

    types, log = cluster.directory / "instance-types.json", cluster.directory / "karpenter.log"
    types.write_text(json.dumps([_instance_type(name) for name in TYPES]))
    metrics, health = free_ports(2)
    command = [
        str(program),
        "--disable-leader-election=true",
        f"--instance-types-file-path={types}",
    ]
    command += [f"--metrics-port={metrics}", f"--health-probe-port={health}"]
    kubelets, stop = Kubelets(cluster.api), threading.Event()

    def play_kubelets() -> None:
        while not stop.wait(1):
            kubelets.step()

    env = {**os.environ, "KUBECONFIG": str(cluster.kubeconfig)}
    with log.open("wb") as out, ThreadPoolExecutor(1) as threads:
        process = subprocess.Popen(command, stdout=out, stderr=out, env=env)
        playing = threads.submit(play_kubelets)
        try:
            yield kubelets
        finally:
            stop.set()
            process.kill()
            process.wait()
            print(f"--- Karpenter ---\n{log.read_text()[-60000:]}")
            playing.result()
