"""Every way to reach and log in to a real API server. Only a snugd that got in turns ready."""

import base64
import contextlib
import json
import os
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness.controlplane import SERVER_NAME, kubeconfig
from harness.machines import NVSWITCH_8
from harness.objects import node, pod
from harness.proxy import Proxy, is_binding
from harness.support import HOST, wait_for

EVERYTHING = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
V1 = "client.authentication.k8s.io/v1"


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


@pytest.fixture
def config(cluster, tmp_path):
    """Writes a kubeconfig for this user; a cluster field given as None is left out."""

    def write(user=None, **fields):
        entry = {"server": cluster.url, "certificate-authority": str(cluster.ca_file)}
        entry.update({key.replace("_", "-"): value for key, value in fields.items()})
        entry = {key: value for key, value in entry.items() if value is not None}
        path = tmp_path / "kubeconfig"
        path.write_text(yaml.safe_dump(kubeconfig(entry, user or {"token": cluster.token})))
        return path

    return write


@pytest.fixture
def plugin(tmp_path):
    """An exec entry whose plugin answers with `status`, and notes each request in asked.jsonl."""

    def write(status, version=V1, **fields):
        answer = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        (tmp_path / "answer.json").write_text(json.dumps(answer))
        script = tmp_path / "plugin"
        script.write_text(
            f"#!{sys.executable}\n"
            "import os, sys\n"
            "print(os.environ['KUBERNETES_EXEC_INFO'], file=open(os.environ['NOTES'], 'a'))\n"
            "print(open(sys.argv[1]).read())\n"
        )
        script.chmod(0o700)
        entry = {
            "apiVersion": version,
            "command": "./plugin",
            "args": [str(tmp_path / "answer.json")],
            "env": [{"name": "NOTES", "value": str(tmp_path / "asked.jsonl")}],
        }
        return {"exec": {**entry, **fields}}

    return write


def asked(tmp_path):
    return [json.loads(line) for line in (tmp_path / "asked.jsonl").read_text().splitlines()]


def assert_binds(cluster, daemon):
    """Both the watches' connections and the one for writes get in."""
    cluster.api.create(node("n", NVSWITCH_8))
    created = cluster.api.create(pod("p", 1))
    wait_for(lambda: daemon.fits(created, ["n"]), "the node")
    assert not daemon.bind(created, "n").get("Error")
    assert cluster.api.pod("p")["spec"]["nodeName"] == "n"


def assert_stays_out(daemon, complaint):
    wait_for(lambda: daemon.records(complaint), f"a log line with {complaint!r}")
    assert not daemon.is_ready()


def test_a_token_and_embedded_authority(cluster, config, snugd):
    path = config(certificate_authority=None, certificate_authority_data=encoded(cluster.ca_file))
    daemon = snugd("--kubeconfig", path)
    assert_binds(cluster, daemon)
    assert cluster.token not in daemon.log()


def test_files_are_relative_to_the_kubeconfig(cluster, config, snugd, tmp_path):
    certificate, key = cluster.client_certificate("snug")
    for source, name in ((certificate, "me.crt"), (key, "me.key"), (cluster.ca_file, "ca.crt")):
        shutil.copy(source, tmp_path / name)
    user = {"client-certificate": "me.crt", "client-key": "me.key"}
    assert_binds(cluster, snugd("--kubeconfig", config(user, certificate_authority="ca.crt")))


