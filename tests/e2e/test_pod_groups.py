"""Kubernetes' own PodGroups, which kube-scheduler 1.37 places whole in trials of its own."""

import pytest
import yaml

from harness.api import object_path
from harness.audit import metric, wait_for_metric
from harness.controlplane import SHIPPED_SCHEDULER_CONFIG
from harness.gangs import CLIQUE, SIZE, WITHIN, Fleet, Gang, clique_of, create_all
from harness.objects import GPUS, pod
from harness.support import HOST, ROOT, snug_program, wait_for

pytestmark = pytest.mark.kubernetes
GATE = "--feature-gates=GenericWorkload=true"


@pytest.fixture(scope="module", autouse=True)
def serve_pod_groups(shared_cluster):
    shared_cluster.stop_api_server()
    shared_cluster.start_api_server(GATE, "--runtime-config=scheduling.k8s.io/v1beta1=true")
    yield
    shared_cluster.restart_api_server()


@pytest.fixture
def api(cluster):
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    for value in (1, 10, 100):
        cluster.api.create({**kind, "metadata": {"name": f"p{value}"}, "value": value})
    return cluster.api


@pytest.fixture(params=["extender", "plugin"])
def start(request, cluster, snugd):
    """Starts snugd and a scheduler that has the feature on, and gives the former."""

    def run(*plugin_config):
        flags = ("--config", ROOT / "deploy" / "snugd.yaml", "--kubeconfig", cluster.kubeconfig)
        daemon, is_plugin = snugd(*flags), request.param == "plugin"
        shipped = ROOT / "deploy" / "plugin-config.yaml" if is_plugin else SHIPPED_SCHEDULER_CONFIG
        config = yaml.safe_load(shipped.read_text())
        config |= {"leaderElection": {"leaderElect": False}, "podMaxBackoffSeconds": 1}
        profile = config["profiles"][0]
        profile["schedulerName"] = "default-scheduler"
        profile["pluginConfig"] += plugin_config
        if is_plugin:
            profile["pluginConfig"][0]["args"]["address"] = daemon.grpc_address
            profile["plugins"]["podGroupPostFilter"] = profile["plugins"]["postFilter"]
        else:
            config["extenders"][0]["urlPrefix"] = f"http://{HOST}:{daemon.http_port}"
        program = snug_program("snug-scheduler") if is_plugin else None
        cluster.start_scheduler(config, [GATE], program)
        return daemon

    return run


def create_group(api, name, size, least=None, priority="p10", annotations=None, **spec):
    """A PodGroup and its pods. `least` is minCount: all by default, and 0 for no gang."""
    policy = {"basic": {}} if least == 0 else {"gang": {"minCount": least or size}}
    group = {"apiVersion": "scheduling.k8s.io/v1beta1", "kind": "PodGroup"}
    spec |= {"schedulingPolicy": policy, "priorityClassName": priority}
    created = api.create({**group, "metadata": {"name": name}, "spec": spec})
    api.patch(object_path(created), {"metadata": {"finalizers": None}})  # no controller runs
    member = {
        "schedulingGroup": {"podGroupName": name},
        "priorityClassName": priority,
        "terminationGracePeriodSeconds": 0,
    }
    for rank in range(size):
        api.create(
            pod(f"{name}-{rank}", 4, labels={"app": name}, annotations=annotations, spec=member)
        )
    return Gang(name, size)


def fill(api, **priorities):
    """A pod on all the GPUs of each node, which is named as in c0_1."""
    for name, priority in priorities.items():
        spec = {
            "nodeName": name.replace("_", "-"),
            "priorityClassName": priority,
            "terminationGracePeriodSeconds": 0,
        }
        api.create(pod(name.replace("_", "n"), 4, annotations={GPUS: "0,1,2,3"}, spec=spec))


def fillers(api):
    return {name for each in api.pods() if "-" not in (name := each["metadata"]["name"])}


def await_nothing_held(daemon, free):
    wait_for_metric(daemon, "snug_tentative_claims", 0)
    wait_for_metric(daemon, "snug_gpus_free", free)


def test_a_group_starts_whole_and_one_without_room_holds_nothing(api, start):
    fleet = Fleet(api, 2, 3)
    daemon = start()
    first = create_group(api, "a", 3, annotations={WITHIN: CLIQUE})
    assert len(set(map(clique_of, fleet.await_bound(first)))) == 1
    second = create_group(api, "b", 4)
    wait_for_metric(daemon, 'snug_gangs_waiting{reason="no_room"}', 1)
    await_nothing_held(daemon, 12)
    fleet.remove(first)
    fleet.await_bound(second)
    await_nothing_held(daemon, 8)
    assert metric(daemon, 'snug_gang_plans_failed_total{reason="timed_out"}') == 0


def test_sizes_that_differ_from_min_count_do_not_deadlock(api, start):
    fleet = Fleet(api, 1, 4)
    daemon = start()
    for name, least, size in (("a", 2, None), ("b", 4, "2"), ("c", 2, "4"), ("d", 0, None)):
        gang = create_group(api, name, 4, least, annotations=size and {SIZE: size})
        fleet.await_bound(gang)
        fleet.remove(gang)
        await_nothing_held(daemon, 16)
    assert metric(daemon, 'snug_gang_plans_failed_total{reason="timed_out"}') == 0


def test_a_trial_that_is_rolled_back_is_planned_around(api, start):
    fleet = Fleet(api, 2, 3)
    fill(api, c0_2="p100")
    term = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["c0-1"]}]}
    added = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    daemon = start({"name": "NodeAffinity", "args": {"addedAffinity": added}})
    gang = create_group(api, "g", 2, annotations={WITHIN: CLIQUE})
    assert set(map(clique_of, fleet.await_bound(gang))) == {"c1"}
    await_nothing_held(daemon, 12)


@pytest.mark.parametrize("least", [2, 0], ids=["gang", "basic"])
def test_a_group_preempts(api, start, least):
    fleet = Fleet(api, 2, 2)
    fill(api, c0_0="p100", c0_1="p100", c1_0="p1", c1_1="p1")
    daemon = start()
    fleet.await_bound(create_group(api, "g", 2, least))
    assert fillers(api) == {"c0n0", "c0n1"}
    await_nothing_held(daemon, 0)


def test_nobody_dies_for_a_group_that_snug_would_not_place(api, start):
    fleet = Fleet(api, 2, 2)
    fill(api, c0_0="p100", c0_1="p1", c1_0="p100", c1_1="p1")
    daemon = start()
    gang = create_group(api, "g", 2, annotations={WITHIN: CLIQUE})
    wait_for_metric(daemon, 'snug_gangs_waiting{reason="no_room"}', 1)
    api.delete_pod("c1n0")
    assert set(map(clique_of, fleet.await_bound(gang))) == {"c1"}
    assert fillers(api) == {"c0n0", "c0n1"}


def test_a_lone_pod_preempts_a_group_that_goes_whole(api, start):
    fleet = Fleet(api, 1, 2)
    start()
    fleet.await_bound(create_group(api, "g", 2, disruptionMode={"all": {}}))
    create_all(api, [pod("urgent", 4, spec={"priorityClassName": "p100"})])
    wait_for(lambda: api.pod("urgent")["spec"].get("nodeName"), "the preemptor to be bound", 60)
