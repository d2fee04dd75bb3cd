"""Mistakes in a `usb` group."""

import difflib
import re
from collections.abc import Iterator

from core.apis.devicepool import Group, UsbSelector
from core.apis.validation import Problem, check_hex

# A bus, and the port of each hub on the way. `usb1` is the root hub of bus 1.
_PORT = re.compile(r"[1-9][0-9]{0,2}-[1-9][0-9]{0,2}(\.[1-9][0-9]{0,2}){0,6}|usb[1-9][0-9]{0,2}")
_CLASS = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")
# Any class may be exposed. These are listed only to catch a slip in typing one of them.
_COMMON = ("bus", "usb", "tty", "hidraw", "video", "video4linux", "input", "sound", "block", "dvb", "media", "usbmisc")
# What people know a class by in /dev.
_FILE_NAMES = {
    "ttyusb": "tty",
    "ttyacm": "tty",
    "snd": "sound",
    "event": "input",
    "lp": "usbmisc",
    "sg": "scsi_generic",
}


def check(group: Group) -> Iterator[Problem]:
    for index, entry in enumerate(group.usb):
        yield from (problem.under("usb", index) for problem in _check_entry(entry))


def exposed(selector: UsbSelector) -> list[str]:
    """The classes to hand over, each once. The kernel's name for the class of the bus file is `usb`."""
    names = (name.strip().lower() for name in selector.expose)
    return list(dict.fromkeys("bus" if name == "usb" else name for name in names)) or ["bus"]


def _check_entry(entry: UsbSelector) -> Iterator[Problem]:
    for field, text in (("vendor", entry.vendor), ("product", entry.product)):
        if text:
            yield from check_hex(text, field)
        elif not entry.port:
            yield Problem((field,), f"the entry has no `{field}`: add it as four hex digits in quotes, or add a `port`")
    if entry.port and not _PORT.fullmatch(entry.port.strip()):
        fix = 'write it as `devwarden devices -o wide` or `devwarden check` shows it, like "1-2" or "1-2.3"'
        yield Problem(("port",), f"{entry.port!r} is not a port: {fix}")
    for index, name in enumerate(entry.expose):
        if fix := _fix_for_class(name.strip().lower()):
            yield Problem(("expose", index), f"{name!r} is not a class of device files: {fix}")
    if entry.mount_path and not entry.mount_path.startswith("/"):
        yield Problem(("mountPath",), f"{entry.mount_path!r} is not absolute: start it with /")


def _fix_for_class(name: str) -> str:
    if not _CLASS.fullmatch(name):
        return "write one name from /sys/class in each entry, such as `tty` or `dvb`, or write `bus`"
    if name in _COMMON:
        return ""
    near = _FILE_NAMES.get(name.rstrip("0123456789")) or "".join(difflib.get_close_matches(name, _COMMON, 1, 0.8))
    return near and f"did you mean `{near}`?"
