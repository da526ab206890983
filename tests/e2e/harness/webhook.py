"""snugd's admission webhook: its flags, a client for it, and its registration."""

import base64
import contextlib
import http.client
import json
from pathlib import Path
from typing import Any

from harness.api import Api
from harness.objects import pod
from harness.pki import Authority, Pair, Secret
from harness.support import HOST, Json, free_ports, wait_for

ROUTE = {"snug.scheduler/route": "enabled"}


class Hook:
    def __init__(self, folder: Path) -> None:
        (self.port,) = free_ports(1)
        self.authority = Authority(folder, "ours")
        self.secret = Secret(folder / "tls", self.authority.issue("snugd"), self.authority)
        self.flags = ["--admission", f"{HOST}:{self.port}", *self.secret.flags[:4]]

    def request(
        self,
        body: object,
        method: str = "POST",
        path: str = "/mutate",
        identity: Pair | None = None,
    ) -> tuple[int, Json]:
        context = self.authority.client(identity)
        connection = http.client.HTTPSConnection(HOST, self.port, timeout=60, context=context)
        with contextlib.closing(connection):
            connection.request(method, path, json.dumps(body))
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def review(
        self, obj: Json, path: str = "/mutate", identity: Pair | None = None, **request: Any
    ) -> Json:
        """The response for a new object. Nothing is ever denied."""
        uid = 'a "quoted" uid'
        kind = {"group": "", "version": "v1", "kind": obj["kind"]}
        request = {"uid": uid, "operation": "CREATE", "kind": kind, "object": obj, **request}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        status, reply = self.request({**review, "request": request}, path=path, identity=identity)
        response: Json = reply.pop("response")
        assert (status, reply, response["uid"], response["allowed"]) == (200, review, uid, True)
        return response

    def patch(self, obj: Json, identity: Pair | None = None, **request: Any) -> Any:
        """The JSON Patch for a new object, or None."""
        response = self.review(obj, identity=identity, **request)
        return json.loads(base64.b64decode(response["patch"])) if "patch" in response else None

    def configuration(self) -> Json:
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
        webhook = {
            "name": "route.snug.scheduler",
            "clientConfig": {
                "url": f"https://{HOST}:{self.port}/mutate",
                "caBundle": base64.b64encode(self.authority.file.read_bytes()).decode(),
            },
            "rules": [{**rule, "operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": ROUTE},
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "route"},
            "webhooks": [webhook],
        }

    def register(self, api: Api, namespace: str) -> None:
        """Makes a routed namespace, and waits until the API server calls the webhook for it."""
        metadata = {"name": namespace, "labels": ROUTE}
        api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        api.create(self.configuration())
        path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
        probe = pod("probe", 2, "nvlink", namespace=namespace)
        wait_for(lambda: b"safe-to-evict" in api.request("POST", path, probe), "the webhook")
