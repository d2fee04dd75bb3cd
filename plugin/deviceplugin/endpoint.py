"""The life of one resource's socket: bind, register, and start over whenever the kubelet is lost.

It never registers over another plugin. The kubelet knows a plugin by its resource name alone, so two
of them would overwrite each other's lists and hand out one device twice.
"""

import asyncio
import hashlib
import logging
import re
import secrets
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from pathlib import Path

from grpclib import GRPCError
from prometheus_client import Counter

from plugin.deviceplugin import delayed_removal
from plugin.deviceplugin.double_allocation import already_held
from plugin.deviceplugin.service import Service
from plugin.kubelet import rpc
from plugin.kubelet.event_loop import Wakeup, event_loop
from plugin.kubelet.pod_resources import BusyError, PodResourcesClient, PodResourcesError
from plugin.kubelet.socket_watch import SocketWatch
from plugin.kubelet.sockets import accepts, denial
from plugin.model.allocation import Allocation, StartGate
from plugin.model.offers import Listing
from plugin.proto import deviceplugin_pb2 as pb

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.1
_CHECK_SECONDS = 0.5
# A kubelet that stops ends the stream, and a socket that is replaced is an event. This is in case both are missed.
_WATCHED_CHECK_SECONDS = 30
# Inside Register the kubelet dials back, and gives that 10 s.
_REGISTER_SECONDS = 15
_STREAM_SECONDS = 10
_OWN_SOCKET = re.compile(r"\S*devwarden-[0-9a-f-]+\.sock")
_RIVAL = "another device plugin serves this resource: stop it, or set `external: true` on the pool"

_REGISTRATIONS = Counter("devwarden_plugin_registrations", "Registrations with the kubelet.", ["resource"])


