"""Bind against a real API server, behind a network that misbehaves."""

import contextlib
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import object_path
from harness.audit import metric, taken_gpus, wait_for_metric
from harness.machines import NVSWITCH_8
from harness.objects import GPUS, gpus_of, holder, node, pod
from harness.proxy import is_binding, is_list, is_patch
from harness.snugd import GrpcError
from harness.support import wait_for

FENCE = "snug.scheduler/fence"
MACHINES = {"n1": NVSWITCH_8, "n2": NVSWITCH_8}
FIRST_SIX = {"Error": "", "GPUs": [0, 1, 2, 3, 4, 5]}


@pytest.fixture
def api(cluster):
    for name, machine in MACHINES.items():
        cluster.api.create(node(name, machine))
    return cluster.api


@pytest.fixture
def daemon(api, proxy, snugd):
    running = snugd("--kubeconfig", proxy.kubeconfig)
    proxy.wait_for_watch("pods")
    return running


@pytest.fixture
def pool(daemon):
    with ThreadPoolExecutor(16) as threads:
        yield threads


@pytest.fixture
def six(api, daemon):
    """A pod for six GPUs that snugd has both heard of and filtered."""
    created = api.create(pod("six", 6))
    wait_for_metric(daemon, "snug_pods", 1)
    assert daemon.fits(created, ["n1"]) == {"n1"}
    return created


def has_room_for_six(daemon, name="n1"):
    return daemon.fits(pod("question", 6), [name]) == {name}


def where(api, name):
    stored = api.pod(name)
    return stored["spec"].get("nodeName"), gpus_of(stored)


def answer_to(request):
    return wait_for(lambda: request.status, "the API server's answer")


def test_one_protobuf_binding_carries_the_gpus(api, proxy, daemon, six):
    assert daemon.bind(six, "n1") == FIRST_SIX
    assert where(api, "six") == ("n1", FIRST_SIX["GPUs"])
    (write,) = proxy.seen(lambda request: request.method != "GET")
    assert write.headers["content-type"] == "application/vnd.kubernetes.protobuf"
    wait_for_metric(daemon, "snug_tentative_claims", 0)


@pytest.mark.parametrize("watched", [True, False], ids=["from the cache", "from the API server"])
def test_a_pod_that_was_never_filtered(api, proxy, daemon, watched):
    with contextlib.nullcontext() if watched else proxy.holding_events("pods"):
        created = api.create(pod("six", 6, annotations={GPUS: "2,3,4,5,6,7"}))
        wait_for_metric(daemon, "snug_pods", int(watched))
        assert daemon.bind(created, "n1") == FIRST_SIX
    assert where(api, "six") == ("n1", FIRST_SIX["GPUs"])
    assert len(proxy.seen(lambda request: request.resource == "six")) == (0 if watched else 1)


def test_a_scheduler_that_overtakes_the_watch_costs_no_read(api, proxy, daemon):
    with proxy.holding_events("pods"):
        created = api.create(pod("six", 6))
        assert daemon.fits(created, ["n1"]) == {"n1"}
        assert daemon.bind(created, "n1") == FIRST_SIX
    assert not proxy.seen(lambda request: request.resource == "six")


def test_nor_does_another_client_that_overtakes_it(api, proxy, daemon, grpcurl):
    with proxy.holding_events("pods"):
        created = api.create(pod("six", 6))
        reply = daemon.grpc("snug.v1.Extender/Filter", {"manifest": json.dumps(created)})
        assert set(reply["nodeNames"]) == set(MACHINES)
        request = {"podName": "six", "podUid": created["metadata"]["uid"], "node": "n1"}
        assert daemon.grpc("snug.v1.Extender/Bind", request)["error"] == ""
    assert not proxy.seen(lambda request: request.resource == "six")
    assert where(api, "six") == ("n1", FIRST_SIX["GPUs"])


