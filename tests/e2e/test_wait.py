"""`snug wait`, and pools read from a real API server."""

import contextlib
import subprocess

from harness.cli import environment, snug
from harness.custom import custom, define
from harness.machines import NVSWITCH_8
from harness.objects import GPU, holder, node, write_cluster
from harness.proxy import is_list
from harness.support import HOST, as_account, free_ports, snug_program, wait_for

TYPE = "node.kubernetes.io/instance-type"
OLM = "operators.coreos.com/v1alpha1"


@contextlib.contextmanager
def waiting(log, *flags):
    """Gives the process, and a function that waits for a text in its output."""
    with log.open("wb") as out:
        command = [snug_program("snug"), "wait", "--timeout", "2m", *as_account("snug", flags)]
        process = subprocess.Popen(command, stdout=out, stderr=out, env=environment())
    try:
        yield process, lambda text: wait_for(lambda: text in log.read_text(), text)
    finally:
        process.kill()
        process.wait()
        print(log.read_text())


def test_from_the_operator_to_schedulable_gpus_through_an_outage(cluster, proxy, tmp_path):
    api, log = cluster.api, tmp_path / "log"
    define(api, OLM, "Subscription")
    define(api, OLM, "InstallPlan")
    define(api, "nvidia.com/v1", "ClusterPolicy")
    api.create(custom(OLM, "Subscription", "unrelated", spec={"name": "etcd"}))
    spec, status = {"name": "gpu-operator-certified"}, {"state": "UpgradePending"}
    api.create(custom(OLM, "Subscription", "gpus", spec=spec, status=status))
    with waiting(log, "--gpus", "8", "--kubeconfig", proxy.kubeconfig) as (process, says):
        says("Subscription default/gpus: UpgradePending")
        says("0 of 8 GPUs schedulable; no GPU node yet")
        spec = {"clusterServiceVersionNames": ["gpu-operator-certified.v25.3.0"]}
        api.create(custom(OLM, "InstallPlan", "i", spec=spec, status={"phase": "RequiresApproval"}))
        cluster.kubectl("create", "deployment", "gpu-operator", "--image=none")
        api.created.append("/apis/apps/v1/namespaces/default/deployments/gpu-operator")
        api.create(custom("nvidia.com/v1", "ClusterPolicy", "c", status={"state": "notReady"}))
        api.create(node("a100", labels={TYPE: "p4d.24xlarge"}, spec={"unschedulable": True}))
        says("InstallPlan default/i: RequiresApproval")
        says("Deployment default/gpu-operator: 0 of 1 ready")
        says("ClusterPolicy c: notReady")
        says("a100: starting (device plugin)")

        proxy.refuse(is_list("nodes"), 403, times=2)
        says("still trying")
        offered = {"capacity": {GPU: "8"}, "allocatable": {GPU: "8"}}
        api.patch("/api/v1/nodes/a100/status", {"status": offered})
        says("a100: cordoned")
        assert process.poll() is None
        api.patch("/api/v1/nodes/a100", {"spec": {"unschedulable": False}})
        assert process.wait(30) == 0
    text = log.read_text()
    assert text.endswith("Ready: 8 GPUs schedulable\n")
    assert text.count("UpgradePending") == 1
    assert "unrelated" not in text
    assert "\x1b" not in text


def test_karpenters_objects_are_read_from_the_api_server(cluster, snugd, tmp_path):
    group = "karpenter.sh/v1"
    define(cluster.api, group, "NodePool")
    define(cluster.api, group, "NodeClaim")
    requirements = [{"key": TYPE, "operator": "In", "values": ["rig"]}]
    template = {"spec": {"requirements": requirements}}
    cluster.api.create(custom(group, "NodePool", "p", spec={"template": template}))
    labels = {"labels": {"karpenter.sh/nodepool": "p"}}
    cluster.api.create(custom(group, "NodeClaim", "p-1", metadata=labels))
    rig = {"name": "rig", "cpus": 8, "memoryMib": 65536, "gpus": 2}
    catalog = {"apiVersion": "snug.scheduler/v1", "kind": "Catalog", "instanceTypes": [rig]}
    extra = write_cluster(tmp_path / "extra.yaml", catalog, node("stray", NVSWITCH_8))
    source = ("--kubeconfig", cluster.kubeconfig, "--cluster", extra)

    run = snug("wait", "--timeout", "0", "-o", "json", *source)
    assert run.code == 1
    assert [(each["name"], each["stage"]) for each in run.json()["nodes"]] == [("p-1", "launch")]
    assert "each Node in it is ignored" in run.json()["warnings"][0]
    daemon = snugd(*source)
    assert daemon.records("each Node in it is ignored")
    assert not daemon.records("karpenter.sh/v1/node")


def test_snugd_is_ready_without_the_right_to_read_pools(cluster, snugd):
    resources = ["nodes", "pods", "poddisruptionbudgets"]
    rule = {"apiGroups": ["", "policy"], "resources": resources, "verbs": ["list", "watch"]}
    token = cluster.service_account_token("few-rights", [rule])
    daemon = snugd("--kubeconfig", cluster.write_kubeconfig(token=token))
    assert "RBAC" in daemon.records("nodepools")[0]["error"]


def test_a_cluster_that_cannot_be_read_is_an_error(cluster):
    run = snug("wait", "--kubeconfig", cluster.write_kubeconfig(token="wrong"))
    assert run.code == 2
    closed = cluster.write_kubeconfig(server=f"https://{HOST}:{free_ports(1)[0]}")
    run = snug("wait", "--timeout", "1s", "--kubeconfig", closed)
    assert run.code == 2
    assert "still trying" in run.out


def test_only_free_gpus_on_usable_nodes_count(tmp_path):
    def tainted(name, key):
        return node(name, NVSWITCH_8, spec={"taints": [{"key": key, "effect": "NoSchedule"}]})

    saved = write_cluster(
        tmp_path / "cluster.yaml",
        tainted("up", GPU),
        holder("job", "up", [0, 1, 2]),
        tainted("booting", "node.cilium.io/agent-not-ready"),
        tainted("leaving", "karpenter.sh/disrupted"),
    )
    assert snug("wait", "--cluster", saved, "--gpus", "5").code == 0
    assert snug("wait", "--cluster", saved, "--gpus", "6").code == 1
    assert snug("wait", "--cluster", saved, "--gpus", "8", "--include-used").code == 0
    assert snug("wait", "--cluster", saved, "--gpus", "9", "--include-used").code == 1
    assert snug("wait", "--cluster", saved, "--timeout", "1h30m").code == 0
    for bad in ("soon", "-5m", "5ms", "1m30", "1e3s", "999999h"):
        assert "expected a duration" in snug("wait", "--cluster", saved, f"--timeout={bad}").err
