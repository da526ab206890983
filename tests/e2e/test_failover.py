"""Replicas: the Lease, forwarding, and what a deposed leader can no longer do."""

import contextlib
import json
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import ApiError
from harness.audit import metric, taken_gpus, wait_for_metric
from harness.machines import BRIDGED_PAIRS_8, NVSWITCH_8
from harness.objects import gpus_of, holder, node, pod
from harness.pki import Authority, Secret
from harness.proxy import is_binding, is_list, is_patch
from harness.replicas import LEASE
from harness.snugd import GrpcError
from harness.support import HOST, snug_program, wait_for
from harness.watches import catch_up

FIRST_SIX = {"Error": "", "GPUs": [0, 1, 2, 3, 4, 5]}
DEPOSED = "this snugd is no longer the leader"
FORWARDED = 'snug_forwards_total{result="answered"}'


def on_lease(method):
    return lambda request: request.method == method and request.path == LEASE


def is_write(request):
    return request.method != "GET"


def answer_to(request):
    return wait_for(lambda: request.status, "the API server's answer")


def lease_of(spec, **metadata):
    kind = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
    return {**kind, "metadata": {"name": "snugd", **metadata}, "spec": spec}


def depose(api, leader, follower):
    """Behind the leader's back, as if its clock had stood still. Opening the result tells it."""
    deaf = leader.proxy.hold(on_lease("PUT"), times=None)
    api.patch(LEASE, {"spec": {"holderIdentity": ""}})
    follower.wait_until_leading()
    assert leader.leads()
    return deaf


@pytest.fixture
def api(cluster):
    cluster.api.create(node("n1", NVSWITCH_8))
    return cluster.api


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as threads:
        yield threads


def test_a_follower_answers_questions_and_forwards_the_rest(api, replicas):
    leader, follower = replicas.pair("--shortlist", "1")
    assert follower.fits(pod("question", 6), ["n1"]) == {"n1"}
    assert follower.post("/v1/nodes", {})["nodes"]
    assert metric(follower, FORWARDED) == 0

    six, rival = (api.create(pod(name, 6)) for name in ("six", "rival"))
    assert follower.fits(six, ["n1"]) == {"n1"}
    assert [metric(each, "snug_tentative_claims") for each in (leader, follower)] == [1, 0]
    assert follower.fits(rival, ["n1"]) == set()
    assert follower.prioritize(rival, ["n1"]) == {"n1": 0}
    assert follower.post("/preempt", {"Pod": rival}) == {"NodeNameToMetaVictims": {}}
    assert follower.bind(six, "n1") == FIRST_SIX
    assert metric(follower, FORWARDED) == 5
    assert follower.request("POST", "/bind", b"{}") == leader.request("POST", "/bind", b"{}")

    api.delete_pod("six")
    wait_for_metric(leader, "snug_wakes_total", 1)
    assert not follower.proxy.seen(is_write)


def test_grpc_calls_are_forwarded_too(api, replicas, grpcurl):
    leader, follower = replicas.pair()

    def call(method, **request):
        return follower.grpc(f"snug.v1.Extender/{method}", request)

    six = api.create(pod("six", 6))
    uid, version = six["metadata"]["uid"], six["metadata"]["resourceVersion"]
    limits = [{"key": "nvidia.com/gpu", "value": {"string": "6"}}]
    message = {
        "metadata": {"name": "six", "namespace": "default", "uid": uid, "resourceVersion": version},
        "spec": {
            "containers": [{"name": "main", "resources": {"requests": limits, "limits": limits}}]
        },
    }
    assert call("Reserve", pod=message, node="n1")["gpus"] == FIRST_SIX["GPUs"]
    rival = json.dumps(pod("rival", 6))
    assert call("Filter", manifest=rival)["nodeNames"] == ["n1"]
    assert call("Filter", manifest=rival, forScheduler=True)["nodeNames"] == []
    call("Preempt", manifest=rival, forScheduler=True)
    call("Unreserve", podUid=uid, node="n1")
    assert metric(leader, "snug_tentative_claims") == 0
    assert call("Bind", podName="six", node="n1")["gpus"] == FIRST_SIX["GPUs"]
    assert metric(follower, FORWARDED) == 5
    with pytest.raises(GrpcError, match=r"InvalidArgument\s+Message: pod_name: found nothing"):
        call("Bind")


