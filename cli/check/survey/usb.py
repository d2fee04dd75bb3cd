"""USB devices: by ids and serial number where those name one product, and otherwise by port."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from cli.check.serials import is_placeholder
from cli.check.survey.proposals import Names, Proposal, Skipped
from core.apis.devicepool import Group, UsbSelector
from plugin.discovery import identity
from plugin.features.vfio.hazards import disk_uses
from plugin.host import usb_bus
from plugin.host.hardware import Host
from plugin.host.usb_bus import UsbDevice
from plugin.model.errors import UnreadableError

# These come back with other ids, or another serial number, once their program has loaded the firmware. The kernel
# cannot tell that beforehand.
_LOADED_BY_PROGRAM = {
    "coral": ("1a6e:089a", "18d1:9302"),
    "myriad-x": ("03e7:2485", "03e7:f63b", "03e7:f63c"),
    "myriad-2": ("03e7:2150", "03e7:f63b"),
    "hantek-6022be": ("04b4:6022", "04b5:6022"),
    "usrp-b200": ("2500:0020",),
    "usrp-b200mini": ("2500:0021",),
    "usrp-b205mini": ("2500:0022",),
}
# The ids with which the serial chips of FTDI, Prolific, Silicon Labs and WCH go into thousands of products.
_SERIAL_CHIP = re.compile("0403:60(01|1[0145])|067b:23.3|10c4:ea(60|7[01])|1a86:(752[23]|55d.)")
# What the container runtime puts in /dev.
_RUNTIME_FILES = re.compile("console|core|fd|full|mqueue|null|ptmx|pts|u?random|shm|std(in|out|err)|tty|zero")
# Second ways to a disk and to a sound card, which many kernels are built without.
_OPTIONAL_CLASSES = ("bsg", "oss")
_HUB_CLASS = "09"
_BY_PORT = "Other products have the same ids, and no serial number tells them apart, so it is selected by its port."
_FIRMWARE = (
    "The pool fits it both before and after its program has loaded the firmware. That first load gives it a new"
    " file, so its pod is restarted or replaced once."
)


def propose(host: Host, names: Names) -> Iterator[Proposal | Skipped]:
    families: dict[str, list[UsbDevice]] = {}
    alike: dict[tuple[UsbSelector, tuple[str, ...]], list[UsbDevice]] = {}
    for usb in host.usb.devices:
        with suppress(UnreadableError):
            if family := next((name for name, ids in _LOADED_BY_PROGRAM.items() if _ids(usb) in ids), None):
                families.setdefault(family, []).append(usb)
            elif usb.port.startswith("usb"):  # A root hub is the controller itself.
                continue
            elif skipped := _needed_by_host(usb, host):
                yield skipped
            else:
                alike.setdefault((_selector(usb, host), _product(usb, host)), []).append(usb)
    for (selector, _), devices in alike.items():
        with suppress(UnreadableError):
            yield _proposal(selector, devices, host, names)
    for family, devices in families.items():
        with suppress(UnreadableError):
            groups = [Group(usb=tuple(UsbSelector(ids[:4], ids[5:]) for ids in _LOADED_BY_PROGRAM[family]))]
            yield Proposal(names.like(family), [_describe(usb, host) for usb in devices], groups, [_FIRMWARE])


def _needed_by_host(usb: UsbDevice, host: Host) -> Skipped | None:
    if host.read(f"{usb.sysfs}/bDeviceClass") == _HUB_CLASS:
        return Skipped(f"The USB hub on port {usb.port}", "a pod needs only the devices behind it")
    if uses := disk_uses(host, usb.sysfs):
        return Skipped(f"The USB disk on port {usb.port}", f"the host uses it: {uses[0]}")
    if (interfaces := host.glob(f"{usb.sysfs}/*:*/net/*")) and not host.usb_nodes(usb):
        name = interfaces[0].rpartition("/")[2]
        return Skipped(f"The USB network adapter on port {usb.port}", f"it is the host's interface {name}, and no file")
    return None


def _product(usb: UsbDevice, host: Host) -> tuple[str, ...]:
    """What tells apart two products with the same ids."""
    return tuple(host.describe(f"{usb.sysfs}/{name}") or "" for name in ("product", "manufacturer"))


def _selector(usb: UsbDevice, host: Host) -> UsbSelector:
    serial = usb.serial if usb.serial.isascii() and usb.serial.isprintable() else ""
    selector = UsbSelector(usb.vendor, usb.product, serial)
    matches = [other for other in host.usb.of_model(usb.vendor, usb.product) if _has_serial(other, serial)]
    # One that has a serial number gets a pool of its own, and must not be in this one too.
    differ = len({(_product(other, host), other.serial) for other in matches}) > 1
    anonymous = _SERIAL_CHIP.fullmatch(_ids(usb)) and (is_placeholder(serial) or len(matches) > 1)
    return replace(selector, port=usb.port) if differ or anonymous else selector


def _has_serial(usb: UsbDevice, serial: str) -> bool:
    with suppress(UnreadableError):
        return usb.serial == serial or not serial
    return False


def _proposal(selector: UsbSelector, devices: list[UsbDevice], host: Host, names: Names) -> Proposal:
    descriptions = [_describe(usb, host) for usb in devices]
    # Of several alike, some may be in use, with their drivers detached.
    usb = max(devices, key=lambda each: len(host.usb_nodes(each)))
    product = _product(usb, host)[0]
    name = names.like(product if re.search("[A-Za-z]", product) else f"usb {_ids(usb)}")
    notes = [_BY_PORT] * bool(selector.port) + list(_cautions(usb, host))
    group = Group(usb=(_exposing(selector, usb, name, host),))
    return Proposal(name, descriptions, [group], notes, local=bool(selector.port))


def _exposing(selector: UsbSelector, usb: UsbDevice, name: str, host: Host) -> UsbSelector:
    """A serial adapter gives its tty, at a path that survives renumbering. Others keep the bus file, for libusb."""
    nodes = host.usb_nodes(usb)
    # An interface that no driver wants, such as a debug probe's, is there for libusb.
    for_libusb = any(
        each.driver in ("", "usbfs") and not any(node.sysfs.startswith(f"{each.sysfs}/") for node in nodes)
        for each in usb_bus.interfaces(host, usb)
    )
    # Many serial chips have a few pins to spare, which no program of the product uses.
    if [node.kind for node in nodes if node.kind != "gpio"] == ["tty"] and not for_libusb:
        path = f"/dev/{name}-port" if _RUNTIME_FILES.fullmatch(name) else f"/dev/{name}"
        return replace(selector, expose=("tty",), mount_path=path)
    kinds = dict.fromkeys(node.kind for node in nodes if node.kind not in _OPTIONAL_CLASSES)
    return replace(selector, expose=(*kinds, "bus")) if kinds else selector


def _cautions(usb: UsbDevice, host: Host) -> Iterator[str]:
    kinds = {node.kind for node in host.usb_nodes(usb)}
    if "block" in kinds:
        yield "It has a disk, which its holder can overwrite. Make sure that the host does not use it."
    if host.glob(f"{usb.sysfs}/*:*/bluetooth/*"):
        yield "This suits a VM, or a program that uses libusb. BlueZ has no device file: see the recipe for Bluetooth."
    if _SERIAL_CHIP.fullmatch(_ids(usb)) and "tty" not in kinds:
        yield "This serial chip has no tty now. Unless its program uses libusb, load its driver and check again."


def _ids(usb: UsbDevice) -> str:
    return f"{usb.vendor}:{usb.product}"


def _describe(usb: UsbDevice, host: Host) -> str:
    attributes = identity.usb_attributes(usb, host)
    words = (f"USB {_ids(usb)}", attributes.get("manufacturer"), attributes.get("name"))
    paths = [usb.bus_file, *(node.path for node in host.usb_nodes(usb))]
    return f"{' '.join(filter(None, words))} on port {usb.port}: {', '.join(paths)}"
