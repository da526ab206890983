"""What explain, plan, audit and nodes say of DRA's claims and devices."""

import itertools
import random

import pytest
import yaml

from harness.claims import (
    DOMAIN_DRIVER,
    GPU_DRIVER,
    MACHINE,
    NIC_DRIVER,
    PCIE_ROOT,
    SHUFFLED,
    claimant,
    classes,
    dra_node,
    request,
    resource,
    template,
)
from harness.cli import snug
from harness.objects import GPU, TOPOLOGY, node, pod, write_cluster

NOW = "2026-03-01T12:00:00Z"
MEMORY = f"device.capacity['{GPU_DRIVER}'].memory.compareTo(quantity('%s')) >= 0"
PRODUCT = f"device.attributes['{GPU_DRIVER}'].productName == '%s'"
BEYOND_SNUG = "device.driver.split('.').size() == 3"
TYPE = "node.kubernetes.io/instance-type"


@pytest.fixture
def ask(tmp_path):
    def run(command, cluster, manifest=(), *flags):
        path = write_cluster(tmp_path / "cluster.yaml", *cluster)
        files = ["-f", write_cluster(tmp_path / "workload.yaml", *manifest)] if manifest else []
        clock = ["--now", NOW] if command == "plan" else []
        arguments = [command, "--cluster", path, *files, *clock, *flags]
        return snug(*arguments, "-o", "json").json(), " ".join(snug(*arguments).out.split())

    return run


def gpus(count, expression="", name="t"):
    return template(name, request(GPU_DRIVER, count, expression))


def claimants(count, *templates, **more):
    return [claimant(f"p{i}", *templates, **more) for i in range(count)]


def running(name, on, devices, *, require="", spec=None):
    """A bound pod and its claim, which was made from the template "t"."""
    made = claimant(name, "t", require=require, spec={"nodeName": on})
    made["metadata"]["uid"] = name
    made["status"] = {"resourceClaimStatuses": [{"name": "c0", "resourceClaimName": name}]}
    wanted = spec or gpus(len(devices))["spec"]["spec"]
    results = [
        {
            "request": "gpu" if "gpu" in each else "dra",
            "driver": GPU_DRIVER if "gpu" in each else NIC_DRIVER,
            "pool": on,
            "device": each,
        }
        for each in devices
    ]
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}
    claim = resource("ResourceClaim", name, wanted)
    claim["status"] = {
        "allocation": {
            "devices": {"results": results},
            "nodeSelector": {"nodeSelectorTerms": [here]},
        },
        "reservedFor": [{"resource": "pods", "name": name, "uid": name}],
    }
    return [made, claim]


def named(*indices):
    return [f"gpu-{SHUFFLED.index(index)}" for index in indices]


def pool(*types, **more):
    own = {"name": "gpu", "instanceTypes": list(types), "zones": ["a"], **more}
    head = {"apiVersion": "snug.scheduler/v1", "kind": "Catalog", "metadata": {"name": "own"}}
    return {**head, "pools": [own | {"nodeSelector": {"pool": "gpu"}}]}


def member(name, created="2026-03-01T08:00:00Z"):
    objects = dra_node(name, labels={"pool": "gpu", TYPE: "g5.48xlarge"})
    objects[0]["metadata"]["creationTimestamp"] = created
    return objects


def bought(plan):
    return sorted(entry["instanceType"] for entry in plan["newNodes"])


def test_explain_shows_the_devices_of_a_manifest_with_its_own_classes(ask):
    both = template("t", request(GPU_DRIVER, 2), request(NIC_DRIVER))
    answer, text = ask("explain", dra_node("a"), [*classes(), both, claimant("p", "t")])
    placement = answer["pods"][0]["placement"]
    assert (placement["gpus"], placement["basis"]) == ([4, 6], "enforced")
    devices = [*(f"{GPU_DRIVER}/{each}" for each in named(4, 6)), f"{NIC_DRIVER}/nic-2"]
    assert placement["devices"] == devices
    assert f"asks for 2 {GPU_DRIVER} (claim c0), 1 {NIC_DRIVER} (claim c0)" in text


