"""What is free. The controller's totals and the command line's are both made here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from core.apis.nodedevices import DeviceReport, NodeDevices, ResourceReport, Summary
from core.kube.meta import Struct
from core.kube.nodes import Node
from core.kube.pods import Pod
from core.scheduling.eligibility import unschedulable_reason
from core.scheduling.fit import NodeState


class Inventory(Struct, frozen=True):
    """One resource on one node. `devices` counts physical devices; the other numbers count shares."""

    node: str
    resource: str
    devices: int
    total: int
    healthy: int
    used: int
    free: int
    reason: str
    """Why nothing is free, if the cause is not that all is used."""
    withheld: int = 0
    """Those of the healthy shares whose device is held through another pool."""
    overlapping: tuple[DeviceReport, ...] = ()
    """The devices that another pool offers too."""


def node_inventory(report: NodeDevices, node: Node, agents: list[Pod], pods: Iterable[Pod]) -> list[Inventory]:
    """`agents` and `pods` are those of this node.

    A share is used from when its pod is bound until it has finished, which is how the scheduler counts.
    The kubelet's record adds what it still holds for a pod that is already gone from the API.
    """
    limits: Counter[str] = Counter()
    claims: Counter[str] = Counter()
    for pod in (pod for pod in pods if not pod.finished):
        claims.update(pod.claimed)
        made = pod.status.extended_resource_claim_status
        mapped = {each.resource_name for each in made.request_mappings} if made else set()
        for name, amount in pod.spec.demand.items():
            (claims if name in mapped else limits)[name] += amount
    state = NodeState.of(node, report.status.boot_id, report.status.resources, agents)
    inventory = []
    for counts in report.status.resources:
        name = counts.resource
        bound, before = (claims[name], limits[name]) if counts.api == "DRA" else (limits[name], claims[name])
        used = bound if state.stale else max(bound, counts.used)
        free, reason = _free(counts, used, state)
        reason = unschedulable_reason(node) or reason
        # What pods hold through the API that the pool has left is withheld in the report, and used to a reader.
        withheld = max(0, counts.withheld - before)
        if not (reason or free) and withheld:
            reason = f"the {name} devices are held through another pool"
        inventory.append(
            Inventory(
                node.metadata.name,
                name,
                devices=len(counts.devices),
                total=counts.total,
                healthy=counts.healthy + counts.withheld,
                used=used + before,
                free=0 if reason else free,
                reason=reason,
                withheld=withheld,
                overlapping=tuple(device for device in counts.devices if device.unit),
            )
        )
    return inventory


def summarize(inventory: Iterable[Inventory], reason: str = "") -> Summary:
    """A device that is in several of the rows counts once."""
    rows = list(inventory)
    units: dict[tuple[str, str], dict[str, _Part]] = defaultdict(lambda: defaultdict(_Part))
    for row in rows:
        for device in row.overlapping:
            units[row.node, device.unit][row.resource].add(device, row)
    totals = {
        count: sum(getattr(row, count) for row in rows) for count in ("devices", "total", "healthy", "used", "free")
    }
    for parts in (list(by_resource.values()) for by_resource in units.values()):
        totals["devices"] -= sum(part.devices for part in parts) - max(part.devices for part in parts)
        for count in ("total", "healthy", "free"):
            totals[count] -= _counted_again([(getattr(part, count), part.shared) for part in parts])
    if units:
        # A pod that is bound is used before the agent knows its device, which the other pools then still count as free.
        totals["free"] = min(totals["free"], totals["total"] - sum(min(row.used, row.total) for row in rows))
    return Summary(**{count: max(0, number) for count, number in totals.items()}, reason=reason)


@dataclass
class _Part:
    """What one pool offers of a device that several do."""

    devices: int = 0
    total: int = 0
    healthy: int = 0
    free: int = 0
    shared: bool = False

    def add(self, device: DeviceReport, row: Inventory) -> None:
        healthy = device.shares if device.health == "Healthy" else 0
        self.devices += 1
        self.total += device.shares
        self.healthy += healthy
        self.free = min(row.free, self.free + (0 if device.withheld else max(0, healthy - _held(device))))
        self.shared = device.shares > 1


def _counted_again(shares: Sequence[tuple[int, bool]]) -> int:
    """The shares of pools that share a device add up. A pool that does not share it excludes the others."""
    at_once = max(sum(count for count, shared in shares if shared), *(count for count, _ in shares))
    return sum(count for count, _ in shares) - at_once


def _free(counts: ResourceReport, used: int, state: NodeState) -> tuple[int, str]:
    """And why no share is, whoever holds them."""
    name = counts.resource
    if counts.serving and not state.stale:
        if counts.withheld and not counts.healthy:
            return 0, ""
        if counts.api == "DRA" and counts.healthy:
            # A claim names its devices, so the holder of a dead one hides no other.
            dead = sum(_held(device) for device in counts.devices if device.health != "Healthy")
            return max(0, counts.healthy - used + min(dead, counts.used)), ""
    reason, allocatable = state.unavailable_reason({name: 1}), state.allocatable[name]
    if not reason and allocatable <= used < counts.healthy:
        reason = f"allocatable does not yet count every {name} device"
    return max(0, allocatable - used), reason


def _held(device: DeviceReport) -> int:
    return min(device.shares, sum(holder.shares for holder in device.holders))
