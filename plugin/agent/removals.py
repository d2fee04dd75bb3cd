"""Takes a device off offer the moment that its files go, without waiting for a scan.

It decides nothing else. The scan that follows says whether the device is lost, and offers it again if it is back.
"""

import posixpath
from collections.abc import Set
from contextlib import suppress
from dataclasses import replace

from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.host.hardware import Host
from plugin.model.devices import Device
from plugin.model.errors import UnreadableError
from plugin.model.offers import Offer


def without_removed(snapshot: Snapshot, verdict: Verdict, names: Set[str], host: Host) -> Verdict | None:
    """`names` are those of the files that were removed since the snapshot. None if no device went with them."""
    changed = {}
    for resource, findings in snapshot.findings.items():
        if gone := {device.id for device in findings.devices if _has_gone(device, names, host)}:
            offers = verdict.offers.get(resource, {})
            changed[resource] = {
                share: Offer(offer.device, False) if offer.device.id in gone else offer
                for share, offer in offers.items()
            }
    return replace(verdict, offers=verdict.offers | changed) if changed else None


def _has_gone(device: Device, names: Set[str], host: Host) -> bool:
    if any(posixpath.basename(file.host) in names for file in device.files):
        with suppress(UnreadableError):
            return not any(host.resolve(file.host) for file in device.own_files)
    return False
