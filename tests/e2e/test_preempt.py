"""The preempt verb on a cluster from files."""

import json

import pytest

from harness.cli import snug
from harness.machines import BRIDGED_PAIRS_8, PCIE_SWITCHES_8
from harness.objects import GPU, budget, holder, node, pod, write_cluster
from harness.support import ROOT

URGENT = pod("urgent", 2, "nvlink", uid="urgent", spec={"priority": 100})


def full(name, priorities, machine=BRIDGED_PAIRS_8):
    """A node whose GPU i is held by pod NAME-i, unless its priority is None."""
    holders = {
        f"{name}-{gpu}": holder(f"{name}-{gpu}", name, [gpu], spec={"priority": priority})
        for gpu, priority in enumerate(priorities)
        if priority is not None
    }
    for uid, each in holders.items():
        each["metadata"].update(uid=uid, labels={"node": name})
    return [node(name, machine), *holders.values()]


@pytest.fixture
def start(snugd, tmp_path):
    return lambda objects, *flags: snugd(
        "--cluster", write_cluster(tmp_path / "cluster.yaml", *objects), *flags
    )


def preempt(daemon, proposed, preemptor=URGENT):
    candidates = {name: {"Pods": [{"UID": u} for u in uids]} for name, uids in proposed.items()}
    request = {"Pod": preemptor, "NodeNameToVictims": None, "NodeNameToMetaVictims": candidates}
    return daemon.post("/preempt", request)["NodeNameToMetaVictims"]


def victims(reply):
    return {name: [each["UID"] for each in entry["Pods"]] for name, entry in reply.items()}


# Bridges join 0-2, 1-3, 4-6 and 5-7. The two lowest priorities, on 0 and 1, are no pair.
MIXED = [1, 2, 90, 80, 20, 100, 30, 100]


def test_both_request_forms_get_a_linked_pair_highest_priority_first(start):
    objects = full("a", MIXED)
    daemon = start(objects)
    want = {"a": {"Pods": [{"UID": "a-6"}, {"UID": "a-4"}], "NumPDBViolations": 0}}
    assert preempt(daemon, {"a": ["a-1", "a-0"]}) == want
    whole = {"Pod": URGENT, "NodeNameToVictims": {"a": {"Pods": objects[1:3]}}}
    assert daemon.post("/preempt", whole) == {"NodeNameToMetaVictims": want}


def recorded(form):
    request = (ROOT / "tests" / "data" / "wire" / f"preempt-{form}.http").read_bytes()
    return json.loads(request.partition(b"\r\n\r\n")[2])


@pytest.mark.parametrize("form", ["victims", "metavictims"])
def test_kube_schedulers_recorded_requests(start, form):
    # The pod wants six GPUs. Only on gpu-3 do the pods that are known here hold that many.
    offered = recorded("victims")["NodeNameToVictims"]
    nodes = [node(name, allocatable={GPU: str(2 * len(v["Pods"]))}) for name, v in offered.items()]
    pods = [{**p, "apiVersion": "v1", "kind": "Pod"} for v in offered.values() for p in v["Pods"]]
    reply = victims(
        start([*nodes, *pods]).post("/preempt", recorded(form))["NodeNameToMetaVictims"]
    )
    want = {each["metadata"]["uid"] for each in offered["gpu-3"]["Pods"]}
    assert {name: set(uids) for name, uids in reply.items()} == {"gpu-3": want}


def test_only_the_cheapest_nodes_are_kept(start):
    dearer = [50] * 8
    unlinked = full("pcie", [0] * 8, PCIE_SWITCHES_8)
    daemon = start([*full("a", MIXED), *full("b", MIXED), *full("c", dearer), *unlinked])
    reply = preempt(daemon, {name: [f"{name}-0"] for name in ("a", "b", "c", "pcie", "unknown")})
    assert victims(reply) == {"a": ["a-6", "a-4"], "b": ["b-6", "b-4"]}


def test_a_reply_holds_nothing_that_must_not_be_deleted(start):
    daemon = start([*full("a", MIXED), *full("b", [100] * 8)])
    claiming = pod("urgent", 2, "nvlink", spec={"priority": 100})
    claiming["spec"]["resourceClaims"] = [{"name": "nic", "resourceClaimName": "nic"}]
    reply = preempt(daemon, {"a": ["a-5", "b-0", "nobody", "a-0"], "b": ["b-0", "b-2"]}, claiming)
    assert victims(reply) == {"a": ["a-6", "a-4", "a-0"]}


def test_a_field_of_a_newer_kubernetes_keeps_the_proposed_victims(start):
    newer = pod("urgent", 2, "nvlink", spec={"priority": 100, "quantumLinks": 1})
    reply = preempt(start(full("a", MIXED)), {"a": ["a-0", "a-1"]}, newer)
    assert victims(reply) == {"a": ["a-6", "a-4", "a-1", "a-0"]}


