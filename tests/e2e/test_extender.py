"""kube-scheduler's verbs over HTTP, on a cluster of files."""

import http.client
import json
import socket

import pytest

from harness.audit import metric
from harness.machines import ALL_SYS_4, BRIDGED_PAIRS_8, NVSWITCH_8, PCIE_SWITCHES_8
from harness.objects import GPU, REQUIRE, TOPOLOGY, holder, node, pod, write_cluster
from harness.support import HOST, ROOT

RECORDED_NODES = ["gpu-1", "gpu-2", "gpu-3"]
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
TAINTED = {"taints": [{"key": "team", "value": "vision", "effect": "NoSchedule"}]}
PREFERRED_TERM = {"weight": 1, "podAffinityTerm": {"topologyKey": "zone", "labelSelector": {}}}
PREFERRED_NODE = {
    "weight": 1,
    "preference": {"matchExpressions": [{"key": "zone", "operator": "Exists"}]},
}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


@pytest.fixture
def serve(snugd, tmp_path):
    def start(*objects, flags=()):
        return snugd("--cluster", write_cluster(tmp_path / "cluster.yaml", *objects), *flags)

    return start


def recorded(name):
    return (ROOT / "tests" / "data" / "wire" / f"{name}.http").read_bytes()


def replay(daemon, name):
    with socket.create_connection((HOST, daemon.http_port)) as connection:
        connection.sendall(recorded(name))
        with http.client.HTTPResponse(connection) as response:
            response.begin()
            assert response.status == 200
            return response.read()


def place(daemon, asking, name):
    assert daemon.fits(asking, [name]) == {name}
    reply = daemon.bind(asking, name)
    assert reply["Error"] == ""
    return reply["GPUs"]


def refusal(daemon, asking, name):
    """The reason for refusing a node on which no eviction would help."""
    return daemon.filter(asking, [name])["FailedAndUnresolvableNodes"][name]


@pytest.fixture
def recorded_cluster(serve):
    return serve(
        *(node(name, NVSWITCH_8) for name in RECORDED_NODES),
        holder("most", "gpu-2", range(6)),
        holder("all", "gpu-1", range(8)),
    )


def test_recorded_requests_with_names(recorded_cluster):
    assert json.loads(replay(recorded_cluster, "filter-nodenames")) == {
        "Nodes": None,
        "NodeNames": ["gpu-2", "gpu-3"],
        "FailedNodes": {"gpu-1": "node(s) had fewer than 2 nvidia.com/gpu free"},
        "FailedAndUnresolvableNodes": {},
        "Error": "",
    }
    assert json.loads(replay(recorded_cluster, "prioritize-nodenames")) == [
        {"Host": "gpu-1", "Score": 0},
        {"Host": "gpu-2", "Score": 10},
        {"Host": "gpu-3", "Score": 0},
    ]
    for _ in range(2):
        assert json.loads(replay(recorded_cluster, "bind")) == {"Error": "", "GPUs": [6, 7]}


def test_recorded_whole_nodes_come_back_byte_for_byte(recorded_cluster):
    request = recorded("filter-nodes")
    passing = request[request.index(b'{"metadata":{"name":"gpu-2"') : request.rindex(b"]},")]
    reply = replay(recorded_cluster, "filter-nodes")
    assert b'"items":[' + passing + b"]" in reply
    assert list(json.loads(reply)["FailedNodes"]) == ["gpu-1"]
    scores = json.loads(replay(recorded_cluster, "prioritize-nodes"))
    assert [entry["Score"] for entry in scores] == [0, 10, 0]


def test_a_whole_node_stands_in_for_one_that_snugd_lacks(serve):
    daemon = serve(node("other"))
    items = [node("pcie", PCIE_SWITCHES_8), node("nvlink", NVSWITCH_8)]
    reply = daemon.post("/filter", {"Pod": pod("p", 2, "nvlink"), "Nodes": {"items": items}})
    assert reply["Nodes"]["items"] == items[1:]
    assert metric(daemon, "snug_nodes") == 1


