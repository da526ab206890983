"""Gangs that other systems declare, behind a real kube-scheduler in the shipped set-up."""

import json

import pytest

from harness.custom import custom, define
from harness.gangs import owned
from harness.machines import NVSWITCH_8
from harness.objects import gpus_of, node, pod
from harness.support import ROOT, wait_for

KUEUE = "kueue.x-k8s.io/"
LWS = "leaderworkerset.sigs.k8s.io/"
COSCHEDULING = "scheduling.x-k8s.io/v1alpha1"
VOLCANO = "scheduling.volcano.sh/v1beta1"
PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture
def api(cluster):
    """Two racks of two nodes."""
    for name in ("a0", "b0", "a1", "b1"):
        cluster.api.create(node(name, NVSWITCH_8, labels={"rack": name[0]}))
    return cluster.api


@pytest.fixture
def start(cluster, snugd):
    def started(kubeconfig=None):
        deploy = ROOT / "deploy"
        daemon = snugd(
            "--config", deploy / "snugd.yaml", "--kubeconfig", kubeconfig or cluster.kubeconfig
        )
        cluster.start_scheduler_from(deploy / "scheduler-config.yaml", daemon.http_port)
        return daemon

    return started


def bound(api, prefix):
    pods = [each for each in api.pods() if each["metadata"]["name"].startswith(prefix)]
    return {p["metadata"]["name"]: p["spec"]["nodeName"] for p in pods if "nodeName" in p["spec"]}


def wait_until_bound(api, prefix, count):
    wait_for(lambda: len(bound(api, prefix)) == count, f"{count} of {prefix} to be bound", 90)
    return bound(api, prefix)


def wait_until_told(api, prefix, sentence):
    def told():
        return any(
            sentence in condition.get("message", "")
            for each in api.pods()
            if each["metadata"]["name"].startswith(prefix)
            for condition in each["status"].get("conditions", [])
        )

    wait_for(told, f'{prefix} to be told "{sentence}"', 60)


def expect_nothing_held(api):
    """Lone pods get every node, and then leave."""
    for i in range(4):
        api.create(pod(f"lone{i}", 8))
    for name in wait_until_bound(api, "lone", 4):
        api.delete_pod(name)


def job(name, parallelism, completions, **marks):
    template = pod("", 8, spec={"restartPolicy": "Never"}, **marks)
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "completionMode": "Indexed",
            "parallelism": parallelism,
            "completions": completions,
            "template": {"metadata": template["metadata"], "spec": template["spec"]},
        },
    }


def pod_group(api_version, name, size):
    metadata = {"namespace": "default"}
    return custom(api_version, "PodGroup", name, metadata=metadata, spec={"minMember": size})


@pytest.fixture
def job_controller(cluster, api):
    controller = cluster.start_controller_manager(["job"])
    yield
    controller.stop()
    # Only that controller would remove its finalizer.
    for each in api.pods():
        api.patch(f"{PODS}/{each['metadata']['name']}", {"metadata": {"finalizers": None}})


def test_gated_pods_hold_nothing_and_snug_picks_gpus_where_kueue_fixed_the_nodes(api, start):
    """The pods change as Kueue 0.17 changes a pod group under topology-aware scheduling."""
    start()
    gates = [{"name": KUEUE + "admission"}, {"name": KUEUE + "topology"}]
    labels = {KUEUE + "queue-name": "q", KUEUE + "pod-group-name": "g", KUEUE + "managed": "true"}
    annotations = {
        KUEUE + "pod-group-total-count": "3",
        KUEUE + "podset-required-topology": "rack",
        KUEUE + "role-hash": "main",
    }
    for i in range(3):
        index = {KUEUE + "pod-group-pod-index": str(i)}
        spec = {"schedulingGates": gates}
        api.create(pod(f"g{i}", 4, labels=labels | index, annotations=annotations, spec=spec))
    admitted = {"labels": {KUEUE + "podset": "main"}, "annotations": {KUEUE + "workload": "g"}}
    for i in range(3):
        api.patch(f"{PODS}/g{i}", {"metadata": admitted, "spec": {"schedulingGates": gates[1:]}})

    # Left to itself, snug would put the first two ranks together.
    hosts = {"g0": "b1", "g1": "b0", "g2": "b1"}

    def ungate(name):
        selector = {"kubernetes.io/hostname": hosts[name]}
        api.patch(f"{PODS}/{name}", {"spec": {"schedulingGates": None, "nodeSelector": selector}})

    ungate("g0")
    wait_until_told(api, "g0", "2 of 3 pods have a scheduling gate")
    expect_nothing_held(api)
    ungate("g1")
    ungate("g2")
    assert wait_until_bound(api, "g", 3) == hosts
    assert sorted(gpus_of(api.pod("g0")) + gpus_of(api.pod("g2"))) == list(range(8))
    assert len(gpus_of(api.pod("g1"))) == 4


