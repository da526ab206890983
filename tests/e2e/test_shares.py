"""Shares of a GPU: behind the real kube-scheduler, through the plugin, and from the agent."""

import collections
import random

import pytest
import yaml

from harness.audit import metric, wait_for_metric
from harness.cli import snug
from harness.controlplane import SHIPPED_SCHEDULER_CONFIG
from harness.driver import uuid
from harness.kubelet import gpus_given
from harness.machines import BRIDGED_PAIRS_8
from harness.objects import GPU, PERCENT, gpus_of, holder, node, pod, share, write_cluster
from harness.support import ROOT, snug_program, wait_for
from harness.watches import catch_up

URGENT = {"priorityClassName": "urgent"}


def sharing_node(name, gpus):
    return node(name, allocatable={GPU: str(gpus), PERCENT: str(100 * gpus)})


def percent_of(made):
    limits = made["spec"]["containers"][0]["resources"]["limits"]
    return int(limits.get(PERCENT, 100))


def booked(pods):
    """The percent taken of each GPU, a whole one counting as 100. None may be overbooked."""
    taken = collections.Counter()
    for each in pods:
        for gpu in gpus_of(each) if each["spec"].get("nodeName") else ():
            taken[each["spec"]["nodeName"], gpu] += percent_of(each)
    assert max(taken.values(), default=0) <= 100, taken
    return taken


def bound(api, name):
    return wait_for(lambda: gpus_of(api.pod(name)), f"{name} to be bound", 60)


def refusal(api, name):
    def message():
        conditions = api.pod(name)["status"].get("conditions", [])
        return next((each["message"] for each in conditions if "message" in each), None)

    return wait_for(message, f"{name} to be refused", 60)


def test_nodes_draws_the_shares(tmp_path):
    pods = [share("a", 30, ("n1", 0)), share("b", 45, ("n1", 0)), holder("c", "n1", [1])]
    path = write_cluster(tmp_path / "cluster.yaml", sharing_node("n1", 3), *pods)
    text = " ".join(snug("nodes", "--cluster", path).out.split())
    for part in ("1 of 3", "offers shares", "left to share: 25% of GPU 0", "0 (45%) default/b"):
        assert part in text
    (report,) = snug("nodes", "--cluster", path, "-o", "json").json()["nodes"]
    assert (report["percentTaken"], report["largestFreeShare"]) == ([75, 100, 0], 100)
    assert [each["percent"] for each in report["holders"]] == [30, 45, 0]


@pytest.fixture
def start(cluster, snugd):
    """Starts snugd, and a scheduler from the shipped file: with the extender, or the plugin."""
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000}
    cluster.api.create({**urgent, "metadata": {"name": "urgent"}})

    def run(*flags, plugin=False):
        config = ROOT / "deploy" / "snugd.yaml"
        daemon = snugd("--config", config, "--kubeconfig", cluster.kubeconfig, *flags)
        if plugin:
            config = yaml.safe_load((ROOT / "deploy" / "plugin-config.yaml").read_text())
            config["profiles"][0]["pluginConfig"][0]["args"]["address"] = daemon.grpc_address
            config["leaderElection"] = {"leaderElect": False}
            cluster.start_scheduler(config, program=snug_program("snug-scheduler"))
        else:
            cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)
        return daemon

    return run


