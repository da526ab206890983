"""snugd --check-config, set beside what starting does."""

import socket
import subprocess

import pytest
import yaml

from harness.cli import environment
from harness.controlplane import kubeconfig
from harness.objects import node, write_cluster
from harness.pki import Authority, Secret
from harness.support import HOST, ROOT, free_ports, snug_program

VALID = "The configuration is valid.\n"


def run(*flags, cwd=None):
    command = [snug_program("snugd"), *flags]
    return subprocess.run(
        command, env=environment(), cwd=cwd, capture_output=True, text=True, timeout=60, check=False
    )


@pytest.fixture(scope="module")
def api_server():
    """A port that must never be called."""
    with socket.create_server((HOST, 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture(scope="module")
def folder(tmp_path_factory, api_server):
    made = tmp_path_factory.mktemp("settings")
    authority = Authority(made, "ours")
    Secret(made / "tls", authority.issue("snugd"), authority)
    Secret(made / "other", authority.issue("other"), authority)
    server = {"server": f"https://{HOST}:{api_server.getsockname()[1]}"}
    (made / "kubeconfig").write_text(yaml.safe_dump(kubeconfig(server, {"token": "t"})))
    write_cluster(made / "good.yaml", node("a"))
    write_cluster(made / "bad.yaml", node("a", allocatable={"cpu": "many"}))
    return made


def test_the_shipped_file_is_valid_outside_a_pod():
    done = run("--config", ROOT / "deploy" / "snugd.yaml", "--check-config")
    assert (done.returncode, done.stderr) == (0, "")
    assert (
        done.stdout == "note: this is no pod, so in-cluster credentials were not checked\n" + VALID
    )


def test_it_opens_no_port_and_calls_no_server(folder, api_server):
    with socket.create_server((HOST, 0)) as taken:
        flags = f"--http {HOST}:{taken.getsockname()[1]} --grpc unix:grpc.sock --admission {HOST}:0"
        flags += " --kubeconfig kubeconfig --cluster good.yaml --leader-elect --check-config"
        flags += " --tls-cert tls/tls.crt --tls-key tls/tls.key --tls-client-ca tls/ca.crt"
        done = run(*flags.split(), cwd=folder)
    assert (done.returncode, done.stdout) == (0, VALID), done.stderr
    assert not (folder / "grpc.sock").exists()
    with pytest.raises(BlockingIOError):
        api_server.accept()


def test_it_notes_an_address_that_cannot_bind(folder):
    done = run("--kubeconfig", "kubeconfig", "--http", ":8888", "--check-config", cwd=folder)
    assert done.returncode == 0
    assert done.stdout.startswith("note: bind is off on --http")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--cluster bad.yaml", "bad.yaml:"),
        ("--kubeconfig absent", "absent"),
        ("--kubeconfig kubeconfig --context absent", "absent"),
        ("--kubeconfig kubeconfig --leader-elect --lease-duration 1s", "--lease-duration"),
        ("--leader-elect", "needs an API server"),
        ("--tls-cert tls/tls.crt --tls-key other/tls.key", "other/tls.key"),
        (
            "--kubeconfig kubeconfig --leader-elect --advertise [::1]:1 --tls-leader-name snugd "
            "--tls-cert tls/tls.crt --tls-key tls/tls.key",
            "--tls-leader-name: it needs --tls-leader-ca",
        ),
        ("--max-connections 0", "--max-connections"),
        ("--bind-delay-ms 1001", "expected 1000 or less"),
        (f"--admission {HOST}:0", "--admission"),
        ("--http nonsense", "nonsense"),
        ("--http unix:http.sock", "HTTP needs HOST:PORT"),
        ("--http {0} --grpc {0}", "--http has the same address"),
    ],
)
def test_it_refuses_what_would_not_start(folder, flags, complaint):
    flags = flags.format(f"{HOST}:{free_ports(1)[0]}").split()
    flags = ["--http", f"{HOST}:0", "--grpc", f"{HOST}:0", "--cluster", "good.yaml", *flags]
    done = run(*flags, "--check-config", cwd=folder)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
    assert run(*flags, cwd=folder).returncode in (1, 2)
