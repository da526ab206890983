"""snug-agent as the device plugin: the real control plane, snugd and a stand-in kubelet."""

import contextlib
import random
import socket

import pytest

from harness.audit import metric
from harness.cli import snug
from harness.controlplane import SHIPPED_SCHEDULER_CONFIG
from harness.driver import uuid
from harness.kubelet import gpus_given
from harness.machines import BRIDGED_PAIRS_8, CUBE_MESH_8, PCIE_SWITCHES_8
from harness.objects import GPU, REQUIRE, gpus_of, holder, pod
from harness.support import ROOT, wait_for
from harness.watches import catch_up

# A number is a container, i a finished init container and s a sidecar; then the pod's GPUs.
SHAPES = {"1": 1, "2": 2, "3": 3, "4": 4, "1 1": 2, "i2 2": 2, "i2 1": 2, "i1 2": 2, "s1 i1 1": 2}
DEMANDS = ["", "", "nvlink", "nvlink", "pcie-switch", "numa"]


def shaped(name, shape, require="", **spec):
    made = pod(name, require=require, spec={"containers": [], "initContainers": [], **spec})
    for number, word in enumerate(shape.split()):
        container = {
            "name": f"c{number}",
            "image": "none",
            "resources": {"limits": {GPU: word[-1]}},
        }
        if word[0] == "s":
            container["restartPolicy"] = "Always"
        made["spec"]["containers" if word.isdigit() else "initContainers"].append(container)
    return made


def enforce(host, *flags):
    host.start_agent("enforce", *flags)
    host.kubelet.wait_for_plugin()
    host.wait_for_report(mode="enforce")


def restart_agent(host, admitted, *, crash):
    # What it had not reported, its successor would call observed rather than enforced.
    wait_for(lambda: len(host.report().get("pods", [])) == admitted, "the agent's report")
    host.stop_agent(crash=crash)
    wait_for(lambda: not host.kubelet.devices(), "the kubelet to miss its plugin")
    enforce(host)


def nodes_of(daemon):
    return snug("nodes", "--server", daemon.grpc_address, "-o", "json").json()["nodes"]


def start_snugd(snugd, cluster, *flags):
    daemon = snugd("--kubeconfig", cluster.kubeconfig, *flags)
    assert nodes_of(daemon)[0]["basis"] == "enforced"
    return daemon


def admit(host, pods):
    """The GPUs that each pod was given, by name."""
    admitted = host.kubelet.admit(pods)
    for container in (c for each in admitted for c in each["containers"]):
        assert container["envs"] == {
            "NVIDIA_VISIBLE_DEVICES": ",".join(sorted(container["devices"]))
        }
    for each in pods:
        host.mark_started(each)
    return {each["name"]: gpus_given(each) for each in admitted}


def wait_until_recorded(cluster, daemon, given):
    """Both the annotations and snugd's books come to equal what the containers were given."""
    wait_for(
        lambda: {p["metadata"]["name"]: gpus_of(p) for p in cluster.api.pods()} == given,
        f"annotations of {given}",
    )
    books = {f"default/{name}": (gpus, "enforced") for name, gpus in given.items()}
    wait_for(
        lambda: (
            {h["pod"]: (h["gpus"], h["basis"]) for h in nodes_of(daemon)[0]["holders"]} == books
        ),
        f"snugd to hold {books}",
    )


