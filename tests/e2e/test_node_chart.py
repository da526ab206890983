"""snug's image and the chart on a real kubelet. Only the GPUs and their driver are made up."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import containerd
from harness.agent import REPORT
from harness.api import ApiError
from harness.cli import snug
from harness.driver import Driver, cdi_spec, device_node
from harness.machines import BRIDGED_PAIRS_8
from harness.objects import GPU, TOPOLOGY, gpus_of, pod
from harness.realnode import NODE_PATH, device_nodes, eventually, runnable
from harness.release import NAME, NAMESPACE, Release
from harness.support import ROOT

MACHINE = BRIDGED_PAIRS_8
IMAGE = {"repository": "localhost/snug", "tag": "test"}
STOCK_SCHEDULER = {"image": {"repository": "localhost/kube-scheduler", "tag": "test"}}
OPERATOR = Path("/run/nvidia")
WAIT = ("--wait", "--timeout=10m")


@pytest.fixture(scope="module")
def images(shared_node):
    for name in ("snug", "kube-scheduler"):
        archive = ROOT / "build" / "images" / f"{name}.tar"
        assert archive.exists(), "`tests/run.sh node` builds the images"
        containerd.import_image(archive)


@pytest.fixture
def node(real_node, images):
    """A node that GPU Operator has labelled, in a cluster with Services and its own scheduler."""
    real_node.start_services()
    real_node.start_scheduler()
    label(real_node, {"nvidia.com/gpu.present": "true"})
    with device_nodes():
        yield real_node
    shutil.rmtree(OPERATOR, ignore_errors=True)


@pytest.fixture
def release(node):
    """In a namespace under the restricted Pod Security Standard."""
    with contextlib.ExitStack() as cleanup:
        yield Release(node, cleanup)
        print(node.kubectl("get", "pods", "--all-namespaces"))
        for each in node.api.pods():
            name, namespace = each["metadata"]["name"], each["metadata"]["namespace"]
            print(f"--- {name} ---\n{node.logs(name, namespace=namespace)[-3000:]}")


def install_driver():
    """Where GPU Operator does. No pod's environment names the machine, so the library does."""
    root = OPERATOR / "driver"
    library = root / "usr/lib64/libnvidia-ml.so.1"
    library.parent.mkdir(parents=True)
    driver = Driver(root, library)
    driver.install(MACHINE)
    locate = f"""#include <stdlib.h>
        __attribute__((constructor)) static void locate(void)
        {{ setenv("NVML_STAND_IN", "/host{driver.env["NVML_STAND_IN"]}", 1); }}"""
    sources = ROOT / "tests/nvml/stand_in.c", "-xc", "-"
    draft = library.with_suffix(".new")
    command = ["cc", "-shared", "-fPIC", "-o", draft, *sources]
    subprocess.run(command, input=locate, text=True, check=True)
    draft.replace(library)


def install_toolkit():
    """As GPU Operator 25.10 does: its one CDI device is all the GPUs."""
    library = OPERATOR / "driver/usr/lib64/libcuda.so.1"
    library.write_text("driver")
    devices = {"all": list(map(str, Path("/dev").glob("nvidia*")))}
    spec = cdi_spec("management.nvidia.com/gpu", devices, str(library))
    containerd.CDI_SPECS.mkdir(exist_ok=True)
    (containerd.CDI_SPECS / "management.nvidia.com-gpu.yaml").write_text(yaml.safe_dump(spec))


def label(node, labels):
    node.api.patch(NODE_PATH, {"metadata": {"labels": labels}})


def annotations(node):
    return node.node()["metadata"].get("annotations", {})


def report(node):
    return json.loads(annotations(node).get(REPORT, "{}"))


def agent_pod(node):
    (found,) = (each for each in node.api.pods() if "snug-agent" in each["metadata"]["name"])
    return found["metadata"]


def snug_pods(node):
    return [each for each in node.api.pods() if each["metadata"]["namespace"] != "routed"]


def upgrade(release, node, values):
    """Returns once the old pods have gone too. None of the new ones has crashed."""
    release.install({"image": IMAGE, **values}, *WAIT)
    eventually(
        lambda: not any("deletionTimestamp" in each["metadata"] for each in snug_pods(node)),
        "the old pods to go",
    )
    for each in snug_pods(node):
        (status,) = each["status"]["containerStatuses"]
        assert (status["ready"], status["restartCount"]) == (True, 0), status


