"""The admission webhook: by itself, and behind the real API server with two schedulers."""

import base64
import contextlib
import http.client
import json
import subprocess

import pytest

from harness import claims
from harness.api import ApiError
from harness.audit import metric, taken_gpus
from harness.machines import NVSWITCH_8
from harness.objects import GPU, REQUIRE, gpus_of, node, pod, write_cluster
from harness.pki import Authority, Secret
from harness.support import HOST, ROOT, free_ports, snug_program, wait_for

ROUTE = {"snug.scheduler/route": "enabled"}
SHARE = "snug.scheduler/gpu-percent"


class Hook:
    def __init__(self, folder):
        (self.port,) = free_ports(1)
        self.authority = Authority(folder, "ours")
        self.secret = Secret(folder / "tls", self.authority.issue("snugd"), self.authority)
        self.flags = ["--admission", f"{HOST}:{self.port}", *self.secret.flags[:4]]

    def request(self, body, method="POST", path="/mutate", identity=None):
        context = self.authority.client(identity)
        connection = http.client.HTTPSConnection(HOST, self.port, timeout=60, context=context)
        with contextlib.closing(connection):
            connection.request(method, path, json.dumps(body))
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def review(self, obj, path="/mutate", identity=None, **request):
        """The response for a new object. Nothing is ever denied."""
        uid = 'a "quoted" uid'
        kind = {"group": "", "version": "v1", "kind": obj["kind"]}
        request = {"uid": uid, "operation": "CREATE", "kind": kind, "object": obj, **request}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        status, reply = self.request({**review, "request": request}, path=path, identity=identity)
        response = reply.pop("response")
        assert (status, reply, response["uid"], response["allowed"]) == (200, review, uid, True)
        return response

    def patch(self, obj, identity=None, **request):
        """The JSON Patch for a new object, or None."""
        response = self.review(obj, identity=identity, **request)
        return json.loads(base64.b64decode(response["patch"])) if "patch" in response else None

    def configuration(self):
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
        webhook = {
            "name": "route.snug.scheduler",
            "clientConfig": {
                "url": f"https://{HOST}:{self.port}/mutate",
                "caBundle": base64.b64encode(self.authority.file.read_bytes()).decode(),
            },
            "rules": [{**rule, "operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": ROUTE},
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "route"},
            "webhooks": [webhook],
        }


@pytest.fixture
def hook(tmp_path):
    return Hook(tmp_path)


@pytest.fixture
def files(tmp_path):
    return "--cluster", write_cluster(tmp_path / "cluster.yaml", node("n1"))


def to(scheduler):
    return [{"op": "add", "path": "/spec/schedulerName", "value": scheduler}]


def asking(where="containers", side="limits", amounts=None, **spec):
    container = {"name": "second", "image": "none", "resources": {side: amounts or {GPU: "1"}}}
    made = pod("p", spec=spec)
    made["spec"].setdefault(where, []).append(container)
    return made


def test_a_pod_is_routed_unless_its_claims_are_known_to_be_for_other_devices(snugd, hook, tmp_path):
    drivers = {"gpu": claims.GPU_DRIVER, "nic": claims.NIC_DRIVER, "channel": claims.DOMAIN_DRIVER}
    templates = [claims.template(name, claims.request(each)) for name, each in drivers.items()]
    path = write_cluster(tmp_path / "cluster.yaml", node("n1"), *claims.classes(), *templates)
    snugd("--cluster", path, *hook.flags)
    for names in (["gpu"], ["channel", "gpu"], ["missing"], ["=missing"]):
        made = claims.claimant("p", *names, require="nvlink")
        assert hook.patch(made) == to("snug") and "warnings" not in hook.review(made), names
    assert hook.patch(claims.claimant("p", "nic", "channel")) is None


