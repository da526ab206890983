"""Gangs behind a real scheduler, as the files in deploy/ set it up. SNUG_SEED picks other gangs."""

import hashlib
import itertools
import os
import random

import pytest
import yaml

from harness.audit import metric, wait_for_metric
from harness.controlplane import SHIPPED_SCHEDULER_CONFIG
from harness.custom import custom, define
from harness.gangs import (
    CLIQUE,
    COMMIT,
    LWS,
    PLAN,
    SEGMENT,
    SIZE,
    WITHIN,
    Fleet,
    Gang,
    clique_of,
    create_all,
    owned,
)
from harness.objects import GPUS, holder, pod
from harness.proxy import is_binding
from harness.support import HOST, ROOT, snug_program, wait_for

SEED = int(os.environ.get("SNUG_SEED", "1"))
SHIPPED = ("--config", ROOT / "deploy" / "snugd.yaml")
IN_ONE_CLIQUE = {WITHIN: CLIQUE}
HOLD = "snug.scheduler/hold"
HOSTNAME = "kubernetes.io/hostname"
# kube-scheduler never offers such a pod a node, and snug cannot tell.
NEVER_COMES = {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "absent"}}]}


def priority(value, **spec):
    return {"priorityClassName": f"p{value}", "terminationGracePeriodSeconds": 0, **spec}


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def priorities(api):
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    for value in (1, 10, 1000, 2000):
        api.create({**kind, "metadata": {"name": f"p{value}"}, "value": value})


def start_scheduler(cluster, daemon, is_plugin=False, plugin_config=(), **extender):
    shipped = ROOT / "deploy" / "plugin-config.yaml" if is_plugin else SHIPPED_SCHEDULER_CONFIG
    config = yaml.safe_load(shipped.read_text())
    config |= {"leaderElection": {"leaderElect": False}, "podMaxBackoffSeconds": 1}
    profile = config["profiles"][0]
    profile["schedulerName"] = "default-scheduler"
    profile["pluginConfig"] += plugin_config
    if is_plugin:
        profile["pluginConfig"][0]["args"]["address"] = daemon.grpc_address
        cluster.start_scheduler(config, program=snug_program("snug-scheduler"))
    else:
        config["extenders"][0] |= {"urlPrefix": f"http://{HOST}:{daemon.http_port}", **extender}
        cluster.start_scheduler(config)


PLUGIN = pytest.param("plugin", marks=pytest.mark.go)


@pytest.fixture(params=["extender", PLUGIN])
def start(request, cluster, snugd):
    """Starts snugd and a scheduler, and gives the former."""

    def run(*flags, plugin_config=()):
        daemon = snugd(*SHIPPED, "--kubeconfig", cluster.kubeconfig, *flags)
        start_scheduler(cluster, daemon, request.param == "plugin", plugin_config)
        return daemon

    return run


extender_only = pytest.mark.parametrize("start", ["extender"], indirect=True)
plugin_only = pytest.mark.parametrize("start", [PLUGIN], indirect=True)


def await_nothing_held(daemon, free):
    wait_for_metric(daemon, "snug_tentative_claims", 0)
    wait_for_metric(daemon, "snug_gpus_free", free)


def partly_filled(api, rng):
    fleet = Fleet(api, 5, 9)
    taken = rng.sample(fleet.nodes, 16)
    create_all(api, [holder(f"h{i}", n, range(rng.choice([1, 2, 4]))) for i, n in enumerate(taken)])
    return fleet


def test_of_two_gangs_with_room_for_one_the_other_holds_nothing(api, start):
    fleet = Fleet(api, 1, 6)
    daemon = start()
    for style in ("snug", "lws", "kueue"):
        gangs = [Gang(style + name, 4, style=style) for name in "ab"]
        for rank, gang in itertools.product(range(3), gangs):
            api.create(gang.member(rank))
        # The first member was refused when fewer existed.
        fleet.await_refusal(f"{style}a-0", "3 of 4 pods exist")
        await_nothing_held(daemon, fleet.gpus)
        api.create(gangs[0].member(3))
        fleet.await_bound(gangs[0])
        api.create(gangs[1].member(3))
        fleet.await_refusal(f"{style}b-3", "room for 2 of 4")
        await_nothing_held(daemon, 8)
        fleet.remove(gangs[0])
        fleet.await_bound(gangs[1])
        fleet.remove(gangs[1])
    assert metric(daemon, 'snug_gang_starts_total{spread="fewest"}') == 6


