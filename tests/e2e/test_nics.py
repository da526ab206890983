"""From the agent's sysfs to the devices that a pod gets, and what the commands say of NICs."""

import pytest
import yaml

from harness.claims import GPU_DRIVER, NIC_DRIVER, claimant, classes, request, resource, template
from harness.cli import snug
from harness.driver import listing, pci_address, port, switch_of, uuid
from harness.kubelet import gpus_given
from harness.machines import BRIDGED_PAIRS_8, NVSWITCH_8
from harness.objects import TOPOLOGY, holder, node, pod, write_cluster
from harness.support import wait_for

RDMA = "rdma/hca_shared_devices_a"
PRINTOUT = NVSWITCH_8.printout() + "mlx5_0 SYS SYS SYS SYS NODE NODE PIX PIX\n"


def with_rdma(made):
    made["spec"]["containers"][0]["resources"]["limits"][RDMA] = "1"
    return made


def test_the_agent_finds_the_nic_and_hands_out_the_gpus_beside_it(host, cluster, snugd):
    host.create(NVSWITCH_8)
    host.driver.add_nic("mlx5_0", f"{switch_of(6)}/{port(9)}/0000:c1:00.0", 1)
    host.start_agent("enforce")
    host.kubelet.wait_for_plugin()
    host.wait_for_report(mode="enforce")
    assert listing(NVSWITCH_8, addresses=True) in host.annotations()[TOPOLOGY]
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    assert "mlx5_0 beside GPUs 6,7" in snug("nodes", "--server", daemon.grpc_address).out

    def run(made):
        (admitted,) = host.kubelet.admit([made])
        host.mark_started(made)
        return gpus_given(admitted)

    assert daemon.bind(cluster.api.create(pod("a", 1, "nic")), host.name)["GPUs"] == [6]
    assert run(cluster.api.pod("a")) == [6]
    # Where snug did not bind the pod, the agent chooses by itself.
    assert run(cluster.api.create(with_rdma(pod("b", 1, spec={"nodeName": host.name})))) == [7]
    wait_for(lambda: not daemon.fits(pod("c", 1, "nic"), [host.name]), "both GPUs to be taken")
    assert daemon.fits(pod("d", 1), [host.name])


@pytest.mark.parametrize(
    ("mode", "attribute", "value_of"),
    [("observe", "uuid", uuid), ("discover", "resource.kubernetes.io/pciBusID", pci_address)],
)
def test_the_agent_places_a_dra_nodes_devices_in_the_matrix(
    host, cluster, tmp_path, mode, attribute, value_of
):
    """No device plugin runs, and the slices number the GPUs backwards."""
    host.driver.install(BRIDGED_PAIRS_8)
    host.driver.add_nic("mlx5_0", f"{switch_of(6)}/{port(9)}/0000:c1:00.0", 1)
    cluster.api.create(node(host.name))
    host.start_agent(mode)
    wait_for(lambda: TOPOLOGY in host.annotations(), "the agent's printout")

    def slice_of(driver, devices):
        listed = [{"name": name, "attributes": own} for name, own in devices.items()]
        spec = {"driver": driver, "nodeName": host.name, "pool": {"name": "p"}, "devices": listed}
        return resource("ResourceSlice", driver, spec)

    gpus = {
        f"gpu-{7 - i}": {"type": {"string": "gpu"}, attribute: {"string": value_of(i)}}
        for i in range(8)
    }
    nics = {"nic": {"rdma": {"bool": True}, "rdmaDevice": {"string": "mlx5_0"}}}
    seen = node(host.name, annotations=host.annotations())
    path = write_cluster(
        tmp_path / "c.yaml",
        seen,
        slice_of(GPU_DRIVER, gpus),
        slice_of(NIC_DRIVER, nics),
        *classes(),
    )
    both = template("t", request(GPU_DRIVER, 2), request(NIC_DRIVER))
    asked = yaml.safe_dump_all([both, claimant("p", "t", require="nic")]).encode()
    (verdict,) = snug("explain", "-f", "-", "--cluster", path, "-o", "json", stdin=asked).json()[
        "pods"
    ]
    assert verdict["placement"]["gpus"] == [6, 7]
    assert sorted(verdict["placement"]["devices"]) == [
        f"{NIC_DRIVER}/nic",
        f"{GPU_DRIVER}/gpu-0",
        f"{GPU_DRIVER}/gpu-1",
    ]


def test_explain_preempts_beside_the_nic_and_audit_sees_a_miss(tmp_path):
    missed = holder("missed", "gpu", [0])
    missed["metadata"]["annotations"]["snug.scheduler/require"] = "nic"
    cluster = write_cluster(
        tmp_path / "cluster.yaml",
        node("gpu", NVSWITCH_8, annotations={TOPOLOGY: PRINTOUT}),
        holder("beside", "gpu", [6, 7]),
        missed,
    )

    def explain(**spec):
        asking = yaml.safe_dump(pod("asking", 2, "nvlink,nic", spec=spec)).encode()
        return snug("explain", "-f", "-", "--cluster", cluster, stdin=asking).out

    assert "default/beside" in explain(priorityClassName="system-cluster-critical")
    assert "from nvlink,nic to nvlink" in explain()
    (poor,) = snug("audit", "--cluster", cluster, "-o", "json").json()["links"]["poor"]
    assert (poor["pod"], poor["missesDemand"]) == ("default/missed", True)


def test_plan_buys_as_many_nodes_as_their_nics_call_for(tmp_path):
    size = {"cpus": 64, "memoryMib": 524288, "gpus": 8}
    catalog = {
        "apiVersion": "snug.scheduler/v1",
        "kind": "Catalog",
        "metadata": {"name": "own"},
        "instanceTypes": [
            {"name": "blind", "price": 1, "links": "nvlink", **size},
            {"name": "wired", "price": 9, "links": PRINTOUT, **size},
        ],
        "pools": [{"name": "gpu", "instanceTypes": ["blind", "wired"], "zones": ["a"]}],
    }
    cluster = write_cluster(tmp_path / "cluster.yaml", catalog)
    pods = yaml.safe_dump_all(pod(f"p{i}", 1, "nic") for i in range(5)).encode()
    plan = snug("plan", "-f", "-", "--cluster", cluster, "-o", "json", stdin=pods).json()
    assert [entry["instanceType"] for entry in plan["newNodes"]] == ["wired"] * 3
