"""snug-agent while it or the kubelet comes and goes, and under a Topology Manager."""

import json

import pytest

from harness.cli import snug
from harness.controlplane import SHIPPED_SCHEDULER_CONFIG
from harness.kubelet import gpus_given
from harness.machines import BRIDGED_PAIRS_8
from harness.objects import GPU, PERCENT, gpus_of, holder, pod
from harness.support import ROOT, wait_for

TWO_SOCKETS = [{"gpus": "0,1,2,3"}, {"gpus": "4,5,6,7"}]


def enforce(host, *flags):
    host.start_agent("enforce", *flags)
    host.wait_for_report(mode="enforce")


def reason(daemon, made):
    """Why snugd refuses the pod on the only node; empty if it does not."""
    server = ("--server", daemon.grpc_address)
    (verdict,) = snug("explain", made["metadata"]["name"], *server, "-o", "json").json()["pods"]
    return "".join(each["reason"] for each in verdict["rejected"])


def wait_for_reason(daemon, made, expected):
    wait_for(lambda: reason(daemon, made) == expected, f"the reason {expected!r}")


def basis(daemon):
    return snug("nodes", "--server", daemon.grpc_address, "-o", "json").json()["nodes"][0]["basis"]


def has_hints(host):
    return any(device["numa"] for device in host.kubelet.wait_for_plugin().values())


@pytest.mark.parametrize("successor", ["the agent", "another plugin"])
def test_pods_wait_while_the_agent_is_away_and_are_woken(host, cluster, snugd, successor):
    host.create(BRIDGED_PAIRS_8)
    enforce(host)
    host.show_allocatable({PERCENT: 800})
    host.stop_agent()
    daemon = snugd("--kubeconfig", cluster.kubeconfig, "--config", ROOT / "deploy" / "snugd.yaml")
    cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)
    cluster.api.create(pod("p", 2, "nvlink"))
    wait_for(
        lambda: "waiting for snug-agent" in json.dumps(cluster.api.pod("p")["status"]),
        "the pod to be refused",
    )
    if successor == "the agent":
        enforce(host)
    else:
        host.show_allocatable({PERCENT: 0})
    wait_for(lambda: "nodeName" in cluster.api.pod("p")["spec"], "the pod to be bound")


def test_a_stopping_agent_says_so_first_and_serves_the_pods_already_bound(host, cluster):
    host.create(BRIDGED_PAIRS_8)
    bound = cluster.api.create(holder("bound", host.name, [5, 7]))
    enforce(host)
    host.ask_agent_to_stop()
    host.wait_for_report(mode="stopped")
    assert gpus_given(host.kubelet.admit([bound])[0]) == [5, 7]
    host.mark_started(bound)
    assert host.wait_for_exit() == 0


def test_an_agent_that_cannot_say_it_stopped_is_known_by_its_pod(host, cluster, snugd):
    host.create(BRIDGED_PAIRS_8)
    own = cluster.api.create(pod("agent", spec={"nodeName": host.name}))
    ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    cluster.api.patch("/api/v1/namespaces/default/pods/agent/status", ready)
    waiting = cluster.api.create(pod("p", 1))
    enforce(host, "--pod-uid", own["metadata"]["uid"])
    host.show_allocatable({PERCENT: 800})
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    assert (basis(daemon), reason(daemon, waiting)) == ("enforced", "")

    host.stop_agent(crash=True)
    cluster.api.delete_pod("agent")
    wait_for(lambda: basis(daemon) == "predicted", "snugd to give the agent up")
    assert host.report()["mode"] == "enforce"
    assert reason(daemon, waiting) == "NoDevicePlugin"


def test_a_restart_of_the_kubelet_pauses_binds_and_loses_nothing(host, cluster, snugd):
    host.create(BRIDGED_PAIRS_8)
    enforce(host)
    running = cluster.api.create(holder("running", host.name, [5, 7]))
    host.kubelet.admit([running])
    host.mark_started(running)
    pods = [{"uid": running["metadata"]["uid"], "gpus": "5,7", "enforced": True}]
    host.wait_for_report(pods=pods)
    # An agent's successor has only the report to tell it what was enforced.
    host.stop_agent()
    enforce(host)
    waiting = cluster.api.create(pod("p", 1))
    daemon = snugd("--kubeconfig", cluster.kubeconfig)

    host.kubelet.stop()
    wait_for_reason(daemon, waiting, "NoDevicePlugin")
    host.kubelet.list_pods("nothing")
    host.kubelet.restart()
    wait_for_reason(daemon, waiting, "")
    assert host.kubelet.registrations() == [GPU, PERCENT]
    assert host.report()["pods"] == pods


def test_it_registers_again_only_once_the_kubelet_has_let_go(host):
    host.create(BRIDGED_PAIRS_8)
    enforce(host)
    (host.kubelet.root / "device-plugins" / "kubelet.sock").touch()
    # The agent has seen that by the time it has registered shares again.
    (host.kubelet.root / "device-plugins" / "snugpct.sock").unlink()
    wait_for(lambda: host.log().count("registered with the kubelet") == 3, "shares to come back")
    assert host.kubelet.registrations().count(GPU) == 1

    host.kubelet.drop_plugin()
    host.kubelet.wait_for_plugin()
    assert host.kubelet.registrations().count(GPU) == 2