@pytest.mark.parametrize(
    ("wanted", "reason", "words"),
    [
        (gpus(9), "DevicesAbsent", "count of request gpu of claim c0 from 9 to 8"),
        (gpus(1, MEMORY % "80Gi"), "DevicesAbsent", "quantity('80Gi')) >= 0` is false"),
        (
            template("t", request(GPU_DRIVER, 3), constraints=[{"matchAttribute": PCIE_ROOT}]),
            "DeviceConstraint",
            f"matchAttribute: {PCIE_ROOT}",
        ),
        (gpus(7), "DevicesBusy", "stop or wait for default/held"),
        (gpus(1, BEYOND_SNUG), "ClaimUnchecked", "? default/p cannot be judged"),
        (gpus(1, name="other"), "ClaimUnchecked", "ResourceClaimTemplate t was not found"),
    ],
    ids=["too many", "selector", "constraint", "busy", "unchecked", "no template"],
)
def test_explain_names_what_is_in_the_way(ask, wanted, reason, words):
    cluster = [*classes(), *dra_node("a"), *running("held", "a", named(0, 2))]
    answer, text = ask("explain", cluster, [wanted, claimant("p", "t")])
    (verdict,) = answer["pods"]
    assert (verdict["fits"], verdict["rejected"][0]["reason"]) == ([], reason)
    assert words in text


def test_a_gang_with_a_compute_domain(ask):
    domain = {
        "apiVersion": "resource.nvidia.com/v1beta1",
        "kind": "ComputeDomain",
        "metadata": {"name": "d"},
        "spec": {"channel": {"resourceClaimTemplate": {"name": "channel"}}},
    }
    channels = classes()[2]
    channels["metadata"]["name"] = "compute-domain-default-channel.nvidia.com"
    members = claimants(2, "t", "channel")
    for each in members:
        each["metadata"]["annotations"] |= {
            "snug.scheduler/gang": "g",
            "snug.scheduler/gang-size": "2",
        }
    cluster = [*classes(), channels, *dra_node("a"), *dra_node("b")]
    answer, text = ask("explain", cluster, [domain, gpus(2), *members])
    assert "fits on 2 nodes" in text
    assert answer["pods"][0]["placement"]["devices"][-1] == f"{DOMAIN_DRIVER}/channel-0"
    plan, _ = ask(
        "plan",
        [*classes(), channels, pool("g5.48xlarge"), *member("a")],
        [domain, gpus(2), *members],
    )
    assert (len(plan["newNodes"]), plan["unplaced"]) == (1, [])

    answer, text = ask("explain", cluster, [gpus(2), *members])
    assert not answer["gangs"][0]["fits"]
    assert "a claim of its pods cannot be judged" in text


def test_a_node_with_a_plugin_and_slices_is_reported_everywhere(ask):
    twice = dra_node("a")
    twice[0]["status"]["allocatable"][GPU] = twice[0]["status"]["capacity"][GPU] = "8"
    cluster, manifest = [*classes(), *twice], [gpus(1), claimant("p", "t")]
    for command in ("explain", "plan", "audit", "nodes"):
        _, text = ask(command, cluster, manifest if command in ("explain", "plan") else ())
        assert "both a device plugin and a DRA driver offer its GPUs" in text, command
    assert ask("plan", cluster, manifest)[0]["existing"] == []


def test_nodes_shows_who_holds_which_devices(ask):
    cluster = [*classes(), *dra_node("a"), *running("held", "a", [*named(4, 6), "nic-2"])]
    _, lone_claim = running("gone", "a", named(0))
    answer, text = ask("nodes", [*cluster, lone_claim])
    (seen,) = answer["nodes"]
    assert (seen["dra"], seen["links"], seen["basis"]) == (True, "annotation", "enforced")
    assert [(h["gpus"], h["basis"]) for h in seen["holders"]] == [([4, 6], "enforced")]
    assert f"5 of 8 {GPU} free" in text
    assert "[0# 2.] [1. 3.] [4# 6#]" in text
    assert f"1 of 2 {NIC_DRIVER}" in text


