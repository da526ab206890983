"""snug-scheduler places pods through snugd's gRPC API, with no extender configured."""

import json
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness.audit import metric, taken_gpus, wait_for_metric, waiting_in_vain
from harness.machines import BRIDGED_PAIRS_8, MACHINES, NVSWITCH_8, PCIE_SWITCHES_8
from harness.objects import REQUIRE, TOPOLOGY, gpus_of, holder, node, pod
from harness.proxy import is_binding
from harness.support import HOST, ROOT, snug_program, wait_for
from harness.watches import catch_up

pytestmark = pytest.mark.go

ASKS = [(1, ""), (2, ""), (2, "nvlink"), (4, "nvlink"), (2, "pcie-switch"), (3, "numa"), (8, "")]
URGENT = {"priorityClassName": "urgent"}


def shipped_config(**args):
    config = yaml.safe_load((ROOT / "deploy" / "plugin-config.yaml").read_text())
    assert "extenders" not in config
    config["profiles"][0]["pluginConfig"][0]["args"].update(args)
    return config


@pytest.fixture
def api(cluster):
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000}
    cluster.api.create({**urgent, "metadata": {"name": "urgent"}})
    return cluster.api


@pytest.fixture
def start(cluster, snugd):
    """Starts snugd, and snug-scheduler from the shipped file."""

    def run(kubeconfig=None, added_affinity=None, **args):
        daemon = snugd("--kubeconfig", kubeconfig or cluster.kubeconfig)
        config = shipped_config(address=daemon.grpc_address, **args)
        if added_affinity:
            setting = {"name": "NodeAffinity", "args": {"addedAffinity": added_affinity}}
            config["profiles"][0]["pluginConfig"].append(setting)
        config["leaderElection"] = {"leaderElect": False}
        cluster.start_scheduler(config, program=snug_program("snug-scheduler"))
        return daemon

    return run


def create_all(api, objects):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(api.create, objects))


def settle(api, machines):
    """Every poll also checks that no GPU was given twice and that every demand is met."""
    wait_for(lambda: not waiting_in_vain(api.pods(), machines), "a full cluster", 120, 0.25)


def bound(api, name):
    """The pod's node and GPUs, once it has them."""
    found = wait_for(lambda: "nodeName" in (p := api.pod(name))["spec"] and p, f"{name}'s bind", 60)
    return found["spec"]["nodeName"], gpus_of(found)


def refused(api, name, text):
    """The pod's PodScheduled condition, once it holds this text."""

    def condition():
        conditions = api.pod(name)["status"].get("conditions", [])
        return next((each for each in conditions if text in each.get("message", "")), None)

    try:
        return wait_for(condition, f"{name} to be refused with {text!r}", 60)
    except TimeoutError as error:
        raise TimeoutError(f"{error}: {api.pod(name)['status']}") from None


def nominated(api, name):
    return wait_for(lambda: api.pod(name)["status"].get("nominatedNodeName"), "a nomination", 60)


def terminating(api):
    return {p["metadata"]["name"] for p in api.pods() if "deletionTimestamp" in p["metadata"]}


