"""The sections that run the real kube-scheduler: alone, with the extender and with the plugin."""

import functools

import calls
import questions
from cluster import INSTANCE_TYPE, ZONES, Host, node_name
from harness.machines import ALL_SYS_4, NVSWITCH_8, PCIE_SWITCHES_8
from harness.objects import gpus_of
from harness.support import Json, wait_for
from live import NAMESPACE, PATIENCE, SAMPLINGS, Live, Scheduler
from meters import resident_mib, total
from workloads import Pod, Workload

SHORTLISTS = (0, 1, 4, 16)
HIDING_TRIALS = 40
PREEMPTORS = 16
ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"
EXTENSION_POINT = "scheduler_framework_extension_point_duration_seconds"

Leg = tuple[Scheduler, str]  # and its sampling


def _pods(live: Live, sampling: str) -> list[Pod]:
    """Enough for a few seconds. Scoring every node is slow, so that gets fewer."""
    pods = [question.pod for question in questions.plain(live.cluster)]
    return pods if sampling == "default" else pods[: max(len(questions.ASKS), len(pods) * 3 // 10)]


def check_placements(live: Live, asked: list[Pod]) -> None:
    hosts = {host.name: host for host in live.cluster.hosts}
    taken = {name: set(host.taken) for name, host in hosts.items()}
    asking = {pod.name: pod.workload for pod in asked}
    for bound in live.plane.api.get(f"/api/v1/namespaces/{NAMESPACE}/pods")["items"]:
        name, node, gpus = bound["metadata"]["name"], bound["spec"]["nodeName"], gpus_of(bound)
        is_right = (
            len(gpus) == asking[name].gpus
            and hosts[node].machine.meets(gpus, asking[name].require)
            and taken[node].isdisjoint(gpus)
        )
        if not is_right:
            raise RuntimeError(f"{name} should not have got GPUs {gpus} of {node}")
        taken[node].update(gpus)


def _run_leg(live: Live, scheduler: Scheduler, sampling: str, *, check: bool) -> Json:
    pods = live.own(scheduler, sampling, _pods(live, sampling))
    with live.scheduled(scheduler, pods) as figures:
        if check and scheduler.daemon:
            check_placements(live, pods)
        return figures


def _run_rounds(live: Live, legs: list[Leg], rounds: int) -> Json:
    """Every other round runs backwards, so that neither side of a ratio always goes first."""
    results: Json = {f"{scheduler.name} {sampling}": [] for scheduler, sampling in legs}
    for index in range(rounds):
        for scheduler, sampling in legs[:: -1 if index % 2 else 1]:
            figures = _run_leg(live, scheduler, sampling, check=index == 0)
            results[f"{scheduler.name} {sampling}"].append(figures)
    return results


def _paired_legs(live: Live) -> list[Leg]:
    return [(each, sampling) for sampling in SAMPLINGS for each in (live.alone, live.extender)]


def throughput(live: Live, rounds: int) -> Json:
    legs = [*_paired_legs(live), (live.plugin, "default")]
    results = _run_rounds(live, legs, rounds)
    live.plugin.process.kill()  # no other section needs its gigabytes
    return results


def _hidden_share(live: Live, asking: Workload, among: list[str], sampling: str) -> float:
    """The share of attempts, retries included, that miss the only node which suits the pod."""
    api, daemon = live.plane.api, live.daemon
    term = {"matchExpressions": [{"key": INSTANCE_TYPE, "operator": "In", "values": among}]}
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}

    def was_tried(pod: Pod) -> bool:
        return "conditions" in api.pod(pod.name, NAMESPACE)["status"]

    def metric(name: str, *labels: str) -> float:
        return total(daemon.request("GET", "/metrics")[1], name, *labels)

    def filters() -> tuple[float, float]:
        return metric("snug_filters_total", 'result="refused"'), metric("snug_filters_total")

    resting = sum(len(host.pods) for host in live.cluster.hosts)
    with live.awake(*live.extender.processes):
        live.settle(*live.extender.processes)
        before = filters()
        for _ in range(HIDING_TRIALS):
            wait_for(lambda: metric("snug_pods") == resting, "snugd to catch up", PATIENCE)
            (pod,) = live.own(live.extender, sampling, [Pod(asking, 0)])
            sent = pod.as_json()
            del sent["metadata"]["resourceVersion"], sent["status"]
            sent["spec"]["affinity"] = {"nodeAffinity": affinity}
            api.create(sent)
            wait_for(functools.partial(was_tried, pod), "a verdict", PATIENCE)
            api.delete_pod(pod.name, NAMESPACE)
        after = filters()
    return (after[0] - before[0]) / (after[1] - before[1])


def _hiding(live: Live) -> Json:
    """The pod selects machines that have no NVLink, save one node that is added for it."""
    among = [PCIE_SWITCHES_8.name, ALL_SYS_4.name]
    asking = Workload("rare", NAMESPACE, "Job", 1000, 1024, "batch", 2, "nvlink")
    rare = Host(node_name(len(live.cluster.hosts)), NVSWITCH_8, ZONES[0]).as_json()
    rare["metadata"]["labels"][INSTANCE_TYPE] = among[0]
    del rare["metadata"]["resourceVersion"]
    live.plane.api.create(rare)
    shares = {sampling: _hidden_share(live, asking, among, sampling) for sampling in SAMPLINGS}
    live.plane.api.delete_node(rare["metadata"]["name"])
    rivals = [host for host in live.cluster.hosts if host.machine.name in among]
    return {"shares": shares, "rivals": sum(questions.has_room(host, asking) for host in rivals)}


def sweep(live: Live, rounds: int) -> Json:
    results: Json = {"hiding": _hiding(live), "shortlists": dict.fromkeys(map(str, SHORTLISTS))}
    for size in sorted(SHORTLISTS, key=lambda size: size != live.shortlist):  # saves a restart
        live.set_shortlist(size)
        results["shortlists"][str(size)] = _run_rounds(live, _paired_legs(live), rounds)
    return results


def _observed(scheduler: Scheduler, name: str, *labels: str) -> tuple[float, float]:
    metrics = scheduler.metrics()
    return total(metrics, f"{name}_sum", *labels), total(metrics, f"{name}_count", *labels)


def _algorithm_seconds(live: Live) -> float:
    alone = live.alone
    with live.awake(alone.process):
        before = _observed(alone, ALGORITHM)
    with live.scheduled(alone, live.own(alone, "all", _pods(live, "all"))):
        after = _observed(alone, ALGORITHM)
    return (after[0] - before[0]) / (after[1] - before[1])


def _preemption_seconds(live: Live) -> float:
    """Evictions run on another goroutine, so PostFilter's time is that of the search."""
    alone, labels = live.alone, ('extension_point="PostFilter"', 'status="Success"')
    asked = [each.pod for each in questions.urgent(live.cluster)[:PREEMPTORS]]

    def is_nominated(pod: Pod) -> bool:
        return "nominatedNodeName" in live.plane.api.pod(pod.name, NAMESPACE)["status"]

    with live.awake(alone.process):
        live.etcd.create(live.cluster.fillers)
        for pod in live.own(alone, "all", asked):
            live.settle(alone.process)
            live.etcd.create([pod])
            wait_for(functools.partial(is_nominated, pod), "a preemption", PATIENCE, 0.2)
            live.etcd.delete([pod])
        seconds, searches = _observed(alone, EXTENSION_POINT, *labels)
    return seconds / searches


def peer(live: Live, rounds: int) -> Json:
    """It leaves the cluster full, so it comes last."""
    # A shared machine's speed drifts over minutes, so the two sides take turns.
    with calls.filter_timer(live.cluster) as time_filters:
        paired = [{"algorithm": _algorithm_seconds(live)} | time_filters() for _ in range(rounds)]
    memory = {
        "snugd": resident_mib(live.daemon.process.pid),
        "kube-scheduler": resident_mib(live.alone.process.pid),
    }
    return {"rounds": paired, "preemption": _preemption_seconds(live), "memory": memory}
