"""What the agent has created since the node booted. This is a stored format.

It has a file of its own, because release 0.1 discards a whole undo log that has an entry which it does not know.
"""

import threading

from core.kube.meta import Struct
from core.text.phrases import counted
from plugin.features.interface import FeatureContext
from plugin.features.undo_log import UndoLog

FILE_NAME = "created.json"


class VirtualFunctions(Struct, frozen=True, tag="sriov"):
    """All those of one card. The kernel makes and removes them only together."""

    resource: str
    card: str
    asked: int
    made: int
    """A driver may make fewer than it is asked for."""
    driverless: bool = False
    """The host's drivers are kept from them, by turning `sriov_drivers_autoprobe` off."""

    def __str__(self) -> str:
        return f"{counted(self.made, 'virtual function')} of {self.card}"


class Vgpu(Struct, frozen=True, tag="vgpu"):
    resource: str
    card: str
    parent: str
    """The card, or the virtual function that it lives at."""
    type_id: str
    uuid: str = ""
    """Empty if the virtual function itself is the vGPU."""
    index: int = 0

    def __str__(self) -> str:
        return f"the vGPU {self.uuid or self.parent}"


Record = VirtualFunctions | Vgpu


def key_of(record: Record) -> str:
    return f"{record.card}/sriov" if isinstance(record, VirtualFunctions) else record.uuid or record.parent


class Records(UndoLog[Record]):
    def __init__(self, context: FeatureContext) -> None:
        super().__init__(context, FILE_NAME, "created", Record)
        self._lock = threading.Lock()
        """The step of a card whose driver hangs may end at any time."""

    def add(self, record: Record) -> None:
        """Raises OSError."""
        with self._lock:
            self.save({**self.entries, key_of(record): record})

    def forget(self, record: Record) -> None:
        with self._lock:
            self.save({key: each for key, each in self.entries.items() if key != key_of(record)})
