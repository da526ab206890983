"""snugd's view follows a real API server through paging, expiry and outages."""

import pytest

from harness.machines import ALL_SYS_4
from harness.objects import holder, node, pod
from harness.proxy import is_list, is_watch
from harness.support import wait_for

WHOLE_NODE = pod("probe", ALL_SYS_4.gpus)


@pytest.fixture(params=["protobuf", "json"])
def either_proxy(request, proxy):
    """The proxy, once for each encoding that the server may answer in."""
    proxy.json_only = request.param == "json"
    return proxy


def add_nodes(cluster, *names):
    for name in names:
        cluster.api.create(node(name, ALL_SYS_4))


def wait_until_free(daemon, free, among):
    """Until snugd knows these nodes as idle, and the others as taken or gone."""
    wait_for(lambda: daemon.fits(WHOLE_NODE, among) == set(free), f"only {free} to be free")


def is_later_page(request):
    return is_list("nodes")(request) and "continue" in request.query


def test_changes_arrive_without_another_list(cluster, either_proxy, snugd):
    daemon = snugd("--kubeconfig", either_proxy.kubeconfig)
    add_nodes(cluster, "a", "b")
    wait_until_free(daemon, "ab", among="ab")
    cluster.api.create(holder("h", "a", [0]))
    wait_until_free(daemon, "b", among="ab")
    cluster.api.patch("/api/v1/namespaces/default/pods/h/status", {"status": {"phase": "Failed"}})
    cluster.api.delete_node("b")
    wait_until_free(daemon, "a", among="ab")

    assert len(either_proxy.seen(is_list("nodes"))) == 1
    watch = either_proxy.seen(is_watch("nodes"))[0]
    assert watch.headers["accept"].startswith("application/vnd.kubernetes.protobuf")
    assert watch.query["allowWatchBookmarks"] == "true"
    assert watch.query["timeoutSeconds"] == "4"
    either_proxy.wait_for_watch("namespaces")
    leisurely = either_proxy.seen(is_watch("namespaces"))[0]
    assert 300 <= int(leisurely.query["timeoutSeconds"]) <= 600


def test_ready_only_once_every_page_is_in(cluster, either_proxy, snugd):
    names = [f"n{i:03}" for i in range(520)]
    add_nodes(cluster, *names)
    either_proxy.refuse(is_later_page, 410)
    last_page = either_proxy.hold(is_later_page)
    daemon = snugd("--kubeconfig", either_proxy.kubeconfig, wait=False)
    last_page.wait_until_reached()
    either_proxy.wait_for_watch("pods")
    assert daemon.request("GET", "/healthz")[0] == 200
    assert daemon.request("GET", "/readyz")[0] == 503

    last_page.open()
    daemon.wait_until_ready()
    assert daemon.fits(WHOLE_NODE, names) == set(names)
    pages = either_proxy.seen(is_list("nodes"))
    assert [is_later_page(page) for page in pages] == [False, True, False, True]
    assert {page.query["limit"] for page in pages} == {"500"}


@pytest.mark.parametrize("form", ["event", "status"])
def test_a_410_drops_what_vanished_meanwhile(cluster, either_proxy, snugd, form):
    proxy = either_proxy
    add_nodes(cluster, "a", "b")
    cluster.api.create(holder("h", "a", [0]))
    daemon = snugd("--kubeconfig", proxy.kubeconfig)
    with proxy.holding_events("pods"), proxy.holding_events("nodes"):
        cluster.api.delete_pod("h")
        cluster.api.delete_node("b")
        add_nodes(cluster, "c")
        assert daemon.fits(WHOLE_NODE, "abc") == {"b"}
        for resource in ("pods", "nodes"):
            if form == "event":
                proxy.expire_watches(resource)
            else:
                proxy.wait_for_watch(resource)
                proxy.refuse(is_watch(resource), 410)
                proxy.cut_watches(resource)
        wait_until_free(daemon, "ac", among="abc")


def test_a_cut_stream_resumes_where_it_stopped(cluster, either_proxy, snugd):
    proxy = either_proxy
    daemon = snugd("--kubeconfig", proxy.kubeconfig)
    version = cluster.api.create(node("a", ALL_SYS_4))["metadata"]["resourceVersion"]
    wait_until_free(daemon, "a", among="ab")
    with proxy.holding_events("nodes"):
        add_nodes(cluster, "b")
        proxy.cut_watches("nodes", last_words=b'{"ty' if proxy.json_only else b"\0\0\1\0half")
    wait_until_free(daemon, "ab", among="ab")
    assert version in (each.query["resourceVersion"] for each in proxy.seen(is_watch("nodes")))
    assert len(proxy.seen(is_list("nodes"))) == 1


def test_a_throttled_list_waits_as_told(proxy, snugd):
    proxy.refuse(is_list("nodes"), 429, retry_after=1)
    snugd("--kubeconfig", proxy.kubeconfig)
    refused, allowed = proxy.seen(is_list("nodes"))
    assert allowed.arrived - refused.arrived >= 0.99


def test_it_outlasts_an_api_server_restart(cluster, snugd):
    add_nodes(cluster, "a", "b")
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    first, second = (cluster.api.create(pod(name, 1)) for name in ("first", "second"))
    assert not daemon.bind(first, "a").get("Error")

    cluster.stop_api_server()
    latecomer = snugd("--kubeconfig", cluster.kubeconfig, wait=False)
    wait_for(lambda: latecomer.records("cannot follow"), "a complaint")
    assert not latecomer.is_ready()
    assert daemon.fits(WHOLE_NODE, "ab") == {"b"}

    cluster.start_api_server()
    cluster.api.delete_node("b")
    add_nodes(cluster, "c")
    latecomer.wait_until_ready()
    for each in (daemon, latecomer):
        wait_until_free(each, "c", among="abc")
    assert not daemon.bind(second, "a").get("Error")


def test_a_missing_permission_is_named(cluster, snugd):
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]},
    ]
    token = cluster.service_account_token("snug", rules)
    daemon = snugd("--kubeconfig", cluster.write_kubeconfig(token=token), wait=False)
    wanted = r"RBAC must allow verb \"list\" on resource \"nodes\""
    wait_for(lambda: daemon.records(wanted), "the permission to be named")
    assert not daemon.is_ready()

    rules[0]["verbs"].append("list")
    cluster.api.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/snug", {"rules": rules})
    daemon.wait_until_ready()


def test_shutdown_does_not_wait_for_a_hung_list(proxy, snugd):
    hung = proxy.hold(is_list("pods"))
    daemon = snugd("--kubeconfig", proxy.kubeconfig, wait=False)
    hung.wait_until_reached()
    daemon.stop()
    assert not daemon.records("cannot follow")