def test_a_pod_written_to_since_its_filter_is_judged_anew(api, proxy, daemon, six):
    with proxy.holding_events("pods"):
        api.patch(
            object_path(six), {"metadata": {"annotations": {"snug.scheduler/require": "numa"}}}
        )
        assert "meet numa" in daemon.bind(six, "n1")["Error"]
        assert has_room_for_six(daemon)
        api.patch(object_path(six), {"metadata": {"annotations": None}})
        assert daemon.bind(six, "n1") == FIRST_SIX


@pytest.mark.parametrize(("status", "times"), [(403, 1), (500, None)])
def test_a_failed_bind_frees_its_gpus(api, proxy, daemon, six, status, times):
    proxy.refuse(is_binding, status, times=times)
    assert str(status) in daemon.bind(six, "n1")["Error"]
    assert where(api, "six") == (None, [])
    assert has_room_for_six(daemon)


@pytest.mark.parametrize("status", [None, 504], ids=["lost", "timeout"])
def test_a_binding_that_committed_unheard_counts(api, proxy, daemon, six, status):
    with proxy.holding_events("pods"):
        proxy.swallow_reply(is_binding, status=status)
        assert daemon.bind(six, "n1") == FIRST_SIX
        assert not has_room_for_six(daemon)
    assert where(api, "six") == ("n1", FIRST_SIX["GPUs"])


@pytest.mark.parametrize("commits", [True, False], ids=["before the fence", "after the fence"])
def test_gpus_stay_taken_until_a_late_binding_is_settled(api, proxy, daemon, six, commits):
    late = proxy.hold(is_binding, status=504)
    no_fence = proxy.refuse(is_patch, 500, times=None)
    with proxy.holding_events("pods"):
        assert daemon.bind(six, "n1")["Error"]
        wait_for(lambda: no_fence.hits >= 2, "another attempt at the fence")
        assert not has_room_for_six(daemon)
        (binding,) = proxy.seen(is_binding)
        if commits:
            late.open()
            assert answer_to(binding) == 201
            no_fence.open()
            assert daemon.bind(six, "n2")["Error"] == "the pod is already bound to n1"
            assert not has_room_for_six(daemon)
        else:
            no_fence.open()
            wait_for(lambda: has_room_for_six(daemon), "the GPUs to be freed")
            late.open()
            assert answer_to(binding) == 409
            assert where(api, "six") == (None, [])


def test_a_pod_deleted_while_its_outcome_is_unknown(api, proxy, daemon):
    held = pod("six", 6)
    held["metadata"]["finalizers"] = ["example.com/keep"]
    created = api.create(held)
    proxy.refuse(is_binding, 500)
    no_fence = proxy.refuse(is_patch, 500, times=None)
    try:
        assert daemon.bind(created, "n1")["Error"]
        api.delete_pod("six")
        no_fence.open()
        assert daemon.bind(created, "n1")["Error"] == "the pod is being deleted"
        assert has_room_for_six(daemon)
    finally:
        api.patch(object_path(created), {"metadata": {"finalizers": None}})


def test_repeated_and_concurrent_binds_send_one_binding(proxy, daemon, six, pool):
    slow = proxy.hold(is_binding)
    replies = [pool.submit(daemon.bind, six, "n1") for _ in range(4)]
    slow.wait_until_reached()
    elsewhere = pool.submit(daemon.bind, six, "n2")
    slow.open()
    assert [reply.result() for reply in replies] == [FIRST_SIX] * 4
    assert elsewhere.result()["Error"] == "the pod is already bound to n1"
    assert daemon.bind(six, "n1") == FIRST_SIX
    assert len(proxy.seen(is_binding)) == 1
    assert has_room_for_six(daemon, "n2")


