"""A GPU driver for a made-up machine: the stand-in NVML library, its description and a sysfs."""

import itertools
import os
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

from harness.machines import Machine
from harness.support import ROOT, Json

_LEVELS = {"PIX": 10, "PXB": 20, "PHB": 30, "NODE": 40, "SYS": 50}
_SWITCH_BUS = 0xF0
GPU_END, CPU_END, SWITCH_END, HIDDEN = 0, 1, 2, -1


def build_nvml(folder: Path) -> Path:
    library = folder / "libnvidia-ml.so.1"
    source = ROOT / "tests" / "nvml" / "stand_in.c"
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-shared", "-fPIC", "-o", library, source], check=True, timeout=120)
    return library


def uuid(gpu: int) -> str:
    """They sort in another order than the indices."""
    return f"GPU-{gpu * 37 % 64:08x}-0000-4000-8000-{gpu:012x}"


def index_of(device: str) -> int:
    return int(device.rsplit("-", 1)[1], 16)


def pci_address(gpu: int) -> str:
    return f"0000:{_bus(gpu):02x}:00.0"


def listing(machine: Machine, *, addresses: bool = False) -> str:
    """As `nvidia-smi -L` prints it, or with addresses as the agent does."""
    ends = [f" (PCI: {pci_address(i)})" if addresses else "" for i in range(machine.gpus)]
    return "".join(f"GPU {i}: Stand-in GPU (UUID: {uuid(i)}){end}\n" for i, end in enumerate(ends))


def _bus(gpu: int) -> int:
    return 0x1A + 0x0B * gpu


def switch_of(gpu: int) -> str:
    """Its path in sysfs. Two GPUs share a PCIe switch, and each switch has its host bridge."""
    return f"pci0000:{gpu // 2:x}0/0000:{gpu // 2:x}0:01.0/0000:{gpu // 2:x}1:00.0"


def port(number: int) -> str:
    return f"0000:02:{number:02x}.0"


def device_node(gpu: int) -> str:
    return f"/dev/nvidia{_bus(gpu)}"


def cdi_spec(kind: str, devices: Mapping[str, Collection[str]], library: str) -> Json:
    """Laid out as NVIDIA's toolkit writes it, with these device nodes for each device."""
    return {
        "cdiVersion": "0.5.0",
        "kind": kind,
        "devices": [
            {"name": name, "containerEdits": {"deviceNodes": [{"path": path} for path in paths]}}
            for name, paths in devices.items()
        ],
        "containerEdits": {
            "env": ["NVIDIA_VISIBLE_DEVICES=void"],
            "mounts": [
                {
                    "hostPath": library,
                    "containerPath": "/lib/libcuda.so.1",
                    "options": ["ro", "bind"],
                }
            ],
        },
    }


def _pcie(machine: Machine, a: int, b: int) -> str:
    link = machine.link(a, b)
    return link if link in _LEVELS else "NODE" if machine.numa[a] == machine.numa[b] else "SYS"


def _direct_links(machine: Machine, a: int, b: int) -> int:
    link = machine.link(a, b)
    return int(link[2:]) if link.startswith("NV") and machine.name != "nvswitch" else 0


def pair_score(machine: Machine, a: int, b: int) -> int:
    """What NVIDIA's device plugin makes of two GPUs."""
    return 60 - _LEVELS[_pcie(machine, a, b)] + 100 * _direct_links(machine, a, b)


class Driver:
    def __init__(self, folder: Path, library: Path) -> None:
        self.library = library
        self.sysfs = folder / "sys"
        self.tools = folder / "bin"  # the agent's whole PATH, so that it finds no real tool
        self.tools.mkdir()
        self.host = folder / "host"  # stands for the host's /
        self.host.mkdir()
        self._description = folder / "machine"

    @property
    def flags(self) -> list[str | Path]:
        return ["--nvml", self.library, "--sysfs", self.sysfs, "--host-root", self.host]

    @property
    def env(self) -> dict[str, str]:
        return {"NVML_STAND_IN": str(self._description), "PATH": str(self.tools)}

    def install(
        self,
        machine: Machine,
        *,
        states: Mapping[int, str] | None = None,
        absent: Collection[int] = (),
        far_end: int = SWITCH_END,
        fabric: int = 0,
    ) -> None:
        """Make NVML show this machine. `far_end` is what its switch links are said to reach."""
        gpus = [gpu for gpu in range(machine.gpus) if gpu not in absent]
        lines = [f"fabric {fabric}"]
        for gpu in gpus:
            lines.append(f"gpu {uuid(gpu)} {_bus(gpu)} {(states or {}).get(gpu, 'ok')}")
            self.add_device(f"{switch_of(gpu)}/{port(gpu)}/{pci_address(gpu)}", machine.numa[gpu])
        for (i, a), (j, b) in itertools.permutations(enumerate(gpus), 2):
            lines.append(f"level {i} {j} {_LEVELS[_pcie(machine, a, b)]}")
            lines += [f"link {i} {_bus(b)} {GPU_END}"] * _direct_links(machine, a, b)
        if machine.name == "nvswitch":
            bus = HIDDEN if far_end == HIDDEN else _SWITCH_BUS
            lines += [f"link {i} {bus} {far_end}" for i in range(len(gpus))] * 12
        draft = self._description.with_suffix(".new")
        draft.write_text("\n".join(lines) + "\n")
        draft.replace(self._description)

    def add_device(self, path: str, numa: int) -> Path:
        device = self.sysfs / "devices" / path
        device.mkdir(parents=True, exist_ok=True)
        (device / "numa_node").write_text(f"{numa}\n")
        link = self.sysfs / "bus" / "pci" / "devices" / device.name
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(device)
        return device

    def add_nic(self, name: str, path: str, numa: int, state: str = "4: ACTIVE") -> Path:
        """An RDMA device at this path below sysfs's devices/. Gives its folder."""
        device = self.add_device(path, numa)
        nic = self.sysfs / "class" / "infiniband" / name
        (nic / "ports" / "1").mkdir(parents=True)
        (nic / "ports" / "1" / "state").write_text(f"{state}\n")
        (nic / "device").symlink_to(device)
        return device

    def hang(self) -> Path:
        """The next reading blocks until the returned pipe is opened for writing."""
        pipe = self._description.with_suffix(".pipe")
        os.mkfifo(pipe)
        draft = self._description.with_suffix(".new")
        draft.symlink_to(pipe)
        draft.replace(self._description)
        return pipe

    def uninstall(self) -> None:
        self._description.unlink()

    def add_tool(self, name: str, outputs: Mapping[str, str]) -> None:
        """A program that prints these texts for these arguments."""
        cases = "".join(f"'{words}') printf %s '{text}' ;;\n" for words, text in outputs.items())
        path = self.tools / name
        path.write_text(f'#!/bin/sh\ncase "$*" in\n{cases}*) exit 2 ;;\nesac\n')
        path.chmod(0o755)

    def write_on_host(self, path: str, text: str = "") -> None:
        file = self.host / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name("draft")
        draft.write_text(text)
        draft.replace(file)

    def events(self) -> list[str]:
        """What has happened to the library: started, stopped, unloaded."""
        log = self._description.with_suffix(".log")
        return log.read_text().split() if log.exists() else []
