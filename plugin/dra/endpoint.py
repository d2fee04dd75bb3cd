"""The life of the driver's socket. The kubelet finds it in its registry folder, and again after its own restart."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path

from core.names import DRA_DRIVER
from plugin.dra.service import ClaimService, HealthService, RegistrationService
from plugin.kubelet import rpc
from plugin.kubelet.event_loop import Wakeup, event_loop
from plugin.kubelet.sockets import accepts
from plugin.proto import dra_pb2, drahealth_pb2, registration_pb2

log = logging.getLogger(__name__)

_CHECK_SECONDS = 2
_STOP_SECONDS = 3
_WAITING = (
    "the kubelet has not registered the DRA driver yet: if this lasts, check that the agent's volume "
    "`plugins-registry` is the kubelet's plugins_registry folder"
)


class Endpoint:
    def __init__(
        self, directory: Path, claims: ClaimService, health: HealthService, on_change: Callable[[], None]
    ) -> None:
        self.reason = _WAITING
        """Why the kubelet is not being served; empty while it is."""
        self._directory, self._claims, self._health, self._on_change = directory, claims, health, on_change
        self._stopped, self._wake = False, Wakeup()
        self._running: Future[None] | None = None

    def open(self) -> None:
        """Does nothing the second time."""
        self._running = self._running or asyncio.run_coroutine_threadsafe(self._run(), event_loop())

    def close(self) -> None:
        self._stopped = True
        if self._running:
            self._wake.set()
            wait([self._running], _STOP_SECONDS)

    async def _run(self) -> None:
        while not self._stopped:
            try:
                await self._serve()
            except OSError as error:
                self._say(f"cannot make the DRA driver's socket in {self._directory}: {error.strerror or error}")
                await self._wake.sleep(_CHECK_SECONDS)
            except Exception:
                # Nobody awaits this task, so no claim would be prepared again.
                log.exception("serving the kubelet failed")
                self._say(_WAITING)
                await self._wake.sleep(_CHECK_SECONDS)

    async def _serve(self) -> None:
        for dead in [path for path in self._directory.glob(f"{DRA_DRIVER}-*.sock") if not accepts(path)]:
            dead.unlink(missing_ok=True)
        # The kubelet backs off from a path on which it has found a dead socket, as it does after a reboot.
        socket = self._directory / f"{DRA_DRIVER}-{secrets.token_hex(4)}.sock"
        services = {
            registration_pb2.DESCRIPTOR.services_by_name["Registration"]: RegistrationService(self._registered),
            dra_pb2.DESCRIPTOR.services_by_name["DRAPlugin"]: self._claims,
            drahealth_pb2.DESCRIPTOR.services_by_name["DRAResourceHealth"]: self._health,
        }
        async with rpc.serving(socket, services):
            self._say(_WAITING)
            while not self._stopped and socket.exists():
                await self._wake.sleep(_CHECK_SECONDS)

    def _registered(self, objection: str) -> None:
        self._say(objection and f"the kubelet refuses the DRA driver, which needs Kubernetes 1.34: {objection}")

    def _say(self, reason: str) -> None:
        if reason != self.reason:
            self.reason = reason
            log.info(reason or "registered with the kubelet as a DRA driver")
            self._on_change()
