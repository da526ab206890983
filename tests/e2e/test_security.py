"""What a pod's author can write, and what snugd lets out."""

import contextlib
import http.server
import json
import re
import secrets
import ssl
import threading

import pytest
import yaml

from harness.api import Api, refusal
from harness.audit import wait_for_metric
from harness.controlplane import SHIPPED_SCHEDULER_CONFIG, kubeconfig
from harness.machines import BRIDGED_PAIRS_8, NVSWITCH_8
from harness.objects import GPUS, REQUIRE, gpus_of, holder, node, pod, write_cluster
from harness.pki import Authority
from harness.support import HOST, ROOT, wait_for

PODS = "/api/v1/namespaces/default/pods"
RESERVED = [
    GPUS,
    *(f"snug.scheduler/{key}" for key in ("hold", "fence", "gang-plan", "gang-commit")),
]
EVERYTHING_IN_CORE = [{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]
HOSTILE = 'a"} 1\n{"msg":"forged"}\x1b[2J\x9b\u202e%s%n\\'
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e]")


def books(daemon):
    (listed,) = daemon.post("/v1/nodes", {})["nodes"]
    return {each["pod"]: (each["gpus"], each["basis"]) for each in listed["holders"]}


def test_a_forged_annotation_displaces_nobody_even_after_a_restart(cluster, snugd):
    api = cluster.api
    api.create(node("n1", NVSWITCH_8))
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    honest = daemon.bind(api.create(pod("honest", 2)), "n1")["GPUs"]
    # Its name puts it first in the API server's list.
    api.create(holder("a-forger", "n1", honest))
    wait_for_metric(daemon, "snug_gpus_free", 4)
    want = {"default/honest": (honest, "predicted"), "default/a-forger": ([2, 3], "assumed")}
    assert books(daemon) == want
    daemon.restart(crash=True)
    assert books(daemon) == want


@pytest.fixture
def author(cluster):
    """Somebody who may do anything to pods, under the shipped policy."""
    for shipped in yaml.safe_load_all((ROOT / "deploy" / "annotation-policy.yaml").read_text()):
        if shipped["kind"] == "ClusterRoleBinding":
            shipped["subjects"][0].update(name="keeper", namespace="default")
        cluster.api.create(shipped)
    token = cluster.service_account_token("author", EVERYTHING_IN_CORE)
    with contextlib.closing(Api(cluster.port, token, cluster.ca_file)) as client:
        probe = holder("probe", "n1", [0])
        wait_for(
            lambda: "only snugd" in refusal(client.request, "POST", f"{PODS}?dryRun=All", probe),
            "the policy to take effect",
        )
        yield client


def test_the_policy_reserves_the_annotations_for_snugd(cluster, author, snugd):
    cluster.api.create(node("n1", NVSWITCH_8))
    pending = author.create(pod("p", 2, "nvlink"))
    for key in RESERVED:
        metadata = {"name": "p", "annotations": {key: "0,1"}}
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata}
        binding["target"] = {"kind": "Node", "name": "n1"}
        for attempt in [
            (author.create, pod("new", 2, annotations={key: "0,1"})),
            (author.patch, f"{PODS}/p", {"metadata": metadata}),
            (author.patch, f"{PODS}/p/status", {"metadata": metadata}),
            (author.post, f"{PODS}/p/binding", binding),
            (author.post, "/api/v1/namespaces/default/bindings", binding),
        ]:
            assert f"only snugd may set, change or remove {key}" in refusal(*attempt), attempt

    reads = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    token = cluster.service_account_token("keeper", EVERYTHING_IN_CORE + reads)
    daemon = snugd("--kubeconfig", cluster.write_kubeconfig(token=token))
    assert daemon.bind(pending, "n1")["Error"] == ""
    assert {RESERVED[0], RESERVED[2]} <= author.pod("p")["metadata"]["annotations"].keys()
    for value in ("6,7", None):
        edit = {"metadata": {"annotations": {GPUS: value}}}
        assert "only snugd" in refusal(author.patch, f"{PODS}/p", edit)

    edited = author.patch(f"{PODS}/p", {"metadata": {"annotations": {REQUIRE: "numa"}}})
    assert len(gpus_of(edited)) == 2
    author.patch(f"{PODS}/p/status", {"status": {"phase": "Running"}})
    author.create(pod("plain"))
    author.post(f"{PODS}/plain/binding", {**binding, "metadata": {"name": "plain"}})