@pytest.mark.parametrize(
    ("seed", "machine", "listing"),
    [
        (1, BRIDGED_PAIRS_8, "in-turn"),
        (2, BRIDGED_PAIRS_8, "at-once"),
        (3, CUBE_MESH_8, "admitted"),
        (4, PCIE_SWITCHES_8, "at-once"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_devices_equal_the_annotation_and_meet_the_demand(
    host, cluster, snugd, seed, machine, listing
):
    chance = random.Random(seed)
    host.create(machine)
    host.kubelet.list_pods(listing)
    enforce(host)
    daemon = start_snugd(snugd, cluster)
    upsets = ["kubelet", "agent", "agent crash", "snugd crash", "", ""]
    chance.shuffle(upsets)
    running, given, swaps, placed = {}, {}, 0, 0
    for round_, upset in enumerate(upsets):
        batch = []
        # Half of a round is alike in shape, because those are the pods that can be confused.
        common = chance.choice(["2", "2", "1 1", "i2 1"])
        for number in range(8):
            shape = common if number % 2 == 0 else chance.choice(list(SHAPES))
            made = cluster.api.create(shaped(f"p{round_}-{number}", shape, chance.choice(DEMANDS)))
            if daemon.bind(made, host.name).get("Error"):
                cluster.api.delete_pod(made["metadata"]["name"])
            else:
                batch.append(cluster.api.pod(made["metadata"]["name"]))
        chance.shuffle(batch)

        cut = chance.randint(0, len(batch))
        given |= admit(host, batch[:cut]) if cut else {}
        if upset == "kubelet":
            host.restart_kubelet()
            catch_up(cluster, daemon)
        elif upset == "snugd crash":
            daemon.restart(crash=True)
        elif upset:
            restart_agent(host, len(given), crash=upset == "agent crash")
        given |= admit(host, batch[cut:]) if batch[cut:] else {}

        for each in batch:
            name, require = (
                each["metadata"]["name"],
                each["metadata"]["annotations"].get(REQUIRE, ""),
            )
            assert machine.meets(given[name], require), f"{name} wants {require}, got {given[name]}"
            swaps += given[name] != gpus_of(each)
            running[name] = each
        placed += len(batch)
        wait_until_recorded(cluster, daemon, given)
        for name in chance.sample(sorted(running), max(len(running) - 1, 0)):
            cluster.api.delete_pod(name)
            host.kubelet.remove(running.pop(name))
            del given[name]

    assert placed >= 2 * len(upsets)
    # A kubelet that lists each pod in its turn gives itself away, so nothing is even swapped.
    assert (swaps == 0) == (listing == "in-turn")
    assert metric(daemon, "snug_demands_missed_total") == 0


def test_kube_scheduler_places_same_sized_pods_with_different_demands(host, cluster, snugd):
    host.create(BRIDGED_PAIRS_8)
    host.kubelet.list_pods("at-once")
    enforce(host)
    daemon = start_snugd(snugd, cluster, "--config", ROOT / "deploy" / "snugd.yaml")
    cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)
    # A pod with no demand, and an unlinked pair, has yet to be admitted.
    easy = cluster.api.create(holder("easy", host.name, [0, 1]))
    wait_for(lambda: nodes_of(daemon)[0]["holders"], "snugd to see it")
    for name in ("picky-1", "picky-2"):
        cluster.api.create(pod(name, 2, "nvlink"))
    cluster.api.create(pod("single", 1))

    def bound(*names):
        pods = [cluster.api.pod(name) for name in names]
        return all("nodeName" in each["spec"] for each in pods) and pods

    single = wait_for(lambda: bound("single"), "a pod of another size to be bound at once")
    verdict = snug("explain", "picky-1", "--server", daemon.grpc_address, "-o", "json").json()
    assert verdict["pods"][0]["rejected"][0]["reason"] == "AdmissionPending"
    given = admit(host, [*single, easy])
    picky = wait_for(lambda: bound("picky-2", "picky-1"), "the others to follow")
    given |= admit(host, picky)
    assert all(BRIDGED_PAIRS_8.meets(given[name], "nvlink") for name in ("picky-1", "picky-2"))
    wait_until_recorded(cluster, daemon, given)


def test_a_pod_that_snug_did_not_schedule_gets_the_best_unpromised_set(host, cluster):
    host.create(BRIDGED_PAIRS_8)
    enforce(host)
    promised = cluster.api.create(holder("promised", host.name, [0, 2, 3, 5]))
    foreign = cluster.api.create(pod("foreign", 2, spec={"nodeName": host.name}))
    first, second = host.kubelet.admit([foreign, promised])
    assert (gpus_given(first), gpus_given(second)) == ([4, 6], [0, 2, 3, 5])


def test_a_narrowed_offer_still_meets_the_demand_and_is_recorded(host, cluster, snugd):
    host.create(BRIDGED_PAIRS_8)
    enforce(host)
    daemon = start_snugd(snugd, cluster)
    made = cluster.api.create(pod("aligned", 2, "nvlink"))
    chosen = daemon.bind(made, host.name)["GPUs"]
    other_socket = 1 - BRIDGED_PAIRS_8.numa[chosen[0]]
    given = gpus_given(host.kubelet.admit([made], numa=other_socket)[0])
    assert given != chosen
    assert BRIDGED_PAIRS_8.meets(given, "nvlink")
    host.mark_started(made)
    wait_until_recorded(cluster, daemon, {"aligned": given})


def test_pods_are_admitted_while_nothing_answers(host, cluster, proxy):
    host.create(BRIDGED_PAIRS_8)
    host.kubeconfig = proxy.kubeconfig
    known = cluster.api.create(holder("known", host.name, [5, 7]))
    enforce(host)
    proxy.wait_for_watch("pods")
    outage = proxy.refuse(lambda _: True, 503, times=None)
    proxy.cut_watches("pods")
    host.kubelet.list_pods("never")
    assert admit(host, [known]) == {"known": [5, 7]}

    # An agent that starts now knows no pod at all.
    host.stop_agent(crash=True)
    wait_for(lambda: not host.kubelet.devices(), "the kubelet to miss its plugin")
    host.start_agent("enforce")
    host.kubelet.wait_for_plugin()
    unknown = cluster.api.create(pod("unknown", 2, "nvlink,numa", spec={"nodeName": host.name}))
    given = admit(host, [unknown])["unknown"]
    assert BRIDGED_PAIRS_8.meets(given, "nvlink,numa")

    outage.open()
    host.kubelet.list_pods("in-turn")
    wait_for(lambda: len(host.report().get("pods", [])) == 2, "the report to catch up")


def test_the_kubelet_is_told_of_uuids_numa_nodes_and_health(host):
    host.create(CUBE_MESH_8)
    enforce(host, "--interval", "1")
    devices = {
        uuid(i): {"healthy": True, "numa": [numa]} for i, numa in enumerate(CUBE_MESH_8.numa)
    }
    assert host.kubelet.devices() == devices
    host.driver.install(CUBE_MESH_8, states={2: "lost"})
    devices[uuid(2)]["healthy"] = False
    wait_for(lambda: host.kubelet.devices() == devices, "the lost GPU to turn unhealthy")
    host.driver.uninstall()
    host.wait_for_report(failed="0,1,2,3,4,5,6,7")
    wait_for(lambda: not any(d["healthy"] for d in host.kubelet.devices().values()), "all to fail")


@contextlib.contextmanager
def nvidias_plugin(host, path="device-plugins/nvidia-gpu.sock"):
    (host.kubelet.root / path).parent.mkdir(exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(host.kubelet.root / path))
        listener.listen()
        yield


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [
        ("plugin", "NVIDIA's device plugin is serving"),
        ("dra", "NVIDIA's DRA driver is serving"),
        ("mig", "MIG is on"),
        ("label", "labels say that its GPUs are time-sliced"),
        ("slices", "pods hold time slices"),
    ],
)
def test_it_refuses_to_start(host, obstacle, words):
    host.create(CUBE_MESH_8, {"nvidia.com/gpu.replicas": "4" if obstacle == "label" else "1"})
    host.driver.install(CUBE_MESH_8, states={1: "mig" if obstacle == "mig" else "ok"})
    if obstacle == "slices":
        host.kubelet.hold(pod("sliced"), [0], "::1")
    rivals = {
        "plugin": "device-plugins/nvidia-gpu.sock",
        "dra": "plugins_registry/gpu.nvidia.com-reg.sock",
    }
    harmless = "plugins_registry/compute-domain.nvidia.com-reg.sock"
    with nvidias_plugin(host, rivals.get(obstacle, harmless)):
        host.start_agent("enforce")
        assert host.wait_for_exit() == 1
    assert words in host.log()
    assert "registered" not in host.log()
    assert host.report().get("mode") != "enforce"


def test_an_operator_can_switch_either_way_under_running_pods(host, cluster):
    host.create(CUBE_MESH_8)
    before = cluster.api.create(pod("before", 1, spec={"nodeName": host.name}))
    host.kubelet.hold(before, [3])
    host.mark_started(before)
    with nvidias_plugin(host):
        pass  # it leaves its socket behind
    enforce(host)
    after = cluster.api.create(holder("after", host.name, [4, 5]))
    admit(host, [after])
    pods = [
        {"uid": before["metadata"]["uid"], "gpus": "3"},
        {"uid": after["metadata"]["uid"], "gpus": "4,5", "enforced": True},
    ]
    pods.sort(key=lambda each: each["uid"])
    host.wait_for_report(pods=pods)

    (host.kubelet.root / "device-plugins" / "nvidia-gpu.sock").unlink()
    with nvidias_plugin(host):
        assert host.wait_for_exit() == 1
        assert host.report()["mode"] == "stopped"
        host.start_agent("observe")
        host.wait_for_report(mode="observe", pods=pods)


def test_gpus_count_as_failed_while_the_driver_hangs(host):
    def healthy():
        return sum(each["healthy"] for each in host.kubelet.devices().values())

    host.create(CUBE_MESH_8)
    host.start_agent("enforce", "--interval", "1")
    wait_for(lambda: healthy() == 8, "the GPUs")
    pipe = host.driver.hang()
    wait_for(lambda: "does not answer" in host.log() and healthy() == 0, "failed GPUs", 60)
    host.driver.install(CUBE_MESH_8)
    pipe.write_text("")
    wait_for(lambda: healthy() == 8, "the GPUs again")
