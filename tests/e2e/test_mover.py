"""snugd --defrag, behind a real scheduler and with real controllers."""

import json

import pytest

from harness.api import object_path
from harness.audit import metric, wait_for_metric
from harness.gangs import CLIQUE, GANG, SIZE, WITHIN, Gang, create_all
from harness.objects import GPU, PERCENT, gpus_of, holder, node, pod, share
from harness.support import wait_for
from test_gangs import PLUGIN, SHIPPED, start_scheduler

MOVABLE, MOVES, MOVED = (f"snug.scheduler/{name}" for name in ("movable", "moves", "moved"))
CONDITION = "snug.scheduler/MovingPods"
DEFRAG = (*SHIPPED, "--defrag", "--defrag-after", "1s")
DONE, STOPPED = (f'snug_move_attempts_total{{result="{each}"}}' for each in ("done", "stopped"))
CONTROLLERS = ["deployment", "replicaset", "statefulset", "job", "disruption"]
PATIENCE = 90  # seconds; a Job takes ten to replace a pod

both_schedulers = pytest.mark.parametrize("scheduler", ["extender", PLUGIN])


class Site:
    """Nodes of 8 GPUs, on which controllers' pods are scattered."""

    def __init__(self, cluster):
        self.api = cluster.api
        cluster.start_controller_manager(CONTROLLERS)

    def add_node(self, name, fixed=0, clique=""):
        labels = {CLIQUE: clique} if clique else {}
        self.api.create(node(name, allocatable={GPU: "8"}, labels=labels))
        if fixed:
            self.api.create(holder(f"fixed-{name}", name, range(fixed)))

    def run(self, kind, name, gpus, replicas=1, grace=0, annotations=None, **pod_spec):
        """Its pods go to whatever room there is so far."""
        labels = {"app": name}
        annotations = {MOVABLE: "true"} if annotations is None else annotations
        template = {
            "metadata": {"labels": labels, "annotations": annotations},
            "spec": pod("", gpus, spec={"terminationGracePeriodSeconds": grace, **pod_spec})[
                "spec"
            ],
        }
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        if kind == "StatefulSet":
            spec["podManagementPolicy"] = "Parallel"
        if kind == "Job":
            template["spec"]["restartPolicy"] = "Never"
            spec = {"template": template}
        group = "batch/v1" if kind == "Job" else "apps/v1"
        self.api.create(
            {"apiVersion": group, "kind": kind, "metadata": {"name": name}, "spec": spec}
        )
        wait_for(lambda: len(self.nodes_of(name)) == replicas, f"{name} to be bound", PATIENCE)

    def pods_of(self, app):
        return [
            each
            for each in self.api.pods()
            if each["metadata"].get("labels", {}).get("app") == app
            and "deletionTimestamp" not in each["metadata"]
        ]

    def nodes_of(self, app):
        return [p["spec"]["nodeName"] for p in self.pods_of(app) if "nodeName" in p["spec"]]

    def await_node(self, name):
        return wait_for(lambda: self.api.pod(name)["spec"].get("nodeName"), name, PATIENCE)

    def condition(self, name):
        conditions = self.api.pod(name)["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == CONDITION), {})

    def events(self, reason):
        return [e for e in self.api.get("/api/v1/events")["items"] if e["reason"] == reason]

    def clear(self):
        """What only a controller could remove would outlast the test."""
        for path in self.api.created:
            if path.startswith(("/apis/apps/", "/apis/batch/")):
                self.api.delete(path)
        self.api.delete("/apis/apps/v1/namespaces/default/replicasets")
        self.api.delete("/apis/apps/v1/namespaces/default/controllerrevisions")
        self.api.patch("/api/v1/namespaces/default", {"metadata": {"labels": {MOVABLE: None}}})
        wait_for(
            lambda: not any(p["metadata"].get("finalizers") for p in self.api.pods()),
            "the finalizers",
        )


@pytest.fixture
def site(cluster):
    made = Site(cluster)
    yield made
    made.clear()


@pytest.fixture
def daemon(request, cluster, snugd):
    started = snugd(*DEFRAG, "--kubeconfig", cluster.kubeconfig)
    is_plugin = "scheduler" in request.fixturenames and request.getfixturevalue("scheduler")
    start_scheduler(cluster, started, is_plugin == "plugin")
    return started


@both_schedulers
def test_27_of_64_gpus_are_free_and_a_pod_needs_8(site, daemon, scheduler):
    site.add_node("n0")
    kinds = {"web": "Deployment", "db": "StatefulSet"}
    kinds["batch"] = "Job" if scheduler == "extender" else "Deployment"
    for name, kind in kinds.items():
        site.run(kind, name, 2 if name == "web" else 1)
    for i, fixed in enumerate([5, 5, 5, 5, 5, 4, 4], 1):
        site.add_node(f"n{i}", fixed)
    wait_for_metric(daemon, "snug_gpus_free", 27)

    site.api.create(pod("wide", 8))
    assert site.await_node("wide") == "n0"
    plan = json.loads(site.api.pod("wide")["metadata"]["annotations"][MOVES])
    wait_for(lambda: site.condition("wide").get("reason") == "Done", "the attempt to end")
    for name in kinds:
        (move,) = (each for each in plan["moves"] if each["name"].startswith(name))
        (successor,) = site.pods_of(name)
        assert successor["metadata"]["uid"] != move["uid"]
        assert successor["spec"]["nodeName"] == move["to"]["node"]
        assert successor["metadata"]["annotations"][MOVED] == "n0"
    wait_for(lambda: len(site.events("EvictedToMove")) == 3, "the moved pods' Events")
    wait_for(lambda: len(site.events("MovingPods")) == 3, "the waiting pod's Events")
    assert (metric(daemon, "snug_moves_total"), metric(daemon, DONE)) == (3, 1)
    wait_for_metric(daemon, "snug_tentative_claims", 0)


@both_schedulers
def test_a_gang_moves_whole_to_free_a_clique_for_another(site, daemon, scheduler):
    site.add_node("a0", clique="a")
    site.add_node("a1", clique="a")
    marks = {MOVABLE: "true", GANG: "small", SIZE: "2", WITHIN: CLIQUE}
    site.run("StatefulSet", "small", 5, replicas=2, annotations=marks)
    site.add_node("b0", 3, "b")
    site.add_node("b1", 3, "b")

    create_all(site.api, Gang("big", 2, 8, {WITHIN: CLIQUE}).members())
    assert {site.await_node(f"big-{rank}") for rank in (0, 1)} == {"a0", "a1"}
    assert sorted(site.nodes_of("small")) == ["b0", "b1"]
    wait_for_metric(daemon, DONE, 1)
    assert metric(daemon, "snug_moves_total") == 2


def test_nothing_moves_until_it_opts_in_and_its_budget_allows(site, daemon):
    api = site.api
    site.add_node("n0")
    site.run("Deployment", "web", 4, annotations={})
    site.add_node("n1", 1)
    (web,) = site.pods_of("web")
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    api.patch(
        f"/api/v1/namespaces/default/pods/{web['metadata']['name']}/status", {"status": running}
    )
    api.create(pod("wide", 8))

    def start_another_by_a_move(name):
        """On nodes of its own. It is younger than `wide`, so that was searched for first."""
        own = {"nodeSelector": {"pool": name}}
        api.create(node(f"{name}-0", allocatable={GPU: "2"}, labels={"pool": name}))
        site.run("Deployment", f"{name}-small", 1, **own)
        api.create(node(f"{name}-1", allocatable={GPU: "1"}, labels={"pool": name}))
        api.create(pod(name, 2, spec=own))
        site.await_node(name)
        assert site.condition("wide") == {}

    start_another_by_a_move("first")
    budget = api.create(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "web"},
            "spec": {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 0},
        }
    )
    wait_for(lambda: api.get(object_path(budget))["status"].get("expectedPods"), "the budget")
    api.patch("/api/v1/namespaces/default", {"metadata": {"labels": {MOVABLE: "true"}}})
    start_another_by_a_move("second")
    api.patch(object_path(budget), {"spec": {"maxUnavailable": 1}})
    assert site.await_node("wide") == "n0"
    assert site.nodes_of("web") == ["n1"]
    assert metric(daemon, "snug_moves_total") == 3