def test_refusals_are_sorted_by_whether_eviction_helps_and_worded_to_group(serve):
    nodes = {
        "busy-1": NVSWITCH_8,
        "busy-2": BRIDGED_PAIRS_8,
        "split-1": BRIDGED_PAIRS_8,
        "split-2": BRIDGED_PAIRS_8,
        "pcie-1": PCIE_SWITCHES_8,
        "pcie-2": ALL_SYS_4,
        "cpu": None,
    }
    daemon = serve(
        *(node(name, machine) for name, machine in nodes.items()),
        node("tainted", NVSWITCH_8, spec=TAINTED),
        holder("a", "busy-1", range(8)),
        holder("b", "busy-2", range(7)),
        holder("c", "split-1", [0, 1, 4, 5]),
        holder("d", "split-2", [0, 1, 2, 4, 5]),
    )
    reply = daemon.filter(pod("p", 2, "nvlink"), [*nodes, "tainted", "unheard-of"])
    soft, hard = reply["FailedNodes"], reply["FailedAndUnresolvableNodes"]
    assert reply["NodeNames"] == []
    assert set(soft) == {"busy-1", "busy-2", "split-1", "split-2"}
    assert set(hard) == {"pcie-1", "pcie-2", "cpu", "tainted", "unheard-of"}
    reasons = soft | hard
    assert all(reason.startswith("node(s) ") for reason in reasons.values())
    for kind in ("busy", "split", "pcie"):
        assert reasons[f"{kind}-1"] == reasons[f"{kind}-2"]
    assert len(set(reasons.values())) == 6
    assert f"relax {REQUIRE}" in soft["split-1"]
    assert f"relax {REQUIRE}" in hard["pcie-1"]


def test_a_misspelt_demand_is_refused_by_name(serve):
    daemon = serve(node("n1", NVSWITCH_8))
    misspelt = pod("p", 2, "numa,nvlnk")
    assert "nvlnk" in refusal(daemon, misspelt, "n1")
    assert "nvlnk" in daemon.bind(misspelt, "n1")["Error"]


def test_each_node_has_its_own_source_of_links(serve):
    eight = {GPU: "8"}
    p4d = {INSTANCE_TYPE: "p4d.24xlarge"}
    daemon = serve(
        node("annotated", NVSWITCH_8),
        node("damaged", NVSWITCH_8, labels=p4d, annotations={TOPOLOGY: "GPU0 X NV"}),
        node("profiled", allocatable=eight, labels=p4d),
        node("unknown", allocatable=eight),
    )
    names = ["annotated", "damaged", "profiled", "unknown"]
    reply = daemon.filter(pod("p", 2, "nvlink"), names)
    assert reply["NodeNames"] == ["annotated", "profiled"]
    assert f"a bad {TOPOLOGY}" in reply["FailedAndUnresolvableNodes"]["damaged"]
    assert "unknown GPU links" in reply["FailedAndUnresolvableNodes"]["unknown"]
    assert daemon.fits(pod("p", 2), names) == daemon.fits(pod("p", 1, "nvlink"), names) == {*names}
    assert [record["node"] for record in daemon.records("annotation ignored")] == ["damaged"]


def test_amd_gpus_are_linked_by_xgmi(serve):
    printout = (
        "===== Link Type between two GPUs =====\n"
        "       GPU0  GPU1  GPU2\n"
        "GPU0   0     PCIE  XGMI\n"
        "GPU1   PCIE  0     PCIE\n"
        "GPU2   XGMI  PCIE  0\n"
    )
    daemon = serve(
        node("amd", allocatable={"amd.com/gpu": "3"}, annotations={TOPOLOGY: printout}),
        node("nvidia", NVSWITCH_8),
    )
    asking = pod("p", 0, "nvlink")
    asking["spec"]["containers"][0]["resources"]["limits"] = {"amd.com/gpu": "2"}
    assert refusal(daemon, asking, "nvidia") == "node(s) had no amd.com/gpu"
    assert refusal(daemon, pod("q", 1), "amd") == "node(s) had no nvidia.com/gpu"
    assert place(daemon, asking, "amd") == [0, 2]


