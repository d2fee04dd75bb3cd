"""A USB device, laid out as the kernel and udev do it. When broken it stays on the bus and has no device files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Literal

from fakedev.layout import (
    ZERO,
    Entry,
    Folder,
    Link,
    Node,
    Spec,
    Text,
    attributes,
    class_device,
    normalise_ids,
    require,
    uevent,
)

_CONTROLLER = "/sys/devices/pci0000:00/0000:00:14.0"
_TTY = r"tty(USB|ACM)\d{1,3}"


@dataclass(frozen=True)
class _Family:
    """The nodes that are named and placed alike. In a template, `{0}` is the node and `{1}` on are its name's parts."""

    name: str
    subsystem: str
    driver: str
    major: int
    parents: str = ""
    """The devices between the interface and the node."""
    file: str = "{0}"
    first_minor: int = 0


_SCSI = "host{host}/target{host}:0:0/{host}:0:0:0"
_FAMILIES = (
    _Family(r"ttyUSB(\d{1,3})", "tty", "ftdi_sio", 188, "{0}"),
    _Family(r"ttyACM(\d{1,3})", "tty", "cdc_acm", 166),
    _Family(r"hidraw(\d{1,3})", "hidraw", "usbhid", 243, "{hid}"),
    _Family(r"event(\d{1,3})", "input", "usbhid", 13, "{hid}/input/input{1}", "input/{0}", 64),
    _Family(r"hiddev(\d{1,3})", "usbmisc", "usbhid", 180, file="usb/{0}", first_minor=96),
    _Family(r"lp(\d{1,3})", "usbmisc", "usblp", 180, file="usb/{0}"),
    _Family(r"cdc-wdm(\d{1,3})", "usbmisc", "cdc_mbim", 180, first_minor=176),
    _Family(r"video(\d{1,3})", "video4linux", "uvcvideo", 81),
    _Family(r"controlC(\d{1,3})", "sound", "snd-usb-audio", 116, "sound/card{1}", "snd/{0}"),
    _Family(r"pcmC(\d{1,3})D\d[cp]", "sound", "snd-usb-audio", 116, "sound/card{1}", "snd/{0}", 32),
    _Family(r"dvb(\d{1,3})\.((?:frontend|demux|dvr)\d)", "dvb", "dvb_usb", 212, file="dvb/adapter{1}/{2}"),
    _Family(r"sd[a-z]()", "block", "usb-storage", 8, _SCSI),
    _Family(r"sd[a-z]([1-9])", "block", "usb-storage", 8, _SCSI + "/block/{disk}"),
    _Family(r"sr(\d{1,3})", "block", "usb-storage", 11, _SCSI),
    _Family(r"sg(\d{1,3})", "scsi_generic", "usb-storage", 21, _SCSI),
)


