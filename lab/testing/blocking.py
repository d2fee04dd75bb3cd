"""Makes a file block whoever opens it, as the sysfs file of a hung driver does. It needs root."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.commands import LabError

_FAN_CLOEXEC, _FAN_CLASS_CONTENT, _FAN_MARK_ADD, _FAN_OPEN_PERM, _AT_FDCWD = 0x1, 0x4, 0x1, 0x10000, -100


@contextmanager
def blocked(path: Path) -> Iterator[None]:
    """The kernel asks this process to permit each open, and gets no answer until the block ends. Then all go ahead."""
    libc = ctypes.CDLL(None, use_errno=True)
    listener = _checked(libc.fanotify_init(_FAN_CLOEXEC | _FAN_CLASS_CONTENT, os.O_RDONLY), path)
    try:
        mask = ctypes.c_uint64(_FAN_OPEN_PERM)
        _checked(libc.fanotify_mark(listener, _FAN_MARK_ADD, mask, _AT_FDCWD, os.fsencode(path)), path)
        os.utime(path)  # Or an agent that has read it once may never open it again.
        yield
    finally:
        os.close(listener)


def _checked(result: int, path: Path) -> int:
    if result < 0:
        raise LabError(f"cannot block {path} with fanotify: {os.strerror(ctypes.get_errno())}")
    return result
