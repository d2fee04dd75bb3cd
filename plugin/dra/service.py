"""The RPCs that the kubelet calls on a DRA driver's socket."""

# gRPC names the methods.
# ruff: noqa: N802

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from core.kube.errors import ApiError
from core.kube.meta import object_key
from core.names import DRA_DRIVER
from plugin.dra import cdi
from plugin.dra.claims import Claim
from plugin.kubelet.event_loop import Wakeup, answer_on_thread
from plugin.model.errors import UnavailableError
from plugin.proto import dra_pb2 as pb
from plugin.proto import drahealth_pb2 as health_pb
from plugin.proto import registration_pb2 as registration_pb

log = logging.getLogger(__name__)

# The kubelet takes a device's health to be unknown after 30 s without news.
_REPEAT_SECONDS = 10
# Each pod has a call of its own, and each may wait some seconds.
_answering = ThreadPoolExecutor(16, "claim")


class Preparer(Protocol):
    def prepare(self, key: str, uid: str) -> Claim:
        """Raises UnavailableError, ApiError and OSError."""

    def unprepare(self, uid: str) -> None: ...


class RegistrationService:
    def __init__(self, on_status: Callable[[str], None]) -> None:
        """`on_status` is given the kubelet's objection, which is empty if it has none."""
        self._on_status = on_status

    async def GetInfo(self, request: registration_pb.InfoRequest) -> registration_pb.PluginInfo:
        return registration_pb.PluginInfo(type="DRAPlugin", name=DRA_DRIVER, supported_versions=["v1.DRAPlugin"])

    async def NotifyRegistrationStatus(
        self, request: registration_pb.RegistrationStatus
    ) -> registration_pb.RegistrationStatusResponse:
        self._on_status("" if request.plugin_registered else request.error or "it gave no reason")
        return registration_pb.RegistrationStatusResponse()


class ClaimService:
    def __init__(self, preparer: Preparer) -> None:
        self._preparer = preparer

    async def NodePrepareResources(self, request: pb.NodePrepareResourcesRequest) -> pb.NodePrepareResourcesResponse:
        answers = {
            claim.uid: await asyncio.wrap_future(_answering.submit(self._prepare, claim)) for claim in request.claims
        }
        return pb.NodePrepareResourcesResponse(claims=answers)

    async def NodeUnprepareResources(
        self, request: pb.NodeUnprepareResourcesRequest
    ) -> pb.NodeUnprepareResourcesResponse:
        # Not on the threads of Prepare, which may all be waiting for this.
        for claim in request.claims:
            await answer_on_thread(self._preparer.unprepare, claim.uid)
        answers = {claim.uid: pb.NodeUnprepareResourceResponse() for claim in request.claims}
        return pb.NodeUnprepareResourcesResponse(claims=answers)

    def _prepare(self, named: pb.Claim) -> pb.NodePrepareResourceResponse:
        key = object_key(named.namespace, named.name)
        try:
            claim = self._preparer.prepare(key, named.uid)
        except (UnavailableError, ApiError, OSError) as error:
            log.warning("cannot prepare a claim: %s", error, extra={"claim": key})
            return pb.NodePrepareResourceResponse(error=str(error))
        return pb.NodePrepareResourceResponse(
            devices=(
                pb.Device(
                    request_names=[share.request.partition("/")[0]],
                    pool_name=share.pool,
                    device_name=share.device,
                    cdi_device_ids=[cdi.device_id(claim, share)],
                )
                for share in claim.shares
            )
        )


class HealthService:
    def __init__(self) -> None:
        self._healthy: Mapping[tuple[str, str], bool] = {}
        self._streams: set[Wakeup] = set()

    def update(self, healthy: Mapping[tuple[str, str], bool]) -> None:
        """By the names of pool and device. From any thread."""
        if healthy != self._healthy:
            self._healthy = healthy
            for stream in list(self._streams):
                stream.set()

    async def NodeWatchResources(
        self, request: health_pb.NodeWatchResourcesRequest
    ) -> AsyncIterator[health_pb.NodeWatchResourcesResponse]:
        self._streams.add(changed := Wakeup())
        try:
            while True:
                yield health_pb.NodeWatchResourcesResponse(
                    devices=(
                        health_pb.DeviceHealth(
                            device=health_pb.DeviceIdentifier(pool_name=pool, device_name=device),
                            health=health_pb.HEALTHY if healthy else health_pb.UNHEALTHY,
                            last_updated_time=int(time.time()),
                        )
                        for (pool, device), healthy in self._healthy.items()
                    )
                )
                await changed.sleep(_REPEAT_SECONDS if self._healthy else None)
        finally:
            self._streams.discard(changed)
