"""Replays Microsoft's ITP job trace under each policy. Prints the table of docs/packing.md."""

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
SHARE_KEPT = 0.95  # of the jobs, in a sample
HOUR = 3600


def simulate(jobs: Path, setup: str, seed: int, runs: int) -> list[Json]:
    cluster, racks = setup.split(":")
    command = [str(snug_program("snug")), "simulate", f"--jobs={jobs}", "--trace-cluster", cluster]
    command += ["--racks", racks, "--seed", str(seed), "--runs", str(runs), "-o", "json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return list(json.loads(done.stdout)["policies"])


def write_sample(jobs: Path, seed: int, sample: Path) -> Path:
    chance = random.Random(seed)
    with jobs.open(newline="") as source, sample.open("w", newline="") as target:
        header, *rows = csv.reader(source)
        csv.writer(target).writerows([header, *(r for r in rows if chance.random() < SHARE_KEPT)])
    return sample


def row(setup: str, outcomes: list[Json]) -> str:
    def hours(policy: str, key: str) -> float:
        return statistics.fmean(o[key] for o in outcomes if o["policy"] == policy) / HOUR

    cells = (f"{hours(p, 'largeMean'):.2f} ({hours(p, 'otherMean'):.2f})" for p in POLICIES)
    return f"| {setup.replace(':', ', ')} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser("bench/run.sh waits", description=__doc__)
    add = parser.add_argument
    add("jobs", type=Path, help="a table with cluster, submission_time, duration and num_gpu")
    add("--setups", nargs="+", default=SETUPS, metavar="CLUSTER:RACKS", help=" ".join(SETUPS))
    add("--runs", type=int, default=100, help="seeds for each set-up; 100 unless given")
    add("--samples", action="store_true", help="leave out another 5%% of the jobs in each run")
    options = parser.parse_args()
    for setup in options.setups:
        if setup.count(":") != 1:
            parser.error(f"argument --setups: found {setup}, expected CLUSTER:RACKS")
    print(f"| Trace cluster, racks | {' | '.join(POLICIES.values())} |")
    print("|---" + "|--:" * len(POLICIES) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for setup in options.setups:
            outcomes = [] if options.samples else simulate(options.jobs, setup, 42, options.runs)
            for seed in range(options.runs if options.samples else 0):
                sample = write_sample(options.jobs, seed, Path(folder) / "jobs.csv")
                outcomes += simulate(sample, setup, seed, 1)
            print(row(setup, outcomes), flush=True)


if __name__ == "__main__":
    main()
