"""Who has a PCI function open. Unbinding would break that program, and some drivers wait for it for ever.

The agent's pod sees no process of the host, since the right to list their files is the right to control them.
It goes by what drivers tell in /sys. Where the host's /proc is in sight, as for `check`, that is searched as well.
"""

import errno
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TypeVar

from core.text.escaping import printable
from plugin.host import blocking, pci_bus
from plugin.host.filetree import FileTree
from plugin.host.hardware import Host
from plugin.model.errors import UnreadableError

Result = TypeVar("Result")

_SEARCH_SECONDS = 2.0
_MAX_NAMED = 3
_NVIDIA = "NVIDIA's driver has it in use: stop nvidia-persistenced and whatever else `nvidia-smi` shows on the node"


class Openers:
    """For one scan."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree

    def hazard(self, sysfs: str) -> str:
        """Empty if nobody is known to have it open. Raises UnreadableError."""
        on_nvidia = self._tree.link(f"{sysfs}/driver") == "nvidia"
        names = list(dict.fromkeys(self._processes(sysfs, on_nvidia))) or sorted(set(self._drm_clients(sysfs)))
        if names:
            return f"it is open in {printable(', '.join(names[:_MAX_NAMED]))}: stop that on the node"
        # That driver turns a card's interrupts on at the first open, and off at the last close.
        return _NVIDIA if on_nvidia and self._tree.list(f"{sysfs}/msi_irqs") else ""

    def _drm_clients(self, sysfs: str) -> Iterator[str]:
        """debugfs has a heading, then a line for each open file, whose first 20 columns name the program."""
        for card in self._tree.list(f"{sysfs}/drm"):
            if number := re.fullmatch("card([0-9]+)", card):
                with _if_in_sight():
                    lines = (self._tree.read(f"/sys/kernel/debug/dri/{number[1]}/clients") or "").splitlines()
                    yield from (line[:20].strip() for line in lines[1:])

    def _processes(self, sysfs: str, on_nvidia: bool) -> Iterator[str]:
        if not self._open_files:
            return
        for file in (*self._files(sysfs), *(self._nvidia_files(sysfs) if on_nvidia else ())):
            for pid in self._open_files.get(file, ()):
                yield f"{self._tree.describe(f'/proc/{pid}/comm') or 'a process'} (pid {pid})"

    def _files(self, sysfs: str) -> Iterator[str]:
        for link in self._tree.glob("/sys/dev/*/*"):
            if (folder := self._tree.resolve(link) or "").startswith(f"{sysfs}/"):
                names = re.findall("(?m)^DEVNAME=(.+)", self._tree.read(f"{folder}/uevent") or "")
                yield from (f"/dev/{name}" for name in names)

    def _nvidia_files(self, sysfs: str) -> list[str]:
        """sysfs does not know of these."""
        information = self._tree.read(f"/proc/driver/nvidia/gpus/{posixpath.basename(sysfs)}/information") or ""
        return [f"/dev/nvidia{minor}" for minor in re.findall(r"(?m)^Device Minor:\s*([0-9]+)", information)]

    @cached_property
    def _open_files(self) -> dict[str, list[str]]:
        """By path under /dev, the processes that have it open."""
        proc = self._tree.real("/proc")
        try:
            return blocking.call(f"{proc}/*/fd", lambda: _search(proc), _SEARCH_SECONDS)
        except OSError as error:
            raise UnreadableError(f"/proc cannot be searched: {error.strerror or error}") from error


def group_use(host: Host, folder: str) -> str:
    """A VFIO group can be open only once, and sysfs does not tell whether it is."""
    group = host.link(f"{folder}/iommu_group")
    if not (group and host.resolve(path := pci_bus.group_path(host, group))):
        return ""
    try:
        os.close(os.open(host.real(path), os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        if error.errno == errno.EBUSY:
            return f"a program on the node has {path} open"
        return f"{path} cannot be opened to see whether it is in use: {error.strerror}"
    return ""


def _search(proc: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for pid in sorted(filter(str.isdecimal, _visible(os.listdir, proc) or ()), key=int):
        for descriptor in _visible(os.listdir, f"{proc}/{pid}/fd") or ():
            # The link is read and not followed: it may lead to a file server that is down.
            path = _visible(os.readlink, f"{proc}/{pid}/fd/{descriptor}") or ""
            if path.startswith("/dev/"):
                found.setdefault(path, []).append(pid)
    return found


def _visible(read: Callable[[str], Result], path: str) -> Result | None:
    with suppress(FileNotFoundError, NotADirectoryError, ProcessLookupError, PermissionError):
        return read(path)
    return None


@contextmanager
def _if_in_sight() -> Iterator[None]:
    """Many hosts keep debugfs from containers, and could otherwise prepare no graphics card at all."""
    try:
        yield
    except UnreadableError as error:
        if not isinstance(error.__cause__, PermissionError):
            raise
