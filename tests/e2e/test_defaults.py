"""What the files in deploy/ do as they are shipped, through the extender and the plugin alike."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness.controlplane import SHIPPED_SCHEDULER_CONFIG
from harness.machines import BRIDGED_PAIRS_8, NVSWITCH_8, PCIE_SWITCHES_8
from harness.objects import GPU, PERCENT, TOPOLOGY, gpus_of, holder, node, pod, share
from harness.support import ROOT, snug_program, wait_for

ZONE = "topology.kubernetes.io/zone"
PODS = "/api/v1/namespaces/default/pods"


def priority(value, **spec):
    return {"priorityClassName": f"p{value}", "terminationGracePeriodSeconds": 0, **spec}


@pytest.fixture
def api(cluster):
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    for value in (10, 20, 100, 1000):
        cluster.api.create({**kind, "metadata": {"name": f"p{value}"}, "value": value})
    return cluster.api


@pytest.fixture(params=["extender", pytest.param("plugin", marks=pytest.mark.go)])
def start(request, cluster, snugd, tmp_path):
    def run(scheduler_name="default-scheduler"):
        daemon = snugd(
            "--config", ROOT / "deploy" / "snugd.yaml", "--kubeconfig", cluster.kubeconfig
        )
        is_plugin = request.param == "plugin"
        shipped = ROOT / "deploy" / "plugin-config.yaml" if is_plugin else SHIPPED_SCHEDULER_CONFIG
        config = yaml.safe_load(shipped.read_text())
        config["profiles"][0]["schedulerName"] = scheduler_name
        config["leaderElection"] = {"leaderElect": False}
        if is_plugin:
            config["profiles"][0]["pluginConfig"][0]["args"]["address"] = daemon.grpc_address
            cluster.start_scheduler(config, program=snug_program("snug-scheduler"))
        else:
            (tmp_path / "scheduler.yaml").write_text(yaml.safe_dump(config))
            cluster.start_scheduler_from(tmp_path / "scheduler.yaml", daemon.http_port)

    return run


def create_all(api, objects):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(api.create, objects))


def node_of(api, name, timeout=60):
    return wait_for(lambda: api.pod(name)["spec"].get("nodeName"), f"{name} to be bound", timeout)


def names(api):
    return {each["metadata"]["name"] for each in api.pods()}


def event(api, name, reason):
    def find():
        events = api.get("/api/v1/namespaces/default/events")["items"]
        about = (e for e in events if e["involvedObject"]["name"] == name)
        return next((e["message"] for e in about if e["reason"] == reason), None)

    return wait_for(find, f"a {reason} event on {name}", 60)


def test_preemption_finds_the_only_linked_node_among_many(api, start):
    # Left to itself kube-scheduler would offer 100 of the 300, so five tries pass once in 243.
    create_all(api, (node(f"n{i}", PCIE_SWITCHES_8 if i else NVSWITCH_8) for i in range(300)))
    create_all(api, (holder(f"h{i}", f"n{i}", range(8), spec=priority(10)) for i in range(300)))
    api.delete_pod("h0")
    for attempt in range(5):
        api.create(holder(f"low{attempt}", "n0", range(8), spec=priority(10)))
        if attempt == 0:
            start()
        api.create(pod(f"urgent{attempt}", 8, "nvlink", spec=priority(1000)))
        assert node_of(api, f"urgent{attempt}") == "n0"
        api.delete_pod(f"urgent{attempt}")
    assert len(api.pods()) == 299


def test_a_pod_preempts_where_free_gpus_are_not_linked(api, start):
    api.create(node("n", BRIDGED_PAIRS_8))
    for gpu in (0, 1, 4, 5):
        api.create(holder(f"h{gpu}", "n", [gpu], spec=priority(10 if gpu == 4 else 20)))
    start()
    api.create(pod("urgent", 2, "nvlink", spec=priority(1000)))
    assert node_of(api, "urgent") == "n"
    assert gpus_of(api.pod("urgent")) == [4, 6]
    assert names(api) == {"h0", "h1", "h5", "urgent"}


def test_a_pod_preempts_the_share_that_blocks_a_whole_gpu(api, start):
    api.create(node("n", NVSWITCH_8, allocatable={PERCENT: "800"}))
    api.create(share("small", 10, ("n", 3), spec=priority(10)))
    start()
    api.create(pod("urgent", 8, spec=priority(1000)))
    assert node_of(api, "urgent") == "n"
    assert names(api) == {"urgent"}


def test_a_gpu_pod_preempts_another_schedulers_pod_without_gpus(api, start):
    api.create(node("n", NVSWITCH_8))
    api.create(pod("batch", requests={"cpu": "60"}, spec=priority(10, nodeName="n")))
    start("snug")
    api.create(pod("urgent", 8, requests={"cpu": "48"}, spec=priority(1000, schedulerName="snug")))
    assert node_of(api, "urgent") == "n"
    assert names(api) == {"urgent"}


def test_a_pod_stuck_in_terminating_holds_no_preemptor_up(api, start):
    """Three ways to wait for such a pod, side by side, since each takes half a minute."""

    def stubborn(name, on, gpus, value):
        made = holder(name, on, gpus, spec=priority(value))
        made["metadata"]["finalizers"] = ["example.com/never"]
        api.create(made)

    for pool in ("victim", "senior"):
        for name in (f"{pool}-a", f"{pool}-b"):
            api.create(node(name, NVSWITCH_8, labels={"pool": pool}))
        api.create(holder(f"{pool}-other", f"{pool}-b", range(8), spec=priority(20)))
    # It is chosen as the victim, so its preemptor is nominated and may not preempt again.
    stubborn("victim", "victim-a", range(8), 10)
    # It outranks its preemptor and was leaving anyway, so nobody is nominated.
    stubborn("senior", "senior-a", range(7), 1000)
    api.create(holder("junior", "senior-a", [7], spec=priority(10)))
    # It is evicted for the sake of links.
    api.create(node("links", BRIDGED_PAIRS_8, labels={"pool": "links"}))
    stubborn("evicted", "links", [0], 10)
    for gpu, value in ((1, 20), (4, 100), (5, 100)):
        api.create(holder(f"links{gpu}", "links", [gpu], spec=priority(value)))

    try:
        start()
        api.request("DELETE", f"{PODS}/senior")
        for pool, gpus, value in (("victim", 8, 1000), ("senior", 1, 100), ("links", 2, 1000)):
            spec = priority(value, nodeSelector={"pool": pool})
            api.create(pod(f"for-{pool}", gpus, "nvlink", spec=spec))
        assert node_of(api, "for-victim", 90) == "victim-b"
        assert node_of(api, "for-senior", 90) == "senior-a"
        assert node_of(api, "for-links", 90) == "links"
        assert gpus_of(api.pod("for-links")) == [1, 3]
        assert "default/victim is stuck in Terminating" in event(
            api, "for-victim", "NominationCleared"
        )
        assert {"senior-other", "links4", "links5"} <= names(api)
    finally:
        for name in ("victim", "senior", "evicted"):
            api.patch(f"{PODS}/{name}", {"metadata": {"finalizers": None}})


def test_replicas_take_two_nodes_in_two_zones_and_no_more(api, cluster, start):
    create_all(api, (node(f"n{i}", NVSWITCH_8, labels={ZONE: f"z{i // 2}"}) for i in range(6)))
    start()
    labels = {"app": "chat"}
    template = {"metadata": {"labels": labels}, "spec": pod("", 1)["spec"]}
    spec = {"replicas": 6, "selector": {"matchLabels": labels}, "template": template}
    api.create(
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "chat"}, "spec": spec}
    )
    cluster.start_controller_manager(["replicaset"])
    wait_for(lambda: len(api.pods()) == 6, "the replicas", 60)
    used = {node_of(api, name) for name in names(api)}
    assert len(used) == len({int(name[1:]) // 2 for name in used}) == 2


def test_of_equal_nodes_the_one_with_the_image_wins(api, start):
    nodes = [node(f"n{i}", NVSWITCH_8) for i in range(8)]
    nodes[5]["status"]["images"] = [{"names": ["r.example/ml/llm:1"], "sizeBytes": 20 * 2**30}]
    create_all(api, nodes)
    start()
    made = pod("p", 2)
    made["spec"]["containers"][0]["image"] = "r.example/ml/llm:1"
    api.create(made)
    assert node_of(api, "p") == "n5"


def test_a_demand_waits_for_a_node_that_snug_can_vouch_for(api, start):
    printout = {TOPOLOGY: BRIDGED_PAIRS_8.printout()}
    api.create(
        node("mixed", annotations=printout, allocatable={GPU: "4", "nvidia.com/mig-1g.5gb": "28"})
    )
    start()
    api.create(pod("pair", 2, "nvlink"))
    assert "in MIG mode, and snug cannot tell which" in event(api, "pair", "FailedScheduling")
    api.create(node("whole", BRIDGED_PAIRS_8))
    assert node_of(api, "pair") == "whole"
