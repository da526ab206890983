"""The real node's container runtime: its configuration, and images that need no registry."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
import tempfile
from pathlib import Path

from harness.support import find_tool

BUSYBOX = "localhost/busybox:test"  # it sleeps unless given a command, so it is the pause image too
SOCKET = Path("/run/containerd/containerd.sock")
CDI_SPECS = Path("/run/cdi")


def write_config(folder: Path, pod_addresses: str) -> Path:
    addresses = {"type": "host-local", "subnet": pod_addresses, "routes": [{"dst": "0.0.0.0/0"}]}
    network = {
        "cniVersion": "1.0.0",
        "name": "pods",
        "plugins": [{"type": "ptp", "ipam": addresses}],
    }
    (folder / "cni").mkdir()
    (folder / "cni" / "pods.conflist").write_text(json.dumps(network))
    path = folder / "containerd.toml"
    path.write_text(f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]  # it would write to /opt
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
restrict_oom_score_adj = true  # lowering one takes CAP_SYS_RESOURCE
disable_apparmor = true
enable_cdi = true
cdi_spec_dirs = ["{CDI_SPECS}"]
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{Path(find_tool("host-local")).parent}"
conf_dir = "{folder / "cni"}"
""")
    return path


def _ctr(*arguments: str | Path) -> str:
    command = [find_tool("ctr"), "--namespace=k8s.io", *arguments]
    return subprocess.check_output(command, text=True, timeout=600)


def import_image(archive: Path) -> None:
    """Load a docker-archive or an OCI archive."""
    _ctr("images", "import", archive)


def running_containers() -> list[str]:
    return _ctr("tasks", "list", "--quiet").split()


def _busybox_layer() -> bytes:
    busybox, layer = find_tool("busybox"), io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as tar:
        tar.add(busybox, "bin/busybox")
        for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()):
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            if applet != "busybox":
                tar.addfile(link)
    return layer.getvalue()


def import_busybox() -> None:
    layer = _busybox_layer()
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [BUSYBOX], "Layers": ["layer.tar"]}]
    files = {
        "layer.tar": layer,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
        with tarfile.open(archive.name, "w") as tar:
            for name, data in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                tar.addfile(entry, io.BytesIO(data))
        import_image(Path(archive.name))
