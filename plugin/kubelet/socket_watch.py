"""Tells tasks on the agent's event loop when a socket comes or goes, so that they need not keep looking."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inotify_simple import INotify, flags

from plugin.kubelet.event_loop import Wakeup, event_loop

_CHANGES = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF


class SocketWatch:
    """One for all the sockets of a folder, since a user may have only 128 inotify instances."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._inotify: INotify | None = None
        self._waiting: list[tuple[str, Wakeup]] = []

    @contextmanager
    def waking(self, wakeup: Wakeup, *sockets: Path) -> Iterator[bool]:
        """Gives False if the folder cannot be watched."""
        waiting = [(socket.name, wakeup) for socket in sockets]
        self._waiting += waiting
        try:
            yield self._watch()
        finally:
            for each in waiting:
                self._waiting.remove(each)

    def close(self) -> None:
        """From any thread."""
        event_loop().call_soon_threadsafe(self._close)

    def _watch(self) -> bool:
        with suppress(OSError):
            if self._inotify is None:
                self._inotify = INotify(nonblocking=True)
                event_loop().add_reader(self._inotify, self._read, self._inotify)
            # Each time, since the folder may have been replaced.
            self._inotify.add_watch(self.folder, _CHANGES)
            return True
        return False

    def _read(self, inotify: INotify) -> None:
        # An event without a name is about the folder itself, or says that some were lost.
        names = {event.name for event in inotify.read(timeout=0)}
        for name, wakeup in self._waiting:
            if name in names or "" in names:
                wakeup.set()

    def _close(self) -> None:
        if self._inotify is not None:
            event_loop().remove_reader(self._inotify)
            self._inotify.close()
            self._inotify = None
