"""One scan's view of a host: its files, and the hardware behind each. Make a new one for each scan."""

import os
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from core.text.escaping import printable
from plugin.host import conventions, device_files, disks, usb_bus, usb_roles
from plugin.host.attributes import Reader
from plugin.host.device_files import DeviceFile
from plugin.host.filetree import FileTree
from plugin.host.usb_bus import Bus, UsbDevice
from plugin.host.usb_roles import UsbNode
from plugin.model.devices import Device, File
from plugin.model.errors import UnreadableError

_PCI_ADDRESS = re.compile(r"(?<=/)[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7](?=/|$)")


@dataclass(frozen=True)
class Hardware:
    """What a device file leads to, as far as sysfs tells."""

    sysfs: str = ""
    usb: UsbDevice | None = None
    node: UsbNode | None = None
    """Which of the USB device's nodes it is. None for the bus file, and for that of a peer over Bluetooth."""
    disk: str = ""
    """The serial number of a disk or another SCSI device."""

    @property
    def role(self) -> str | None:
        """None unless it is one of a USB device's own files."""
        return self.node.role if self.node else "" if self.usb and self.sysfs == self.usb.sysfs else None

    @property
    def name(self) -> str:
        """Depends on no other device, so a twin that is plugged in does not change it."""
        return " ".join(filter(None, (self._unit or self._function, self.role, printable(self.disk))))

    @property
    def is_new(self) -> bool:
        """Whether it is a USB device's file that release 0.1 knew only by its path."""
        return self.node is not None and not self.node.known_to_0_1

    def is_called(self, name: str) -> bool:
        """By this release or by release 0.1, which could tell less, and whose names are in the state it left."""
        told_less = self.is_new or not self.usb
        return name == self.name or (told_less and name in ("", self._unit, self._function))

    @property
    def home(self) -> str:
        """The folder to which probes are relative."""
        return self.usb.sysfs if self.usb and usb_roles.in_interface(self.sysfs) else self.sysfs

    @property
    def _unit(self) -> str:
        return f"USB {printable(self.usb.fingerprint) or f'port {self.usb.port}'}" if self.usb else ""

    @property
    def _function(self) -> str:
        addresses = _PCI_ADDRESS.findall(self.sysfs)
        return f"PCI {addresses[-1]}" if addresses else ""


@dataclass(frozen=True)
class Past:
    """What sysfs once told and no longer does."""

    drivers: Mapping[str, str] = field(default_factory=dict)
    """By PCI address: the driver from which preparation took the function."""
    vgpu_names: Mapping[str, str] = field(default_factory=dict)
    """By NVIDIA's type id."""


