"""Carries out what a verdict says of repair in place. `plugin/evaluation/repair.py` decides."""

from collections.abc import Callable, Sequence
from pathlib import Path

from plugin.agent.allocator import Allocator
from plugin.agent.container_stops import ContainerStopper
from plugin.agent.links import Links
from plugin.agent.start_gate import UsbStartGate
from plugin.evaluation.renumbering import link_obstacle, usb_files
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.host.hardware import Host
from plugin.kubelet import runtime
from plugin.model.allocation import Allocation, allocate
from plugin.model.devices import Device


class Repairs:
    def __init__(
        self,
        allocator: Allocator,
        new_host: Callable[[], Host],
        rescan: Callable[[], None],
        *,
        state_dir: Path | None,
        host_state_dir: Path | None,
        host_root: str,
        may_stop: bool,
    ) -> None:
        """Without both folders, the device plugin API's holders get no links and are not repaired."""
        self._allocator, self._host_root = allocator, host_root
        self._links = Links(state_dir, host_state_dir, host_root, allocator) if state_dir and host_state_dir else None
        self._stopper = ContainerStopper(runtime.FOLDER) if may_stop else None
        self.gate = UsbStartGate(allocator, self._links, new_host, rescan) if self._links else None

    @property
    def may_stop(self) -> bool:
        return bool(self._stopper and self._stopper.socket)

    @property
    def follows_pods(self) -> bool:
        """Whether a change in a pod's status calls for another evaluation."""
        return bool(self._allocator.latest and self._allocator.latest[1].follows_pods)

    def allocate(self, resource: str, shares: Sequence[str]) -> Allocation:
        """The answer to a device plugin's Allocate, with links where they serve. Raises UnavailableError."""
        devices = self._allocator.grant(resource, shares, linkable=self._is_linkable)
        if not (self._links and (links := self._links.paths(resource, shares))):
            return allocate(resource, devices, self._host_root)
        self._links.update()
        return allocate(resource, devices, self._host_root, links)

    def update_links(self, snapshot: Snapshot) -> None:
        """Before the pools are served, which lets the containers go that wait at the gate."""
        if self._links:
            self._links.update(
                ((each.resource, each.share) for each in snapshot.holdings) if snapshot.certain else None
            )

    def stop_containers(self, verdict: Verdict) -> None:
        """After the pools are served, when the links and the CDI files lead to the new files."""
        if self._stopper:
            self._stopper.stop(verdict.stops)

    def _is_linkable(self, device: Device) -> bool:
        """Only a pod's status tells that a repair has taken, so an agent without the API gives no links."""
        if not (self._links and self._allocator.latest and usb_files(device)):
            return False
        snapshot, _ = self._allocator.latest
        return bool(snapshot.runtime) and not link_obstacle(device, snapshot.runtime) and self._links.can_be_written()
