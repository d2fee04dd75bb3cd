"""Which devices `devwarden devices` is asked for."""

from collections.abc import Iterable
from dataclasses import dataclass

from cli.inventory.devices import DeviceRow, absent_devices, list_devices
from cli.inventory.drivers import other_drivers_devices
from cli.inventory.snapshot import Snapshot


@dataclass(frozen=True)
class Filter:
    """Every field that is given must match."""

    resource: str | None = None
    node: str | None = None
    namespace: str | None = None
    health: tuple[str, ...] = ()
    held: bool | None = None

    def apply(self, snapshot: Snapshot) -> list[DeviceRow]:
        names = [name for name in snapshot.reports if self.node in (None, name)]
        ours = *list_devices(snapshot, names), *absent_devices(snapshot, names)
        return self.among((*ours, *other_drivers_devices(snapshot)))

    def among(self, rows: Iterable[DeviceRow]) -> list[DeviceRow]:
        return [
            row
            for row in rows
            if self.node in (None, row.node)
            and self.resource in (None, row.resource)
            and (not self.health or row.health in self.health)
            and self.held in (None, bool(row.holders) or row.withheld)
            and self.namespace in (None, *(holder.namespace for holder in row.holders))
        ]