def test_two_indexed_jobs_do_not_deadlock(api, cluster, start):
    fleet = Fleet(api, 1, 6)
    start()
    jobs = [Gang(name, 4) for name in "ab"]
    template = {
        "metadata": {"annotations": {SIZE: "4"}},
        "spec": {**pod("", 4)["spec"], "restartPolicy": "Never"},
    }
    spec = {"completionMode": "Indexed", "completions": 4, "parallelism": 4, "template": template}
    for job in jobs:
        api.create(
            {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": job.name}, "spec": spec}
        )
    cluster.start_controller_manager(["job"])
    wait_for(lambda: sorted(len(fleet.look().nodes_of(job)) for job in jobs) == [0, 4], "one Job")
    # Without their controller, the pods' finalizers would outlast the test.
    for job in jobs:
        api.delete(f"/apis/batch/v1/namespaces/default/jobs/{job.name}")
    wait_for(lambda: not any(p["metadata"].get("finalizers") for p in api.pods()), "the finalizers")


@pytest.mark.parametrize("crashes", [0, 3])
def test_gangs_start_whole_and_in_one_clique(api, start, crashes):
    rng = random.Random(SEED)
    fleet = partly_filled(api, rng)
    gangs = [
        Gang(f"g{i}", rng.randint(2, 6), rng.choice([2, 4, 4]), IN_ONE_CLIQUE) for i in range(20)
    ]
    members = [member for gang in gangs for member in gang.members()]
    create_all(api, rng.sample(members, len(members)))

    def is_right():
        now = fleet.look()
        placed = [(gang, now.nodes_of(gang)) for gang in gangs]
        assert all(len(set(map(clique_of, at))) <= 1 for _, at in placed)
        return all(
            len(at) == gang.size if at else max(now.room(gang.gpus).values()) < gang.size
            for gang, at in placed
        )

    daemon = start()
    for _ in range(crashes):
        wait_for(lambda: daemon.records("bound") or is_right(), "a Binding", 60, 0.005)
        daemon.restart(crash=True)
    wait_for(is_right, "each gang to be whole, or to have no room", 60, 0.1)
    await_nothing_held(daemon, sum(fleet.look().room(1).values()))
    assert len(api.pods()) == 16 + len(members)


def test_gangs_span_the_fewest_cliques_in_rank_order(api, start):
    rng = random.Random(SEED)
    fleet = partly_filled(api, rng)
    daemon = start()
    empty = fleet.look()
    for i in range(8):
        gang = Gang(f"g{i}", rng.randint(2, 14), rng.choice([2, 4]))
        room = sorted(empty.room(gang.gpus).values(), reverse=True)
        fewest = 1 + sum(total < gang.size for total in itertools.accumulate(room))
        await_nothing_held(daemon, sum(empty.room(1).values()))
        create_all(api, rng.sample(gang.members(), gang.size))
        cliques = [clique_of(name) for name in fleet.await_bound(gang)]
        assert len(list(itertools.groupby(cliques))) == len(set(cliques)) == fewest
        fleet.remove(gang)


def test_each_segment_is_in_one_clique_without_a_shortlist_too(api, start):
    fleet = Fleet(api, 4, 6)
    start("--shortlist", "0", "--gpu-rules-only=false")
    gang = Gang("g", 12, annotations={WITHIN: CLIQUE, SEGMENT: "4"})
    create_all(api, random.Random(SEED).sample(gang.members(), gang.size))
    cliques = [clique_of(name) for name in fleet.await_bound(gang)]
    assert all(len(set(cliques[rank : rank + 4])) == 1 for rank in (0, 4, 8))


def test_describe_says_what_is_wrong(api, start):
    fleet = Fleet(api, 2, 3)
    daemon = start()
    create_all(api, Gang("wide", 4, annotations=IN_ONE_CLIQUE).members())
    api.create(Gang("huge", 4097).member(0))
    fleet.await_refusal("wide-0", "the largest clique has room for 3 of 4")
    event = fleet.await_event("GangMalformed")
    assert event["involvedObject"]["name"] == "huge-0"
    assert "4096" in event["message"].replace(",", "")
    wait_for_metric(daemon, 'snug_gangs_waiting{reason="no_room"}', 1)
    wait_for_metric(daemon, 'snug_gangs_waiting{reason="malformed"}', 1)


def test_members_without_gpus_or_that_need_each_other_do_not_hold_a_gang_up(api, start):
    fleet = Fleet(api, 2, 4)
    start()
    gang = Gang("g", 4)
    launcher = Gang("g", 4, gpus=0).member(0)
    head = gang.member(1)
    head["metadata"]["labels"]["role"] = "head"
    term = {"topologyKey": CLIQUE, "labelSelector": {"matchLabels": {"role": "head"}}}
    beside_head = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    for member in (*(gang.member(rank, affinity=beside_head) for rank in (2, 3)), launcher, head):
        api.create(member)
    assert len(set(map(clique_of, fleet.await_bound(gang)[1:]))) == 1


def loners(values):
    return [
        holder(f"c{i // 6}n{i % 6}", f"c{i // 6}-{i % 6}", range(4), spec=priority(value))
        for i, value in enumerate(values)
    ]


def missing(api, created):
    return {p["metadata"]["name"] for p in created} - {p["metadata"]["name"] for p in api.pods()}


def test_victims_come_from_the_one_clique_that_can_work(api, priorities, start):
    fleet = Fleet(api, 2, 6)
    running = loners([1, 1, 1, 2000, 2000, 2000, 10, 10, 10, 10, 2000, 2000])
    create_all(api, running)
    start("--evict-rate", "1")
    gang = Gang("urgent", 4, annotations=IN_ONE_CLIQUE, spec=priority(1000))
    create_all(api, gang.members())
    fleet.await_bound(gang)
    assert missing(api, running) == {f"c1n{i}" for i in range(4)}
    assert "urgent" in fleet.await_event("EvictedForGang")["message"]


def test_victims_come_from_one_job(api, priorities, start):
    fleet = Fleet(api, 2, 6)
    running = [
        Gang(f"low{i % 3}", 4, annotations={GPUS: "0,1,2,3"}).member(
            i // 3, **priority(10, nodeName=f"c{i // 6}-{i % 6}")
        )
        for i in range(12)
    ]
    create_all(api, running)
    start()
    gang = Gang("urgent", 4, spec=priority(1000))
    create_all(api, gang.members())
    fleet.await_bound(gang)
    assert len({name.split("-")[0] for name in missing(api, running)}) == 1


def test_nobody_dies_for_a_gang_that_cannot_start(api, priorities, start):
    """One is too large for what it may evict, one lacks a member, and one's member never comes."""
    Fleet(api, 2, 6)
    running = loners([10, 10, 10, 2000, 2000, 2000] * 2)
    create_all(api, running)
    daemon = start()
    wide = Gang("wide", 4, annotations=IN_ONE_CLIQUE, spec=priority(1000))
    short = Gang("short", 3, annotations={HOLD: "0,1,2,3@c0-0"}, spec=priority(1000))
    stuck = Gang("stuck", 2, spec=priority(1000))
    create_all(api, [*wide.members(), short.member(0), short.member(1)])
    create_all(api, [stuck.member(0), stuck.member(1, **NEVER_COMES)])
    wait_for_metric(daemon, 'snug_gangs_waiting{reason="no_room"}', 2)
    wait_for_metric(daemon, 'snug_gangs_waiting{reason="incomplete"}', 1)
    await_nothing_held(daemon, 0)
    # A gang that comes later and can start shows that the others have had their turn.
    api.create(Gang("last", 1, annotations={SIZE: "2"}, spec=priority(1000)).member(0))
    api.create(Gang("last", 2, spec=priority(1000)).member(1))
    wait_for(lambda: all(api.pod(f"last-{i}")["spec"].get("nodeName") for i in (0, 1)), "the last")
    assert len(missing(api, running)) == 2


def test_a_lost_member_returns_to_its_clique_and_no_stranger_takes_its_room(api, start):
    fleet = Fleet(api, 2, 3)
    create_all(api, [holder(f"h{i}", f"c1-{i}", range(4)) for i in range(3)])
    start()
    gang = Gang("g", 3, annotations=IN_ONE_CLIQUE)
    create_all(api, gang.members())
    before = fleet.await_bound(gang)
    api.delete_pod("g-1")
    api.create(pod("stranger", 4))
    fleet.await_refusal("stranger", "nodes are available")
    api.create(gang.member(1))
    assert fleet.await_bound(gang) == before
    assert not fleet.look().where["stranger"]


def test_a_leader_that_starts_first_keeps_room_for_its_workers(api, start):
    fleet = Fleet(api, 1, 3)
    version, exclusive = "leaderworkerset.x-k8s.io/v1", {LWS + "exclusive-topology": CLIQUE}
    define(api, version, "LeaderWorkerSet")
    daemon = start()
    spec = {"leaderWorkerTemplate": {"size": 3, "workerTemplate": {"spec": pod("", 4)["spec"]}}}
    metadata = {"namespace": "default", "annotations": exclusive}
    api.create(custom(version, "LeaderWorkerSet", "g", metadata=metadata, spec=spec))
    gang = Gang("g", 3, annotations=exclusive, style="lws")
    api.create(owned(gang.member(0), "StatefulSet", "g"))
    fleet.await_bound(gang, 1)
    api.create(pod("stranger", 4))
    fleet.await_refusal("stranger", "nodes are available")
    create_all(api, [owned(gang.member(rank), "StatefulSet", "g-0") for rank in (1, 2)])
    fleet.await_bound(gang)
    await_nothing_held(daemon, 0)


@extender_only
def test_a_forged_leader_gets_only_its_own_gpus(api, start):
    fleet = Fleet(api, 1, 3)
    gang = Gang("g", 3, annotations={LWS + "exclusive-topology": CLIQUE}, style="lws")
    api.create(owned(gang.member(0), "StatefulSet", "g"))
    start()
    fleet.await_bound(gang, 1)
    assert "no room is kept" in fleet.await_event("GangRuleIgnored")["message"]
    other = Gang("other", 2)
    create_all(api, other.members())
    fleet.await_bound(other)


def test_a_node_that_an_in_tree_filter_refuses_is_planned_around(api, start):
    fleet = Fleet(api, 2, 3)
    api.create(holder("tightens", "c0-2", range(4)))
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "NotIn", "values": ["c0-1"]}]}
    added = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    daemon = start(plugin_config=[{"name": "NodeAffinity", "args": {"addedAffinity": added}}])
    gang = Gang("g", 2, annotations=IN_ONE_CLIQUE)
    create_all(api, gang.members())
    assert set(map(clique_of, fleet.await_bound(gang))) == {"c1"}
    assert metric(daemon, 'snug_gang_plans_failed_total{reason="node_refused"}') == 1