def test_only_the_leader_corrects_annotations(api, replicas):
    leader, follower = replicas.pair()
    slow = leader.proxy.hold(is_patch)
    seen = {"uid": api.create(holder("h", "n1", [0]))["metadata"]["uid"], "gpus": "5"}
    report = {"mode": "observe", "expires": "2100-01-01T00:00:00Z", "pods": [seen]}
    annotations = {"snug.scheduler/agent": json.dumps(report)}
    api.patch("/api/v1/nodes/n1", {"metadata": {"annotations": annotations}})
    slow.wait_until_reached()
    turns = len(follower.proxy.seen(on_lease("GET")))
    wait_for(lambda: follower.proxy.seen(on_lease("GET"))[turns + 1 :], "time for an audit")
    assert not follower.proxy.seen(is_write)
    leader.kill()
    api.delete(LEASE)
    wait_for(lambda: gpus_of(api.pod("h")) == [5], "the successor's correction")


def test_a_forwarded_call_is_never_forwarded_again(api, replicas):
    leader, follower = replicas.pair()
    api.create(pod("six", 6))
    body = b'{"PodName":"six","Node":"n1"}'
    status, reply = follower.request("POST", "/forwarded/bind", body)
    assert (status, b"is not the leader" in reply) == (503, True)
    assert not leader.proxy.seen(is_binding)


def test_a_call_to_a_frozen_leader_goes_to_its_successor(api, replicas):
    leader, follower = replicas.pair(lease="3s")
    six = api.create(pod("six", 6))
    with leader.frozen():
        assert follower.bind(six, "n1") == FIRST_SIX
        assert not follower.records("call not forwarded")
    # The call is still in its socket, and it now passes that on in vain.
    assert leader.bind(six, "n1") == FIRST_SIX
    assert not leader.proxy.seen(is_binding)


def test_sigterm_hands_the_lease_over_and_a_crash_keeps_it(api, replicas):
    leader, follower = replicas.pair()
    leader.restart(crash=True)
    leader.wait_until_leading()
    leader.stop()
    follower.wait_until_leading()
    spec = api.get(LEASE)["spec"]
    assert spec["holderIdentity"].endswith(f"@{follower.http_address}")
    assert spec["leaseTransitions"] == 2


def test_client_go_shares_the_lease(cluster, api, replicas):
    first = replicas.add()
    first.wait_until_leading()
    election = {"leaderElect": True, "resourceNamespace": "default", "resourceName": "snugd"}
    timing = {"leaseDuration": "3s", "renewDeadline": "2500ms", "retryPeriod": "200ms"}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "snugd"}
    account = {"kind": "ServiceAccount", "name": "snug-scheduler", "namespace": "default"}
    binding = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding"}
    api.create({**binding, "metadata": {"name": "rival"}, "roleRef": role, "subjects": [account]})
    rival = cluster.start_scheduler({"leaderElection": election | timing}, ["-v=4"])
    wait_for(lambda: f"@{first.http_address}" in rival.log.read_text(), "client-go to yield")
    first.stop()
    wait_for(lambda: api.get(LEASE)["spec"]["holderIdentity"], "client-go to take the Lease")

    second = replicas.add(lease="4s")
    wait_for(lambda: second.proxy.seen(on_lease("GET"))[7:], "its duration to pass")
    assert not second.leads()
    rival.stop()
    second.wait_until_leading()
    assert api.get(LEASE)["spec"]["leaseTransitions"] == 2


@pytest.mark.parametrize("year", [2000, 2100])
def test_a_lease_runs_out_by_the_local_clock(api, replicas, year):
    spec = {"holderIdentity": "other", "leaseDurationSeconds": 2}
    spec["renewTime"] = f"{year}-01-01T00:00:00.000000Z"
    api.create(lease_of(spec, labels={"kept": "yes"}))
    replica = replicas.add(lease="2s")
    replica.wait_until_leading()
    first_read, first_write = (replica.proxy.seen(on_lease(verb))[0] for verb in ("GET", "PUT"))
    assert first_write.arrived - first_read.arrived >= 1.99
    assert api.get(LEASE)["metadata"]["labels"] == {"kept": "yes"}


def test_a_leader_that_is_cut_off_steps_down_and_still_answers(api, replicas):
    replica = replicas.add(lease="2s")
    replica.wait_until_leading()
    six = api.create(pod("six", 6))
    denied = replica.proxy.refuse(lambda request: request.path == LEASE, 403, times=None)
    wait_for(lambda: not replica.leads(), "the leader to step down")
    assert replica.records(r"RBAC must allow verb \"update\" on resource \"leases\"")
    assert replica.is_ready()
    assert replica.fits(pod("question", 6), ["n1"]) == {"n1"}
    status, reply = replica.request("POST", "/filter", json.dumps({"Pod": six}).encode())
    assert (status, b"no replica holds the Lease" in reply) == (503, True)

    denied.open()
    replica.wait_until_leading()
    assert replica.bind(six, "n1") == FIRST_SIX
    assert metric(replica, "snug_takeovers_total") == 1


