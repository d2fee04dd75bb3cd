"""The device plugin RPCs for one resource."""

import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence

from grpclib import GRPCError, Status

from plugin import metrics
from plugin.deviceplugin.delayed_removal import DelayedRemoval
from plugin.deviceplugin.preference import prefer
from plugin.deviceplugin.reset_grace import ResetGrace
from plugin.kubelet.event_loop import Wakeup, answer_on_thread
from plugin.model.allocation import Allocation, StartGate
from plugin.model.errors import UnavailableError
from plugin.model.offers import Listing, Offer
from plugin.proto import deviceplugin_pb2 as pb

log = logging.getLogger(__name__)

# The kubelet gives PreStartContainer 30 s, and the pod's Event should name the device and not a deadline.
_HOLD_SECONDS = 28
# Ample for the kubelet to take in a list.
_IN_FLIGHT_SECONDS = 30


class Service:
    def __init__(
        self,
        resource: str,
        listing: Listing,
        allocate: Callable[[Sequence[str]], Allocation],
        already_held: Callable[[set[str]], set[str]],
        on_stream: Callable[[], None],
        gate: StartGate | None = None,
    ) -> None:
        """`already_held` picks out the ids that are held. `on_stream` is called when a stream has begun or ended."""
        self.options = pb.DevicePluginOptions(get_preferred_allocation_available=True, pre_start_required=bool(gate))
        self.listed = False
        """A stream has been sent a list."""
        self.ended = False
        """A stream has ended. The kubelet never opens another unless the plugin registers again."""
        self.closing = False
        """The last list has been given. The stream ends once the kubelet has it."""
        self.advertised: set[str] = set()
        """The ids that the kubelet may have from this plugin: those of the last list, and those just withdrawn."""
        self._withdrawn: dict[str, float] = {}
        self._asked: set[str] = set()
        """The ids of the Allocate calls that are under way."""
        self._resource, self._listing = resource, listing
        self._allocate, self._already_held, self._on_stream = allocate, already_held, on_stream
        self._gate = gate
        self._streams: list[Wakeup] = []
        self._held_starts: tuple[Wakeup, ...] = ()

    def update(self, listing: Listing, *, last: bool = False) -> None:
        """From any thread, after each evaluation."""
        for start in self._held_starts:
            start.set()
        if last or listing != self._listing:
            self._listing, self.closing = listing, last
            for stream in self._streams:
                stream.set()

    async def GetDevicePluginOptions(self, request: pb.Empty) -> pb.DevicePluginOptions:
        return self.options

    async def ListAndWatch(self, request: pb.Empty) -> AsyncIterator[pb.ListAndWatchResponse]:
        self._streams.append(changed := Wakeup())
        sent, grace, removal = None, ResetGrace(), DelayedRemoval()
        try:
            while True:
                # In this order, since `update` gives the last list before it says so.
                closing, listing, now = self.closing, self._listing, time.monotonic()
                own = {} if closing else grace.pad(listing, now)
                offers = removal.pad(own, now, self._asked)
                # Each message makes the kubelet rewrite its checkpoint, so send only what differs.
                if (message := list_message(offers)) != sent:
                    self._advertise(set(own))
                    yield message
                    if sent is None:
                        self.listed = True
                        self._on_stream()
                    sent = message
                if closing and not offers:
                    return
                now = time.monotonic()
                waits = (removal.seconds_left(now), None if closing else grace.seconds_left(now))
                await changed.sleep(min((wait for wait in waits if wait is not None), default=None))
        finally:
            self.ended = True
            self._on_stream()

    async def GetPreferredAllocation(self, request: pb.PreferredAllocationRequest) -> pb.PreferredAllocationResponse:
        responses = [await answer_on_thread(self._prefer, container) for container in request.container_requests]
        return pb.PreferredAllocationResponse(container_responses=responses)

    async def Allocate(self, request: pb.AllocateRequest) -> pb.AllocateResponse:
        wanted = [container.devices_ids for container in request.container_requests]
        self._asked |= (asked := {share for shares in wanted for share in shares})
        try:
            allocations = await answer_on_thread(self._allocate_all, wanted, asked)
        except UnavailableError as error:
            metrics.ALLOCATIONS.labels(self._resource, "refused").inc()
            log.warning("refused an allocation: %s", error, extra={"resource": self._resource})
            raise GRPCError(Status.FAILED_PRECONDITION, str(error)) from error
        finally:
            self._asked -= asked
        metrics.ALLOCATIONS.labels(self._resource, "granted").inc(len(allocations))
        return pb.AllocateResponse(container_responses=map(_response, allocations))

    async def PreStartContainer(self, request: pb.PreStartContainerRequest) -> pb.PreStartContainerResponse:
        try:
            if self._gate:
                await self._hold_start(self._gate, request.devices_ids)
        except UnavailableError as error:
            raise GRPCError(Status.FAILED_PRECONDITION, str(error)) from error
        return pb.PreStartContainerResponse()

    async def _hold_start(self, gate: StartGate, shares: Sequence[str]) -> None:
        """Returns as soon as the container may be created. Raises UnavailableError if that takes too long."""
        until, evaluated = time.monotonic() + _HOLD_SECONDS, Wakeup()
        self._held_starts += (evaluated,)
        try:
            while obstacle := await answer_on_thread(gate.obstacle, self._resource, shares):
                if time.monotonic() >= until:
                    raise UnavailableError(obstacle)
                await evaluated.sleep(until - time.monotonic())
        finally:
            self._held_starts = tuple(each for each in self._held_starts if each is not evaluated)

    def _allocate_all(self, wanted: Sequence[Sequence[str]], asked: set[str]) -> list[Allocation]:
        if held := self._already_held(asked):
            raise UnavailableError(f"the kubelet chose {min(held)}, which a container holds")
        return [self._allocate(shares) for shares in wanted]

    def _prefer(self, request: pb.ContainerPreferredAllocationRequest) -> pb.ContainerPreferredAllocationResponse:
        held = self._already_held(set(request.available_deviceIDs))
        listing = self._listing
        offers = ((share, listing.offers.get(share)) for share in request.available_deviceIDs if share not in held)
        available = {share: offer.device for share, offer in offers if offer and offer.healthy}
        try:
            shortlist = listing.shortlist(available, request.allocation_size)
            chosen = prefer(shortlist, request.must_include_deviceIDs, request.allocation_size, listing.placement)
        except Exception:
            # An error would fail the pod for good; with no advice the kubelet chooses by itself.
            log.exception("no preferred allocation")
            chosen = []
        return pb.ContainerPreferredAllocationResponse(deviceIDs=chosen)

    def _advertise(self, ids: set[str]) -> None:
        now = time.monotonic()
        withdrawn = {share: self._withdrawn.get(share, now) for share in self.advertised - ids}
        self._withdrawn = {share: since for share, since in withdrawn.items() if now - since < _IN_FLIGHT_SECONDS}
        self.advertised = ids | self._withdrawn.keys()


def _response(allocation: Allocation) -> pb.ContainerAllocateResponse:
    return pb.ContainerAllocateResponse(
        envs=allocation.env,
        mounts=(
            pb.Mount(container_path=file.container, host_path=file.host, read_only=file.read_only)
            for file in allocation.files
            if file.mount
        ),
        devices=(
            pb.DeviceSpec(container_path=file.container, host_path=file.host, permissions=file.permissions)
            for file in allocation.files
            if not file.mount
        ),
    )


def list_message(offers: Mapping[str, Offer]) -> pb.ListAndWatchResponse:
    # Once one device has a topology, a strict policy refuses those that have none: give it for all or none.
    placed = all(offer.device.numa_node is not None for offer in offers.values())
    message = pb.ListAndWatchResponse()
    for share in sorted(offers):
        device = message.devices.add(ID=share, health="Healthy" if offers[share].healthy else "Unhealthy")
        if placed:
            device.topology.nodes.add(ID=offers[share].device.numa_node or 0)
    return message