def test_a_share_joins_another_to_free_a_whole_gpu(site, daemon):
    site.api.create(node("n0", allocatable={GPU: "2", PERCENT: "200"}))
    site.api.create(share("large", 90, ("n0", 1)))
    wait_for(lambda: daemon.knows_pod("large"), "snugd to see it")
    site.run("Deployment", "web", 0, containers=share("", 30)["spec"]["containers"])
    site.api.delete_pod("large")
    site.api.create(share("fixed", 50, ("n0", 1)))
    site.api.create(pod("whole", 1))
    site.await_node("whole")
    assert gpus_of(site.api.pod("whole")) == [0]
    assert [gpus_of(each) for each in site.pods_of("web")] == [[1]]


def evict_slowly(site):
    """Leaves db-0 terminating on n0, with the last GPU of n1 kept for its successor."""
    site.add_node("n0")
    site.run("StatefulSet", "db", 1, grace=600)
    site.add_node("n1", 7)
    site.api.create(pod("wide", 8))
    wait_for(lambda: "deletionTimestamp" in site.api.pod("db-0")["metadata"], "db-0", PATIENCE)


def expect_room_kept_and_moves_finished(site):
    site.api.create(pod("thief", 1))
    wait_for(lambda: site.api.pod("thief")["status"].get("conditions"), "a verdict", PATIENCE)
    assert "nodeName" not in site.api.pod("thief")["spec"]
    site.api.delete_pod("db-0")
    assert site.await_node("wide") == "n0"
    assert site.nodes_of("db") == ["n1"]
    wait_for(lambda: site.condition("wide").get("reason") == "Done", "the attempt to end")
    assert MOVED in site.api.pod("db-0")["metadata"]["annotations"]
    assert len(site.events("EvictedToMove")) <= 1


