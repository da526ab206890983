"""The kubelet stand-in of tests/kubelet, with its sockets in a folder of the test's own."""

import json
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from harness.driver import index_of, uuid
from harness.objects import GPU, PERCENT
from harness.support import Json, snug_program, wait_for


def _container(container: Json, *, init: bool) -> Json:
    limits = container.get("resources", {}).get("limits", {})
    return {
        "name": container["name"],
        "gpus": int(limits.get(GPU, 0)),
        "percent": int(limits.get(PERCENT, 0)),
        "init": init and container.get("restartPolicy") != "Always",
    }


def _named(pod: Json) -> Json:
    return {"namespace": pod["metadata"]["namespace"], "name": pod["metadata"]["name"]}


def gpus_given(admitted: Json) -> list[int]:
    """The GPUs of all of an admitted pod's containers."""
    ids = (id_ for c in admitted["containers"] for id_ in c["devices"] or [])
    return sorted({index_of(id_.partition("#")[0]) for id_ in ids})


class Kubelet:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._config = root / "config.yaml"
        self._config.write_text("{}")
        self._process = subprocess.Popen(
            [snug_program("kubelet-stand-in"), "-root", root, "--config", self._config],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.devices()

    def close(self) -> None:
        self._process.communicate(timeout=30)

    def _ask(self, do: str, **arguments: object) -> Json:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        print(json.dumps({"do": do, **arguments}), file=self._process.stdin, flush=True)
        answer: Json = json.loads(self._process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer

    def devices(self) -> Json:
        """What the registered plugin advertises, by ID."""
        return self._ask("devices")["devices"] or {}

    def percents(self) -> int:
        """How many healthy percents are advertised."""
        return int(self._ask("devices")["percents"])

    def wait_for_plugin(self) -> Json:
        return (
            wait_for(lambda: self.percents() and self.devices(), "a device plugin to register")
            or {}
        )

    def registrations(self) -> list[str]:
        """The resource of each call to Register since it last started."""
        return self._ask("devices")["registrations"] or []

    def admit(self, pods: Sequence[Json], numa: int | None = None) -> list[Json]:
        """Give these pods devices, in this order. It fails if any of them would have."""
        batch = [
            {
                **_named(pod),
                "numa": numa,
                "containers": [
                    *(_container(c, init=True) for c in pod["spec"].get("initContainers", [])),
                    *(_container(c, init=False) for c in pod["spec"]["containers"]),
                ],
            }
            for pod in pods
        ]
        return list(self._ask("admit", pods=batch)["pods"])

    def hold(self, pod: Json, gpus: Collection[int], suffix: str = "") -> None:
        """List a pod with GPUs that another plugin gave it."""
        containers = [{"name": "main", "devices": [uuid(gpu) + suffix for gpu in gpus]}]
        self._ask("hold", pods=[{**_named(pod), "containers": containers}])

    def remove(self, pod: Json) -> None:
        self._ask("remove", pods=[_named(pod)])

    def offer(self, resource: str, device: str) -> None:
        """List a device of another plugin as allocatable, on NUMA node 0."""
        self._ask("offer", resource=resource, id=device)

    def stop(self) -> None:
        self._ask("stop")

    def restart(self, **config: object) -> None:
        """The agent can read these KubeletConfiguration fields. The stand-in ignores them."""
        self._config.write_text(json.dumps(config))
        self._ask("restart")

    def drop_plugin(self) -> None:
        """Close the connection to the plugin for whole GPUs."""
        self._ask("drop")

    def list_pods(self, when: str) -> None:
        """When pod-resources begins to show a pod: in-turn, at-once, admitted, never or nothing."""
        self._ask("listing", listing=when)