@extender_only
@pytest.mark.parametrize("fate", ["deleted", "preempted"])
def test_a_member_that_goes_while_others_wait_frees_all(api, priorities, start, fate):
    fleet = Fleet(api, 1, 3)
    daemon = start()
    gang = Gang("g", 3, spec=priority(10))
    create_all(api, [gang.member(0), gang.member(1), gang.member(2, **NEVER_COMES)])
    wait_for_metric(daemon, "snug_binds_parked", 2)
    if fate == "deleted":
        api.delete_pod("g-0")
    else:  # without GPUs, so that snugd has no say
        on = {HOSTNAME: "c0-0"}
        api.create(pod("cpu", requests={"cpu": "64"}, spec=priority(1000, nodeSelector=on)))
        wait_for(lambda: api.pod("cpu")["spec"].get("nodeName"), "the preemptor")
        api.delete_pod("cpu")
    wait_for_metric(daemon, "snug_binds_parked", 0)
    await_nothing_held(daemon, fleet.gpus)
    assert fleet.look().nodes_of(gang) == []
    api.delete_pod("g-2")
    create_all(
        api, [gang.member(rank) for rank in range(3) if f"g-{rank}" not in fleet.look().pods]
    )
    fleet.await_bound(gang)


@extender_only
def test_a_gang_whose_member_never_comes_gives_its_room_back(api, start):
    fleet = Fleet(api, 1, 2)
    daemon = start("--gang-timeout", "2s")
    gang = Gang("g", 2)
    create_all(api, [gang.member(0), gang.member(1, **NEVER_COMES)])
    wait_for_metric(daemon, "snug_binds_parked", 1)
    other = Gang("other", 2)
    create_all(api, other.members())
    fleet.await_bound(other)
    assert fleet.look().nodes_of(gang) == []


