"""Whether any node has the devices for a request, going by the slices and claims that the scheduler goes by."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from core.catalog.pools import Pool
from core.dra import selectors
from core.dra.names import slice_pool
from core.kube.resource_api import ResourceSlice, SliceDevice
from core.names import DRA_DRIVER

Share = tuple[str, str]
"""The names of its pool and its device, as in a slice."""


@dataclass(frozen=True)
class Shortage:
    kind: str
    """It stays the same while only the numbers change."""
    message: str


class Supply:
    """The shares of one pool that some selectors choose."""

    def __init__(self, pool: Pool, expressions: tuple[str, ...], slices: Iterable[ResourceSlice]) -> None:
        self._pool, self._selects = pool, bool(expressions)
        self._mistake = ""
        self._offered: dict[Share, SliceDevice] = {
            (each.spec.pool.name, device.name): device
            for each in slices
            if each.spec.pool.name == slice_pool(each.spec.node_name, pool.resource)
            for device in each.spec.devices
        }
        try:
            # A claim that someone wrote has not been through the webhook. The check also bounds the cost.
            for expression in expressions:
                selectors.check(expression, pool.spec)
            self._matching = [
                share
                for share, device in self._offered.items()
                if all(selectors.evaluate(expression, DRA_DRIVER, device) for expression in expressions)
            ]
        except selectors.SelectorError as error:
            self._matching, self._mistake = [], str(error)

    def shortage(self, count: int, held: set[Share]) -> Shortage | None:
        """None if some node has enough, and so the pod waits for something else."""
        free = Counter(share[0] for share in self._matching if share not in held)
        if max(free.values(), default=0) >= count:
            return None
        wants = f"The pod waits for {count} {self._pool.resource}"
        if self._mistake:
            return Shortage("mistake", f"{wants}, and its selector may be wrong: {self._mistake}")
        if not self._offered:
            return Shortage("absent", f"{wants}, and no node has one in service")
        supply = f"{len(self._offered)} in service"
        if not self._matching:
            return Shortage("unmatched", f"{wants}: its selector matches none of the {supply}")
        if self._selects:
            supply = f"{len(self._matching)} that its selector matches, among {supply}"
        if not free:
            return Shortage("held", f"{wants}: other claims hold all of the {supply}")
        return Shortage("scattered", f"{wants} on one node: no node has over {max(free.values())} free of the {supply}")
