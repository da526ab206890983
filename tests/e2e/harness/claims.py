"""Machines whose GPUs come through DRA, pods that claim them, and a judge of who holds what."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.api import Api
from harness.machines import BRIDGED_PAIRS_8
from harness.objects import GPU, TOPOLOGY, node, pod
from harness.support import Json

CLAIMS = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"
GPU_DRIVER, NIC_DRIVER, DOMAIN_DRIVER = "gpu.nvidia.com", "dra.net", "compute-domain.nvidia.com"
PCIE_ROOT = "resource.kubernetes.io/pcieRoot"
MACHINE = BRIDGED_PAIRS_8
PAIRS = sorted(map(sorted, MACHINE.valid_sets(2, "nvlink")))
# The number in a device's name is not its index. In this order, first fit splits every pair.
SHUFFLED = (0, 4, 2, 6, 5, 3, 7, 1)


def resource(kind: str, name: str, spec: Json) -> Json:
    namespace = {"namespace": "default"} if "Claim" in kind else {}
    head = {"apiVersion": "resource.k8s.io/v1", "kind": kind}
    return {**head, "metadata": {"name": name, **namespace}, "spec": spec}


def selectors(expression: str) -> Json:
    return {"selectors": [{"cel": {"expression": expression}}]}


def request(driver: str, count: int = 1, expression: str = "") -> Json:
    """For devices of the class that is named after the driver."""
    exactly = {"deviceClassName": driver, "count": count}
    own = selectors(expression) if expression else {}
    return {"name": driver.split(".")[0], "exactly": exactly | own}


def template(name: str, *requests: Json, **more: object) -> Json:
    devices = {"requests": list(requests), **more}
    return resource("ResourceClaimTemplate", name, {"spec": {"devices": devices}})


def classes() -> list[Json]:
    """One for each driver. That of the GPUs also serves nvidia.com/gpu."""
    gpu = f"device.driver == '{GPU_DRIVER}' && device.attributes['{GPU_DRIVER}'].type == 'gpu'"
    nic = f'device.driver == "{NIC_DRIVER}" && device.attributes["{NIC_DRIVER}"].rdma'
    return [
        resource("DeviceClass", GPU_DRIVER, selectors(gpu) | {"extendedResourceName": GPU}),
        resource("DeviceClass", NIC_DRIVER, selectors(nic)),
        resource("DeviceClass", DOMAIN_DRIVER, selectors(f"device.driver == '{DOMAIN_DRIVER}'")),
    ]


def pair_of(index: int) -> int:
    return next(number for number, pair in enumerate(PAIRS) if index in pair)


def dra_node(name: str, order: Sequence[int] = SHUFFLED, labels: Json | None = None) -> list[Json]:
    """A node and its slices. Each pair has a PCIe root, and the last two roots have a NIC."""
    uuids = [f"GPU-{i:08x}-0000-4000-8000-{name.encode().hex()[-12:]:0>12}" for i in range(8)]
    listing = "".join(f"GPU {i}: NVIDIA RTX A6000 (UUID: {each})\n" for i, each in enumerate(uuids))

    def device(device_name: str, pair: int, **attributes: Json) -> Json:
        root = {PCIE_ROOT: {"string": f"pci0000:{pair}0"}}
        return {"name": device_name, "attributes": attributes | root}

    devices = {
        GPU_DRIVER: [
            device(f"gpu-{minor}", pair_of(i), type={"string": "gpu"}, uuid={"string": uuids[i]})
            | {"capacity": {"memory": {"value": "48Gi"}}}
            for minor, i in enumerate(order)
        ],
        NIC_DRIVER: [device(f"nic-{pair}", pair, rdma={"bool": True}) for pair in (2, 3)],
        DOMAIN_DRIVER: [{"name": "channel-0", "attributes": {"type": {"string": "channel"}}}],
    }
    pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
    return [
        node(name, labels=labels, annotations={TOPOLOGY: f"{MACHINE.printout()}\n{listing}"}),
        *(
            resource(
                "ResourceSlice",
                f"{name}-{driver}",
                {"driver": driver, "nodeName": name, "pool": pool, "devices": listed},
            )
            for driver, listed in devices.items()
        ),
    ]


def claimant(name: str, *templates: str, require: str = "", spec: Json | None = None) -> Json:
    """A pod with a claim from each template; or with the claim NAME itself, for "=NAME"."""
    entries = [
        {"name": f"c{i}"}
        | ({"resourceClaimName": each[1:]} if "=" in each else {"resourceClaimTemplateName": each})
        for i, each in enumerate(templates)
    ]
    made = pod(name, require=require, spec={"resourceClaims": entries, **(spec or {})})
    made["spec"]["containers"][0]["resources"]["claims"] = [{"name": e["name"]} for e in entries]
    return made


def devices_of(claim: Json) -> list[Json]:
    return list(claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", []))


class Holding(NamedTuple):
    node: str
    devices: list[str]

    def gpus(self, order: Sequence[int] = SHUFFLED) -> list[int]:
        return sorted(order[int(each[4:])] for each in self.devices if each.startswith("gpu-"))


def holdings(api: Api) -> dict[str, Holding]:
    """By bound pod. Fails on a device that is in two of their claims, or on another node."""
    bound = {p["metadata"]["uid"]: p for p in api.pods() if "nodeName" in p["spec"]}
    held = {p["metadata"]["name"]: Holding(p["spec"]["nodeName"], []) for p in bound.values()}
    owners: dict[tuple[str, str], str] = {}
    for claim in api.get(CLAIMS)["items"]:
        name = claim["metadata"]["name"]
        for user in claim.get("status", {}).get("reservedFor", []):
            for result in devices_of(claim) if user["uid"] in bound else []:
                key = result["pool"], result["device"]
                if owners.setdefault(key, name) != name or key[0] != held[user["name"]].node:
                    raise AssertionError(f"{user['name']} has {key} in {name}; see {owners[key]}")
                held[user["name"]].devices.append(result["device"])
    return held