def in_zone(zone):
    return {"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}


def fragment(api, name, spec=None, cordoned=False):
    """A node with four GPUs free and no two of them linked; evicting NAME-0 frees 0 and 2."""
    api.create(node(name, BRIDGED_PAIRS_8, spec={"unschedulable": cordoned}))
    api.create(holder(f"{name}-0", name, [0], spec=spec))
    api.create(holder(f"{name}-rest", name, [1, 4, 5], spec=URGENT))


def uncordon(api, name):
    api.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": False}})


def test_a_burst_on_mixed_machines(api, start):
    machines = {f"{machine.name}-{i}": machine for machine in MACHINES for i in range(4)}
    create_all(api, (node(name, machine) for name, machine in machines.items()))
    daemon = start()
    asks = random.Random(1).choices(ASKS, k=70)
    create_all(api, (pod(f"p{i}", *ask) for i, ask in enumerate(asks)))
    settle(api, machines)

    # Those that wait take the room that others leave.
    for each in [each for each in api.pods() if "nodeName" in each["spec"]][::3]:
        api.delete_pod(each["metadata"]["name"])
    settle(api, machines)
    taken = sum(map(len, taken_gpus(api.pods(), machines).values()))
    wait_for_metric(daemon, "snug_gpus_free", metric(daemon, "snug_gpus_allocatable") - taken)


def test_a_burst_does_not_chase_one_node(api, proxy, start):
    # Each node has five GPUs free, so the other plugins see room for two pairs where there is one.
    machines = {f"n{i}": BRIDGED_PAIRS_8 for i in range(40)}
    create_all(api, (node(name, machine) for name, machine in machines.items()))
    create_all(api, (holder(f"on-{name}", name, [0, 1, 4]) for name in machines))
    create_all(api, (pod(f"p{i}", 2, "nvlink") for i in range(len(machines) + 5)))
    daemon = start(proxy.kubeconfig)
    settle(api, machines)
    wait_for_metric(daemon, 'snug_binds_total{result="bound"}', len(machines))
    assert metric(daemon, 'snug_binds_total{result="refused"}') == 0

    # A bind that fails gives its GPUs back, and the pod is tried again.
    failure = proxy.refuse(is_binding, 403)
    api.delete_pod("on-n0")
    wait_for_metric(daemon, 'snug_binds_total{result="bound"}', len(machines) + 3)
    assert failure.hits == 1
    settle(api, machines)


def test_gpus_are_held_while_a_volume_is_awaited_and_let_go_if_it_fails(api, start):
    metadata = {"name": "slow"}
    slow = {
        "provisioner": "none",
        "volumeBindingMode": "WaitForFirstConsumer",
        "metadata": metadata,
    }
    api.create({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", **slow})
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim["storageClassName"] = "slow"
    api.create(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim}
    )
    api.create(node("n0", BRIDGED_PAIRS_8))
    api.create(holder("resident", "n0", [0, 1, 4]))
    daemon = start()
    mounts = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "slow"}}]}
    api.create(pod("first", 2, "nvlink", spec=mounts))
    path = "/api/v1/namespaces/default/persistentvolumeclaims/slow"
    wait_for(lambda: api.get(path)["metadata"].get("annotations"), "a node for the volume")
    assert metric(daemon, "snug_gpus_free") == 3
    api.create(pod("second", 2, "nvlink"))
    refused(api, "second", "none that together meet nvlink")
    api.delete(path)
    assert bound(api, "second") == ("n0", [5, 7])


def test_scores_pack_and_soft_preferences_are_weighed_within_the_gpu_rules(cluster, api, start):
    machines = {"a": NVSWITCH_8, "b": NVSWITCH_8, "c": NVSWITCH_8, "pcie": PCIE_SWITCHES_8}
    create_all(api, (node(name, kind, labels={"zone": name}) for name, kind in machines.items()))
    daemon = start(shortlist=2)
    for i in range(4):
        api.create(pod(f"p{i}", 2, "nvlink", requests={"cpu": "8", "memory": "64Gi"}))
        bound(api, f"p{i}")
    taken = taken_gpus(api.pods(), machines)
    assert sorted(map(len, taken.values())) == [0, 0, 0, 8]

    # Three equal nodes are empty, and a shortlist would hold only the first two.
    api.create(node("d", NVSWITCH_8, labels={"zone": "d"}))
    catch_up(cluster, daemon)
    wishes = [{"weight": w, "preference": in_zone(zone)} for w, zone in ((100, "pcie"), (50, "d"))]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": wishes}}
    api.create(pod("fussy", 2, "nvlink", spec={"affinity": affinity}))
    assert bound(api, "fussy")[0] == "d"


def test_a_refused_shortlist_leaves_no_pod_waiting_and_evicts_nobody(api, start):
    # Only the scheduler knows that its profile is confined to the node that snugd likes least.
    for name in ("best-0", "best-1"):
        api.create(node(name, NVSWITCH_8))
        api.create(holder(f"on-{name}", name, [0]))
    api.create(node("allowed", PCIE_SWITCHES_8, labels={"zone": "allowed"}))
    terms = {"nodeSelectorTerms": [in_zone("allowed")]}
    start(added_affinity={"requiredDuringSchedulingIgnoredDuringExecution": terms}, shortlist=2)
    api.create(pod("p", 2, spec=URGENT))
    assert bound(api, "p")[0] == "allowed"
    assert not terminating(api)
    wait_for(lambda: "shortlist was refused" in json.dumps(api.get("/api/v1/events")), "the event")