class Host(FileTree):
    def __init__(
        self, root: str | os.PathLike[str] = "/", past: Past | None = None, reader: Reader | None = None
    ) -> None:
        super().__init__(root, reader)
        self.past = past or Past()
        self._hardware: dict[str, Hardware] = {}
        self._usb_devices: dict[str, UsbDevice] = {}
        self._usb_nodes: dict[str, list[UsbNode]] = {}
        self._listed: dict[str, DeviceFile] = {}

    @cached_property
    def usb(self) -> Bus:
        bus = usb_bus.read_bus(self)
        self._usb_devices |= {usb.sysfs: usb for usb in bus.devices}
        return bus

    def usb_nodes(self, usb: UsbDevice) -> list[UsbNode]:
        if usb.sysfs not in self._usb_nodes:
            self._usb_nodes[usb.sysfs] = usb_bus.nodes(self, usb)
            self._listed |= {node.sysfs: node for node in self._usb_nodes[usb.sysfs]}
        return self._usb_nodes[usb.sysfs]

    def file(
        self,
        path: str,
        container: str = "",
        *,
        permissions: str = "rw",
        mount: bool = False,
        read_only: bool = False,
        essential: bool = True,
    ) -> File | None:
        """None if it is absent or a dangling link. By default a container finds it at `path`."""
        resolved = self.resolve(path)
        if not resolved:
            return None
        behind = self.hardware(resolved).name
        # A device file goes before its sysfs folder does. If it is still here, the answer above was complete.
        status = self.stat(resolved)
        if not status:
            return None
        return File(
            host=resolved,
            container=container or path,
            permissions=permissions,
            mount=mount,
            read_only=read_only,
            number=device_files.number(status),
            behind=behind,
            essential=essential,
            mode=f"{stat.S_IMODE(status.st_mode):04o}",
            owner=f"{status.st_uid}:{status.st_gid}",
            link="" if path == resolved else path,
        )

    def intact(self, file: File) -> bool:
        """Whether a file from an earlier scan still has its number and leads to the same hardware."""
        now = self.file(file.host)
        return now is not None and now.key == file.key and self.hardware(now.host).is_called(file.behind)

    def has_files(self, device: Device) -> bool:
        """Whether a device from an earlier scan still has its files, and no look-alike has taken them over."""
        if not all(map(self.intact, device.own_files)):
            return False
        behind = {file: self.hardware(file.host) for file in device.own_files}
        # Two disks without serials differ only in their links, and two sticks with one serial in their ports.
        nameless = (file for file, each in behind.items() if file.link and not (each.usb or each.disk))
        return all(self.resolve(file.link) == file.host for file in nameless) and any(
            each.usb is None or device.sysfs in ("", each.usb.sysfs, each.sysfs) for each in behind.values()
        )

    def recognise(self, device: Device) -> Device:
        """A device that release 0.1 may have stored, with what is behind each file under its present name."""
        files = list(device.files)
        for index, file in enumerate(files):
            with suppress(UnreadableError):
                if (hardware := self.hardware(file.host)).is_called(file.behind):
                    files[index] = replace(file, behind=hardware.name)
        return replace(device, files=tuple(files))

    def expect(self, sysfs: str) -> None:
        """Names a folder in which to look first for the owner of a USB bus file, which spares a search of the bus."""
        if usb := self._usb_owner(sysfs):
            self._hardware[usb.bus_file] = Hardware(usb.sysfs, usb)

    def hardware(self, path: str) -> Hardware:
        """For a path whose links have been resolved."""
        hardware = self._hardware.get(path) or self._trace(path)
        # An empty answer may only mean that the device was away for a moment.
        if hardware.sysfs:
            self._hardware[path] = hardware
        return hardware

    def _trace(self, path: str) -> Hardware:
        if path.startswith(usb_bus.BUS_FILES):
            usb = self._on_bus(path)
            return Hardware(usb.sysfs, usb) if usb else Hardware()
        sysfs = device_files.folder_of(self, path, self._listed)
        if not sysfs:
            return self._among_usb_nodes(path)
        usb = self._usb_owner(sysfs)
        node = self._usb_node(usb, sysfs) if usb else None
        return Hardware(sysfs, usb, node, disks.serial(self, sysfs) if disks.has_serial(sysfs) else "")

    def _usb_owner(self, sysfs: str) -> UsbDevice | None:
        folder = usb_bus.owner_folder(sysfs)
        if folder and folder not in self._usb_devices and (usb := usb_bus.read_device(self, folder)):
            self._usb_devices[folder] = usb
        return self._usb_devices.get(folder)

    def _usb_node(self, usb: UsbDevice, sysfs: str) -> UsbNode | None:
        if all(node.sysfs != sysfs for node in self._usb_nodes.get(usb.sysfs, ())):
            self._usb_nodes.pop(usb.sysfs, None)  # It may have been made since this scan listed them.
        return next((node for node in self.usb_nodes(usb) if node.sysfs == sysfs), None)

    def _among_usb_nodes(self, path: str) -> Hardware:
        """A tree that was copied in part, or made by hand, has no link from a file to its device."""
        if not conventions.is_usual(path) or self.resolve("/sys/class"):
            return Hardware()
        nodes = ((usb, node) for usb in self.usb.devices for node in self.usb_nodes(usb))
        return next((Hardware(node.sysfs, usb, node) for usb, node in nodes if node.path == path), Hardware())

    def _on_bus(self, path: str) -> UsbDevice | None:
        if usb := self.usb.with_file(path):
            return usb
        # It may have been plugged in since this scan listed the bus.
        bus = usb_bus.read_bus(self)
        if not (usb := bus.with_file(path)) and bus.errors:
            raise bus.errors[0]
        return usb
