"""Replicas of snugd, each behind a fault proxy of its own."""

import contextlib
import functools
import os
import signal
from collections.abc import Iterator
from pathlib import Path

from harness.audit import metric
from harness.controlplane import ControlPlane
from harness.proxy import Proxy
from harness.snugd import Snugd
from harness.support import wait_for

LEASE = "/apis/coordination.k8s.io/v1/namespaces/default/leases/snugd"


class Replica(Snugd):
    def __init__(self, proxy: Proxy, *flags: str | Path) -> None:
        super().__init__("--kubeconfig", proxy.kubeconfig, *flags)
        self.proxy = proxy

    def leads(self) -> bool:
        return metric(self, "snug_leader") == 1

    def wait_until_leading(self) -> None:
        wait_for(self.leads, "a replica to lead")

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        # On a busy machine its threads run on for a while.
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class Replicas:
    def __init__(self, cluster: ControlPlane, cleanup: contextlib.ExitStack) -> None:
        self._cluster, self._cleanup = cluster, cleanup

    def add(self, *flags: str | Path, lease: str | None = "60s") -> Replica:
        """Start one. The default Lease outlasts a test; with none, it does not join an election."""
        proxy = self._cleanup.enter_context(contextlib.closing(Proxy(self._cluster)))
        election = ("--leader-elect", "--lease-duration", lease) if lease else ()
        replica = Replica(proxy, *election, *flags)
        self._cleanup.callback(functools.partial(replica.close, show_log=True))
        replica.start()
        return replica

    def pair(self, *flags: str | Path, lease: str = "60s") -> tuple[Replica, Replica]:
        """A leader with that Lease, and a follower that is quick to take a free one."""
        leader = self.add(*flags, lease=lease)
        leader.wait_until_leading()
        follower = self.add(*flags, lease="4s")
        wait_for(lambda: follower.records("the Lease changed hands"), "the Lease to be read")
        return leader, follower
