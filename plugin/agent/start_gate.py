"""Lets a container be created only while the USB files that it will get lead to its own device.

The kubelet asks just before each creation, and waits for the answer. So a program that exits when its device goes is
started the moment that it is back, where a failed creation would have cost it the kubelet's back-off.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from plugin.agent.allocator import Allocator
from plugin.agent.links import Links
from plugin.evaluation.handouts import still_its_own
from plugin.evaluation.memory import Grant
from plugin.evaluation.renumbering import usb_files
from plugin.host.hardware import Host
from plugin.model.devices import Device
from plugin.model.errors import UnavailableError, UnreadableError


class UsbStartGate:
    def __init__(
        self, allocator: Allocator, links: Links, new_host: Callable[[], Host], rescan: Callable[[], None]
    ) -> None:
        self._allocator, self._links, self._new_host, self._rescan = allocator, links, new_host, rescan

    def guards(self, resource: str) -> bool:
        """Only a pool with USB devices, since its containers then cannot restart without the agent."""
        if not self._allocator.latest:
            return False
        snapshot, verdict = self._allocator.latest
        groups = [group for pool in snapshot.pools if pool.resource == resource for group in pool.spec.groups]
        records = verdict.memory.records.get(resource, {}).values()
        return any(group.usb for group in groups) or any(usb_files(record.device) for record in records)

    def obstacle(self, resource: str, shares: Sequence[str]) -> str:
        for share in shares:
            grant = self._allocator.memory.grants.get(resource, {}).get(share)
            if grant and usb_files(grant.latest) and (obstacle := self._obstacle(resource, share, grant)):
                if self._is_leaving(grant.uid):
                    # The kubelet cannot stop a pod while it waits for the answer.
                    raise UnavailableError("the pod is being deleted")
                return f"the device {grant.device.id} of {resource} {obstacle}"
        return ""

    def _obstacle(self, resource: str, share: str, grant: Grant) -> str:
        handout, host = self._allocator.handout(resource, share), self._new_host()
        if handout is None:
            return "is away, or lacks a file that this container gets, or another container can still open it"
        with suppress(UnreadableError):
            host.expect(handout.sysfs)
        if still_its_own(handout, host) != handout:
            self._rescan()
            return "has just changed"
        if not self._links.are_current((resource, share)):
            return "cannot be linked to: see the agent's log"
        return "" if grant.linked or not _is_taken_over(grant.device, handout, host) else "has lost a file to another"

    def _is_leaving(self, uid: str) -> bool:
        cluster = self._allocator.latest[0].cluster if self._allocator.latest else None
        if not (uid and cluster and cluster.node):
            return False
        return all(pod.metadata.uid != uid or pod.metadata.deletion_timestamp for pod in cluster.pods.values())


def _is_taken_over(granted: Device, handout: Device, host: Host) -> bool:
    """Whether a file that the device can do without now leads elsewhere. With no link, the container would get it."""
    try:
        return any(host.resolve(file.host) for file in granted.files if file not in handout.files)
    except UnreadableError:
        return True
