"""A plugin of the runtime's Node Resource Interface, which has a say in each container's cpuset before it is set.

NRI speaks ttrpc, for which Python has no library, on two streams that share one socket.
"""

import logging
import socket
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.message import DecodeError, Message

from plugin.proto import nri_pb2 as pb

log = logging.getLogger(__name__)

SOCKET = Path("/run/nri/nri.sock")
"""Where the component `power` mounts it."""

_FRAME = struct.Struct(">II")
"""The stream, and the length of its next bytes."""
_MESSAGE = struct.Struct(">IIBB")
"""The length, the call's id, the type and flags."""
_PLUGIN_STREAM, _RUNTIME_STREAM = 1, 2
_REQUEST, _RESPONSE = 1, 2
_CREATE_CONTAINER, _UPDATE_CONTAINER = 1 << 3, 1 << 7
_RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class Container:
    namespace: str
    pod: str
    uid: str
    name: str
    env: Sequence[str] = ()


Cpuset = Callable[[Container], str]
"""The CPUs to confine a container to. Empty to leave it alone."""


class NriPlugin:
    """Stays connected until it is closed. While it is not, the runtime goes on without it."""

    def __init__(self, path: Path, on_create: Cpuset, on_update: Cpuset) -> None:
        self._path, self._on_create, self._on_update = path, on_create, on_update
        self._closed = threading.Event()
        self._socket: socket.socket | None = None
        threading.Thread(target=self._run, name="nri", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _run(self) -> None:
        said = ""
        while not self._closed.is_set():
            try:
                with socket.socket(socket.AF_UNIX) as self._socket:
                    self._socket.connect(str(self._path))
                    said = ""
                    self._serve(self._socket)
            except (OSError, DecodeError) as error:
                if said != str(error):
                    said = str(error)
                    log.info("without the runtime's NRI, a container is pinned just after its start: %s", error)
            self._closed.wait(_RETRY_SECONDS)

    def _serve(self, connection: socket.socket) -> None:
        name = pb.RegisterPluginRequest(plugin_name="devwarden", plugin_idx="90").SerializeToString()
        registration = pb.TtrpcRequest(
            service=f"{pb.DESCRIPTOR.package}.Runtime", method="RegisterPlugin", payload=name
        )
        _send(connection, _RUNTIME_STREAM, 1, _REQUEST, registration)
        for stream, call, body in _messages(connection):
            if self._closed.is_set():
                return
            if stream == _PLUGIN_STREAM:
                answer = self._answer(pb.TtrpcRequest.FromString(body))
                _send(connection, stream, call, _RESPONSE, pb.TtrpcResponse(payload=answer.SerializeToString()))
            elif (status := pb.TtrpcResponse.FromString(body).status).code:
                raise ConnectionRefusedError(status.message)

    def _answer(self, request: pb.TtrpcRequest) -> Message:
        if request.method == "Configure":
            log.info("connected to the runtime's NRI")
            return pb.ConfigureResponse(events=_CREATE_CONTAINER | _UPDATE_CONTAINER)
        if request.method == "CreateContainer":
            created = pb.CreateContainerResponse()
            if cpus := self._on_create(_container(pb.ContainerRequest.FromString(request.payload))):
                created.adjust.linux.resources.cpu.cpus = cpus
            return created
        if request.method == "UpdateContainer":
            subject, updated = pb.ContainerRequest.FromString(request.payload), pb.UpdateContainerResponse()
            if cpus := self._on_update(_container(subject)):
                updated.update.add(container_id=subject.container.id).linux.resources.cpu.cpus = cpus
            return updated
        # Any other call gets an empty answer, which this is too unless the list of containers goes on.
        more = request.method == "Synchronize" and pb.SynchronizeRequest.FromString(request.payload).more
        return pb.SynchronizeResponse(more=more)


def _container(request: pb.ContainerRequest) -> Container:
    pod = request.pod
    return Container(pod.namespace, pod.name, pod.uid, request.container.name, tuple(request.container.env))


def _send(connection: socket.socket, stream: int, call: int, kind: int, message: Message) -> None:
    body = message.SerializeToString()
    data = _MESSAGE.pack(len(body), call, kind, 0) + body
    connection.sendall(_FRAME.pack(stream, len(data)) + data)


def _messages(connection: socket.socket) -> Iterator[tuple[int, int, bytes]]:
    """Each with its stream and its call's id, until the runtime hangs up. One may span several frames."""
    pending: dict[int, bytes] = {}
    with connection.makefile("rb") as reader:
        while len(header := reader.read(_FRAME.size)) == _FRAME.size:
            stream, length = _FRAME.unpack(header)
            data = pending.get(stream, b"") + reader.read(length)
            while len(data) >= _MESSAGE.size:
                length, call, _, _ = _MESSAGE.unpack_from(data)
                if len(data) < (end := _MESSAGE.size + length):
                    break
                yield stream, call, data[_MESSAGE.size : end]
                data = data[end:]
            pending[stream] = data
