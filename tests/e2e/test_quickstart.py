"""deploy/quickstart.sh, on programs that are already built."""

import os
import re
import shutil
import socket
import subprocess

import pytest

from harness.support import HOST, ROOT, snug_program

SCRIPT = ROOT / "deploy" / "quickstart.sh"

pytestmark = pytest.mark.skipif(
    not (shutil.which("curl") and shutil.which("jq")), reason="the script would install curl and jq"
)


@pytest.fixture
def elsewhere(tmp_path):
    """How to run it: from another folder, which also takes its temporary files."""
    environment = {"SNUG_BIN": str(snug_program("snugd").parent), "TMPDIR": str(tmp_path)}
    return {"cwd": tmp_path, "env": os.environ | environment, "text": True}


def test_it_places_pods_says_why_and_cleans_up(elsewhere, tmp_path):
    done = subprocess.run([SCRIPT], capture_output=True, timeout=120, check=False, **elsewhere)
    assert (done.returncode, done.stderr) == (0, "")
    placed = re.findall(r"^(\S+) needs .* \((\w+)\): (.*)\n((?:  .*\n)+)", done.stdout, re.M)
    assert [entry[:3] for entry in placed] == [
        ("finetune", "HTTP", "bound to a100-1, GPUs 4,5"),
        ("inference", "HTTP", "bound to a40-1, GPU 1"),
        ("render", "gRPC", "bound to l40s-1, GPUs 4,5,6,7"),
        ("pretrain", "gRPC", "bound to h100-1, GPUs 0,1,2,3,4,5,6,7"),
        ("sweep", "HTTP", "fits nowhere"),
        ("train", "gRPC", "would start"),
        ("scale-up", "gRPC", "would wait"),
    ]
    assert [others.count("\n") for *_, others in placed] == [5, 5, 5, 5, 6, 2, 1]
    assert re.search(r"h100-1 .*team", placed[0][3])
    assert re.search(r"(?i)a40-1 .*nvlink", placed[0][3])
    assert re.findall(r"(\S+), GPUs 0,1,2,3", placed[5][3]) == ["nvl-b1", "nvl-b2"]
    assert "clique has room for 2 of 3" in placed[6][3]
    assert list(tmp_path.iterdir()) == []


def test_serve_answers_the_calls_it_suggests_until_stopped(elsewhere, tmp_path):
    for port in (8888, 50051):
        try:
            socket.create_server((HOST, port)).close()
        except OSError:
            pytest.skip(f"the default port {port} is taken")
    with subprocess.Popen([SCRIPT, "--serve"], stdout=subprocess.PIPE, **elsewhere) as script:
        try:
            assert any(line.endswith("try:\n") for line in script.stdout)
            calls = "".join(script.stdout.readline() for _ in range(3))
            answers = subprocess.check_output(["bash", "-ec", calls], cwd=ROOT, text=True)
        finally:
            script.terminate()
    assert answers.startswith("bound to ")
    assert "FailedNodes" in answers
    assert script.returncode == 0
    assert list(tmp_path.iterdir()) == []
    socket.create_server((HOST, 8888)).close()