def test_binds_are_answered_within_a_short_http_timeout(api, cluster, snugd):
    """Five seconds are the chart's, and kube-scheduler's default."""
    fleet = Fleet(api, 1, 3)
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    start_scheduler(cluster, daemon, httpTimeout="5s")
    gang = Gang("g", 3)
    create_all(api, [gang.member(0), gang.member(1), gang.member(2, **NEVER_COMES)])
    for rank in (0, 1):
        fleet.await_refusal(f"g-{rank}", "keeps its room")
    assert fleet.look().nodes_of(gang) == []
    assert "Timeout" not in str(api.get("/api/v1/namespaces/default/events"))
    api.delete_pod("g-2")
    api.create(gang.member(2))
    fleet.await_bound(gang)


@plugin_only
@pytest.mark.parametrize("cause", ["deleted", "timed out", "crash"])
def test_members_in_permit_are_all_let_go_when_the_plan_fails(api, start, cause):
    fleet = Fleet(api, 1, 3)
    daemon = start("--gang-timeout", "3s" if cause == "timed out" else "25s")
    gang = Gang("g", 3)
    create_all(api, [gang.member(0), gang.member(1), gang.member(2, **NEVER_COMES)])
    reserves = 'snug_call_duration_seconds_count{verb="reserve"}'
    wait_for(lambda: metric(daemon, reserves) >= 2, "two members to be reserved")
    assert metric(daemon, 'snug_call_duration_seconds_count{verb="bind"}') == 0
    if cause == "deleted":
        api.delete_pod("g-2")
    elif cause == "crash":
        daemon.kill()

    def rejected():
        events = api.get("/api/v1/namespaces/default/events")["items"]
        words = "is unavailable" if cause == "crash" else "snugd did not reserve"
        return {each["involvedObject"]["name"] for each in events if words in each["message"]}

    wait_for(lambda: rejected() >= {"g-0", "g-1"}, "both to be rejected")
    assert fleet.look().nodes_of(gang) == []
    if cause != "deleted":
        api.delete_pod("g-2")
    if cause == "crash":
        daemon.start()
    await_nothing_held(daemon, fleet.gpus)
    api.create(gang.member(2))
    fleet.await_bound(gang)


