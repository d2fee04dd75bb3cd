"""The attributes and capacities by which a claim may choose among a pool's devices.

A selector that meets one device without its key fails on every node. So the keys follow from the pool's spec alone,
and a device that has no value for one gets a blank: an empty string, -1, or a capacity of 0.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from core.apis.devicepool import KINDS, PoolSpec
from core.kube.resource_api import MAX_ATTRIBUTE_BYTES, DeviceAttribute, DeviceCapacity, SliceDevice
from core.names import DRA_DRIVER

_USB = ("usb", "paths")
_PCI = ("pci", "gpu", "mdev")
_SUFFIXES = {1024: ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), 1000: ("", "k", "M", "G", "T", "P", "E")}


@dataclass(frozen=True)
class Attribute:
    name: str
    type: Literal["string", "int", "quantity"]
    """A quantity is under `device.capacity`, and the others are under `device.attributes`."""
    kinds: tuple[str, ...]
    """The kinds of group that bring it to a pool."""
    meaning: str
    domain: str = DRA_DRIVER

    @property
    def key(self) -> str:
        """Its name in a slice."""
        return self.name if self.domain == DRA_DRIVER else f"{self.domain}/{self.name}"

    @property
    def cel(self) -> str:
        """How a selector refers to it."""
        return f'device.{"capacity" if self.type == "quantity" else "attributes"}["{self.domain}"].{self.name}'


ATTRIBUTES = (
    Attribute("pool", "string", KINDS, "The DevicePool's name"),
    Attribute("id", "string", KINDS, "The device's id, as `devwarden devices` shows it"),
    Attribute("share", "int", KINDS, "Which of the device's shares this is, from 0"),
    Attribute("numaNode", "int", KINDS, "The NUMA node"),
    Attribute("vendor", "string", (*_USB, "pci", "gpu"), "The vendor's id, in four hex digits"),
    Attribute("model", "string", (*_USB, *_PCI), "The product's name"),
    Attribute("product", "string", _USB, "The USB product's id, in four hex digits"),
    Attribute("manufacturer", "string", _USB, "The maker's name, as the USB device gives it"),
    Attribute("serial", "string", _USB, "The USB serial number"),
    Attribute("port", "string", _USB, "The USB port, such as `1-2.3`"),
    Attribute("path", "string", ("paths",), "The path by which its first file was found"),
    Attribute("address", "string", _PCI, "The PCI address"),
    Attribute("pcieRoot", "string", _PCI, "The PCIe root complex, such as `pci0000:00`", "resource.kubernetes.io"),
    Attribute("device", "string", ("pci", "gpu"), "The PCI device's id, in four hex digits"),
    Attribute("driver", "string", ("pci", "gpu"), "The kernel's driver"),
    Attribute("class", "string", ("pci",), "The PCI class, in four hex digits"),
    Attribute("parent", "string", ("pci", "mdev"), "The address of the physical function or card"),
    Attribute("type", "string", ("mdev",), "The vGPU type's name, such as `NVIDIA A2-4Q`"),
    Attribute("typeId", "string", ("mdev",), "The vGPU type's id, such as `nvidia-745`"),
    Attribute("memory", "quantity", ("gpu",), "The GPU's own memory"),
    Attribute("cpu", "int", ("cpus",), "The CPU's number"),
    Attribute("core", "int", ("cpus",), "The lowest number among the CPUs of its core"),
)


def attributes_of(spec: PoolSpec) -> tuple[Attribute, ...]:
    """Those that every device of the pool has, on every node."""
    kinds = {kind for group in spec.groups for kind in group.kinds}
    return tuple(attribute for attribute in ATTRIBUTES if kinds.intersection(attribute.kinds))


def slice_device(name: str, attributes: tuple[Attribute, ...], facts: Mapping[str, str]) -> SliceDevice:
    """`facts` are by attribute name, with numbers in decimal and quantities in bytes."""
    typed, capacity = {}, {}
    for attribute in attributes:
        text = facts.get(attribute.name, "")
        if attribute.type == "string":
            cut = text.encode(errors="replace")[:MAX_ATTRIBUTE_BYTES].decode(errors="ignore")
            typed[attribute.key] = DeviceAttribute(string=cut)
        elif attribute.type == "int":
            typed[attribute.key] = DeviceAttribute(integer=_number(text, blank=-1))
        else:
            capacity[attribute.key] = DeviceCapacity(_canonical(_number(text, blank=0)))
    return SliceDevice(name, typed, capacity)


def _number(text: str, blank: int) -> int:
    """The API's integers have 64 bits, which 18 digits always fit."""
    return int(text) if text.isascii() and text.isdecimal() and len(text) <= 18 else blank


def _canonical(amount: int) -> str:
    """As the API server would store it, so that a slice that is read back equals the one that was written."""
    base, power = 1000 if amount % 1024 else 1024, 0
    while amount and amount % base == 0:
        amount, power = amount // base, power + 1
    return f"{amount}{_SUFFIXES[base][power]}"
