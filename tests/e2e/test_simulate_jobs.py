"""snug simulate --jobs: jobs that come and go, each within one rack."""

import os
import random
import subprocess
import sys

import pytest

from harness.cli import snug
from harness.objects import GPU, node, write_cluster
from harness.support import ROOT

POLICIES = ["snug", "bestfit", "rackfit", "spread"]


def trace(folder, rows, header="submission_time,duration,num_gpu"):
    path = folder / "jobs.csv"
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def simulate(*arguments):
    run = snug("simulate", "-o", "json", *arguments)
    assert run.code == 0, run.err
    return run.json()


def waits(simulation, key):
    return {each["policy"]: each[key] for each in simulation["policies"]}


def test_a_job_waits_for_room_and_a_later_one_passes_it(tmp_path):
    rows = [(20, 50, 8), (0, 100, 64), (10, 100, 16), (30, 10, 1)]
    simulation = simulate("--jobs", trace(tmp_path, rows), "--racks", "1")
    sizes = [simulation[key] for key in ("nodes", "gpus", "racks", "largeJobs", "otherJobs")]
    assert sizes == [18, 72, 1, 2, 2]
    assert waits(simulation, "largeLongest") == dict.fromkeys(POLICIES, 90)
    assert waits(simulation, "largeMean") == dict.fromkeys(POLICIES, 45)
    assert waits(simulation, "otherLongest") == dict.fromkeys(POLICIES, 40)


def test_of_two_waiting_jobs_the_older_starts_first(tmp_path):
    rows = [(0, 100, 72), (1, 1000, 72), (2, 10, 8)]
    simulation = simulate("--jobs", trace(tmp_path, rows), "--racks", "1")
    assert waits(simulation, "otherMean") == dict.fromkeys(POLICIES, 1098)


def test_a_job_never_spans_racks(tmp_path):
    rows = [(0, 100, 40), (0, 200, 40), (0, 10, 40), (0, 10, 76)]
    simulation = simulate("--jobs", trace(tmp_path, rows), "--racks", "2")
    assert waits(simulation, "largeLongest") == dict.fromkeys(POLICIES, 100)
    assert simulation["largeJobs"] == 3
    assert simulation["warnings"] == [
        "left out 1 of the jobs, which no rack could ever hold; the smallest has 76 GPUs"
    ]


def test_snug_keeps_a_rack_whole_where_best_fit_breaks_both(tmp_path):
    rows = [(second, 1000, 4) for second in range(12)] + [(100, 10, 72)]
    simulation = simulate("--jobs", trace(tmp_path, rows), "--racks", "2")
    waited = waits(simulation, "largeMean")
    assert waited["snug"] == waited["rackfit"] == 0
    assert min(waited["bestfit"], waited["spread"]) >= 900


def test_moves_start_a_job_sooner_and_cost_restarts(tmp_path):
    # The rack fills with jobs of 2 GPUs, and one on each node ends early.
    rows = [(at, 100 if at % 2 else 10000, 2) for at in range(36)] + [(200, 50, 12)]
    flags = "--jobs", trace(tmp_path, rows), "--racks", "1", "--policy", "snug", "--defrag"
    simulation = simulate(*flags, "--restart-cost", "10m")
    waited = waits(simulation, "largeMean")
    assert waited["snug"] > 9000
    assert waited["defrag"] == 300
    assert waits(simulation, "restarts") == {"snug": 0, "defrag": 3}
    assert waits(simulation, "lostGpuSeconds") == {"snug": 0, "defrag": 3 * 2 * 600}
    assert "3 restarts and 1.5 GPU-hours" in snug("simulate", *flags).out
    for limit in (("--defrag-max-pods", "2"), ("--defrag-after", "24h")):
        limited = simulate(*flags, *limit)
        assert waits(limited, "largeMean")["defrag"] > 9000


def busy_trace(seed):
    """Small jobs hold about a third of three racks, and now and then a job needs most of one."""
    chance = random.Random(seed)
    small = [
        (600 * at, chance.randint(600, 45000), chance.choice([1, 1, 2, 4])) for at in range(300)
    ]
    return small + [(15000 * at + 1, 3600, 64) for at in range(12)]


