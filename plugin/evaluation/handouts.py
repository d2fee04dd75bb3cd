"""What a holder's next container is to get: the files of its own device, or nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from plugin.evaluation.containers import PodContainer
from plugin.evaluation.loss import HeldShare
from plugin.evaluation.memory import Memory
from plugin.evaluation.renumbering import usb_files
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import ShareKey
from plugin.host import pci_bus
from plugin.host.hardware import Host
from plugin.model.devices import Device, File
from plugin.model.errors import UnreadableError


def handouts(memory: Memory, held_shares: Sequence[HeldShare], snapshot: Snapshot) -> dict[ShareKey, Device | None]:
    """For every claimed share and every grant of a USB device, also if its holder is not known or its pool has gone."""
    away = {each.key for each in held_shares if each.away or _must_wait(each, held_shares, snapshot)}
    claimed = {each.key for each in held_shares if each.holding.claim}
    return {
        (resource, share): None if (resource, share) in away else still_its_own(grant.latest, snapshot.host)
        for resource, grants in memory.grants.items()
        for share, grant in grants.items()
        if (resource, share) in claimed or usb_files(grant.latest)
    }


def still_its_own(device: Device, host: Host) -> Device | None:
    """Without the files that no longer lead to it. None if it needs one of those, or if that cannot be told."""
    try:
        files = tuple(file for file in device.files if _leads_to(file, device, host))
    except UnreadableError:
        return None
    return replace(device, files=files) if set(device.own_files) <= set(files) else None


def _leads_to(file: File, device: Device, host: Host) -> bool:
    if pci_bus.is_group_file(file):
        return pci_bus.has_vfio_files(host, device)
    return not file.behind or host.intact(file)


def _must_wait(held_share: HeldShare, everyone: Sequence[HeldShare], snapshot: Snapshot) -> bool:
    """A device is withheld from a repair as from a new pod, while another device's holder can still open it."""
    if not (renewal := held_share.grant and held_share.grant.renewal):
        return False
    own, holding = {file.key: file.behind for file in renewal.device.files}, held_share.holding
    others = (
        each
        for each in everyone
        if each.stale and (each.holding.pod_key, each.holding.container) != (holding.pod_key, holding.container)
    )
    theirs = (file for other in others for file in _within_reach(other, snapshot))
    return renewal.since > snapshot.uptime or any(own.get(file.key, file.behind) != file.behind for file in theirs)


def _within_reach(held_share: HeldShare, snapshot: Snapshot) -> Sequence[File]:
    """The files that its container may be running with."""
    grant, holding = held_share.grant, held_share.holding
    if grant is None or holding.unprepared:
        return ()
    pod = snapshot.cluster.pods.get(holding.pod_key)
    known = pod is not None and pod.metadata.uid == holding.uid
    has_ended = pod is not None and known and PodContainer(pod, holding.container).has_ended
    # A status that says "ended" may be from just before the next container started with the renewal's files.
    if grant.renewal and (has_ended or held_share.stop):
        return grant.renewal.handed_out
    return () if has_ended else grant.handed_out
