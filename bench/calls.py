"""The sections that time snugd by itself: on files, or behind a stand-in for the API server."""

import contextlib
import dataclasses
import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import kubewire
from cluster import Cluster
from harness.snugd import Snugd
from harness.support import ROOT, Json, wait_for
from load import GrpcLoad
from loading import cpu_to_load_both
from meters import Timings, cpu_seconds, p99, resident_mib, total
from scenarios import GRPC_BIND, Scenario, Scenarios
from standin import StandIn, serving
from traffic import WITH_GPU, WITHOUT_GPU, flowing
from workloads import Pod

SHIPPED = ("--config", ROOT / "deploy" / "snugd.yaml")
SECONDS_A_ROUND = 0.5
SECONDS_OF_RELISTS = 2  # a round
WARM_UP = 2  # calls; the first opens the connection
MOST_BINDS = 1000
PODS_A_WAVE = 5000
MEMORY_SAMPLES = 20
PATIENCE = 600


@dataclass(frozen=True)
class Rig:
    cluster: Cluster
    daemon: Snugd
    scratch: Path
    startup_cpu: float

    @property
    def pid(self) -> int:
        return self.daemon.process.pid

    def wait_for_pods(self, beyond_cluster: int) -> None:
        count = sum(len(host.pods) for host in self.cluster.hosts) + beyond_cluster

        def has_seen() -> bool:
            return total(self.daemon.request("GET", "/metrics")[1], "snug_pods") == count

        wait_for(has_seen, f"snugd to see {count} pods", PATIENCE, 0.01)


@contextlib.contextmanager
def _rig(cluster: Cluster, scratch: Path, *flags: str | Path) -> Iterator[Rig]:
    with Snugd(*flags).start(wait=False) as daemon:
        daemon.wait_until_ready(PATIENCE)
        yield Rig(cluster, daemon, scratch, cpu_seconds(daemon.process.pid))


