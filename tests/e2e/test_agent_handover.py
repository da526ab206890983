"""How an enforcing snug-agent gets GPUs into a container, on hosts that are set up differently."""

import json

import pytest
import yaml

from harness.driver import cdi_spec, device_node, uuid
from harness.machines import BRIDGED_PAIRS_8
from harness.objects import holder
from harness.support import wait_for

OPERATOR = {"nvidia.com/gpu.deploy.operator-validator": "true"}
TOOLKIT_READY = "/run/nvidia/validations/toolkit-ready"
LIBRARY = "/run/nvidia/driver/usr/lib64/libcuda.so.580.1"
UUIDS = sorted([uuid(5), uuid(7)])
VARIABLE = {"NVIDIA_VISIBLE_DEVICES": ",".join(UUIDS)}


def install_toolkits_spec(host, library=LIBRARY):
    devices = {uuid(gpu): [device_node(gpu)] for gpu in range(8)}
    spec = cdi_spec("nvidia.com/gpu", devices, library)
    host.driver.write_on_host(LIBRARY)
    host.driver.write_on_host("/etc/cdi/nvidia.yaml", yaml.safe_dump(spec))


def install_operators_spec(host, library=LIBRARY):
    nodes = [*map(device_node, range(8)), "/dev/nvidiactl", "/dev/nvidia-caps/nvidia-cap1"]
    spec = cdi_spec("management.nvidia.com/gpu", {"all": nodes}, library)
    spec["containerEdits"]["hooks"] = [
        {"hookName": "createContainer", "path": "/hook", "args": ["580", 'a "b"'], "timeout": 5}
    ]
    host.driver.write_on_host("/run/cdi/management.nvidia.com-gpu.yaml", yaml.safe_dump(spec))
    return spec


def given(host):
    """What a container with GPUs 5 and 7 gets."""
    host.wait_for_report(mode="enforce")
    made = host.cluster.api.create(holder("p", host.name, [5, 7]))
    (admitted,) = host.kubelet.admit([made])
    host.mark_started(made)
    return admitted["containers"][0]


def wait_for_refusal(host, words):
    wait_for(lambda: words in host.log(), f"the agent to say {words!r}")
    assert host.kubelet.registrations() == []
    assert host.report().get("mode") != "enforce"


@pytest.mark.parametrize("root", ["", "/run/nvidia/driver"])
def test_the_variable_comes_with_the_device_nodes_that_the_host_has(host, root):
    host.create(BRIDGED_PAIRS_8)
    for path in [*map(device_node, range(8)), "/dev/nvidiactl", "/dev/nvidia-uvm"]:
        host.driver.write_on_host(root + path)
    host.start_agent("enforce")
    container = given(host)
    assert (container["envs"], container["cdi"]) == (VARIABLE, None)
    paths = [device_node(5), device_node(7), "/dev/nvidiactl", "/dev/nvidia-uvm"]
    assert container["nodes"] == {path: root + path for path in paths}


@pytest.mark.parametrize("is_current", [True, False])
def test_the_toolkits_specification_is_used_while_it_is_current(host, is_current):
    host.create(BRIDGED_PAIRS_8)
    install_toolkits_spec(host, LIBRARY if is_current else "/usr/lib64/libcuda.so.470.1")
    host.driver.write_on_host("/etc/cdi/broken.json", "{")
    host.start_agent("enforce")
    container = given(host)
    assert container["cdi"] == ([f"nvidia.com/gpu={id_}" for id_ in UUIDS] if is_current else None)
    assert container["envs"] == VARIABLE


def test_a_named_kind_must_have_a_specification(host):
    host.create(BRIDGED_PAIRS_8)
    host.start_agent("enforce", "--cdi-kind", "nvidia.com/gpu")
    wait_for_refusal(host, f"names nvidia.com/gpu={uuid(0)}")
    install_toolkits_spec(host)
    container = given(host)
    assert container["cdi"] == [f"nvidia.com/gpu={id_}" for id_ in UUIDS]
    assert container["envs"] == {"NVIDIA_VISIBLE_DEVICES": "void"}


def test_under_the_operator_it_derives_a_specification_and_keeps_it_current(host):
    host.create(BRIDGED_PAIRS_8, OPERATOR)
    host.start_agent("enforce")
    wait_for_refusal(host, "has not finished setting up")
    host.driver.write_on_host(LIBRARY)
    source = install_operators_spec(host)
    assert given(host)["cdi"] == [f"snug.scheduler/gpu={id_}" for id_ in UUIDS]
    path = host.driver.host / "run/cdi/snug.scheduler-gpu.json"
    devices = {uuid(gpu): [device_node(gpu), "/dev/nvidiactl"] for gpu in range(8)}
    expected = cdi_spec("snug.scheduler/gpu", devices, LIBRARY)
    assert json.loads(path.read_text()) == {**expected, "containerEdits": source["containerEdits"]}

    # The driver is upgraded, and the Operator writes its specification anew.
    (host.driver.host / LIBRARY.lstrip("/")).unlink()
    host.wait_for_report(paused=True)
    assert "out of date" in host.log()
    newer = LIBRARY.replace("580", "590")
    host.driver.write_on_host(newer)
    install_operators_spec(host, newer)
    host.wait_for_report(paused=None)
    assert newer in path.read_text()


@pytest.mark.parametrize("proof", ["containerd", "flag"])
def test_under_the_operator_the_variable_alone_needs_nvidias_runtime(host, proof):
    host.create(BRIDGED_PAIRS_8)
    host.driver.write_on_host(TOOLKIT_READY)
    commented = '# default_runtime_name = "nvidia"\ndefault_runtime_name = "runc"\n'
    host.driver.write_on_host("/etc/containerd/config.toml", commented)
    host.start_agent("enforce")
    wait_for_refusal(host, "the default runtime does not seem to be NVIDIA's")
    if proof == "flag":
        host.stop_agent()
        host.start_agent("enforce", "--handover", "env")
    else:
        default = '[plugins.cri.containerd]\n  default_runtime_name = "nvidia"\n'
        host.driver.write_on_host("/etc/containerd/conf.d/99-nvidia.toml", default)
    container = given(host)
    assert (container["envs"], container["cdi"]) == (VARIABLE, None)
