"""snug defrag: against brute force, and what it spares."""

import itertools
import json
import random
from collections import Counter
from dataclasses import dataclass

import pytest

from harness.cli import snug
from harness.machines import Machine
from harness.objects import GPUS, PERCENT, budget, holder, node, owned, pod, share, write_cluster

PAIRS = Machine("pairs", [0] * 4, lambda a, b: "NV4" if a // 2 == b // 2 else "PHB")
CLIQUE = "nvidia.com/gpu.clique"
GANG, SIZE, WITHIN = (f"snug.scheduler/{name}" for name in ("gang", "gang-size", "within"))
NOW = "2026-03-02T12:00:00Z"


def machine(name, clique=None, **labels):
    labels |= {CLIQUE: clique} if clique else {}
    return node(name, PAIRS, allocatable={PERCENT: "400"}, labels=labels)


def in_gang(made, name, size, **more):
    made["metadata"]["annotations"] |= {GANG: name, SIZE: str(size), WITHIN: CLIQUE, **more}
    return made


@pytest.fixture
def defrag(tmp_path):
    def run(*objects, flags=(), text=False):
        path = write_cluster(tmp_path / "dump.yaml", *objects)
        output = [] if text else ["-o", "json"]
        result = snug("defrag", "--cluster", path, "--now", NOW, *flags, *output)
        if text:
            return " ".join((result.out + result.err).split())
        answer = result.json()
        assert result.code == bool(answer["unmet"])
        return answer

    return run


def moved(answer):
    return {move["pod"].removeprefix("default/"): move["to"] for move in answer["moves"]}


# Against brute force


@dataclass(frozen=True)
class Ask:
    name: str
    gpus: int
    percent: int = 100
    require: str = ""
    gang: str = ""

    def places(self, load, nodes):
        for name in nodes:
            full = [gpu for gpu in range(4) if load[name, gpu] + self.percent > 100]
            for gpus in PAIRS.valid_sets(self.gpus, self.require if self.gpus > 1 else "", full):
                yield name, gpus

    def book(self, load, place, sign=1):
        for gpu in place[1]:
            load[place[0], gpu] += sign * self.percent

    def manifest(self, size, place=None):
        made = pod(self.name, self.gpus, self.require)
        if self.percent < 100:
            made = share(self.name, self.percent)
        if place:
            made["spec"]["nodeName"] = place[0]
            made["metadata"]["annotations"][GPUS] = ",".join(map(str, sorted(place[1])))
            owned(made, "StatefulSet", self.gang)
        return in_gang(made, self.gang, size) if self.gang else made


NODES = ("a0", "a1", "b0", "b1")


def packs(asks, load, cliques):
    if not asks:
        return True
    ask = asks[0]
    nodes = [name for name in NODES if name[0] == cliques.get(ask.gang, name[0])]
    for place in list(ask.places(load, nodes)):
        ask.book(load, place)
        fits = packs(asks[1:], load, cliques | ({ask.gang: place[0][0]} if ask.gang else {}))
        ask.book(load, place, -1)
        if fits:
            return True
    return False


def load_of(running, gone=()):
    load = Counter()
    for ask, place in running.items():
        if ask not in gone:
            ask.book(load, place)
    return load


def fewest_moves(running, pending, most=3):
    for count in range(most + 1):
        for gone in itertools.combinations(running, count):
            broken = {ask.gang for ask in gone} - {""}
            if any(ask.gang in broken and ask not in gone for ask in running):
                continue
            asks = sorted([*pending, *gone], key=lambda ask: -ask.gpus * ask.percent)
            if packs(asks, load_of(running, gone), {}):
                return count
    return None


def draw(rng, kind):
    running = {}
    for index in range(rng.randint(5, 7) + 2 * (kind == "shares")):
        asks = [Ask(f"r{index}", rng.choice([1, 1, 2]), require="nvlink" * (kind == "links"))]
        if kind == "shares" and rng.random() < 0.7:
            asks = [Ask(f"r{index}", 1, rng.choice([20, 30, 50, 70]))]
        if kind == "gangs" and index == 0:
            asks = [Ask(f"g-{rank}", rng.choice([1, 2]), gang="g") for rank in range(2)]
        for ask in asks:
            places = list(ask.places(load_of(running), NODES[:2] if ask.gang else NODES))
            running |= {ask: rng.choice(places)} if places else {}
    pending = {
        "links": [Ask("p", rng.choice([2, 3, 4]))],
        "shares": [Ask("p", rng.choice([3, 4]))],
        "gangs": [Ask(f"p-{rank}", 3, gang="p") for rank in range(2)],
    }[kind]
    if pending[0].gpus == 2:
        pending = [Ask("p", 2, require="nvlink")]
    return running, pending


def check_is_possible(answer, running, pending):
    by_name = {f"default/{ask.name}": ask for ask in [*running, *pending]}
    after = dict(running)
    after |= {by_name[each["pod"]]: (each["to"], each["toGpus"]) for each in answer["moves"]}
    after |= {by_name[each["pod"]]: (each["node"], each["gpus"]) for each in answer["placements"]}
    assert max(load_of(after).values()) <= 100
    for ask, (_, gpus) in after.items():
        assert len(gpus) == ask.gpus
        assert PAIRS.meets(gpus, ask.require)
    for gang in {ask.gang for ask in after} - {""}:
        assert len({place[0][0] for ask, place in after.items() if ask.gang == gang}) == 1
    assert len([name for name in moved(answer) if name.startswith("g-")]) in (0, 2)
    assert len(answer["starts"]) in (0, len(pending))
    assert answer["starts"] or not answer["moves"]


@pytest.mark.parametrize("kind", ["links", "shares", "gangs"])
def test_the_moves_are_possible_and_as_few_as_brute_force_finds(defrag, kind):
    rng, counts = random.Random(kind), Counter()
    for trial in range(40):
        running, pending = draw(rng, kind)
        answer = defrag(
            *(machine(name, name[0]) for name in NODES),
            *(ask.manifest(2, place) for ask, place in running.items()),
            *(ask.manifest(2) for ask in pending),
        )
        check_is_possible(answer, running, pending)
        fewest = fewest_moves(running, pending)
        counts[fewest] += 1
        if fewest is not None:
            assert (len(answer["moves"]), bool(answer["starts"])) == (fewest, True), trial
    assert sum(count for fewest, count in counts.items() if fewest) >= 5, counts


# What it spares, and prefers


def blocked(small, *more):
    """Only `small` can make way for the pending pod."""
    return machine("a"), machine("b"), small, holder("bare", "b", [0, 1]), pod("big", 4), *more


def small_pod(kind="ReplicaSet", spec=None, **annotations):
    made = owned(holder("small", "a", [2], spec=spec), kind, **annotations)
    made["metadata"]["labels"] = {"app": "small"}
    return made


def job(status=None, **spec):
    head = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "small"}}
    return head | {"spec": spec, "status": status or {}}


