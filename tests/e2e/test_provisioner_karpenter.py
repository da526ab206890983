"""snug-provisioner launches through NodeClaims, beside a Karpenter that buys too."""

import pytest

from harness.blind_karpenter import (
    CLAIMS,
    POOL,
    POOLS,
    TYPE,
    BlindKarpenter,
    allowed,
    install_crds,
)
from harness.controlplane import SHIPPED_SCHEDULER_CONFIG
from harness.objects import GPU
from harness.support import ROOT, wait_for
from harness.training_pool import (
    HELD,
    annotations,
    job,
    jobs,
    leave_pending,
    nodes,
    scatter,
    wait_until_bound,
)

pytestmark = pytest.mark.go

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
KARPENTER = ("--provider", "karpenter")


def node_pool(name, types, *requirements):
    spec = {
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "gpu"},
        "requirements": [{"key": TYPE, "operator": "In", "values": types}, *requirements],
        "taints": [{"key": GPU, "effect": "NoSchedule"}],
        "startupTaints": [{"key": "example.com/warming", "effect": "NoSchedule"}],
        "expireAfter": "48h",
    }
    template = {"metadata": {"labels": {"use": name}, "annotations": {"owner": "ml"}}, "spec": spec}
    hashes = {"karpenter.sh/nodepool-hash": "123", "karpenter.sh/nodepool-hash-version": "v3"}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name, "annotations": hashes},
        "spec": {"template": template},
    }


def claims(api):
    return {each["metadata"]["name"]: each for each in api.get(CLAIMS)["items"]}


@pytest.fixture
def karpenter_api(training_api):
    api = training_api
    install_crds(api)
    api.post(POOLS, node_pool("training", ["p4d.24xlarge", "p4de.24xlarge"]))
    yield api
    api.delete(CLAIMS)
    api.delete(POOLS)


def test_beside_a_priority_blind_provisioner(karpenter_api, cluster, snugd, provisioner):
    api = karpenter_api
    api.post(POOLS, node_pool("serving", ["g5.12xlarge"]))
    daemon = snugd("--config", ROOT / "deploy" / "snugd.yaml", "--kubeconfig", cluster.kubeconfig)
    cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)
    cluster.start_controller_manager(["daemonset"])
    pods = [*jobs(2), *(job(f"serve-{i}", 4, pool="serving") for i in range(2))]

    # It has the first look at all of the pods, and at later ones it races.
    running = provisioner().start(daemon, *KARPENTER)
    for each in pods:
        api.create(each)
    running.says("left to Karpenter", "serve-1")
    with BlindKarpenter(api, sold_out=["p4d.24xlarge"]).running() as blind:
        pods += map(api.create, [job("job-late"), job("serve-late", 4, pool="serving")])
        wait_until_bound(api, [each["metadata"]["name"] for each in pods])
        running.settle()

    bought = [
        (claim["metadata"]["name"].split("-")[0], *allowed(claim["spec"], TYPE))
        for claim in blind.bought
    ]
    assert sorted(bought) == [("blind", "g5.12xlarge")] * 3 + [("snug", "p4de.24xlarge")] * 3
    assert {claim["metadata"]["name"] for claim in blind.bought} == set(claims(api))
    assert blind.refused, "the cheaper type was never tried"

    def held():
        everything = {**nodes(api), **claims(api)}
        return {name for name, each in everything.items() if DO_NOT_DISRUPT in annotations(each)}

    ours = {name for name in claims(api) if name.startswith("snug-")}
    assert held() == ours | {f"ip-{name}" for name in ours}
    freed = api.pod("job-0")["spec"]["nodeName"]
    api.delete_pod("job-0")
    wait_for(lambda: freed not in held(), "the release")
    assert len(held()) == 4


