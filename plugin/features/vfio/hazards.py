"""Why the host cannot spare a device. What cannot be found out is a reason too.

The agent's pod has mounts and interfaces of its own, so neither is asked: interfaces come from the host's sysfs,
which shows those of the namespace that mounted it, and mounts from the table of the host's first process.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from plugin.host import blocking
from plugin.host.attributes import PATIENCE_SECONDS
from plugin.host.filetree import FileTree
from plugin.model.errors import UnreadableError

MOUNT_TABLE = "/proc/1/mountinfo"
_IFF_UP = 0x1
# These have many subfolders, and never a device among them.
_LEAVES = re.compile(r"power|block|msi_irqs|drm|sound|input|infiniband|ep_\w+")


@dataclass(frozen=True)
class _Mount:
    number: str
    place: str
    type: str
    source: str


def hazards(tree: FileTree, sysfs: str) -> list[str]:
    """For the device with this folder, and everything behind it. Raises UnreadableError."""
    return [hazard for find in (_console, _interfaces, _disks, _tenants, _uio) for hazard in find(tree, sysfs)]


def within(path: str | None, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _console(tree: FileTree, sysfs: str) -> Iterator[str]:
    drawn = any(
        "frame buffer" in (tree.read(f"{console}/name") or "") and tree.read(f"{console}/bind") == "1"
        for console in tree.glob("/sys/class/vtconsole/*")
    )
    # The console is on the first frame buffer, which is not fb0 once a driver has removed the firmware's.
    first = min(tree.glob("/sys/class/graphics/fb[0-9]*"), key=lambda path: (len(path), path), default=None)
    if tree.read(f"{sysfs}/boot_vga") == "1" or (drawn and first and within(tree.resolve(first), sysfs)):
        yield "it shows the boot console"
    for name in (tree.read("/sys/class/tty/console/active") or "").split():
        if within(tree.resolve(f"/sys/class/tty/{name}"), sysfs):
            yield f"{name} is the boot console"


def _interfaces(tree: FileTree, folder: str) -> Iterator[str]:
    for name in tree.subfolders(folder):
        if name != "net":
            yield from () if _LEAVES.fullmatch(name) else _interfaces(tree, f"{folder}/{name}")
        elif interfaces := tree.subfolders(f"{folder}/net"):
            yield from filter(None, (_interface_use(tree, f"{folder}/net/{each}") for each in interfaces))
        else:  # The folder lasts as long as it has an interface, seen or not.
            yield "it has a network interface in another namespace"


def _interface_use(tree: FileTree, folder: str) -> str:
    name, flags = posixpath.basename(folder), tree.read(f"{folder}/flags") or ""
    if uppers := [entry.removeprefix("upper_") for entry in tree.list(folder) if entry.startswith("upper_")]:
        return f"the network interface {name} carries {', '.join(uppers)}"
    if not re.fullmatch("0x[0-9a-f]+", flags):
        return f"the state of the network interface {name} cannot be read"
    return f"the network interface {name} is up" if int(flags, 16) & _IFF_UP else ""


def disk_uses(tree: FileTree, sysfs: str) -> list[str]:
    """How the host is known to use the disks behind this folder. Raises UnreadableError."""
    own, parts = _blocks(tree, sysfs)
    mounts = _mounts(tree) if own else []
    return [use for folder in parts if (use := _disk_use(tree, folder, mounts))]


def _blocks(tree: FileTree, sysfs: str) -> tuple[set[str], list[str]]:
    """The names of the block devices behind this folder, and the folders of those and of their partitions."""
    blocks = {name: tree.resolve(f"/sys/class/block/{name}") or "" for name in tree.list("/sys/class/block")}
    # With NVMe multipath, the controller has only the hidden nvme0c1n1, and the disk nvme0n1 is elsewhere.
    own = {re.sub(r"^(nvme\d+)c\d+", r"\1", name) for name, folder in blocks.items() if within(folder, sysfs)}
    disks = [blocks[name] for name in own if blocks.get(name)]
    return own, [folder for folder in blocks.values() if any(within(folder, disk) for disk in disks)]


def _disks(tree: FileTree, sysfs: str) -> Iterator[str]:
    own, parts = _blocks(tree, sysfs)
    if not own:
        return
    if not (mounts := _mounts(tree)):
        yield f"it has the disk {min(own)}, and the host's {MOUNT_TABLE} cannot be read"
    elif uses := [use for folder in parts if (use := _disk_use(tree, folder, mounts))]:
        yield from uses
    elif any(mount.type == "zfs" for mount in mounts):
        yield f"it has the disk {min(own)}, and whether ZFS uses that cannot be told"


def _disk_use(tree: FileTree, folder: str, mounts: list[_Mount]) -> str:
    name, number = posixpath.basename(folder), tree.read(f"{folder}/dev")
    if places := [mount.place for mount in mounts if mount.number == number or mount.source == f"/dev/{name}"]:
        return f"the disk {name} is mounted on {places[0]}"
    if holders := tree.list(f"{folder}/holders"):
        return f"the disk {name} is part of {holders[0]}"
    # File systems list their disks here, whichever namespace has mounted them.
    if tree.glob(f"/sys/fs/*/{name}") or tree.glob(f"/sys/fs/btrfs/*/devices/{name}"):
        return f"the disk {name} is mounted"
    # Swap has no namespace, so this process's own view will do, once the mounts show that it runs on that host.
    swaps = _lines(tree, "/proc/swaps") or (_lines(FileTree(), "/proc/swaps") if mounts else [])
    return f"the disk {name} is swap" if any(line[0].endswith(f"/{name}") for line in swaps) else ""


def _mounts(tree: FileTree) -> list[_Mount]:
    lines = (line for line in _lines(tree, MOUNT_TABLE) if "-" in line[6:-2])
    return [_Mount(line[2], line[4], *line[line.index("-", 6) + 1 :][:2]) for line in lines]


def _lines(tree: FileTree, path: str) -> list[list[str]]:
    """A node's mount table is longer than `FileTree.read` takes."""
    real = tree.real(path)
    try:
        text = blocking.call(real, lambda: Path(real).read_text(errors="replace"), PATIENCE_SECONDS)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UnreadableError(f"{path} cannot be read: {error.strerror or error}") from error
    return [line.split(" ") for line in text.split("\n") if line]


def _tenants(tree: FileTree, sysfs: str) -> Iterator[str]:
    """Unbinding a card destroys whatever was carved out of it."""
    if (tree.read(f"{sysfs}/sriov_numvfs") or "0") != "0":
        yield "it has virtual functions"
    if tree.glob(f"{sysfs}/*/mdev_type") or (tree.read(f"{sysfs}/nvidia/current_vgpu_type") or "0") != "0":
        yield "it has a vGPU"


def _uio(tree: FileTree, sysfs: str) -> Iterator[str]:
    """As DPDK on the host does, with no interface to show for it."""
    if tree.list(f"{sysfs}/uio"):
        yield "nothing tells whether a program uses it through UIO: unbind it from that driver"