def volume(**source):
    return {"volumes": [{"name": "data", **source}]}


SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
ON_DISRUPTION = {"onPodConditions": [{"type": "DisruptionTarget"}]}


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([small_pod()], None),
        ([holder("small", "a", [2])], "NoController"),
        ([small_pod("Workflow")], "NoController"),
        ([small_pod("DaemonSet")], "BelongsToNode"),
        ([small_pod(spec={"priority": 2000000000})], "Critical"),
        ([small_pod(**{"karpenter.sh/do-not-disrupt": "true"})], "DoNotDisrupt"),
        ([small_pod(**{SAFE: "false"})], "NotSafeToEvict"),
        ([small_pod(**{"snug.scheduler/movable": "false"})], "NotMovable"),
        ([small_pod(spec=volume(emptyDir={}))], "LocalStorage"),
        ([small_pod(spec=volume(hostPath={"path": "/data"}))], "LocalStorage"),
        ([small_pod(spec=volume(emptyDir={"medium": "Memory"}))], None),
        ([small_pod(spec=volume(emptyDir={}), **{SAFE: "true"})], None),
        ([small_pod(spec=volume(emptyDir={}), **{SAFE + "-local-volumes": "tmp, data"})], None),
        (
            [small_pod(spec=volume(emptyDir={}), **{SAFE + "-local-volumes": "database"})],
            "LocalStorage",
        ),
        ([small_pod(spec=volume(persistentVolumeClaim={"claimName": "unread"}))], "Unchecked"),
        ([small_pod(), budget("b", {"app": "small"}, allowed=0)], "DisruptionBudget"),
        ([small_pod(), budget("b", {"app": "small"}, allowed=1)], None),
        ([small_pod(), *(budget(name, {}, allowed=1) for name in "pq")], "DisruptionBudget"),
        ([small_pod("Job"), job()], None),
        ([small_pod("Job"), job(backoffLimit=0)], "JobWouldFail"),
        ([small_pod("Job"), job({"failed": 6})], "JobWouldFail"),
        (
            [
                small_pod("Job"),
                job(
                    backoffLimit=0,
                    podFailurePolicy={"rules": [{"action": "Ignore", **ON_DISRUPTION}]},
                ),
            ],
            None,
        ),
        (
            [
                small_pod("Job"),
                job(podFailurePolicy={"rules": [{"action": "FailJob", **ON_DISRUPTION}]}),
            ],
            "JobWouldFail",
        ),
    ],
)
def test_a_pod_moves_unless_something_pins_it(defrag, objects, reason):
    answer = defrag(*blocked(*objects))
    assert moved(answer) == ({} if reason else {"small": "b"})
    pinned = [
        (each["pod"], each["reason"]) for unmet in answer["unmet"] for each in unmet["pinned"]
    ]
    assert pinned == ([("default/small", reason)] if reason else [])


