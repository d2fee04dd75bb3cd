"""Whether a launcher can open its USB devices. virt-handler hands it VFIO's files, and no others."""

import stat
from collections.abc import Iterator

from controller.reconcilers.virtual_machines.assignment import held_by
from core.apis.nodedevices import NodeDevices, PathReport
from core.kube.kubevirt import LAUNCHER_USER
from core.kube.pods import Pod

_READ_AND_WRITE = stat.S_IROTH | stat.S_IWOTH


def closed_files(launcher: Pod, report: NodeDevices) -> Iterator[str]:
    """A message for each."""
    for resource, device, _ in held_by(launcher, report):
        for path in device.paths:
            if path.host.startswith("/dev/bus/usb/") and path.mode and path.owner and not _is_open(path):
                yield (
                    f"QEMU runs as user {LAUNCHER_USER}, and cannot open {path.host} of {resource}, which has mode "
                    f"{path.mode} and owner {path.owner}: set `prepare: true` on the pool, and start the VM again"
                )


def _is_open(path: PathReport) -> bool:
    user, group = map(int, path.owner.split(":"))
    shift = 6 if user == LAUNCHER_USER else 3 if group == LAUNCHER_USER else 0
    return (int(path.mode, 8) >> shift) & _READ_AND_WRITE == _READ_AND_WRITE
