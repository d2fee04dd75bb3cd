"""The kubelet's container runtime, as far as the agent needs it."""

from contextlib import suppress
from pathlib import Path

from google.protobuf.message import Message
from grpclib import GRPCError

from plugin.kubelet.rpc import Reply, call_and_wait
from plugin.model.holdings import Holding
from plugin.proto import runtime_pb2 as pb

FOLDER = Path("/run/runtime")
"""Where the component `runtime-socket` mounts the runtime's folder."""

_SOCKETS = ("containerd.sock", "crio.sock")
_TIMEOUT_SECONDS = 5


class RuntimeCallError(Exception):
    pass


class Runtime:
    """Each method raises RuntimeCallError."""

    def __init__(self, socket: Path) -> None:
        self._socket = socket

    def running(self, holder: Holding) -> list[str]:
        """The ids of the holder's running containers."""
        labels = {
            "io.kubernetes.pod.namespace": holder.namespace,
            "io.kubernetes.pod.name": holder.name,
            "io.kubernetes.container.name": holder.container,
            **({"io.kubernetes.pod.uid": holder.uid} if holder.uid else {}),
        }
        request = pb.ListContainersRequest(filter=pb.ContainerFilter(label_selector=labels))
        containers = self._call("ListContainers", request, pb.ListContainersResponse).containers
        return [container.id for container in containers if container.state == pb.CONTAINER_RUNNING]

    def cpuset(self, container: str) -> str:
        """The one that it was last given, by anyone."""
        request = pb.ContainerStatusRequest(container_id=container)
        reply = self._call("ContainerStatus", request, pb.ContainerStatusResponse)
        return reply.status.resources.linux.cpuset_cpus

    def confine(self, container: str, cpuset: str) -> None:
        """Its other limits stay: runtimes take a field that is not set for no change."""
        linux = pb.LinuxContainerResources(cpuset_cpus=cpuset)
        request = pb.UpdateContainerResourcesRequest(container_id=container, linux=linux)
        self._call("UpdateContainerResources", request, pb.UpdateContainerResourcesResponse)

    def stop(self, container: str, grace_seconds: int) -> None:
        """Returns when it has stopped. It gets SIGTERM and then SIGKILL, or with no grace only SIGKILL."""
        request = pb.StopContainerRequest(container_id=container, timeout=grace_seconds)
        self._call("StopContainer", request, pb.StopContainerResponse, grace_seconds + _TIMEOUT_SECONDS)

    def status(self) -> dict[str, str]:
        """What it tells of itself when asked to be verbose. containerd has its settings under `config`, as JSON."""
        return dict(self._call("Status", pb.StatusRequest(verbose=True), pb.StatusResponse).info)

    def _call(self, method: str, request: Message, reply: type[Reply], timeout: float = _TIMEOUT_SECONDS) -> Reply:
        try:
            return call_and_wait(self._socket, f"/runtime.v1.RuntimeService/{method}", request, reply, timeout)
        except GRPCError as error:
            reason = f"the runtime answered {error.status.name}: {(error.message or '')[:200]}"
            raise RuntimeCallError(reason) from error


def find_socket(folder: Path) -> Path | None:
    """One that the agent may not look at is of no more use than one that is absent."""
    for name in _SOCKETS:
        with suppress(OSError):
            if (folder / name).is_socket():
                return folder / name
    return None