@pytest.mark.parametrize("is_terminating", [False, True])
def test_a_job_stays_while_one_of_its_pods_terminates(defrag, is_terminating):
    def member(name, on):
        made = owned(holder(name, on, [0]), name="train")
        made["metadata"]["annotations"] |= {GANG: "train", SIZE: "2"}
        return made

    pods = [member("m0", "a"), member("m1", "b"), holder("fixed", "b", [1])]
    if is_terminating:
        pods[1]["metadata"]["deletionTimestamp"] = NOW
    answer = defrag(machine("a"), machine("b"), *pods, pod("wide", 4))
    pinned = [each["reason"] for unmet in answer["unmet"] for each in unmet["pinned"]]
    assert ("NotSettled" in pinned, "m0" in moved(answer)) == (is_terminating, not is_terminating)


def test_a_job_that_was_not_read_is_warned_of(defrag):
    (warning,) = defrag(*blocked(small_pod("Job")))["warnings"]
    assert "backoffLimit" in warning


APART = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}}


@pytest.mark.parametrize(
    "spec",
    [
        {"nodeSelector": {"kubernetes.io/hostname": "a"}},
        {
            "affinity": {
                "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}
            }
        },
    ],
)
def test_a_successor_keeps_its_pods_constraints(defrag, spec):
    answer = defrag(*blocked(small_pod(spec=spec)))
    assert (answer["moves"], answer["unmet"][0]["reason"]) == ([], "NoMoves")


def test_one_budget_counts_for_all_the_moves(defrag):
    pods = [owned(holder(name, "a", [gpu])) for gpu, name in enumerate("pq")]
    for allowed, count in ((1, 0), (2, 2)):
        assert len(defrag(*blocked(*pods, budget("b", {}, allowed=allowed)))["moves"]) == count


def test_low_priority_counts_before_youth(defrag):
    def running(name, hour, priority=0):
        made = owned(holder(name, name, [0], spec={"priority": priority}))
        made["status"]["startTime"] = f"2026-03-02T{hour:02}:00:00Z"
        return machine(name), made

    pods = [*running("old", 1), *running("young", 9), *running("high", 11, 5), pod("big", 4)]
    assert list(moved(defrag(*pods))) == ["young"]
    assert list(moved(defrag(*pods, *running("low", 0, -1)))) == ["low"]


def test_a_pod_that_is_leaving_anyway_saves_the_move(defrag):
    leaving = small_pod()
    leaving["metadata"]["deletionTimestamp"] = NOW
    answer = defrag(*blocked(leaving))
    assert (answer["moves"], answer["starts"]) == ([], ["default/big"])


def test_a_later_pod_changes_a_destination_rather_than_move_a_pod_twice(defrag):
    pods = [owned(holder(name, name, [0])) for name in "abc"]
    answer = defrag(*map(machine, "abc"), *pods, pod("first", 4), pod("second", 4))
    assert len(answer["moves"]) == len(answer["starts"]) == 2
    assert len(set(moved(answer).values())) == 1


def test_segments_are_cleared_in_their_own_cliques(defrag):
    names = [clique + index for clique in "abc" for index in "01"]
    running = [owned(holder(name, name, [0])) for name in ("a0", "b0", "c0", "c1")]
    segments = {"snug.scheduler/segment-size": "2"}
    gang = [in_gang(pod(f"p-{rank}", 4), "p", 4, **segments) for rank in range(4)]
    answer = defrag(*(machine(name, name[0]) for name in names), *running, *gang)
    assert {name: to[0] for name, to in moved(answer).items()} == {"a0": "c", "b0": "c"}
    assert {move["makesRoomFor"] for move in answer["moves"]} == {answer["placements"][0]["gang"]}


@pytest.mark.parametrize(
    ("pending", "reason"),
    [
        ([pod("p", 3)], "TooFewGpus"),
        ([pod("p", 1, spec={"nodeSelector": {"team": "other"}})], "NoNode"),
        ([pod("p", 1, spec=volume(ephemeral={}))], "Unchecked"),
        ([in_gang(pod("p", 1), "p", 2)], "Incomplete"),
    ],
)
def test_it_says_why_no_move_helps(defrag, pending, reason):
    answer = defrag(machine("a", "x"), owned(holder("r", "a", [0, 1])), *pending)
    assert (answer["starts"], [each["reason"] for each in answer["unmet"]]) == ([], [reason])


