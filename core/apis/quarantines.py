"""Which of a node's quarantines covers a device. The agent and the commands both ask here."""

from collections.abc import Mapping

from core.apis.nodedevices import NodeDevices, Quarantine

CARD_SERIAL = "cardSerial"
"""The attribute that has the serial number of a device's card."""


def covering(quarantines: Mapping[str, Quarantine], device_id: str, attributes: Mapping[str, str]) -> list[str]:
    """Their keys. A key is a device's id, or the address of a card, and then it covers all that is on that card."""
    if not quarantines:
        return []
    address, card, serial = (attributes.get(name, "") for name in ("address", "parent", CARD_SERIAL))
    places = {device_id, address, card, card and f"gpu-{card}"}
    return [
        key
        for key, quarantine in quarantines.items()
        # A serial number follows its card to another slot, and does not stay for the card that takes its place.
        if (quarantine.serial == serial if quarantine.serial and serial else key in places)
    ]


def in_force(quarantines: Mapping[str, Quarantine], device_id: str, attributes: Mapping[str, str]) -> Quarantine | None:
    """Of several, one that drains."""
    found = (quarantines[key] for key in covering(quarantines, device_id, attributes))
    return max(found, key=lambda quarantine: quarantine.drain, default=None)


def absent(report: NodeDevices) -> dict[str, Quarantine]:
    """Those that cover no device that the node reports."""
    quarantines = report.spec.quarantine
    devices = (device for resource in report.status.resources for device in resource.devices) if quarantines else ()
    used = {key for device in devices for key in covering(quarantines, device.id, device.attributes)}
    return {key: quarantines[key] for key in sorted(quarantines.keys() - used)}
