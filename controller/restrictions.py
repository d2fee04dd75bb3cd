"""How far each pool's `namespaceSelector` holds. The access reconciler finds it out, for the pool's status."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from core.kube.meta import LabelSelector


@dataclass(frozen=True)
class Restriction:
    selector: LabelSelector
    error: str = ""
    """Why the API server does not enforce it."""
    outsiders: tuple[str, ...] = ()
    """The pods that hold a device, and whose namespace it does not select."""


class Restrictions:
    def __init__(self) -> None:
        self.by_pool: Mapping[str, Restriction] = {}
        self._listeners: list[Callable[[], None]] = []

    def subscribe(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def update(self, by_pool: Mapping[str, Restriction]) -> None:
        if by_pool != self.by_pool:
            self.by_pool = by_pool
            for listener in self._listeners:
                listener()
