"""Markdown tables of the sections' figures. One that has not been run is left out."""

import itertools
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from defrag import PLAN
from harness.support import Json
from scenarios import (
    GRPC_BEST,
    GRPC_CONSTRAINED,
    GRPC_EMPTY,
    GRPC_PACKED,
    GRPC_PREEMPT,
    HTTP_FILTER,
    HTTP_SHIPPED,
)

SAMPLINGS = {"default": "default sampling", "all": "all nodes scored"}
FLAT = 1.05  # memory at the end of the churn, over that after its first tenth

Row = Sequence[str]


@dataclass(frozen=True)
class Target:
    measure: str
    figure: float
    at_least: float = 0
    at_most: float = float("inf")
    detail: str = ""

    def row(self) -> Row:
        goal = f"at least {self.at_least:g}×" if self.at_least else f"at most {self.at_most:.3g}×"
        verdict = "met" if self.at_least <= self.figure <= self.at_most else "**missed**"
        figure = f"{self.figure:.{2 if self.figure < 20 else 0}f}×"
        return self.measure, f"{figure} ({self.detail})" if self.detail else figure, goal, verdict


def _table(head: Row, rows: Iterable[Row]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (head, *rows)]
    return "".join([lines[0], f"|---{'|--:' * (len(head) - 1)}|\n", *lines[1:]])


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{3 if seconds < 0.001 else 2 if seconds < 0.1 else 0}f}"


def median_rate(rounds: Sequence[Json]) -> float:
    return float(statistics.median(each["rate"] for each in rounds))


def _ratios(legs: Json, ours: str, theirs: str) -> list[float]:
    return [a["rate"] / b["rate"] for a, b in zip(legs[ours], legs[theirs], strict=True)]


def _call_rows(results: Json) -> Iterator[Row]:
    named = sorted(results.get("calls", {}).items(), key=lambda row: row[0].startswith("HTTP"))
    named += [(f"With cliques: {name}", row) for name, row in results.get("gang-calls", {}).items()]
    named += results.get("defrag", {}).items()
    for title, row in results.get("relist", {}).get("busy", {}).items():
        named.append((f"During relists: {title}", row))
    for size, measured in results.get("scaling", {}).items():
        named += [(f"{int(size):,} nodes: {title}", row) for title, row in measured["rows"].items()]
    for title, row in named:
        times = _ms(row["p50"]), _ms(row["p99"])
        yield title, *times, f"{row['rate']:,.0f}", _ms(row["cpu"]), f"{row['memory']:,.0f}"


def _throughput_rows(legs: Json) -> Iterator[Row]:
    for name, rounds in legs.items():
        scheduler, sampling = name.split()
        rates = [each["rate"] for each in rounds]
        yield (
            scheduler if scheduler == "plugin" else f"{scheduler}, {SAMPLINGS[sampling]}",
            f"{median_rate(rounds):.0f}",
            f"{min(rates):.0f} to {max(rates):.0f}",
            _ms(statistics.median(each["cpu"] for each in rounds)),
        )


def _sweep_rows(sweep: Json) -> Iterator[Row]:
    def cell(legs: Json, sampling: str) -> str:
        ratio = statistics.median(_ratios(legs, f"extender {sampling}", f"alone {sampling}"))
        return f"{median_rate(legs[f'extender {sampling}']):.0f} pods/s, {ratio:.2f}× alone"

    for size, legs in sweep["shortlists"].items():
        title = "No shortlist" if size == "0" else f"`--shortlist {size}`"
        yield title, *(cell(legs, sampling) for sampling in SAMPLINGS)
    hiding = sweep["hiding"]
    title = f"The only linked node is hidden, among {hiding['rivals']:,} with room"
    yield title, *(f"{hiding['shares'][sampling]:.0%} of attempts" for sampling in SAMPLINGS)


def _throughput_targets(legs: Json) -> Iterator[Target]:
    def target(measure: str, ours: str, theirs: str, at_least: float) -> Target:
        ratios = _ratios(legs, ours, theirs)
        met = f"{sum(ratio >= at_least for ratio in ratios)} of {len(ratios)} rounds meet it"
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}; {met}"
        return Target(measure, statistics.median(ratios), at_least, detail=spread)

    for key, words in SAMPLINGS.items():
        yield target(f"Pods/s, extender ÷ alone, {words}", f"extender {key}", f"alone {key}", 1)
    yield target("Pods/s, plugin ÷ alone with all nodes scored", "plugin default", "alone all", 3)


def _peer_targets(peer: Json, calls: Json) -> Iterator[Target]:
    """kube-scheduler's histograms give a true mean but no true median, so these compare means."""
    goals = {GRPC_BEST: 50, GRPC_PACKED: 50, HTTP_FILTER: 15, HTTP_SHIPPED: 15}
    for title, at_least in goals.items():
        pairs = [(each["algorithm"], each[title]) for each in peer["rounds"]]
        ratios = [theirs / ours for theirs, ours in pairs]
        theirs, ours = map(statistics.median, zip(*pairs, strict=True))
        detail = f"{min(ratios):.0f} to {max(ratios):.0f}; {_ms(theirs)} and {_ms(ours)} ms"
        measure = f"kube-scheduler's algorithm time ÷ {title}"
        yield Target(measure, statistics.median(ratios), at_least, detail=detail)
    theirs, ours = peer["preemption"], calls[GRPC_PREEMPT]["mean"]
    measure = f"kube-scheduler's preemption time ÷ {GRPC_PREEMPT}"
    yield Target(measure, theirs / ours, 10, detail=f"{_ms(theirs)} and {_ms(ours)} ms")


