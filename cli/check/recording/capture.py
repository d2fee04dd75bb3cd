"""Records a host by letting discovery search it for every device that it has, and noting what is read.

So a recording follows discovery as that changes, and has the content of no file that discovery leaves alone.
"""

import errno
import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from cli.check.recording.format import ROOTS, Entry, Recording
from cli.check.recording.replay import NOWHERE, TYPES, host_path
from cli.check.survey import survey
from core.apis.devicepool import CpuSelector, GpuSelector, Group, MdevSelector, PciSelector, PoolSpec, UsbSelector
from core.catalog.pools import Pool
from core.text.cpulists import format_cpus
from plugin.discovery.search import discover
from plugin.features.vfio.plan import foresee
from plugin.host import cpu_topology, device_files, pci_bus, sriov, usb_bus, vgpus
from plugin.host.attributes import Reader
from plugin.host.hardware import Host
from plugin.model.errors import UnreadableError

# Programs keep their own data in these.
_PRIVATE = ("/dev/shm", "/dev/mqueue", "/dev/hugepages", "/dev/pts", "/dev/fd")


def capture(root: str) -> Recording:
    """With its serial numbers."""
    tracer = _Tracer(root)
    host = Host(NOWHERE, reader=tracer)
    survey(host)
    _trace_files(host, "/dev")
    for groups in (_usb, _pci, _others):
        with suppress(UnreadableError):
            for group in (group for group in groups(host) if group.kinds):
                # Each on its own, since a pool would take devices from the next.
                pool = Pool("any", "any", PoolSpec(groups=(group,), prepare=True))
                list(foresee(pool, discover([pool], host), host))
    return tracer.recording()


def _trace_files(host: Host, folder: str) -> None:
    with suppress(UnreadableError):
        for name, is_folder in host.entries(folder).items() if folder not in _PRIVATE else ():
            if is_folder:
                _trace_files(host, f"{folder}/{name}")
            else:
                with suppress(UnreadableError):
                    host.file(f"{folder}/{name}")


def _usb(host: Host) -> Iterator[Group]:
    for usb in host.usb.devices:
        with suppress(UnreadableError):
            usb_bus.interfaces(host, usb)
            kinds = dict.fromkeys(node.kind for node in host.usb_nodes(usb))
            yield Group(usb=(UsbSelector(port=usb.port, expose=(*kinds, "bus")),))


def _pci(host: Host) -> Iterator[Group]:
    functions = [function for function in pci_bus.functions(host) if function.sysfs]
    for function in functions:
        with suppress(UnreadableError):
            if not function.is_bridge:
                device_files.below(host, function.sysfs)
            if sriov.capacity(function):
                sriov.virtual_device(function)
    # Any class, as a list of its first digits.
    yield Group(pci=tuple(PciSelector(class_id=prefix) for prefix in {each.class_id[:2] for each in functions}))


def _others(host: Host) -> Iterator[Group]:
    # A card that a selector names is looked at more closely.
    cards = filter(None, (host.link(f"{card}/device") for card in host.glob("/sys/class/drm/*")))
    yield Group(gpu=(GpuSelector(), *(GpuSelector(address=address) for address in dict.fromkeys(cards))))
    yield Group(mdev=tuple({MdevSelector(vgpu.type.id) for vgpu in vgpus.survey(host).vgpus} or [MdevSelector("none")]))
    yield Group(cpus=CpuSelector(list=format_cpus(cpu_topology.online(host))))


class _Tracer(Reader):
    """Shows only /dev and /sys, as a recording will."""

    def __init__(self, root: str) -> None:
        self._prefix = os.path.abspath(root).rstrip("/")
        self._folders: set[str] = set()
        self._contents: dict[str, Entry] = {}

    def status(self, path: str) -> os.stat_result:
        return super().status(self._real(path))

    def target(self, path: str) -> str | None:
        return super().target(self._real(path))

    def entries(self, path: str) -> dict[str, bool]:
        real = self._real(path)
        self._folders.add(host_path(path))
        return super().entries(real)

    def read(self, path: str, status: os.stat_result, timeout: float, constant: bool) -> bytes:
        try:
            content = super().read(self._real(path), status, timeout, constant)
        except OSError as error:
            self._contents[host_path(path)] = Entry(errno=error.errno or errno.ETIMEDOUT)
            raise
        self._contents[host_path(path)] = Entry(text=content.decode(errors="backslashreplace"))
        return content

    def recording(self) -> Recording:
        """All that is in each folder in which something was looked up."""
        entries: dict[str, Entry] = {}
        pending = list(ROOTS)
        while pending:
            try:
                entry = self._entry(path := pending.pop())
            except FileNotFoundError:  # It has gone since.
                continue
            except OSError as error:
                entry = Entry("unknown", errno=error.errno or errno.EIO)
            if entry.type == "folder" and path in self._folders:
                try:
                    pending += [f"{path}/{name}" for name in super().entries(self._prefix + path)]
                    entry = replace(entry, listed=True)
                except OSError as error:
                    entry = replace(entry, errno=error.errno or errno.EIO)
            entries[_text(path)] = entry
        return entries

    def _real(self, path: str) -> str:
        path = host_path(path)
        if path != "/" and (path[:5].rstrip("/") not in ROOTS or posixpath.dirname(path).startswith(_PRIVATE)):
            raise FileNotFoundError(errno.ENOENT, "")
        self._folders.add(posixpath.dirname(path))
        return self._prefix + path

    def _entry(self, path: str) -> Entry:
        status = os.lstat(self._prefix + path)
        kind = next((name for name, bits in TYPES.items() if bits == stat.S_IFMT(status.st_mode)), "other")
        if kind == "link":
            return Entry("link", target=_text(os.readlink(self._prefix + path)))
        entry = replace(self._contents.get(path, Entry()), type=kind)
        if not path.startswith("/dev"):
            return entry
        return replace(
            entry, mode=stat.S_IMODE(status.st_mode), uid=status.st_uid, gid=status.st_gid, rdev=status.st_rdev
        )


def _text(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")
