"""snug explain against the real thing: kube-scheduler's filters and the API server's admission."""

import contextlib
import json
import random
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from harness.api import collection_path, refusal
from harness.objects import GPU, node, write_cluster
from harness.support import HOST, ROOT, as_account, snug_program, wait_for

ADMISSION = ROOT / "tests" / "data" / "admission"
ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NAMESPACES = ("default", "ranged")
APPS, ZONES = ("web", "db", "train"), ("a", "b", "c")
NODES, BOUND_PODS, NOMINEES, PROBES = 12, 30, 3, 150


def explain(objects, *cluster_flags):
    command = [snug_program("snug"), "explain", "-f", "-", "-o", "json"]
    command += as_account("snug", cluster_flags)
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)


def objection(cluster, pod):
    """Why the API server would not create the pod, or None."""
    return refusal(cluster.api.request, "POST", f"{collection_path(pod)}?dryRun=All", pod) or None


def make(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def requirement(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


class World:
    """A seeded cluster, and pods to try on it."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def sometimes(self, chance, **fields):
        return {key: value for key, value in fields.items() if self.random.random() < chance}

    def classes(self):
        priority = ("scheduling.k8s.io/v1", "PriorityClass")
        limits = [{"type": "Container", "defaultRequest": {"cpu": "3", "memory": "2Gi"}}]
        return [
            make("v1", "LimitRange", "defaults", "ranged", spec={"limits": limits}),
            # Nothing outranks a bound pod, so no probe can disturb the cluster by preempting.
            make(*priority, "bound", value=1000),
            make(*priority, "urgent", value=100),
            make(*priority, "nominee", value=50, preemptionPolicy="Never"),
            make(
                *("node.k8s.io/v1", "RuntimeClass", "kata"),
                handler="kata",
                overhead={"podFixed": {"cpu": "1"}},
                scheduling={"tolerations": [{"key": "team", "operator": "Exists"}]},
            ),
        ]

    def volumes(self):
        size, modes = {"storage": "1Gi"}, ["ReadWriteMany"]
        for zone in ZONES:
            spec = {"capacity": size, "accessModes": modes, "hostPath": {"path": "/data"}}
            volume = make("v1", "PersistentVolume", zone, spec=spec)
            if zone == "a":
                volume["metadata"]["labels"] = {ZONE: "a__b"}
            else:
                terms = [requirement(ZONE, "In", zone)]
                spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
            yield volume
            for namespace in NAMESPACES:
                spec = {"accessModes": modes, "resources": {"requests": size}, "volumeName": zone}
                claim = make("v1", "PersistentVolumeClaim", zone, namespace, spec=spec)
                claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
                yield claim

    def node(self, index):
        taint = {
            "key": self.pick("team", GPU, "node.kubernetes.io/unreachable"),
            "effect": self.pick("NoSchedule", "NoExecute", "PreferNoSchedule"),
        }
        return node(
            f"n{index}",
            allocatable={"cpu": self.pick("8", "12"), "memory": "16Gi", GPU: self.pick("0", "4")},
            labels={
                "size": self.pick("4", "8"),
                **self.sometimes(0.9, **{ZONE: self.pick(*ZONES)}),
            },
            spec=self.sometimes(0.3, taints=[taint]) | self.sometimes(0.1, unschedulable=True),
        )

    def container(self, name):
        cpu = {"cpu": self.pick("250m", "1", "2", "3")}
        resources = self.pick({}, {"requests": cpu}, {"limits": cpu}, {"limits": {GPU: "2"}})
        return {"name": name, "image": "none", "resources": resources}

    def selector(self):
        app = self.pick(*APPS)
        labels = {"matchLabels": {"app": app}}
        return self.pick(labels, labels, requirement("app", "NotIn", app))

    def pod_terms(self):
        term = {
            "topologyKey": self.pick(ZONE, HOSTNAME, HOSTNAME),
            "labelSelector": self.selector(),
        }
        ranged = {"matchLabels": {"kubernetes.io/metadata.name": "ranged"}}
        term |= self.sometimes(0.3, namespaceSelector=self.pick({}, ranged))
        term |= self.sometimes(0.3, **{self.pick("matchLabelKeys", "mismatchLabelKeys"): ["rev"]})
        return {REQUIRED: [term]}

    def pod(self, name, **spec):
        main = self.container("main")
        main |= self.sometimes(0.15, ports=[{"containerPort": 80, "hostPort": 80}])
        spec = {"containers": [main], **self.sometimes(0.15, runtimeClassName="kata"), **spec}
        pod = make("v1", "Pod", name, self.pick(*NAMESPACES), spec=spec)
        pod["metadata"]["labels"] = {"app": self.pick(*APPS), "rev": self.pick("1", "2")}
        return pod

    def resize(self):
        held = {"cpu": self.pick("100m", "4")}
        status = {"name": "main", "resources": {"requests": held}, "allocatedResources": held}
        infeasible = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
        return {"containerStatuses": [status], **self.sometimes(0.5, conditions=[infeasible])}

    def bound_pod(self, index):
        pod = self.pod(
            f"bound-{index}",
            nodeName=f"n{self.random.randrange(NODES)}",
            priorityClassName="bound",
            affinity=self.sometimes(0.1, podAntiAffinity=self.pod_terms()),
        )
        return pod | self.sometimes(0.3, status=self.resize())

    def nominee(self, index):
        pod = self.pod(f"nominee-{index}", priorityClassName="nominee")
        pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "4"}}
        return pod | {"status": {"nominatedNodeName": f"n{index}"}}

    def probe(self, index):
        node_term = self.pick(
            requirement(ZONE, self.pick("In", "NotIn"), self.pick(*ZONES)),
            requirement("size", self.pick("Gt", "Lt"), "6"),
        )
        spread = {
            "maxSkew": self.pick(1, 2),
            "topologyKey": self.pick(ZONE, HOSTNAME),
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": self.selector(),
            **self.sometimes(0.3, minDomains=4, matchLabelKeys=["rev"]),
            **self.sometimes(0.3, nodeTaintsPolicy="Honor", nodeAffinityPolicy="Ignore"),
        }
        init = [self.container(name) | self.sometimes(0.5, restartPolicy="Always") for name in "ij"]
        spec = self.sometimes(
            0.2,
            initContainers=init,
            priorityClassName="urgent",
            tolerations=[{"operator": "Exists", **self.sometimes(0.5, key=GPU)}],
            topologySpreadConstraints=[spread],
            volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": self.pick(*ZONES)}}],
        )
        affinity = self.sometimes(
            0.15,
            nodeAffinity={REQUIRED: {"nodeSelectorTerms": [node_term]}},
            podAffinity=self.pod_terms(),
            podAntiAffinity=self.pod_terms(),
        )
        spec |= self.sometimes(0.03, schedulingGates=[{"name": "quota"}])
        spec |= self.sometimes(0.05, resources={"requests": {"cpu": "9"}})
        return self.pod(f"probe-{index}", affinity=affinity, **spec)


@contextlib.contextmanager
def recording_extender(offered):
    """Notes the nodes that pass kube-scheduler's own filters, and refuses them all."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            offered.setdefault(request["Pod"]["metadata"]["name"], sorted(request["NodeNames"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

        def log_message(self, *_):
            pass

    with HTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            url = f"http://{HOST}:{server.server_port}"
            yield {"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}
        finally:
            server.shutdown()


def scheduler_fits(cluster, probes, flags=()):
    def all_tried():
        pods = (pod for pod in cluster.api.pods() if pod["metadata"]["name"] in names)
        return all(pod["status"].get("conditions") for pod in pods)

    names = {cluster.api.create(probe)["metadata"]["name"] for probe in probes}
    offered = {}
    with recording_extender(offered) as extender:
        config = {"percentageOfNodesToScore": 100, "extenders": [extender]}
        scheduler = cluster.start_scheduler(config, flags)
        wait_for(all_tried, "kube-scheduler to try every probe", timeout=120, interval=0.3)
        scheduler.stop()
    return {name: offered.get(name, []) for name in names}


@pytest.mark.parametrize("seed", [1, 2])
def test_fits_are_kube_schedulers(cluster, seed):
    world = World(seed)
    cluster.ensure_namespace("ranged")
    for obj in [*world.classes(), *world.volumes(), *map(world.node, range(NODES))]:
        cluster.api.create(obj)
    for pod in [*map(world.bound_pod, range(BOUND_PODS)), *map(world.nominee, range(NOMINEES))]:
        cluster.api.create(pod)
    probes = [world.probe(index) for index in range(PROBES)]

    run = explain(probes, "--kubeconfig", cluster.kubeconfig)
    assert run.returncode == 1, run.stderr
    answers = json.loads(run.stdout)["pods"]
    fits = {pod["name"].split("/")[1]: sorted(pod["fits"]) for pod in answers}
    assert fits == scheduler_fits(cluster, probes)
    assert len({tuple(nodes) for nodes in fits.values()}) > 20, "the probes are too much alike"


def current_node(cluster, name, **fields):
    """A node whose kubelet is of the API server's release."""
    made = node(name, **fields)
    made["status"]["nodeInfo"] = {"kubeletVersion": f"v1.{minor_of(cluster)}.0"}
    return made


def minor_of(cluster):
    return int(cluster.api.get("/version")["minor"])


def test_what_differs_between_releases_is_the_clusters_own(cluster):
    def asking(name, cpu):
        return {"name": name, "image": "none", "resources": {"requests": {"cpu": cpu}}}

    def holding(cpu, allocated=None):
        held = {"resources": {"requests": {"cpu": cpu}}}
        return held | {"allocatedResources": {"cpu": allocated or cpu}}

    two = {"containers": [asking("a", "1"), asking("b", "3")]}
    whole = {"containers": [asking("a", "1")], "resources": {"requests": {"cpu": "2"}}}
    swapped = [{"name": "a", **holding("3")}, {"name": "b", **holding("1")}]
    infeasible = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]
    residents = [
        (two, {"containerStatuses": swapped}),
        (two, {"containerStatuses": swapped[1:], "conditions": infeasible}),
    ]
    if minor_of(cluster) >= 36:
        residents += [
            (two, holding("4", "5")),
            (whole, holding("6", "2")),
            (whole, holding("1") | {"conditions": infeasible}),
        ]
    cluster.ensure_namespace("ranged")
    for obj in World(0).classes():
        cluster.api.create(obj)
    for index, (spec, status) in enumerate(residents):
        machine = current_node(cluster, f"n{index}", allocatable={"cpu": "8"})
        if index > 0 and minor_of(cluster) >= 36:
            machine["status"]["declaredFeatures"] = ["RestartAllContainersOnContainerExits"]
        cluster.api.create(machine)
        spec = {**spec, "nodeName": f"n{index}", "priorityClassName": "bound"}
        cluster.api.create(make("v1", "Pod", f"bound-{index}", "default", spec=spec, status=status))

    specs = [{"containers": [asking("a", str(cpu))]} for cpu in range(1, 9)]
    idle = {"name": "a", "image": "none"}
    specs.append({"containers": [idle], "resources": {"limits": {"cpu": "7"}}})
    if minor_of(cluster) >= 36:
        rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [1]}}
        restarts = {**idle, "restartPolicy": "Never", "restartPolicyRules": [rule]}
        specs.append({"containers": [restarts], "resources": {"requests": {"cpu": "3"}}})
    probes = [make("v1", "Pod", f"probe-{i}", "ranged", spec=spec) for i, spec in enumerate(specs)]
    run = explain(probes, "--kubeconfig", cluster.kubeconfig)
    assert run.returncode == 1, run.stderr
    fits = {p["name"].split("/")[1]: sorted(p["fits"]) for p in json.loads(run.stdout)["pods"]}
    assert fits == scheduler_fits(cluster, probes)


def completed(row):
    spec = {"containers": [{"name": "main"}], **row.get("spec", {})}
    for container in spec["containers"] + spec.get("initContainers", []):
        container["image"] = "none"
    metadata = {"name": "p", **row.get("metadata", {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def test_refusals_are_the_api_servers(cluster, tmp_path):
    cluster.ensure_namespace("bounded")
    for obj in yaml.safe_load((ADMISSION / "cluster.yaml").read_text()):
        if obj["kind"] != "Namespace":
            cluster.api.create(obj)

    nodes = write_cluster(tmp_path / "nodes.yaml", current_node(cluster, "n0"))
    files = ("--cluster", ADMISSION / "cluster.yaml", "--cluster", nodes)
    disagreements = {}
    for row in yaml.safe_load((ADMISSION / "pods.yaml").read_text())["pods"]:
        pod = completed(row)
        theirs, ours = objection(cluster, pod), explain([pod], *files)
        is_bad = "at" in row or ("refusedSince" in row and minor_of(cluster) >= row["refusedSince"])
        if not is_bad == (theirs is not None) == (ours.returncode == 2):
            disagreements[row["name"]] = (theirs, ours.stderr)
    assert disagreements == {}
