"""snugd beside a Cluster Autoscaler that counts GPUs, and asks through its real client."""

import pytest

from harness.cluster_autoscaler import ClusterAutoscaler
from harness.controlplane import SHIPPED_SCHEDULER_CONFIG
from harness.gangs import GANG, SIZE, WITHIN
from harness.karpenter import TYPE, ZONE
from harness.objects import GPU, node, pod
from harness.support import wait_for
from harness.webhook import Hook

pytestmark = pytest.mark.autoscalers


def template(name, instance_type, gpus, **labels):
    return node(name, allocatable={GPU: str(gpus)}, labels={TYPE: instance_type, **labels})


@pytest.fixture
def beside(cluster, snugd, tmp_path):
    """The expander and the webhook need TLS, so the scheduler has another snugd."""
    hook = Hook(tmp_path)

    def start(*groups):
        flags = "--kubeconfig", cluster.kubeconfig, "--scheduler-name=default-scheduler"
        expander = snugd(*flags, *hook.flags)
        templates = {each["metadata"]["name"]: each for each in groups}
        return hook, ClusterAutoscaler(
            cluster.api, hook.authority.file, expander.grpc_address, templates
        )

    return start


def test_free_pcie_gpus_neither_stop_a_scale_up_nor_draw_a_pod_away(cluster, snugd, beside):
    api = cluster.api
    hook, autoscaler = beside(
        template("pcie", "g5.12xlarge", 4),
        template("a100", "p4d.24xlarge", 8),
        template("h100", "p5.48xlarge", 8),
    )
    hook.register(api, "scaled")
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)
    api.create(template("idle", "g5.12xlarge", 4))
    api.create(pod("linked", 2, "nvlink", namespace="scaled"))
    assert wait_for(autoscaler.scale_up, "a scale-up", interval=0.2) == "a100"
    wait_for(lambda: api.pod("linked", "scaled")["spec"].get("nodeName") == "a100-1", "the pod")
    assert autoscaler.scale_up() is None

    # No affinity keeps the pod off a type whose links are unknown.
    api.create(template("unknown", "rig", 8))
    assert not autoscaler.would_drain("a100-1")
    assert autoscaler.would_drain("idle")


def test_a_gang_gets_a_group_in_its_domain(cluster, beside):
    def member(name, gang, **spec):
        return pod(name, 4, annotations={GANG: gang, SIZE: "2", WITHIN: ZONE}, spec=spec)

    cluster.api.create(template("running", "g5.12xlarge", 4, **{ZONE: "b"}))
    cluster.api.create(member("old-0", "old", nodeName="running"))
    _, autoscaler = beside(
        template("unlabelled", "g4dn.12xlarge", 4),
        template("a", "g5.12xlarge", 4, **{ZONE: "a"}),
        template("b", "g5.24xlarge", 4, **{ZONE: "b"}),
    )
    assert autoscaler.best_groups([member("new-0", "new"), member("new-1", "new")]) == ["a"]
    assert autoscaler.best_groups([member("old-1", "old")]) == ["b"]