def test_reasons_are_grouped_and_a_change_retries_the_pod(api, start):
    for name in ("f0", "f1"):
        fragment(api, name)
    api.create(node("pcie", PCIE_SWITCHES_8))
    api.create(node("cpu"))
    api.create(node("tainted", NVSWITCH_8, spec={"taints": [{"key": "t", "effect": "NoSchedule"}]}))
    start()
    api.create(pod("p", 2, "nvlink"))
    condition = refused(api, "p", "0/5 nodes are available")
    assert condition["reason"] == "Unschedulable"
    for reason in (
        "2 node(s) had 2 GPUs free but none that together meet nvlink",
        "1 Insufficient nvidia.com/gpu",
        "1 node(s) had untolerated taint",
        "preemption: no eviction would make room",
    ):
        assert reason in condition["message"]
    assert "--evict" not in condition["message"]

    api.patch(
        "/api/v1/nodes/pcie", {"metadata": {"annotations": {TOPOLOGY: NVSWITCH_8.printout()}}}
    )
    assert bound(api, "p")[0] == "pcie"

    api.create(pod("misspelt", 2, "nvlnk"))
    refused(api, "misspelt", "nvlnk")
    mended = {"metadata": {"annotations": {REQUIRE: "nvlink"}}}
    api.patch("/api/v1/namespaces/default/pods/misspelt", mended)
    assert bound(api, "misspelt")[0] == "pcie"


def test_it_preempts_for_links_alone(api, start):
    fragment(api, "n0")
    fragment(api, "n1", cordoned=True)
    start()
    api.create(pod("polite", 2, "nvlink"))
    refused(api, "polite", "no eviction would make room")
    api.create(pod("p", 2, "nvlink", spec=URGENT))
    assert nominated(api, "p") == "n0"
    assert terminating(api) == {"n0-0"}
    conditions = api.pod("n0-0")["status"]["conditions"]
    assert [each["reason"] for each in conditions] == ["PreemptionByScheduler"]

    # While its victim ends, the pod takes no other, and its room goes to no lesser pod.
    uncordon(api, "n1")
    refused(api, "p", "terminating pod on the nominated node")
    api.delete_pod("n0-0")
    assert bound(api, "p") == ("n0", [0, 2])
    assert not terminating(api)
    assert "nodeName" not in api.pod("polite")["spec"]


def test_preemptors_back_to_back_get_different_victims(api, start):
    names = ["n0", "n1", "n2", "n3"]
    for name in names:
        fragment(api, name)
    create_all(api, (pod(f"p{i}", 2, "nvlink", spec=URGENT) for i in range(3)))
    start()
    nominees = {nominated(api, f"p{i}"): f"p{i}" for i in range(3)}
    assert terminating(api) == {f"{name}-0" for name in nominees}
    assert len(nominees) == 3
    for name, nominee in nominees.items():
        api.delete_pod(f"{name}-0")
        assert bound(api, nominee) == (name, [0, 2])
    assert not terminating(api)


def test_a_victim_that_snugd_has_yet_to_see_leave_is_not_followed_by_another(api, proxy, start):
    fragment(api, "n0")
    fragment(api, "n1", cordoned=True)
    daemon = start(proxy.kubeconfig)
    api.create(pod("p", 2, "nvlink", spec=URGENT))
    assert nominated(api, "p") == "n0"
    uncordon(api, "n1")
    refused(api, "p", "terminating pod on the nominated node")
    # Once snugd has seen a later pod, it has seen the victim begin to end.
    api.create(pod("later", spec={"nodeName": "n0"}))
    wait_for_metric(daemon, "snug_pods", len(api.pods()))
    answers = 'snug_preempts_total{result="victims"}'
    with proxy.holding_events("pods"):
        api.delete_pod("n0-0")
        wait_for(lambda: metric(daemon, answers) > 1, "snugd to be asked again")
    assert bound(api, "p") == ("n0", [0, 2])
    assert not terminating(api)


def test_victims_free_a_linked_set_and_not_just_enough_gpus(api, start):
    # DefaultPreemption would count GPUs, and could take any two of these pods.
    api.create(node("n0", BRIDGED_PAIRS_8))
    api.create(holder("kept", "n0", [0, 1, 4], spec=URGENT))
    for gpu in (2, 3, 5, 6, 7):
        api.create(holder(f"on-{gpu}", "n0", [gpu]))
    start()
    api.create(pod("p", 2, "nvlink", spec=URGENT))
    nominated(api, "p")
    assert terminating(api) == {"on-5", "on-7"}


