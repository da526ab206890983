"""The benchmarks' requests are valid and their checks hold. Nothing is timed here."""

import pytest

import calls
import dra
import load
import scenarios
from cluster import Cluster
from harness.audit import metric
from harness.support import wait_for
from traffic import flowing

pytestmark = pytest.mark.usefixtures("grpcurl")

CLUSTER = Cluster(nodes=40, seed=1)
MADE = scenarios.Scenarios(CLUSTER)


@pytest.fixture(autouse=True)
def few_replies(monkeypatch):
    monkeypatch.setattr(scenarios, "REPLIES_CHECKED", 2)


def test_the_ghz_configs_are_answered_and_change_nothing():
    answers = {
        "empty": "status",
        "filter": "nodeNames",
        "prioritize": "scores",
        "preempt": "needsNoVictim",
        "bind": "error",
        "plan": "newNodes",
        "gang": "gangs",
        "defrag": "freeNodes",
    }
    assert {path.stem for path in (load.FOLDER / "ghz").iterdir()} == set(answers)
    with calls.on_files(CLUSTER) as rig:
        free = metric(rig.daemon, "snug_gpus_free")
        assert free == sum(len(host.free) for host in CLUSTER.hosts)
        for name, key in answers.items():
            method = load.read_config(name)["call"]
            replies = [rig.daemon.grpc(method, each) for each in load.read_requests(name)]
            assert replies[0][key], name
        assert metric(rig.daemon, "snug_gpus_free") == free


def test_replies_match_brute_force_on_files_while_pods_are_bound():
    with calls.on_files(CLUSTER) as rig, flowing(CLUSTER, rig.daemon, None) as traffic:
        wait_for(lambda: traffic.binds, "a bind")
        for scenario in calls.unflagged(MADE):
            scenario.check(rig.daemon)


def test_a_wrong_reply_fails_its_check():
    with calls.on_files(Cluster(nodes=40, seed=2)) as rig:
        for scenario in (MADE.grpc_best(), MADE.http_filter(), MADE.http_prioritize()):
            with pytest.raises(RuntimeError, match="is wrong"):
                scenario.check(rig.daemon)


def test_the_stand_in_takes_binds_and_forces_a_relist():
    with calls.on_stand_in(CLUSTER) as (rig, api):
        with flowing(CLUSTER, rig.daemon, api) as traffic:
            wait_for(lambda: traffic.binds, "a bind")
            calls.relist(api)
            MADE.grpc_filter().check(rig.daemon)
        assert api.known and all(pod.node for pod in api.known.values())
        calls.fill(rig, api)
        assert metric(rig.daemon, "snug_gpus_free") == 0
        MADE.grpc_preempt().check(rig.daemon)


def test_a_claim_and_a_plain_request_are_given_the_same_nodes(tmp_path):
    with dra.filter_loads(dra.half_full(40, seed=1), tmp_path) as loads:
        claim, plain = (each.ask(daemon, 0)["NodeNames"] for daemon, each in loads)
    assert claim == plain and 0 < len(plain) < 40
