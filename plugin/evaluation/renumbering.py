"""Tells a device that has come back from a stranger, and which of its new files stands for which of the old."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from plugin.model.devices import Device, File

# libusb, hidapi, ALSA and libdrm work out these paths from the numbers, so no other path is of use to them.
_FOUND_BY_NUMBER = ("/dev/bus/usb/", "/dev/hidraw", "/dev/snd/", "/dev/dri/", "/dev/accel/")


def usb_files(device: Device) -> list[File]:
    return [file for file in device.files if file.is_usb]


def traced_files(device: Device) -> list[File]:
    """Those of which sysfs tells what hardware they lead to. Any other cannot be told from a stranger's."""
    return [file for file in device.files if file.behind]


def link_obstacle(device: Device, runtime: str) -> str:
    """Why links to its files would be useless or harmful; empty if not. `runtime` is as the Node names it."""
    for file in usb_files(device):
        if file.mount:  # For a link that leads nowhere, a runtime makes a folder.
            return f"{file.container} is a mount"
        if _is_found_by_number(file):
            return f"programs look for {file.container} under its new number, which takes `api: DRA`"
        # CRI-O would refuse a privileged container, since that path exists on the host and is not the link's.
        if file.container == file.host and not runtime.startswith("containerd://"):
            return f"with this container runtime, {file.container} needs a `mountPath`"
    return "its variables would name the old numbers, which takes `api: DRA`" if device.variables else ""


def has_changed_ids(before: Device, now: Device) -> bool:
    """Whether it may be the same hardware after loading its firmware: another product, in the same port."""
    serials = {device.attributes.get("serial") for device in (before, now)} - {None}
    models = {(device.attributes.get("vendor"), device.attributes.get("product")) for device in (before, now)}
    return before.sysfs == now.sysfs and len(models - {(None, None)}) == 2 and len(serials) <= 1


def repoint(granted: Device, found: Device) -> Device:
    """The granted files in their order, each replaced by its counterpart among those found, if it has one."""
    by_name = has_changed_ids(granted, found)
    before, now = _by_role(traced_files(granted), by_name), _by_role(traced_files(found), by_name)
    counterparts = {
        old: new
        for role, files in before.items()
        if len(files) == len(now[role])
        for old, new in zip(files, now[role].values(), strict=True)
    }
    return replace(found, files=tuple(_moved(file, counterparts.get(file.host, file)) for file in granted.files))


def _by_role(files: Iterable[File], by_name: bool) -> defaultdict[tuple[str, str], dict[str, File]]:
    """Then by path. What is behind a file names the product, so after a change of ids only the file's name is left."""
    roles: defaultdict[tuple[str, str], dict[str, File]] = defaultdict(dict)
    for file in files:
        folder, name = posixpath.split(re.sub(r"\d+", "", file.host))
        roles[folder, name if by_name else file.behind][file.host] = file
    return roles


def _moved(old: File, new: File) -> File:
    container = new.host if _is_found_by_number(old) else old.container
    return replace(
        new,
        container=container,
        permissions=old.permissions,
        mount=old.mount,
        read_only=old.read_only,
        essential=old.essential,
    )


def _is_found_by_number(file: File) -> bool:
    return file.container == file.host and file.host.startswith(_FOUND_BY_NUMBER)