@contextlib.contextmanager
def written(cluster: Cluster) -> Iterator[Path]:
    # Not in /tmp, which is often memory: the largest cluster takes gigabytes.
    (ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build") as folder:
        cluster.write(Path(folder))
        yield Path(folder)


@contextlib.contextmanager
def on_files(cluster: Cluster) -> Iterator[Rig]:
    with written(cluster) as folder, _rig(cluster, folder, "--cluster", folder) as rig:
        yield rig


@contextlib.contextmanager
def on_stand_in(cluster: Cluster, *flags: str | Path) -> Iterator[tuple[Rig, StandIn]]:
    with (
        tempfile.TemporaryDirectory(prefix="snug-bench-") as folder,
        serving(cluster, Path(folder)) as (api, kubeconfig),
        _rig(cluster, Path(folder), "--kubeconfig", kubeconfig, *flags) as rig,
    ):
        yield rig, api


def _time_a_round(rig: Rig, scenarios: Sequence[Scenario], timings: dict[str, Timings]) -> None:
    for scenario in scenarios:
        before = cpu_seconds(rig.pid)
        samples = scenario.load.run(rig.daemon, SECONDS_A_ROUND, rig.scratch)
        cpu = (cpu_seconds(rig.pid) - before) / len(samples)
        timings.setdefault(scenario.title, Timings()).add(samples[WARM_UP:] or samples, cpu)


def _checked_figures(rig: Rig, scenarios: Sequence[Scenario], timings: dict[str, Timings]) -> Json:
    for scenario in scenarios:
        scenario.check(rig.daemon)
    memory = {"memory": resident_mib(rig.pid)}
    return {title: each.figures() | memory for title, each in timings.items()}


def measure(rig: Rig, scenarios: Sequence[Scenario], rounds: int) -> Json:
    """Scenarios take turns, so that a noisy moment falls on all of them alike."""
    timings: dict[str, Timings] = {}
    for _ in range(rounds):
        _time_a_round(rig, scenarios, timings)
    return _checked_figures(rig, scenarios, timings)


def _measure_binds(rig: Rig, api: StandIn) -> Json:
    """Each pod is bound once, to a node with a free GPU."""
    nodes = [host.name for host in rig.cluster.hosts if host.free][:MOST_BINDS]
    workload = dataclasses.replace(WITH_GPU, name="bound")
    pods = {node: Pod(workload, serial) for serial, node in enumerate(nodes)}
    for pod in pods.values():
        api.put(pod)
    rig.wait_for_pods(len(pods))
    requests = [
        {"podName": pod.name, "podUid": pod.as_json()["metadata"]["uid"], "node": node}
        for node, pod in pods.items()
    ]
    before, timings = cpu_seconds(rig.pid), Timings()
    samples = GrpcLoad("bind", requests).run(rig.daemon, None, rig.scratch)
    timings.add(samples, (cpu_seconds(rig.pid) - before) / len(samples))
    free = {host.name: host.free for host in rig.cluster.hosts}
    for node, pod in pods.items():
        bound = api.known[pod.name]
        if bound.node != node or int(bound.gpus) not in free[node]:
            raise RuntimeError(f"{pod.name} got GPU {bound.gpus!r} of {bound.node!r}")
    return {GRPC_BIND: timings.figures() | {"memory": resident_mib(rig.pid)}}


def _clear(rig: Rig, api: StandIn) -> None:
    for name in list(api.known):
        api.delete(name)
    rig.wait_for_pods(0)


def fill(rig: Rig, api: StandIn) -> None:
    _clear(rig, api)
    for pod in rig.cluster.fillers:
        api.put(pod)
    rig.wait_for_pods(len(rig.cluster.fillers))


def unflagged(scenarios: Scenarios) -> list[Scenario]:
    """Those that need nothing but a snugd with no flags."""
    return [
        scenarios.grpc_empty(),
        scenarios.grpc_best(),
        scenarios.grpc_packed(),
        scenarios.grpc_constrained(),
        scenarios.grpc_crowd(),
        scenarios.grpc_filter(),
        scenarios.grpc_prioritize(),
        scenarios.grpc_plan(),
        scenarios.http_empty(),
        scenarios.http_filter(),
        scenarios.http_prioritize(),
    ]


def calls(cluster: Cluster, rounds: int) -> Json:
    scenarios = Scenarios(cluster)
    with on_stand_in(cluster) as (rig, api):
        with flowing(cluster, rig.daemon, api):
            rows = measure(rig, unflagged(scenarios), rounds)
        _clear(rig, api)
        rows |= _measure_binds(rig, api)
        fill(rig, api)
        with flowing(cluster, rig.daemon, api):
            rows |= measure(rig, [scenarios.grpc_preempt()], rounds)
    with on_stand_in(cluster, *SHIPPED) as (rig, api), flowing(cluster, rig.daemon, api):
        return rows | measure(rig, [scenarios.http_shipped()], rounds)


@contextlib.contextmanager
def filter_timer(cluster: Cluster) -> Iterator[Callable[[], Json]]:
    """Each call of it gives the filters' mean times in one more round."""
    made = Scenarios(cluster)
    with on_stand_in(cluster) as plain, on_stand_in(cluster, *SHIPPED) as shipped:
        filters = [made.grpc_best(), made.grpc_packed(), made.http_filter()]
        turns = ((plain, filters), (shipped, [made.http_shipped()]))

        def time_a_round() -> Json:
            rows: Json = {}
            for (rig, api), scenarios in turns:
                with flowing(cluster, rig.daemon, api):
                    rows |= measure(rig, scenarios, 2)
            return {title: row["mean"] for title, row in rows.items()}

        yield time_a_round


def relist(api: StandIn) -> None:
    feeds = (api.nodes, api.pods)
    lists = sum(len(feed.lists) for feed in feeds) + len(feeds)
    for feed in feeds:
        feed.expire()
    wait_for(lambda: sum(len(feed.lists) for feed in feeds) == lists, "a relist", PATIENCE)


def _time_relists(rig: Rig, api: StandIn, scenario: Scenario) -> Timings:
    """Only the calls count that were under way while snugd listed the pods."""
    before, timings = cpu_seconds(rig.pid), Timings()
    with flowing(rig.cluster, rig.daemon, api), ThreadPoolExecutor(1) as pool:
        running = pool.submit(scenario.load.run, rig.daemon, SECONDS_OF_RELISTS, rig.scratch)
        while not running.done():
            relist(api)
    samples = running.result()
    cpu = (cpu_seconds(rig.pid) - before) / len(samples)
    for began, ended in api.pods.lists:
        if during := [s for s in samples if s.ended > began and s.ended - s.seconds < ended]:
            timings.add(during, cpu)
    return timings


def relists(cluster: Cluster, rounds: int) -> Json:
    """A shared machine's speed drifts, so an idle snugd and a busy one take turns."""
    made = Scenarios(cluster)
    scenarios = [made.grpc_empty(), made.grpc_best(), made.http_filter()]
    busy = {scenario.title: Timings() for scenario in scenarios}
    slowdowns: dict[str, list[list[float]]] = {scenario.title: [] for scenario in scenarios}
    with on_stand_in(cluster) as (rig, api):
        for scenario in scenarios * rounds:
            idle: dict[str, Timings] = {}
            _time_a_round(rig, [scenario], idle)
            during = _time_relists(rig, api, scenario)
            busy[scenario.title] += during
            usual = idle[scenario.title].figures()["p50"]
            slowdowns[scenario.title].append([seconds / usual for seconds in during.seconds])
        rows = _checked_figures(rig, scenarios, busy)
    tails = {
        title: {"all": p99(itertools.chain(*each)), "rounds": list(map(p99, each))}
        for title, each in slowdowns.items()
    }
    return {"busy": rows, "tails": tails}


def _wave(rig: Rig, api: StandIn, pods: Sequence[Pod]) -> None:
    """Each is created pending, is bound, and is deleted."""

    def send(change: str, changed: Sequence[Pod]) -> None:
        messages = (pod.as_wire(next(api.versions)) for pod in changed)
        api.pods.events.put(b"".join(kubewire.event(change, "Pod", each) for each in messages))

    send("ADDED", [Pod(pod.workload, pod.serial) for pod in pods])
    send("MODIFIED", pods)
    rig.wait_for_pods(len(pods))
    send("DELETED", pods)
    rig.wait_for_pods(0)


def churn(cluster: Cluster, pods: int) -> Json:
    """Every pod has a name, a UID and label values that no other has had."""
    places = [
        (WITH_GPU, host.name, str(host.free[0])) if host.free else (WITHOUT_GPU, host.name, "")
        for host in cluster.hosts[:PODS_A_WAVE]
    ]
    with on_stand_in(cluster) as (rig, api):
        done, curve = 0, [(0, resident_mib(rig.pid))]
        for sample in range(1, MEMORY_SAMPLES + 1):
            while done < pods * sample // MEMORY_SAMPLES:
                wave = [Pod(each, done + at, *place) for at, (each, *place) in enumerate(places)]
                _wave(rig, api, wave)
                done += len(wave)
            curve.append((done, resident_mib(rig.pid)))
        return {"curve": curve, "cpu": (cpu_seconds(rig.pid) - rig.startup_cpu) / done}


def scaling(nodes: int, seed: int, rounds: int) -> Json:
    """The sizes take turns in each round."""
    with contextlib.ExitStack() as stack:
        clusters = [Cluster(size, seed) for size in (max(nodes // 10, 1), nodes, nodes * 10)]
        folders = [stack.enter_context(written(cluster)) for cluster in clusters]
        loads = [cpu_to_load_both(*pair, PATIENCE) for pair in itertools.pairwise(folders)]
        sizes: Json = {}
        turns: list[tuple[Rig, list[Scenario], dict[str, Timings]]] = []
        for cluster, folder, load in zip(clusters, folders, [None, *loads], strict=True):
            rig = stack.enter_context(_rig(cluster, folder, "--cluster", folder))
            sizes[str(len(cluster.hosts))] = {"loads": load, "memory": resident_mib(rig.pid)}
            made = Scenarios(cluster)
            turns.append((rig, [made.grpc_best(), made.grpc_constrained(), made.http_filter()], {}))
        for rig, _, _ in turns:
            stack.enter_context(flowing(rig.cluster, rig.daemon, None))
        for turn in turns * rounds:
            _time_a_round(*turn)
        for size, turn in zip(sizes.values(), turns, strict=True):
            size["rows"] = _checked_figures(*turn)
        return sizes
