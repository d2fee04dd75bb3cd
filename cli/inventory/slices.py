"""What DRA drivers publish, and which claims hold it, as the scheduler sees them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from core.kube.resource_api import ResourceClaim, ResourceSlice, SliceDevice
from core.names import DRA_DRIVER

DeviceKey = tuple[str, str, str]
"""The driver, the driver's pool and the device's name."""


@dataclass(frozen=True)
class Published:
    driver: str
    pool: str
    node: str
    """Empty for a device that several nodes can reach."""
    device: SliceDevice
    complete: bool = True
    """All the slices of its pool are there."""

    @property
    def key(self) -> DeviceKey:
        return self.driver, self.pool, self.device.name

    @property
    def id(self) -> str:
        """Another driver's names are unique only within a pool, and most drivers name the pool after the node."""
        if self.driver == DRA_DRIVER and (ours := self.device.attributes.get("id")):
            return str(ours.value)
        return self.device.name if self.pool == self.node else f"{self.pool}/{self.device.name}"

    @property
    def taints(self) -> list[str]:
        """Those that keep new claims off it."""
        taints = (taint for taint in self.device.taints if taint.effect in ("NoSchedule", "NoExecute"))
        return [f"{taint.key}{taint.value and f'={taint.value}'}:{taint.effect}" for taint in taints]

    def attribute(self, qualified: str) -> str | int | bool | None:
        domain, _, name = qualified.rpartition("/")
        found = self.device.attributes.get(qualified) or (domain == self.driver and self.device.attributes.get(name))
        return found.value if found else None


def published_by_node(slices: Iterable[ResourceSlice]) -> dict[str, list[Published]]:
    """A driver replaces a pool's slices one by one, and only those of the highest generation count."""
    specs = [each.spec for each in sorted(slices, key=lambda each: each.metadata.name)]
    highest: dict[tuple[str, str], int] = {}
    for spec in specs:
        highest[spec.driver, spec.pool.name] = max(spec.pool.generation, highest.get((spec.driver, spec.pool.name), 0))
    current = [spec for spec in specs if spec.pool.generation >= highest[spec.driver, spec.pool.name]]
    present = Counter((spec.driver, spec.pool.name) for spec in current)
    by_node = defaultdict(list)
    for spec in current:
        complete = present[spec.driver, spec.pool.name] >= spec.pool.resource_slice_count
        for device in spec.devices:
            node = spec.node_name or device.node_name
            by_node[node].append(Published(spec.driver, spec.pool.name, node, device, complete))
    return dict(by_node)


def claims_by_device(claims: Iterable[ResourceClaim]) -> dict[DeviceKey, list[ResourceClaim]]:
    holding = defaultdict(list)
    for claim in sorted(claims, key=lambda claim: claim.metadata.key):
        for key in {(each.driver, each.pool, each.device) for each in claim.allocated if not each.admin_access}:
            holding[key].append(claim)
    return dict(holding)
