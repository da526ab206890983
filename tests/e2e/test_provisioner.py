"""snug-provisioner buys what snugd plans, and nothing twice."""

import pytest
import yaml

from harness.controlplane import SHIPPED_SCHEDULER_CONFIG
from harness.custom import custom, define
from harness.gangs import owned
from harness.objects import GPU, gpus_of, share, write_cluster
from harness.pki import Authority, Secret
from harness.support import ROOT, wait_for
from harness.training_pool import (
    HELD,
    TOLERANT,
    annotations,
    job,
    jobs,
    leave_pending,
    nodes,
    scatter,
    wait_until_bound,
)

pytestmark = pytest.mark.go

BROKEN = {"key": "example.com/broken", "effect": "NoSchedule"}
SIMULATOR = ("--provider", "simulator", "--simulator-gpu-delay", "1h")

CATALOG = yaml.safe_load("""
apiVersion: snug.scheduler/v1
kind: Catalog
metadata: {name: test}
instanceTypes:
  - {name: eight, cpus: 64, memoryMib: 524288, gpus: 8, links: nvlink, price: 10}
  - {name: eight-dear, cpus: 64, memoryMib: 524288, gpus: 8, links: nvlink, price: 14}
  - {name: eight-unpriced, cpus: 64, memoryMib: 524288, gpus: 8, links: nvlink}
pools:
  - name: training
    instanceTypes: [eight, eight-dear, eight-unpriced]
    nodeSelector: {karpenter.sh/nodepool: training}
    taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
""")


def is_launch(request):
    return request.method == "POST" and request.resource in ("nodes", "nodeclaims")


@pytest.fixture
def api(training_api):
    return training_api


@pytest.fixture
def daemon(api, cluster, snugd, tmp_path):
    """A snugd that knows the simulator's pool."""
    catalog = write_cluster(tmp_path / "catalog.yaml", CATALOG)
    config = ROOT / "deploy" / "snugd.yaml"
    return snugd("--config", config, "--kubeconfig", cluster.kubeconfig, "--cluster", catalog)


def test_closed_loop_from_zero_nodes(api, cluster, daemon, provisioner):
    cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)
    cluster.start_controller_manager(["daemonset"])
    names = [api.create(each)["metadata"]["name"] for each in jobs(3)]
    flags = ("--provider", "simulator", "--simulator-gpu-delay", "5s")

    # It dies having bought one node, and without having heard so.
    running = provisioner()
    first = running.proxy.hold_reply(is_launch)
    running.start(daemon, *flags)
    first.wait_until_reached()
    running.crash()
    first.open()
    assert GPU not in nodes(api)["snug-1"]["status"]["allocatable"]

    running.start(daemon, *flags)
    bound = wait_until_bound(api, names)
    running.settle()
    assert sorted(each["spec"]["nodeName"] for each in bound) == ["snug-1", "snug-2", "snug-3"]
    assert all(gpus_of(each) == list(range(8)) for each in bound)
    assert len(nodes(api)) == 3
    for each in nodes(api).values():
        assert each["metadata"]["labels"]["snug.scheduler/simulated"] == "true"
        assert HELD in annotations(each)

    # A node that falls to the placeholder is released, and serves the next pod without a launch.
    freed = bound[0]["spec"]["nodeName"]
    api.delete_pod(names[0])
    wait_for(lambda: HELD not in annotations(nodes(api)[freed]), "the release")
    wait_for(lambda: any(p["spec"].get("nodeName") == freed for p in api.pods()), "the placeholder")
    api.create(job("next"))
    assert wait_until_bound(api, ["next"])[0]["spec"]["nodeName"] == freed
    running.settle()
    assert [HELD in annotations(each) for each in nodes(api).values()] == [True] * 3
    assert len(running.proxy.seen(is_launch)) == 3


def test_shares_get_one_node_and_its_placeholder_is_evicted(
    api, cluster, snugd, provisioner, tmp_path
):
    catalog = write_cluster(tmp_path / "catalog.yaml", CATALOG)
    config = ROOT / "deploy" / "snugd.yaml"
    daemon = snugd(
        "--config", config, "--kubeconfig", cluster.kubeconfig, "--cluster", catalog, "--evict"
    )
    cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)
    cluster.start_controller_manager(["daemonset"])
    names = [api.create(share(f"s{i}", 50, spec=TOLERANT))["metadata"]["name"] for i in range(10)]
    running = provisioner().start(daemon, "--provider", "simulator", "--simulator-gpu-delay", "1s")
    assert {each["spec"]["nodeName"] for each in wait_until_bound(api, names)} == {"snug-1"}
    running.settle()
    assert [HELD in annotations(each) for each in nodes(api).values()] == [True]


