"""The C client library, as someone who installed it uses it."""

import os
import shlex
import subprocess

from harness.support import HOST, ROOT, free_ports, snug_program

SAMPLE = ROOT / "deploy" / "sample"


def run(*command, **options):
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=False, **options
    )


def test_a_program_builds_against_the_installed_library(snugd, tmp_path):
    build, prefix, program = snug_program("snugd").parents[1], tmp_path / "usr", tmp_path / "place"
    assert (
        run("cmake", "--install", build, "--prefix", prefix, "--component", "client").stderr == ""
    )
    search = {"PKG_CONFIG_PATH": str(next(prefix.rglob("snug-client.pc")).parent)}
    flags = run(
        "pkg-config", "--cflags", "--libs", "snug-client", "yaml-0.1", env=os.environ | search
    )
    source = ROOT / "clients" / "c" / "examples" / "place.c"
    compiled = run("cc", "-Wall", "-Wextra", source, "-o", program, *shlex.split(flags.stdout))
    assert (compiled.returncode, compiled.stderr) == (0, "")

    daemon = snugd("--cluster", SAMPLE / "cluster.yaml")
    done = run(program, daemon.grpc_address, SAMPLE / "pods" / "render.yaml")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("bound to ")


def test_the_example_tells_a_misfit_from_an_error(snugd, tmp_path):
    files = "--cluster", SAMPLE / "cluster.yaml", "--cluster", SAMPLE / "cliques.yaml"
    address = snugd(*files).grpc_address
    render = SAMPLE / "pods" / "render.yaml"
    (tmp_path / "large.yaml").write_text(render.read_text().replace('gpu: "4"', 'gpu: "9"'))
    (tmp_path / "bad.yaml").write_text(render.read_text().replace("16Gi", "lots"))
    for arguments, status, text in [
        ((address, tmp_path / "large.yaml"), 1, "fits nowhere"),
        (("--gang", address, SAMPLE / "gangs" / "train.yaml"), 0, "nvl-b2, GPUs 0,1,2,3"),
        (("--gang", address, SAMPLE / "gangs" / "scale-up.yaml"), 1, "room for 2 of 3"),
        (("--gang", address, render), 2, "no gang"),
        ((address, tmp_path / "bad.yaml"), 2, "lots"),
        ((address, tmp_path / "absent.yaml"), 2, "No such file"),
        ((f"{HOST}:{free_ports(1)[0]}", render), 2, "connect"),
        ((f"http://{address}", render), 2, "HOST:PORT"),
    ]:
        done = run(snug_program("snug-place"), *arguments)
        assert done.returncode == status, done.stderr
        assert text in done.stdout + done.stderr
