"""gRPC on Unix sockets, on the agent's event loop.

The library is grpclib. grpcio would add a quarter to the agent's memory, and threads that wake while it is idle.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpclib import GRPCError, Status
from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.const import Cardinality, Handler
from grpclib.exceptions import StreamTerminatedError
from grpclib.protocol import H2Protocol
from grpclib.server import Server, Stream

from plugin.kubelet.event_loop import event_loop

Reply = TypeVar("Reply", bound=Message)

# It notes each stream that the kubelet ends.
logging.getLogger("grpclib").setLevel(logging.WARNING)


async def call(socket: Path, method: str, request: Message, reply: type[Reply], timeout: float) -> Reply:
    """Raises GRPCError. Each call has its own connection, so it reaches whoever listens there now."""
    try:
        async with Channel(path=str(socket)) as channel:
            return await UnaryUnaryMethod(channel, method, type(request), reply)(request, timeout=timeout)
    except TimeoutError as error:
        raise GRPCError(Status.DEADLINE_EXCEEDED, f"no answer in {timeout} s") from error
    except (OSError, StreamTerminatedError) as error:
        raise GRPCError(Status.UNAVAILABLE, str(error)) from error
    except AttributeError as error:
        # What grpclib raises when it writes to a connection that the server has closed before the first byte.
        raise GRPCError(Status.UNAVAILABLE, "the connection was closed") from error


def call_and_wait(socket: Path, method: str, request: Message, reply: type[Reply], timeout: float) -> Reply:
    """From any thread but the loop's."""
    return asyncio.run_coroutine_threadsafe(call(socket, method, request, reply, timeout), event_loop()).result()


@asynccontextmanager
async def serving(socket: Path, services: Mapping[ServiceDescriptor, object]) -> AsyncIterator["RunningServer"]:
    """Each object has a method for each of its service's, which takes the request and returns or yields replies."""
    server = RunningServer(services)
    await server.start(path=str(socket))
    try:
        yield server
    finally:
        server.close()
        socket.unlink(missing_ok=True)


class RunningServer(Server):
    def __init__(self, services: Mapping[ServiceDescriptor, object]) -> None:
        self._services = services
        self._connections: WeakSet[H2Protocol] = WeakSet()
        self._calls: WeakSet[asyncio.Task[Any]] = WeakSet()
        super().__init__([self])

    async def drain(self, seconds: float) -> None:
        """Waits for the calls that are under way."""
        if calls := set(self._calls):
            await asyncio.wait(calls, timeout=seconds)

    def close(self) -> None:
        """grpclib leaves the connections open, on which the kubelet would wait for ever."""
        super().close()
        for protocol in self._connections:
            if hasattr(protocol, "connection"):  # Unless it has only just been accepted.
                protocol.connection.close()

    def _protocol_factory(self) -> H2Protocol:
        self._connections.add(protocol := super()._protocol_factory())
        return protocol

    def __mapping__(self) -> dict[str, Handler]:
        return {
            f"/{service.full_name}/{method.name}": Handler(
                partial(self._answer, method, getattr(answers, method.name)),
                Cardinality.UNARY_STREAM if method.server_streaming else Cardinality.UNARY_UNARY,
                GetMessageClass(method.input_type),
                GetMessageClass(method.output_type),
            )
            for service, answers in self._services.items()
            for method in service.methods
        }

    async def _answer(self, method: MethodDescriptor, answer: Any, stream: Stream[Message, Message]) -> None:
        if task := asyncio.current_task():
            self._calls.add(task)
        request = await stream.recv_message()
        if not method.server_streaming:
            await stream.send_message(await answer(request))
            return
        async with aclosing(answer(request)) as replies:
            async for reply in replies:
                await stream.send_message(reply)