def test_pod_groups_and_jobs(api, start, job_controller):
    define(api, COSCHEDULING, "PodGroup")
    daemon = start()
    define(api, VOLCANO, "PodGroup")  # after snugd has found it absent
    api.create(pod_group(VOLCANO, "probe", 2))
    probe = pod("probe", 8, annotations={"scheduling.k8s.io/group-name": "probe"})
    question = {"manifest": json.dumps(probe)}
    wait_for(lambda: "1 of 2" in str(daemon.post("/v1/explain", question)), "the new kind", 60)

    api.create(pod_group(COSCHEDULING, "short", 4))
    api.create(job("short", 3, 3, labels={"scheduling.x-k8s.io/pod-group": "short"}))
    wait_until_told(api, "short", "3 of 4 pods exist")
    expect_nothing_held(api)

    # Its group comes after its pods, and needs only four of the five.
    api.create(job("elastic", 5, 5, annotations={"scheduling.k8s.io/group-name": "elastic"}))
    wait_until_told(api, "elastic", "has not seen its PodGroup")
    api.create(pod_group(VOLCANO, "elastic", 4))
    ranks = sorted(name.split("-")[1] for name in wait_until_bound(api, "elastic", 4))
    assert ranks == ["0", "1", "2", "3"]
    assert not bound(api, "short")


def test_the_last_pod_of_a_job_starts_after_the_others_have_succeeded(api, start, job_controller):
    start()
    api.create(job("waves", 3, 4, annotations={"snug.scheduler/gang-size": "3"}))
    for name in wait_until_bound(api, "waves", 3):
        api.patch(f"{PODS}/{name}/status", {"status": {"phase": "Succeeded"}})
    wait_until_bound(api, "waves-3", 1)


def test_a_leader_that_must_be_ready_starts_only_where_its_workers_fit(api, start):
    version = "leaderworkerset.x-k8s.io/v1"
    define(api, version, "LeaderWorkerSet")
    start()

    def member(name, size, index):
        labels = {LWS + "name": name, LWS + "group-index": "0", LWS + "worker-index": str(index)}
        annotations = {LWS + "size": str(size), "snug.scheduler/within": "rack"}
        made = pod(f"{name}-{index}", 8, labels=labels, annotations=annotations)
        return owned(made, "StatefulSet", f"{name}-0" if index else name)

    for name, size in (("large", 3), ("small", 2)):
        group = {"size": size, "workerTemplate": {"spec": pod("", 8)["spec"]}}
        spec = {"startupPolicy": "LeaderReady", "leaderWorkerTemplate": group}
        metadata = {"namespace": "default"}
        api.create(custom(version, "LeaderWorkerSet", name, metadata=metadata, spec=spec))
        api.create(member(name, size, 0))
    wait_until_told(api, "large", "2 of 3")
    wait_until_bound(api, "small", 1)
    api.create(member("small", 2, 1))
    assert len({host[0] for host in wait_until_bound(api, "small", 2).values()}) == 1
    assert not bound(api, "large")


def test_pods_start_singly_where_snugd_may_not_read_their_pod_group(cluster, api, start):
    define(api, COSCHEDULING, "PodGroup")
    api.create(pod_group(COSCHEDULING, "g", 3))
    rights = [{"apiGroups": ["", "policy"], "resources": ["*"], "verbs": ["*"]}]
    token = cluster.service_account_token("without-pod-groups", rights)
    start(cluster.write_kubeconfig(token=token))
    api.create(pod("g0", 8, labels={"scheduling.x-k8s.io/pod-group": "g"}))
    api.create(pod("g1", 9, labels={"scheduling.x-k8s.io/pod-group": "g"}))
    wait_until_bound(api, "g0", 1)
    events = "/api/v1/namespaces/default/events"
    wait_for(lambda: "snug may not read it" in str(api.get(events)), "the warning")
