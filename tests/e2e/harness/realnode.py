"""A cluster of one node, whose real kubelet, containerd and runc run real pods.

    real_node.start_scheduler()
    real_node.api.create(runnable(pod("p"), "echo hello"))
    assert real_node.first_line("p") == "hello"

It works only under tests/node/sandbox.sh, which keeps all of it away from the machine.
"""

import contextlib
import json
import os
import resource
import shutil
import socket
import stat
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import containerd
from harness.api import ApiError, object_path
from harness.controlplane import Component, ControlPlane
from harness.driver import device_node
from harness.service_dns import service_dns
from harness.support import HOST, Json, T, free_ports, wait_for

NODE = "node-1"
NODE_PATH = f"/api/v1/nodes/{NODE}"
KUBELET_ROOT = Path("/var/lib/kubelet")
PATIENCE = 300  # seconds; a busy machine is slow to start containers

_NODE_IP, _API_SERVICE_IP = "10.200.0.1", "10.96.0.1"
_PODS, _SERVICES = "10.244.0.0/24", "10.96.0.0/24"


def eventually(check: Callable[[], T | None], what: str) -> T:
    """wait_for(), at a real node's pace."""
    return wait_for(check, what, PATIENCE, 0.2)


def runnable(pod: Json, script: str = "", *, stays: bool = True) -> Json:
    """The pod, with busybox running `script` in each container.

    Its containers and sidecars then wait to be stopped, unless `stays` is false.
    """
    spec = pod["spec"]
    spec.setdefault("restartPolicy", "Never")
    for container in (*spec.get("initContainers", []), *spec["containers"]):
        lasts = container.get("restartPolicy") or (stays and container in spec["containers"])
        lines = ["trap exit TERM", script, "sleep 86400 & wait" if lasts else ""]
        container.update(image=containerd.BUSYBOX, command=["sh", "-c", "\n".join(lines)])
    return pod


@contextlib.contextmanager
def device_nodes() -> Iterator[list[str]]:
    """Those of eight GPUs, then the control node. All are null devices in the sandbox's /dev."""
    paths = [*map(device_node, range(8)), "/dev/nvidiactl"]
    for path in paths:
        os.mknod(path, stat.S_IFCHR | 0o666, os.makedev(1, 3))
    try:
        yield paths
    finally:
        for path in paths:
            os.unlink(path)


def _oom_score() -> int:
    """This process's own. Asking for a lower one takes CAP_SYS_RESOURCE."""
    return int(Path("/proc/self/oom_score_adj").read_text())


