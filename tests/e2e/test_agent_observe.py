"""snug-agent beside another device plugin, with the real API server and snugd."""

import contextlib
import itertools

import yaml

from harness.api import Api, refusal
from harness.audit import metric, wait_for_metric
from harness.cli import snug
from harness.driver import pair_score
from harness.machines import BRIDGED_PAIRS_8, CUBE_MESH_8, NVSWITCH_8, PCIE_SWITCHES_8
from harness.objects import GPU, GPUS, TOPOLOGY, gpus_of, node, pod
from harness.support import ROOT, wait_for


def seen_by(daemon):
    return snug("nodes", "--server", daemon.grpc_address, "-o", "json").json()["nodes"][0]


def wait_until_seen(daemon, **fields):
    def matches():
        seen = seen_by(daemon)
        seen["holders"] = {h["pod"].split("/")[1]: (h["gpus"], h["basis"]) for h in seen["holders"]}
        return all(seen[key] == value for key, value in fields.items())

    wait_for(matches, f"snugd to see {fields}")


def run_elsewhere(host, name, gpus, require=""):
    """A pod that another scheduler bound, and that the kubelet has admitted."""
    made = host.cluster.api.create(pod(name, len(gpus), require, spec={"nodeName": host.name}))
    host.kubelet.hold(made, gpus)
    host.mark_started(made)
    return made