def test_a_burst_across_a_crash_overbooks_no_gpu_and_leaves_no_pod_that_fits(cluster, start):
    api, chance = cluster.api, random.Random(1)
    gpus = [(name, gpu) for name in "ab" for gpu in range(4)]
    for name in "ab":
        api.create(sharing_node(name, 4))
    daemon = start()
    api.create(share("too-much", 150))
    assert "a share is 1 to 100 percent of one GPU" in refusal(api, "too-much")
    api.delete_pod("too-much")

    def is_full():
        pods = api.pods()
        taken = booked(pods)
        room = max(100 - taken[gpu] for gpu in gpus)
        return all(each["spec"].get("nodeName") or percent_of(each) > room for each in pods)

    for batch in range(2):
        for number in range(12):
            name = f"p{batch}-{number}"
            api.create(share(name, chance.randint(15, 70)) if number % 6 else pod(name, 1))
        wait_for(is_full, "every pod that fits to be bound", 90)
        if batch == 0:
            daemon.restart(crash=True)

    shared = booked(
        p for p in api.pods() if PERCENT in p["spec"]["containers"][0]["resources"]["limits"]
    )
    wait_for_metric(daemon, "snug_gpus_shared", len(shared))
    assert metric(daemon, "snug_shared_gpus_free_percent") == 100 * len(shared) - shared.total()


@pytest.mark.parametrize("plugin", [False, pytest.param(True, marks=pytest.mark.go)])
def test_preemption_where_kube_scheduler_counts_enough_free(cluster, start, plugin):
    api = cluster.api
    api.create(sharing_node("n", 3))
    held = {"a": (0, 10), "b": (0, 60), "c": (1, 35), "d": (1, 20), "e": (1, 20), "f": (2, 70)}
    for name, (gpu, percent) in held.items():
        spec = {"terminationGracePeriodSeconds": 0, **(URGENT if name == "b" else {})}
        api.create({**share(name, percent, ("n", gpu), spec=spec), "status": {"phase": "Running"}})
    start(*([] if plugin else ["--evict"]), plugin=plugin)

    def names():
        return {each["metadata"]["name"] for each in api.pods()}

    api.create(pod("whole", 1, spec=URGENT))
    assert bound(api, "whole") == [2]
    api.create(share("part", 60, spec=URGENT))
    assert bound(api, "part") == [1]
    assert names() == {"a", "b", "d", "e", "whole", "part"}


def test_kube_schedulers_victims_are_moved_onto_one_gpu(cluster, start):
    api = cluster.api
    api.create(sharing_node("n", 2))
    # It spares those that started first, which would leave half of each GPU taken.
    for name, gpu, minute in [("a", 0, 1), ("b", 1, 2), ("c", 0, 3), ("d", 1, 4)]:
        made = share(name, 50, ("n", gpu), spec={"terminationGracePeriodSeconds": 0})
        status = {"phase": "Running", "startTime": f"2026-01-01T00:0{minute}:00Z"}
        api.create({**made, "status": status})
    start()
    api.create(share("large", 90, spec=URGENT))
    (gpu,) = bound(api, "large")
    assert booked(api.pods()) == {("n", gpu): 90, ("n", 1 - gpu): 100}


def shaped(name, shape):
    """A number is a container's percent, and i marks an init container."""
    made = pod(name, spec={"containers": [], "initContainers": []})
    for number, word in enumerate(shape.split()):
        limits = {PERCENT: word.lstrip("i")}
        container = {"name": f"c{number}", "image": "none", "resources": {"limits": limits}}
        made["spec"]["containers" if word.isdigit() else "initContainers"].append(container)
    return made


def enforce(host, cluster):
    host.create(BRIDGED_PAIRS_8)
    host.start_agent("enforce")
    wait_for(lambda: host.kubelet.percents() == 800 and host.kubelet.devices(), "both plugins")
    host.wait_for_report(mode="enforce")
    offered = {"capacity": {PERCENT: "800"}, "allocatable": {PERCENT: "800"}}
    cluster.api.patch(f"/api/v1/nodes/{host.name}/status", {"status": offered})