class Gateway(http.server.BaseHTTPRequestHandler):
    """Refuses everybody, and quotes what they showed."""

    def do_GET(self):
        quote = f"no entry with {self.headers['Authorization']}"
        body = json.dumps({"kind": "Status", "apiVersion": "v1", "message": quote}).encode()
        self.send_response(401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_a_token_that_the_server_quotes_is_not_logged(snugd, tmp_path):
    authority, token = Authority(tmp_path, "ours"), secrets.token_hex(16)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.issue("gateway"))
    with http.server.ThreadingHTTPServer((HOST, 0), Gateway) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        entry = {"server": f"https://{HOST}:{server.server_port}"}
        entry["certificate-authority"] = str(authority.file)
        path = tmp_path / "kubeconfig"
        path.write_text(yaml.safe_dump(kubeconfig(entry, {"token": token})))
        daemon = snugd("--kubeconfig", path, "--log-level", "debug", wait=False)
        wait_for(lambda: daemon.records("no entry with Bearer"), "the refusal")
        daemon.stop()
        server.shutdown()
    assert token not in daemon.log()


def test_a_token_in_a_broken_kubeconfig_is_not_logged(snugd, tmp_path):
    token = secrets.token_hex(100)
    whole = yaml.safe_dump(kubeconfig({"server": "https://SERVER"}, {"token": "TOKEN"}))
    path = tmp_path / "kubeconfig"
    for old, new in [
        ("token: TOKEN", 'token: "TOKEN'),
        ("token: TOKEN", "token: TOKEN: x"),
        ("token: TOKEN", "token:TOKEN"),
        ("token: TOKEN", "token: [TOKEN]"),
        ("token: TOKEN", r'token: "TOKEN\nx"'),
        ("token: TOKEN", "tokenFile: TOKEN"),
        ("token: TOKEN", "client-key: TOKEN"),
        ("token: TOKEN", "client-key-data: TOKEN!"),
        ("SERVER", "me:TOKEN@SERVER"),
    ]:
        path.write_text(
            whole.replace(old, new).replace("TOKEN", token).replace("SERVER", f"{HOST}:0")
        )
        failed = snugd("--kubeconfig", path, "--log-level", "debug", wait=False)
        assert failed.wait_for_exit() != 0, new
        assert "kubeconfig:" in failed.log(), new
        assert token[:16] not in failed.log(), new


def test_text_from_objects_stays_text_in_logs_metrics_and_reasons(snugd, tmp_path):
    odd = node(HOSTILE, NVSWITCH_8, annotations={"snug.scheduler/topology": HOSTILE})
    daemon = snugd("--cluster", write_cluster(tmp_path / "cluster.yaml", odd), "--log-level=debug")
    asking = pod("p", 2, HOSTILE, uid="p")
    (reason,) = daemon.filter(asking, [HOSTILE])["FailedAndUnresolvableNodes"].values()
    assert r"\x0a" in reason
    assert not UNSAFE.search(reason)
    assert daemon.bind(pod(HOSTILE), HOSTILE)["Error"]

    assert [record["pod"] for record in daemon.records("not bound")] == [HOSTILE]
    lines = daemon.log().split("\n")[:-1]
    assert all(json.loads(line)["msg"] != "forged" for line in lines)
    assert not any(re.search("[\x00-\x1f\x7f-\x9f]", line) for line in lines)
    series = re.compile(r'# (HELP|TYPE) .*|snug_\w+(\{(\w+="[\w./+-]*",?)+\})? [-+.\de]+')
    metrics = daemon.request("GET", "/metrics")[1].decode()
    assert [line for line in metrics.splitlines() if not series.fullmatch(line)] == []


def test_text_from_objects_stays_text_in_events(cluster, snugd):
    api = cluster.api
    api.create(
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": "high"},
            "value": 9,
        }
    )
    api.create(node("n1", BRIDGED_PAIRS_8))
    api.create(holder("foreign", "n1", range(8), spec={"schedulerName": HOSTILE}))
    daemon = snugd("--kubeconfig", cluster.kubeconfig)
    cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)
    api.create(pod("urgent", 8, spec={"priorityClassName": "high"}))

    def messages():
        events = api.get("/api/v1/events")["items"]
        return [event["message"] for event in events if event["reason"] == "PreemptionBlocked"]

    message = wait_for(messages, "an Event")[0]
    assert r'\x0a{"msg":"forged"}\x1b[2J\u009b\u202e%s%n' in message
    assert not UNSAFE.search(message)
