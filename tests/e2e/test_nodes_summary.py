"""snug nodes on a large cluster, and with a selector."""

import json

import pytest

from harness.capacity import CLIQUE, H100, ZONE, fragmented_cluster
from harness.cli import snug
from harness.objects import GPU, node


@pytest.fixture
def saved(tmp_path):
    sliced = node("sliced", allocatable={GPU: "8"}, labels={"nvidia.com/gpu.replicas": "4"})
    sliced["spec"]["unschedulable"] = True
    path = tmp_path / "cluster.json"
    path.write_text(json.dumps([*fragmented_cluster(), sliced]))
    return path


def words(*arguments):
    run = snug("nodes", *arguments)
    assert run.code == 0, run.err
    return " ".join(run.out.split())


def test_many_nodes_are_summarised_unless_all_are_asked_for(saved):
    text = words("--cluster", saved)
    assert f"{H100} 145 of 480 4 of 60 8 on 4 nodes; 4 on 1 node; 3 on 7 nodes; 2 on 44" in text
    assert "unknown, in slices 0 of 8 0 of 1 cordoned: sliced" in text
    assert "clique c2 42 of 120 2 of 15" in text
    assert "gpu-59" not in text
    assert f"gpu-59 4 of 8 {GPU} free" in words("--cluster", saved, "--all")


def test_the_narrowest_of_many_domains_are_left_out(tmp_path):
    path = tmp_path / "cluster.json"
    labels = [{ZONE: "ab"[i % 2], CLIQUE: f"c{i}"} for i in range(50)]
    path.write_text(
        json.dumps([node(f"n{i}", allocatable={GPU: "4"}, labels=labels[i]) for i in range(50)])
    )
    assert "zone b 100 of 100 25 of 25 and 50 more domains" in words("--cluster", path)
    assert "clique c49" in words("--cluster", path, "--all")


def test_a_selector_works_alike_on_files_and_through_snugd(saved, snugd):
    daemon = snugd("--cluster", saved)
    for source in (("--cluster", saved), ("--server", daemon.grpc_address)):
        selector = f"{ZONE}=a,{CLIQUE} notin (c0)"
        answer = snug("nodes", *source, "-l", selector, "-o", "json").json()
        assert [each["name"] for each in answer["nodes"]] == [f"gpu-{i}" for i in range(15, 30)]
        assert [each["value"] for each in answer["domains"]] == ["a", "c1"]
        named = words(*source, "gpu-00", "gpu-20", "-l", selector)
        assert ("gpu-00" in named, "gpu-20" in named) == (False, True)
        assert words(*source, "-l", "absent") == "No GPU node matches absent."
        refused = snug("nodes", *source, "-l", "a in b")
        assert (refused.code, "selector" in refused.err) == (2, True)
