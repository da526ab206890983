"""Measures DRA claims, and prints Markdown tables.

links   On a half-full cluster of bridged pairs, the share of two-GPU pods that get a linked pair
        from the real kube-scheduler: alone, and with snugd. No pod states a demand.
filter  The time of an extender filter over every node: for a claim on DRA nodes, and for
        nvidia.com/gpu on the same machines with a device plugin.
"""

import argparse
import contextlib
import json
import random
import signal
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import positive
from harness import claims
from harness.claims import GPU_DRIVER, MACHINE, claimant, dra_node, holdings, request, template
from harness.controlplane import control_plane
from harness.objects import holder, node, pod
from harness.snugd import Snugd
from harness.support import ROOT, Json, wait_for
from load import HttpLoad

PATIENCE = 600
LINKS_NODES = 100
IN_ORDER = range(MACHINE.gpus)
SECONDS_A_ROUND = 0.5
TARGET = 3

Taken = dict[str, list[int]]


def half_full(nodes: int, seed: int) -> Taken:
    """Each GPU is taken with a chance of one half, as after one-GPU pods have come and gone."""
    rng = random.Random(seed)
    return {f"n{i}": [gpu for gpu in IN_ORDER if rng.random() < 0.5] for i in range(nodes)}


def _held_claim(name: str, on: str, gpu: int) -> Json:
    made = claims.resource("ResourceClaim", name, {"devices": {"requests": [request(GPU_DRIVER)]}})
    result = {"request": "gpu", "driver": GPU_DRIVER, "pool": on, "device": f"gpu-{gpu}"}
    return made | {"status": {"allocation": {"devices": {"results": [result]}}}}


def dra_objects(taken: Taken) -> Iterator[Json]:
    """The drivers list the GPUs in the order of their indices."""
    yield from claims.classes()
    yield template("pair", request(GPU_DRIVER, 2))
    for name, gpus in taken.items():
        yield from dra_node(name, IN_ORDER)
        for gpu in gpus:
            yield _held_claim(f"{name}-{gpu}", name, gpu)
            yield claimant(f"{name}-{gpu}", f"={name}-{gpu}", spec={"nodeName": name})


def plain_objects(taken: Taken) -> Iterator[Json]:
    for name, gpus in taken.items():
        yield node(name, MACHINE)
        yield from (holder(f"{name}-{gpu}", name, [gpu]) for gpu in gpus)


def linked_pods(taken: Taken, pods: int, *, with_snug: bool) -> int:
    with control_plane() as plane, contextlib.ExitStack() as cleanup:
        api, names = plane.api, [f"p{i}" for i in range(pods)]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(api.create, dra_objects(taken)))
        plane.start_controller_manager(["resourceclaim-controller"])
        if with_snug:
            flags = ("--config", ROOT / "deploy" / "snugd.yaml", "--kubeconfig", plane.kubeconfig)
            daemon = cleanup.enter_context(Snugd(*flags).start())
            config = ROOT / "deploy" / "dra-scheduler-config.yaml"
            plane.start_scheduler_from(config, daemon.http_port)
        else:
            plane.start_scheduler({"profiles": [{"schedulerName": "snug"}]})
        for name in names:
            api.create(claimant(name, "pair", spec={"schedulerName": "snug"}))
        wait_for(lambda: holdings(api).keys() >= set(names), "the pods to be bound", PATIENCE, 1)
        held = holdings(api)
        return sum(MACHINE.meets(held[name].gpus(IN_ORDER), "nvlink") for name in names)


def links(options: argparse.Namespace) -> str:
    """There are as many pods as free linked pairs, so all of them could be linked."""
    taken = half_full(min(options.nodes, LINKS_NODES), options.seed)
    pods = sum(len(MACHINE.valid_sets(2, "nvlink", gpus)) for gpus in taken.values())
    text = f"| {pods} two-GPU claims on {len(taken)} nodes | Linked |\n|---|--:|\n"
    for title, with_snug in (("kube-scheduler alone", False), ("with snugd", True)):
        text += f"| {title} | {linked_pods(taken, pods, with_snug=with_snug) / pods:.0%} |\n"
    return text


@contextlib.contextmanager
def filter_loads(taken: Taken, folder: Path) -> Iterator[list[tuple[Snugd, HttpLoad]]]:
    """For the claim and for the plain request. Both replies are checked against brute force."""
    sides = [
        (dra_objects(taken), claimant("asked", "pair", require="nvlink")),
        (plain_objects(taken), pod("asked", 2, "nvlink")),
    ]
    fitting = {name for name, gpus in taken.items() if MACHINE.valid_sets(2, "nvlink", gpus)}
    with contextlib.ExitStack() as cleanup:
        loads = []
        for index, (objects, asked) in enumerate(sides):
            path = folder / f"{index}.json"
            path.write_text(json.dumps(list(objects)))
            daemon = cleanup.enter_context(Snugd("--cluster", path).start(wait=False))
            daemon.wait_until_ready(PATIENCE)
            if daemon.fits(asked, list(taken)) != fitting:
                raise RuntimeError(f"the filter for {asked['spec']} is wrong")
            loads.append((daemon, HttpLoad("/filter", [asked], list(taken))))
        yield loads


def filters(options: argparse.Namespace) -> str:
    """The two take turns in each round."""
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build") as scratch,
        filter_loads(half_full(options.nodes, options.seed), Path(scratch)) as loads,
    ):

        def p50(daemon: Snugd, load: HttpLoad) -> float:
            samples = load.run(daemon, SECONDS_A_ROUND, Path(scratch))
            return statistics.median(sample.seconds for sample in samples)

        rounds = [[p50(*each) for each in loads] for _ in range(options.rounds)]
    ratios = [claim / plain for claim, plain in rounds]
    claim, plain = (1000 * statistics.median(side) for side in zip(*rounds, strict=True))
    ratio = statistics.median(ratios)
    return (
        "| Measure | Figure | Target | Result |\n|---|--:|--:|--:|\n"
        f"| A filter for a claim ÷ a plain one, {options.nodes:,} nodes | {ratio:.2f}× "
        f"({min(ratios):.2f} to {max(ratios):.2f}; {claim:.2f} and {plain:.2f} ms) "
        f"| at most {TARGET}× | {'met' if ratio <= TARGET else '**missed**'} |\n"
    )


def main() -> None:
    sections = {"links": links, "filter": filters}
    parser = argparse.ArgumentParser(
        "bench/run.sh dra", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=sections, default=list(sections))
    add("--nodes", type=positive, default=5000, help=f"5000 unless given; links uses {LINKS_NODES}")
    add("--rounds", type=positive, default=7, help="of filter; 7 unless given")
    add("--seed", type=int, default=1, help="for the cluster; 1 unless given")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no program is left behind
    print("\n".join(sections[name](options) for name in options.only), end="")


if __name__ == "__main__":
    main()