class Endpoint:
    def __init__(
        self,
        resource: str,
        watch: SocketWatch,
        records: PodResourcesClient,
        listing: Listing,
        allocate: Callable[[Sequence[str]], Allocation],
        on_change: Callable[[], None],
        predecessor: "Endpoint | None",
        gate: StartGate | None,
    ) -> None:
        """`predecessor` is still withdrawing this resource, and must end first: its last list would replace ours."""
        self.reason = "registering with the kubelet"
        """Why the kubelet is not being served; empty while it is."""
        self._resource, self._records = resource, records
        self._watch, self._directory, self._kubelet = watch, watch.folder, watch.folder / "kubelet.sock"
        # A socket's path may have 107 bytes, and a resource name alone up to 317.
        self._stem = f"devwarden-{hashlib.sha256(resource.encode()).hexdigest()[:10]}"
        self._listing, self._allocate, self._on_change = listing, allocate, on_change
        self._gate, self._gated = gate, bool(gate and gate.guards(resource))
        self._service: Service | None = None
        self._displaced = self._stopped = False
        self._wake = Wakeup()
        self._running = asyncio.run_coroutine_threadsafe(self._run(predecessor), event_loop())

    def update(self, listing: Listing, kubelet_has: set[str]) -> None:
        """`kubelet_has` is the healthy ids in the kubelet's last answer, which may be some seconds old."""
        self._gated = self._gated or bool(self._gate and self._gate.guards(self._resource))
        self._listing = listing
        if (service := self._service) and self._lacks_gate(service):
            self._wake.set()
        elif service:
            if service.listed and not service.ended and not kubelet_has <= service.advertised and not self._displaced:
                with suppress(BusyError):
                    self._displaced = bool(self._foreign_ids(service.advertised))
                self._wake.set()
            if not self._displaced:
                service.update(listing)

    def stop(self, *, withdraw: bool = False) -> None:
        """Returns at once. `withdraw` first empties the list, so that capacity falls too."""
        if withdraw and not self._displaced and (service := self._service):
            service.update(Listing({}), last=True)
        self._stopped = True
        self._wake.set()

    def join(self, timeout: float | None) -> bool:
        return bool(wait([self._running], timeout).done)

    async def _run(self, predecessor: "Endpoint | None") -> None:
        if predecessor:
            await asyncio.wrap_future(predecessor._running)
        while not self._stopped:
            pause = _RETRY_SECONDS
            try:
                if not accepts(self._kubelet):
                    self._say(f"the kubelet is not listening on {self._kubelet}")
                    with self._watch.waking(self._wake, self._kubelet):
                        await self._wake.sleep(_RETRY_SECONDS)
                    continue
                if await asyncio.to_thread(self._has_rival):
                    self._say(_RIVAL)
                    pause = _CHECK_SECONDS
                else:
                    await self._serve()
            except (GRPCError, OSError) as error:
                # Without the socket's name, or each attempt would be a new reason and so a write to the API.
                detail = _OWN_SOCKET.sub("its socket", str(error.message if isinstance(error, GRPCError) else error))
                self._say(denial(self._kubelet) or f"cannot register in {self._directory}: {detail}")
                pause = _CHECK_SECONDS
            except BusyError as error:
                self._say(f"cannot tell whether another device plugin serves this resource: {error}")
            except Exception:
                # Nobody awaits this task, so the resource would go unserved for good.
                log.exception("serving the kubelet failed", extra={"resource": self._resource})
                self._say("registering with the kubelet")
                pause = _CHECK_SECONDS
            if not self._stopped:
                await asyncio.sleep(pause)

    async def _serve(self) -> None:
        self._displaced = False
        held = partial(already_held, self._records, self._resource)
        gate = self._gate if self._gated else None
        self._service = service = Service(self._resource, self._listing, self._allocate, held, self._wake.set, gate)
        service.update(self._listing)
        # A kubelet refuses a socket's path for as long as it thinks that it is still connected to it.
        socket = self._directory / f"{self._stem}-{secrets.token_hex(4)}.sock"
        try:
            async with rpc.serving(socket, {pb.DESCRIPTOR.services_by_name["DevicePlugin"]: service}) as server:
                with self._watch.waking(self._wake, socket, self._kubelet) as watched:
                    inodes = self._inodes(socket)
                    await self._register(socket, service.options)
                    await self._stay(service, lambda: self._inodes(socket) == inodes, watched)
                if service.closing:
                    await server.drain(delayed_removal.SECONDS + 1)
        finally:
            self._service = None
        self._say("no longer serving the kubelet" if self._stopped else "registering with the kubelet")

    async def _register(self, socket: Path, options: pb.DevicePluginOptions) -> None:
        request = pb.RegisterRequest(
            version="v1beta1", endpoint=socket.name, resource_name=self._resource, options=options
        )
        await rpc.call(self._kubelet, "/v1beta1.Registration/Register", request, pb.Empty, _REGISTER_SECONDS)
        _REGISTRATIONS.labels(self._resource).inc()

    async def _stay(self, service: Service, same_sockets: Callable[[], bool], watched: bool) -> None:
        """Returns when this registration is of no more use."""
        expected_by = time.monotonic() + _STREAM_SECONDS
        while not self._stopped and not service.ended and same_sockets():
            if self._displaced:
                # Keep the stream open and silent: if it ended, the kubelet would cut off the newcomer.
                self._say(_RIVAL)
                with suppress(BusyError):
                    if not await asyncio.to_thread(self._foreign_ids, service.advertised):
                        return
            elif self._lacks_gate(service):
                return
            elif service.listed:
                self._say("")
            elif time.monotonic() > expected_by:
                return
            period = _WATCHED_CHECK_SECONDS if watched and not self.reason else _CHECK_SECONDS
            # On the same beat as the other pools, so that the process wakes once for all.
            await self._wake.sleep(period - time.monotonic() % period)

    def _lacks_gate(self, service: Service) -> bool:
        """The kubelet reads the options only at a registration."""
        return self._gated and not service.options.pre_start_required

    def _has_rival(self) -> bool:
        return clear_sockets(self._directory, self._stem) or bool(self._foreign_ids(set()))

    def _foreign_ids(self, ours: set[str]) -> set[str]:
        """A plugin's devices all turn unhealthy when it goes, so healthy ones that are not ours are a rival's.

        Raises BusyError. A kubelet whose records are not there at all is starting, and so has no plugin yet.
        """
        try:
            return self._records.allocatable().get(self._resource, {}).keys() - ours
        except BusyError:
            raise
        except PodResourcesError:
            return set()

    def _inodes(self, socket: Path) -> object:
        with suppress(FileNotFoundError):
            return [(status.st_ino, status.st_mtime_ns) for status in (socket.stat(), self._kubelet.stat())]
        return object()

    def _say(self, reason: str) -> None:
        if reason != self.reason:
            self.reason = reason
            log.info(reason or "serving the kubelet", extra={"resource": self._resource})
            self._on_change()


def clear_sockets(directory: Path, stem: str = "devwarden-") -> bool:
    """Removes those of an agent that was killed, and says whether one is left that is in use."""
    in_use = False
    for path in directory.glob(f"{stem}*.sock"):
        with suppress(OSError):
            if accepts(path):
                in_use = True
            else:
                path.unlink()
    return in_use
