"""What tells one disk or SCSI device from another that has taken its place under the same name."""

import errno
import posixpath
import re

from plugin.host.filetree import FileTree
from plugin.model.errors import UnreadableError

# As NVMe, SCSI and SATA, MMC and virtio each have it.
_SERIALS = ("wwid", "device/wwid", "device/cid", "serial")


def is_disk(sysfs: str) -> bool:
    """Whether the folder is that of a block device. An NVMe namespace lies directly in its controller's."""
    return bool(re.search(r"/(block/[^/]+|nvme\d+n\d+)(/[^/]+)?$", sysfs))


def has_serial(sysfs: str) -> bool:
    """Whether the folder is that of a disk, or of another SCSI device such as a tape drive or its changer."""
    return is_disk(sysfs) or bool(re.search(r"/scsi_(generic|tape|changer)/[^/]+$", sysfs))


def partition_number(sysfs: str) -> str:
    """Empty unless the folder is a partition's, which lies in its disk's and is named after it."""
    match = re.search(r"/([^/]+)/\1p?(\d+)$", sysfs)
    return match[2] if match and is_disk(posixpath.dirname(sysfs)) else ""


def serial(tree: FileTree, sysfs: str) -> str:
    """Of such a device, or of the disk that it is a partition of. Empty if the kernel has none."""
    disk = posixpath.dirname(sysfs) if partition_number(sysfs) else sysfs
    return next(filter(None, (_read(tree, f"{disk}/{name}") for name in _SERIALS)), "")


def _read(tree: FileTree, path: str) -> str:
    try:
        return " ".join((tree.read(path, constant=True) or "").split())
    except UnreadableError as error:
        # That is how the kernel says that the disk gave it no usable identifier.
        if not (isinstance(error.__cause__, OSError) and error.__cause__.errno == errno.EINVAL):
            raise
        tree.unreadable.pop(tree.resolve(path) or path, None)
        return ""
