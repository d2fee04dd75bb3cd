"""Mistakes in a `pci` group."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from core.apis.devicepool import Group, PciSelector
from core.apis.validation import Problem, check_hex

ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[01][0-9a-f]\.[0-7]")


def check(group: Group) -> Iterator[Problem]:
    exposing = [bool(entry.expose) for entry in group.pci]
    if any(exposing) and not all(exposing):
        fix = "give each entry an `expose`, or put those for VFIO in a group of their own"
        yield Problem(("pci", exposing.index(False), "expose"), f"another entry has this: {fix}")
    if group.shares > 1 and not any(exposing):
        yield Problem(("count",), "an IOMMU group can have only one holder: remove this")
    for index, entry in enumerate(group.pci):
        yield from (problem.under("pci", index) for problem in _check_selector(entry))


def full_address(text: str) -> str:
    """An address as sysfs spells it. lspci leaves out the domain, and nvidia-smi gives it eight digits."""
    address = re.sub("^0+(?=[0-9a-f]{4,}:)", "", text.strip().lower())
    return f"0000:{address}" if address.count(":") == 1 else address


def check_address(text: str, *place: str | int, other_buses: bool = False) -> Iterator[Problem]:
    """With `other_buses`, the name of a device that is not on PCI passes too, such as `fb000000.gpu`."""
    looks_like_pci = re.match(r"(gpu-|pci[-@:])?(\d\w*|[a-f][0-9a-f]):", text.strip().lower())
    if other_buses and not looks_like_pci and re.fullmatch(r"[^\s/*?]+", text.strip()):
        return
    if text and not ADDRESS.fullmatch(full_address(text)):
        yield Problem(place, f'{text!r} is not a PCI address: write it like "0000:08:00.2"')


def is_address(text: str, name: str) -> bool:
    """Whether a selector's text means the device with this name in sysfs, on whatever bus."""
    return name in (full_address(text), text.strip())


def class_prefix(text: str) -> str:
    return text.strip().lower().removeprefix("0x")


def _check_selector(entry: PciSelector) -> Iterator[Problem]:
    if replace(entry, expose=(), mount_path="") == PciSelector():
        yield Problem((), "this would select every function: give vendor, device, class, driver, address or parent")
    for field, text in (("vendor", entry.vendor), ("device", entry.device)):
        if text:
            yield from check_hex(text, field)
    if entry.class_id and not re.fullmatch("([0-9a-f]{2}){1,3}", class_prefix(entry.class_id)):
        yield Problem(("class",), f'{entry.class_id!r} is not a class: write 2, 4 or 6 hex digits, like "0300"')
    if entry.driver and not re.fullmatch(r"[\w.-]+( [\w.-]+)*", entry.driver, re.ASCII):
        yield Problem(("driver",), f"{entry.driver!r} is not a driver: write a name in /sys/bus/pci/drivers")
    yield from check_address(entry.address, "address")
    yield from check_address(entry.parent, "parent")
    for index, name in enumerate(entry.expose):
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", name):
            fix = "write one name from /sys/class in each entry, such as `accel` or `apex`"
            yield Problem(("expose", index), f"{name!r} is not a class of device files: {fix}")
    if entry.mount_path and not entry.expose:
        yield Problem(("mountPath",), "VFIO's files must keep their names: remove this, or add `expose`")
    elif entry.mount_path and not entry.mount_path.startswith("/"):
        yield Problem(("mountPath",), f"{entry.mount_path!r} is not absolute: start it with /")