def test_audit_counts_claims_and_moves_them(ask):
    cluster = [*classes(), *dra_node("a"), *dra_node("b"), gpus(8, name="all")]
    cluster += running("split", "a", named(0, 1), require="nvlink")
    cluster += running("whole", "b", named(0, 2))
    report, _ = ask(
        "audit",
        [*cluster, claimant("waits", "all"), claimant("odd", "odd"), gpus(1, BEYOND_SNUG, "odd")],
    )
    assert (report["gpus"], report["idleGpus"]) == (16, 12)
    assert [each["pod"] for each in report["links"]["poor"]] == ["default/split"]
    assert report["repacking"]["nodesNeeded"] == 1
    pending = {each["pod"]: (each["reason"], each["fitsRepacked"]) for each in report["pending"]}
    assert pending == {
        "default/waits": ("DevicesBusy", True),
        "default/odd": ("ClaimUnchecked", False),
    }


def test_audit_finds_gpus_that_no_claim_can_use(ask):
    paired = template("t", request(GPU_DRIVER, 2), request(NIC_DRIVER))
    held = running("held", "a", [*named(4, 6), "nic-2"], spec=paired["spec"]["spec"])
    report, _ = ask("audit", [*classes(), *dra_node("a"), *held])
    assert [(each["reason"], each["gpus"]) for each in report["stranded"]] == [("Claims", 4)]


@pytest.mark.parametrize(
    ("wanted", "count", "require", "types"),
    [
        (gpus(1), 1, "", ["g5.xlarge"]),
        (gpus(4), 3, "", ["g5.12xlarge"] * 3),
        (gpus(2), 5, "nvlink", ["p4d.24xlarge"] * 2),
        (gpus(1, MEMORY % "40Gi"), 9, "", ["p4d.24xlarge"] * 2),
        (gpus(1, PRODUCT % "NVIDIA A100-SXM4-40GB"), 1, "", ["p4d.24xlarge"]),
        (gpus(1, PRODUCT % "NVIDIA H100 80GB HBM3"), 1, "", ["p5.4xlarge"]),
    ],
    ids=["one", "several", "linked", "memory", "product with dashes", "product with spaces"],
)
def test_plan_from_zero_goes_by_the_catalog(ask, wanted, count, require, types):
    choice = pool("m5.large", "g5.xlarge", "g5.12xlarge", "p4d.24xlarge", "p5.4xlarge")
    if "40Gi" in str(wanted):
        choice["pools"][0]["instanceTypes"].remove("p5.4xlarge")
    plan, text = ask(
        "plan", [choice], [*classes(), wanted, *claimants(count, "t", require=require)]
    )
    assert (bought(plan), plan["unplaced"]) == (types, [])
    assert "pool gpu: its GPUs are taken to come through DRA" in text


@pytest.mark.parametrize(
    ("wanted", "reason"),
    [
        (gpus(9), "DevicesAbsent"),
        (gpus(1, BEYOND_SNUG), "ClaimUnchecked"),
        (
            gpus(1, f"device.attributes['{GPU_DRIVER}'].driverVersion.major() > 500"),
            "ClaimUnchecked",
        ),
        (
            template("t", request(GPU_DRIVER, 2), constraints=[{"matchAttribute": PCIE_ROOT}]),
            "ClaimUnchecked",
        ),
        (template("t", request(GPU_DRIVER), request(NIC_DRIVER)), "DevicesAbsent"),
        (template("t", request("absent.example.com")), "ClaimUnchecked"),
        (gpus(1, name="other"), "ClaimUnchecked"),
    ],
    ids=["too many", "selector", "unknown value", "unknown root", "NIC", "no class", "no template"],
)
def test_plan_buys_nothing_for_what_it_cannot_vouch_for(ask, wanted, reason):
    cluster = [*classes(), pool("m5.large", "p4d.24xlarge")]
    plan, _ = ask("plan", cluster, [wanted, claimant("p", "t")])
    assert plan["newNodes"] == []
    assert [each["reason"] for each in plan["unplaced"][0]["reasons"]] == [reason]


