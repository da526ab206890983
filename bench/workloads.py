"""Pods as an API server holds them: admitted, defaulted and, once bound, with a status."""

import functools
import json
import uuid
from dataclasses import dataclass
from typing import NamedTuple

from harness.objects import GPU, GPUS, REQUIRE
from harness.support import Json
from kubewire import Blank, Stencil

ZONE = "topology.kubernetes.io/zone"
GANG, GANG_SIZE = "snug.scheduler/gang", "snug.scheduler/gang-size"
DEDICATED = {"key": "dedicated", "value": "research", "effect": "NoSchedule"}
NODE_NAME_WIDTH = len("ip-10-100-100-100.ec2.internal")
FIRST_VERSION = 100_000_000  # so that all have nine digits
PRIORITIES = {"batch": 100, "standard": 1000, "production": 10_000, "urgent": 100_000}
_SYSTEM_PRIORITIES = {"system-node-critical": 2_000_001_000}


@dataclass(frozen=True)
class Workload:
    """What the pods of one owner have in common."""

    name: str
    namespace: str
    owner: str  # its kind
    millicores: int
    mebibytes: int
    priority_class: str
    gpus: int = 0
    require: str = ""
    zone: str = ""
    dedicated: bool = False  # it tolerates that taint
    scheduler: str = "default-scheduler"
    gang_size: int = 0  # if its pods are one gang

    @property
    def priority(self) -> int:
        return (PRIORITIES | _SYSTEM_PRIORITIES)[self.priority_class]

    @functools.cached_property
    def pending(self) -> Stencil:
        status = {"phase": "Pending", "qosClass": "Burstable"}
        return Stencil(self._pod() | {"status": status})

    @functools.cached_property
    def running(self) -> Stencil:
        pod = self._pod()
        pod["spec"]["nodeName"] = Blank("node", NODE_NAME_WIDTH)
        if self.gpus:
            pod["metadata"]["annotations"][GPUS] = Blank("gpus", 2 * self.gpus - 1)
        return Stencil(pod | {"status": self._status()})

    @functools.cached_property
    def _uid(self) -> uuid.UUID:
        return uuid.uuid5(uuid.NAMESPACE_DNS, f"{self.name}.{self.namespace}")

    @property
    def _created(self) -> str:
        day, minute = divmod(self._uid.int % (28 * 60), 60)
        return f"2025-02-{day + 1:02}T08:{minute:02}:00Z"

    @property
    def _image(self) -> str:
        return f"registry.example.com/{self.namespace}/{self.name}:1.{self._uid.int % 40}"

    def _pod(self) -> Json:
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": self._metadata(),
            "spec": self._spec(),
        }

    def _metadata(self) -> Json:
        name = Blank("serial", 7, f"{self.name}-")
        labels: Json = {"app": self.name, "team": self.namespace}
        owner = {"apiVersion": "apps/v1", "name": self.name, "uid": str(self._uid)}
        if self.owner == "Job":  # each pod has a Job, and so label values, of its own
            owner = {"apiVersion": "batch/v1", "name": name, "uid": self._unique_id(1)}
            labels["batch.kubernetes.io/job-name"] = name
            labels["batch.kubernetes.io/controller-uid"] = owner["uid"]
        else:
            labels["pod-template-hash"] = self._uid.hex[:10]
        return {
            "name": name,
            "generateName": f"{self.name}-",
            "namespace": self.namespace,
            "uid": self._unique_id(0),
            "resourceVersion": Blank("version", len(str(FIRST_VERSION))),
            "creationTimestamp": self._created,
            "labels": labels,
            "annotations": {"prometheus.io/port": "9090"}
            | ({REQUIRE: self.require} if self.require else {})
            | ({GANG: self.name, GANG_SIZE: str(self.gang_size)} if self.gang_size else {}),
            "ownerReferences": [owner | {"kind": self.owner, "controller": True}],
        }

    def _unique_id(self, salt: int) -> Blank:
        return Blank("serial", 7, f"{str(self._uid)[:28]}{salt}")

    def _spec(self) -> Json:
        token = Blank("serial", 7, "kube-api-access-")
        limits = {"memory": f"{self.mebibytes}Mi"} | ({GPU: str(self.gpus)} if self.gpus else {})
        mount = "/var/run/secrets/kubernetes.io/serviceaccount"
        container = {
            "name": "main",
            "image": self._image,
            "args": ["--config=/etc/app/config.yaml"],
            "ports": [{"name": "metrics", "containerPort": 9090, "protocol": "TCP"}],
            "env": [{"name": "LOG_LEVEL", "value": "info"}],
            "resources": {"limits": limits, "requests": {"cpu": f"{self.millicores}m"} | limits},
            "volumeMounts": [{"name": token, "readOnly": True, "mountPath": mount}],
            "imagePullPolicy": "IfNotPresent",
        }
        source = {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}
        a_while = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        tolerations = [
            {"key": f"node.kubernetes.io/{state}"} | a_while
            for state in ("not-ready", "unreachable")
        ]
        return {
            "volumes": [{"name": token, "projected": {"sources": [source]}}],
            "containers": [container],
            "restartPolicy": "Never" if self.owner == "Job" else "Always",
            "terminationGracePeriodSeconds": 30,
            "dnsPolicy": "ClusterFirst",
            **({"nodeSelector": {ZONE: self.zone}} if self.zone else {}),
            "serviceAccountName": "default",
            "schedulerName": self.scheduler,
            "tolerations": tolerations + [DEDICATED | {"operator": "Equal"}] * self.dedicated,
            "priorityClassName": self.priority_class,
            "priority": self.priority,
            "preemptionPolicy": "PreemptLowerPriority",
        }

    def _status(self) -> Json:
        container = {
            "name": "main",
            "state": {"running": {"startedAt": self._created}},
            "ready": True,
            "image": self._image,
            "containerID": Blank("serial", 7, f"containerd://{(self._uid.hex * 2)[:57]}"),
        }
        return {
            "phase": "Running",
            "conditions": [
                {"type": kind, "status": "True", "lastTransitionTime": self._created}
                for kind in ("Initialized", "Ready", "ContainersReady", "PodScheduled")
            ],
            "startTime": self._created,
            "containerStatuses": [container],
            "qosClass": "Burstable",
        }


class Pod(NamedTuple):
    workload: Workload
    serial: int  # no two pods of a workload share it
    node: str = ""
    gpus: str = ""  # as in the annotation

    @property
    def name(self) -> str:
        return f"{self.workload.name}-{self.serial:07x}"

    def as_wire(self, version: int = FIRST_VERSION) -> bytes:
        return self._stencil.wire % self._blanks(version)

    def as_text(self) -> bytes:
        return self._stencil.json % self._blanks(FIRST_VERSION)

    def as_json(self) -> Json:
        return dict(json.loads(self.as_text()))

    @property
    def _stencil(self) -> Stencil:
        return self.workload.running if self.node else self.workload.pending

    def _blanks(self, version: int) -> dict[bytes, bytes]:
        return {
            b"serial": b"%07x" % self.serial,
            b"version": b"%d" % version,
            b"node": self.node.encode(),
            b"gpus": self.gpus.encode(),
        }
