"""The real kube-scheduler places pods with resource claims through snugd."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import claims
from harness.claims import (
    DOMAIN_DRIVER,
    GPU_DRIVER,
    MACHINE,
    NIC_DRIVER,
    PAIRS,
    claimant,
    dra_node,
    holdings,
    request,
    template,
)
from harness.objects import gpus_of, pod
from harness.support import ROOT, snug_program, wait_for

MODES = ["extender", pytest.param("plugin", marks=pytest.mark.go)]
CONFIGS = {
    "extender": "dra-scheduler-config.yaml",
    "plugin": "plugin-config.yaml",
    "plain": "scheduler-config.yaml",
}
ASKS = [(1, ""), (1, ""), (2, "nvlink"), (2, "nvlink"), (4, "")]
CLIQUE = "nvidia.com/gpu.clique"


def create_all(api, objects):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(api.create, objects))


@pytest.fixture
def api(cluster):
    aligned = [{"matchAttribute": claims.PCIE_ROOT}]
    templates = [
        *(template(f"gpus-{count}", request(GPU_DRIVER, count)) for count in (1, 2, 4, 8)),
        template("with-nic", request(GPU_DRIVER, 2), request(NIC_DRIVER), constraints=aligned),
        template("channel", request(DOMAIN_DRIVER)),
    ]
    create_all(cluster.api, [*claims.classes(), *templates])
    cluster.start_controller_manager(["resourceclaim-controller", "garbagecollector"])
    return cluster.api


@pytest.fixture
def start(cluster, snugd):
    """Starts snugd and a scheduler from the files in deploy/, with short back-offs."""

    def run(mode="extender", *flags):
        shipped = ROOT / "deploy/snugd.yaml"
        daemon = snugd("--config", shipped, "--kubeconfig", cluster.kubeconfig, *flags)
        config = yaml.safe_load((ROOT / "deploy" / CONFIGS[mode]).read_text())
        config |= {"leaderElection": {"leaderElect": False}, "podMaxBackoffSeconds": 1}
        (profile,) = config["profiles"]
        profile["schedulerName"] = "default-scheduler"
        if mode != "plugin":
            config["extenders"][0]["urlPrefix"] = f"http://{daemon.http_address}"
        else:
            profile["pluginConfig"][0]["args"]["address"] = daemon.grpc_address
        program = snug_program("snug-scheduler") if mode == "plugin" else None
        cluster.start_scheduler(config, ["--feature-gates=DRAExtendedResource=true"], program)
        return daemon

    return run


def settle(api, nodes, asks):
    """Every poll also checks that no device was given twice and that every demand is met."""

    def nobody_waits_in_vain():
        held, taken = holdings(api), {name: set() for name in nodes}
        for name, holding in held.items():
            count, require = asks[name]
            assert len(holding.gpus()) == count and MACHINE.meets(holding.gpus(), require), name
            taken[holding.node].update(holding.gpus())
        waiting = {ask for name, ask in asks.items() if name not in held}
        cases = itertools.product(waiting, taken.values())
        return not any(MACHINE.valid_sets(*ask, gpus) for ask, gpus in cases)

    wait_for(nobody_waits_in_vain, "every pod that fits to be bound", 120, 0.25)


def burst(api, extended_share):
    """More than four nodes hold. Some of the pods ask for nvidia.com/gpu instead of a claim."""
    rng, nodes = random.Random(1), [f"n{i}" for i in range(4)]
    asks = {f"p{i}": rng.choice(ASKS) for i in range(22)}
    create_all(api, itertools.chain(*map(dra_node, nodes)))
    pods = [
        pod(name, count, require)
        if rng.random() < extended_share
        else claimant(name, f"gpus-{count}", require=require)
        for name, (count, require) in asks.items()
    ]
    create_all(api, pods)
    return nodes, asks


def priority_class(value):
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    return {**kind, "metadata": {"name": f"p{value}"}, "value": value}


def priority(value):
    return {"priorityClassName": f"p{value}", "terminationGracePeriodSeconds": 0}


def place(api, made):
    name = api.create(made)["metadata"]["name"]
    return wait_for(lambda: holdings(api).get(name), f"{name} to be bound", 60, 0.05)


@pytest.mark.parametrize("mode", MODES)
def test_a_burst_of_claims_and_extended_resources(api, start, mode):
    nodes, asks = burst(api, extended_share=0.4)
    start(mode)
    settle(api, nodes, asks)
    held = holdings(api)
    assert all(gpus_of(api.pod(name)) == holding.gpus() for name, holding in held.items())

    # Those that wait take the devices that others leave.
    for name in sorted(held)[::3]:
        api.delete_pod(name)
        del asks[name]
    settle(api, nodes, asks)


@pytest.mark.parametrize("mode", ["plain", "extender"])
def test_a_burst_in_which_the_claims_bypass_snugd(cluster, api, start, mode):
    """Under managedResources, and under a default scheduler beside snug's."""
    rng, nodes = random.Random(2), ["n0", "n1", "n2"]
    create_all(api, itertools.chain(*map(dra_node, nodes)))
    start(mode)
    spec = {"schedulerName": "stock"} if mode == "extender" else {}
    if spec:
        cluster.start_scheduler({"profiles": [spec], "podMaxBackoffSeconds": 1})
    asks = {f"p{i}": rng.choice([(1, ""), (2, "nvlink")]) for i in range(18)}
    create_all(
        api,
        (
            pod(name, count, require) if require else claimant(name, "gpus-1", spec=spec)
            for name, (count, require) in asks.items()
        ),
    )
    settle(api, nodes, asks)


