"""Long searches hold up no scheduler, and end when their callers have gone."""

import contextlib
import json
import os
import select
import subprocess
from pathlib import Path

import pytest

from harness.audit import metric, wait_for_metric
from harness.machines import NVSWITCH_8
from harness.objects import holder, node, pod
from harness.pki import Authority, Secret
from harness.support import find_tool, wait_for

NAMES = [f"n{i}" for i in range(100)]
HOSTNAME = "kubernetes.io/hostname"


def exclusive(team):
    """It shuns every other team, so judging it visits every pod."""
    others = [
        {"key": "team", "operator": "Exists"},
        {"key": "team", "operator": "NotIn", "values": [f"t{team}"]},
    ]
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchExpressions": others}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    return pod(f"x{team}", 1, labels={"team": f"t{team}"}, spec={"affinity": affinity})


MANIFEST = "\n".join(json.dumps(exclusive(team)) for team in range(1500))
SEARCHES = {
    "explain": {"manifest": MANIFEST, "brief": True},
    "plan": {
        "manifest": MANIFEST,
        "instanceTypes": [{"name": "rig", "cpus": 64, "memoryMib": 524288, "gpus": 8}],
        "pools": [{"name": "rack", "instanceTypes": ["rig"]}],
    },
}


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    nodes = [node(name, NVSWITCH_8, labels={HOSTNAME: name}) for name in [*NAMES, "full"]]
    running = [
        pod(f"r{i}", labels={"team": f"t{i % 50}"}, spec={"nodeName": NAMES[i % len(NAMES)]})
        for i in range(6000)
    ]
    victim = holder("victim", "full", range(8))
    victim["metadata"]["uid"] = "victim"
    path = tmp_path_factory.mktemp("searches") / "cluster.json"
    path.write_text(json.dumps({"kind": "List", "items": [*nodes, *running, victim]}))
    return path


def wait_until_searching(daemon, threads):
    """Until so many threads have each worked for longer than reading a request takes."""

    def count():
        stats = [
            each.read_text() for each in Path(f"/proc/{daemon.process.pid}").glob("task/*/stat")
        ]
        ticks = [int(stat.split()[13]) for stat in stats if "(search)" in stat]
        return sum(each > os.sysconf("SC_CLK_TCK") / 2 for each in ticks)

    wait_for(lambda: count() >= threads, f"{threads} searches to run", 60)


@contextlib.contextmanager
def asking(daemon, verb):
    """Sends a search, and hangs up at the end of the block, by when it must have no answer."""
    with contextlib.closing(daemon.connect()) as connection:
        connection.request("POST", f"/v1/{verb}", json.dumps(SEARCHES[verb]))
        yield
        assert select.select([connection.sock], [], [], 0)[0] == [], f"the {verb} has ended"


def errors(verb):
    return f'snug_call_errors_total{{verb="{verb}"}}'


def test_a_scheduler_is_served_while_searches_run(snugd, crowded):
    daemon = snugd("--cluster", crowded)
    with asking(daemon, "plan"), asking(daemon, "explain"):
        wait_until_searching(daemon, 2)
        small = pod("small", 1, uid="small")
        assert daemon.fits(small, ["n0"]) == {"n0"}
        assert daemon.bind(small, "n0")["Error"] == ""
        urgent = pod("urgent", 8, uid="urgent", spec={"priority": 9})
        victims = {"full": {"Pods": [{"UID": "victim"}]}}
        reply = daemon.post("/preempt", {"Pod": urgent, "NodeNameToMetaVictims": victims})
        assert reply["NodeNameToMetaVictims"]["full"]["Pods"] == [{"UID": "victim"}]
        assert daemon.request("GET", "/healthz")[0] == 200

    # Neither ran to its end, and the next question sees what was bound meanwhile.
    wait_for_metric(daemon, errors("plan"), 1)
    wait_for_metric(daemon, errors("explain"), 1)
    assert daemon.post("/v1/nodes", {"nodeNames": ["n0"]})["nodes"][0]["free"] == 7


def test_a_question_beside_a_search_sees_what_came_after_that(snugd, crowded):
    daemon = snugd("--cluster", crowded)
    with asking(daemon, "explain"):
        wait_until_searching(daemon, 1)
        small = pod("small", 1, uid="small")
        assert daemon.fits(small, ["n0"]) == {"n0"}
        assert daemon.bind(small, "n0")["Error"] == ""
        assert daemon.post("/v1/nodes", {"nodeNames": ["n0"]})["nodes"][0]["free"] == 7


def test_a_waiting_search_ends_when_its_caller_hangs_up(snugd, crowded):
    daemon = snugd("--cluster", crowded)
    with asking(daemon, "explain"), asking(daemon, "explain"):
        wait_until_searching(daemon, 2)
        with asking(daemon, "plan"):
            pass
        wait_for_metric(daemon, errors("plan"), 1)
        assert metric(daemon, errors("explain")) == 0


def test_hanging_up_is_noticed_behind_the_last_record_of_tls(snugd, crowded, tmp_path):
    authority = Authority(tmp_path, "ours")
    pair = authority.issue("snugd")
    daemon = snugd("--cluster", crowded, *Secret(tmp_path / "tls", pair, authority).flags)
    with contextlib.closing(daemon.under_tls(authority, pair).connect()) as connection:
        connection.request("POST", "/v1/explain", json.dumps(SEARCHES["explain"]))
        wait_until_searching(daemon, 1)
        connection.sock.setblocking(False)
        with contextlib.suppress(OSError):  # it would wait for snugd's own last record
            connection.sock.unwrap()
        assert metric(daemon, errors("explain")) == 0
    wait_for_metric(daemon, errors("explain"), 1)


@pytest.mark.usefixtures("grpcurl")
def test_a_search_over_grpc_ends_with_its_caller(snugd, crowded, tmp_path):
    daemon = snugd("--cluster", crowded)
    (request := tmp_path / "request.json").write_text(json.dumps(SEARCHES["explain"]))
    command = [find_tool("grpcurl"), "-plaintext", "-d", "@", daemon.grpc_address]
    command.append("snug.v1.Planner/Explain")
    with request.open() as stdin, subprocess.Popen(command, stdin=stdin) as caller:
        try:
            wait_until_searching(daemon, 1)
        finally:
            caller.kill()
    wait_for_metric(daemon, errors("explain"), 1)
