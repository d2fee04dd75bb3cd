"""Accelerators, tuners and capture cards, which programs use through their own drivers' files."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from cli.check.survey.proposals import Names, Proposal, exactly
from core.apis.devicepool import Group, PathSelector
from plugin.host import device_files, pci_bus, usb_bus
from plugin.host.device_files import DeviceFile
from plugin.host.hardware import Host
from plugin.host.pci_bus import Function
from plugin.model.errors import UnreadableError

# Processing accelerators, co-processors, "other" peripherals, and devices of no class.
_ACCELERATORS = ("12", "0b40", "0880", "00", "ff")
# Classes of device files that one product has to itself, each with the product's name and a glob for its files.
_PRODUCTS = {"apex": ("coral-pcie", "/dev/apex_[0-9]*"), "hailo_chardev": ("hailo", "/dev/hailo[0-9]*")}
_KINDS = {"accel": "Accelerator", "dvb": "Tuner", "video4linux": "Capture card"}
# Other parts of the survey have these, or they are the host's.
_OF_OTHERS = ("block", "drm", "tty", "mtd", "ptp", "i2c-dev")


@dataclass(frozen=True)
class _Card:
    kind: str
    model: str
    """Cards of one model share a pool."""
    place: str


def propose(host: Host, names: Names) -> Iterator[Proposal]:
    for sysfs_class, (name, pattern) in _PRODUCTS.items():
        if paths := host.glob(pattern):
            description = f"Accelerator of the class {sysfs_class}: {', '.join(paths)}"
            yield Proposal(names.like(name), [description], [Group(paths=(PathSelector(pattern),))])
    models: dict[str, dict[_Card, dict[str, None]]] = {}
    for card, file in _files(host):
        if file.subsystem not in (*_PRODUCTS, *_OF_OTHERS) and file.path.isprintable():
            models.setdefault(card.model, {}).setdefault(card, {})[file.path] = None
    for model, cards in models.items():
        descriptions = [f"{card.kind} {card.place}: {', '.join(files)}" for card, files in cards.items()]
        yield Proposal(names.like(model), descriptions, [exactly(*files) for files in cards.values()], local=True)


def _files(host: Host) -> Iterator[tuple[_Card, DeviceFile]]:
    functions = {function.sysfs: function for function in pci_bus.functions(host) if function.sysfs}
    for sysfs, function in functions.items():
        with suppress(UnreadableError):
            if _is_accelerator(function) and not (function.on_vfio or host.resolve(f"{sysfs}/drm")):
                yield from ((_on_pci("Accelerator", function), file) for file in device_files.below(host, sysfs))
    for sysfs_class, kind in _KINDS.items():
        for link in host.glob(f"/sys/class/{sysfs_class}/*"):
            with suppress(UnreadableError):
                folder = host.resolve(link)
                if not folder or usb_bus.owner_folder(folder) or not (file := device_files.at(host, folder)):
                    continue
                parent = host.resolve(f"{folder}/device") or posixpath.dirname(posixpath.dirname(folder))
                if owner := functions.get(parent):
                    yield _on_pci("Accelerator" if _is_accelerator(owner) else kind, owner), file
                elif sysfs_class == "accel":  # A board's video engines go with its GPU, but its NPU is on its own.
                    driver = host.link(f"{parent}/driver") or sysfs_class
                    yield _Card(kind, driver, f"at {posixpath.basename(parent)} on {driver}"), file


def _is_accelerator(function: Function) -> bool:
    return function.class_id.startswith(_ACCELERATORS)


def _on_pci(kind: str, function: Function) -> _Card:
    place = f"{function.ids} at {function.address} on {function.driver or 'no driver'}"
    return _Card(kind, f"{function.driver or function.vendor} {function.device}", place)