def test_a_burst_while_snugd_crashes(api, start):
    nodes, asks = burst(api, extended_share=0)
    daemon = start()
    for bound in (0, 1, 4, 8):
        wait_for(lambda least=bound: len(holdings(api)) >= least, "some binds", 60)
        daemon.restart(crash=True)
    settle(api, nodes, asks)


@pytest.mark.parametrize("mode", MODES)
def test_linked_gpus_sit_beside_their_nic(api, start, mode):
    create_all(api, dra_node("n"))
    start(mode)
    for name in ("a", "b"):
        holding = place(api, claimant(name, "with-nic", require="nvlink"))
        assert f"nic-{PAIRS.index(holding.gpus())}" in holding.devices


@pytest.mark.parametrize("mode", MODES)
def test_a_claim_preempts_the_cheapest_linked_pair(api, start, mode):
    priorities = random.Random(1).sample(range(1, 900), 8)
    create_all(api, [*dra_node("n"), *map(priority_class, (*priorities, 1000))])
    start(mode)

    def with_priority(value, count, require=""):
        return claimant(f"p{value}", f"gpus-{count}", require=require, spec=priority(value))

    holders = {place(api, with_priority(value, 1)).gpus()[0]: value for value in priorities}
    cheapest = min(PAIRS, key=lambda pair: max(holders[gpu] for gpu in pair))
    assert place(api, with_priority(1000, 2, "nvlink")).gpus() == cheapest
    left = holdings(api)
    assert sorted(gpu for gpu, value in holders.items() if f"p{value}" not in left) == cheapest


def member(rank, size, spec=None, templates=("gpus-8", "channel"), require=""):
    made = claimant(f"m{rank}", *templates, require=require, spec=spec)
    gang = {"gang": "job", "gang-size": str(size), "within": CLIQUE}
    made["metadata"]["annotations"] |= {f"snug.scheduler/{k}": v for k, v in gang.items()}
    return made


@pytest.mark.parametrize("mode", MODES)
def test_a_gang_with_a_channel_is_placed_in_one_clique(api, start, mode):
    cliques = {"a0": "a", "a1": "a", "b0": "b", "b1": "b", "b2": "b"}
    for name, clique in cliques.items():
        create_all(api, dra_node(name, labels={CLIQUE: clique}))
    create_all(api, (member(rank, 3) for rank in range(3)))
    start(mode)
    held = wait_for(lambda: len(found := holdings(api)) == 3 and found, "the gang", 60, 0.1)
    assert {holding.node for holding in held.values()} == {"b0", "b1", "b2"}
    assert all("channel-0" in each.devices and len(each.devices) == 9 for each in held.values())


@pytest.mark.parametrize("mode", MODES)
def test_a_failed_attempt_does_not_pin_a_gang_to_its_clique(api, start, mode):
    def clique(name):
        return itertools.chain(*(dra_node(f"{name}{i}", labels={CLIQUE: name}) for i in range(3)))

    def allocated():
        return [each for each in api.get(claims.CLAIMS)["items"] if claims.devices_of(each)]

    create_all(api, clique("a"))
    create_all(api, (member(rank, 3) for rank in range(2)))
    # The scheduler takes no notice of it until its claim exists, so the others wait in vain.
    late = member(2, 3, templates=("gpus-8", "=late"))
    wanted = {"devices": {"requests": [request(DOMAIN_DRIVER)]}}
    claim = claims.resource("ResourceClaim", "late", wanted)
    api.create(late)
    daemon = start(mode, "--gang-timeout", "3")
    wait_for(lambda: daemon.records("gang plan failed"), "an attempt to fail", 60, 0.1)
    for name in ("a0", "a1", "a2"):
        api.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": True}})
    wait_for(lambda: not allocated(), "the claims to be cleared", 60, 0.1)
    create_all(api, [*clique("b"), claim])
    held = wait_for(lambda: len(found := holdings(api)) == 3 and found, "the gang", 60, 0.1)
    assert {holding.node for holding in held.values()} == {"b0", "b1", "b2"}


@pytest.mark.parametrize("mode", MODES)
def test_the_scheduler_knows_the_devices_of_a_gang_on_one_node(api, start, mode):
    """It forgets a device that has been in two claims, and would offer it to the last pod."""
    create_all(api, dra_node("n", labels={CLIQUE: "a"}))
    create_all(api, (member(rank, 3, None, ["gpus-2"], "nvlink") for rank in range(3)))
    start(mode)
    wait_for(lambda: len(holdings(api)) == 3, "the gang", 60, 0.1)
    beyond = f"device.attributes['{GPU_DRIVER}'].type.split('p').size() == 2"
    api.create(template("unchecked", request(GPU_DRIVER, 2, beyond)))
    assert place(api, claimant("last", "unchecked")).gpus() in PAIRS


@pytest.mark.parametrize("mode", MODES)
def test_a_gang_preempts_for_its_claims(api, start, mode):
    nodes = itertools.chain(*(dra_node(name, labels={CLIQUE: "a"}) for name in ("a0", "a1")))
    create_all(api, [*nodes, priority_class(1), priority_class(1000)])
    start(mode)
    for name in ("low0", "low1"):
        place(api, claimant(name, "gpus-8", spec=priority(1)))
    create_all(api, (member(rank, 2, priority(1000)) for rank in range(2)))
    wait_for(lambda: holdings(api).keys() == {"m0", "m1"}, "the gang alone to be bound", 60, 0.1)
