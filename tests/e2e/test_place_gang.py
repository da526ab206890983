"""The call that places a gang: Planner/PlaceGang through a stock gRPC client, and /v1/gang."""

import json

import pytest

from harness.machines import BRIDGED_PAIRS_8
from harness.objects import holder, node, pod, write_cluster
from harness.snugd import GrpcError

METHOD = "snug.v1.Planner/PlaceGang"
CLIQUE = "nvidia.com/gpu.clique"
CLIQUES = {"a1": "a", "a2": "a", "a3": "a", "b1": "b", "b2": "b"}


def marks(size):
    return {"snug.scheduler/gang-size": str(size), "snug.scheduler/within": CLIQUE}


def job(size, gpus, require=None, name="train"):
    template = pod("", gpus, require)
    annotations = template["metadata"].get("annotations", {}) | marks(size)
    spec = {"containers": template["spec"]["containers"], "restartPolicy": "Never"}
    body = {"completionMode": "Indexed", "completions": size, "parallelism": size}
    body["template"] = {"metadata": {"annotations": annotations}, "spec": spec}
    head = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}}
    return json.dumps(head | {"spec": body})


def member(name, gang, size):
    made = pod(name, 8)
    made["metadata"]["annotations"] = marks(size) | {"snug.scheduler/gang": gang}
    return made


@pytest.fixture
def daemon(snugd, grpcurl, tmp_path):
    """Clique a has two whole nodes and one with a pod of low priority; b has two whole ones."""
    nodes = [node(name, BRIDGED_PAIRS_8, labels={CLIQUE: each}) for name, each in CLIQUES.items()]
    resident = holder("resident", "a3", [0], spec={"priority": -1})
    pending = [
        member("half-0", "half", 2),
        member("pair-0", "pair", 2),
        member("pair-1", "pair", 2),
    ]
    return snugd("--cluster", write_cluster(tmp_path / "c.yaml", *nodes, resident, *pending))


def only_gang(daemon, **request):
    (gang,) = daemon.grpc(METHOD, request)["gangs"]
    return gang


def test_each_member_gets_a_node_and_linked_gpus_and_nothing_changes(daemon):
    before, request = daemon.post("/v1/nodes", {}), {"manifest": job(11, 2, "nvlink")}
    gang = only_gang(daemon, **request)
    assert gang["fits"]
    assert [each["rank"] for each in gang["members"]] == list(range(11))
    assert {CLIQUES[each["node"]] for each in gang["members"]} == {"a"}
    assert all(BRIDGED_PAIRS_8.meets(each["gpus"], "nvlink") for each in gang["members"])
    given = {(each["node"], gpu) for each in gang["members"] for gpu in each["gpus"]}
    assert len(given - {("a3", 0)}) == 22
    assert daemon.post("/v1/gang", request)["gangs"][0]["members"] == gang["members"]
    assert daemon.post("/v1/nodes", {}) == before


def test_a_gang_without_room_gets_each_domains_room_and_victims_on_request(daemon):
    gang = only_gang(daemon, manifest=job(3, 8))
    assert (gang["fits"], gang["reason"], gang["preemption"]) == (False, "NoRoom", [])
    assert {each["value"]: each["pods"] for each in gang["room"]} == {"a": 2, "b": 2}
    assert not any(each["node"] for each in gang["members"])

    (option,) = only_gang(daemon, manifest=job(3, 8), withVictims=True)["preemption"]
    assert (option["node"], option["victims"]) == ("a3", ["default/resident"])
    assert only_gang(daemon, manifest=job(4, 8), withVictims=True)["preemption"] == []


def test_several_gangs_do_not_get_the_same_room(daemon):
    manifest = "\n---\n".join(job(2, 8, name=name) for name in ("x", "y", "z"))
    gangs = daemon.grpc(METHOD, {"manifest": manifest})["gangs"]
    assert [gang["fits"] for gang in gangs] == [True, True, False]
    assert len({each["node"] for gang in gangs[:2] for each in gang["members"]}) == 4


def test_a_pod_of_the_cluster_stands_for_its_gang(daemon):
    gang = only_gang(daemon, podNames=["pair-1"])
    assert [each["pod"] for each in gang["members"]] == ["default/pair-0", "default/pair-1"]
    assert gang["fits"]
    gang = only_gang(daemon, podNames=["default/half-0"])
    assert (gang["reason"], gang["message"]) == ("Incomplete", "1 of 2 pods exist")


def test_what_was_not_judged_is_said(daemon):
    manifest = json.loads(job(2, 8))
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}
    manifest["spec"]["template"]["spec"]["volumes"] = [volume]
    warnings = daemon.grpc(METHOD, {"manifest": json.dumps(manifest)})["warnings"]
    assert any("not checked" in each and "absent" in each for each in warnings)


def test_a_request_without_a_gang_is_refused(daemon):
    for request, complaint in [
        ({}, "(?s)InvalidArgument.*found no pods"),
        ({"manifest": json.dumps(pod("lone", 1))}, "(?s)InvalidArgument.*gang-size"),
        ({"podNames": ["absent"]}, "(?s)NotFound.*absent"),
    ]:
        with pytest.raises(GrpcError, match=complaint):
            daemon.grpc(METHOD, request)
