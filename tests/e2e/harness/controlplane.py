"""A throwaway Kubernetes control plane on the loopback interface.

    with control_plane() as cluster:
        cluster.api.create(node("n1", NVSWITCH_8))
        cluster.start_scheduler_from(SHIPPED_SCHEDULER_CONFIG, daemon.http_port)
        cluster.api.create(pod("p", gpus=2))

There is no kubelet: bound pods stay Pending until their status is patched, and a graceful
deletion ends only with Api.delete_pod().
"""

import contextlib
import json
import secrets
import subprocess
import tempfile
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from harness.api import Api, ApiError, object_path, refusal
from harness.objects import GPUS
from harness.support import HOST, ROOT, Json, as_account, find_tool, free_ports, wait_for

PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler")
SHIPPED_SCHEDULER_CONFIG = ROOT / "deploy" / "scheduler-config.yaml"
SERVER_NAME = "kubernetes.test"  # in the serving certificate, beside the loopback addresses
_POD_AUTHOR = (
    "system:serviceaccount:kube-system:replicaset-controller"  # may create pods, as shipped
)


def kubeconfig(cluster: Json, user: Json) -> Json:
    """A kubeconfig with one context."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    }


def _openssl(*arguments: str | Path) -> None:
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)


@dataclass
class Component:
    """One running program of the control plane."""

    process: subprocess.Popen[bytes]
    port: int
    log: Path

    def stop(self) -> None:
        self.process.kill()  # no state is worth a graceful shutdown
        self.process.wait()


class ControlPlane:
    """etcd and kube-apiserver, and on request the scheduler and controllers."""

    _addresses: Sequence[str] = (HOST, "::1")  # in the serving certificate
    _network_flags: Sequence[str] = (
        f"--advertise-address={HOST}",
        "--endpoint-reconciler-type=none",
    )
    # Each of these leaves work for a controller that does not run here.
    _disabled_admission = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection"

    def __init__(
        self, directory: Path, cleanup: contextlib.ExitStack, scheduler_flags: Sequence[str] = ()
    ) -> None:
        self.directory = directory
        self.ca_file = directory / "tls.crt"  # self-signed, and the authority for clients too
        self.key_file = directory / "tls.key"
        self.token = secrets.token_hex(16)
        self._cleanup = cleanup
        self._author_token = secrets.token_hex(16)
        self._scheduler_flags = scheduler_flags
        self._schedulers: list[Component] = []
        self._extras: list[Component] = []  # whatever else a test has started
        self._accounts: Mapping[str, str] = {}

        self.port, self.etcd_port, peer_port = free_ports(3)
        self.url = f"https://{HOST}:{self.port}"
        self._write_credentials()
        self.kubeconfig = self.write_kubeconfig()
        self.api = Api(self.port, self.token, self.ca_file)
        cleanup.callback(self.api.close)
        self._author = Api(self.port, self._author_token, self.ca_file)
        cleanup.callback(self._author.close)
        self._start_etcd(peer_port)
        self.start_api_server()

    def start_api_server(self, *more_flags: str) -> None:
        flags = [
            *more_flags,
            f"--etcd-servers=http://{HOST}:{self.etcd_port}",
            *self._network_flags,
            f"--token-auth-file={self.directory / 'tokens.csv'}",
            f"--client-ca-file={self.ca_file}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self.key_file}",
            f"--service-account-signing-key-file={self.key_file}",
            "--allow-privileged",
            "--feature-gates=DRAExtendedResource=true",
            "--service-cluster-ip-range=10.96.0.0/24",
            f"--disable-admission-plugins={self._disabled_admission}",
        ]
        ready = ["/readyz", "/api/v1/namespaces/default"]
        self.api_server = self._serve("kube-apiserver", self.port, ready, flags)

    def stop_api_server(self) -> None:
        """Kill it. etcd keeps the cluster for start_api_server()."""
        self.api_server.stop()
        self.api.close()
        self._author.close()

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def start_scheduler(
        self, config: Json | None = None, flags: Sequence[str] = (), program: Path | None = None
    ) -> Component:
        """Start kube-scheduler with these KubeSchedulerConfiguration fields, and wait for it.

        Unless they say otherwise, leader election is off and the client's rate limit is raised.
        `program` stands in for kube-scheduler.
        """
        config = config or {}
        defaults = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
        }
        connection = {"qps": 5000, "burst": 5000, **config.get("clientConnection", {})}
        config = {**defaults, **config, "clientConnection": connection}
        return self._start_scheduler(config, flags, program)

    def start_scheduler_from(
        self, path: Path, extender_port: int, flags: Sequence[str] = ()
    ) -> Component:
        """Start kube-scheduler from a file, changing only its kubeconfig and extenders' port."""
        config = yaml.safe_load(path.read_text())
        for extender in config.get("extenders", []):
            url = urllib.parse.urlsplit(extender["urlPrefix"])
            if url.hostname not in (HOST, "localhost"):
                raise ValueError(f"{path}: {extender['urlPrefix']} is not on loopback")
            extender["urlPrefix"] = url._replace(netloc=f"{url.hostname}:{extender_port}").geturl()
        return self._start_scheduler(config, flags)

    def start_controller_manager(self, controllers: Sequence[str]) -> Component:
        """Start kube-controller-manager with only these controllers, such as "daemonset"."""
        flags = [
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            "--leader-elect=false",
        ]
        self._extras.append(
            self._serve("kube-controller-manager", free_ports(1)[0], ["/healthz"], flags)
        )
        return self._extras[-1]

    def schedulers(self) -> list[Component]:
        """Those that are running."""
        return [each for each in self._schedulers if each.process.poll() is None]

    def reset(self) -> None:
        """Stop schedulers and controllers, and delete what was created, namespaces apart."""
        for components in (self._extras, self._schedulers):
            while components:
                components.pop().stop()
        if self.api_server.process.poll() is not None:
            self.start_api_server()
        # With no controller to finish its deletion, a namespace would stay Terminating for ever.
        in_bulk_or_never = ("pods", "nodes", "namespaces")
        definitions = [path for path in self.api.created if "/customresourcedefinitions/" in path]
        while self.api.created:
            path = self.api.created.pop()
            if path.split("/")[-2] not in in_bulk_or_never:
                self.api.delete(path)
        for collection in ("/api/v1/pods", "/api/v1/events", "/apis/coordination.k8s.io/v1/leases"):
            group, name = collection.rsplit("/", 1)
            items = self.api.get(collection)["items"]
            for namespace in {item["metadata"]["namespace"] for item in items}:
                self.api.delete(f"{group}/namespaces/{namespace}/{name}")
        self.api.delete("/api/v1/nodes")
        for claim in self.api.get("/apis/resource.k8s.io/v1/resourceclaims")["items"]:
            path = object_path(
                claim | {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim"}
            )
            self.api.patch(path, {"metadata": {"finalizers": None}})
            self.api.delete(path)

        # Both of these outlast their deletion, and the next test must not meet them.
        wait_for(lambda: all(refusal(self.api.get, path) for path in definitions), "CRDs to go")
        wait_for(
            lambda: not self._author.objection_to_pod({"annotations": {GPUS: "0"}}, {}),
            "the policy on snug's annotations to be lifted",
        )

    def ensure_namespace(self, name: str) -> None:
        try:
            self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        except ApiError as error:
            if error.status != 409:
                raise

    def use_accounts(self, tokens: Mapping[str, str]) -> None:
        """From now on these programs run with these tokens, unless a test gives them another."""
        self._accounts = tokens
        self.kubeconfig = self.write_kubeconfig()

    def write_kubeconfig(self, *, server: str | None = None, token: str | None = None) -> Path:
        """A new kubeconfig; by default the administrator's, straight to the API server."""
        path = self.directory / f"kubeconfig-{secrets.token_hex(4)}"
        cluster = {"server": server or self.url, "certificate-authority": str(self.ca_file)}
        path.write_text(yaml.safe_dump(kubeconfig(cluster, {"token": token or self.token})))
        for program, own in ({} if token else self._accounts).items():
            Path(f"{path}.{program}").write_text(json.dumps(kubeconfig(cluster, {"token": own})))
        return path

    def client_certificate(self, user: str, group: str = "system:masters") -> tuple[Path, Path]:
        """A certificate that the API server accepts, and its key."""
        stem = self.directory / f"client-{secrets.token_hex(4)}"
        certificate, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
        _openssl(
            *("req", "-x509", "-nodes", "-days", "2", "-subj", f"/O={group}/CN={user}"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-addext", "basicConstraints=CA:FALSE", "-addext", "extendedKeyUsage=clientAuth"),
            *("-CA", self.ca_file, "-CAkey", self.key_file, "-keyout", key, "-out", certificate),
        )
        return certificate, key

    def service_account_token(self, name: str, rules: Sequence[Json]) -> str:
        """The token of a new service account, and a ClusterRole of its name with these rules."""
        self.api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
        self._grant({"kind": "ServiceAccount", "name": name, "namespace": "default"}, rules)
        self.wait_for_roles()
        return self.token_of(name)

    def wait_for_roles(self) -> None:
        """The API server reads ClusterRoles and their bindings from watches, which keep order."""
        name = f"marker-{secrets.token_hex(4)}"
        rule = {"nonResourceURLs": [f"/{name}"], "verbs": ["get"]}
        self._grant({"kind": "User", "name": name}, [rule])
        spec = {"user": name, "nonResourceAttributes": {"path": f"/{name}", "verb": "get"}}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(
            lambda: self.api.post(path, {**review, "spec": spec})["status"]["allowed"],
            "the roles to take effect",
        )

    def token_of(self, account: str, namespace: str = "default", pod: str = "") -> str:
        """A token of an existing service account. With a pod, as the kubelet would mount it."""
        spec: Json = {"expirationSeconds": 24 * 60 * 60}
        if pod:
            spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod", "name": pod}
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return str(self.api.post(path, request)["status"]["token"])

    def kubectl(self, *arguments: str) -> str:
        command = [
            find_tool("kubectl"),
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.directory / 'kubectl'}",
            *arguments,
        ]
        return subprocess.check_output(command, text=True, timeout=120)

    def _grant(self, subject: Json, rules: Sequence[Json]) -> None:
        name = subject["name"]
        rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
        self.api.create({**rbac, "kind": "ClusterRole", "rules": list(rules)})
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
        self.api.create(
            {**rbac, "kind": "ClusterRoleBinding", "subjects": [subject], "roleRef": role}
        )

    def _write_credentials(self) -> None:
        addresses = "".join(f"IP:{address}," for address in self._addresses)
        _openssl(
            *("req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=control-plane"),
            *("-newkey", "rsa:2048", "-keyout", self.key_file, "-out", self.ca_file),
            *("-addext", f"subjectAltName={addresses}DNS:{SERVER_NAME}"),
        )
        (self.directory / "tokens.csv").write_text(
            f"{self.token},admin,admin,system:masters\n{self._author_token},{_POD_AUTHOR},author\n"
        )

    def _start_etcd(self, peer_port: int) -> None:
        url, peer_url = f"http://{HOST}:{self.etcd_port}", f"http://{HOST}:{peer_port}"
        flags = [
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--heartbeat-interval=10",
            "--election-timeout=100",
            "--unsafe-no-fsync",
        ]
        self._spawn("etcd", self.etcd_port, flags)

    def _start_scheduler(
        self, config: Json, flags: Sequence[str], program: Path | None = None
    ) -> Component:
        (port,) = free_ports(1)
        _, own = as_account("snug-scheduler", ["--kubeconfig", self.kubeconfig])
        connection = {**config.get("clientConnection", {}), "kubeconfig": str(own)}
        path = self.directory / f"kube-scheduler-{port}.json"
        path.write_text(json.dumps({**config, "clientConnection": connection}))
        name = str(program or "kube-scheduler")
        flags = [f"--config={path}", *self._scheduler_flags, *flags]
        self._schedulers.append(self._serve(name, port, ["/readyz"], flags))
        return self._schedulers[-1]

    def _spawn(self, name: str, port: int, flags: Sequence[str]) -> Component:
        log = self.directory / f"{Path(name).name}-{port}.log"
        with log.open("ab") as output:
            process = subprocess.Popen(
                [find_tool(name), *flags], stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        component = Component(process, port, log)
        self._cleanup.callback(component.stop)
        return component

    def _serve(
        self, name: str, port: int, ready_paths: Sequence[str], flags: Sequence[str]
    ) -> Component:
        """Start a Kubernetes component, and wait until all of `ready_paths` answer."""
        serving = [
            f"--bind-address={HOST}",
            f"--secure-port={port}",
            f"--tls-cert-file={self.ca_file}",
            f"--tls-private-key-file={self.key_file}",
        ]
        component = self._spawn(name, port, [*serving, *flags])

        def ready() -> bool:
            if component.process.poll() is not None:
                raise RuntimeError(f"{name} exited:\n{component.log.read_text()[-4000:]}")
            try:
                for path in ready_paths:
                    client.request("GET", path)
            except (OSError, ApiError):
                return False
            return True

        with contextlib.closing(Api(port, self.token, self.ca_file)) as client:
            wait_for(ready, f"{name} to be ready", timeout=180, interval=0.1)
        return component


@contextlib.contextmanager
def control_plane(scheduler_flags: Sequence[str] = ()) -> Iterator[ControlPlane]:
    """Run a control plane in a temporary folder; stop and remove it all on exit."""
    with contextlib.ExitStack() as cleanup:
        directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="controlplane-"))
        yield ControlPlane(Path(directory), cleanup, scheduler_flags)