@both_schedulers
def test_a_crash_in_mid_move_loses_no_room(site, daemon, scheduler):
    evict_slowly(site)
    daemon.restart(crash=True)
    expect_room_kept_and_moves_finished(site)


def test_another_replica_finishes_the_moves(site, cluster, replicas):
    leader, follower = replicas.pair(*DEFRAG, lease="4s")
    start_scheduler(cluster, follower)
    evict_slowly(site)
    leader.kill()
    follower.wait_until_leading()
    expect_room_kept_and_moves_finished(site)
    assert (metric(follower, "snug_moves_total"), metric(follower, DONE)) == (0, 1)


def test_a_successor_whose_node_is_cordoned_gets_its_old_place_back(site, daemon):
    evict_slowly(site)
    site.api.patch("/api/v1/nodes/n1", {"spec": {"unschedulable": True}})
    wait_for_metric(daemon, STOPPED, 1)
    site.api.delete_pod("db-0")
    ended = wait_for(lambda: (c := site.condition("wide"))["status"] == "False" and c, "the end")
    assert ended["message"] == "default/db-0 no longer fits its destination"
    assert site.nodes_of("db") == ["n0"]
    assert "nodeName" not in site.api.pod("wide")["spec"]
    wait_for(lambda: site.events("MovesStopped"), "the Event")


def test_an_author_cannot_replay_a_plan(site, daemon):
    evict_slowly(site)
    genuine = site.api.pod("wide")
    daemon.kill()
    site.api.delete_pod("wide")
    forged = site.api.create(pod("wide", 8))
    plan = genuine["metadata"]["annotations"][MOVES]
    plan = plan.replace(genuine["metadata"]["uid"], forged["metadata"]["uid"])
    # The API server ignores the status in a write to the pod itself.
    patch = {"metadata": {"annotations": {MOVES: plan}}, "status": genuine["status"]}
    site.api.patch(object_path(forged), patch)
    daemon.start()
    assert site.condition("wide") == {}
    assert metric(daemon, "snug_tentative_claims") == 0
    site.api.create(pod("other", 1))
    site.await_node("other")