def test_victims_satisfy_a_rule_that_only_the_scheduler_knows(api, start):
    # One pod at a time may mount a ReadWriteOncePod volume.
    modes = {"accessModes": ["ReadWriteOncePod"], "storageClassName": ""}
    volume = {"capacity": {"storage": "1Gi"}, "csi": {"driver": "d", "volumeHandle": "h"}, **modes}
    claim = {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": "data", **modes}
    metadata = {"name": "data", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    for kind, spec in (("PersistentVolume", volume), ("PersistentVolumeClaim", claim)):
        api.create({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec})
    mounts = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    fragment(api, "n0")
    api.create(pod("mounter", spec={"nodeName": "n0", **mounts}))
    api.create(pod("bystander", spec={"nodeName": "n0"}))
    start()
    api.create(pod("p", 2, "nvlink", spec=URGENT | mounts))
    nominated(api, "p")
    assert terminating(api) == {"n0-0", "mounter"}


def test_another_schedulers_pods_are_spared_and_pods_without_gpus_still_preempt(api, start):
    fragment(api, "n0", spec={"schedulerName": "another"})
    api.create(node("cpu", allocatable={"pods": "1"}, labels={"zone": "cpu"}))
    api.create(pod("lesser", spec={"nodeName": "cpu"}))
    start()
    api.create(pod("p", 2, "nvlink", spec=URGENT))
    assert "n0-0" in refused(api, "p", "no eviction would make room")["message"]
    api.create(pod("plain", spec={"nodeSelector": {"zone": "cpu"}, **URGENT}))
    assert nominated(api, "plain") == "cpu"
    assert wait_for(lambda: terminating(api), "a victim") == {"lesser"}


def test_a_pod_refused_from_a_stale_view_is_woken(api, proxy, start):
    api.create(node("n0", BRIDGED_PAIRS_8))
    api.create(holder("gone", "n0", [0, 1, 4, 5]))
    daemon = start(proxy.kubeconfig)
    with proxy.holding_events("pods"):
        api.delete_pod("gone")
        api.create(pod("stale-pods", 2, "nvlink"))
        refused(api, "stale-pods", "none that together meet nvlink")
    bound(api, "stale-pods")
    wait_for_metric(daemon, "snug_wakes_total", 1)

    # It could evict that pod, but a node has come that snugd has yet to hear of.
    with proxy.holding_events("nodes"):
        api.create(node("n1", NVSWITCH_8))
        api.create(pod("marker", spec={"nodeSelector": {"kubernetes.io/hostname": "n1"}}))
        bound(api, "marker")
        api.create(pod("stale-nodes", 8, spec=URGENT))
        condition = refused(api, "stale-nodes", "waiting for snugd's view")
        assert "1 node(s) were not known to snugd yet" in condition["message"]
    assert bound(api, "stale-nodes")[0] == "n1"


def test_only_gpu_pods_wait_while_snugd_is_down_or_silent(api, start):
    api.create(node("n0", NVSWITCH_8))
    daemon = start(timeout="2s")
    daemon.kill()
    api.create(pod("down", 2, "nvlink"))
    condition = refused(api, "down", f"snugd at {daemon.grpc_address} is unavailable")
    assert condition["reason"] == "SchedulerError"  # for which no autoscaler buys a node
    api.create(pod("plain"))
    assert bound(api, "plain") == ("n0", [])
    daemon.start()
    assert len(bound(api, "down")[1]) == 2

    # Were each of these to wait out its timeout, the pod behind them would wait two minutes.
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        create_all(api, (pod(f"silent{i}", 1, spec=URGENT) for i in range(60)))
        api.create(pod("behind"))
        assert bound(api, "behind") == ("n0", [])
        refused(api, "silent0", "it does not answer")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    settle(api, {"n0": NVSWITCH_8})


@pytest.mark.parametrize(
    ("args", "omitted", "complaint"),
    [
        ({"shortlst": 1}, None, 'unknown field \\"shortlst\\"'),
        ({}, "bind", "Snug must come before DefaultBinder"),
        ({}, "postFilter", "Snug must come before DefaultPreemption"),
    ],
)
def test_a_bad_profile_stops_the_scheduler(cluster, tmp_path, args, omitted, complaint):
    config = shipped_config(address=f"unix:{tmp_path}/none", **args)
    config["profiles"][0]["plugins"].pop(omitted, None)
    config["clientConnection"]["kubeconfig"] = str(cluster.kubeconfig)
    (tmp_path / "config").write_text(json.dumps(config))
    flags = [f"--config={tmp_path}/config", f"--bind-address={HOST}", "--secure-port=0"]
    done = subprocess.run(
        [snug_program("snug-scheduler"), *flags], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1
    assert complaint in done.stderr