def test_only_an_unbound_gpu_pod_of_the_default_scheduler_is_routed(snugd, hook, files):
    daemon = snugd(*files, *hook.flags)
    cases = {
        "routed": [
            asking(),
            asking(schedulerName="default-scheduler"),
            asking(schedulerName="gke.io/optimize-utilization-scheduler"),
            asking(side="requests"),
            asking("initContainers"),
            asking(amounts={SHARE: "25"}),
            asking(amounts={"cpu": "1", "amd.com/gpu": 2}),
            asking(fieldOfTomorrow=[1], tolerations="odd"),
        ],
        "no_gpus": [
            pod("p"),
            asking(amounts={GPU: "0"}),
            asking(amounts={GPU: {}}),
            asking(amounts=[GPU]),
            asking(amounts={"nvidia.com/mig-1g.10gb": "1"}),
            {"kind": "Pod"},
        ],
        "bound": [asking(nodeName="n")],
        "named": [asking(schedulerName="snug")],
        "other_scheduler": [asking(schedulerName="volcano")],
    }
    for result, pods in cases.items():
        for each in pods:
            assert hook.patch(each) == (to("snug") if result == "routed" else None), each
        assert metric(daemon, f'snug_admissions_total{{result="{result}"}}') == len(pods)

    assert hook.patch(asking(), operation="UPDATE") is None
    assert hook.patch(asking(), subResource="ephemeralcontainers") is None
    assert hook.patch({**asking(), "kind": "InferenceService"}) is None
    assert hook.patch(asking(), dryRun=True) == to("snug")
    assert metric(daemon, 'snug_admissions_total{result="routed"}') == len(cases["routed"])


def test_both_routes_warn_of_what_will_have_no_effect(snugd, hook, files):
    snugd(*files, *hook.flags)

    def warnings(obj, **request):
        mutated, validated = (
            hook.review(obj, path, **request) for path in ("/mutate", "/validate")
        )
        assert "patch" not in validated
        return mutated.get("warnings", []), validated.get("warnings", [])

    assert warnings(pod("p", 2, "nvlink", spec={"schedulerName": "snug"})) == ([], [])
    after_routing, (unrouted,) = warnings(pod("p", 2, "nvlink"))
    assert (after_routing, "set schedulerName: snug" in unrouted) == ([], True)

    misspelt = pod("p", 2, annotations={f"{REQUIRE}s": "nvlink", 'snug.scheduler/"\n': ""})
    first, second = warnings(misspelt)
    assert first == second
    assert [each.split("]")[0].split("/")[1] for each in first] == ["requires", '"\\x0a']
    assert hook.patch(misspelt) == to("snug")
    assert warnings(misspelt, operation="UPDATE") == ([], [])
    assert warnings({"kind": "Pod"}) == warnings(asking(tolerations="odd")) == ([], [])