@pytest.mark.parametrize("listing", ["in-turn", "at-once", "admitted"])
def test_the_agent_gives_each_share_its_gpu(host, cluster, snugd, listing):
    api, chance = cluster.api, random.Random(listing)
    host.kubelet.list_pods(listing)
    enforce(host, cluster)
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    given, waited = {}, False

    def books():
        (report,) = snug("nodes", "--server", daemon.grpc_address, "-o", "json").json()["nodes"]
        return {h["pod"]: (h["gpus"], h["basis"]) for h in report["holders"]}

    for round_, shapes in enumerate(
        [["60", "60", "60", "i10 35", "", "20"], ["25 30", "25", "45", "45", ""]]
    ):
        batch = []
        for number, shape in enumerate(shapes):
            name = f"p{round_}-{number}"
            error = daemon.bind(
                api.create(shaped(name, shape) if shape else pod(name, 1)), host.name
            ).get("Error")
            if error:
                assert "split a share over two" in error
                waited = True
                api.delete_pod(name)
            else:
                batch.append(api.pod(name))
        chance.shuffle(batch)
        for made, admitted in zip(batch, host.kubelet.admit(batch), strict=True):
            (gpu,) = given[admitted["name"]] = gpus_given(admitted)
            assert listing != "in-turn" or [gpu] == gpus_of(made)
            for container in admitted["containers"]:
                percent = (
                    {"SNUG_GPU_PERCENT": str(container["percent"])} if container["percent"] else {}
                )
                assert container["envs"] == {"NVIDIA_VISIBLE_DEVICES": uuid(gpu), **percent}
            host.mark_started(made)
        wanted = {f"default/{name}": (gpus, "enforced") for name, gpus in given.items()}
        wait_for(lambda wanted=wanted: books() == wanted, f"snugd to hold {wanted}")
        wait_for(
            lambda: {p["metadata"]["name"]: gpus_of(p) for p in api.pods()} == given,
            f"annotations of {given}",
        )
        host.restart_kubelet()
        catch_up(cluster, daemon)

    assert waited
    everyone = list(given.values())
    assert everyone.count(given["p0-4"]) == everyone.count(given["p1-4"]) == 1


def test_the_agent_keeps_pods_that_snug_did_not_bind_apart(host, cluster):
    enforce(host, cluster)
    here = {"nodeName": host.name}

    def admit(made):
        (admitted,) = host.kubelet.admit([made := cluster.api.create(made)])
        host.mark_started(made)
        return set(gpus_given(admitted))

    first, whole, second = (
        admit(share("a", 70, spec=here)),
        admit(pod("b", 6, spec=here)),
        admit(share("c", 70, spec=here)),
    )
    assert first | whole | second == set(range(8))
    assert admit(share("d", 30, spec=here)) <= first | second
    with pytest.raises(AssertionError, match="no one GPU has 40 percent free"):
        admit(share("e", 40, spec=here))


def test_the_kubelet_gets_no_numa_hints_while_there_are_shares(host, cluster):
    def hinted():
        return sum(bool(each["numa"]) for each in host.kubelet.devices().values())

    enforce(host, cluster)
    assert hinted() == 8
    cluster.api.create(share("a", 90, (host.name, 0)))
    wait_for(lambda: hinted() == 0, "the hints to go")
    cluster.api.request("DELETE", "/api/v1/namespaces/default/pods/a?gracePeriodSeconds=0")
    wait_for(lambda: hinted() == 8, "the hints to return")


def test_an_agent_that_knows_no_pod_keeps_clear_of_shares(host, cluster, proxy):
    host.kubeconfig = proxy.kubeconfig
    enforce(host, cluster)
    for gpu in (0, 2, 4, 6):
        made = cluster.api.create(share(f"s{gpu}", 90, (host.name, gpu)))
        host.kubelet.admit([made])
        host.mark_started(made)
    outage = proxy.refuse(lambda _: True, 503, times=None)
    host.stop_agent(crash=True)
    wait_for(lambda: not host.kubelet.devices(), "the plugin to go")
    host.start_agent("enforce")
    host.kubelet.wait_for_plugin()
    (whole,) = host.kubelet.admit([cluster.api.create(holder("whole", host.name, [1, 3]))])
    assert set(gpus_given(whole)) <= {1, 3, 5, 7}
    outage.open()
