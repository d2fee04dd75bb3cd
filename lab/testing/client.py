"""Plain dictionaries in and out of a real API server: what `kubectl` does, without its start-up time."""

import json
import sys
from collections.abc import Iterable
from typing import Any

from core.kube import resource_api
from core.kube.client import Api
from core.kube.errors import ApiError
from core.names import API_VERSION, MANAGED_RESOURCE
from lab.cluster.control_plane import ControlPlane
from lab.commands import LabError, Result
from lab.testing import workloads
from lab.testing.workloads import Manifest
from lab.waiting import wait_for, wait_for_value

_ADMISSION = "admissionregistration.k8s.io/v1"
# By kind: its API version, and whether it lives in a namespace. `create` learns others from their manifests.
_KINDS = {
    **dict.fromkeys(("Pod", "Event", "Secret", "ConfigMap", "Service", "PersistentVolumeClaim"), ("v1", True)),
    **dict.fromkeys(("Node", "Namespace", "PersistentVolume"), ("v1", False)),
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), ("apps/v1", True)),
    **dict.fromkeys(("DevicePool", "NodeDevices", "PowerConfig", "PowerProfile"), (API_VERSION, False)),
    **dict.fromkeys(("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"), (_ADMISSION, False)),
    **dict.fromkeys(("ResourceClaim", "ResourceClaimTemplate"), (resource_api.API_VERSION, True)),
    **dict.fromkeys(("ResourceSlice", "DeviceClass"), (resource_api.API_VERSION, False)),
    "EndpointSlice": ("discovery.k8s.io/v1", True),
    "Job": ("batch/v1", True),
    "Lease": ("coordination.k8s.io/v1", True),
    "PodDisruptionBudget": ("policy/v1", True),
}


class Client:
    """Names are in the namespace `default` unless another is given."""

    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.api = Api.connect(str(plane.kubeconfig))
        self._kinds = dict(_KINDS)

    def create(self, *manifests: Manifest, dry_run: bool = False) -> Manifest:
        """Returns the last object, as it was admitted."""
        for manifest in manifests:
            self._kinds.setdefault(manifest["kind"], (manifest["apiVersion"], True))
            path = self._path(manifest["kind"], "", manifest["metadata"].get("namespace", "default"))
            reply = self.api.request("POST", path, manifest, query={"dryRun": "All" if dry_run else ""})
        return dict(json.loads(reply))

    def get(self, kind: str, name: str, namespace: str = "default") -> Manifest:
        """Empty if there is none."""
        try:
            return dict(json.loads(self.api.request("GET", self._path(kind, name, namespace))))
        except ApiError as error:
            if error.code != 404:
                raise
            return {}

    def items(self, kind: str, labels: str = "", namespace: str = "default") -> list[Manifest]:
        reply = self.api.request("GET", self._path(kind, "", namespace), query={"labelSelector": labels})
        return [{"kind": kind} | item for item in json.loads(reply)["items"]]

    def patch(self, kind: str, name: str, body: object, namespace: str = "default") -> None:
        """A list is a JSON patch and a dictionary a merge patch. `name` may end in a subresource."""
        content_type = f"application/{'json' if isinstance(body, list) else 'merge'}-patch+json"
        self.api.request("PATCH", self._path(kind, name, namespace), body, content_type=content_type)

    def delete(self, kind: str, name: str = "", namespace: str = "default", **options: Any) -> None:
        """With no name, all of that kind. What is already gone is no error."""
        try:
            self.api.request(
                "DELETE", self._path(kind, name, namespace), {"propagationPolicy": "Background", **options}
            )
        except ApiError as error:
            if error.code != 404:
                raise

    def devwarden(self, *args: str, stdin: str | None = None, check: bool = True) -> Result:
        return self.plane.run(sys.executable, "-m", "cli", *args, stdin=stdin, check=check)

    def pods(self, app: str) -> list[Manifest]:
        return self.items("Pod", f"app={app}")

    def running(self, app: str, count: int = 1, *, but: Iterable[Manifest] = (), timeout: float = 60) -> list[Manifest]:
        """Waits for exactly `count` running pods of an app, not counting those in `but`."""
        excluded = {pod["metadata"]["uid"] for pod in but}

        def found() -> list[Manifest] | None:
            pods = [pod for pod in self.pods(app) if is_running(pod) and pod["metadata"]["uid"] not in excluded]
            return pods if len(pods) == count else None

        try:
            return wait_for(f"{count} running pod(s) of {app}", found, timeout)
        except LabError as error:
            states = [(pod["metadata"]["name"], pod["status"].get("phase"), self.events(pod)) for pod in self.pods(app)]
            raise LabError(f"{error}: {states}") from None

    def events(self, about: Manifest, reason: str = "") -> list[str]:
        """The messages of an object's Events."""
        selector = f"involvedObject.uid={about['metadata']['uid']}" + (reason and f",reason={reason}")
        reply = self.api.request("GET", "/api/v1/events", query={"fieldSelector": selector})
        return [event.get("message", "") for event in json.loads(reply)["items"]]

    def logs(self, pod: Manifest, container: str = "") -> str:
        path = self._path("Pod", f"{pod['metadata']['name']}/log", pod["metadata"]["namespace"])
        return self.api.request("GET", path, query={"container": container}).decode(errors="replace")

    def execute(self, pod: Manifest, script: str) -> str:
        return self.plane.kubectl("exec", pod["metadata"]["name"], "--", "sh", "-ec", script).stdout

    def report(self, node: str, resource: str) -> Manifest:
        """What a node's agent says of one resource; empty if nothing."""
        resources = self.get("NodeDevices", node).get("status", {}).get("resources", [])
        return next((report for report in resources if report["resource"] == resource), {})

    def devices(self, node: str, resource: str) -> dict[str, Manifest]:
        return {device["id"]: device for device in self.report(node, resource).get("devices", [])}

    def wait_for_pool(self, name: str, timeout: float = 30, **counts: int) -> None:
        """Waits until the pool's status has these counts, as in `free=2`."""
        wait_for_value(
            f"the counts of {name}",
            lambda: {count: self.get("DevicePool", name).get("status", {}).get(count) for count in counts},
            counts,
            timeout,
        )

    def wait_for_webhook(self, resource: str) -> None:
        """Waits until pods that ask for a new pool are marked. The API server learns of its name a moment late."""
        probe = workloads.pod("probe", {resource: 1})
        wait_for(f"the webhook to take {resource}", lambda: MANAGED_RESOURCE in str(self.create(probe, dry_run=True)))

    def _path(self, kind: str, name: str, namespace: str) -> str:
        version, namespaced = self._kinds[kind]
        scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
        plural = kind.lower() + "es" if kind.endswith("ss") else kind.lower().removesuffix("s") + "s"
        return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}/{name}".rstrip("/")


def is_running(pod: Manifest) -> bool:
    return pod["status"].get("phase") == "Running" and "deletionTimestamp" not in pod["metadata"]


def is_ready(pod_or_node: Manifest) -> bool:
    conditions = pod_or_node["status"].get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
