"""Binds of resource claims that go wrong. The tests allocate claims as kube-scheduler would."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import claims
from harness.claims import (
    CLAIMS,
    GPU_DRIVER,
    PAIRS,
    SHUFFLED,
    claimant,
    dra_node,
    holdings,
    request,
)
from harness.proxy import is_binding
from harness.support import wait_for

UNLINKED, LINKED = ["gpu-0", "gpu-1"], ["gpu-0", "gpu-2"]
ELSEWHERE = {"schedulerName": "another"}
CONFIG = [{"source": "FromClaim", "opaque": {"driver": GPU_DRIVER, "parameters": {"share": 0.5}}}]


def is_clear(call):
    return call.method == "PATCH" and b'"allocation":null' in call.body


def is_write(call):
    return call.method == "PATCH" and b'"results"' in call.body


@pytest.fixture
def api(cluster):
    for each in (*claims.classes(), *dra_node("n")):
        cluster.api.create(each)
    return cluster.api


def pending(api, name, require="nvlink", expression="", annotations=None, spec=None):
    """A pod, and a claim of the same name for two GPUs."""
    wanted = {"devices": {"requests": [request(GPU_DRIVER, 2, expression)]}}
    claim = claims.resource("ResourceClaim", name, wanted)
    claim["metadata"]["finalizers"] = ["resource.kubernetes.io/delete-protection"]
    api.create(claim)
    made = claimant(name, f"={name}", require=require, spec=spec)
    made["metadata"]["annotations"] |= annotations or {}
    return api.create(made)


def allocate(api, pod, devices):
    name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
    result = {"request": "gpu", "driver": GPU_DRIVER, "pool": "n"}
    results = [result | {"device": device} for device in devices]
    status = {
        "allocation": {"devices": {"results": results, "config": CONFIG}},
        "reservedFor": [{"resource": "pods", "name": name, "uid": uid}],
    }
    return api.patch(f"{CLAIMS}/{name}/status", {"status": status})


def devices(api, name):
    return [each["device"] for each in claims.devices_of(api.get(f"{CLAIMS}/{name}"))]


def bind(api, daemon, pod, given):
    """The error, if any."""
    allocate(api, pod, devices(api, pod["metadata"]["name"]) or given)
    return daemon.bind(pod, "n").get("Error", "")


def unreserve(api, name):
    """What kube-scheduler does after a failed bind. snugd must then clear the allocation."""
    api.patch(f"{CLAIMS}/{name}/status", {"status": {"reservedFor": None}})
    wait_for(lambda: not devices(api, name), "the allocation to be cleared")


@pytest.fixture
def daemon(api, proxy, snugd):
    return snugd("--kubeconfig", proxy.kubeconfig)


def test_a_good_choice_is_kept_and_a_bad_one_is_replaced(api, proxy, daemon):
    assert not bind(api, daemon, pending(api, "good"), ["gpu-4", "gpu-6"])
    assert devices(api, "good") == ["gpu-4", "gpu-6"] and not proxy.seen(is_clear)

    pod = pending(api, "bad")
    before = allocate(api, pod, UNLINKED)
    assert not bind(api, daemon, pod, UNLINKED)
    after = api.get(f"{CLAIMS}/bad")
    assert holdings(api)["bad"].gpus() in PAIRS
    assert after["metadata"]["finalizers"] == before["metadata"]["finalizers"]
    assert after["status"]["reservedFor"] == before["status"]["reservedFor"]
    assert after["status"]["allocation"]["devices"]["config"] == CONFIG


def test_a_claim_that_snug_cannot_judge_is_still_not_given_a_held_device(api, proxy, daemon):
    beyond = f"device.attributes['{GPU_DRIVER}'].type.split('p').size() == 2"
    assert not bind(api, daemon, pending(api, "first"), LINKED)
    pod = pending(api, "second", "", beyond)
    assert bind(api, daemon, pod, UNLINKED)
    unreserve(api, "second")
    assert not bind(api, daemon, pod, ["gpu-1", "gpu-4"])
    assert holdings(api)["second"].devices == ["gpu-1", "gpu-4"] and not proxy.seen(is_write)


@pytest.mark.parametrize("match", [is_clear, is_write, is_binding])
@pytest.mark.parametrize("lands", [False, True])
def test_a_call_that_fails_leaves_no_claim_half_written(api, proxy, daemon, match, lands):
    pod = pending(api, "p")
    fault = proxy.swallow_reply(match, status=500) if lands else proxy.refuse(match, 403)
    if bind(api, daemon, pod, UNLINKED):
        assert len(devices(api, "p")) in (0, 2) and not holdings(api)
        unreserve(api, "p")
        assert not bind(api, daemon, pod, UNLINKED)
    assert fault.hits and holdings(api)["p"].gpus() in PAIRS


def test_no_pod_is_bound_before_the_watch_shows_its_claim(api, proxy, daemon):
    pods = [pending(api, name) for name in ("a", "b")]
    with ThreadPoolExecutor(2) as pool:
        with proxy.holding_events("resourceclaims"):
            binds = [pool.submit(bind, api, daemon, pod, LINKED) for pod in pods]
            wait_for(lambda: len(proxy.seen(lambda c: c.resource in ("a", "b"))) >= 4, "the reads")
        assert [each.result() for each in binds] == ["", ""]
    assert all(holding.gpus() in PAIRS for holding in holdings(api).values())


@pytest.mark.parametrize("match", [is_clear, is_write])
def test_a_leaders_write_that_lands_late_changes_no_bound_pod(api, replicas, match):
    leader, follower = replicas.pair(lease="4s")
    late, other = pending(api, "late", ""), pending(api, "other")
    gate = leader.proxy.hold(match)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(bind, api, leader, late, UNLINKED)
        gate.wait_until_reached()
        with leader.frozen():
            follower.wait_until_leading()
            assert not bind(api, follower, other, LINKED)
            if bind(api, follower, late, ["gpu-4", "gpu-6"]):
                unreserve(api, "late")
                assert not bind(api, follower, late, ["gpu-4", "gpu-6"])
            held = holdings(api)
            gate.open()
            wait_for(lambda: leader.proxy.seen(match)[0].status == 409, "the write to be refused")
    assert holdings(api) == held and all(len(each.devices) == 2 for each in held.values())


def test_a_pod_that_fits_nowhere_does_not_keep_devices_from_others(api, daemon):
    pod = pending(api, "p", "pcie-switch, nvlink, nic")
    allocate(api, pod, UNLINKED)
    assert not daemon.fits(pod, ["n"])
    unreserve(api, "p")


def rival(api, daemon, name="rival", **spec):
    """A pod whose scheduler does not call snugd."""
    made = pending(api, name, "", spec=ELSEWHERE | spec)
    wait_for(lambda: daemon.knows_pod(name), "snugd to see the rival")
    return made


def test_beside_a_rival_only_a_demand_has_a_claim_rewritten(api, proxy, daemon):
    rival(api, daemon, "far", nodeSelector={"pool": "another"})
    assert not bind(api, daemon, pending(api, "first", ""), ["gpu-3", "gpu-7"])
    assert holdings(api)["first"].gpus() in PAIRS

    rival(api, daemon)
    unlinked = [f"gpu-{SHUFFLED.index(pair[0])}" for pair in PAIRS[2:]]
    assert not bind(api, daemon, pending(api, "easy", ""), unlinked)
    assert devices(api, "easy") == unlinked
    api.delete_pod("first")
    api.patch(f"{CLAIMS}/first/status", {"status": {"reservedFor": None, "allocation": None}})
    demanding = pending(api, "demanding")
    assert "default/rival" in bind(api, daemon, demanding, ["gpu-0", "gpu-7"])
    unreserve(api, "demanding")
    # Its scheduler never places the rival, which must not hold the pod up for good.
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    api.patch("/api/v1/namespaces/default/pods/rival/status", {"status": {"conditions": [refused]}})
    assert not bind(api, daemon, demanding, ["gpu-0", "gpu-7"])
    assert holdings(api)["demanding"].gpus() in PAIRS


def test_no_devices_are_written_while_a_new_rival_is_being_scheduled(api, proxy, daemon):
    gate = proxy.hold_reply(is_clear)
    with ThreadPoolExecutor(1) as pool:
        binding = pool.submit(bind, api, daemon, pending(api, "p"), UNLINKED)
        gate.wait_until_reached()
        rival(api, daemon)
        gate.open()
        assert "default/rival" in binding.result()
    assert not proxy.seen(is_write)


def test_a_rival_that_comes_during_the_write_keeps_its_devices(api, proxy, daemon):
    gate = proxy.hold(is_write)
    with ThreadPoolExecutor(1) as pool:
        binding = pool.submit(bind, api, daemon, pending(api, "p"), UNLINKED)
        gate.wait_until_reached()
        (write,) = proxy.seen(is_write)
        results = claims.devices_of(json.loads(write.body))
        allocate(api, rival(api, daemon), [each["device"] for each in results])
        gate.open()
        assert "another claim" in binding.result()
    assert not devices(api, "p") and not holdings(api)


def test_a_device_that_two_schedulers_chose_is_left_to_the_rival(api, proxy, daemon):
    other, gate = rival(api, daemon), proxy.hold_reply(lambda call: call.path == f"{CLAIMS}/p")
    with ThreadPoolExecutor(1) as pool:
        binding = pool.submit(bind, api, daemon, pending(api, "p"), LINKED)
        gate.wait_until_reached()
        allocate(api, other, LINKED)
        gate.open()
        assert binding.result() and not holdings(api)


def plan_gang(api, daemon):
    gang = {"snug.scheduler/gang": "job", "snug.scheduler/gang-size": "2"}
    members = [pending(api, name, annotations=gang) for name in ("m0", "m1")]
    wait_for(lambda: [daemon.fits(each, ["n"]) for each in members] == [{"n"}] * 2, "a plan")
    return members


def test_a_failed_attempt_does_not_pin_a_gangs_member(api, daemon):
    members = plan_gang(api, daemon)
    allocate(api, members[0], UNLINKED)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(daemon.bind, members[0], "n")
        api.delete_pod("m1")
        assert waiting.result()["Error"]
    unreserve(api, "m0")


@pytest.mark.parametrize("match", [is_clear, is_write])
def test_a_gang_is_bound_whole_after_a_write_to_a_claim_has_failed(api, proxy, daemon, match):
    members = plan_gang(api, daemon)
    # Each has one device of the pair that the other is to get.
    given = {"m0": UNLINKED, "m1": ["gpu-2", "gpu-4"]}
    fault = proxy.refuse(lambda call: match(call) and "/m1/" in call.path, 403)
    bound_at_failure = []

    def schedule(member):
        name = member["metadata"]["name"]

        def attempt():
            if not daemon.fits(member, ["n"]):
                return False
            free = [f"gpu-{n}" for n in range(8) if f"gpu-{n}" not in devices(api, "m0")]
            error = bind(api, daemon, member, given.pop(name, free[-2:]))
            if error:
                bound_at_failure.extend(holdings(api))
                unreserve(api, name)
            return not error

        wait_for(attempt, f"{name} to be bound", 60, 0.1)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(schedule, members))
    assert fault.hits and [each.gpus() in PAIRS for each in holdings(api).values()] == [True] * 2
    assert match is is_write or not bound_at_failure
