"""The links that the kubelet is given in place of a USB device's files.

The kubelet replays Allocate's answer for as long as the pod lives, but a runtime follows a link each time that it
creates a container. Each link leads to its holder's own device, or does not exist.

A link's name follows from the share and the file's place among the device's files. So an agent that has lost its state
still finds the links that the kubelet remembers.
"""

import hashlib
import logging
import os
import shutil
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from plugin.agent.allocator import Allocator
from plugin.evaluation.verdict import ShareKey
from plugin.host import blocking

log = logging.getLogger(__name__)

_FOLDER = "links"
_WRITE_SECONDS = 1

Targets = dict[str, str]
"""By a link's name, the file's path on the host."""


class Links:
    """One folder for each share."""

    def __init__(self, state_dir: Path, host_state_dir: Path, host_root: str, allocator: Allocator) -> None:
        self._folder, self._host_folder = state_dir / _FOLDER, host_state_dir / _FOLDER
        self._host_root, self._allocator = host_root.rstrip("/"), allocator
        self._written: dict[str, Targets | None] = dict.fromkeys(path.name for path in self._folder.glob("*"))
        """By folder. None if its content is not known."""
        self._error = ""
        self._lock = threading.Lock()

    def can_be_written(self) -> bool:
        def probe() -> None:
            (self._folder / "probe").mkdir(parents=True, exist_ok=True)
            (self._folder / "probe").rmdir()

        with self._lock:
            return self._attempt(probe)

    def paths(self, resource: str, shares: Iterable[str]) -> dict[str, str]:
        """By a file's path on the host, where the runtime finds its link."""
        grants = self._allocator.memory.grants[resource]
        return {
            file.host: str(self._host_folder / _name((resource, share)) / str(index))
            for share in shares
            for index, file in enumerate(grants[share].device.files)
            if grants[share].linked and file.is_usb
        }

    def are_current(self, share: ShareKey) -> bool:
        """True also of a share that has none."""
        with self._lock:
            return _name(share) not in self._written or self._written[_name(share)] == self._targets(share)

    def update(self, held: Iterable[ShareKey] | None = None) -> None:
        """Points each link at what its share's next container is to get.

        Given the shares that are `held`, it also removes the folders of those that are neither held nor granted.
        """
        with self._lock:
            grants = self._allocator.memory.grants
            shares = {
                _name((resource, share)): (resource, share)
                for resource in grants
                for share, grant in grants[resource].items()
                if grant.linked or (self._written and _name((resource, share)) in self._written)
            }
            for name, share in shares.items():
                self._set(name, self._targets(share))
            if others := self._written.keys() - shares.keys():
                kept = others if held is None else set(map(_name, held))
                for name in others:
                    self._set(name, {} if name in kept else None)

    def _targets(self, share: ShareKey) -> Targets:
        handout, grant = self._allocator.handout(*share), self._allocator.memory.grants.get(share[0], {}).get(share[1])
        if not (grant and handout):
            return {}
        files = enumerate(grant.latest.files)
        return {str(index): file.host for index, file in files if file.is_usb and file in handout.files}

    def _set(self, name: str, wanted: Targets | None) -> None:
        """None removes the folder."""
        if wanted is not None and self._written.get(name) == wanted:
            return
        self._written[name] = None
        if self._attempt(partial(self._write, self._folder / name, wanted)):
            self._written[name] = wanted
            if wanted is None:
                del self._written[name]

    def _attempt(self, write: Callable[[], None]) -> bool:
        try:
            blocking.call(str(self._folder), write, _WRITE_SECONDS)
        except OSError as error:
            if self._error != (reason := error.strerror or str(error)):
                log.warning("cannot write to %s, so devices are not repaired in place: %s", self._folder, reason)
            self._error = reason
            return False
        return True

    def _write(self, folder: Path, wanted: Targets | None) -> None:
        if wanted is None:
            if folder.exists():
                shutil.rmtree(folder)
            return
        folder.mkdir(parents=True, exist_ok=True)
        for name in set(os.listdir(folder)) - wanted.keys():
            (folder / name).unlink()
        for name, path in wanted.items():
            (folder / "new").symlink_to(self._host_root + path)
            (folder / "new").replace(folder / name)


def _name(share: ShareKey) -> str:
    return hashlib.sha256(" ".join(share).encode()).hexdigest()[:16]
