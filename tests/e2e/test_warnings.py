"""Warning Events for annotations that have no effect. No webhook is registered here."""

import json

import pytest

from harness.machines import NVSWITCH_8
from harness.objects import REQUIRE, gpus_of, node, pod
from harness.support import ROOT, snug_program, wait_for
from harness.watches import catch_up
from test_plugin import shipped_config
from test_routing import Hook

MISSPELT = {f"{REQUIRE}s": "nvlink"}
EVENTS = "/api/v1/events?fieldSelector=reason%3DAnnotationIgnored,type%3DWarning"


def warned(api):
    """Each pod's messages."""
    found = {}
    for event in api.get(EVENTS)["items"]:
        found.setdefault(event["involvedObject"]["name"], []).append(event["message"])
    return found


def posts(proxy):
    """The pods for which snugd has sent an Event, even one that was refused as a repeat."""
    sent = proxy.seen(lambda request: (request.method, request.resource) == ("POST", "events"))
    return sorted(json.loads(each.body)["involvedObject"]["name"] for each in sent)


def flush(api, name="last"):
    """Warnings go out in order, so none that was due before this one is still to come."""
    api.create(pod(name, annotations=MISSPELT, spec={"schedulerName": "nobody"}))
    wait_for(lambda: name in warned(api), "the last warning")


def wait_until_bound(api, *names):
    wait_for(lambda: all("nodeName" in api.pod(name)["spec"] for name in names), "binds", 60)


@pytest.mark.parametrize("layout", ["extender", pytest.param("plugin", marks=pytest.mark.go)])
def test_where_the_default_scheduler_calls_snug(cluster, proxy, snugd, layout):
    api, deploy = cluster.api, ROOT / "deploy"
    api.create(node("n1", NVSWITCH_8))
    api.create(node("n2", NVSWITCH_8))
    if layout == "extender":
        daemon = snugd("--config", deploy / "snugd.yaml", "--kubeconfig", proxy.kubeconfig)
        cluster.start_scheduler_from(deploy / "scheduler-config.yaml", daemon.http_port)
    else:
        daemon = snugd("--kubeconfig", proxy.kubeconfig)
        config = shipped_config(address=daemon.grpc_address)
        config["leaderElection"] = {"leaderElect": False}
        cluster.start_scheduler(config, program=snug_program("snug-scheduler"))
    cluster.start_scheduler({"profiles": [{"schedulerName": "stock"}]})
    stock = {"schedulerName": "stock", "nodeSelector": {"kubernetes.io/hostname": "n2"}}
    ours = {"nodeSelector": {"kubernetes.io/hostname": "n1"}}
    pods = [
        pod("right", 2, "nvlink", spec=ours),
        pod("misspelt", 2, annotations=MISSPELT, spec=ours),
        pod("label", 2, labels={REQUIRE: "nvlink"}, spec=ours),
        pod("pinned", 2, "nvlink", spec={"nodeName": "n2"}),
        pod("elsewhere", 2, "nvlink", spec=stock),
        pod("single", 1, "nvlink", spec=stock),
    ]
    names = [api.create(each)["metadata"]["name"] for each in pods]
    wait_until_bound(api, *names)
    assert len(gpus_of(api.pod("right"))) == 2
    for name in names:
        api.patch(f"/api/v1/namespaces/default/pods/{name}", {"metadata": {"labels": {"a": "b"}}})
    flush(api)

    expected = {
        "misspelt": f"[{REQUIRE}s]: snug does not read this annotation; did you mean {REQUIRE}?",
        "label": "has no effect as a label",
        "pinned": "nodeName bypasses the scheduler",
        "elsewhere": "stock bound the pod without snug",
        "last": "did you mean",
    }
    messages = wait_for(lambda: (found := warned(api)).keys() >= expected.keys() and found, "all")
    assert posts(proxy) == sorted(expected)
    assert all(text in messages[name][0] for name, text in expected.items()), messages
    assert expected["elsewhere"] in cluster.kubectl("describe", "pod", "elsewhere")


def test_as_a_second_scheduler_it_warns_before_the_bind_and_only_then(
    cluster, proxy, snugd, tmp_path
):
    api = cluster.api
    snugd("--kubeconfig", proxy.kubeconfig, *Hook(tmp_path).flags)
    api.create(pod("routed", 2, "nvlink", spec={"schedulerName": "snug"}))
    api.create(pod("stray", 2, "nvlink"))
    (message,) = wait_for(lambda: warned(api).get("stray"), "a warning")
    assert "has no effect under default-scheduler; set schedulerName: snug" in message

    api.create(node("n1", NVSWITCH_8))
    cluster.start_scheduler()
    wait_until_bound(api, "stray")
    flush(api)
    assert posts(proxy) == ["last", "stray"]


def test_a_restart_repeats_no_warning(cluster, proxy, snugd):
    api = cluster.api
    for name in ("old", "recent"):
        api.create(pod(name, annotations=MISSPELT, spec={"nodeName": "n1"}))
    long_ago = {
        "type": "PodScheduled",
        "status": "True",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    api.patch("/api/v1/namespaces/default/pods/old/status", {"status": {"conditions": [long_ago]}})
    daemon = snugd("--kubeconfig", proxy.kubeconfig)
    flush(api, "before")
    daemon.restart()
    flush(api, "after")
    wait_for(lambda: posts(proxy).count("recent") == 2, "the second try")
    assert "old" not in posts(proxy)
    assert [len(each) for each in warned(api).values()] == [1, 1, 1]
    assert not daemon.records("event not posted")


def test_only_the_leader_warns_and_its_successor_makes_up_for_it(cluster, replicas):
    api = cluster.api
    leader, follower = replicas.pair()
    flush(api, "first")
    leader.proxy.refuse(lambda request: request.resource == "events", 500, times=None)
    api.create(pod("lost", annotations=MISSPELT))
    wait_for(lambda: leader.records("event not posted"), "the leader to fail")
    catch_up(cluster, follower)
    assert posts(follower.proxy) == []
    leader.stop()
    wait_for(lambda: "lost" in warned(api), "the successor's warning")
