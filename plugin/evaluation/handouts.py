"""What a holder's next container is to get: the files of its own device, or nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from plugin.evaluation.loss import HeldShare
from plugin.evaluation.memory import Memory
from plugin.evaluation.renumbering import usb_files
from plugin.evaluation.verdict import ShareKey
from plugin.host.hardware import Host
from plugin.model.devices import Device
from plugin.model.errors import UnreadableError


def handouts(memory: Memory, held_shares: Sequence[HeldShare], host: Host) -> dict[ShareKey, Device | None]:
    """For every claimed share and every grant of a USB device, also if its holder is not known or its pool has gone."""
    away = {each.key for each in held_shares if each.away}
    claimed = {each.key for each in held_shares if each.holding.claim}
    return {
        (resource, share): None if (resource, share) in away else still_its_own(grant.latest, host)
        for resource, grants in memory.grants.items()
        for share, grant in grants.items()
        if (resource, share) in claimed or usb_files(grant.latest)
    }


def still_its_own(device: Device, host: Host) -> Device | None:
    """Without the files that no longer lead to it. None if it needs one of those, or if that cannot be told."""
    try:
        files = tuple(file for file in device.files if not file.behind or host.intact(file))
    except UnreadableError:
        return None
    return replace(device, files=files) if set(device.own_files) <= set(files) else None
