"""Custom resources, under definitions that accept anything."""

from harness.api import Api, is_namespaced, plural, refusal
from harness.support import Json, wait_for


def define(api: Api, api_version: str, kind: str) -> None:
    """Create the definition, and wait until it is served."""
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"served": True, "storage": True, "subresources": {"status": {}}}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural(kind)}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural(kind)},
            "scope": "Namespaced" if is_namespaced(kind) else "Cluster",
            "versions": [{"name": version, "schema": schema, **served}],
        },
    }
    api.create(definition)
    path = f"/apis/{api_version}/{plural(kind)}"
    wait_for(lambda: not refusal(api.get, path), f"{kind} to be served")
    # Clients find a kind through discovery, which a controller of its own brings up to date.
    wait_for(lambda: _is_discovered(api, api_version, kind), f"{kind} to be discovered")


def _is_discovered(api: Api, api_version: str, kind: str) -> bool:
    groups = api.get("/apis")["groups"]
    return (
        any(each["groupVersion"] == api_version for group in groups for each in group["versions"])
        and not refusal(api.get, f"/apis/{api_version}")
        and any(each["kind"] == kind for each in api.get(f"/apis/{api_version}")["resources"])
    )


def custom(api_version: str, kind: str, name: str, **members: Json) -> Json:
    metadata = {"name": name, **members.pop("metadata", {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **members}
