"""Waits until the programs that watch the cluster have seen what a test has done to it.

    api.create(node("new", NVSWITCH_8))
    catch_up(cluster, daemon)
    api.create(pod("wants-the-new-node", 2))

Each program has a watch of its own for each resource, so it may hear of that pod before that node.
But one watch keeps its order: whoever has seen a marker object has seen every earlier change to
the same resource.
"""

import functools
import re
import secrets

from harness.controlplane import Component, ControlPlane
from harness.objects import node, pod
from harness.snugd import Snugd
from harness.support import wait_for

# A scheduler shows what its watches bring only in its log, and only with these flags.
SCHEDULER_FLAGS = ("--vmodule=eventhandlers=3,node_tree=2",)
_GONE = ("Removed node from NodeTree", "Delete event for scheduled pod")


def catch_up(cluster: ControlPlane, *daemons: Snugd) -> None:
    """Until these snugds and every scheduler have seen each change to a node or a pod so far.

    The markers are gone again by then. Like any event, they make a scheduler retry waiting pods.
    """
    name = f"marker-{secrets.token_hex(4)}"

    def all_know(expected: bool) -> bool:
        return all(each.knows_node(name) == each.knows_pod(name) == expected for each in daemons)

    def has_seen_them_go(scheduler: Component) -> bool:
        log = scheduler.log.read_text(errors="replace")
        return all(re.search(f"{message}.*{name}", log) for message in _GONE)

    cluster.api.create(node(name, spec={"taints": [{"key": name, "effect": "NoSchedule"}]}))
    cluster.api.create(pod(name, spec={"nodeName": name}))
    wait_for(lambda: all_know(True), "snugd to see the markers come")
    cluster.api.delete_pod(name)
    cluster.api.delete_node(name)
    wait_for(lambda: all_know(False), "snugd to see the markers go")
    for scheduler in cluster.schedulers():
        wait_for(functools.partial(has_seen_them_go, scheduler), "a scheduler to see them go")