def test_a_device_plugin_elsewhere_speaks_against_dra_and_a_label_for_it(ask):
    cluster, manifest = [*classes(), node("plain", MACHINE)], [gpus(1), claimant("p", "t")]
    plan, text = ask("plan", [*cluster, pool("g5.xlarge")], manifest)
    assert plan["newNodes"] == []
    assert "taken to come from a device plugin" in text
    labelled = pool("g5.xlarge", labels={"nvidia.com/dra-kubelet-plugin": "true"})
    plan, _ = ask("plan", [*cluster, labelled], manifest)
    assert (bought(plan), plan["warnings"]) == (["g5.xlarge"], [])


@pytest.mark.parametrize(
    ("requests", "each_takes"),
    [
        ([request(GPU_DRIVER, 2)], 4),
        ([request(GPU_DRIVER, 2), request(NIC_DRIVER)], 2),
        ([request(GPU_DRIVER), request(DOMAIN_DRIVER)], 1),
    ],
    ids=["GPUs", "NICs", "a channel"],
)
def test_plan_gives_new_nodes_the_devices_of_a_running_one(ask, requests, each_takes):
    cluster = [*classes(), pool("g5.48xlarge"), *member("a")]
    pods = claimants(3 * each_takes, "t", require="nvlink")
    plan, _ = ask("plan", cluster, [template("t", *requests), *pods])
    assert [len(entry["placements"]) for entry in plan["newNodes"]] == [each_takes] * 2
    assert plan["unplaced"] == []


def test_plan_counts_plain_requests_claims_and_daemon_sets_together(ask):
    sample = claimant("d", "t")
    daemon = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "d", "namespace": "default"},
        "spec": {
            "selector": {"matchLabels": {"a": "d"}},
            "template": {"metadata": {"labels": {"a": "d"}}, "spec": sample["spec"]},
        },
    }
    pods = [*claimants(3, "t"), *(pod(f"q{i}", 1) for i in range(4))]
    plan, _ = ask("plan", [*classes(), gpus(1), pool("g5.12xlarge"), daemon], pods)
    assert (len(plan["newNodes"]), plan["unplaced"]) == (3, [])


def test_pods_that_share_a_claim_get_one_node(ask):
    shared = resource("ResourceClaim", "one", gpus(1)["spec"]["spec"])
    plan, _ = ask("plan", [*classes(), pool("g5.xlarge")], [shared, *claimants(3, "=one")])
    assert [len(entry["placements"]) for entry in plan["newNodes"]] == [3]


@pytest.mark.parametrize("published", [0, 1], ids=["no slices", "the GPUs' alone"])
def test_a_node_whose_slices_are_yet_to_come_is_not_bought_again(ask, published):
    manifest = [template("t", request(GPU_DRIVER, 8), request(NIC_DRIVER)), *claimants(2, "t")]
    cluster = [*classes(), pool("g5.48xlarge"), *member("a")]
    plan, _ = ask(
        "plan", [*cluster, *member("b", "2026-03-01T11:58:00Z")[: 1 + published]], manifest
    )
    assert (plan["newNodes"], plan["unplaced"]) == ([], [])
    plan, text = ask("plan", [*cluster, *member("b")[: 1 + published]], manifest)
    assert len(plan["newNodes"]) == 1
    assert ("has published no ResourceSlice" in text) == (published == 0)


def test_the_first_node_of_a_pool_is_awaited_too(ask):
    cluster = [*classes(), pool("g5.48xlarge"), member("a", "2026-03-01T11:58:00Z")[0]]
    plan, _ = ask("plan", cluster, [gpus(8), claimant("p", "t")])
    assert (plan["newNodes"], plan["unplaced"]) == ([], [])


DISTANCE = {"PIX": 0, "PXB": 0, "PHB": 1, "NODE": 2, "SYS": 3}
# Which GPUs share a PCIe switch, a host bridge and a NUMA node. Bridges join 0-2, 1-3 and so on.
TREE = (("PIX", 2), ("NODE", 4), ("SYS", 8))


