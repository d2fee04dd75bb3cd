"""What sysfs says of SR-IOV cards.

Nothing here reads `sriov_numvfs`: the kernel serves it under the card's lock, which a slow change holds.
"""

from core.apis.validation import hex_id
from plugin.host import pci_bus
from plugin.host.hardware import Host
from plugin.host.pci_bus import Function


def capacity(card: Function) -> int:
    """How many virtual functions it can have. 0 for any other function."""
    text = card.read("sriov_totalvfs")
    return int(text) if text.isdecimal() else 0


def virtual_device(card: Function) -> str:
    """The device id that its virtual functions have."""
    return hex_id(card.read("sriov_vf_device"))


def virtual_functions(host: Host, card: str) -> list[Function]:
    """In the kernel's order."""
    return [function for function in pci_bus.functions(host) if function.link("physfn") == card]