@pytest.mark.parametrize("lagging", [True, False], ids=["by a list", "by its watch"])
def test_a_successor_catches_up_before_it_binds(api, replicas, pool, lagging):
    leader, follower = replicas.pair()
    with follower.proxy.holding_events("pods") if lagging else contextlib.nullcontext():
        assert leader.bind(api.create(pod("three", 3)), "n1")["GPUs"] == [0, 1, 2]
        orphan = leader.proxy.hold(is_binding)
        pool.submit(leader.bind, api.create(pod("unseen", 5)), "n1")
        orphan.wait_until_reached()
        wait_for_metric(follower, "snug_pods", 0 if lagging else 2)
        leader.kill()
        api.delete(LEASE)
        assert follower.bind(api.create(pod("five", 5)), "n1")["GPUs"] == [3, 4, 5, 6, 7]
        orphan.open()
        assert answer_to(leader.proxy.seen(is_binding)[-1]) == 409
    whole_lists = [r for r in follower.proxy.seen(is_list("pods")) if r.query["limit"] != "1"]
    assert (len(whole_lists) > 1) == lagging


def test_a_successor_does_not_bind_until_every_fence_stands(api, replicas):
    leader, follower = replicas.pair()
    api.create(pod("six", 6))
    wait_for_metric(follower, "snug_pods", 1)
    no_fence = follower.proxy.refuse(is_patch, 500, times=None)
    leader.stop()
    wait_for(lambda: no_fence.hits >= 3, "more attempts at the fence")
    assert not follower.leads()
    no_fence.open()
    follower.wait_until_leading()


def annotations_of(size):
    return {"a": "x" * (size - 1)}


def test_a_pod_with_no_room_for_an_annotation_is_fenced_by_a_label(api, replicas, pool):
    leader, follower = replicas.pair()
    room = len("snug.scheduler/gpus" + "0,1,2,3,4,5")
    full = api.create(pod("full", 6, annotations=annotations_of(256 * 1024 - room)))
    late = leader.proxy.hold(is_binding)
    pool.submit(leader.bind, full, "n1")
    late.wait_until_reached()
    leader.kill()
    api.delete(LEASE)
    follower.wait_until_leading()
    assert "snug.scheduler/fence" in api.pod("full")["metadata"]["labels"]
    late.open()
    assert answer_to(leader.proxy.seen(is_binding)[0]) == 409
    assert follower.bind(full, "n1") == FIRST_SIX
    api.patch("/api/v1/namespaces/default/pods/full/status", {"status": {"phase": "Running"}})

    # Bound, this one would be over the limit, and could never be written to again.
    fuller = api.create(pod("fuller", 1, annotations=annotations_of(256 * 1024)))
    assert "no room for snug.scheduler/gpus" in follower.bind(fuller, "n1")["Error"]
    assert metric(follower, "snug_gpus_free") == 2


def test_a_pod_as_large_as_etcd_allows_holds_up_a_takeover_only_for_a_time(api, replicas):
    def pad(size):
        padding = {"metadata": {"annotations": annotations_of(size)}}
        with contextlib.suppress(ApiError):
            return api.patch("/api/v1/namespaces/default/pods/large", padding)

    large = pod("large", 1)
    large["spec"]["containers"][0]["args"] = ["x" * 1532 * 1024]
    api.create(large)
    fits, too_large = 0, 4096
    while too_large - fits > 16:
        size = (fits + too_large) // 2
        fits, too_large = (size, too_large) if pad(size) else (fits, size)
    try:
        replica = replicas.add()
        (record,) = wait_for(lambda: replica.records("pod not fenced yet"), "the fence to fail")
        assert ("too large" in record["error"], record["retrying"]) == (True, "for a minute")
    finally:
        pad(1)  # or it could not even be deleted
    replica.wait_until_leading()


def test_a_deposed_leader_cannot_bind_a_pod_that_came_after_the_fence(api, replicas):
    leader, follower = replicas.pair()
    depose(api, leader, follower)
    with leader.proxy.holding_events("pods"):
        assert follower.bind(api.create(pod("six", 6)), "n1") == FIRST_SIX
        assert leader.bind(api.create(pod("late", 6)), "n1")["Error"] == DEPOSED
    assert not leader.proxy.seen(is_binding)


