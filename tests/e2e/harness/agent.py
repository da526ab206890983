"""A snug-agent under test, and the made-up node that it runs on."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.api import object_path
from harness.controlplane import ControlPlane
from harness.driver import Driver
from harness.kubelet import Kubelet
from harness.machines import Machine
from harness.objects import TOPOLOGY, node
from harness.support import Json, as_account, snug_program, wait_for

REPORT = "snug.scheduler/agent"


def _environment(driver: Driver) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith("KUBE")}
    return {**kept, **driver.env}


def print_gpus(driver: Driver, *flags: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [snug_program("snug-agent"), "--print", *driver.flags, *flags],
        env=_environment(driver),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


class GpuNode:
    """A Node without a topology annotation, its driver, its kubelet and its agent."""

    name = "gpu-1"

    def __init__(self, cluster: ControlPlane, driver: Driver, kubelet: Kubelet) -> None:
        self.cluster, self.driver, self.kubelet = cluster, driver, kubelet
        self.kubeconfig = cluster.kubeconfig
        self._log = kubelet.root / "agent.log"
        self._log.touch()
        self._process: subprocess.Popen[bytes] | None = None

    def create(self, machine: Machine, labels: dict[str, str] | None = None) -> None:
        self.driver.install(machine)
        bare = node(self.name, machine, labels=labels)
        del bare["metadata"]["annotations"][TOPOLOGY]
        self.cluster.api.create(bare)

    def start_agent(self, mode: str, *flags: str | Path) -> None:
        assert self._process is None, "the agent is already running"
        command = [snug_program("snug-agent"), "--node", self.name, "--mode", mode]
        paths = as_account("snug-agent", ["--kubeconfig", self.kubeconfig])
        paths += ["--kubelet-root", self.kubelet.root]
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [*map(str, [*command, *paths, *self.driver.flags, *flags])],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=_environment(self.driver),
            )

    def wait_for_exit(self) -> int:
        process, self._process = self._process, None
        assert process is not None, "the agent is not running"
        try:
            return process.wait(30)
        finally:
            process.kill()
            process.wait()

    def ask_agent_to_stop(self) -> None:
        assert self._process is not None, "the agent is not running"
        self._process.terminate()

    def stop_agent(self, *, crash: bool = False) -> None:
        """Unless it is a crash, the agent must exit with 0, so that a sanitizer's report counts."""
        if self._process is None:
            return
        if crash:
            self._process.kill()
        else:
            self._process.terminate()
        code = self.wait_for_exit()
        assert crash or code == 0, f"the agent exited with {code}:\n{self.log()[-8000:]}"

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def annotations(self) -> dict[str, str]:
        metadata = self.cluster.api.get(f"/api/v1/nodes/{self.name}")["metadata"]
        return dict(metadata.get("annotations", {}))

    def report(self) -> Json:
        return dict(json.loads(self.annotations().get(REPORT, "{}")))

    def wait_for_report(self, **fields: object) -> None:
        def matches() -> bool:
            report = self.report()
            return all(report.get(key) == value for key, value in fields.items())

        wait_for(matches, f"a report with {fields}")

    def restart_kubelet(self, **config: object) -> None:
        """Under an enforcing agent. The pause is waited for, so that it cannot come later."""
        self.kubelet.stop()
        self.wait_for_report(paused=True)
        self.kubelet.restart(**config)
        self.wait_for_report(mode="enforce", paused=None)

    def show_allocatable(self, amounts: dict[str, int]) -> None:
        """What a kubelet writes, some seconds after a device plugin has come or gone."""
        texts = {resource: str(amount) for resource, amount in amounts.items()}
        self.cluster.api.patch(
            f"/api/v1/nodes/{self.name}/status", {"status": {"allocatable": texts}}
        )

    def mark_started(self, pod: Json) -> None:
        """What a kubelet writes once it has admitted a pod."""
        status = {"startTime": pod["metadata"]["creationTimestamp"]}
        self.cluster.api.patch(f"{object_path(pod)}/status", {"status": status})


@contextlib.contextmanager
def gpu_node(cluster: ControlPlane, driver: Driver) -> Iterator[GpuNode]:
    # Not below pytest's folder, whose path can be too long for a socket.
    with (
        tempfile.TemporaryDirectory(prefix="kubelet-") as root,
        contextlib.closing(Kubelet(Path(root))) as kubelet,
    ):
        made = GpuNode(cluster, driver, kubelet)
        try:
            yield made
        finally:
            print(f"--- the agent's log ---\n{made.log()[-20000:]}", file=sys.stderr)
            made.stop_agent()
