"""The agent's state file. Later releases must be able to read what this one wrote."""

import logging
from collections.abc import Callable
from pathlib import Path

import msgspec

from core.kube.meta import Struct
from core.kube.workqueue import Queue
from plugin.evaluation.memory import Memory
from plugin.host import blocking
from plugin.host.state_file import StateFile
from plugin.model.desired_state import DesiredState
from plugin.model.holdings import Holding

log = logging.getLogger(__name__)

FILE_NAME = "state.json"
VERSION = 1
_SAVE_SECONDS = 5


class State(Struct, frozen=True):
    version: int
    boot_id: str = ""
    desired: DesiredState | None = msgspec.field(default=None, name="orders")
    holdings: tuple[Holding, ...] = ()
    memory: Memory = Memory()
    held_resources: frozenset[str] = frozenset()
    """The agent's own resources that are held through the device plugin API, whether or not they still have a pool."""


class StateStore:
    """Saves on a thread of its own, so that a slow disk delays neither a scan nor Allocate."""

    def __init__(self, folder: Path | None, present_state: Callable[[], State]) -> None:
        self._file, self._present_state = StateFile(folder, FILE_NAME, State), present_state
        self._queue = Queue("save", self.save)

    def load(self, boot_id: str) -> State:
        stored = self._file.load() or State(VERSION)
        rebooted = stored.boot_id != boot_id
        return msgspec.structs.replace(stored, memory=stored.memory.after_reboot()) if rebooted else stored

    def start(self, may_act: Callable[[], bool]) -> None:
        self._queue.start(may_act)

    def save_soon(self) -> None:
        """Encoding a large state holds up every thread, so an answer that is on its way to the kubelet goes first."""
        self._queue.add(after=0.005)

    def save(self, _: str = "") -> None:
        try:
            blocking.call(FILE_NAME, lambda: self._file.save(self._present_state()), _SAVE_SECONDS)
        except OSError as error:
            log.warning("cannot save the state, so a restart would forget it: %s", error)