def test_slow_binds_run_side_by_side_and_hold_up_no_filter(api, proxy, daemon, pool):
    pods = [api.create(pod(f"p{i}", 1)) for i in range(12)]
    slow = proxy.hold(is_binding, times=None)
    replies = [pool.submit(daemon.bind, each, "n1") for each in pods]
    wait_for(lambda: slow.hits == 8, "eight Bindings in flight")
    wait_for_metric(daemon, 'snug_binds_total{result="refused"}', 4)
    assert daemon.fits(pod("question", 1), ["n1", "n2"]) == {"n2"}
    slow.open()
    assert sorted(gpu for reply in replies for gpu in reply.result()["GPUs"]) == [*range(8)]
    assert len(taken_gpus(api.pods(), MACHINES)["n1"]) == 8


def test_a_stale_event_frees_nothing(api, proxy, daemon):
    # The watch brings the unbound pod while the Binding, and so its event, is still to come.
    with ThreadPoolExecutor(1) as pool:
        slow = proxy.hold(is_binding)
        with proxy.holding_events("pods"):
            reply = pool.submit(daemon.bind, api.create(pod("six", 6)), "n1")
            slow.wait_until_reached()
            api.create(pod("marker"))
        wait_for_metric(daemon, "snug_pods", 2)
        assert not has_room_for_six(daemon)
        slow.open()
        assert reply.result() == FIRST_SIX


@pytest.mark.parametrize("listed", [True, False], ids=["unbound in it", "missing from it"])
def test_a_list_from_before_the_bind_frees_nothing(api, proxy, daemon, listed):
    with proxy.holding_events("pods"):
        api.create(pod("marker"))
        created = api.create(pod("six", 6)) if listed else None
        old_list = proxy.hold_reply(is_list("pods"))
        proxy.expire_watches("pods")
        old_list.wait_until_reached()
        assert daemon.bind(created or api.create(pod("six", 6)), "n1") == FIRST_SIX
        old_list.open()
        proxy.wait_for_watch("pods")
        assert metric(daemon, "snug_pods") == 2
        assert not has_room_for_six(daemon)
    wait_for_metric(daemon, "snug_tentative_claims", 0)
    assert not has_room_for_six(daemon)


def test_a_pod_recreated_under_its_name_is_another_pod(api, proxy, daemon, six):
    with proxy.holding_events("pods"):
        api.delete_pod("six")
        successor = api.create(pod("six", 1))
        assert daemon.bind(six, "n1")["Error"] == "the pod no longer exists"
        assert where(api, "six") == (None, [])
        assert daemon.bind(successor, "n1") == {"Error": "", "GPUs": [0]}
    wait_for_metric(daemon, "snug_tentative_claims", 0)
    assert metric(daemon, "snug_gpus_free") == 15


def test_gpus_come_back_when_a_pod_has_ended_and_not_before(api, daemon):
    done, leaving = (api.create(holder(name, name, range(8))) for name in MACHINES)
    wait_for_metric(daemon, "snug_gpus_free", 0)
    api.request("DELETE", object_path(leaving))
    api.patch(f"{object_path(done)}/status", {"status": {"phase": "Succeeded"}})
    wait_for_metric(daemon, "snug_gpus_free", 8)
    assert not has_room_for_six(daemon, "n2")
    api.delete_pod("n2")
    wait_for_metric(daemon, "snug_gpus_free", 16)


@pytest.mark.parametrize("commits", [True, False], ids=["before the fence", "after the fence"])
def test_a_successor_fences_the_binding_of_a_crashed_snugd(api, proxy, daemon, six, pool, commits):
    assert daemon.bind(api.create(pod("earlier", 7)), "n2")["Error"] == ""
    api.create(pod("no-gpus"))
    orphan = proxy.hold(is_binding)
    pool.submit(daemon.bind, six, "n1")
    orphan.wait_until_reached()
    binding = proxy.seen(is_binding)[-1]
    daemon.kill()

    with proxy.holding_events("pods"):
        fence = proxy.hold(is_patch)
        daemon.start(wait=False)
        fence.wait_until_reached()
        assert not daemon.is_ready()
        if commits:
            orphan.open()
            answer_to(binding)
        fence.open()
        daemon.wait_until_ready()
        orphan.open()
        assert answer_to(binding) == (201 if commits else 409)
        assert has_room_for_six(daemon) != commits
        assert daemon.bind(api.create(pod("last", 1)), "n2") == {"Error": "", "GPUs": [7]}
    fenced = [each for each in api.pods() if FENCE in each["metadata"].get("annotations", {})]
    assert [each["metadata"]["name"] for each in fenced] == ["six"]


