"""The files of a USB device that `expose` asks for, and whether it is a fault that some are not there.

Whoever has the bus file can detach the kernel's drivers, as libusb does, and their files then go. Many programs
leave them detached when they end. Such a device is in order, both for its holder and for the next one.
"""

from dataclasses import dataclass, field

from core.apis.devicepool import UsbSelector
from core.apis.selectors.usb import exposed
from plugin.discovery.companions import companions
from plugin.discovery.paths import container_path
from plugin.host import usb_bus
from plugin.host.hardware import Host
from plugin.host.usb_bus import UsbDevice
from plugin.model.devices import File

_WITHOUT_FILES = ("net", "bluetooth", "ieee80211")
_DRIVER_LOAD_MILLISECONDS = 5000


@dataclass
class Exposure:
    files: list[File] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def expose(usb: UsbDevice, selectors: list[UsbSelector], host: Host) -> Exposure:
    exposure = Exposure()
    has_bus_file = any("bus" in exposed(selector) for selector in selectors)
    for selector in selectors:
        kinds = exposed(selector)
        for kind in kinds:
            # Beside other nodes, the bus file is there for libusb, which finds it only under its own path.
            mount_path = "" if kind == "bus" and len(kinds) > 1 else selector.mount_path
            paths = _paths(usb, kind, host)
            if not paths:
                _note_absence(exposure, usb, kind, host, has_bus_file, named=bool(mount_path))
            for path in paths:
                if file := host.file(path, container_path(path, mount_path)):
                    exposure.files.append(file)
                else:
                    exposure.faults.append(f"{path} does not exist")
    if given := {file.host for file in exposure.files} - {usb.bus_file}:
        exposure.files += companions((node for node in host.usb_nodes(usb) if node.path in given), host)
    return exposure


def has_detached_driver(usb: UsbDevice, host: Host) -> bool:
    """Or has another configuration than its first, or none. A driver that was never loaded looks the same."""
    nodes, interfaces = host.usb_nodes(usb), usb_bus.interfaces(host, usb)
    bare = (each for each in interfaces if not any(node.sysfs.startswith(f"{each.sysfs}/") for node in nodes))
    configurations = {each.configuration for each in interfaces}
    return configurations != {1} or any(each.driver in ("", "usbfs") for each in bare)


def _paths(usb: UsbDevice, kind: str, host: Host) -> list[str]:
    if kind == "bus":
        return [usb.bus_file]
    return [node.path for node in host.usb_nodes(usb) if node.is_a(kind)]


def _note_absence(exposure: Exposure, usb: UsbDevice, kind: str, host: Host, has_bus_file: bool, named: bool) -> None:
    """A file that the pool has `named` with a `mountPath` is one that the next holder is sure to open."""
    kinds = list(dict.fromkeys(node.kind for node in host.usb_nodes(usb)))
    claimed = any(interface.driver == "usbfs" for interface in usb_bus.interfaces(host, usb))
    others = f"; its classes are {', '.join(['bus', *kinds])}" if kinds else ""
    if kind in _WITHOUT_FILES:
        exposure.faults.append(f"the class {kind} has no files in /dev: programs reach it through the host's network")
    elif claimed and not has_bus_file:
        exposure.faults.append(f"it has no {kind} node, and a program has claimed it through libusb{others}")
    elif claimed:
        return
    elif has_bus_file and not named and _may_be_withdrawn(usb, kind, host):
        exposure.warnings.append(
            f"it is offered without a {kind} node, since a driver was detached or is not loaded{others}"
        )
    else:
        advice = "check the spelling, and that" if kinds else "check that"
        exposure.faults.append(f"it has no {kind} node: {advice} its driver is loaded and bound{others}")


def _may_be_withdrawn(usb: UsbDevice, kind: str, host: Host) -> bool:
    """Otherwise its driver is bound and may be about to make the file, which a disk's does only after a second."""
    # The drivers of some game controllers withdraw the input files while the hidraw file is open.
    by_hidraw = kind == "input" and any(node.kind == "hidraw" for node in host.usb_nodes(usb))
    return (by_hidraw or has_detached_driver(usb, host)) and not _is_new(usb, host)


def _is_new(usb: UsbDevice, host: Host) -> bool:
    """Its driver may still be loading, and a pod that is waiting for it must not start without that driver's files."""
    milliseconds = host.read(f"{usb.sysfs}/power/connected_duration") or ""
    return milliseconds.isdecimal() and int(milliseconds) < _DRIVER_LOAD_MILLISECONDS