# Other goals


def scattered():
    nodes = [
        machine(name, name[0], size=size)
        for name, size in (("a0", "s"), ("a1", "s"), ("b0", "l"), ("b1", "l"))
    ]
    held = {"a0": [[0], [1]], "a1": [[0, 1]], "b0": [[0]], "b1": [[0], [1]]}
    return *nodes, *(
        owned(holder(f"{name}-{gpus[0]}", name, gpus))
        for name, sets in held.items()
        for gpus in sets
    )


def test_room_is_made_for_a_manifest(defrag, tmp_path):
    template = {"metadata": {"labels": {"app": "new"}}, "spec": pod("", 4)["spec"]}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "new"}}, "template": template}
    head = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "new"}}
    (tmp_path / "new.json").write_text(json.dumps(head | {"spec": spec}))
    answer = defrag(*scattered(), pod("ignored", 4), flags=["-f", tmp_path / "new.json"])
    assert (set(moved(answer)), len(answer["starts"])) == ({"a1-0", "b0-0"}, 2)


@pytest.mark.parametrize(
    ("flags", "free", "count", "is_met"),
    [
        (["--free-nodes", "2"], ["a1", "b0"], 2, True),
        (["--free-nodes", "3"], ["a1", "b0"], 2, False),
        (["--free-nodes", "1", "-l", "size in (l, xl),!spot"], ["b0"], 1, True),
        (["--free-domain", CLIQUE + "=b"], ["b0", "b1"], 3, True),
        (["--free-domain", CLIQUE, "-l", "size!=l"], ["a0", "a1"], 3, True),
    ],
)
def test_whole_nodes_and_domains_are_freed(defrag, flags, free, count, is_met):
    answer = defrag(*scattered(), flags=flags)
    assert (answer["freeNodes"], len(answer["moves"]), not answer["unmet"]) == (
        free,
        count,
        is_met,
    )
    assert not set(moved(answer).values()) & set(free)


def test_a_free_node_counts_and_stays_free(defrag):
    answer = defrag(*scattered(), machine("c0"), flags=["--free-nodes", "2"])
    assert (len(answer["moves"]), len(answer["freeNodes"])) == (1, 2)
    assert "c0" in answer["freeNodes"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--free-nodes", "1", "--free-domain", CLIQUE], "one goal"),
        (["-l", "size=l"], "which nodes to free"),
        (["--free-domain", "rack"], "no GPU node has the label rack"),
        (["--free-nodes", "1", "-l", "size in l"], 'found "l", expected a list'),
        (["--free-nodes", "1", "-l", "size in (l"], "a comma or )"),
        (["--free-nodes", "1", "-l", "size>big"], "no whole number"),
    ],
)
def test_a_question_that_makes_no_sense_is_an_error(defrag, flags, words):
    assert words in defrag(*scattered(), flags=flags, text=True)


def test_the_text_gives_each_move_and_what_stays(defrag):
    text = defrag(*blocked(small_pod()), text=True)
    assert "default/small a, GPU 2 b, GPU 2 Then 1 pod starts: default/big a, GPUs 0-3" in text
    text = defrag(*blocked(small_pod(spec=volume(emptyDir={}))), text=True)
    assert "default/small stays on a because it keeps data on its node" in text


def test_snugd_gives_the_same_answer_over_grpc_and_http(defrag, snugd, grpcurl, tmp_path):
    expected = defrag(*scattered(), pod("big", 4))
    assert expected["moves"]
    daemon = snugd("--cluster", tmp_path / "dump.yaml")
    assert daemon.post("/v1/defrag", {}) == expected
    assert moved(daemon.grpc("snug.v1.Planner/Defrag", {})) == moved(expected)
    assert snug("defrag", "--server", daemon.grpc_address, "-o", "json").json() == expected


def test_explain_offers_the_moves_before_it_would_shrink_a_pod(tmp_path):
    pending = [pod(name, 4) for name in ("big", "like-it")]
    pending += [in_gang(pod(f"g-{rank}", 4), "g", 2) for rank in range(2)]
    path = write_cluster(tmp_path / "dump.yaml", *scattered(), *pending)
    answer = snug("explain", "--cluster", path, "-o", "json").json()
    assert [len(each["moves"]) for each in answer["pods"] if not each["gang"]] == [1, 1]
    assert len(answer["gangs"][0]["moves"]) == 3
    text = snug("explain", "big", "--cluster", path).out
    assert text.index("Moving 1 running pod") < text.index("Lower nvidia.com/gpu")
