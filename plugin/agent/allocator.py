"""Answers Allocate from the last verdict, after a look at the devices asked for and no others.

It never waits for a scan unless one of those has changed. So it owns the agent's memory: a grant that is made
while an evaluation is under way is added to that evaluation's outcome.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from core.apis.devicepool import KubeletApi
from core.text.escaping import printable
from plugin.discovery.search import is_there
from plugin.evaluation import overlap
from plugin.evaluation.memory import Grant, Memory
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import ShareKey, Verdict
from plugin.host.hardware import Host
from plugin.model.devices import Device
from plugin.model.errors import UnavailableError, UnreadableError

# The kubelet admits no other pod while it waits for Allocate.
_WAIT_SECONDS = 5
_RESET_SECONDS = 2

Linkable = Callable[[Device], bool]
"""Whether the kubelet will be given links in place of a device's files."""


class Allocator:
    def __init__(self, memory: Memory, new_host: Callable[[], Host], rescan: Callable[[], None]) -> None:
        self.memory = memory
        self.latest: tuple[Snapshot, Verdict] | None = None
        self._new_host, self._rescan = new_host, rescan
        self._changed = threading.Condition()
        self._granted_meanwhile: list[tuple[str, dict[str, Grant]]] = []
        self._begun = self._finished = 0
        self._handouts: dict[ShareKey, Device | None] = {}

    def begin_evaluation(self) -> Memory:
        """Call it after reading the holders, so that the memory has the grant of each."""
        with self._changed:
            self._begun += 1
            self._granted_meanwhile = []
            return self.memory

    def finish_evaluation(self, snapshot: Snapshot, verdict: Verdict) -> None:
        with self._changed:
            self.memory, self._handouts = verdict.memory, dict(verdict.handouts)
            for resource, grants in self._granted_meanwhile:
                self._remember(resource, grants)
            self.latest, self._finished = (snapshot, replace(verdict, memory=self.memory)), self._begun
            self._changed.notify_all()

    def handout(self, resource: str, share: str) -> Device | None:
        """What a container that is created now with this share is to get. None while its device is away."""
        with self._changed:
            grant = self.memory.grants.get(resource, {}).get(share)
            return self._handouts.get((resource, share), grant.latest) if grant and self.latest else None

    def shortlist(self, resource: str, free: Mapping[str, Device], wanted: int) -> Mapping[str, Device]:
        """Of the shares that the kubelet takes to be free, those among which it should choose."""
        findings = self.latest[0].findings.get(resource) if self.latest else None
        return overlap.shortlist(free, wanted, findings, self.memory) if findings else free

    def grant(
        self,
        resource: str,
        shares: Sequence[str],
        api: KubeletApi = "DevicePlugin",
        linkable: Linkable = lambda _: False,
    ) -> list[Device]:
        """Raises UnavailableError."""
        with suppress(UnavailableError):
            return self._grant(resource, shares, api, linkable)
        # A refusal fails the pod for good. The verdict may only be a moment behind, or the device may be resetting.
        back_by = time.monotonic() + _RESET_SECONDS
        with self._changed:
            earlier = self._begun
            self._rescan()
            self._changed.wait_for(lambda: self._finished > earlier, _WAIT_SECONDS)
            self._changed.wait_for(lambda: not _refused(self.latest, resource, shares), back_by - time.monotonic())
        return self._grant(resource, shares, api, linkable)

    def _grant(self, resource: str, shares: Sequence[str], api: KubeletApi, linkable: Linkable) -> list[Device]:
        snapshot, grants = self._on_offer(resource, shares)
        devices = {grant.device.id: grant.device for grant in grants.values()}
        host = self._new_host()
        try:
            # The kubelet replays this answer for as long as the pod lives, so it must name no stale path.
            if changed := [
                key for key, device in devices.items() if not _is_unchanged(device, resource, snapshot, host)
            ]:
                raise _no_healthy_device(resource, changed)
        except UnreadableError as error:
            raise UnavailableError(printable(str(error))) from error
        linked = {key for key, device in devices.items() if linkable(device)}
        with self._changed:
            snapshot, on_offer = self._on_offer(resource, shares)
            if on_offer != grants:
                raise _no_healthy_device(resource, shares)
            grants = {
                share: Grant(each.device, each.selectors, api=api, linked=each.device.id in linked)
                for share, each in grants.items()
            }
            overlap.refuse_taken(resource, grants, snapshot, self.memory)
            self._remember(resource, grants)
            self._granted_meanwhile.append((resource, grants))
        self._rescan()
        return list(devices.values())

    def _remember(self, resource: str, grants: dict[str, Grant]) -> None:
        self.memory = self.memory.with_grants(resource, grants)
        for share in grants:
            self._handouts.pop((resource, share), None)

    def _on_offer(self, resource: str, shares: Sequence[str]) -> tuple[Snapshot, dict[str, Grant]]:
        latest = self.latest
        if not latest or _refused(latest, resource, shares):
            raise _no_healthy_device(resource, _refused(latest, resource, shares))
        snapshot, verdict = latest
        offers, records = verdict.offers.get(resource, {}), verdict.memory.records.get(resource, {})
        devices = {share: offers[share].device for share in shares}
        return snapshot, {share: Grant(device, records[device.id].selectors) for share, device in devices.items()}


def _refused(latest: tuple[Snapshot, Verdict] | None, resource: str, shares: Sequence[str]) -> list[str]:
    offers = latest[1].offers.get(resource, {}) if latest else {}
    return [share for share in shares if share not in offers or not offers[share].healthy]


def _is_unchanged(device: Device, resource: str, snapshot: Snapshot, host: Host) -> bool:
    index = snapshot.findings[resource].groups.get(device.id)
    if index is None:  # A power profile, which is no hardware.
        return True
    group = next(pool for pool in snapshot.pools if pool.resource == resource).spec.groups[index]
    others = (file for file in device.files if file not in device.own_files)
    return is_there(host, device, group) and all(map(host.intact, others))


def _no_healthy_device(resource: str, names: Sequence[str]) -> UnavailableError:
    return UnavailableError(f"{resource} has no healthy device {printable(', '.join(names), limit=200)}")