def test_the_port_serves_only_the_webhooks_to_anyone_under_tls(snugd, hook, files, tmp_path):
    flags = ("--tls-client-ca", hook.secret.ca, "--scheduler-name", "gpus.example.com")
    daemon = snugd(*files, *hook.flags, *flags)
    stranger = Authority(tmp_path, "theirs").issue("kube-apiserver")
    assert hook.patch(asking()) == hook.patch(asking(), stranger) == to("gpus.example.com")
    for method, path in [("POST", "/bind"), ("POST", "/filter"), ("GET", "/metrics")]:
        assert hook.request({}, method, path)[0] == 404
    assert daemon.under_tls(hook.authority).request("POST", "/mutate", b"{}")[0] == 404
    with contextlib.closing(http.client.HTTPConnection(HOST, hook.port, timeout=60)) as plain:
        plain.request("POST", "/mutate", "{}")
        assert plain.getresponse().status == 403

    for body, complaint in [
        ([], "apiVersion: found"),
        ({"apiVersion": "admission.k8s.io/v1beta1"}, "expected an AdmissionReview of"),
        ({"apiVersion": "admission.k8s.io/v1"}, "request.uid: it is missing"),
    ]:
        status, reply = hook.request(body)
        assert status == 400
        assert complaint in reply["error"]

    hook.authority = Authority(tmp_path, "next")
    hook.secret.update(hook.authority.issue("snugd"), hook.authority)
    assert hook.patch(asking()) == to("gpus.example.com")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (
            ["--admission", f"{HOST}:0"],
            "--admission: the API server calls a webhook only under TLS",
        ),
        (["--scheduler-name", "My Scheduler"], "--scheduler-name: "),
    ],
)
def test_bad_settings_are_named(files, flags, complaint):
    command = [snug_program("snugd"), "--http", f"{HOST}:0", "--grpc", f"{HOST}:0", *files, *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 2
    assert complaint in done.stderr


def test_it_answers_before_the_cluster_is_read(snugd, hook, cluster):
    nobody = cluster.write_kubeconfig(token=cluster.service_account_token("nobody", []))
    daemon = snugd("--kubeconfig", nobody, *hook.flags, wait=False)
    wait_for(lambda: daemon.records('"admission"'), "the webhook to listen")
    assert hook.patch(asking()) == to("snug")
    assert not daemon.is_ready()


def would_get(cluster, made):
    """The scheduler that the API server would give the pod, or None if it would refuse it."""
    path = f"/api/v1/namespaces/{made['metadata']['namespace']}/pods?dryRun=All"
    with contextlib.suppress(ApiError):
        return json.loads(cluster.api.request("POST", path, made))["spec"]["schedulerName"]
    return None


def route(cluster, hook):
    """Opts the namespace `routed` in, and waits until the API server calls the webhook."""
    cluster.ensure_namespace("routed")
    cluster.api.patch("/api/v1/namespaces/routed", {"metadata": {"labels": ROUTE}})
    cluster.api.create(hook.configuration())
    probe = pod("probe", 1, namespace="routed")
    wait_for(lambda: would_get(cluster, probe) == "snug", "the webhook to be called")


def test_namespaces_opt_in_and_it_fails_open(snugd, hook, files, cluster):
    daemon = snugd(*files, *hook.flags)
    route(cluster, hook)

    def scheduler_of(name, gpus, namespace):
        return cluster.api.create(pod(name, gpus, namespace=namespace))["spec"]["schedulerName"]

    assert scheduler_of("in", 1, "routed") == "snug"
    assert scheduler_of("cpu", 0, "routed") == "default-scheduler"
    assert scheduler_of("out", 1, "default") == "default-scheduler"
    daemon.kill()
    assert scheduler_of("meanwhile", 1, "routed") == "default-scheduler"
    failures = 'apiserver_admission_webhook_fail_open_count{name="route.snug.scheduler"'
    assert failures in cluster.api.request("GET", "/metrics").decode()
    assert failures in (ROOT / "deploy" / "monitoring" / "alerts.yaml").read_text()
    daemon.start()
    assert scheduler_of("afterwards", 1, "routed") == "snug"


def test_with_two_schedulers_an_8_gpu_pod_displaces_the_placeholder(snugd, hook, cluster):
    """No manifest here names a scheduler."""
    api = cluster.api
    config = ROOT / "deploy" / "snugd.yaml"
    daemon = snugd("--config", config, "--kubeconfig", cluster.kubeconfig, *hook.flags)
    extender = daemon.extender(("filter", "prioritize", "preempt", "bind"))
    extender["urlPrefix"] = f"https://{daemon.http_address}"
    extender |= {"enableHTTPS": True, "tlsConfig": {"caFile": str(hook.authority.file)}}
    cluster.start_scheduler()
    cluster.start_scheduler({"profiles": [{"schedulerName": "snug"}], "extenders": [extender]})
    cluster.start_controller_manager(["daemonset"])
    route(cluster, hook)
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    api.create({**kind, "metadata": {"name": "filler"}, "value": -10})
    spec = {"priorityClassName": "filler", "terminationGracePeriodSeconds": 0}
    filler, labels = pod("x", 8, namespace="routed", spec=spec), {"app": "placeholder"}
    wait_for(lambda: would_get(cluster, filler), "admission to see the class")
    api.create(node("n", NVSWITCH_8))
    template = {"metadata": {"labels": labels}, "spec": filler["spec"]}
    api.create(
        {
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"name": "placeholder", "namespace": "routed"},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        }
    )

    def placeholder(test):
        pods = (each for each in api.pods() if each["metadata"].get("ownerReferences"))
        return next(filter(test, pods), None)

    def is_bound(each):
        return each["spec"].get("nodeName")

    def was_refused(each):
        return any(c.get("reason") == "Unschedulable" for c in each["status"].get("conditions", []))

    def bound(name):
        wait_for(lambda: is_bound(api.pod(name, "routed")), f"{name} to be bound", 60)
        return api.pod(name, "routed")

    first = wait_for(lambda: placeholder(is_bound), "the placeholder to be bound", 60)
    assert (first["spec"]["schedulerName"], gpus_of(first)) == ("snug", list(range(8)))

    api.create(pod("big", 8, "nvlink", namespace="routed"))
    api.create(pod("cpu", namespace="routed"))
    assert gpus_of(bound("big")) == list(range(8))
    assert bound("cpu")["spec"]["schedulerName"] == "default-scheduler"
    second = wait_for(lambda: placeholder(was_refused), "the replacement to be refused", 60)
    assert second["metadata"]["uid"] != first["metadata"]["uid"]
    assert placeholder(is_bound) is None
    assert metric(daemon, 'snug_preempts_total{result="victims"}') == 1

    api.delete_pod("big", "routed")
    assert gpus_of(bound(second["metadata"]["name"])) == list(range(8))
    gpu_pods = [each for each in api.pods() if each["metadata"]["name"] != "cpu"]
    assert taken_gpus(gpu_pods, {"n": NVSWITCH_8}) == {"n": set(range(8))}
