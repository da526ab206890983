"""snugd under ThreadSanitizer, with every kind of caller at once.

The first report ends snugd with code 66, which fails the test and shows the log.
"""

import contextlib
import itertools
import json
import os
import re
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import claims
from harness.audit import metric, taken_gpus
from harness.claims import GPU_DRIVER, claimant, dra_node, holdings
from harness.controlplane import SHIPPED_SCHEDULER_CONFIG
from harness.gangs import GANG, SIZE
from harness.machines import BRIDGED_PAIRS_8, NVSWITCH_8
from harness.objects import TOPOLOGY, holder, node, pod, write_cluster
from harness.pki import Authority, Secret
from harness.replicas import LEASE
from harness.snugd import GrpcError, Snugd
from harness.support import ROOT, snug_program, wait_for

pytestmark = [pytest.mark.tsan, pytest.mark.usefixtures("grpcurl")]

# gRPC, and the C++ libraries that only it uses, lock with atomics that ThreadSanitizer cannot see.
UNSEEN = r"lib(?:grpc|gpr|absl_\w+|stdc\+\+)\.so"
MACHINES = {f"n{i}": (BRIDGED_PAIRS_8, NVSWITCH_8)[i % 2] for i in range(8)}
ROUNDS = 12
CATALOG = """
apiVersion: snug.scheduler/v1
kind: Catalog
pools: [{name: big, instanceTypes: [p4d.24xlarge]}]
"""


@pytest.fixture(autouse=True)
def suppressions(tmp_path, monkeypatch):
    """Ignores the C library calls that those libraries make themselves.

    No report is suppressed by its stack, so all of snug's code is checked, on gRPC's threads too.
    """
    linked = subprocess.check_output(["ldd", snug_program("snugd")], text=True)
    assert "libtsan" in linked, "SNUG_BIN must name the programs of the tsan preset"
    path = tmp_path / "suppressions"
    path.write_text(ignoring(*set(re.findall(UNSEEN, linked))))
    monkeypatch.setenv("TSAN_OPTIONS", f"halt_on_error=1 suppressions='{path}'")
    return path


def ignoring(*libraries):
    return "".join(f"called_from_lib:{name}\n" for name in libraries)


def manifest(*ask, **more):
    return json.dumps(pod("asked", *ask, **more))


def run_together(chores):
    """Repeats every chore on a thread of its own, until the slowest has had its rounds."""
    rounds, stop = [0] * len(chores), threading.Event()

    def repeat(index):
        try:
            while min(rounds) < ROUNDS and not stop.wait(0.01):
                chores[index](rounds[index])
                rounds[index] += 1
        finally:
            stop.set()

    with ThreadPoolExecutor(len(chores)) as pool:
        list(pool.map(repeat, range(len(chores))))


def readers(daemon):
    """Every call that changes nothing, over both transports."""
    names, urgent = list(MACHINES), pod("urgent", 8, uid="u", spec={"priorityClassName": "high"})
    victims = {"full": {"Pods": [{"UID": "unknown"}]}}

    def over_http(_):
        daemon.prioritize(pod("asked", 2, "nvlink"), names)
        daemon.post("/prioritize", {"Pod": pod("asked", 1), "Nodes": {"items": [node("new")]}})
        metric(daemon, "snug_gpus_free")

    def slow_over_http(_):
        daemon.post("/preempt", {"Pod": urgent, "NodeNameToMetaVictims": victims})
        assert daemon.post("/v1/explain", {"manifest": manifest(2) + manifest(4)})["pods"]
        daemon.post("/v1/explain", {})
        daemon.post("/v1/nodes", {})

    def plan(_):
        assert daemon.post("/v1/plan", {"manifest": manifest(8)})["unplaced"] == []

    def hanging_up(_):
        with contextlib.closing(daemon.connect()) as connection:
            connection.request("POST", "/v1/explain", json.dumps({"manifest": manifest(2) * 20}))

    methods = ["Extender/Filter", "Extender/Prioritize", "Planner/Explain", "Planner/Plan"]
    methods += ["Extender/Preempt"]

    def over_grpc(number):
        daemon.grpc(f"snug.v1.{methods[number % len(methods)]}", {"manifest": manifest(2, "numa")})

    return [over_http, slow_over_http, plan, hanging_up, over_grpc]


def churn(cluster):
    """Watch events: a node that comes, changes its links and goes."""

    def chore(_):
        cluster.api.create(node("passing", NVSWITCH_8, spec={"unschedulable": True}))
        links = {"metadata": {"annotations": {TOPOLOGY: BRIDGED_PAIRS_8.printout()}}}
        cluster.api.patch("/api/v1/nodes/passing", links)
        cluster.api.delete_node("passing")

    return chore


