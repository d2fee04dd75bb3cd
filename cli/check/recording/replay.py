"""Lets discovery read a recording as it would a host.

Nothing is unpacked, and no path or link in a recording reaches this machine's files. What was not recorded cannot be
read, and is never taken for absent.
"""

import errno
import os
import posixpath
import signal
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from cli.check.recording.format import Entry, Recording
from core.errors import UserError
from plugin.host.attributes import Reader
from plugin.host.hardware import Host

NOWHERE = os.devnull
"""The root of a recorded host. No file can be below it, so code that goes around the Reader finds none."""
MAX_SECONDS = 30
TYPES = {
    "file": stat.S_IFREG,
    "folder": stat.S_IFDIR,
    "link": stat.S_IFLNK,
    "char": stat.S_IFCHR,
    "block": stat.S_IFBLK,
}

# Links that run in circles make a glob's matches multiply, which would fill the memory long before the time is up.
_MAX_NAMES = 1_000_000
_ROOT = Entry("folder", listed=True)


class _OverLimit(BaseException):
    """No Exception, since discovery carries on after one of those."""


@contextmanager
def replaying(recording: Recording, source: str) -> Iterator[Host]:
    """The block is ended with a UserError if the recording makes it take too long."""

    def stop(*_: object) -> None:
        raise _OverLimit

    previous = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS)
    try:
        yield Host(NOWHERE, reader=_Replay(recording))
    except _OverLimit:
        limits = f"{MAX_SECONDS} s of CPU time or {_MAX_NAMES:,} listed names"
        raise UserError(f"{source}: searching it goes over the limit of {limits}: look for links in a circle") from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def host_path(path: str) -> str:
    """For a path that a Host whose root is NOWHERE gives its Reader."""
    return path.removeprefix(NOWHERE) or "/"


class _Replay(Reader):
    def __init__(self, recording: Recording) -> None:
        self._recording = {**recording, "/": _ROOT}
        self._names_left = _MAX_NAMES
        self._children: dict[str, dict[str, bool]] = defaultdict(dict)
        for path in sorted(recording):
            folder, name = posixpath.split(path)
            self._children[folder][name] = recording[path].type == "folder"

    def status(self, path: str) -> os.stat_result:
        entry = self._entry(host_path(path))
        mode = TYPES.get(entry.type, stat.S_IFIFO) | entry.mode
        return os.stat_result((mode, 0, 0, 1, entry.uid, entry.gid, 0, 0, 0, 0), {"st_rdev": entry.rdev})

    def target(self, path: str) -> str | None:
        return self._entry(host_path(path)).target or None

    def entries(self, path: str) -> dict[str, bool]:
        if not (entry := self._entry(host_path(path))).listed:
            raise _unknown(entry)
        children = self._children[host_path(path)]
        self._names_left -= len(children)
        if self._names_left < 0:
            raise _OverLimit
        return dict(children)

    def read(self, path: str, status: os.stat_result, timeout: float, constant: bool) -> bytes:
        if (entry := self._entry(host_path(path))).text is None:
            raise _unknown(entry)
        return entry.text.encode()

    def _entry(self, path: str) -> Entry:
        if entry := self._recording.get(path):
            if entry.type == "unknown":
                raise _unknown(entry)
            return entry
        folder = self._entry(posixpath.dirname(path))
        raise FileNotFoundError(errno.ENOENT, "") if folder.listed or folder.type != "folder" else _unknown(folder)


def _unknown(entry: Entry) -> OSError:
    if entry.errno:
        return OSError(entry.errno, os.strerror(entry.errno))
    return OSError(errno.ENODATA, "it is not in the recording")
