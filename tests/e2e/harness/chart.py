"""The Helm chart: rendered, installed, and as the source of every program's rights."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from harness.api import collection_path
from harness.controlplane import ControlPlane
from harness.support import ROOT, Json, find_tool

CHART = ROOT / "deploy" / "chart"
IMAGE = {"image": {"repository": "snug"}}
_RBAC = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")


class HelmError(Exception):
    """helm failed; the text is what it printed."""


def helm(*arguments: str, values: Json | None = None, cluster: ControlPlane | None = None) -> str:
    """Runs helm, out of reach of any cluster that the person running the tests may have."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("KUBE", "HELM", "XDG"))}
    with tempfile.TemporaryDirectory(prefix="helm-") as home:
        done = subprocess.run(
            [find_tool("helm"), *arguments, *([] if values is None else ["--values", "-"])],
            input=json.dumps(values),
            env={**kept, "HOME": home, "KUBECONFIG": str(cluster.kubeconfig) if cluster else ""},
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
    if done.returncode != 0:
        raise HelmError(done.stdout + done.stderr)
    return done.stdout


def render(
    values: Json,
    release: str = "snug",
    namespace: str = "snug-system",
    kube: str = "1.34.3",
    chart: Path = CHART,
) -> dict[str, Json]:
    """The chart's objects, by KIND/NAME."""
    where = f"--namespace={namespace}", f"--kube-version={kube}"
    text = helm("template", release, str(chart), *where, values={**IMAGE, **values})
    objects = [each for each in yaml.safe_load_all(text) if each]
    named = {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}
    assert len(named) == len(objects), "two objects have one name"
    return named


def grant_accounts(cluster: ControlPlane) -> None:
    """Makes the chart's accounts and roles for good, and has the programs run as them."""
    reader = {"kind": "ServiceAccount", "name": "snug-reader", "namespace": "default"}
    values = {"reader": {"subjects": [reader]}}
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": reader["name"]}}
    for each in (*render(values, namespace="default").values(), account):
        if each["kind"] in _RBAC:
            cluster.api.post(collection_path(each), each)
    tokens = {name: cluster.token_of(name) for name in ("snugd", "snug-scheduler", "snug-agent")}
    cluster.use_accounts({**tokens, "snug": cluster.token_of(reader["name"])})
