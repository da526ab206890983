"""The fixtures of the node tier."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.chart import grant_accounts
from harness.realnode import RealNode


@pytest.fixture(scope="session")
def shared_node() -> Iterator[RealNode]:
    if os.environ.get("SNUG_NODE_SANDBOX") != "offline":
        reason = "a real kubelet needs root and tests/node/sandbox.sh: run `tests/run.sh node`"
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    with contextlib.ExitStack() as cleanup:
        directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="node-"))
        node = RealNode(Path(directory), cleanup)
        grant_accounts(node)
        node.wait_for_roles()
        yield node


@pytest.fixture
def real_node(shared_node: RealNode) -> Iterator[RealNode]:
    """A new Ready node with a real kubelet, without pods or a scheduler."""
    shared_node.start_kubelet()
    yield shared_node
    print(shared_node.describe(), file=sys.stderr)  # pytest shows it only if the test fails
    shared_node.reset()