@pytest.mark.parametrize("clock_stops", [True, False], ids=["with its clock", "by SIGSTOP"])
def test_a_thawed_leader_does_not_bind_the_fenced_pod_that_it_reads_again(
    api, replicas, pool, clock_stops
):
    leader, follower = replicas.pair(lease="60s" if clock_stops else "3s")
    late = leader.proxy.hold(is_binding)
    with leader.proxy.holding_events("pods"):
        reply = pool.submit(leader.bind, api.create(pod("late", 6)), "n1")
        late.wait_until_reached()
        with contextlib.nullcontext() if clock_stops else leader.frozen():
            if clock_stops:
                depose(api, leader, follower)
            assert follower.bind(api.create(pod("six", 6)), "n1") == FIRST_SIX
            late.open()
            assert answer_to(leader.proxy.seen(is_binding)[0]) == 409
        assert reply.result()["Error"] == DEPOSED
    assert taken_gpus(api.pods(), {"n1": NVSWITCH_8}) == {"n1": set(range(6))}
    wait_for_metric(leader, "snug_tentative_claims", 0)


def test_gpus_picked_in_an_earlier_term_are_not_bound_in_a_later_one(api, replicas, pool):
    leader, follower = replicas.pair(lease="4s")
    confirmation = leader.proxy.hold(on_lease("GET"))
    reply = pool.submit(leader.bind, api.create(pod("late", 6)), "n1")
    confirmation.wait_until_reached()
    with leader.frozen():
        api.delete(LEASE)
        assert follower.bind(api.create(pod("six", 6)), "n1") == FIRST_SIX
        follower.stop()
    wait_for_metric(leader, "snug_takeovers_total", 2)
    confirmation.open()
    assert reply.result()["Error"]
    assert not leader.proxy.seen(is_binding)


def test_a_deposed_leader_forgets_its_reservations(api, replicas):
    leader, follower = replicas.pair("--shortlist", "1")
    assert leader.fits(api.create(pod("six", 6)), ["n1"]) == {"n1"}
    depose(api, leader, follower).open()
    wait_for(lambda: leader.records("stepped down"), "the leader to notice")
    assert metric(leader, "snug_tentative_claims") == 0


@pytest.mark.parametrize("sent", [True, False], ids=["on its way", "not sent yet"])
def test_a_deposed_leader_evicts_nobody(cluster, api, replicas, sent):
    api.create(node("n", BRIDGED_PAIRS_8))
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    api.create({**kind, "metadata": {"name": "high"}, "value": 100})
    for gpu in (0, 1, 4, 5):
        api.create({**holder(f"h{gpu}", "n", [gpu]), "status": {"phase": "Running"}})
    leader, follower = replicas.pair("--evict")

    def is_eviction(request):
        return request.resource == "eviction" and (b"dryRun" not in request.body) == sent

    late = leader.proxy.hold(is_eviction)
    urgent = api.create(pod("urgent", 2, "nvlink", spec={"priorityClassName": "high"}))
    catch_up(cluster, leader, follower)
    assert follower.fits(urgent, ["n"]) == set()
    late.wait_until_reached()
    assert not follower.proxy.seen(is_write)
    depose(api, leader, follower)
    late.open()
    reads = len(leader.proxy.seen(on_lease("GET")))
    wait_for(
        lambda: leader.proxy.seen(on_lease("GET"))[reads:] or leader.records('"evicted"'),
        "it to evict or to have second thoughts",
    )
    assert not any("deletionTimestamp" in each["metadata"] for each in api.pods())

    # kube-scheduler's next attempt lets the successor carry the eviction on.
    assert follower.fits(api.pod("urgent"), ["n"]) == set()
    wait_for_metric(follower, "snug_evictions_total", 1)
    assert metric(leader, "snug_evictions_total") == 0


