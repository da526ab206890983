"""Ports, programs and patience."""

import contextlib
import os
import shutil
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

HOST = "127.0.0.1"
ROOT = Path(__file__).resolve().parents[3]

Json = dict[str, Any]
T = TypeVar("T")

_reserved_ports: list[socket.socket] = []


def find_tool(name: str) -> str:
    """A Kubernetes program, etcd or grpcurl: from $KUBE_BIN, else from PATH."""
    path = shutil.which(name, path=os.environ.get("KUBE_BIN")) or shutil.which(name)
    if path is None:
        raise FileNotFoundError(f"{name} is neither in $KUBE_BIN nor on PATH")
    return path


def snug_program(name: str) -> Path:
    """One of snug's own programs: from $SNUG_BIN, else from build/bin."""
    if name == "snug-scheduler" and "KUBE_RELEASE" in os.environ:
        name += f"-{os.environ['KUBE_RELEASE']}"
    path = Path(os.environ.get("SNUG_BIN") or ROOT / "build" / "bin").resolve() / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is not built; SNUG_BIN names another folder")
    return path


def as_account(program: str, arguments: Sequence[str | Path]) -> list[str | Path]:
    """These arguments, with the administrator's kubeconfig swapped for the program's own.

    So every test fails when the Helm chart grants too little. See ControlPlane.use_accounts().
    """
    swapped = list(arguments)
    for index, flag in enumerate(swapped[:-1]):
        own = f"{swapped[index + 1]}.{program}"
        if flag == "--kubeconfig" and os.path.exists(own):
            swapped[index + 1] = own
    return swapped


def free_ports(count: int) -> list[int]:
    """Loopback ports on which nothing listens, and which no other process will be given.

    A socket stays bound to each, so the kernel picks it neither for a server nor for a client.
    That socket never listens, so a server that sets SO_REUSEADDR can, as often as it restarts.
    """
    sockets = [socket.socket() for _ in range(count)]
    for each in sockets:
        each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        each.bind((HOST, 0))
    _reserved_ports.extend(sockets)
    return [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def releasing_ports() -> Iterator[None]:
    """Gives back the ports that free_ports() reserves within the block."""
    earlier = len(_reserved_ports)
    try:
        yield
    finally:
        while len(_reserved_ports) > earlier:
            _reserved_ports.pop().close()


def wait_for(
    check: Callable[[], T | None], what: str, timeout: float = 30, interval: float = 0.02
) -> T:
    """Poll `check` until it gives something truthy, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return result
