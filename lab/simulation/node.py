"""A node for the demo without root: the stand-in kubelet, and the little of a real one that faces the API."""

import threading
import time
from contextlib import suppress

import grpc

from core.kube.errors import ApiError
from core.kube.nodes import own_boot_id
from core.text.timestamps import timestamp
from lab.commands import LabError
from lab.simulation.kubelet import StandInKubelet
from lab.testing.client import Client
from lab.testing.workloads import Manifest

_STATUS_SECONDS = 10
_ROOM = {"cpu": "8", "memory": "16Gi", "pods": "110"}


class SimulatedNode:
    """Marks the pods that are bound to it Running, once their devices are allocated. No container starts."""

    def __init__(self, name: str, client: Client, kubelet: StandInKubelet) -> None:
        self.name, self.kubelet, self._client = name, kubelet, client
        self.given: dict[str, tuple[dict[str, str], dict[str, str]]] = {}
        """By pod UID: its variables, and the host path behind each device file."""
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
        client.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})

    def run(self, stopped: threading.Event) -> None:
        reported = float("-inf")
        while not stopped.wait(0.1):
            with suppress(ApiError):
                if time.monotonic() > reported + _STATUS_SECONDS:
                    self._report()
                    reported = time.monotonic()
                for pod in self._client.items("Pod", namespace=""):
                    if pod["spec"].get("nodeName") == self.name:
                        self._sync(pod)

    def _report(self) -> None:
        lists = self.kubelet.lists
        status = {
            "capacity": _ROOM | {resource: str(len(sent[-1])) for resource, sent in list(lists.items())},
            "allocatable": _ROOM | {resource: str(len(self.kubelet.healthy(resource))) for resource in list(lists)},
            "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": timestamp(time.time())}],
            "nodeInfo": {"bootID": own_boot_id()},
        }
        self._client.patch("Node", f"{self.name}/status", {"status": status})

    def _sync(self, pod: Manifest) -> None:
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        if "deletionTimestamp" in pod["metadata"]:
            self.kubelet.holdings.pop((namespace, name), None)
            self._client.delete("Pod", name, namespace, gracePeriodSeconds=0)
        elif pod["status"]["phase"] == "Pending":
            self._client.patch("Pod", f"{name}/status", {"status": self._admit(pod)}, namespace)

    def _admit(self, pod: Manifest) -> Manifest:
        metadata, limits = pod["metadata"], pod["spec"]["containers"][0].get("resources", {}).get("limits", {})
        env, files = self.given.setdefault(metadata["uid"], ({}, {}))
        try:
            for resource in limits.keys() & self.kubelet.lists.keys():
                response = self.kubelet.admit(metadata["name"], resource, int(limits[resource]), metadata["namespace"])
                env.update(response.envs)
                files.update({device.container_path: device.host_path for device in response.devices})
        except (LabError, grpc.RpcError) as error:
            return {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": str(error)}
        ready = [{"type": "Ready", "status": "True", "lastTransitionTime": timestamp(time.time())}]
        return {"phase": "Running", "startTime": timestamp(time.time()), "conditions": ready}