def test_the_documented_rights_are_enough(cluster, api, snugd):
    verbs = ["get", "create", "update"]
    rules = [
        {
            "apiGroups": [""],
            "resources": ["pods", "nodes"],
            "verbs": ["list", "watch", "get", "patch"],
        },
        {"apiGroups": [""], "resources": ["pods/binding"], "verbs": ["create"]},
        {
            "apiGroups": ["policy"],
            "resources": ["poddisruptionbudgets"],
            "verbs": ["list", "watch"],
        },
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": verbs},
    ]
    kubeconfig = cluster.write_kubeconfig(token=cluster.service_account_token("documented", rules))
    daemon = snugd("--kubeconfig", kubeconfig, "--leader-elect", "--lease", "kube-public/gpus")
    assert daemon.bind(api.create(pod("six", 6)), "n1") == FIRST_SIX
    assert gpus_of(api.pod("six")) == FIRST_SIX["GPUs"]
    daemon.stop()
    lease = api.get("/apis/coordination.k8s.io/v1/namespaces/kube-public/leases/gpus")
    assert lease["spec"]["holderIdentity"] == ""


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--lease", "a/b/c"], "expected NAME or NAMESPACE/NAME"),
        (["--lease", "/b"], "expected NAME or NAMESPACE/NAME"),
        (["--lease-duration", "1s"], "expected from 2s to 1h"),
        (["--advertise", f"http://{HOST}:1"], "expected the HOST:PORT"),
        (["--advertise", f"{HOST}:0"], "expected the HOST:PORT"),
        (["--http", ":8888"], "expected the HOST:PORT"),
        (["--http", "0.0.0.0:8888"], "expected the HOST:PORT"),
        (["--http", ":8888", "--advertise", "[::1]:8888"], "needs --tls-client-ca"),
        (["--tls-leader-name", "snugd"], "needs --tls-cert"),
    ],
)
def test_a_bad_setting_is_named(cluster, flags, complaint):
    command = [snug_program("snugd"), "--kubeconfig", cluster.kubeconfig, "--leader-elect", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr


def test_forwarding_under_tls_lends_nobody_its_rights(api, replicas, tmp_path, grpcurl):
    ours = Authority(tmp_path, "ours")
    secret = Secret(tmp_path / "tls", ours.issue("snugd", f"DNS:snugd.test,IP:{HOST}"), ours)
    flags = [*secret.flags, "--shortlist", "1", "--tls-leader-name", "snugd.test"]
    flags += ["--tls-client-name", "scheduler", "--tls-client-name", "snugd"]
    leader, follower = replicas.pair(*flags)
    six, one, two = (api.create(pod(*ask)) for ask in (("six", 6), ("one", 1), ("two", 1)))

    body = b'{"PodName":"six","Node":"n1"}'
    asked = json.dumps({"Pod": six, "NodeNames": ["n1"]}).encode()
    for identity, refusal in ((None, 401), (ours.issue("tenant"), 403)):
        assert follower.under_tls(ours, identity).request("POST", "/filter", asked)[0] == refusal
        assert follower.under_tls(ours, identity).request("POST", "/bind", body)[0] == 403
        for path in ("/forwarded/bind", "/forwarded/filter"):
            assert leader.under_tls(ours, identity).request("POST", path, body)[0] == 403
    assert (metric(follower, FORWARDED), metric(leader, "snug_tentative_claims")) == (0, 0)

    scheduler = follower.under_tls(ours, ours.issue("scheduler"))
    assert scheduler.bind(six, "n1") == FIRST_SIX
    assert scheduler.grpc("snug.v1.Extender/Bind", {"podName": "one", "node": "n1"})["gpus"] == [6]

    theirs = Authority(tmp_path, "theirs")
    secret.update(theirs.issue("snugd", f"DNS:snugd.test,IP:{HOST}"), theirs)
    scheduler = follower.under_tls(theirs, theirs.issue("scheduler"))

    def has_rotated(replica):
        with contextlib.suppress(ssl.SSLError):
            return replica.under_tls(theirs).request("GET", "/healthz")

    wait_for(lambda: has_rotated(leader) and has_rotated(follower), "the new certificates")
    assert scheduler.bind(two, "n1")["GPUs"] == [7]
    assert [gpus_of(api.pod(each["metadata"]["name"])) for each in (one, two)] == [[6], [7]]


def test_a_follower_does_not_call_a_leader_of_another_name(api, replicas, tmp_path):
    ours = Authority(tmp_path, "ours")
    secret = Secret(tmp_path / "tls", ours.issue("snugd"), ours)
    leader = replicas.add(*secret.flags)
    leader.wait_until_leading()
    follower = replicas.add(*secret.flags, "--tls-leader-name", "other.test", lease="2s")
    api.create(pod("six", 6))
    scheduler = follower.under_tls(ours, ours.issue("scheduler"))
    status, reply = scheduler.request("POST", "/bind", b'{"PodName":"six","Node":"n1"}')
    assert (status, b"other.test" in reply) == (503, True)
    assert not leader.proxy.seen(is_binding)
