"""What sysfs says of USB devices, and of the device files that their drivers make."""

import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from plugin.host import device_files, usb_roles
from plugin.host.filetree import FileTree
from plugin.host.usb_roles import UsbNode
from plugin.model.errors import UnreadableError

DEVICES = "/sys/bus/usb/devices"
BUS_FILES = "/dev/bus/usb/"

# A device's folder lies in those of its hubs. Further down, a chip on an I2C adapter has a name like a port's.
_DEVICE = re.compile(r"(.*/usb\d+|.*?)(/\d+-[\d.]+)+(?=/|$)")
_INTERFACE = re.compile(r"\d+-[\d.]+:(?P<configuration>\d+)\.\d+")
_PEER = re.compile(r"(usb(?P<bus>\d+)|(?P<hub>\d+-[\d.]+))-port(?P<number>\d+)")
# The devices on a hub or a Bluetooth adapter have their files to themselves, and an endpoint has none.
_NOT_OWN = re.compile(r"\d+-(\d{1,3}\.)*\d{1,3}|bluetooth|ep_..")


@dataclass(frozen=True)
class UsbDevice:
    tree: FileTree = field(compare=False, repr=False)
    sysfs: str
    vendor: str
    product: str
    bus: int
    number: int

    @cached_property
    def serial(self) -> str:
        """Read only if asked for: the kernel serves it under a lock that a hub holds while it retries a bad port."""
        serial = self.tree.read(f"{self.sysfs}/serial", constant=True)
        # A device that is leaving has no such file either, and must not turn into one without a serial number.
        if serial is None and self.tree.read(f"{self.sysfs}/idVendor") is None:
            raise UnreadableError(f"{self.sysfs} went while it was being read")
        return serial or ""

    @property
    def port(self) -> str:
        return posixpath.basename(self.sysfs)

    def is_in_port(self, port: str) -> bool:
        """A USB 3 socket is two ports on two buses, and a device may change from one to the other with its firmware."""
        if port == self.port:
            return True
        peer = _PEER.fullmatch(self.tree.link(f"{self.sysfs}/port/peer") or "")
        return peer is not None and port == (f"{peer['bus']}-" if peer["bus"] else f"{peer['hub']}.") + peer["number"]

    @property
    def bus_file(self) -> str:
        return f"{BUS_FILES}{self.bus:03}/{self.number:03}"

    @property
    def fingerprint(self) -> str:
        return self.serial and f"{self.vendor}:{self.product}:{self.serial}"


@dataclass(frozen=True)
class Interface:
    sysfs: str
    configuration: int
    driver: str
    """Empty if none is bound. `usbfs` if a program has claimed it, as libusb does."""


@dataclass(frozen=True)
class Bus:
    devices: list[UsbDevice]
    errors: list[UnreadableError]
    """One for each device that could not be read."""
    _ports: dict[tuple[str, str], dict[str, list[str]]] = field(default_factory=dict)
    """By model and serial number, for the models that have been asked about."""

    def of_model(self, vendor: str, product: str) -> list[UsbDevice]:
        return self._by_model.get((vendor, product), [])

    def with_file(self, bus_file: str) -> UsbDevice | None:
        return self._by_file.get(bus_file)

    def has_twin(self, device: UsbDevice) -> bool:
        """Whether another device is known to have its vendor, product and serial number."""
        model = device.vendor, device.product
        if model not in self._ports:
            self._ports[model] = _ports_by_serial(self.of_model(*model))
        return any(port != device.port for port in self._ports[model].get(device.serial, ()))

    @cached_property
    def _by_model(self) -> dict[tuple[str, str], list[UsbDevice]]:
        models: dict[tuple[str, str], list[UsbDevice]] = {}
        for device in self.devices:
            models.setdefault((device.vendor, device.product), []).append(device)
        return models

    @cached_property
    def _by_file(self) -> dict[str, UsbDevice]:
        return {device.bus_file: device for device in reversed(self.devices)}


def _ports_by_serial(devices: list[UsbDevice]) -> dict[str, list[str]]:
    ports: dict[str, list[str]] = {}
    for device in devices:
        with suppress(UnreadableError):
            ports.setdefault(device.serial, []).append(device.port)
    return ports


def read_bus(tree: FileTree) -> Bus:
    devices, errors = [], []
    for name in (name for name in tree.list(DEVICES) if ":" not in name):
        try:
            if (folder := tree.resolve(f"{DEVICES}/{name}")) and (device := read_device(tree, folder)):
                devices.append(device)
        except UnreadableError as error:
            errors.append(error)
    return Bus(devices, errors)


def read_device(tree: FileTree, folder: str) -> UsbDevice | None:
    vendor, product, bus, number = (
        tree.read(f"{folder}/{name}", constant=True) or "" for name in ("idVendor", "idProduct", "busnum", "devnum")
    )
    if not re.fullmatch("[0-9a-f]{4} [0-9a-f]{4} [0-9]{1,9} [0-9]{1,9}", f"{vendor} {product} {bus} {number}", re.I):
        return None
    return UsbDevice(tree, folder, vendor.lower(), product.lower(), int(bus), int(number))


def owner_folder(sysfs: str) -> str:
    """That of the USB device which a folder is, or lies in, to judge by the path. Empty if there is none."""
    match = _DEVICE.match(sysfs)
    return match[0] if match else ""


def nodes(tree: FileTree, device: UsbDevice) -> list[UsbNode]:
    """By interface, then in the order in which the driver made them. The bus file is not among them."""
    folders = (device.sysfs, *_interfaces_beside(tree, device))
    files = (file for folder in folders for file in device_files.below(tree, folder, skip=_NOT_OWN.fullmatch))
    return usb_roles.assign(tree, files)


def interfaces(tree: FileTree, device: UsbDevice) -> list[Interface]:
    """Those of its present configuration."""
    folders = [*(f"{device.sysfs}/{name}" for name in tree.subfolders(device.sysfs)), *_interfaces_beside(tree, device)]
    return [
        Interface(folder, int(match["configuration"]), tree.link(f"{folder}/driver") or "")
        for folder in folders
        if (match := _INTERFACE.fullmatch(posixpath.basename(folder)))
    ]


def _interfaces_beside(tree: FileTree, device: UsbDevice) -> list[str]:
    """A tree without the kernel's links may have an interface beside its device, where the bus lists it."""
    names = tree.subfolders(DEVICES) if posixpath.dirname(device.sysfs) == DEVICES else []
    own = (name for name in names if name.startswith(f"{device.port}:"))
    return [f"{DEVICES}/{name}" for name in sorted(own, key=device_files.in_number_order)]