def live(cluster, daemons, made, bind):
    """A pod from its creation until snugd has its GPUs back."""
    name = made["metadata"]["name"]
    bind(cluster.api.create(made))
    wait_for(lambda: cluster.api.pod(name)["spec"].get("nodeName"), f"{name} to be bound", 60)
    taken_gpus(cluster.api.pods(), {**MACHINES, "full": BRIDGED_PAIRS_8})
    cluster.api.delete_pod(name)
    wait_for(lambda: not any(each.knows_pod(name) for each in daemons), f"{name} to be forgotten")


def test_every_call_at_once(cluster, snugd, tmp_path):
    (catalog := tmp_path / "catalog.yaml").write_text(CATALOG)
    for name, machine in {**MACHINES, "full": BRIDGED_PAIRS_8}.items():
        cluster.api.create(node(name, machine, labels={"pool": name}))
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    cluster.api.create({**kind, "metadata": {"name": "high"}, "value": 1000})
    # Four GPUs are free and no two of them are linked, so snugd itself has to evict.
    for gpu in (0, 1, 4, 5):
        spec = {"terminationGracePeriodSeconds": 0}
        cluster.api.create(holder(f"victim{gpu}", "full", [gpu], spec=spec))
    daemon = snugd(
        *("--config", ROOT / "deploy" / "snugd.yaml", "--kubeconfig", cluster.kubeconfig),
        *("--cluster", catalog, "--evict"),
    )
    cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)

    def by_kube_scheduler(number):
        made = pod(f"k{number}", 2, "nvlink", spec={"nodeSelector": {"pool": f"n{number % 6}"}})
        live(cluster, [daemon], made, lambda _: None)

    def by_grpc(number):
        def bind(made):
            meta = made["metadata"]
            request = {"podName": meta["name"], "podNamespace": "default", "podUid": meta["uid"]}
            assert daemon.grpc("snug.v1.Extender/Bind", {**request, "node": "n7"})["error"] == ""

        live(cluster, [daemon], pod(f"g{number}", 1, spec={"schedulerName": "none"}), bind)

    def by_http(number):
        def bind(made):
            assert daemon.fits(made, ["n7"]) == {"n7"}
            assert daemon.bind(made, "n7")["Error"] == ""

        live(cluster, [daemon], pod(f"h{number}", 2, spec={"schedulerName": "none"}), bind)

    def by_eviction(number):
        spec = {"priorityClassName": "high", "nodeSelector": {"pool": "full"}}
        if number == 2:
            live(cluster, [daemon], pod("evictor", 2, "nvlink", spec=spec), lambda _: None)

    writers = [by_kube_scheduler, by_grpc, by_http, by_eviction, churn(cluster)]
    run_together(readers(daemon) + writers)
    assert metric(daemon, 'snug_binds_total{result="bound"}') >= 3 * ROUNDS


def test_claims_and_gangs_at_once(cluster, snugd):
    api, spec = cluster.api, {"schedulerName": "snug"}
    pair = claims.template("pair", claims.request(GPU_DRIVER, 2))
    for each in (*claims.classes(), pair, *dra_node("d0"), *dra_node("d1")):
        api.create(each)
    cluster.start_controller_manager(["resourceclaim-controller", "garbagecollector"])
    daemon = snugd("--config", ROOT / "deploy" / "snugd.yaml", "--kubeconfig", cluster.kubeconfig)
    config = yaml.safe_load((ROOT / "deploy" / "dra-scheduler-config.yaml").read_text())
    config["extenders"][0]["urlPrefix"] = f"http://{daemon.http_address}"
    cluster.start_scheduler(config | {"leaderElection": {"leaderElect": False}})

    def job(name, size):
        def chore(number):
            names = [f"{name}{number}-{rank}" for rank in range(size)]
            for each in names:
                made = claimant(each, "pair", require="nvlink", spec=spec)
                made["metadata"]["annotations"] |= {GANG: names[0], SIZE: str(size)}
                api.create(made)
            wait_for(lambda: holdings(api).keys() >= set(names), f"{names} to be bound", 60, 0.1)
            for each in names:
                api.delete_pod(each)

        return chore

    def answers(_):
        asked = json.dumps(claimant("asked", "pair", require="nvlink"))
        assert daemon.post("/v1/explain", {"manifest": asked})["pods"]
        daemon.post("/v1/nodes", {})
        metric(daemon, "snug_gpus_free")

    def slices(_):
        passing, *published = dra_node("passing")
        passing["spec"] = {"unschedulable": True}
        for each in (passing, *published):
            api.create(each)
        for each in published:
            api.delete(f"/apis/resource.k8s.io/v1/resourceslices/{each['metadata']['name']}")
        api.delete_node("passing")

    run_together([job("lone", 1), job("gang", 2), answers, slices])