def test_it_waits_for_a_driver_and_keeps_the_node_current(host, cluster, snugd):
    host.create(BRIDGED_PAIRS_8)
    host.driver.uninstall()
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    host.start_agent("discover", "--interval", "1")
    wait_for(lambda: "waiting for a GPU driver" in host.log(), "the agent to say that it waits")
    assert TOPOLOGY not in host.annotations()

    host.driver.install(BRIDGED_PAIRS_8)
    wait_until_seen(daemon, links="annotation", basis="predicted", free=8)
    printout = host.annotations()[TOPOLOGY]

    # GPU 0 falls off the bus, so NVML numbers the others anew.
    host.driver.install(BRIDGED_PAIRS_8, absent=[0], states={3: "lost", 5: "worn"})
    wait_until_seen(daemon, failed=[0, 3, 5], free=5)
    assert host.annotations()[TOPOLOGY] == printout
    assert daemon.bind(cluster.api.create(pod("a", 2, "nvlink")), host.name)["GPUs"] == [4, 6]
    assert not daemon.fits(pod("b", 2, "nvlink"), [host.name])
    assert daemon.bind(cluster.api.create(pod("c", 3)), host.name)["GPUs"] == [1, 2, 7]
    assert "failed (x): 0,3,5" in snug("nodes", "--server", daemon.grpc_address).out

    host.driver.install(BRIDGED_PAIRS_8)
    wait_until_seen(daemon, failed=[])
    host.stop_agent()
    events = [event for event in host.driver.events() if event != "unloaded"]
    assert events == ["started", "stopped"] * (len(events) // 2)
    assert host.driver.events().count("unloaded") >= len(events) // 2


def test_snugd_works_from_what_pods_really_hold(host, cluster, snugd):
    host.create(BRIDGED_PAIRS_8)
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    host.start_agent("observe")
    run_elsewhere(host, "foreign", [1, 6])
    wait_until_seen(daemon, basis="observed", holders={"foreign": ([1, 6], "observed")})
    assert GPUS not in cluster.api.pod("foreign")["metadata"].get("annotations", {})

    ours = cluster.api.create(pod("ours", 2, "nvlink"))
    predicted = daemon.bind(ours, host.name)["GPUs"]
    assert predicted in ([0, 2], [5, 7])
    assert (predicted, "predicted") in [(h["gpus"], h["basis"]) for h in seen_by(daemon)["holders"]]

    host.kubelet.hold(ours, [3, 4])
    host.mark_started(ours)
    wait_for(lambda: gpus_of(cluster.api.pod("ours")) == [3, 4], "the annotation's correction")
    path = "/api/v1/namespaces/default/events?fieldSelector=reason%3DDemandMissed"
    (event,) = wait_for(lambda: cluster.api.get(path)["items"], "an Event")
    assert event["involvedObject"]["uid"] == ours["metadata"]["uid"]
    assert "GPUs 3,4, which do not meet its demand for nvlink" in event["message"]
    wait_for_metric(daemon, "snug_corrections_total", 1)
    verdict = snug("explain", "ours", "--kubeconfig", cluster.kubeconfig, "-o", "json").json()
    assert verdict["pods"][0]["placement"]["basis"] == "observed"
    assert metric(daemon, "snug_demands_missed_total") == 1


def test_a_recreated_name_does_not_inherit_gpus(host, cluster):
    host.create(CUBE_MESH_8)
    host.start_agent("observe")
    old = run_elsewhere(host, "worker-0", [2, 3])
    host.wait_for_report(pods=[{"uid": old["metadata"]["uid"], "gpus": "2,3"}])

    # The kubelet has not heard of either change, and still lists the old pod.
    cluster.api.delete_pod("worker-0")
    new = cluster.api.create(pod("worker-0", 2, spec={"nodeName": host.name}))
    witness = run_elsewhere(host, "witness", [7])
    host.wait_for_report(pods=[{"uid": witness["metadata"]["uid"], "gpus": "7"}])

    cluster.api.delete_pod("witness")
    host.kubelet.remove(old)
    host.kubelet.hold(new, [4, 5])
    host.mark_started(new)
    host.wait_for_report(pods=[{"uid": new["metadata"]["uid"], "gpus": "4,5"}])


def test_a_demand_passes_only_if_nvidias_pick_meets_it(host, cluster, snugd):
    host.create(PCIE_SWITCHES_8)
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    host.start_agent("observe")
    pairs = [(a, b) for a in range(8) for b in range(a)]
    host.wait_for_report(scores=[pair_score(PCIE_SWITCHES_8, a, b) for a, b in pairs])
    wait_until_seen(daemon, basis="observed")
    # The plugin picks for each container alone, and for a single GPU it picks any.
    halves = pod("halves", 1, "pcie-switch")
    halves["spec"]["containers"].append({**halves["spec"]["containers"][0], "name": "second"})
    assert daemon.fits(pod("whole", 2, "pcie-switch"), [host.name])
    refusal = daemon.filter(halves, [host.name])["FailedNodes"][host.name]
    assert "device plugin" in refusal
    assert "NVIDIA's device plugin" in daemon.bind(cluster.api.create(halves), host.name)["Error"]


def test_a_report_is_trusted_only_while_it_is_renewed(host, cluster, snugd):
    host.create(NVSWITCH_8)
    host.driver.install(NVSWITCH_8, states={0: "worn"})
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    host.start_agent("observe", "--lease", "3")
    run_elsewhere(host, "foreign", [6, 7])
    wait_until_seen(daemon, basis="observed", failed=[0], holders={"foreign": ([6, 7], "observed")})
    scores = {pair_score(NVSWITCH_8, *pair) for pair in itertools.combinations(range(8), 2)}
    assert set(host.report()["scores"]) == scores == {10, 20}
    first = host.report()["expires"]
    wait_for(lambda: host.report()["expires"] > first, "a renewal")

    host.stop_agent(crash=True)
    wait_until_seen(
        daemon,
        basis="predicted",
        failed=[],
        holders={"foreign": ([6, 7], "assumed")},
        agentProblem="its snug-agent has stopped reporting",
    )
    direct = snug("nodes", "--kubeconfig", cluster.kubeconfig, "-o", "json").json()
    assert direct["nodes"][0]["basis"] == "predicted"


def test_the_shipped_manifest_is_valid_and_its_rights_suffice(host, cluster):
    objects = list(yaml.safe_load_all((ROOT / "deploy" / "agent.yaml").read_text()))
    for made in objects:
        cluster.api.create(made)
    account = next(made for made in objects if made["kind"] == "ServiceAccount")["metadata"]
    host.create(CUBE_MESH_8)
    cluster.api.create(node("other"))
    # As for the DaemonSet's pods, the token names the node of the pod that it is bound to.
    spec = {"nodeName": host.name, "serviceAccountName": account["name"]}
    cluster.api.create(pod("agent", namespace=account["namespace"], spec=spec))
    path = f"/api/v1/namespaces/{account['namespace']}/serviceaccounts/{account['name']}/token"
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
    request["spec"]["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod", "name": "agent"}
    token = cluster.api.post(path, request)["status"]["token"]
    host.kubeconfig = cluster.write_kubeconfig(token=token)

    with contextlib.closing(Api(cluster.port, token, cluster.ca_file)) as api:

        def objection(name, patch):
            return refusal(api.patch, f"/api/v1/nodes/{name}?dryRun=All", patch)

        own = {"metadata": {"annotations": {TOPOLOGY: ""}}}
        wait_for(
            lambda: "only to the node that it runs on" in objection("other", own), "the policy"
        )
        assert not objection(host.name, own)
        for patch in (
            {"spec": {"unschedulable": True}},
            {"metadata": {"labels": {"a": "b"}}},
            {"metadata": {"annotations": {"a": "b"}}},
        ):
            assert "only its own two annotations" in objection(host.name, patch)

    host.start_agent("observe")
    held = run_elsewhere(host, "foreign", [5])
    host.wait_for_report(mode="observe", pods=[{"uid": held["metadata"]["uid"], "gpus": "5"}])
    host.stop_agent()
    assert host.report()["mode"] == "stopped"


def test_gpus_in_mig_mode_are_never_given_whole(host, cluster, snugd):
    host.create(BRIDGED_PAIRS_8)
    host.driver.install(BRIDGED_PAIRS_8, states={0: "mig", 1: "mig", 4: "mig"})
    five = {"capacity": {GPU: "5"}, "allocatable": {GPU: "5"}}
    cluster.api.patch(f"/api/v1/nodes/{host.name}/status", {"status": five})
    host.kubelet.offer("nvidia.com/mig-1g.5gb", "MIG-0")
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    host.start_agent("observe")
    wait_until_seen(daemon, basis="observed", mig=[0, 1, 4], failed=[], free=5)
    assert "in MIG mode (x): 0,1,4" in snug("nodes", "--server", daemon.grpc_address).out
    assert daemon.bind(cluster.api.create(pod("a", 2, "nvlink")), host.name)["GPUs"] == [5, 7]
    assert not daemon.fits(pod("b", 2, "nvlink"), [host.name])


def test_mig_devices_that_pass_for_gpus_are_only_counted(host, cluster, snugd):
    host.create(NVSWITCH_8)
    host.driver.install(NVSWITCH_8, states=dict.fromkeys(range(8), "mig"))
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    host.start_agent("observe")
    wait_until_seen(daemon, links="sliced", free=8)
    assert daemon.fits(pod("a", 1), [host.name])


def test_beside_an_unknown_plugin_it_only_discovers(host):
    host.create(CUBE_MESH_8)
    host.start_agent("observe")
    host.wait_for_report(mode="observe")
    host.kubelet.offer(GPU, "nvidia0")
    host.wait_for_report(mode="discover")


def test_without_nvml_it_leaves_the_node_alone(host, cluster):
    host.create(CUBE_MESH_8)
    host.driver.library = host.driver.host / "absent.so"
    before = cluster.api.get(f"/api/v1/nodes/{host.name}")["metadata"].get("annotations", {})
    host.start_agent("observe")
    wait_for(lambda: "waiting for a GPU driver" in host.log(), "the agent to say that it waits")
    host.stop_agent()
    assert host.annotations() == before
    assert host.kubelet.registrations() == []