def test_an_embedded_client_certificate(cluster, config, snugd):
    certificate, key = cluster.client_certificate("snug")
    user = {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
    assert_binds(cluster, snugd("--kubeconfig", config(user)))


def test_merged_files_and_a_chosen_context(cluster, config, snugd, tmp_path):
    mine = tmp_path / "mine"
    contexts = [{"name": "mine", "context": {"cluster": "test", "user": "me"}}]
    users = [{"name": "me", "user": {"token": cluster.token}}]
    mine.write_text(yaml.safe_dump({"contexts": contexts, "users": users}))
    paths = f"{mine}:{config({'token': 'wrong'})}"
    assert_binds(cluster, snugd("--kubeconfig", paths, "--context", "mine"))


@pytest.mark.parametrize("host", [HOST, "::1"])
def test_in_cluster(cluster, snugd, tmp_path, host):
    try:
        proxy = Proxy(cluster, host)
    except OSError:
        pytest.skip(f"this machine has no {host}")
    (tmp_path / "token").write_text(cluster.service_account_token("snug", EVERYTHING))
    shutil.copy(cluster.ca_file, tmp_path / "ca.crt")
    env = {
        "KUBERNETES_SERVICE_HOST": host,
        "KUBERNETES_SERVICE_PORT": str(proxy.port),
        "SNUG_SERVICE_ACCOUNT_DIR": str(tmp_path),
    }
    with contextlib.closing(proxy):
        assert_binds(cluster, snugd(env=env))


def test_a_rotated_token_is_read_after_a_401(cluster, proxy, config, snugd, tmp_path):
    old = cluster.service_account_token("snug", EVERYTHING)
    (tmp_path / "token").write_text(old + "\n")
    daemon = snugd("--kubeconfig", config({"tokenFile": "token"}, server=proxy.url))
    (tmp_path / "token").write_text(cluster.token + "\n")
    proxy.refuse(lambda r: is_binding(r) and old in r.headers["authorization"], 401, times=None)
    assert_binds(cluster, daemon)
    sent = [request.headers["authorization"] for request in proxy.seen(is_binding)]
    assert sent == [f"Bearer {old}", f"Bearer {cluster.token}"]


def test_a_wrong_token_is_reported_and_can_be_mended(config, cluster, snugd, tmp_path):
    (tmp_path / "token").write_text("a-wrong-token")
    daemon = snugd("--kubeconfig", config({"tokenFile": "token"}), wait=False)
    assert_stays_out(daemon, "401: Unauthorized")
    (tmp_path / "token").write_text(cluster.token)
    daemon.wait_until_ready()
    assert "a-wrong-token" not in daemon.log()


@pytest.mark.parametrize("version", [V1, f"{V1}beta1"])
def test_a_plugins_token(cluster, config, plugin, snugd, tmp_path, version):
    daemon = snugd("--kubeconfig", config(plugin({"token": cluster.token}, version)))
    assert_binds(cluster, daemon)
    request = {"apiVersion": version, "kind": "ExecCredential", "spec": {"interactive": False}}
    assert asked(tmp_path) == [request]


def test_a_plugins_certificate_and_cluster_info(cluster, config, plugin, snugd, tmp_path):
    certificate, key = cluster.client_certificate("snug")
    status = {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}
    settings = {"audience": 'a "b"', "zones": [1, True, None]}
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": settings}]
    path = config(plugin(status, provideClusterInfo=True), extensions=extensions)
    assert_binds(cluster, snugd("--kubeconfig", path))
    info = asked(tmp_path)[0]["spec"]["cluster"]
    assert (info["server"], info["config"]) == (cluster.url, settings)
    authority = base64.b64decode(info["certificate-authority-data"])
    assert authority.strip() == cluster.ca_file.read_bytes().strip()


def test_an_expired_token_is_renewed_without_a_401(cluster, proxy, config, plugin, snugd):
    old = cluster.service_account_token("snug", EVERYTHING)
    user = plugin({"token": old, "expirationTimestamp": "2020-01-01T00:00:00Z"})
    snugd("--kubeconfig", config(user, server=proxy.url))
    plugin({"token": cluster.token})

    def renewed():
        proxy.cut_watches("nodes")
        return proxy.seen(lambda request: cluster.token in request.headers["authorization"])

    wait_for(renewed, "the new token")
    assert not proxy.seen(lambda request: request.status == 401)


def test_a_missing_plugin_gives_its_install_hint(config, plugin, snugd):
    path = config(plugin({}, command="./absent", installHint="Install the login tool."))
    assert_stays_out(snugd("--kubeconfig", path, wait=False), "Install the login tool.")


def test_a_hung_plugin_does_not_hold_up_shutdown(config, snugd, tmp_path):
    script = f"touch {tmp_path / 'running'}; sleep 600"
    user = {"exec": {"apiVersion": V1, "command": "sh", "args": ["-c", script]}}
    daemon = snugd("--kubeconfig", config(user), wait=False)
    wait_for((tmp_path / "running").exists, "the plugin")
    daemon.stop()


def test_impersonation_limits_snugd_to_the_other_user(cluster, config, snugd):
    user = {"token": cluster.token, "as": "nobody", "as-user-extra": {"a.test/b": ["c"]}}
    daemon = snugd("--kubeconfig", config(user), wait=False)
    assert_stays_out(daemon, r"User \"nobody\" cannot list")
    path = config({**user, "as-groups": ["system:masters"]})
    assert_binds(cluster, snugd("--kubeconfig", path))


def test_the_servers_name_is_verified(cluster, config, snugd):
    unlisted = f"https://localhost:{cluster.port}"
    daemon = snugd("--kubeconfig", config(server=unlisted), wait=False)
    assert_stays_out(daemon, "target host name")
    path = config(server=unlisted, tls_server_name=SERVER_NAME)
    assert_binds(cluster, snugd("--kubeconfig", path))


def test_the_servers_authority_is_verified(cluster, config, snugd):
    daemon = snugd("--kubeconfig", config(certificate_authority=None), wait=False)
    assert_stays_out(daemon, "certificate")
    path = config(certificate_authority=None, insecure_skip_tls_verify=True)
    assert_binds(cluster, snugd("--kubeconfig", path))


def test_a_server_url_with_a_path(cluster, proxy, config, snugd):
    proxy.prefix = "/k8s/clusters/c-1"
    assert_binds(cluster, snugd("--kubeconfig", config(server=f"{proxy.url}{proxy.prefix}/")))
    assert all(request.path.startswith(f"{proxy.prefix}/api") for request in proxy.requests)


@contextlib.contextmanager
def tunnel(port):
    """An HTTP proxy that joins every CONNECT to this port. Gives its URL and what was asked."""
    targets = []

    def copy(source, sink):
        with contextlib.suppress(OSError), source:
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def serve():
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                targets.append(client.recv(65536).split(b" HTTP")[0].decode())
                server = socket.create_connection((HOST, port))
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://{HOST}:{listener.getsockname()[1]}", targets
        listener.shutdown(socket.SHUT_RDWR)


def test_proxy_url_and_one_connection_for_all_binds(cluster, config, snugd):
    with tunnel(cluster.port) as (url, targets):
        daemon = snugd("--kubeconfig", config(proxy_url=url))
        assert_binds(cluster, daemon)
        assert set(targets) == {f"CONNECT {HOST}:{cluster.port}"}

        connections = len(targets)
        pods = [cluster.api.create(pod(f"p{i}")) for i in range(32)]
        with ThreadPoolExecutor(16) as pool:
            replies = list(pool.map(lambda created: daemon.bind(created, "n"), pods))
        assert not any(reply.get("Error") for reply in replies)
        assert len(targets) == connections


def test_the_environments_proxy_is_used_where_kubectl_would_use_it(cluster, config, snugd):
    # libcurl takes this name to loopback by itself, yet it is not exempt as "localhost" is.
    address = f"api.corp.localhost:{cluster.port}"
    path = config(server=f"https://{address}", tls_server_name=SERVER_NAME)
    unset = {name: "" for name in os.environ if name.lower().endswith("_proxy")}
    for variable, exempt, is_used in [
        ("HTTPS_PROXY", "api.corp.localhost:1", True),
        ("HTTPS_PROXY", "*.corp.localhost", False),
        ("HTTPS_PROXY", address, False),
        ("ALL_PROXY", "", False),
    ]:
        with tunnel(cluster.port) as (url, targets):
            snugd("--kubeconfig", path, env={**unset, variable: url, "NO_PROXY": exempt}).stop()
            assert set(targets) == ({f"CONNECT {address}"} if is_used else set()), exempt


def test_a_key_of_another_certificate_stops_the_start(cluster, config, snugd):
    certificate, _ = cluster.client_certificate("a")
    _, key = cluster.client_certificate("b")
    path = config({"client-certificate": str(certificate), "client-key": str(key)})
    daemon = snugd("--kubeconfig", path, wait=False)
    assert daemon.wait_for_exit() in (1, 2)
    assert f"{path}:" in daemon.log()
    assert "users[0].user.client-key: the key does not belong" in daemon.log()


def test_without_any_cluster_it_says_what_to_give(snugd):
    daemon = snugd(wait=False)
    assert daemon.wait_for_exit() in (1, 2)
    assert "--kubeconfig" in daemon.log()