@extender_only
def test_snugd_stops_while_binds_are_parked(api, start):
    Fleet(api, 1, 2)
    daemon = start()
    gang = Gang("g", 2)
    create_all(api, [gang.member(0), gang.member(1, **NEVER_COMES)])
    wait_for_metric(daemon, "snug_binds_parked", 1)
    daemon.stop()


def test_a_gang_outgrows_the_connections_and_a_followers_threads(api, cluster, replicas):
    fleet = Fleet(api, 3, 10)
    leader, follower = replicas.pair(*SHIPPED, "--max-connections", "100")
    gang = Gang("g", 120, gpus=1)
    create_all(api, gang.members())
    start_scheduler(cluster, follower)
    fleet.await_bound(gang)
    await_nothing_held(leader, 0)
    assert metric(leader, 'snug_gang_plans_failed_total{reason="timed_out"}') == 0


def interrupt_commit(fleet, leader, gang):
    """Lets the Bindings of two pods through, and holds the others. Gives the gate."""
    order = {}
    gate = leader.proxy.hold(
        lambda request: is_binding(request) and order.setdefault(request.path, len(order)) >= 2,
        times=None,
    )
    create_all(fleet.api, gang.members())
    fleet.await_bound(gang, 2)
    gate.wait_until_reached()
    return gate


def test_after_kill_9_in_mid_commit_the_gang_is_finished_before_a_rival(api, cluster, replicas):
    fleet = Fleet(api, 2, 4)
    create_all(api, [holder(f"h{i}", f"c1-{i}", range(4)) for i in range(4)])
    daemon = replicas.add(*SHIPPED, lease=None)
    start_scheduler(cluster, daemon)
    gang = Gang("g", 4, annotations=IN_ONE_CLIQUE)
    gate = interrupt_commit(fleet, daemon, gang)
    daemon.kill()
    gate.match = lambda _: False
    api.create(pod("rival", 4))
    daemon.start()
    fleet.await_bound(gang)
    marks = [api.pod(f"g-{rank}")["metadata"]["annotations"] for rank in range(4)]
    assert sum(PLAN in each for each in marks) == len({each[COMMIT] for each in marks}) == 1


def test_after_kill_9_in_mid_commit_a_gang_without_room_is_rolled_back(api, cluster, replicas):
    fleet = Fleet(api, 1, 4)
    daemon = replicas.add(*SHIPPED, "--gang-repair-timeout", "1s", lease=None)
    start_scheduler(cluster, daemon)
    gang = Gang("g", 4)
    gate = interrupt_commit(fleet, daemon, gang)
    daemon.kill()
    gate.match = lambda _: False
    api.delete_node(next(name for name, free in fleet.look().free.items() if free))
    daemon.start()
    fleet.await_bound(gang, 0)
    assert "could not be bound" in fleet.await_event("GangRolledBack")["message"]
    await_nothing_held(daemon, 12)
    assert len(api.pods()) == 2


