"""The USB and serial devices that a host has, each with a DevicePool that offers it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from core.apis.devicepool import DEVICE_POOLS, Group, PathSelector, PoolSpec, UsbSelector
from core.names import API_VERSION
from plugin.config.generic import pool_name
from plugin.discovery import identity
from plugin.host import usb_bus
from plugin.host.hardware import Host
from plugin.host.usb_bus import UsbDevice
from plugin.model.errors import UnreadableError

# PC UARTs, the UARTs of common boards, Bluetooth serial ports, and USB ones in case sysfs is not there to see.
_SERIAL_PORTS = ("ttyS", "ttyAMA", "ttyAML", "ttyTHS", "ttymxc", "rfcomm", "ttyUSB", "ttyACM")
_HUB_CLASS = "09"


@dataclass(frozen=True)
class Candidate:
    descriptions: list[str]
    """One for each device. Those that nothing tells apart have one pool."""
    pool: dict[str, object]


def survey(host: Host) -> list[Candidate]:
    """Leaves out what cannot be read, which `host.unreadable` then names."""
    identical: dict[tuple[str, str, str], list[UsbDevice]] = {}
    for usb in host.usb.devices:
        with suppress(UnreadableError):
            if not usb.port.startswith("usb") and host.read(f"{usb.sysfs}/bDeviceClass") != _HUB_CLASS:
                identical.setdefault((usb.vendor, usb.product, usb.serial), []).append(usb)
    named: dict[str, Candidate] = {}
    for devices in identical.values():
        name = pool_name(
            host.describe(f"{devices[0].sysfs}/product") or f"usb {devices[0].vendor} {devices[0].product}", named
        )
        group = Group(usb=(_selector(devices[0], name, host),))
        named[name] = Candidate([_describe(usb, host) for usb in devices], _manifest(name, group))
    for path in _serial_ports(host):
        name = pool_name(path.removeprefix("/dev/"), named)
        named[name] = Candidate([f"Serial port {path}"], _manifest(name, Group(paths=(PathSelector(path),))))
    return list(named.values())


def _selector(usb: UsbDevice, name: str, host: Host) -> UsbSelector:
    """A serial adapter gives its tty, at a path that survives renumbering. Others keep the bus file, for libusb."""
    kinds = [
        node.kind for node in usb_bus.nodes(host, usb) if node.kind in ("tty", "hidraw", "video", "input", "sound")
    ]
    serial = usb.serial if usb.serial.isascii() and usb.serial.isprintable() else ""
    if kinds == ["tty"]:
        return UsbSelector(usb.vendor, usb.product, serial, expose=("tty",), mount_path=f"/dev/{name}")
    return UsbSelector(usb.vendor, usb.product, serial, expose=(*dict.fromkeys(kinds), "bus") if kinds else ())


def _describe(usb: UsbDevice, host: Host) -> str:
    attributes = identity.usb_attributes(usb, host)
    words = (f"USB {usb.vendor}:{usb.product}", attributes.get("manufacturer"), attributes.get("name"))
    paths = [usb.bus_file, *(node.path for node in usb_bus.nodes(host, usb))]
    return f"{' '.join(filter(None, words))} on port {usb.port}: {', '.join(paths)}"


def _serial_ports(host: Host) -> Iterator[str]:
    for path in (path for stem in _SERIAL_PORTS for path in host.glob(f"/dev/{stem}[0-9]*")):
        with suppress(UnreadableError):
            # The kernel makes ttyS0 to ttyS31 whether or not there is a UART behind them.
            is_empty = host.read(f"/sys/class/tty/{path.removeprefix('/dev/')}/type") == "0"
            resolved = host.resolve(path)
            if resolved and path.isprintable() and not is_empty and not host.hardware(resolved).usb:
                yield path


def _manifest(name: str, group: Group) -> dict[str, object]:
    spec = PoolSpec(groups=(group,))
    return {"apiVersion": API_VERSION, "kind": DEVICE_POOLS.name, "metadata": {"name": name}, "spec": spec}