@pytest.mark.parametrize("entry", [{"Pods": []}, {"Pods": None}, {}, None])
def test_a_candidate_without_victims_is_searched(start, entry):
    daemon = start(full("a", [None, None, 7, 5, 100, 100, 100, 100]))
    reply = daemon.post("/preempt", {"Pod": URGENT, "NodeNameToMetaVictims": {"a": entry}})
    assert victims(reply["NodeNameToMetaVictims"]) == {"a": ["a-3"]}


def test_nobody_dies_when_the_pod_fits_may_not_preempt_or_has_no_candidate(start):
    daemon = start([*full("a", MIXED), *full("roomy", [None] * 8)])
    assert preempt(daemon, {"a": ["a-0", "a-1"], "roomy": []}) == {}
    never = pod("p", 2, spec={"priority": 100, "preemptionPolicy": "Never"})
    assert preempt(daemon, {"a": ["a-0", "a-1"]}, never) == {}
    assert preempt(daemon, {}) == {}


@pytest.mark.parametrize(("priority", "want"), [(5, {"b": ["b-2"]}), (100, {})])
def test_a_terminating_pod_is_waited_for_and_named_only_if_lower(start, priority, want):
    leaving = full("b", [None, 100, priority, 100, 100, 100, 100, 100])
    leaving[2]["metadata"]["deletionTimestamp"] = "2999-01-01T00:00:00Z"  # so it is not stuck
    daemon = start([*full("a", MIXED), *leaving])
    assert victims(preempt(daemon, {"a": ["a-0", "a-1"], "b": ["b-2"]})) == want


def test_a_budget_is_exceeded_as_a_last_resort_or_never(start):
    objects = [*full("a", MIXED), budget("guard", {"node": "a"}, allowed=1)]
    assert preempt(start(objects), {"a": ["a-0", "a-1"]})["a"]["NumPDBViolations"] == 1
    assert preempt(start(objects, "--strict-budgets"), {"a": ["a-0", "a-1"]}) == {}


def test_a_bad_request_names_the_field(start):
    body = {"Pod": URGENT, "NodeNameToMetaVictims": {"a": {"Pods": [{"UID": 7}]}}}
    status, reply = start(full("a", MIXED)).request("POST", "/preempt", json.dumps(body).encode())
    assert status == 400
    assert b"NodeNameToMetaVictims[a].Pods[0].UID" in reply


def test_grpc_searches_the_whole_cluster_or_says_what_is_spared(start, grpcurl):
    daemon = start([*full("a", MIXED), *full("c", [50] * 8)])
    (option,) = daemon.grpc("snug.v1.Extender/Preempt", {"manifest": json.dumps(URGENT)})["options"]
    assert option["node"] == "a"
    assert option["victims"] == ["default/a-6", "default/a-4"]
    assert option["gpus"] == [4, 6]

    stranger = pod("p", 2, spec={"priority": 100, "schedulerName": "snug"})
    reply = daemon.grpc("snug.v1.Extender/Preempt", {"manifest": json.dumps(stranger)})
    assert reply["options"] == []
    assert "belongs to scheduler default-scheduler" in reply["notes"][0]


@pytest.mark.parametrize(("keep", "kept"), [(False, []), (True, ["a-1", "a-0"])])
def test_grpc_keeps_the_callers_victims_when_told_to(start, grpcurl, keep, kept):
    candidates = [{"node": "a", "victimUids": ["a-0", "a-1"]}]
    request = {"manifest": json.dumps(URGENT), "candidates": candidates, "keepVictims": keep}
    (option,) = start(full("a", MIXED)).grpc("snug.v1.Extender/Preempt", request)["options"]
    assert [each["uid"] for each in option["pods"]] == ["a-6", "a-4", *kept]


def test_explain_shows_every_option_with_its_price(tmp_path):
    objects = [*full("a", MIXED), *full("c", [50] * 8), budget("guard", {"node": "a"}, allowed=1)]
    arguments = ["explain", "--cluster", write_cluster(tmp_path / "cluster.yaml", *objects)]
    arguments += ["-f", write_cluster(tmp_path / "pod.yaml", URGENT)]
    options = snug(*arguments, "-o", "json").json()["pods"][0]["preemption"]
    assert [option["node"] for option in options] == ["c", "a"]
    assert options[1]["budgets"] == [{"name": "default/guard", "allowed": 1, "used": 2}]
    assert (
        "a, GPUs 4,6: evict default/a-6 (priority 30), evict default/a-4 (priority 20); "
        "exceeds budget default/guard (needs 2, allows 1)"
    ) in snug(*arguments).out
    strict = snug(*arguments, "--strict-budgets", "-o", "json").json()
    assert [option["node"] for option in strict["pods"][0]["preemption"]] == ["c"]
