"""Says when a scan may come out differently, from kernel uevents and inotify. In between it sleeps.

Either source may be unavailable. That costs a warning and some speed, since the periodic scan still finds all.
"""

import logging
import selectors
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from inotify_simple import INotify, flags

log = logging.getLogger(__name__)

_NETLINK_KOBJECT_UEVENT = 15
_KERNEL_GROUP = 1
_MAX_UEVENT_BYTES = 8192
# Every pod that starts or stops causes dozens of these.
_CHURN = {b"SUBSYSTEM=" + name for name in (b"net", b"queues", b"bdi", b"cgroup", b"slab")}

_ENTRY_CHANGES = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO | flags.ATTRIB
_CHANGES = _ENTRY_CHANGES | flags.DELETE_SELF | flags.MOVE_SELF | flags.ONLYDIR


class HotplugWatcher:
    """The callbacks are called on this class's thread, and must not block."""

    def __init__(self, on_change: Callable[[], None], on_removal: Callable[[set[str]], None] = lambda _: None) -> None:
        """`on_removal` gets the names, without their folders, of files that have gone. `on_change` follows it."""
        self._on_change = on_change
        self._watches: set[int] = set()
        self._failed: set[str] = set()
        self._selector = selectors.DefaultSelector()
        self._stop, stopped = socket.socketpair()
        self._selector.register(stopped, selectors.EVENT_READ)
        self._sources = [stopped]
        self._inotify = None
        try:
            self._inotify = INotify(nonblocking=True)
            self._selector.register(self._inotify, selectors.EVENT_READ, partial(_files_changed, on_removal))
        except OSError as error:
            log.warning("cannot watch files: raise fs.inotify.max_user_instances", extra={"error": str(error)})
        try:
            self._sources.append(uevents := _open_uevents())
            self._selector.register(uevents, selectors.EVENT_READ, _hardware_changed)
        except OSError as error:
            log.warning(
                "Cannot hear the kernel's uevents, so some changes are noticed late", extra={"error": str(error)}
            )
        self._thread = threading.Thread(target=self._run, name="triggers", daemon=True)
        self._thread.start()

    def watch(self, folders: Iterable[str]) -> bool:
        """Watches these and no others. True if one is new: it may have changed since the scan, so scan again."""
        if self._inotify is None:
            return False
        watches, errors = set(), {}
        for folder in folders:
            # The kernel answers with the old watch, unless the folder has been replaced under the same name.
            try:
                watches.add(self._inotify.add_watch(folder, _CHANGES))
            except OSError as error:
                errors[folder] = error
        for watch in self._watches - watches:
            with suppress(OSError):  # It went with its folder.
                self._inotify.rm_watch(watch)
        fresh = [errors[folder] for folder in errors.keys() - self._failed]
        if refused := [error for error in fresh if not isinstance(error, FileNotFoundError | NotADirectoryError)]:
            log.warning("cannot watch some folders: see fs.inotify.max_user_watches", extra={"error": str(refused[0])})
        is_new = bool(watches - self._watches or fresh)
        self._watches, self._failed = watches, set(errors)
        return is_new

    def close(self) -> None:
        self._stop.close()
        self._thread.join()
        self._selector.close()
        for source in self._sources:
            source.close()
        if self._inotify is not None:
            self._inotify.close()
            self._inotify = None

    def _run(self) -> None:
        while True:
            ready = [key for key, _ in self._selector.select()]
            if any(key.data is None for key in ready):
                return
            changes = [key.data(key.fileobj) for key in ready]
            if any(changes):
                self._on_change()


def _open_uevents() -> socket.socket:
    uevents = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_KOBJECT_UEVENT)
    try:
        uevents.bind((0, _KERNEL_GROUP))
    except OSError:
        uevents.close()
        raise
    return uevents


def _hardware_changed(uevents: socket.socket) -> bool:
    try:
        return _CHURN.isdisjoint(uevents.recv(_MAX_UEVENT_BYTES).split(b"\0"))
    except OSError:  # The queue overflowed, and anything may have been in it.
        return True


def _files_changed(on_removal: Callable[[set[str]], None], inotify: INotify) -> bool:
    events = inotify.read(timeout=0)
    if removed := {event.name for event in events if event.mask in (flags.DELETE, flags.MOVED_FROM)}:
        on_removal(removed)
    return any(event.mask != flags.IGNORED for event in events)