def wired_node(name, chance):
    """With a few NICs that only the printout's legend locates; and each one's links."""
    machine, gpu_slice, nic_slice, _ = dra_node(name)
    links = {}
    for number in range(chance.randint(2, 5)):
        at, near = chance.randrange(8), chance.choice(["PIX", "PXB", "PHB"])
        found = (next(link for link, size in TREE if gpu // size == at // size) for gpu in range(8))
        links[f"mlx5_{number}"] = [near if link == "PIX" else link for link in found]
    rows = "".join(f"NIC{i} {' '.join(row)}\n" for i, row in enumerate(links.values()))
    legend = "".join(f"NIC{i}: {nic}\n" for i, nic in enumerate(links))
    machine["metadata"]["annotations"][TOPOLOGY] += rows + legend
    nic_slice["spec"]["devices"] = [
        {
            "name": f"nic-{nic}",
            "attributes": {"rdma": {"bool": True}, "rdmaDevice": {"string": nic}},
        }
        for nic in links
    ]
    return [machine, gpu_slice, nic_slice], links


def merits(chosen, nics, links):
    """Less is better: the tier, the farthest GPU from the pod's NICs, and all together."""
    tiers = [MACHINE.meets(chosen, each) for each in ("nvlink", "numa", "")]
    distances = [min(DISTANCE[links[nic][gpu]] for nic in nics) for gpu in chosen]
    return tiers.index(True), max(distances), sum(distances)


def test_gpus_and_nics_are_picked_together_as_brute_force_would(tmp_path):
    chance = random.Random(1)
    cluster, pods, wanted = classes(), [], {}
    for number in range(120):
        name = f"n{number}"
        objects, links = wired_node(name, chance)
        busy, busy_nic = chance.sample(range(8), chance.randint(1, 3)), chance.choice(list(links))
        cluster += objects + running(f"held{number}", name, [*named(*busy), f"nic-{busy_nic}"])
        del links[busy_nic]
        count, nic_count = chance.randint(1, 4), chance.randint(1, min(2, len(links)))
        require = chance.choice(["", "", "nic", "nvlink", "nic,numa"])
        cluster.append(template(name, request(NIC_DRIVER, nic_count), request(GPU_DRIVER, count)))
        spec = {"nodeSelector": {"kubernetes.io/hostname": name}}
        pods.append(claimant(name, name, require=require, spec=spec))
        options = [
            merits(chosen, nics, links)
            for chosen in MACHINE.valid_sets(count, require.replace("nic", ""), busy)
            for nics in itertools.combinations(links, nic_count)
        ]
        allowed = [each for each in options if "nic" not in require or each[1] == 0]
        wanted[f"default/{name}"] = min(allowed, default=None), links

    path = write_cluster(tmp_path / "cluster.yaml", *cluster)
    asked = yaml.safe_dump_all(pods).encode()
    verdicts = snug("explain", "-f", "-", "--cluster", path, "-o", "json", stdin=asked).json()[
        "pods"
    ]
    for verdict in verdicts:
        best, links = wanted[verdict["name"]]
        got = verdict.get("placement")
        nics = [each.split("nic-")[1] for each in got["devices"] if "nic-" in each] if got else []
        assert (merits(got["gpus"], nics, links) if got else None) == best, verdict["name"]
    assert 20 < sum(best is None for best, _ in wanted.values()) < 100


def test_pods_with_claims_are_moved_and_drained_by_their_templates(tmp_path):
    objects = [*classes(), *dra_node("a"), *dra_node("b"), gpus(1), gpus(8, name="all")]
    for on in "ab":
        made, claim = running(f"on-{on}", on, ["gpu-0"])
        made["metadata"]["ownerReferences"] = [
            {"kind": "ReplicaSet", "name": "r", "controller": True}
        ]
        objects += [made, claim]
    path = write_cluster(tmp_path / "dump.yaml", *objects, claimant("big", "all"))
    answer = snug("defrag", "--cluster", path, "-o", "json").json()
    (move,), (start,) = answer["moves"], answer["placements"]
    assert (start["node"], start["gpus"]) == (move["from"], list(range(8)))
    assert move["to"] != move["from"] and move["toGpus"] != move["fromGpus"]
    drain = snug("what-if", "--drain", "a", "--cluster", path, "-o", "json").json()
    assert [(each["to"], len(each["gpus"]), each["reason"]) for each in drain["evicted"]] == [
        ("b", 1, "")
    ]