def test_it_shows_snugd_its_certificate(api, cluster, snugd, provisioner, tmp_path):
    ours, namesake = Authority(tmp_path, "ours"), Authority(tmp_path, "ours")
    served = Secret(tmp_path / "snugd", ours.issue("snugd"), ours)
    shown = Secret(tmp_path / "provisioner", namesake.issue("provisioner"), ours)
    catalog = write_cluster(tmp_path / "catalog.yaml", CATALOG)
    daemon = snugd("--kubeconfig", cluster.kubeconfig, "--cluster", catalog, *served.flags)
    leave_pending(api, job("first"))
    tls = ("--tls-ca", shown.ca, "--tls-cert", shown.certificate, "--tls-key", shown.key)
    provisioner().start(daemon, *SIMULATOR, *tls).says("round failed", "Unavailable")
    assert not nodes(api)
    shown.update(ours.issue("provisioner"), ours)
    wait_for(lambda: nodes(api), "a launch")


def test_it_shows_snugd_its_token_as_that_rotates(api, cluster, snugd, provisioner, tmp_path):
    ours = Authority(tmp_path, "ours")
    served = Secret(tmp_path / "snugd", ours.issue("snugd"), ours)
    catalog = write_cluster(tmp_path / "catalog.yaml", CATALOG)
    daemon = snugd("--kubeconfig", cluster.kubeconfig, "--cluster", catalog, *served.flags)
    leave_pending(api, job("first"))
    token = tmp_path / "token"
    token.write_text("expired")
    running = provisioner().start(daemon, *SIMULATOR, "--tls-ca", ours.file, "--token-file", token)
    running.says("round failed", "does not accept the token")
    assert not nodes(api)
    token.write_text(cluster.token_of("snug-provisioner"))
    wait_for(lambda: nodes(api), "a launch")


def test_a_launch_that_lands_late_buys_nothing(api, daemon, provisioner):
    leave_pending(api, *jobs(2))
    running = provisioner()
    late = running.proxy.hold(is_launch, status=504)
    running.proxy.swallow_reply(is_launch)
    running.start(daemon, *SIMULATOR).says("launched", "snug-2")
    late.open()
    wait_for(lambda: running.proxy.seen(is_launch)[0].status, "the late request")
    running.settle()
    assert [request.status for request in running.proxy.seen(is_launch)] == [409, 201, 201]
    assert list(nodes(api)) == ["snug-1", "snug-2"]


def test_two_replicas_that_both_act_buy_once(api, daemon, provisioner):
    leave_pending(api, *jobs(6))
    replicas = [provisioner(), provisioner()]
    gates = [replica.proxy.hold(is_launch) for replica in replicas]
    for replica, gate in zip(replicas, gates, strict=True):
        replica.start(daemon, *SIMULATOR)
        gate.wait_until_reached()
    for gate in gates:
        gate.open()
    wait_for(lambda: len(nodes(api)) >= 6, "the nodes")
    for replica in replicas:
        replica.settle()
    assert len(nodes(api)) == 6


def test_only_the_leader_works(api, daemon, provisioner):
    leader = provisioner().start(daemon, *SIMULATOR, "--leader-elect=true")
    leader.says("provisioning")
    standby = provisioner().start(daemon, *SIMULATOR, "--leader-elect=true")
    wait_for(lambda: standby.proxy.seen(lambda r: "/leases/" in r.path), "its campaign")
    leave_pending(api, job("first"))
    leader.says("launched")
    assert standby.rounds() == 0
    leader.stop()

    # The name of a deleted node is not used again.
    api.delete_node("snug-1")
    assert standby.says("launched")[0]["name"] == "snug-2"


def test_the_cap_holds_across_a_restart(api, daemon, provisioner):
    leave_pending(api, *jobs(3))
    flags = (*SIMULATOR, "--max-hourly-spend", "25")
    running = provisioner().start(daemon, *flags)
    running.says("not launching", "10 an hour on top of 20 would pass the cap of 25")
    running.crash()
    running.start(daemon, *flags).settle()
    assert list(nodes(api)) == ["snug-1", "snug-2"]

    api.delete_node("snug-1")
    running.says("launched", "snug-3")
    running.settle()
    assert list(nodes(api)) == ["snug-2", "snug-3"]


def gang(size):
    marks = {"gang": "all", "gang-size": str(size), "within": "karpenter.sh/nodepool"}
    marks = {f"snug.scheduler/{key}": value for key, value in marks.items()}
    return [job(f"gang-{i}", annotations=marks) for i in range(size)]


def test_a_gang_is_bought_for_once_it_is_whole_and_only_once(api, cluster, daemon, provisioner):
    cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)
    *first, last = gang(3)
    for each in first:
        api.create(each)
    running = provisioner().start(daemon, "--provider", "simulator", "--simulator-gpu-delay", "2s")
    running.says("no node can be launched", "2 of 3 pods exist")
    assert not nodes(api)
    api.create(last)
    bound = wait_until_bound(api, [f"gang-{i}" for i in range(3)])
    running.settle()
    assert sorted(each["spec"]["nodeName"] for each in bound) == ["snug-1", "snug-2", "snug-3"]
    assert len(running.proxy.seen(is_launch)) == 3


