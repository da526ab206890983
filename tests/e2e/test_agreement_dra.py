"""snug explain against kube-scheduler's own allocator, on seeded clusters with DRA devices.

Two faults of Kubernetes 1.34 are avoided, and left to tests/unit/dra: it enforces no
distinctAttribute, and keeps the counters of a device that a taint or a constraint then rules out.
"""

import itertools
import json

import pytest

from harness.objects import GPU, node
from test_agreement import World, explain, make, minor_of, scheduler_fits

API = "resource.k8s.io/v1"
GPUS, NICS, ROOT = "gpu.nvidia.com", "dra.net", "resource.kubernetes.io/pcieRoot"
FEATURES = ("ExtendedResource", "PartitionableDevices", "DeviceTaints")
GATES = "--feature-gates=" + ",".join(f"DRA{feature}=true" for feature in FEATURES)
NAMESPACE, NODES, PROBES = "devices", 10, 150
GPU_SELECTORS = (
    f"device.attributes['{GPUS}'].productName == 'H100'",
    f"device.capacity['{GPUS}'].memory.compareTo(quantity('50Gi')) < 0",
    f"device.attributes['{GPUS}'].uuid.endsWith('1')",
    "device.attributes['resource.kubernetes.io'].pcieRoot in ['a', 'b']",
)


@pytest.fixture(scope="module")
def gates_opened(shared_cluster):
    shared_cluster.stop_api_server()
    # With device taints, kube-scheduler 1.34 waits for the alpha API.
    shared_cluster.start_api_server(GATES, "--runtime-config=resource.k8s.io/v1alpha3=true")
    shared_cluster.ensure_namespace(NAMESPACE)
    labels = {"resource.kubernetes.io/admin-access": "true"}
    shared_cluster.api.patch(f"/api/v1/namespaces/{NAMESPACE}", {"metadata": {"labels": labels}})
    yield
    shared_cluster.restart_api_server()


def selectors(expression):
    return [{"cel": {"expression": expression}}]


def classes():
    def of_type(name):
        return f"device.driver == '{GPUS}' && device.attributes['{GPUS}'].type == '{name}'"

    for name, expression, more in (
        ("gpu", of_type("gpu"), {"extendedResourceName": GPU}),
        ("mig", of_type("mig"), {}),
        ("nic", f"device.driver == '{NICS}'", {"extendedResourceName": "example.com/nic"}),
    ):
        yield make(API, "DeviceClass", name, spec={"selectors": selectors(expression), **more})


def pod_with(name, claims, limits=None, **spec):
    container = {"name": "main", "image": "none", "resources": {"limits": limits or {}}}
    entries = [{"name": each, "resourceClaimName": each} for each in claims]
    spec |= {"containers": [container], "resourceClaims": entries}
    return make("v1", "Pod", name, NAMESPACE, spec=spec)


def claim(name, requests, constraints=(), **fields):
    devices = {"requests": requests, "constraints": list(constraints)}
    return make(API, "ResourceClaim", name, NAMESPACE, spec={"devices": devices}, **fields)


