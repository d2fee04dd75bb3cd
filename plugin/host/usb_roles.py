"""Names each file of a USB device so that the name survives a replug, when the kernel hands out other numbers.

Roles are part of ids and of the stored state, so the role of a file must never change.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from plugin.host import disks
from plugin.host.device_files import DeviceFile
from plugin.host.filetree import FileTree

_INTERFACE = re.compile(r".*/\d+-[\d.]+:\d+\.(?P<number>\d+)/(?P<rest>.*)")
_SCSI_UNIT = re.compile(r"/\d+:\d+:(?P<target>\d+):(?P<lun>\d+)/")
# The product id of a mouse or a keyboard behind a wireless receiver.
_PAIRED = re.compile(r"\.[0-9A-F]{4,}/[0-9A-F]{4}:[0-9A-F]{4}:([0-9A-F]{4})\.")
# Release 0.1 had roles only for these files, at most four folders below an interface.
_KNOWN_TO_0_1 = re.compile(
    r"([^/]+/){0,3}((tty[A-Za-z_]+|hidraw|video|event|js|mouse|lp|hiddev|cdc-wdm|usbtmc)\d+"
    r"|(control|pcm|midi|hw)C\d+(D\d+[cp]?)?)"
)


@dataclass(frozen=True)
class UsbNode(DeviceFile):
    """A device file that a driver has made for a USB device."""

    role: str
    """Tells it from its device's other nodes, whatever their numbers: `if01`, `video-1`. Empty for the first tty."""

    @property
    def kind(self) -> str:
        """Its word in `expose`: its class, except that `video` is only a camera's files and `sound` only ALSA's."""
        if self.subsystem == "video4linux" and self.path.startswith("/dev/video"):
            return "video"
        if self.subsystem == "sound" and not self.path.startswith("/dev/snd/"):
            return "oss"
        return self.subsystem.lower()

    def is_a(self, kind: str) -> bool:
        return kind == self.kind or kind == self.subsystem == "video4linux"

    @property
    def known_to_0_1(self) -> bool:
        return _is_known_to_0_1(self)


def in_interface(sysfs: str) -> bool:
    """Some drivers, such as those of TV tuners, put their files directly below the device instead."""
    return bool(_INTERFACE.fullmatch(sysfs))


def assign(tree: FileTree, files: Iterable[DeviceFile]) -> list[UsbNode]:
    """`files` are all those of one device, in the order of their folders."""
    nodes: dict[str, UsbNode] = {}
    seen: Counter[tuple[int, str]] = Counter()
    # The files that release 0.1 knew come first, so that they keep their roles and their places at a `mountPath`.
    for file in sorted(files, key=lambda file: not _is_known_to_0_1(file)):
        partition = disks.partition_number(file.sysfs)
        if partition and (disk := nodes.get(posixpath.dirname(file.sysfs))):
            role = f"{disk.role}-part{partition}"
        else:
            interface, stem = int(match["number"]) if (match := _INTERFACE.fullmatch(file.sysfs)) else 0, _stem(file)
            place = _own_place(tree, file) or str(seen[interface, stem])
            seen[interface, stem] += 1
            role = "-".join(filter(None, (f"if{interface:02}" if interface else "", stem, place * (place != "0"))))
        nodes[file.sysfs] = UsbNode(file.path, file.subsystem, file.sysfs, role)
    return list(nodes.values())


def _is_known_to_0_1(file: DeviceFile) -> bool:
    interface = _INTERFACE.fullmatch(file.sysfs)
    return bool(interface and _KNOWN_TO_0_1.fullmatch(interface["rest"]))


def _stem(file: DeviceFile) -> str:
    """Its name without the number that the kernel handed out."""
    name = posixpath.basename(file.path)
    match file.subsystem:
        case "tty":
            return ""
        case "block":
            return "disk"
        case "dvb":  # The adapter's number is in the folder's name.
            return name
        case "wwan":  # As in wwan0mbim0, where the first number is the modem's.
            return re.sub(r"^wwan\d+", "", name)
        case "sound" if card := re.search(r"C\d+", name):
            return name.replace(card[0], "", 1)
        case "input" if paired := _PAIRED.search(file.sysfs):
            return f"{paired[1].lower()}-{name.rstrip('0123456789')}"
    return name.removesuffix(".auto").rstrip("0123456789").rstrip("-.:0123456789") or file.subsystem


def _own_place(tree: FileTree, file: DeviceFile) -> str | None:
    """Serial ports, cameras and the bays of an enclosure say which they are. That holds while others come and go."""
    if file.subsystem == "tty":
        port = file.sysfs.removesuffix(f"/tty/{posixpath.basename(file.sysfs)}")
        return tree.read(f"{port}/port_number", constant=True)
    if file.subsystem == "video4linux":
        return tree.read(f"{file.sysfs}/index", constant=True)
    if unit := _SCSI_UNIT.search(file.sysfs):
        return unit["lun"] if unit["target"] == "0" else f"{unit['target']}.{unit['lun']}"
    return None
