"""The kubelet's record of who holds what, from the pod-resources API."""

import os
import sys
import time
from pathlib import Path

from google.protobuf.message import Message
from grpclib import GRPCError, Status

from core.kube.meta import object_key
from plugin.kubelet.rpc import Reply, call_and_wait
from plugin.kubelet.sockets import denial
from plugin.model.holdings import CPU, Allocatable, Holding
from plugin.proto import podresources_pb2 as pb

_TIMEOUT_SECONDS = 5
_ATTEMPTS = 5


class PodResourcesError(Exception):
    """The answer is unknown, which is not the same as empty."""


class BusyError(PodResourcesError):
    """The kubelet is there, and has had too many calls or too little time."""


class PodResourcesClient:
    def __init__(self, socket: Path) -> None:
        self.socket = socket

    @property
    def absent(self) -> bool:
        """The socket is known not to exist, as when its folder is not mounted."""
        return not (os.path.exists(self.socket) or denial(self.socket))

    def holdings(self) -> dict[str, list[Holding]]:
        """For each of the kubelet's pods, by `namespace/name`. Without UIDs, which the kubelet does not give."""
        reply = self._call("List", pb.ListPodResourcesRequest(), pb.ListPodResourcesResponse)
        by_pod: dict[str, set[Holding]] = {}
        for pod in reply.pod_resources:
            found = by_pod.setdefault(object_key(pod.namespace, pod.name), set())
            for container in pod.containers:
                shares = [(entry.resource_name, share) for entry in container.devices for share in entry.device_ids]
                shares += [(CPU, str(cpu)) for cpu in container.cpu_ids]
                found |= {
                    Holding(resource, share, pod.namespace, pod.name, container.name) for resource, share in shares
                }
        return {key: sorted(found) for key, found in by_pod.items()}

    def allocatable(self) -> Allocatable:
        reply = self._call("GetAllocatableResources", pb.AllocatableResourcesRequest(), pb.AllocatableResourcesResponse)
        found: Allocatable = {CPU: dict.fromkeys(map(str, reply.cpu_ids))}
        for entry in reply.devices:
            numa_node = min((node.ID for node in entry.topology.nodes), default=None)
            ids = map(sys.intern, entry.device_ids)
            found.setdefault(entry.resource_name, {}).update(dict.fromkeys(ids, numa_node))
        return found

    def _call(self, method: str, request: Message, reply: type[Reply], attempt: int = 1) -> Reply:
        try:
            return call_and_wait(self.socket, f"/v1.PodResourcesLister/{method}", request, reply, _TIMEOUT_SECONDS)
        except GRPCError as error:
            # All callers on the node share 100 calls a second.
            if error.status != Status.RESOURCE_EXHAUSTED or attempt == _ATTEMPTS:
                reason = denial(self.socket) or f"cannot read {self.socket}: {error.status.name}"
                busy = error.status in (Status.RESOURCE_EXHAUSTED, Status.DEADLINE_EXCEEDED)
                raise (BusyError if busy else PodResourcesError)(reason) from error
        time.sleep(0.03 * attempt)
        return self._call(method, request, reply, attempt + 1)