def test_a_gang_waits_for_its_starting_nodes_across_a_restart(api, daemon, provisioner):
    leave_pending(api, *gang(3))
    running = provisioner().start(daemon, *SIMULATOR)
    running.says("launched", "snug-3")
    running.crash()
    running.start(daemon, *SIMULATOR).settle()
    assert list(nodes(api)) == ["snug-1", "snug-2", "snug-3"]


def test_workers_that_come_after_their_leader_get_nodes_with_it(api, request, provisioner):
    lws = "leaderworkerset.sigs.k8s.io/"
    labels = {lws + "name": "llm", lws + "group-index": "0", lws + "worker-index": "0"}
    marks = {lws + "size": "2", lws + "exclusive-topology": "karpenter.sh/nodepool"}
    version, kind = "leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"
    define(api, version, kind)
    spec = {"leaderWorkerTemplate": {"size": 2, "workerTemplate": {"spec": job("")["spec"]}}}
    metadata = {"namespace": "default", "annotations": marks}
    api.create(custom(version, kind, "llm", metadata=metadata, spec=spec))
    leave_pending(api, owned(job("llm-0", labels=labels, annotations=marks), "StatefulSet", "llm"))
    # Started after the CRD, snugd reads it at once.
    running = provisioner().start(request.getfixturevalue("daemon"), *SIMULATOR)
    running.says("launched", "snug-2")
    running.settle()
    launched_for = [
        annotations(each)["snug.scheduler/launched-for"] for each in nodes(api).values()
    ]
    assert launched_for == [api.pod("llm-0")["metadata"]["uid"]] * 2


def test_the_cap_never_splits_a_gang(api, daemon, provisioner):
    leave_pending(api, *gang(3))
    running = provisioner().start(daemon, *SIMULATOR, "--max-hourly-spend", "25")
    running.says("not launching", "30 an hour")
    assert not nodes(api)


def test_it_falls_back_but_never_to_an_unknown_price_under_a_cap(api, daemon, provisioner):
    leave_pending(api, job("first"))
    capped = (*SIMULATOR, "--max-hourly-spend", "1000")
    running = provisioner().start(daemon, *capped, "--simulator-sold-out", "eight")
    assert running.says("launched")[0]["instanceType"] == "eight-dear"
    running.stop()

    leave_pending(api, job("second"))
    running.start(daemon, *capped, "--simulator-sold-out", "eight,eight-dear")
    running.says("not launching", "price of eight-unpriced is unknown")
    running.stop()
    running.start(daemon, *SIMULATOR, "--simulator-sold-out", "eight,eight-dear")
    assert running.says("launched", "snug-2")[0]["pricePerHour"] == "unknown"
    running.stop()

    leave_pending(api, job("third"))
    running.start(daemon, *capped).says("not launching", "price of snug-2 is unknown")
    assert len(nodes(api)) == 2


def test_a_dry_run_writes_nothing(api, daemon, provisioner):
    leave_pending(api, *jobs(2))
    running = provisioner().start(daemon, *SIMULATOR, "--dry-run", "--leader-elect=true")
    running.says("would launch", "job-1")
    running.settle()
    assert len(running.records("would launch")) == 2
    assert {request.method for request in running.proxy.requests} == {"GET"}


def test_by_default_only_what_karpenter_would_leave(api, daemon, provisioner):
    api.delete("/apis/apps/v1/namespaces/default/daemonsets/placeholder")
    scatter(api)
    leave_pending(api, job("whole"))
    running = provisioner().start(daemon, *SIMULATOR)
    running.says("left to Karpenter", "whole")

    leave_pending(api, job("linked", 2, "nvlink"))
    running.says("launched")
    running.settle()
    (launch,) = running.records("launched")
    assert (launch["pods"], launch["karpenterGaps"]) == (["default/linked"], ["LinkDemand"])
    running.stop()

    running.start(daemon, *SIMULATOR, "--all-pods")
    assert running.says("launched", "snug-2")[0]["zone"] == ""
    running.settle()
    assert len(nodes(api)) == 3


def test_a_marked_pod_that_takes_anothers_place_gets_a_node_too(api, daemon, provisioner):
    leave_pending(api, job("small", requests={"cpu": "1"}))
    running = provisioner().start(daemon, *SIMULATOR)
    running.says("launched")
    leave_pending(api, job("large", requests={"cpu": "60"}))
    running.says("launched", "snug-2")
    running.settle()
    assert len(nodes(api)) == 2


def test_it_stops_buying_nodes_that_are_of_no_use(api, daemon, provisioner):
    leave_pending(api, job("unlucky"))
    running = provisioner().start(daemon, *SIMULATOR)
    for name in ("snug-1", "snug-2"):
        running.says("launched", name)
        api.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": [BROKEN]}})
    running.says("not launching", "[snug-1 snug-2] were launched for it in vain")
    assert len(nodes(api)) == 2
    api.request("DELETE", "/api/v1/nodes/snug-1")
    running.settle()
    assert len(nodes(api)) == 1