def test_a_launcher_makes_up_for_no_worker_in_a_rollback(api, cluster, replicas):
    fleet = Fleet(api, 1, 3)
    version, key = "kubeflow.org/v2beta1", "training.kubeflow.org/"
    define(api, version, "MPIJob")
    spec = {"mpiReplicaSpecs": {"Launcher": {}, "Worker": {"replicas": 3}}}
    api.create(custom(version, "MPIJob", "g", metadata={"namespace": "default"}, spec=spec))
    marks = {key + "job-name": "g", key + "operator-name": "mpi-operator"}
    api.create(pod("launcher", labels={**marks, key + "job-role": "launcher"}))
    daemon = replicas.add(*SHIPPED, "--gang-repair-timeout", "1s", lease=None)
    start_scheduler(cluster, daemon)
    gang = Gang("g", 3, annotations={**marks, key + "job-role": "worker"}, style="none")
    gate = interrupt_commit(fleet, daemon, gang)
    daemon.kill()
    gate.match = lambda _: False
    api.delete_node(next(name for name, free in fleet.look().free.items() if free))
    daemon.start()
    fleet.await_bound(gang, 0)


def test_jobs_that_ran_or_were_half_placed_before_snugd_are_left_alone(api, start):
    fleet = Fleet(api, 1, 4)
    whole, half = Gang("whole", 2, style="lws"), Gang("half", 3, style="lws")
    placed = [whole.member(0), whole.member(1), half.member(0)]
    for member, name in zip(placed, fleet.nodes, strict=False):
        member["spec"]["nodeName"] = name
        member["metadata"]["annotations"][GPUS] = "0,1,2,3"
    create_all(api, [*placed, half.member(1), half.member(2)])
    daemon = start("--gang-repair-timeout", "1s")
    fleet.await_refusal("half-1", "room for 1 of 2 more")
    wait_for(lambda: metric(daemon, "snug_gang_partial_seconds") >= 3, "a rollback's time to pass")
    assert missing(api, placed) == set()
    fleet.remove(whole)
    fleet.await_bound(half)


def test_the_successor_of_a_leader_frozen_in_mid_commit_finishes_it(api, cluster, replicas):
    fleet = Fleet(api, 2, 4)
    leader, follower = replicas.pair(*SHIPPED, lease="4s")
    start_scheduler(cluster, follower)
    gang = Gang("g", 4, annotations=IN_ONE_CLIQUE)
    gate = interrupt_commit(fleet, leader, gang)
    with leader.frozen():
        nodes = fleet.await_bound(gang)
    gate.open()
    wait_for(lambda: all(each.status for each in leader.proxy.seen(is_binding)), "late Bindings")
    assert len(set(map(clique_of, nodes))) == 1
    assert fleet.look().nodes_of(gang) == nodes
    for replica in (leader, follower):
        await_nothing_held(replica, 16)


def test_a_forged_plan_evicts_nobody_and_holds_nothing(api, cluster, snugd):
    fleet = Fleet(api, 2, 3)
    daemon = snugd(*SHIPPED, "--kubeconfig", cluster.kubeconfig, "--gang-repair-timeout", "1s")
    start_scheduler(cluster, daemon)
    gang = Gang("g", 3, annotations=IN_ONE_CLIQUE)
    create_all(api, gang.members())
    nodes = fleet.await_bound(gang)
    daemon.kill()
    for rank in (1, 2):
        api.delete_pod(f"g-{rank}")
        api.create(holder(f"h{rank}", nodes[rank], range(4)))
    # The plan names a pod that cannot be bound, and the nodes of the other clique.
    uid = api.create(gang.member(1))["metadata"]["uid"]
    others = ",".join(name for name in fleet.nodes if name not in nodes)
    plan = f"v1 members={hashlib.sha256(uid.encode()).hexdigest()[:12]} nodes={others}"
    api.create(Gang("g", 3, 0, {PLAN: plan, **IN_ONE_CLIQUE}).member(2, nodeName=nodes[0]))
    daemon.start()
    wait_for(lambda: daemon.records("rollback found no pod of the commit"), "the rollback")
    await_nothing_held(daemon, 12)
    assert set(fleet.look().pods) == {"g-0", "g-1", "g-2", "h1", "h2"}
