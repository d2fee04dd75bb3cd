"""Devices, and the files that a container gets with each."""

import hashlib
import re
import sys

from core.kube.meta import Struct

# The kubelet takes 63 characters, and a share adds up to `#49999`.
MAX_ID_LENGTH = 57

_PARTITION = re.compile(r"(?P<disk>/dev/(?:[shv]|xv)d[a-z]+(?=\d)|/dev/.*\d(?=p))p?\d+")


class File(Struct, frozen=True):
    host: str
    """Its path on the host with links resolved, without `--root` or `--host-root`."""
    container: str
    permissions: str = "rw"
    mount: bool = False
    read_only: bool = False
    number: str = ""
    """`major:minor`. Empty for a directory, or for a plain file that stands in for a device file."""
    behind: str = ""
    """The hardware that it leads to, where sysfs tells. It changes when another device takes over the path."""
    essential: bool = True
    """False if the device works on when it goes (an optional path), or if it is everyone's (/dev/vfio/vfio)."""
    mode: str = ""
    owner: str = ""
    link: str = ""
    """The path by which it was found, if that is not `host`."""

    @property
    def key(self) -> tuple[str, str]:
        """What a container that was given this file can open."""
        return self.host, self.number

    @property
    def is_usb(self) -> bool:
        return self.behind.startswith("USB ")

    @property
    def is_bus_file(self) -> bool:
        """Whether it is the file of a whole USB device, which libusb opens."""
        return self.host.startswith("/dev/bus/usb/") and bool(self.behind)


class Variable(Struct, frozen=True):
    """A device's part in the variable `<prefix>_<RESOURCE>`, from which virt-launcher takes its addresses."""

    prefix: str
    primary: tuple[str, ...]
    siblings: tuple[str, ...] = ()
    """Listed after the primaries of all the container's devices."""


class Device(Struct, frozen=True):
    id: str
    """The same across replug, renumbering and reboot. At most MAX_ID_LENGTH of `A-Za-z0-9._:-`."""
    files: tuple[File, ...] = ()
    shares: int = 1
    fault: str = ""
    """Why it cannot be used although it is there."""
    attributes: dict[str, str] = {}
    sysfs: str = ""
    """Its folder under /sys, to which health probes are relative."""
    numa_node: int | None = None
    neighbourhood: str = ""
    """Devices with the same value are best given out together, as a core's threads are."""
    fingerprint: str = ""
    """`vendor:product:serial`, only if the id is made from it."""
    claims: tuple[str, ...] = ()
    """What only one pool may have: `IOMMU group 7`, `CPU 3`. The oldest pool gets it."""
    legacy_paths: tuple[str, ...] = ()
    """Each text from which generic-device-plugin may have made its id: its paths, joined."""
    variables: tuple[Variable, ...] = ()
    env: dict[str, str] = {}
    """Variables that a container gets as they are."""
    earlier_id: str = ""
    """The id that release 0.1 gave it, if that was another."""

    @property
    def has_bus_file(self) -> bool:
        return any(file.is_bus_file for file in self.files)

    @property
    def detachable(self) -> tuple[File, ...]:
        """The files that its holder can make go, and come back under other numbers, through another of its files.

        A USB device's bus file can detach the drivers that make the rest, and a disk can be partitioned anew.
        """
        if len(self.files) < 2:
            return ()
        units = tuple(f"{file.behind} " for file in self.files if file.is_bus_file)
        paths = {file.host for file in self.files}
        return tuple(
            file
            for file in self.files
            if (not file.is_bus_file and f"{file.behind} ".startswith(units))
            or ((partition := _PARTITION.fullmatch(file.host)) and partition["disk"] in paths)
        )

    @property
    def own_files(self) -> tuple[File, ...]:
        """The files that show whether it is still there."""
        detachable = self.detachable
        lasting = tuple(file for file in self.files if file not in detachable) if detachable else self.files
        return tuple(file for file in lasting if file.essential) or lasting

    def share_ids(self) -> list[str]:
        """The first is the plain id, so that CPU ids are numbers and a changed `count` keeps the ids in use."""
        # Interned, since several lists of them are alive at once, and they are most of a large pool's memory.
        return [self.id, *(sys.intern(f"{self.id}#{share}") for share in range(1, self.shares))]

    def owns(self, share: str) -> bool:
        """Whether it is one of `share_ids` at some count, and so not an earlier id."""
        return share.partition("#")[0] == self.id

    def legacy_ids(self) -> list[str]:
        """The ids under which generic-device-plugin or release 0.1 may have handed out its shares."""
        texts = (f"{share}{paths}" for paths in self.legacy_paths for share in range(self.shares))
        hashed = [
            hashlib.sha1(text.encode(errors="surrogateescape"), usedforsecurity=False).hexdigest() for text in texts
        ]
        return hashed + (Device(self.earlier_id, shares=self.shares).share_ids() if self.earlier_id else [])
