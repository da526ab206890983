"""Replays Microsoft's ITP job trace under each policy. Prints the tables of the docs."""

import argparse
import csv
import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.support import Json, snug_program

SETUPS = ("2:3", "6:4", "4:12")
POLICIES = {"snug": "snug", "bestfit": "Best fit", "rackfit": "Rack fit", "spread": "Spreading"}
MOVES = ("Without moves", "With moves", "Hours of waiting saved", "Restarts", "GPU-hours lost")
SHARE_KEPT = 0.95  # of the jobs, in a sample
HOUR = 3600


def simulate(jobs: Path, setup: str, seed: int, runs: int, flags: list[str]) -> list[Json]:
    cluster, racks = setup.split(":")
    command = [str(snug_program("snug")), "simulate", f"--jobs={jobs}", "--trace-cluster", cluster]
    command += ["--racks", racks, "--seed", str(seed), "--runs", str(runs), "-o", "json"]
    done = subprocess.run(command + flags, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    simulation = json.loads(done.stdout)
    return [simulation | policy for policy in simulation["policies"]]


def write_sample(jobs: Path, seed: int, sample: Path) -> Path:
    chance = random.Random(seed)
    with jobs.open(newline="") as source, sample.open("w", newline="") as target:
        header, *rows = csv.reader(source)
        csv.writer(target).writerows([header, *(r for r in rows if chance.random() < SHARE_KEPT)])
    return sample


def mean(outcomes: list[Json], policy: str, key: str) -> float:
    return statistics.fmean(o[key] for o in outcomes if o["policy"] == policy)


def waits(outcomes: list[Json], policy: str) -> str:
    large, other = (mean(outcomes, policy, key) / HOUR for key in ("largeMean", "otherMean"))
    return f"{large:.2f} ({other:.2f})"


def compare_policies(outcomes: list[Json]) -> list[str]:
    return [waits(outcomes, policy) for policy in POLICIES]


def compare_moves(outcomes: list[Json]) -> list[str]:
    for each in outcomes:
        each["waited"] = sum(each[f"{k}Mean"] * each[f"{k}Jobs"] for k in ("large", "other"))
    before, after = (mean(outcomes, policy, "waited") / HOUR for policy in ("snug", "defrag"))
    return [
        waits(outcomes, "snug"),
        waits(outcomes, "defrag"),
        f"{before - after:.0f} of {before:.0f}",
        f"{mean(outcomes, 'defrag', 'restarts'):.0f}",
        f"{mean(outcomes, 'defrag', 'lostGpuSeconds') / HOUR:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser("bench/run.sh waits", description=__doc__)
    add = parser.add_argument
    add("jobs", type=Path, help="a table with cluster, submission_time, duration and num_gpu")
    add("--setups", nargs="+", default=SETUPS, metavar="CLUSTER:RACKS", help=" ".join(SETUPS))
    add("--runs", type=int, default=100, help="seeds for each set-up; 100 unless given")
    add("--samples", action="store_true", help="leave out another 5%% of the jobs in each run")
    add("--defrag", action="store_true", help="compare snug with and without moves")
    options = parser.parse_args()
    flags = ["--policy", "snug", "--defrag"] if options.defrag else []
    headings = MOVES if options.defrag else tuple(POLICIES.values())
    compare = compare_moves if options.defrag else compare_policies
    for setup in options.setups:
        if setup.count(":") != 1:
            parser.error(f"argument --setups: found {setup}, expected CLUSTER:RACKS")
    print(f"| Trace cluster, racks | {' | '.join(headings)} |")
    print("|---" + "|--:" * len(headings) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for setup in options.setups:
            outcomes = (
                [] if options.samples else simulate(options.jobs, setup, 42, options.runs, flags)
            )
            for seed in range(options.runs if options.samples else 0):
                sample = write_sample(options.jobs, seed, Path(folder) / "jobs.csv")
                outcomes += simulate(sample, setup, seed, 1, flags)
            print(f"| {setup.replace(':', ', ')} | {' | '.join(compare(outcomes))} |", flush=True)


if __name__ == "__main__":
    main()