class RealNode(ControlPlane):
    """A control plane with every controller, and a node. On request the scheduler and Services."""

    _addresses = (HOST, _NODE_IP, _API_SERVICE_IP)
    _network_flags = (
        "--bind-address=0.0.0.0",
        f"--advertise-address={_NODE_IP}",
        "--kubelet-preferred-address-types=InternalIP",
    )
    _disabled_admission = ""

    def __init__(self, directory: Path, cleanup: contextlib.ExitStack) -> None:
        socket.sethostname(NODE)
        for command in (
            "link add node0 up type bridge",
            f"address add {_NODE_IP}/32 dev node0",
            f"route add {_SERVICES} dev node0",
        ):
            subprocess.run(["ip", *command.split()], check=True)
        super().__init__(directory, cleanup)
        self._start_controllers()
        self._start_containerd()
        cleanup.enter_context(service_dns(self.api, _NODE_IP))
        self.kubelet: Component | None = None

    def start_api_server(self, *more_flags: str) -> None:
        identity = (
            f"--kubelet-client-certificate={self.ca_file}",
            f"--kubelet-client-key={self.key_file}",
        )
        super().start_api_server(*identity, *more_flags)

    def start_kubelet(self, config: Json | None = None) -> None:
        """Start or restart it with these KubeletConfiguration fields, and wait for a Ready node."""
        self.stop_kubelet()
        path = KUBELET_ROOT / "config.yaml"  # where kubeadm puts it
        KUBELET_ROOT.mkdir(exist_ok=True)
        path.write_text(json.dumps({**self._kubelet_config(), **(config or {})}))
        flags = [f"--config={path}", f"--kubeconfig={self.kubeconfig}", f"--node-ip={_NODE_IP}"]
        self.kubelet = self._spawn("kubelet", 0, [*flags, "--v=2"])
        self._wait_on(self.kubelet, self._is_ready, "a Ready node")

    def stop_kubelet(self) -> None:
        """Its containers go on running."""
        if self.kubelet is not None:
            self.kubelet.stop()
            self.kubelet = None

    def start_services(self) -> None:
        """Make ClusterIPs work, for pods and for the API server's calls to webhooks."""
        config = {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig)},
            "mode": "nftables",
            "clusterCIDR": _PODS,
            "oomScoreAdj": _oom_score(),
            # Zero leaves each as it is. The table's size is the whole machine's.
            "conntrack": {
                "maxPerCore": 0,
                "min": 0,
                "tcpEstablishedTimeout": "0s",
                "tcpCloseWaitTimeout": "0s",
            },
        }
        path = self.directory / "kube-proxy.json"
        path.write_text(json.dumps(config))
        self._extras.append(self._spawn("kube-proxy", 0, [f"--config={path}"]))

        def routes() -> bool:
            return _API_SERVICE_IP in subprocess.check_output(["nft", "list", "ruleset"], text=True)

        self._wait_on(self._extras[-1], routes, "kube-proxy's rules")

    def node(self) -> Json:
        return self.api.get(NODE_PATH)

    def logs(self, pod: str, container: str = "", namespace: str = "default") -> str:
        """What the container has printed; empty until it has started."""
        path = f"/api/v1/namespaces/{namespace}/pods/{pod}/log?container={container}"
        return (self._read(path) or b"").decode(errors="replace")

    def first_line(self, pod: str, container: str = "", namespace: str = "default") -> str:
        def printed() -> str:
            text = self.logs(pod, container, namespace)
            return text if "\n" in text else ""

        return eventually(printed, f"{pod} to print").partition("\n")[0]

    def remove_pods(self) -> None:
        """Delete every pod, and wait until the kubelet has stopped its containers."""

        def gone() -> bool:
            pods = self.api.pods()
            for each in pods:
                path = object_path({"apiVersion": "v1", "kind": "Pod", **each})
                with contextlib.suppress(ApiError):  # it has gone meanwhile
                    self.api.request("DELETE", f"{path}?gracePeriodSeconds=1")
            return not pods and not containerd.running_containers()

        eventually(gone, "the pods to go")

    def reset(self) -> None:
        """Leave no pod, no Node and no device plugin's state. The kubelet is stopped."""
        if self.kubelet is None:
            self.start_kubelet()
        for path in self.api.created:
            if path.startswith(("/apis/apps/", "/apis/batch/")):  # they would make more pods
                self.api.delete(path)
        self.remove_pods()
        self.stop_kubelet()
        super().reset()
        for folder in (KUBELET_ROOT / "device-plugins", containerd.CDI_SPECS):
            shutil.rmtree(folder, ignore_errors=True)
        for state in KUBELET_ROOT.glob("*_state"):
            state.unlink()

    def describe(self) -> str:
        """What helps to explain a failed test."""
        log = (self.directory / "kubelet-0.log").read_text(errors="replace")
        errors = "\n".join(line for line in log.splitlines() if line.startswith("E"))
        objects = self.kubectl("get", "pods,events", "--all-namespaces")
        return f"{objects}--- the kubelet's errors ---\n{errors[-6000:]}"

    def _kubelet_config(self) -> Json:
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{containerd.SOCKET}",
            "address": _NODE_IP,
            "authentication": {"x509": {"clientCAFile": str(self.ca_file)}},
            "authorization": {"mode": "AlwaysAllow"},
            "tlsCertFile": str(self.ca_file),
            "tlsPrivateKeyFile": str(self.key_file),
            "cgroupDriver": "cgroupfs",
            "failCgroupV1": False,
            "failSwapOn": False,
            "protectKernelDefaults": True,  # check the sysctls, and never write them
            "oomScoreAdj": _oom_score(),
            "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
            "makeIPTablesUtilChains": False,
            "volumePluginDir": str(KUBELET_ROOT / "volume-plugins"),
            "clusterDNS": [_NODE_IP],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "imageGCHighThresholdPercent": 100,  # a collected image could not be pulled again
            "evictionHard": {"memory.available": "100Mi"},
            "nodeStatusUpdateFrequency": "2s",
            "nodeStatusReportFrequency": "5m",
        }

    def _start_controllers(self) -> None:
        flags = [
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            f"--root-ca-file={self.ca_file}",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
            f"--flex-volume-plugin-dir={KUBELET_ROOT / 'volume-plugins'}",
        ]
        controllers = self._serve("kube-controller-manager", free_ports(1)[0], ["/healthz"], flags)
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        self._wait_on(controllers, lambda: bool(self._read(account)), "the default account")

    def _start_containerd(self) -> None:
        config = containerd.write_config(self.directory, _PODS)
        runtime = self._spawn("containerd", 0, [f"--config={config}"])
        self._wait_on(runtime, containerd.SOCKET.exists, "containerd")
        containerd.import_busybox()

    def _is_ready(self) -> bool:
        if not self._read(f"{NODE_PATH}/proxy/healthz"):
            return False
        node = self.node()
        conditions = {each["type"]: each["status"] for each in node["status"]["conditions"]}
        taints = [taint["key"] for taint in node["spec"].get("taints", [])]
        return conditions["Ready"] == "True" and "node.kubernetes.io/not-ready" not in taints

    def _read(self, path: str) -> bytes | None:
        try:
            return self.api.request("GET", path)
        except ApiError:
            return None

    def _wait_on(self, component: Component, check: Callable[[], bool], what: str) -> None:
        def done() -> bool:
            if component.process.poll() is not None:
                raise RuntimeError(f"waiting for {what}:\n{component.log.read_text()[-4000:]}")
            return check()

        eventually(done, what)