def test_large_jobs_wait_less_than_under_best_fit_or_spreading(tmp_path):
    totals = dict.fromkeys(POLICIES, 0)
    for seed in range(3):
        simulation = simulate("--jobs", trace(tmp_path, busy_trace(seed)), "--racks", "3")
        for policy, seconds in waits(simulation, "largeMean").items():
            totals[policy] += seconds
    assert 2 * totals["snug"] < min(totals["bestfit"], totals["spread"])


def test_on_a_cluster_pods_are_the_size_of_its_nodes(tmp_path):
    nodes = [
        node(f"n{index}", allocatable={GPU: "8"}, labels={"example.com/row": str(index // 2)})
        for index in range(4)
    ]
    cluster = write_cluster(tmp_path / "cluster.yaml", *nodes)
    jobs = trace(tmp_path, [(0, 60, 16)] * 3)
    simulation = simulate("--jobs", jobs, "--cluster", cluster, "--within", "example.com/row")
    assert simulation["racks"] == 2
    assert waits(simulation, "largeMean") == dict.fromkeys(POLICIES, 20)
    run = snug("simulate", "--jobs", jobs, "--cluster", cluster)
    assert run.code == 2
    assert "--within: no node with GPUs has the label nvidia.com/gpu.clique" in run.err


def test_a_table_of_nodes_names_their_racks(tmp_path):
    nodes = tmp_path / "nodes.csv"
    nodes.write_text("sn,cpu_milli,memory_mib,gpu,rack\na,1,1,8,x\nb,1,1,8,x\nc,1,1,8,y\nd,1,1,8,")
    simulation = simulate("--jobs", trace(tmp_path, [(0, 60, 16)] * 2), "--nodes", nodes)
    assert simulation["racks"] == 2
    assert waits(simulation, "largeLongest") == dict.fromkeys(POLICIES, 60)


def test_the_text_gives_hours(tmp_path):
    jobs = trace(tmp_path, [(0, 7200, 64), (0, 60, 64)])
    run = snug("simulate", "--jobs", jobs, "--racks", "1", "--policy", "snug")
    assert "2 jobs ran on 18 nodes with 72 GPUs in 1 rack." in run.out
    assert run.out.splitlines()[-1].split() == ["snug", "1.00", "2.00", "-", "-"]


@pytest.mark.parametrize(
    ("row", "flags", "complaint"),
    [
        ((0, 1, 0), [], "jobs.csv:2: num_gpu: found 0"),
        ((0, -1, 1), [], "jobs.csv:2: duration: found -1"),
        ((0, 1, 1), ["--trace-cluster", "7"], "cluster: no row has 7"),
        ((0, 1, 1), ["--policy", "fgd"], "rackfit"),
        ((0, 1, 1), ["--load", "90"], "--load"),
        ((0, 1, 1), ["--racks", "0"], "--racks: found 0"),
        ((0, 1, 1), ["--pods", "pods.csv"], "either"),
    ],
)
def test_bad_input_is_named(tmp_path, row, flags, complaint):
    racks = [] if "--racks" in flags else ["--racks", "1"]
    run = snug("simulate", "--jobs", trace(tmp_path, [row]), *racks, *flags)
    assert run.code == 2
    assert complaint in run.err


@pytest.mark.parametrize("flags", [[], ["--samples"]])
def test_the_benchmark_prints_its_table(tmp_path, flags):
    rows = [("a", 0, 7200, 64), ("b", 0, 9999, 72), ("a", 0, 60, 64)]
    jobs = trace(tmp_path, rows, "cluster,submission_time,duration,num_gpu")
    command = [sys.executable, ROOT / "bench/waits.py", jobs, "--setups", "a:1", "--runs", "1"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests/e2e")}
    table = subprocess.check_output([*command, *flags], env=environment, text=True)
    assert table.splitlines()[2] == "| a, 1 |" + " 1.00 (0.00) |" * 4