def test_time_slices_are_counted_and_not_linked(serve):
    sliced = {"allocatable": {GPU: "16"}, "labels": {"nvidia.com/gpu.replicas": "2"}}
    daemon = serve(node("n1", NVSWITCH_8, **sliced))
    assert "time-sliced" in refusal(daemon, pod("p", 2, "nvlink"), "n1")
    assert place(daemon, pod("p", 15), "n1") == []
    assert list(daemon.filter(pod("q", 2), ["n1"])["FailedNodes"]) == ["n1"]


def test_allocatable_bounds_what_is_given_out(serve):
    daemon = serve(node("n1", NVSWITCH_8, allocatable={GPU: "7"}))
    assert "fewer than 8" in refusal(daemon, pod("p", 8), "n1")
    assert len(place(daemon, pod("p", 7), "n1")) == 7
    assert daemon.fits(pod("q", 1), ["n1"]) == set()


def test_following_the_scores_fills_one_node_at_a_time(serve):
    names = ["a", "b", "c"]
    daemon = serve(*(node(name, NVSWITCH_8) for name in names))
    placed = []
    for index in range(6):
        asking = pod(f"p{index}", 2)
        scores = daemon.prioritize(asking, names)
        best = max(names, key=scores.get)
        assert scores[best] == 10
        assert index == 0 or min(scores.values()) == 0
        placed += [(best, gpu) for gpu in place(daemon, asking, best)]
    assert sorted(placed) == [("a", gpu) for gpu in range(8)] + [("b", gpu) for gpu in range(4)]


def test_bind_refuses_what_no_longer_holds(serve):
    daemon = serve(node("n1", BRIDGED_PAIRS_8), node("n2"), holder("h", "n1", [0, 1, 4, 5, 6]))
    single, pair = pod("single", 3), pod("pair", 2)
    assert daemon.fits(pair, ["n1"]) == {"n1"}
    assert place(daemon, single, "n1") == [2, 3, 7]
    assert daemon.bind(pair, "n1")["Error"] == "node n1: needs 2 nvidia.com/gpu, 0 free"
    assert "not known" in daemon.bind(pair, "unheard-of")["Error"]
    assert daemon.bind(single, "n2")["Error"] == "the pod is already bound to n1"
    assert "no such pod" in daemon.bind(pod("stranger", 1), "n1")["Error"]
    assert metric(daemon, 'snug_binds_total{result="refused"}') == 2


@pytest.fixture
def shortlisting(serve):
    """Its nodes have room for one, two and four pairs."""
    return serve(
        *(node(name, NVSWITCH_8) for name in ("one", "two", "four")),
        holder("a", "one", range(6)),
        holder("b", "two", range(4)),
        flags=("--shortlist", "2"),
    )


def test_a_shortlist_gives_reasons_only_when_no_node_is_left(shortlisting):
    passed = shortlisting.filter(pod("p", 2), ["one", "unknown"])
    assert (passed["NodeNames"], passed["FailedAndUnresolvableNodes"]) == (["one"], {})
    refused = shortlisting.filter(pod("q", 2), ["one", "unknown"])
    assert set(refused["FailedNodes"]) == {"one"}
    assert set(refused["FailedAndUnresolvableNodes"]) == {"unknown"}


def test_a_shortlist_keeps_the_best_nodes_for_gpu_pods_only(shortlisting):
    names = ["four", "two", "one"]
    assert shortlisting.filter(pod("cpu"), names)["NodeNames"] == names
    reply = shortlisting.filter(pod("p", 2), names)
    assert reply["NodeNames"] == ["two", "one"]
    assert reply["FailedNodes"] == reply["FailedAndUnresolvableNodes"] == {}


