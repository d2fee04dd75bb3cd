"""The kubelet's container runtime, as far as the agent needs it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc

from plugin.kubelet.channels import dial
from plugin.model.holdings import Holding
from plugin.proto import runtime_pb2 as pb
from plugin.proto.runtime_pb2_grpc import RuntimeServiceStub

FOLDER = Path("/run/runtime")
"""Where the component `runtime-socket` mounts the runtime's folder."""

_SOCKETS = ("containerd.sock", "crio.sock")
_TIMEOUT_SECONDS = 5


class RuntimeCallError(Exception):
    pass


class Runtime:
    """Each method raises RuntimeCallError."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._stub = RuntimeServiceStub(channel)

    def running(self, holder: Holding) -> list[str]:
        """The ids of the holder's running containers."""
        labels = {
            "io.kubernetes.pod.namespace": holder.namespace,
            "io.kubernetes.pod.name": holder.name,
            "io.kubernetes.container.name": holder.container,
            **({"io.kubernetes.pod.uid": holder.uid} if holder.uid else {}),
        }
        request = pb.ListContainersRequest(filter=pb.ContainerFilter(label_selector=labels))
        with _explained():
            containers = self._stub.ListContainers(request, timeout=_TIMEOUT_SECONDS).containers
        return [container.id for container in containers if container.state == pb.CONTAINER_RUNNING]

    def cpuset(self, container: str) -> str:
        """The one that it was last given, by anyone."""
        with _explained():
            reply = self._stub.ContainerStatus(
                pb.ContainerStatusRequest(container_id=container), timeout=_TIMEOUT_SECONDS
            )
        return reply.status.resources.linux.cpuset_cpus

    def confine(self, container: str, cpuset: str) -> None:
        """Its other limits stay: runtimes take a field that is not set for no change."""
        linux = pb.LinuxContainerResources(cpuset_cpus=cpuset)
        with _explained():
            request = pb.UpdateContainerResourcesRequest(container_id=container, linux=linux)
            self._stub.UpdateContainerResources(request, timeout=_TIMEOUT_SECONDS)

    def stop(self, container: str, grace_seconds: int) -> None:
        """Returns when it has stopped. It gets SIGTERM and then SIGKILL, or with no grace only SIGKILL."""
        request = pb.StopContainerRequest(container_id=container, timeout=grace_seconds)
        with _explained():
            self._stub.StopContainer(request, timeout=grace_seconds + _TIMEOUT_SECONDS)

    def status(self) -> dict[str, str]:
        """What it tells of itself when asked to be verbose. containerd has its settings under `config`, as JSON."""
        with _explained():
            return dict(self._stub.Status(pb.StatusRequest(verbose=True), timeout=_TIMEOUT_SECONDS).info)


def find_socket(folder: Path) -> Path | None:
    """One that the agent may not look at is of no more use than one that is absent."""
    for name in _SOCKETS:
        with suppress(OSError):
            if (folder / name).is_socket():
                return folder / name
    return None


@contextmanager
def connect(socket: Path) -> Iterator[Runtime]:
    with dial(socket) as channel:
        yield Runtime(channel)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise RuntimeCallError(f"the runtime answered {error.code().name}: {(error.details() or '')[:200]}") from error
