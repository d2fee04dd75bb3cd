"""Takes a tree from one layout to another. A reader sees each file whole, and nothing outside the root is touched."""

import os
import posixpath
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from core.errors import UserError
from fakedev.layout import Entry, Folder, Link, Node, Text

# The kernel keeps these when the last device in them has gone.
_LASTING = re.compile(r"/(dev|sys)|/dev/bus/usb|/sys/class/[^/]+|/sys/bus/[^/]+/(devices|drivers/[^/]+)")


def check(entries: Mapping[str, Entry]) -> None:
    for path in (*entries, *(entry.target for entry in entries.values() if isinstance(entry, Link))):
        if not path.startswith(("/dev/", "/sys/")) or posixpath.normpath(path) != path or "\0" in path:
            raise UserError(f"{path!r} is not a plain path under /dev or /sys: write it without . or ..")
    for folder, path in {posixpath.dirname(path): path for path in entries}.items():
        while folder != "/":
            if not isinstance(entries.get(folder), Folder | None):
                raise UserError(f"{path} lies inside {folder}, which is not a folder: change one")
            folder = posixpath.dirname(folder)


def change(root: Path, old: Mapping[str, Entry], new: Mapping[str, Entry], nodes: bool) -> None:
    for path, entry in reversed(list(old.items())):
        if type(new.get(path)) is not type(entry):
            _remove(root, path, new)
    for path, entry in new.items():
        if old.get(path) != entry:
            _write(root, entry, nodes)


def may_make_nodes(root: Path) -> bool:
    trial = root / "sys/.draft"
    try:
        trial.unlink(missing_ok=True)
        _make_node(trial, Node("", 0o600), real=True)
    except PermissionError:
        return False
    trial.unlink()
    return True


def _remove(root: Path, path: str, keep: Mapping[str, Entry]) -> None:
    place = _place(root, path)
    if place.is_symlink() or not place.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            place.unlink()
        path = posixpath.dirname(path)
    with suppress(OSError):  # The first folder that is still in use ends it.
        while not _LASTING.fullmatch(path) and path not in keep:
            (root / path[1:]).rmdir()
            path = posixpath.dirname(path)


def _write(root: Path, entry: Entry, nodes: bool) -> None:
    place = _place(root, entry.path)
    place.parent.mkdir(parents=True, exist_ok=True)
    match entry:
        case Folder():
            place.mkdir(exist_ok=True)
        case Text():
            draft = root / "sys/.draft"
            draft.write_bytes(entry.content.encode(errors="surrogateescape") + b"\n")
            draft.replace(place)
        case Link():
            place.unlink(missing_ok=True)
            place.symlink_to(posixpath.relpath(entry.target, posixpath.dirname(entry.path)))
        case Node():
            place.unlink(missing_ok=True)
            _make_node(place, entry, nodes)


def _make_node(place: Path, node: Node, real: bool) -> None:
    if real:
        os.mknod(place, stat.S_IFCHR | node.mode, os.makedev(*node.number))
    else:
        place.touch(node.mode)
    place.chmod(node.mode)


def _place(root: Path, path: str) -> Path:
    """Refuses to pass through a link, which could lead anywhere."""
    folder = posixpath.dirname(path)
    while folder != "/":
        if os.path.islink(f"{root}{folder}"):
            raise UserError(f"{path} lies behind the link {folder}: give its real path")
        folder = posixpath.dirname(folder)
    return root / path[1:]