def _defrag_targets(results: Json) -> Iterator[Target]:
    """By p50, since the plan's mean CPU time includes making the snapshot."""
    rows = results.get("defrag", {})
    for title in [each for each in rows if each != PLAN]:
        ours, plan = rows[title]["p50"], rows[PLAN]["p50"]
        detail = f"{_ms(ours)} and {_ms(plan)} ms"
        yield Target(f"{title} ÷ a plan of 1,000 pods", ours / plan, 0, 1, detail)


def _gang_targets(results: Json) -> Iterator[Target]:
    rows = results.get("gang-calls", {})
    for title in (title for title in rows if title != GRPC_BEST):
        gang, plain = rows[title]["p50"], rows[GRPC_BEST]["p50"]
        detail = f"{_ms(gang)} and {_ms(plain)} ms"
        yield Target(f"{title} ÷ a plain filter", gang / plain, 0, 200, detail)
    for scheduler in ("extender", "plugin"):
        if legs := results.get(f"gang-{scheduler}"):
            ratios = _ratios(legs, "gang", "lone")
            rates = f"{median_rate(legs['gang']):.0f} and {median_rate(legs['lone']):.0f} pods/s"
            measure = f"Pods/s, a gang of {legs['size']:,} ÷ as many lone pods, {scheduler}"
            detail = f"{min(ratios):.2f} to {max(ratios):.2f}; {rates}"
            yield Target(measure, statistics.median(ratios), 1, detail=detail)


def _memory_target(measure: str, ours: float, theirs: float, at_most: float) -> Target:
    return Target(measure, ours / theirs, 0, at_most, f"{ours:,.0f} and {theirs:,.0f} MiB")


def _scaling_targets(sizes: Json) -> Iterator[Target]:
    for (few, small), (many, large) in itertools.pairwise(sizes.items()):
        step = f"{int(many):,} ÷ {int(few):,} nodes"
        for title, row in large["rows"].items():
            yield Target(f"{step}: {title}", row["p50"] / small["rows"][title]["p50"], at_most=12)
        quick, slow = large["loads"]
        yield Target(f"{step}: CPU to load", slow / quick, 0, 12, f"{slow:.1f} and {quick:.2f} s")
        yield _memory_target(f"{step}: memory", large["memory"], small["memory"], 12)


def targets(results: Json) -> Iterator[Target]:
    if "throughput" in results:
        yield from _throughput_targets(results["throughput"])
    if calls := results.get("calls"):
        if "peer" in results:
            yield from _peer_targets(results["peer"], calls)
        ratio = calls[GRPC_CONSTRAINED]["p50"] / calls[GRPC_BEST]["p50"]
        yield Target("A pod with anti-affinity and spread ÷ a plain pod", ratio, at_most=3)
    yield from _gang_targets(results)
    yield from _defrag_targets(results)
    for title, tail in results.get("relist", {}).get("tails", {}).items():
        rounds = tail["rounds"]
        detail = f"{min(rounds):.1f} to {max(rounds):.1f} in {len(rounds)} rounds"
        if title != GRPC_EMPTY:
            yield Target(f"p99 during relists ÷ idle p50: {title}", tail["all"], 0, 5, detail)
    if memory := results.get("peer", {}).get("memory"):
        measure = "Memory, snugd ÷ kube-scheduler"
        yield _memory_target(measure, memory["snugd"], memory["kube-scheduler"], 1 / 3)
    if curve := results.get("churn", {}).get("curve"):
        (early, settled), (pods, last) = curve[len(curve) // 10], curve[-1]
        measure = f"Memory after {pods:,} pods came and went ÷ after {early:,}"
        yield _memory_target(measure, last, settled, FLAT)
    yield from _scaling_targets(results.get("scaling", {}))


def tables(results: Json) -> str:
    timed = ("Call", "p50 (ms)", "p99 (ms)", "Calls/s", "CPU per call (ms)", "Memory (MiB)")
    scheduled = ("kube-scheduler", "Pods/s", "Range", "CPU per pod, snugd's included (ms)")
    swept = ("Extender", *(words.capitalize() for words in SAMPLINGS.values()))
    parts: list[tuple[Row, list[Row]]] = [
        (timed, list(_call_rows(results))),
        (scheduled, list(_throughput_rows(results.get("throughput", {})))),
        (swept, list(_sweep_rows(results["sweep"])) if "sweep" in results else []),
        (("Measure", "Figure", "Target", "Result"), [each.row() for each in targets(results)]),
    ]
    return "\n".join(_table(head, rows) for head, rows in parts if rows)