def test_a_node_claim_is_the_pools_narrowed_to_the_plan(karpenter_api, cluster, snugd, provisioner):
    api = karpenter_api
    api.delete(f"{POOLS}/training")
    wanted = node_pool(
        "training",
        ["p4de.24xlarge", "p4d.24xlarge"],
        {"key": "karpenter.k8s.aws/instance-family", "operator": "Exists", "minValues": 2},
        {"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["zone-a"]},
        {"key": "karpenter.k8s.aws/instance-ebs-bandwidth", "operator": "Gt", "values": ["9"]},
        {"key": "team", "operator": "In", "values": ["red", "blue"]},
        {"key": "site", "operator": "In", "values": ["lab"]},
    )
    pool = api.post(POOLS, wanted)
    ours = job("ours", requests={"cpu": "3"})
    ours["spec"]["nodeSelector"]["team"] = "blue"
    # Karpenter will buy for this one, so the claim must not be sized for it.
    leave_pending(api, ours, job("theirs", 0, requests={"cpu": "20"}))
    running = provisioner().start(snugd("--kubeconfig", cluster.kubeconfig), *KARPENTER)
    assert running.says("launched")[0]["karpenterGaps"] == ["DisplacedDaemonSet"]
    running.settle()

    (claim,) = claims(api).values()
    labels = {
        POOL: "training",
        "karpenter.k8s.aws/ec2nodeclass": "gpu",
        "use": "training",
        "team": "blue",
        "site": "lab",
    }
    assert claim["metadata"]["labels"] == {**labels, "snug.scheduler/launch": "1"}
    assert annotations(claim) == {
        **annotations(pool),
        "owner": "ml",
        DO_NOT_DISRUPT: "true",
        HELD: "true",
        "snug.scheduler/offering": "p4d.24xlarge,zone-a,on-demand",
        "snug.scheduler/price-per-hour": "21.957642",
        "snug.scheduler/launched-for": api.pod("ours")["metadata"]["uid"],
    }
    (owner,) = claim["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["uid"]) == ("NodePool", pool["metadata"]["uid"])
    spec, template = claim["spec"], wanted["spec"]["template"]["spec"]
    for field in ("nodeClassRef", "taints", "startupTaints", "expireAfter"):
        assert spec[field] == template[field]
    for key, value in {
        **labels,
        TYPE: "p4d.24xlarge",
        "topology.kubernetes.io/zone": "zone-a",
        "karpenter.sh/capacity-type": "on-demand",
    }.items():
        assert allowed(spec, key) == [value]
    assert not any("minValues" in requirement for requirement in spec["requirements"])
    assert spec["resources"]["requests"] == {"cpu": "3", GPU: "8", "pods": "1"}


def test_it_waits_until_snugd_has_seen_its_launches(karpenter_api, proxy, snugd, provisioner):
    api = karpenter_api
    daemon = snugd("--kubeconfig", proxy.kubeconfig)
    proxy.wait_for_watch("nodeclaims")
    running = provisioner()
    with proxy.holding_events("nodeclaims"):
        leave_pending(api, job("first"))
        running.start(daemon, *KARPENTER).says("waiting for snugd to see a launch")
        running.crash()
        leave_pending(api, job("second"))
        running.start(daemon, *KARPENTER).settle()
        assert list(claims(api)) == ["snug-1"]
    running.says("launched", "snug-2")
    running.settle()
    assert list(claims(api)) == ["snug-1", "snug-2"]


def test_karpenter_goes_first_and_its_claims_count(karpenter_api, proxy, snugd, provisioner):
    """Karpenter counts on the scattered GPUs for one pod, and buys a node that holds all four."""
    api = karpenter_api
    api.delete("/apis/apps/v1/namespaces/default/daemonsets/placeholder")
    scatter(api)
    leave_pending(api, *(job(f"linked-{i}", 2, "nvlink") for i in range(4)))
    daemon = snugd("--kubeconfig", proxy.kubeconfig)
    running = provisioner().start(daemon, *KARPENTER, "--head-start=1h")
    running.settle()
    running.stop()

    proxy.wait_for_watch("nodeclaims")
    with proxy.holding_events("nodeclaims"):
        theirs = BlindKarpenter(api).claim(api.get(f"{POOLS}/training"), "p4d.24xlarge")
        running.start(daemon, *KARPENTER).says("waiting for snugd to see a launch", theirs)
    running.settle()
    assert list(claims(api)) == [theirs]
