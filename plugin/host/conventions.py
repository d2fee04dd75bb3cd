"""How the kernel usually names things, for a tree that was made by hand or copied in part.

A running kernel says all this itself, in the `uevent` files and links that such a tree may lack.
"""

import posixpath
import re
import stat
from collections.abc import Iterator
from functools import lru_cache

from plugin.host.filetree import FileTree

# A class, the names of its folders in sysfs, and the path under /dev of each one's file.
_USUAL = tuple(
    (subsystem, re.compile(name), path)
    for subsystem, name, path in (
        ("tty", r"tty[A-Za-z_]+\d+", r"\g<0>"),
        ("hidraw", r"hidraw\d+", r"\g<0>"),
        ("video4linux", r"video\d+", r"\g<0>"),
        ("input", r"(event|js|mouse)\d+", r"input/\g<0>"),
        ("sound", r"(control|pcm|midi|hw)C\d+(D\d+[cp]?)?", r"snd/\g<0>"),
        ("usbmisc", r"(lp|hiddev)\d+", r"usb/\g<0>"),
        ("usbmisc", r"(cdc-wdm|usbtmc)\d+", r"\g<0>"),
        ("dvb", r"dvb(\d+)\.(\w+)", r"dvb/adapter\1/\2"),
        ("media", r"media\d+", r"\g<0>"),
        ("gpio", r"gpiochip\d{1,2}", r"\g<0>"),  # One with a high number is the old interface, which has no file.
        ("block", r"sd[a-z]{1,2}\d*|sr\d+", r"\g<0>"),
    )
)
# The classes whose files are in a folder of another name.
_FOLDERS = {"drm": "dri", "sound": "snd", "usbmisc": "usb"}


def path_of(tree: FileTree, folder: str, subsystem: str | None) -> str:
    """The device file that a folder in sysfs stands for, or the empty string."""
    name = posixpath.basename(folder)
    if (usual := _usual(name)) and subsystem in (None, usual[0]):
        return usual[1]
    subsystem = subsystem or subsystem_of(tree, folder)
    if name == subsystem or any(name == each for each, _, _ in _USUAL):
        return ""  # It only holds the devices of a class.
    for path in (f"/dev/{_FOLDERS.get(subsystem, subsystem)}/{name}", f"/dev/{name.replace('!', '/')}"):
        if (status := tree.stat(path)) and not stat.S_ISDIR(status.st_mode):
            return path
    return ""


def subsystem_of(tree: FileTree, folder: str) -> str:
    """The class that lists a folder, or else the usual one for its name, or else the name of its parent."""
    parent, name = posixpath.split(folder)
    listed = (subsystem for subsystem, listing in _listings(tree) if tree.resolve(f"{listing}/{name}") == folder)
    return next(listed, None) or (_usual(name) or (posixpath.basename(parent),))[0]


def folders_named_after(tree: FileTree, path: str) -> Iterator[str]:
    """The folders in sysfs that may stand for a device file."""
    name = _folder_name(path)
    if (usual := _usual(name)) and (folder := tree.resolve(f"/sys/class/{usual[0]}/{name}")):
        yield folder
    # The kernel writes the slash of a name such as tenstorrent/0 as `!`.
    names = dict.fromkeys((name, path.removeprefix("/dev/").replace("/", "!")))
    yield from filter(None, (tree.resolve(f"{listing}/{each}") for _, listing in _listings(tree) for each in names))


def is_usual(path: str) -> bool:
    """Whether it is named like the file of a common USB driver."""
    return (usual := _usual(_folder_name(path))) is not None and usual[1] == path


def _folder_name(path: str) -> str:
    return posixpath.basename(re.sub(r"/dev/dvb/adapter(\d+)/", r"dvb\1.", path))


@lru_cache(maxsize=1024)
def _usual(name: str) -> tuple[str, str] | None:
    """The class and the path."""
    for subsystem, pattern, path in _USUAL:
        if match := pattern.fullmatch(name):
            return subsystem, f"/dev/{match.expand(path)}"
    return None


def _listings(tree: FileTree) -> Iterator[tuple[str, str]]:
    yield from ((name, f"/sys/class/{name}") for name in tree.list("/sys/class"))
    yield from ((name, f"/sys/bus/{name}/devices") for name in tree.list("/sys/bus"))
