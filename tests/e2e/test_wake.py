"""A pod that snugd refused must not sit out kube-scheduler's five minutes once it would pass."""

import pytest

from harness.audit import metric, wait_for_metric
from harness.machines import NVSWITCH_8
from harness.objects import holder, node, pod
from harness.proxy import is_patch
from harness.support import wait_for


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def start(proxy, snugd):
    return lambda: snugd("--kubeconfig", proxy.kubeconfig, "--shortlist", "1")


def wait_until_refused(api, name, reason):
    def refused():
        return any(reason in c["message"] for c in api.pod(name)["status"].get("conditions", []))

    wait_for(refused, f"{name} to be refused")


def wait_until_bound(api, name):
    wait_for(lambda: api.pod(name)["spec"].get("nodeName"), f"{name} to be bound", timeout=60)


def woken(proxy):
    return [request.resource for request in proxy.seen(is_patch)]


def test_the_real_scheduler_tries_again(cluster, api, proxy, start):
    api.create(node("n1", NVSWITCH_8))
    api.create(holder("gone", "n1", range(8)))
    daemon = start()
    with proxy.holding_events("pods"):
        api.delete_pod("gone")
        # Started only now, it has no event to retry on.
        cluster.start_scheduler({"extenders": [daemon.extender()]})
        api.create(pod("stale-pods", 8))
        wait_until_refused(api, "stale-pods", "fewer than 8 nvidia.com/gpu free")
    wait_until_bound(api, "stale-pods")
    assert set(woken(proxy)) == {"stale-pods"}

    with proxy.holding_events("nodes"):
        api.create(node("n2", NVSWITCH_8))
        api.create(pod("stale-nodes", 8))
        wait_until_refused(api, "stale-nodes", "not known to snugd yet")
    # kube-scheduler may be first here, with a retry for the new node.
    wait_until_bound(api, "stale-nodes")


def test_only_room_on_an_offered_node_wakes_a_pod(api, proxy, start):
    for name in ("n1", "n2"):
        api.create(node(name, NVSWITCH_8))
        api.create(holder(f"on-{name}", name, range(8)))
    daemon = start()
    for name, offered in (("first", ["n1", "unheard-of"]), ("second", ["n2"])):
        assert daemon.fits(api.create(pod(name, 8)), offered) == set()
    api.delete_pod("on-n2")
    wait_for_metric(daemon, "snug_wakes_total", 1)
    assert woken(proxy) == ["second"]


def test_a_node_that_comes_back_under_another_id_counts_as_offered(api, proxy, start):
    api.create(node("n1"))
    api.create(node("n2"))
    daemon = start()
    with proxy.holding_events("nodes"):
        for name in ("n1", "n2"):
            api.delete_node(name)
        api.create(node("n2", NVSWITCH_8))
        assert daemon.fits(api.create(pod("p", 8)), ["n2"]) == set()
    wait_for_metric(daemon, "snug_wakes_total", 1)


def test_a_wake_that_fails_is_sent_again(api, proxy, start):
    daemon = start()
    proxy.refuse(is_patch, 500)
    assert daemon.fits(api.create(pod("p", 8)), ["n1"]) == set()
    api.create(node("n1", NVSWITCH_8))
    wait_for_metric(daemon, "snug_wakes_total", 1)
    assert woken(proxy) == ["p", "p"]


def test_slow_wakes_leave_workers_for_binds(api, proxy, start):
    daemon = start()
    pods = [api.create(pod(f"p{i}", 1)) for i in range(40)]
    for each in pods:
        assert daemon.fits(each, ["n1"]) == set()
    slow = proxy.hold(is_patch, times=None)
    api.create(node("n1", NVSWITCH_8))
    wait_for(lambda: slow.hits >= 16, "wakes in flight")
    for each in pods[-8:]:
        assert daemon.bind(each, "n1")["Error"] == ""
    assert (slow.hits, metric(daemon, "snug_wakes_total")) == (16, 0)
    slow.open()