class DeviceWorld(World):
    def __init__(self, seed, minor):
        super().__init__(seed)
        self.minor = minor
        self.held = []  # the names of the claims that are allocated

    def device(self, name, **attributes):
        attributes[ROOT] = self.pick("a", "b", "c")
        taint = {"key": self.pick("xid", "drain"), "effect": self.pick("NoSchedule", "NoExecute")}
        strings = {key: {"string": value} for key, value in attributes.items()}
        return {"name": name, "attributes": strings, **self.sometimes(0.1, taints=[taint])}

    def gpu(self, host, index, is_splittable):
        """A GPU, and its halves."""

        def consuming(*counters):
            used = {counter: {"value": "1"} for counter in counters}
            return {
                "consumesCounters": [{"counterSet": f"set-{index}", "counters": used}],
                "taints": [],
            }

        uuid = f"GPU-{host}-{index}"
        whole = self.device(
            f"gpu-{index}",
            type="gpu",
            uuid=uuid,
            productName="A100" if is_splittable else self.pick("H100", "L4"),
        )
        whole["capacity"] = {"memory": {"value": self.pick("24Gi", "80Gi")}}
        if not is_splittable:
            return [whole]
        return [whole | consuming("low", "high")] + [
            self.device(f"gpu-{index}-{half}", type="mig", parentUUID=uuid) | consuming(half)
            for half in ("low", "high")
        ]

    def holder(self, host, driver, device):
        name = f"{host}-{device}"
        self.held.append(name)
        result = {"request": "r", "driver": driver, "pool": host, "device": device}
        field = {"key": "metadata.name", "operator": "In", "values": [host]}
        allocation = {
            "devices": {"results": [result]},
            "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [field]}]},
        }
        status = {
            "allocation": allocation,
            "reservedFor": [{"resource": "pods", "name": name, "uid": name}],
        }
        yield claim(name, [{"name": "r", "exactly": {"deviceClassName": "gpu"}}], status=status)
        if self.random.random() < 0.8:
            yield pod_with(name, [name], nodeName=host)

    def machine(self, index):
        host = f"n{index}"
        if index < 2:
            yield node(host, allocatable={GPU: str(2 * index)})
            return
        yield node(host)

        def resource_slice(name, driver, generation, count=1, **spec):
            pool = {"name": host, "generation": generation, "resourceSliceCount": count}
            spec |= {"driver": driver, "nodeName": host, "pool": pool}
            return make(API, "ResourceSlice", f"{host}-{name}", spec=spec)

        split = self.pick(0, 1, 2)
        gpus = [self.gpu(host, i, i < split) for i in range(self.pick(2, 4, 6))]
        nics = [[self.device(f"nic-{i}")] for i in range(self.pick(0, 1, 3))]
        counters = {half: {"value": "1"} for half in ("low", "high")}
        sets = [{"name": f"set-{i}", "counters": counters} for i in range(split)]
        devices = [*itertools.chain(*gpus)]
        if sets and self.minor >= 35:  # where counters need a slice of their own
            yield resource_slice("gpus", GPUS, 2, 2, devices=devices)
            yield resource_slice("counters", GPUS, 2, 2, sharedCounters=sets)
        else:
            yield resource_slice("gpus", GPUS, 2, devices=devices, sharedCounters=sets or None)
        yield resource_slice("nics", NICS, 2, devices=[*itertools.chain(*nics)])
        yield resource_slice("outdated", NICS, 1, devices=[self.device("gone")])
        for driver, groups in ((GPUS, gpus), (NICS, nics)):
            for group in groups:
                if self.random.random() < 0.3:
                    yield from self.holder(host, driver, self.pick(*group)["name"])

    def exact(self, class_name, is_constrained=False):
        request = {"deviceClassName": class_name, "count": self.pick(1, 1, 2, 3)}
        toleration = {"operator": "Exists", **self.sometimes(0.7, key="xid")}
        request |= self.sometimes(0.3, tolerations=[toleration])
        if class_name != "gpu":
            return request
        own = self.pick([], [], selectors(self.pick(*GPU_SELECTORS)))
        unsplittable = selectors(f"device.attributes['{GPUS}'].productName != 'A100'")
        return request | {"selectors": own + (unsplittable if is_constrained else [])}

    def request(self, name, is_constrained):
        class_name = self.pick("gpu", "gpu", "nic", "nic" if is_constrained else "mig")
        last = self.exact(class_name, is_constrained)
        if self.random.random() < 0.2:
            first = self.exact("gpu", is_constrained)
            return {"name": name, "firstAvailable": [first | {"name": "x"}, last | {"name": "z"}]}
        admin = self.sometimes(0.3 if class_name == "nic" else 0, adminAccess=True)
        return {"name": name, "exactly": last | admin}

    def new_claim(self, name):
        if self.random.random() < 0.15:
            every = self.exact(self.pick("gpu", "mig", "nic")) | {"allocationMode": "All"}
            return claim(name, [{"name": "r", "exactly": every | {"count": None}}])
        names = ["r0", "r1", "r2"][: self.pick(1, 2, 2, 3)]
        bound = self.pick([], [], names, names[:1])
        attribute = self.pick(ROOT, ROOT, f"{GPUS}/productName")
        constraint = {"matchAttribute": attribute, "requests": [] if bound == names else bound}
        requests = [self.request(each, each in bound) for each in names]
        return claim(name, requests, [constraint] if bound else [])

    def probe(self, index):
        """The pod comes last."""
        name = f"probe-{index}"
        if self.random.random() < 0.15:
            limits = {self.pick(GPU, GPU, "example.com/nic"): self.pick("1", "2", "3")}
            return [pod_with(name, [], limits)]
        claims = [self.new_claim(f"{name}-{i}") for i in range(self.pick(1, 1, 1, 2))]
        names = [each["metadata"]["name"] for each in claims]
        if self.random.random() < 0.1:
            names.append(self.pick(*self.held))
        return [*claims, pod_with(name, names)]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.usefixtures("gates_opened")
def test_fits_are_those_of_kube_schedulers_allocator(cluster, seed):
    world = DeviceWorld(seed, minor_of(cluster))
    for obj in [*classes(), *itertools.chain(*map(world.machine, range(NODES)))]:
        cluster.api.create(obj)
    probes = [world.probe(index) for index in range(PROBES)]

    run = explain([*itertools.chain(*probes)], "--kubeconfig", cluster.kubeconfig)
    assert run.returncode == 1, run.stderr
    answers = json.loads(run.stdout)["pods"]
    assert not any(pod["unchecked"] for pod in answers)
    fits = {pod["name"].split("/")[1]: sorted(pod["fits"]) for pod in answers}
    for obj in itertools.chain(*(probe[:-1] for probe in probes)):
        cluster.api.create(obj)
    assert fits == scheduler_fits(cluster, [probe[-1] for probe in probes], [GATES])
    assert len({tuple(nodes) for nodes in fits.values()}) > 20, "the probes are too much alike"
