"""The device files that the kernel has made for a piece of hardware, whatever their drivers call them.

A folder in sysfs stands for a device file if it has a `dev` attribute. Its `uevent` gives the file's path, and its
`subsystem` link the class. Only where a tree lacks those does `plugin.host.conventions` go by names.
"""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from plugin.host import conventions
from plugin.host.filetree import FileTree

# The kernel gives these to every device. Below a folder that has them, nothing needs to be guessed.
_OF_EVERY_DEVICE = {"uevent", "subsystem", "power"}
_MAX_DEPTH = 16
_DEVNAME = re.compile(r"^DEVNAME=(?:/dev/)?(.+)", re.MULTILINE)
# A tree that lists this lists every device file by its number.
_DEV_NULL = "/sys/dev/char/1:3"


@dataclass(frozen=True)
class DeviceFile:
    path: str
    """Under /dev. The file may not be there yet."""
    subsystem: str
    """Its class or bus, as the kernel names it: `tty`, `video4linux`, `block`."""
    sysfs: str


def below(tree: FileTree, folder: str, skip: Callable[[str], object] = lambda name: False) -> list[DeviceFile]:
    """In the order of their folders, with 2 before 10. `folder` is resolved, and its own file is not among them.

    A subfolder at any depth is left out if `skip` is true of its name.
    """

    def walk(here: str, depth: int, complete: bool, in_device: bool) -> Iterator[DeviceFile]:
        entries = tree.entries(here)
        is_device = "uevent" in entries
        # Between a device and its child there is at most a folder named after the child's class.
        if complete and not (is_device or in_device):
            return
        complete = complete or entries.keys() >= _OF_EVERY_DEVICE
        if depth and ("dev" in entries or not complete) and (file := at(tree, here)):
            yield file
        names = [name for name, is_folder in entries.items() if is_folder and name != "power" and not skip(name)]
        if len(names) > 1:
            names.sort(key=in_number_order)
        for name in names if depth < _MAX_DEPTH else ():
            yield from walk(f"{here}/{name}", depth + 1, complete, is_device)

    # A USB serial port and its tty have one name, and the inner folder is the file's.
    return list({file.path: file for file in walk(folder, 0, False, False)}.values())


def at(tree: FileTree, folder: str) -> DeviceFile | None:
    """The file that a resolved folder stands for, if any."""
    # Other lines of a uevent change, but the name does not.
    name = _DEVNAME.search(tree.read(f"{folder}/uevent", constant=True) or "")
    subsystem = tree.link(f"{folder}/subsystem")
    path = f"/dev/{name[1].strip()}" if name else conventions.path_of(tree, folder, subsystem)
    return DeviceFile(path, _class_of(tree, folder, subsystem), folder) if path else None


def _class_of(tree: FileTree, folder: str, subsystem: str | None) -> str:
    """A device that has no class, or only the bus for all that has no other, goes by its name without the number."""
    if subsystem and subsystem != "platform":
        return subsystem
    parent, name = posixpath.split(folder)
    if not subsystem:
        usual = conventions.subsystem_of(tree, folder)
        if usual != "platform" and not (usual == posixpath.basename(parent) and tree.resolve(f"{parent}/uevent")):
            return usual
    return name.removesuffix(".auto").rstrip("-._:0123456789") or name


def folder_of(tree: FileTree, path: str, known: Mapping[str, DeviceFile] = {}) -> str:
    """The folder in sysfs that stands for a resolved path, or the empty string. `known` folders are not read again."""
    status = tree.stat(path)
    if not status or stat.S_ISDIR(status.st_mode):
        return ""
    kind = "block" if stat.S_ISBLK(status.st_mode) else "char"
    if (device_number := number(status)) and (folder := tree.resolve(f"/sys/dev/{kind}/{device_number}")):
        return folder
    if not path.startswith("/dev/") or tree.target(_DEV_NULL):
        return ""
    # The files of a generated tree are plain ones, or all have one number.
    files = (known.get(folder) or at(tree, folder) for folder in conventions.folders_named_after(tree, path))
    return next((file.sysfs for file in files if file and file.path == path), "")


def number(status: os.stat_result) -> str:
    """`major:minor`, or the empty string for anything but a device file."""
    if not (stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode)):
        return ""
    # Linux's encoding, since a recorded host may be read on another system.
    return f"{status.st_rdev >> 8 & 0xFFF}:{status.st_rdev & 0xFF | status.st_rdev >> 12 & 0xFFF00}"


def in_number_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(10), name)
