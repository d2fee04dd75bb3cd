"""Reads the content of a host's files. In sysfs that is a call into a driver, which may take seconds or for ever."""

import errno
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from plugin.host import blocking

PATIENCE_SECONDS = 1.0
"""How long one scan waits in all for files that are slow."""
GLANCE_SECONDS = 0.05
"""How long it still waits for each file after that, and for one that is known to be slow."""
_STUCK_SECONDS = 10.0
_MAX_BYTES = 64 * 1024  # A sysfs attribute is at most a page, and no page is larger.


class Reader:
    """All that a FileTree asks of the file system, so that a recording can stand in. Each method raises OSError."""

    def status(self, path: str) -> os.stat_result:
        return os.lstat(path)

    def target(self, path: str) -> str | None:
        """None if it is no link."""
        try:
            return os.readlink(path)
        except OSError as error:
            if error.errno == errno.EINVAL:
                return None
            raise

    def entries(self, path: str) -> dict[str, bool]:
        """A directory's names in byte order, each with whether it is a directory itself."""
        with os.scandir(path) as entries:
            found = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        return {name: found[name] for name in sorted(found, key=None if "".join(found).isascii() else os.fsencode)}

    def read(self, path: str, status: os.stat_result, timeout: float, constant: bool) -> bytes:
        """Raises OSError, which includes TimeoutError. A `constant` file never changes while it exists."""
        return blocking.call(path, lambda: _load(path), timeout)


@dataclass(frozen=True)
class _Answer:
    version: tuple[int, int]
    """Tells the file from that of the next device in the same place."""
    content: bytes
    slow: bool


class CachingReader(Reader):
    """For repeated scans. It reads a constant file once, and lets a file's last answer stand in while it is awaited."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        """`on_change` is called from any thread when an answer comes late and is news. It must not block."""
        self._on_change = on_change
        self._answers: dict[str, _Answer] = {}
        self._asked: set[str] = set()

    def forget_unused(self) -> None:
        """Drops the files that have not been asked for since the last call. Many a device has a new path each time."""
        asked, self._asked = self._asked, set()
        for path in self._answers.keys() - asked:
            self._answers.pop(path, None)

    def read(self, path: str, status: os.stat_result, timeout: float, constant: bool) -> bytes:
        self._asked.add(path)
        version, last = (status.st_ino, status.st_ctime_ns), self._answers.get(path)
        if last and last.version != version:
            last = None
        if last and constant:
            return last.content
        timeout, started = GLANCE_SECONDS if last and last.slow else timeout, time.monotonic()

        def load() -> bytes:
            content = None
            try:
                content = _load(path)
                return content
            finally:
                seconds = time.monotonic() - started
                if content is None:
                    self._answers.pop(path, None)
                else:
                    self._answers[path] = _Answer(version, content, seconds >= GLANCE_SECONDS)
                if seconds >= timeout and content != (last and last.content):
                    self._on_change()

        try:
            return blocking.call(path, load, timeout)
        except TimeoutError:
            waited = blocking.seconds_blocked(path)
            if last and waited is not None and waited < (_STUCK_SECONDS if last.slow else PATIENCE_SECONDS):
                return last.content
            raise


def _load(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(_MAX_BYTES)