class UsbDevice(Spec, frozen=True):
    port: str
    vendor: str
    product: str
    serial: str = ""
    devnum: int = 0
    """Follows from the port unless given."""
    tty: str = ""
    """A node on the first interface: `ttyUSB0` or `ttyACM0`."""
    interfaces: tuple[tuple[str, ...], ...] = ()
    """The nodes of each further interface: `(("ttyUSB1",), ("video0", "video1"), ("hidraw0", "event3"))`."""
    manufacturer: str = "Fake"
    model: str = "Device"
    detached: Literal["", "claimed", "released"] = ""
    """A program has detached its drivers as libusb does, and either still has its interfaces or has ended."""
    tty_number: tuple[int, int] = ZERO
    """The major and minor of the file of `tty`."""

    def __post_init__(self) -> None:
        require("port", self.port, r"[1-9]\d{0,2}-\d{1,3}(\.\d{1,3}){0,6}", "1-2 or 1-2.4")
        normalise_ids(self, "vendor", "product")
        require("devnum", self.devnum, r"\d{1,3}", "14")
        require("tty", self.tty, f"({_TTY})?", "ttyUSB0 or ttyACM0")
        for node in (node for nodes in self.interfaces for node in nodes):
            pattern = "|".join(family.name for family in _FAMILIES)
            require("interfaces", node, pattern, "ttyUSB1, hidraw0, event3, video0, pcmC1D0c, dvb0.frontend0 or sda")

    @property
    def default_name(self) -> str:
        return self.port

    @property
    def bus_file(self) -> str:
        return f"/dev/bus/usb/{self._bus:03}/{self._number:03}"

    @property
    def sysfs(self) -> str:
        steps = self.port.split(".")
        hubs = (".".join(steps[: depth + 1]) for depth in range(len(steps)))
        return "/".join([_CONTROLLER, f"usb{self._bus}", *hubs])

    def layout(self, broken: bool) -> Iterator[Entry]:
        interfaces = ([(self.tty,)] if self.tty else []) + list(self.interfaces) or [()]
        if self.detached:
            interfaces = [()] * len(interfaces)
        yield from self._description(len(interfaces))
        for number, nodes in enumerate(interfaces):
            yield from self._interface(number, () if broken else nodes)
        yield Link(f"/sys/bus/usb/devices/{self.port}", self.sysfs)
        if not broken:
            yield Node(self.bus_file)
            for number, nodes in enumerate(interfaces):
                yield from self._device_files(number, nodes)

    @property
    def _bus(self) -> int:
        return int(self.port.partition("-")[0])

    @property
    def _number(self) -> int:
        steps = map(int, self.port.partition("-")[2].split("."))
        return self.devnum or 2 + (reduce(lambda total, step: total * 16 + step, steps) - 1) % 126

    def _description(self, interfaces: int) -> Iterator[Entry]:
        minor = (self._bus - 1) * 128 + self._number - 1
        yield from attributes(
            self.sysfs,
            serial=self.serial or None,
            manufacturer=self.manufacturer or None,
            product=self.model or None,
            idVendor=self.vendor,
            idProduct=self.product,
            busnum=self._bus,
            devnum=self._number,
            devpath=self.port.partition("-")[2],
            dev=f"189:{minor}",
            authorized=1,
            bNumInterfaces=f"{interfaces:2}",
        )
        yield uevent(
            self.sysfs,
            MAJOR=189,
            MINOR=minor,
            DEVNAME=self.bus_file.removeprefix("/dev/"),
            DEVTYPE="usb_device",
            DRIVER="usb",
            PRODUCT=f"{int(self.vendor, 16):x}/{int(self.product, 16):x}/100",
            BUSNUM=f"{self._bus:03}",
            DEVNUM=f"{self._number:03}",
        )
        yield Link(f"{self.sysfs}/subsystem", "/sys/bus/usb")
        yield Folder(f"{self.sysfs}/power")

    def _interface(self, number: int, nodes: tuple[str, ...]) -> Iterator[Entry]:
        name = f"{self.port}:1.{number}"
        interface = f"{self.sysfs}/{name}"
        yield Text(f"{interface}/bInterfaceNumber", f"{number:02x}")
        yield uevent(interface, DEVTYPE="usb_interface")
        yield Link(f"/sys/bus/usb/devices/{name}", interface)
        if driver := "usbfs" if self.detached == "claimed" else nodes and _family(nodes[0])[0].driver:
            yield Link(f"{interface}/driver", f"/sys/bus/usb/drivers/{driver}")
        hid = f"0003:{self.vendor.upper()}:{self.product.upper()}.{number + 1:04X}"
        for place, node in enumerate(nodes):
            family, parts = _family(node)
            parent, steps = interface, family.parents.format(*parts, hid=hid, host=self._number, disk=node[:3])
            for step in filter(None, steps.split("/")):
                parent += f"/{step}"
                if step != family.subsystem:
                    yield uevent(parent)
            # The kernel adds a folder named after the class, except under a parent of the same class.
            has_class_folder = family.subsystem in family.parents.split("/")
            sysfs = f"{parent}/{node}" if has_class_folder else f"{parent}/{family.subsystem}/{node}"
            if node.startswith("ttyUSB"):
                yield Text(f"{parent}/port_number", str(place))
            elif family.subsystem == "video4linux":
                yield Text(f"{sysfs}/index", str(place))
            device_number = f"{family.major}:{family.first_minor + int(parts[1] or 0)}"
            yield from class_device(sysfs, family.subsystem, parent, family.file.format(*parts), device_number)

    def _device_files(self, number: int, nodes: tuple[str, ...]) -> Iterator[Entry]:
        label = "_".join(filter(None, (self.manufacturer, self.model, self.serial)))
        by_id = f"/dev/serial/by-id/usb-{re.sub(r'[^A-Za-z0-9#+.:=@_-]', '_', label)[:200]}-if{number:02x}"
        for place, node in enumerate(nodes):
            family, parts = _family(node)
            yield Node(
                path := f"/dev/{family.file.format(*parts)}", number=self.tty_number if node == self.tty else ZERO
            )
            if family.subsystem == "tty":
                yield Link(by_id + (f"-port{place}" if node.startswith("ttyUSB") else ""), path)


def _family(node: str) -> tuple[_Family, tuple[str, ...]]:
    matches = ((family, re.fullmatch(family.name, node)) for family in _FAMILIES)
    return next((family, (node, *match.groups())) for family, match in matches if match)


SPEC = UsbDevice