def run_linked_pair(node, name):
    """The GPUs in the container of a pod that names no scheduler."""
    wanted = pod(name, 2, "nvlink", namespace="routed", requests={"cpu": "1m"})
    runnable(wanted, "echo $(cat /lib/libcuda.so.1) /dev/nvidia*")

    def is_routed():
        path = "/api/v1/namespaces/routed/pods?dryRun=All"
        with contextlib.suppress(ApiError):  # the namespace has no account yet
            return (
                json.loads(node.api.request("POST", path, wanted))["spec"]["schedulerName"]
                == "snug"
            )

    eventually(is_routed, "the webhook")
    node.api.create(wanted)
    shown = node.first_line(name, namespace="routed").split()
    given = gpus_of(node.api.pod(name, "routed"))
    assert shown == ["driver", *sorted(map(device_node, given)), "/dev/nvidiactl"]
    assert len(given) == 2 and MACHINE.meets(given, "nvlink")
    return set(given)


def test_the_chart_is_installed_upgraded_and_removed(release, node):
    # As shipped. A driver that comes later holds nothing up.
    upgrade(release, node, {"scheduler": STOCK_SCHEDULER})
    assert not OPERATOR.exists()
    install_driver()
    eventually(lambda: report(node).get("mode") == "observe", "the agent to observe")
    assert "NV4" in annotations(node)[TOPOLOGY]
    assert GPU not in node.node()["status"]["capacity"]

    # No other device plugin runs here, so the agent must serve the GPUs.
    install_toolkit()
    enforce = {"agent": {"mode": "enforce"}}
    label(node, {"snug.scheduler/agent": "true"})
    upgrade(release, node, {"scheduler": STOCK_SCHEDULER, **enforce})
    eventually(lambda: node.node()["status"]["allocatable"].get(GPU) == "8", "GPUs on offer")
    node.ensure_namespace("routed")
    node.kubectl("label", "namespace", "routed", "snug.scheduler/route=enabled")
    first = run_linked_pair(node, "first")

    provisioner = {"enabled": True, "provider": "simulator"}
    upgrade(release, node, {"scheduler": {"mode": "plugin"}, "provisioner": provisioner, **enforce})
    assert first.isdisjoint(run_linked_pair(node, "second"))
    leases = {f"{NAME}-snugd", f"{NAME}-snug-scheduler", "snug-provisioner"}
    eventually(lambda: release.leases() == leases, "a leader of each kind")

    command = "snug", "nodes", "-o", "json"
    shown = node.kubectl("exec", f"-n={NAMESPACE}", f"deployment/{NAME}-snugd", "--", *command)
    assert json.loads(shown)["nodes"][0]["basis"] == "enforced"
    assert report(node)["agentPod"] == agent_pod(node)["uid"]

    release.uninstall()
    eventually(lambda: not snug_pods(node), "snug's pods to go")
    assert not release.leases()
    assert "enforced" not in snug("nodes", "--kubeconfig", node.kubeconfig).out
    kinds = "all,secrets,serviceaccounts,configmaps,roles,clusterroles,clusterrolebindings"
    assert NAME not in node.kubectl("get", kinds, "--all-namespaces", "-o=name")
    states = [each["status"]["containerStatuses"][0] for each in node.api.pods()]
    assert [(each["ready"], each["restartCount"]) for each in states] == [(True, 0)] * 2


def test_the_plain_agent_finds_its_node_and_leaves_on_request(node):
    node.start_kubelet({"topologyManagerPolicy": "restricted"})
    install_driver()
    text = (ROOT / "deploy" / "agent.yaml").read_text()
    *_, daemon_set = objects = list(yaml.safe_load_all(text))
    daemon_set["spec"]["template"]["spec"]["containers"][0]["image"] = "localhost/snug:test"
    for each in objects:
        node.api.create(each)
    eventually(lambda: report(node).get("mode") == "observe", "the agent to observe")
    assert "NV4" in annotations(node)[TOPOLOGY]
    # The report leaves the policy out, since the container's /sys gives these GPUs no NUMA node.
    name = agent_pod(node)["name"]
    eventually(
        lambda: '"topologyManagerPolicy":"restricted"' in node.logs(name, namespace="kube-system"),
        "the agent to read the kubelet's configuration",
    )

    label(node, {"snug.scheduler/agent": "false"})
    eventually(lambda: not node.api.pods(), "the agent to go")
    assert report(node)["mode"] == "stopped"