def test_the_lease_changes_hands_under_calls(cluster, replicas):
    cluster.api.create(node("n7", NVSWITCH_8))
    pair = replicas.pair("--shortlist", "1", "--evict", lease="4s")

    def steps_down():
        return sum(len(each.records("stepped down")) for each in pair)

    def hand_over(number):
        if number not in (4, 8, ROUNDS - 1):
            return
        before = steps_down()
        wait_for(lambda: any(each.leads() for each in pair), "a leader")
        cluster.api.patch(LEASE, {"spec": {"holderIdentity": "nobody", "leaseDurationSeconds": 1}})
        wait_for(lambda: steps_down() > before, "the leader to step down")

    def caller(name):
        def chore(number):
            def bind(made):
                meta, replica = made["metadata"], pair[number % 2]
                question = {"Pod": made, "NodeNames": ["n7"]}
                request = {"PodName": meta["name"], "PodNamespace": "default", "Node": "n7"}

                def is_bound():
                    replica.request("POST", "/filter", json.dumps(question).encode())
                    replica.request("POST", "/bind", json.dumps(request).encode())
                    return "nodeName" in cluster.api.pod(meta["name"])["spec"]

                wait_for(is_bound, "a leader to bind", 60, interval=0.1)

            live(cluster, pair, pod(f"{name}{number}", 2), bind)

        return chore

    def over_grpc(number):
        with contextlib.suppress(GrpcError):  # between two leaders
            request = {"manifest": manifest(1), "forScheduler": True}
            pair[number % 2].grpc("snug.v1.Extender/Filter", request)

    run_together([hand_over, caller("a"), caller("b"), over_grpc])
    assert sum(metric(each, 'snug_forwards_total{result="answered"}') for each in pair) > 0


def test_certificates_rotate_under_calls(snugd, suppressions, tmp_path):
    # gRPC hands a connection's OpenSSL buffers from thread to thread, under its own locks.
    suppressions.write_text(suppressions.read_text() + ignoring("libssl.so", "libcrypto.so"))
    authority = Authority(tmp_path, "ours")
    pairs = [authority.issue(name) for name in ("first", "second")]
    secret = Secret(tmp_path / "tls", pairs[0], authority)
    nodes = write_cluster(tmp_path / "nodes.yaml", node("n0", NVSWITCH_8))
    daemon = snugd("--cluster", nodes, *secret.flags).under_tls(authority, pairs[0])

    def rotate(number):
        pair = pairs[(number + 1) % 2]
        secret.update(pair, authority)
        wanted = ssl.PEM_cert_to_DER_cert(pair.certificate.read_text())

        def is_served():
            with contextlib.closing(daemon.connect()) as connection:
                connection.connect()
                return connection.sock.getpeercert(binary_form=True) == wanted

        wait_for(is_served, "the new certificate")

    def over_http(_):
        assert daemon.fits(pod("asked", 1), ["n0"]) == {"n0"}

    def over_grpc(_):
        assert daemon.grpc("snug.v1.Extender/Filter", {"manifest": manifest(1)})["nodeNames"]

    def writing_over_grpc(_):
        daemon.grpc("snug.v1.Extender/Unreserve", {"podUid": "p", "node": "n0"})

    run_together([rotate, over_http, over_grpc, writing_over_grpc])


def test_a_planted_race_is_caught(cluster, monkeypatch):
    """Between a watch and gRPC's threads, where the suppressions could hide one."""
    monkeypatch.setenv("SNUG_BIN", os.fspath(snug_program("racy")))
    racy = Snugd("--kubeconfig", cluster.kubeconfig)
    numbers = itertools.count()

    def has_ended():
        cluster.api.create(node(f"n{next(numbers)}", NVSWITCH_8))
        with contextlib.suppress(GrpcError):
            racy.grpc("snug.v1.Extender/Filter", {"manifest": manifest(1)})
        return racy.process.poll() is not None

    with racy.start():
        wait_for(has_ended, "ThreadSanitizer to end snugd", 60)
        assert racy.wait_for_exit() == 66
        assert "ThreadSanitizer: data race" in racy.log()
        assert "/scheduler/" in racy.log()
        assert "'grpc'" in racy.log()


def test_replicas_hand_over_while_calls_are_forwarded(cluster, replicas):
    for name, machine in MACHINES.items():
        cluster.api.create(node(name, machine))
    leader, follower = replicas.pair("--shortlist", "1")
    pods = [cluster.api.create(pod(f"p{i}", 1)) for i in range(48)]

    def place(index):
        if index == len(pods) // 2:
            leader.stop()
        name = f"n{index % len(MACHINES)}"
        follower.filter(pods[index], [name])
        return follower.bind(pods[index], name)["Error"]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(place, range(len(pods)))) == {""}
    assert sum(map(len, taken_gpus(cluster.api.pods(), MACHINES).values())) == len(pods)
