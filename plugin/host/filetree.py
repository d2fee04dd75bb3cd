"""Reads a host's `dev` and `sys`, wherever this process finds them.

Paths in and out are the host's own. Links resolve as they would on the host, so none leads out of the root.
What is absent is None or empty rather than an error, since hardware leaves while it is being read. What cannot
be read, or does not answer, is never taken for absent: it raises UnreadableError.
"""

import builtins
import errno
import os
import posixpath
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from core.text.globs import has_wildcard, name_pattern
from plugin.host import blocking
from plugin.host.attributes import GLANCE_SECONDS, PATIENCE_SECONDS, Reader
from plugin.model.errors import UnreadableError

Result = TypeVar("Result")

_MAX_LINKS = 40  # As in the kernel.
# sysfs answers ENODEV for a file whose device is being removed.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENODEV, errno.ENXIO, errno.ENAMETOOLONG)


class FileTree:
    def __init__(self, root: str | os.PathLike[str] = "/", reader: Reader | None = None) -> None:
        # Not resolved: /proc/PID/root leads elsewhere once it has been read as a link.
        self._prefix = os.path.abspath(root).rstrip("/")
        self._reader = reader or Reader()
        self._patience = PATIENCE_SECONDS
        self._directories: set[str] = set()
        self.folders: set[str] = set()
        """The real directories whose content has decided an answer so far."""
        self.unreadable: dict[str, str] = {}
        """By path, the text of each UnreadableError so far."""

    def resolve(self, path: str) -> str | None:
        """The path with every link followed, or None if nothing is there."""
        resolved, complete, _ = self._walk(path)
        return resolved if complete else None

    def real(self, path: str) -> str:
        """Where this process finds the path, or would create it."""
        return self._prefix + self._walk(path)[0]

    def read(self, path: str, *, constant: bool = False) -> str | None:
        """A plain file's text, stripped. A device file or pipe is never opened. A `constant` one may be read once."""
        resolved, _, status = self._walk(path)
        if not (status and stat.S_ISREG(status.st_mode)):
            return None
        content = self._attempt(resolved, lambda real: self._reader.read(real, status, self._patience, constant))
        return None if content is None else decode(content)

    def describe(self, path: str) -> str | None:
        """For a constant that is only shown to people, and so is no reason to hold back its device."""
        with suppress(UnreadableError):
            return self.read(path, constant=True)
        return None

    def stat(self, path: str) -> os.stat_result | None:
        resolved, complete, status = self._walk(path)
        return (status or self._lstat(resolved)) if complete else None

    def target(self, path: str) -> str | None:
        """A link's target as it is written, whether or not that exists."""
        parent, name = posixpath.split(path)
        folder = self._enter(parent)
        return None if folder is None else self._look_up(f"{folder}/{name}", self._reader.target)

    def link(self, path: str) -> str | None:
        """The last component of a link's target, which is how sysfs names a driver or an IOMMU group."""
        target = self.target(path)
        return target and posixpath.basename(target.rstrip("/"))

    def entries(self, path: str) -> dict[str, bool]:
        """The names in a directory, in byte order, each with whether it is a directory itself."""
        folder = self._enter(path)
        entries = {} if folder is None else self._look_up(folder, self._reader.entries) or {}
        self._directories.update([f"{folder}/{name}" for name, is_folder in entries.items() if is_folder])
        return entries

    def list(self, path: str) -> builtins.list[str]:
        """The names in a directory, in byte order."""
        return [*self.entries(path)]

    def subfolders(self, path: str) -> builtins.list[str]:
        """The names of the directories in one. Links are left out, since those of sysfs run in circles."""
        return [name for name, is_folder in self.entries(path).items() if is_folder]

    def glob(self, pattern: str) -> builtins.list[str]:
        """The matches of a Go glob, in byte order and unresolved. Dangling links are among them."""
        matches = [""]
        for component in filter(None, posixpath.normpath(pattern).split("/")):
            matches = [f"{parent}/{name}" for parent in matches for name in self._matching(parent, component)]
        return sorted((match or "/" for match in matches if self.resolve(match) or self.target(match)), key=os.fsencode)

    def _matching(self, parent: str, component: str) -> builtins.list[str]:
        if not has_wildcard(component):
            return [component]
        return [name for name in self.list(parent) if name_pattern(component).fullmatch(name)]

    def _enter(self, path: str) -> str | None:
        """Resolves a directory whose content is about to matter. The root is the empty string."""
        resolved = self.resolve(path)
        if resolved != "/" and resolved not in self._directories:
            return None
        self._note(folder := resolved.rstrip("/"))
        return folder

    def _walk(self, path: str) -> tuple[str, bool, os.stat_result | None]:
        """Follows the path as far as it exists. Says whether that was to the end, and gives a file's status there."""
        parent, _, name = path.rpartition("/")
        if path in self._directories:
            self._note(parent)
            return path, True, None
        here, pending = (parent, [name]) if parent in self._directories else ("", path.split("/")[::-1])
        links = 0
        while pending:
            name = pending.pop()
            if name in ("", "."):
                continue
            step = here.rpartition("/")[0] if name == ".." else f"{here}/{name}"
            if name == ".." or step in self._directories:
                here = step
                continue
            status = self._lstat(step)
            if status and stat.S_ISDIR(status.st_mode):
                self._directories.add(here := step)
                continue
            self._note(here)
            is_link = status is not None and stat.S_ISLNK(status.st_mode)
            if is_link and links < _MAX_LINKS and (target := self._look_up(step, self._reader.target)):
                links += 1
                pending += target.split("/")[::-1]
                here = "" if target.startswith("/") else here
            elif status and not is_link and not pending:
                return step, True, status
            else:
                return "/".join([step, *(rest for rest in pending[::-1] if rest != "..")]), False, None
        self._note(here.rpartition("/")[0])
        return here or "/", True, None

    def _note(self, folder: str) -> None:
        self.folders.add(self._prefix + folder or "/")

    def _lstat(self, resolved: str) -> os.stat_result | None:
        return self._look_up(resolved, self._reader.status)

    def _look_up(self, resolved: str, function: Callable[[str], Result]) -> Result | None:
        """The kernel has the names in /dev and /sys in memory. Elsewhere they may be on a server that is down."""
        if f"{resolved}/".startswith(("/dev/", "/sys/")):
            return self._attempt(resolved, function)
        return self._attempt(resolved, lambda real: blocking.call(real, lambda: function(real), self._patience))

    def _attempt(self, resolved: str, function: Callable[[str], Result]) -> Result | None:
        started = time.monotonic()
        try:
            return function(self._prefix + resolved or "/")
        except ValueError:  # No file has a null byte in its name.
            return None
        except OSError as error:
            if error.errno in _ABSENT:
                return None
            self.unreadable[resolved] = f"{resolved or '/'} cannot be read: {error.strerror or error}"
            raise UnreadableError(self.unreadable[resolved]) from error
        finally:
            if (seconds := time.monotonic() - started) >= GLANCE_SECONDS:
                self._patience = max(GLANCE_SECONDS, self._patience - seconds)


def decode(content: bytes) -> str:
    """Bytes that are not UTF-8 become escapes, so two odd serial numbers stay different."""
    return content.decode(errors="backslashreplace").strip()
