"""Accelerators, tuners and capture cards, which programs use through their own drivers' files."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from cli.check.survey.proposals import Names, Proposal, exactly
from core.apis.devicepool import Group, PciSelector
from plugin.discovery.pci_files import files_of
from plugin.host import device_files, pci_bus
from plugin.host.device_files import DeviceFile
from plugin.host.hardware import Host
from plugin.host.pci_bus import Function
from plugin.model.errors import UnreadableError

# By the first digits of a PCI class. The last three are for what fits no other, as a Coral or an FPGA.
_KINDS = {"Accelerator": ("12", "0b40", "0880", "00", "ff"), "Tuner or capture card": ("0400", "0480")}
# A function with one of these is a GPU, a card reader or a serial port.
_OTHER_DEVICES = ("drm", "block", "tty")
# By driver, where people know the product under another name.
_PRODUCTS = {"apex": "coral-pcie"}
_HOSTS_OWN = ("mtd", "ptp", "i2c-dev", "gpio")
# The files of accelerators that are on no PCI function, as a board's NPU, or whose function sysfs does not name.
_LOOSE_FILES = ("/dev/accel/accel[0-9]*", "/dev/apex_[0-9]*", "/dev/hailo[0-9]*")


def propose(host: Host, names: Names) -> Iterator[Proposal]:
    models: dict[str, dict[Function, list[DeviceFile]]] = {}
    for function in pci_bus.functions(host):
        with suppress(UnreadableError):
            if _kind(function) and not function.on_vfio and (files := _files(function)):
                models.setdefault(function.ids, {})[function] = files
    for cards in models.values():
        first, files = next(iter(cards.items()))
        selector = PciSelector(first.vendor, first.device, expose=tuple({file.subsystem: None for file in files}))
        descriptions = [_describe(function, files) for function, files in cards.items()]
        name = _PRODUCTS.get(first.driver, f"{first.driver} {first.device}")
        yield Proposal(names.like(name), descriptions, [Group(pci=(selector,))])
    taken = {file.path for cards in models.values() for files in cards.values() for file in files}
    yield from _loose(host, taken, names)


def _kind(function: Function) -> str:
    return next((kind for kind, classes in _KINDS.items() if function.class_id.startswith(classes)), "")


def _files(function: Function) -> list[DeviceFile]:
    files = [file for file in files_of(function) if file.subsystem not in _HOSTS_OWN]
    return [] if any(file.subsystem in _OTHER_DEVICES for file in files) else files


def _describe(function: Function, files: list[DeviceFile]) -> str:
    place = f"{function.ids} at {function.address} on {function.driver or 'no driver'}"
    return f"{_kind(function)} {place}: {', '.join(file.path for file in files)}"


def _loose(host: Host, taken: set[str], names: Names) -> Iterator[Proposal]:
    drivers: dict[str, list[str]] = {}
    for path in (path for pattern in _LOOSE_FILES for path in host.glob(pattern)):
        with suppress(UnreadableError):
            if path not in taken and path.isprintable():
                folder = device_files.folder_of(host, path)
                driver = folder and host.link(f"{folder}/device/driver")
                drivers.setdefault(driver or posixpath.basename(path).rstrip("_0123456789"), []).append(path)
    for driver, paths in drivers.items():
        descriptions = [f"Accelerator on {driver}: {path}" for path in paths]
        yield Proposal(names.like(driver), descriptions, list(map(exactly, paths)), local=True)