def test_sigterm_lets_a_bind_in_flight_finish(api, proxy, daemon, six, pool):
    slow = proxy.hold(is_binding)
    reply = pool.submit(daemon.bind, six, "n1")
    slow.wait_until_reached()
    daemon.process.send_signal(signal.SIGTERM)
    wait_for(lambda: not daemon.is_ready(), "snugd to take no more calls")
    slow.open()
    assert reply.result() == FIRST_SIX
    assert daemon.wait_for_exit() == 0
    assert where(api, "six") == ("n1", FIRST_SIX["GPUs"])


def test_no_answer_comes_from_half_a_cluster(api, proxy, snugd):
    slow = proxy.hold(is_list("pods"))
    daemon = snugd("--kubeconfig", proxy.kubeconfig, wait=False)
    slow.wait_until_reached()
    assert daemon.request("GET", "/healthz")[0] == 200
    assert daemon.request("GET", "/readyz")[0] == 503
    assert daemon.request("POST", "/filter", b"{}")[0] == 503
    daemon.stop()


def test_bind_is_off_beyond_loopback_unless_allowed(cluster, api, snugd, grpcurl):
    created = api.create(pod("six", 6))
    daemon = snugd("--kubeconfig", cluster.kubeconfig, "--shortlist", "1", wait=False)
    daemon.kill()
    daemon.flags += ["--http", f"0.0.0.0:{daemon.http_port}"]
    daemon.flags += ["--grpc", f"0.0.0.0:{daemon.grpc_port}"]
    daemon.start()
    status, reply = daemon.request("POST", "/bind", b'{"PodName":"six","Node":"n1"}')
    assert (status, b"--insecure-bind" in reply) == (403, True)
    with pytest.raises(GrpcError, match="PermissionDenied"):
        daemon.grpc("snug.v1.Extender/Bind", {"podName": "six", "node": "n1"})
    assert daemon.request("POST", "/filter", b"{}")[0] == 401
    assert where(api, "six") == (None, [])

    daemon.flags.append("--insecure-bind")
    daemon.restart()
    assert daemon.fits(created, ["n1"]) == {"n1"}
    assert daemon.grpc("snug.v1.Extender/Bind", {"podName": "six", "node": "n1"})["error"] == ""
    assert where(api, "six") == ("n1", FIRST_SIX["GPUs"])


ELSEWHERE = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "pool", "operator": "Exists"}]}]}


@pytest.mark.parametrize("gpus", [0, 1])
@pytest.mark.parametrize(
    ("on_node", "on_pod", "words"),
    [
        ({"taints": [{"key": "control-plane", "effect": "NoSchedule"}]}, {}, "control-plane"),
        ({"unschedulable": True}, {}, "cordoned"),
        ({}, {"nodeSelector": {"pool": "a"}}, "pool"),
        (
            {},
            {
                "affinity": {
                    "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": ELSEWHERE}
                }
            },
            "pool",
        ),
    ],
)
def test_under_gpu_rules_only_bind_keeps_a_pod_off_a_node_that_is_not_for_it(
    cluster, snugd, gpus, on_node, on_pod, words
):
    cluster.api.create(node("n", NVSWITCH_8, spec=on_node))
    created = cluster.api.create(pod("p", gpus, spec=on_pod))
    daemon = snugd("--kubeconfig", cluster.kubeconfig, "--gpu-rules-only")
    assert daemon.fits(created, ["n"]) == {"n"}
    assert words in daemon.bind(created, "n")["Error"]
    assert "nodeName" not in cluster.api.pod("p")["spec"]