def test_snug_applies_the_policy_where_the_kubelet_aligns_nothing_else(host, cluster, snugd):
    host.create(BRIDGED_PAIRS_8)
    enforce(host)
    assert has_hints(host)
    host.restart_kubelet(topologyManagerPolicy="single-numa-node", topologyManagerScope="pod")
    assert not has_hints(host)
    manager = {"policy": "single-numa-node", "scope": "pod", "numaNodes": TWO_SOCKETS}
    host.wait_for_report(topologyManager=manager, paused=None)

    held = cluster.api.create(holder("held", host.name, [2, 3, 5, 7]))
    host.kubelet.admit([held])
    host.mark_started(held)
    three, five = (cluster.api.create(pod(f"p{count}", count)) for count in (3, 5))
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    assert (reason(daemon, three), reason(daemon, five)) == ("NumaNotAligned", "NumaTooSmall")
    advice = snug("explain", "p3", "--server", daemon.grpc_address).out
    assert "stop or wait for default/held" in " ".join(advice.split())
    assert daemon.bind(cluster.api.create(pod("linked", 2, "nvlink")), host.name)["GPUs"] == [4, 6]


def test_each_container_of_a_pod_stays_on_one_numa_node(host, cluster, snugd):
    host.create(BRIDGED_PAIRS_8)
    host.kubelet.restart(topologyManagerPolicy="single-numa-node")
    enforce(host)
    made = pod("p", 3)
    made["spec"]["containers"].append({**made["spec"]["containers"][0], "name": "second"})
    made = cluster.api.create(made)
    chosen = snugd("--kubeconfig", cluster.kubeconfig).bind(made, host.name)["GPUs"]
    (admitted,) = host.kubelet.admit([made])
    assert gpus_given(admitted) == chosen
    for container in admitted["containers"]:
        assert BRIDGED_PAIRS_8.meets(gpus_given({"containers": [container]}), "numa")


@pytest.mark.parametrize("beside", ["memory", "a network card", "NVIDIA's plugin"])
def test_where_the_kubelet_picks_the_numa_node_a_demand_waits_for_it(host, cluster, snugd, beside):
    host.create(BRIDGED_PAIRS_8)
    memory = "Static" if beside == "memory" else "None"
    host.kubelet.restart(topologyManagerPolicy="restricted", memoryManagerPolicy=memory)
    if beside == "a network card":
        host.kubelet.offer("example.com/nic", "nic0")
    host.start_agent("observe" if beside == "NVIDIA's plugin" else "enforce")
    first = cluster.api.create(holder("a", host.name, [2, 3, 5, 7]))
    host.kubelet.hold(first, gpus_of(first))
    host.mark_started(first)
    wait_for(lambda: host.report().get("topologyManager", {}).get("hints"), "the policy")
    if beside != "NVIDIA's plugin":
        host.wait_for_report(mode="enforce")
        wait_for(lambda: has_hints(host), "the kubelet to be told of NUMA nodes")
    linked = cluster.api.create(pod("linked", 2, "nvlink"))
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    # GPUs 0 and 1 are free on the first NUMA node, and have no link.
    wait_for_reason(daemon, linked, "GpusNotLinked")
    assert "Topology Manager" in daemon.bind(linked, host.name)["Error"]

    second = cluster.api.create(holder("b", host.name, [0]))
    wait_for_reason(daemon, linked, "AdmissionPending")
    host.kubelet.hold(second, [0])
    host.mark_started(second)
    wait_for_reason(daemon, linked, "")
    assert daemon.bind(linked, host.name)["GPUs"] == [4, 6]


def test_a_restarted_kubelet_gets_no_hints_until_it_has_its_running_pods_back(host, cluster):
    host.create(BRIDGED_PAIRS_8)
    running = cluster.api.create(holder("running", host.name, [3, 7]))
    host.kubelet.hold(running, [3, 7])
    host.mark_started(running)
    enforce(host)
    host.wait_for_report(pods=[{"uid": running["metadata"]["uid"], "gpus": "3,7"}])
    host.kubelet.stop()
    host.kubelet.list_pods("nothing")
    host.kubelet.restart(topologyManagerPolicy="restricted", memoryManagerPolicy="Static")
    host.wait_for_report(paused=True)
    assert not has_hints(host)
    host.kubelet.list_pods("in-turn")
    host.wait_for_report(paused=None)
    assert has_hints(host)


def test_a_named_configuration_is_read_instead_of_the_process(host, tmp_path):
    host.create(BRIDGED_PAIRS_8)
    config = tmp_path / "kubelet.conf"
    config.write_text("topologyManagerPolicy: strictest")
    host.start_agent("observe", "--kubelet-config", config)
    assert host.wait_for_exit() == 2
    assert "kubelet.conf: topologyManagerPolicy: snug knows no policy" in host.log()

    config.write_text("topologyManagerPolicy: best-effort")
    host.start_agent("observe", "--kubelet-config", config)
    manager = {"policy": "best-effort", "scope": "container", "hints": True}
    host.wait_for_report(topologyManager={**manager, "numaNodes": TWO_SOCKETS})