@pytest.mark.parametrize(
    "spec",
    [
        {"affinity": {"nodeAffinity": {PREFERRED: [PREFERRED_NODE]}}},
        {"affinity": {"podAffinity": {PREFERRED: [PREFERRED_TERM]}}},
        {"affinity": {"podAntiAffinity": {PREFERRED: [PREFERRED_TERM]}}},
        {
            "topologySpreadConstraints": [
                {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
            ]
        },
    ],
    ids=["node affinity", "pod affinity", "pod anti-affinity", "spread"],
)
def test_a_shortlist_hides_no_soft_preference(shortlisting, spec):
    assert len(shortlisting.fits(pod("p", 2, spec=spec), ["four", "two", "one"])) == 3
    assert metric(shortlisting, "snug_tentative_claims") == 0


def test_a_reservation_holds_until_the_bind(shortlisting):
    first, second = pod("first", 2), pod("second", 2)
    assert shortlisting.fits(first, ["one", "two"]) == {"one", "two"}
    assert shortlisting.fits(second, ["one"]) == set()
    assert "held for default/first" in shortlisting.bind(second, "one")["Error"]
    assert shortlisting.bind(first, "two") == {"Error": "", "GPUs": [4, 5]}
    assert shortlisting.bind(second, "one") == {"Error": "", "GPUs": [6, 7]}
    assert metric(shortlisting, "snug_tentative_claims") == 0


@pytest.mark.parametrize("offered_next", [["four"], []], ids=["moved", "withdrawn"])
def test_a_reservation_holds_until_the_next_filter(shortlisting, offered_next):
    first = pod("first", 2)
    assert shortlisting.fits(first, ["one"]) == shortlisting.fits(first, ["one"]) == {"one"}
    assert shortlisting.fits(first, offered_next) == set(offered_next)
    assert metric(shortlisting, "snug_tentative_claims") == len(offered_next)
    assert shortlisting.fits(pod("second", 2), ["one"]) == {"one"}


def test_without_a_shortlist_no_question_reserves(serve):
    daemon = serve(node("n1", NVSWITCH_8))
    daemon.filter(pod("p", 8), ["n1"])
    daemon.prioritize(pod("p", 8), ["n1"])
    assert metric(daemon, "snug_gpus_free") == 8


def test_gpu_rules_only_leaves_the_rest_to_kube_scheduler(serve):
    nodes = node("n1", PCIE_SWITCHES_8), node("tainted", PCIE_SWITCHES_8, spec=TAINTED)
    daemon = serve(*nodes, flags=["--gpu-rules-only"])
    assert daemon.fits(pod("intolerant", 1), ["tainted"]) == {"tainted"}
    assert "nvlink" in refusal(daemon, pod("linked", 2, "nvlink"), "n1")
    assert place(daemon, pod("huge", 2, "pcie-switch", requests={"cpu": "999"}), "n1")
    assert daemon.fits(pod("cpu"), ["just-joined"]) == {"just-joined"}
    # Bind enforces taints and selectors, so it has to know the node.
    assert "not known to snugd" in daemon.bind(pod("cpu"), "just-joined")["Error"]


def test_bad_requests_get_400_with_the_path(serve):
    daemon = serve(node("n1", NVSWITCH_8))
    good, greedy = pod("p", 1), pod("p", requests={"cpu": "lots"})
    bad_node = node("n2", allocatable={"cpu": "many"})
    rows = [
        ("/filter", {"NodeNames": ["n1"]}, "Pod"),
        ("/filter", {"Pod": good, "NodeNames": "n1"}, "NodeNames"),
        (
            "/filter",
            {"Pod": {"spec": {"containers": [{"name": []}]}}},
            "Pod.spec.containers[0].name",
        ),
        ("/filter", {"Pod": good, "Nodes": {"items": [{}]}}, "Nodes.items[0].metadata.name"),
        ("/filter", {"Pod": good, "Nodes": {"items": [None]}}, "Nodes.items[0]"),
        ("/prioritize", {"Pod": good, "Nodes": {"items": [bad_node]}}, "Nodes.items[0].status"),
        ("/prioritize", {"Pod": greedy}, "Pod.spec.containers[0].resources.requests"),
        ("/bind", {"Node": "n1"}, "PodName"),
        ("/bind", {"PodName": "p"}, "Node"),
    ]
    for path, body, field in rows:
        status, reply = daemon.request("POST", path, json.dumps(body).encode())
        assert status == 400, body
        assert field in json.loads(reply)["error"]
    for body in (b"", b"[]", b'{"Pod":', b"\xff\xfe{"):
        assert daemon.request("POST", "/filter", body)[0] == 400, body
    assert daemon.fits(good, ["n1"]) == {"n1"}
